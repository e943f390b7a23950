libhopstitch_a_SOURCES += \
	correlate/feeds/arbiter.c correlate/feeds/arbiter.h \
	correlate/feeds/bursts.c correlate/feeds/bursts.h \
	correlate/clocks/clocks.c correlate/clocks/clocks.h \
	correlate/engine.c correlate/engine.h \
	correlate/stitch/event_queue.c correlate/stitch/event_queue.h \
	correlate/feeds/feed.c correlate/feeds/feed.h \
	correlate/feeds/findings.h \
	correlate/stitch/finished.c correlate/stitch/finished.h \
	correlate/results/finisher.c correlate/results/finisher.h \
	correlate/feeds/gaps.h \
	correlate/results/group_histograms.c correlate/results/group_histograms.h \
	correlate/stitch/groups.c correlate/stitch/groups.h \
	correlate/results/health.c correlate/results/health.h \
	correlate/stitch/id_pool.c correlate/stitch/id_pool.h \
	correlate/results/interval.h \
	correlate/stitch/joining.c correlate/stitch/joining.h \
	correlate/stitch/journey.h \
	correlate/stitch/legs.c correlate/stitch/legs.h \
	correlate/merger.c correlate/merger.h \
	correlate/stitch/offset_finder.c correlate/stitch/offset_finder.h \
	correlate/stitch/open_journeys.c correlate/stitch/open_journeys.h \
	correlate/results/path_figures.c correlate/results/path_figures.h \
	correlate/stitch/path_settings.c correlate/stitch/path_settings.h \
	correlate/results/reasons.c correlate/results/reasons.h \
	correlate/results/results.h \
	correlate/round.h \
	correlate/feeds/run.c correlate/feeds/run.h \
	correlate/feeds/senders.c correlate/feeds/senders.h \
	correlate/feeds/sequences.c correlate/feeds/sequences.h \
	correlate/feeds/sightings.c correlate/feeds/sightings.h \
	correlate/feeds/staleness.c correlate/feeds/staleness.h \
	correlate/stitch/stitcher.c correlate/stitch/stitcher.h \
	correlate/results/warnings.c correlate/results/warnings.h

check_PROGRAMS += tests/correlate/idle_sequences tests/correlate/overload tests/correlate/threads
EXTRA_DIST += tests/correlate/engine_rig.h

# The engine's own files under ThreadSanitizer. The library gives the rest, which no two threads share.
tests/correlate/threads-tsan: tests/correlate/threads.c libhopstitch.a
	@$(MKDIR_P) $(@D)
	$(AM_V_CCLD)$(CC) $(AM_CPPFLAGS) $(AM_CFLAGS) -g1 -fsanitize=thread -o $@ $< \
		$(wildcard $(srcdir)/base/*.c $(srcdir)/collector/decode/*.c $(srcdir)/collector/tcp/*.c $(srcdir)/correlate/*.c $(srcdir)/correlate/*/*.c) $(LDADD)
CLEANFILES += tests/correlate/threads-tsan
