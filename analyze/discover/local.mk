libhopstitch_a_SOURCES += \
	analyze/discover/discover.c analyze/discover/discover.h \
	analyze/discover/joins.c analyze/discover/joins.h \
	analyze/discover/recognise.c analyze/discover/recognise.h \
	analyze/discover/round_trips.c analyze/discover/round_trips.h \
	analyze/discover/stream_plan.c analyze/discover/stream_plan.h \
	analyze/discover/survey.c analyze/discover/survey.h \
	analyze/discover/tap_paths.c analyze/discover/tap_paths.h
