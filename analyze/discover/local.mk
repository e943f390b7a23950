libhopstitch_a_SOURCES += \
	analyze/discover/channels.c analyze/discover/channels.h \
	analyze/discover/discover.c analyze/discover/discover.h \
	analyze/discover/joins.c analyze/discover/joins.h \
	analyze/discover/last_ticks.c analyze/discover/last_ticks.h \
	analyze/discover/recognise.c analyze/discover/recognise.h \
	analyze/discover/round_trips.c analyze/discover/round_trips.h \
	analyze/discover/samples.c analyze/discover/samples.h \
	analyze/discover/session_key.c analyze/discover/session_key.h \
	analyze/discover/sighting.h \
	analyze/discover/stream_plan.c analyze/discover/stream_plan.h \
	analyze/discover/stream_text.c analyze/discover/stream_text.h \
	analyze/discover/survey.c analyze/discover/survey.h \
	analyze/discover/tap_paths.c analyze/discover/tap_paths.h
