hopstitch_SOURCES += \
	app/runtime/child.c app/runtime/child.h \
	app/commands/command.c app/commands/command.h \
	app/commands/analyze.c app/reports/journey_lines.c app/reports/journey_lines.h app/reports/summary_text.c app/reports/summary_text.h \
	app/commands/check.c \
	app/commands/run.c app/runtime/live_capture.c app/runtime/live_capture.h app/runtime/services.c app/runtime/services.h \
	app/runtime/restart.c app/runtime/restart.h \
	app/runtime/serving.c app/runtime/serving.h \
	app/commands/reload.c app/runtime/reload.c app/runtime/reload.h app/runtime/reload_socket.c app/runtime/reload_socket.h \
	app/reports/table.c app/reports/table.h \
	app/commands/find.c app/reports/found_journeys.c app/reports/found_journeys.h \
	app/commands/import.c \
	app/import/comparison.c app/import/comparison.h app/import/followed.c app/import/followed.h \
	app/import/follow.c app/import/follow.h app/import/import_once.c app/import/import_once.h \
	app/import/importer.c app/import/importer.h app/import/plan.c app/import/plan.h \
	app/import/reading.c app/import/reading.h app/import/samples.c app/import/samples.h \
	app/import/seam.c app/import/seam.h \
	app/commands/report.c app/import/scratch_import.c app/import/scratch_import.h \
	app/commands/sql.c \
	app/commands/export.c \
	app/commands/state.c \
	app/commands/hub.c app/commands/shard.c \
	app/commands/decode.c \
	app/commands/discover.c \
	app/commands/user.c \
	app/commands/doctor.c app/doctor/checks.h app/doctor/network.c app/doctor/processor.c app/doctor/storage.c \
	app/doctor/findings.c app/doctor/findings.h app/doctor/self_test.c app/doctor/self_test.h \
	app/doctor/system_files.c app/doctor/system_files.h \
	app/commands/demo.c app/demo/demo.c app/demo/demo.h app/demo/private_network.c app/demo/private_network.h \
	app/commands/record.c \
	app/commands/profile.c app/commands/diff.c app/reports/profile_text.c app/reports/diff_text.c app/reports/report_text.c app/reports/report_text.h \
	app/main.c

# Tests and benchmarks load configs and replay captures too.
libhopstitch_a_SOURCES += \
	app/runtime/config.c app/runtime/config.h \
	app/runtime/file_bias.c app/runtime/file_bias.h \
	app/forward/forwarder.c app/forward/forwarder.h \
	app/forward/sender.c app/forward/sender.h \
	app/forward/settings.c app/forward/settings.h \
	app/runtime/idle.h \
	app/runtime/inputs.c app/runtime/inputs.h \
	app/runtime/live_agent.c app/runtime/live_agent.h \
	app/runtime/outages.c app/runtime/outages.h \
	app/runtime/cores.c app/runtime/cores.h \
	app/runtime/replay.c app/runtime/replay.h
