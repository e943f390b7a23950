include collector/traces/calls.mk

libhopstitch_a_SOURCES += \
	analyze/calls/batches.c analyze/calls/batches.h \
	analyze/calls/changes.c analyze/calls/changes.h \
	analyze/calls/clock_step.c analyze/calls/clock_step.h \
	analyze/calls/diff.c analyze/calls/diff.h \
	analyze/calls/durations.c analyze/calls/durations.h \
	analyze/calls/engine.c analyze/calls/engine.h \
	analyze/calls/estimates.c analyze/calls/estimates.h \
	analyze/calls/examples.c analyze/calls/examples.h \
	analyze/calls/exports.c analyze/calls/exports.h \
	analyze/calls/hop_diff.c analyze/calls/hop_diff.h \
	analyze/calls/input.c analyze/calls/input.h \
	analyze/calls/path_table.c analyze/calls/path_table.h \
	analyze/calls/profile.c analyze/calls/profile.h \
	analyze/calls/profile_file.c analyze/calls/profile_file.h \
	analyze/calls/report.c analyze/calls/report.h \
	analyze/calls/run_speeds.c analyze/calls/run_speeds.h \
	analyze/calls/stack.c analyze/calls/stack.h \
	analyze/calls/tap_input.c analyze/calls/tap_input.h \
	analyze/calls/tree.c analyze/calls/tree.h
