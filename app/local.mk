hopstitch_SOURCES += \
	app/child.c app/child.h \
	app/command.c app/command.h \
	app/command_analyze.c app/journey_lines.c app/journey_lines.h app/summary_text.c app/summary_text.h \
	app/command_check.c \
	app/command_run.c app/cores.c app/cores.h app/live_capture.c app/live_capture.h app/services.c app/services.h \
	app/serving.c app/serving.h \
	app/table.c app/table.h \
	app/command_import.c \
	app/command_sql.c \
	app/command_state.c \
	app/command_hub.c app/command_shard.c \
	app/command_decode.c \
	app/command_discover.c \
	app/command_user.c \
	app/command_doctor.c app/doctor/checks.h app/doctor/network.c app/doctor/processor.c app/doctor/storage.c \
	app/doctor/findings.c app/doctor/findings.h app/doctor/self_test.c app/doctor/self_test.h \
	app/doctor/system_files.c app/doctor/system_files.h \
	app/command_demo.c app/demo.c app/demo.h app/private_network.c app/private_network.h \
	app/command_record.c \
	app/command_profile.c app/command_diff.c app/profile_text.c app/diff_text.c app/report_text.c app/report_text.h \
	app/main.c

# Tests and benchmarks load configs and replay captures too.
libhopstitch_a_SOURCES += \
	app/config.c app/config.h \
	app/file_bias.c app/file_bias.h \
	app/forward/forwarder.c app/forward/forwarder.h \
	app/forward/sender.c app/forward/sender.h \
	app/forward/settings.c app/forward/settings.h \
	app/idle.h \
	app/inputs.c app/inputs.h \
	app/live_agent.c app/live_agent.h \
	app/replay.c app/replay.h
