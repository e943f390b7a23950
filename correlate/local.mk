libhopstitch_a_SOURCES += \
	correlate/agent.c correlate/agent.h \
	correlate/agent_batch.c correlate/agent_batch.h \
	correlate/agent_carry.c \
	correlate/agent_lookups.c correlate/agent_lookups.h \
	correlate/agent_tcp.c \
	correlate/agent_setup.c \
	correlate/agent_state.h \
	correlate/feeds/reorder.c correlate/feeds/reorder.h \
	correlate/decoder.c correlate/decoder.h \
	correlate/engine.c correlate/engine.h \
	correlate/engine_carry.c \
	correlate/engine_setup.c \
	correlate/engine_state.h \
	correlate/merger.c correlate/merger.h \
	correlate/pool.h \
	correlate/round.h \
	correlate/routes.h \
	correlate/shard.c correlate/shard.h \
	correlate/clocks/clocks.c correlate/clocks/clocks.h \
	correlate/clocks/clocks_carry.c \
	correlate/clocks/odd_marks.c correlate/clocks/odd_marks.h \
	correlate/clocks/tap_intake.c \
	correlate/clocks/tap_processes.c correlate/clocks/tap_processes.h \
	correlate/clocks/tap_watch.c correlate/clocks/tap_watch.h \
	correlate/clocks/tap_watch_carry.c \
	correlate/clocks/wrong_clock.c correlate/clocks/wrong_clock.h \
	correlate/feeds/arbiter.c correlate/feeds/arbiter.h \
	correlate/feeds/arbiter_carry.c correlate/feeds/arbiter_carry.h \
	correlate/feeds/bursts.c correlate/feeds/bursts.h \
	correlate/feeds/channels.c correlate/feeds/channels.h \
	correlate/feeds/contents.c correlate/feeds/contents.h \
	correlate/feeds/feed.c correlate/feeds/feed.h \
	correlate/feeds/findings.h \
	correlate/feeds/gaps.h \
	correlate/feeds/in_order.h \
	correlate/feeds/pairing.c correlate/feeds/pairing.h \
	correlate/feeds/receipts.c correlate/feeds/receipts.h \
	correlate/feeds/route_log.c correlate/feeds/route_log.h \
	correlate/feeds/run.c correlate/feeds/run.h \
	correlate/feeds/senders.c correlate/feeds/senders.h \
	correlate/feeds/sequences.c correlate/feeds/sequences.h \
	correlate/feeds/staleness.c correlate/feeds/staleness.h \
	correlate/feeds/verdict.h \
	correlate/results/config_change.c correlate/results/config_change.h \
	correlate/results/finisher.c correlate/results/finisher.h \
	correlate/results/finisher_carry.c \
	correlate/results/finisher_state.h \
	correlate/results/health.c correlate/results/health.h \
	correlate/results/health_draft.c correlate/results/health_draft.h \
	correlate/results/interval.h \
	correlate/results/journey_merge.c correlate/results/journey_merge.h \
	correlate/results/late_journeys.c correlate/results/late_journeys.h \
	correlate/results/narrowing.c correlate/results/narrowing.h \
	correlate/results/path_figures.c correlate/results/path_figures.h \
	correlate/results/reasons.c correlate/results/reasons.h \
	correlate/results/results.h \
	correlate/results/side_events.c correlate/results/side_events.h \
	correlate/results/stream_figures.c correlate/results/stream_figures.h \
	correlate/results/warnings.c correlate/results/warnings.h \
	correlate/stitch/compaction.c correlate/stitch/compaction.h \
	correlate/stitch/entries.h \
	correlate/stitch/event_queue.c correlate/stitch/event_queue.h \
	correlate/stitch/finished.c correlate/stitch/finished.h \
	correlate/stitch/joining.c correlate/stitch/joining.h \
	correlate/stitch/journey.h \
	correlate/stitch/latest_entries.c correlate/stitch/latest_entries.h \
	correlate/stitch/mail.h \
	correlate/stitch/offset_finder.c correlate/stitch/offset_finder.h \
	correlate/stitch/open_journeys.c correlate/stitch/open_journeys.h \
	correlate/stitch/parked_events.h \
	correlate/stitch/objectives.c correlate/stitch/objectives.h \
	correlate/stitch/path_settings.c correlate/stitch/path_settings.h \
	correlate/stitch/room.c \
	correlate/stitch/saved_values.h \
	correlate/stitch/slot_sorter.c correlate/stitch/slot_sorter.h \
	correlate/stitch/stitcher.c correlate/stitch/stitcher.h \
	correlate/stitch/stitcher_carry.c

check_PROGRAMS += tests/correlate/idle_sequences tests/correlate/overload tests/correlate/stalls \
	tests/correlate/threads
EXTRA_DIST += tests/correlate/engine_rig.h

noinst_PROGRAMS += tests/correlate/spread
noinst_PROGRAMS += tests/correlate/cuts
tests_correlate_cuts_SOURCES = tests/correlate/cuts.c app/reports/journey_lines.c
tests_correlate_spread_SOURCES = tests/correlate/spread.c app/reports/journey_lines.c

# The engine's own files under ThreadSanitizer. The library gives the rest, which no two threads share.
tsan_folders = base collector/decode collector/net collector/tcp correlate correlate/*
tsan_compile = $(CC) $(AM_CPPFLAGS) $(AM_CFLAGS) -g1 -fsanitize=thread
tests/correlate/engine-tsan.o: libhopstitch.a
	@$(MKDIR_P) $(@D)
	$(AM_V_CC)$(tsan_compile) -r -nostdlib -o $@ $(wildcard $(tsan_folders:%=$(srcdir)/%/*.c))
tests/correlate/%-tsan: tests/correlate/%.c app/reports/journey_lines.o tests/correlate/engine-tsan.o
	$(AM_V_CCLD)$(tsan_compile) -o $@ $^ $(LDADD)
CLEANFILES += tests/correlate/threads-tsan tests/correlate/spread-tsan
