libhopstitch_a_SOURCES += \
	correlate/arbiter.c correlate/arbiter.h \
	correlate/bursts.c correlate/bursts.h \
	correlate/clocks.c correlate/clocks.h \
	correlate/engine.c correlate/engine.h \
	correlate/event_queue.c correlate/event_queue.h \
	correlate/feed.c correlate/feed.h \
	correlate/findings.h \
	correlate/finished.c correlate/finished.h \
	correlate/finisher.c correlate/finisher.h \
	correlate/gaps.h \
	correlate/group_histograms.c correlate/group_histograms.h \
	correlate/groups.c correlate/groups.h \
	correlate/health.c correlate/health.h \
	correlate/id_pool.c correlate/id_pool.h \
	correlate/interval.h \
	correlate/joining.c correlate/joining.h \
	correlate/journey.h \
	correlate/legs.c correlate/legs.h \
	correlate/merger.c correlate/merger.h \
	correlate/offset_finder.c correlate/offset_finder.h \
	correlate/open_journeys.c correlate/open_journeys.h \
	correlate/path_figures.c correlate/path_figures.h \
	correlate/path_settings.c correlate/path_settings.h \
	correlate/reasons.c correlate/reasons.h \
	correlate/results.h \
	correlate/round.h \
	correlate/run.c correlate/run.h \
	correlate/senders.c correlate/senders.h \
	correlate/sequences.c correlate/sequences.h \
	correlate/sightings.c correlate/sightings.h \
	correlate/staleness.c correlate/staleness.h \
	correlate/stitcher.c correlate/stitcher.h \
	correlate/warnings.c correlate/warnings.h

check_PROGRAMS += tests/correlate/idle_sequences tests/correlate/overload tests/correlate/threads
EXTRA_DIST += tests/correlate/engine_rig.h

# The engine's own files under ThreadSanitizer. The library gives the rest, which no two threads share.
tests/correlate/threads-tsan: tests/correlate/threads.c libhopstitch.a
	@$(MKDIR_P) $(@D)
	$(AM_V_CCLD)$(CC) $(AM_CPPFLAGS) $(AM_CFLAGS) -g1 -fsanitize=thread -o $@ $< \
		$(wildcard $(srcdir)/base/*.c $(srcdir)/collector/decode/*.c $(srcdir)/collector/tcp/*.c $(srcdir)/correlate/*.c) $(LDADD)
CLEANFILES += tests/correlate/threads-tsan
