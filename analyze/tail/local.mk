libhopstitch_a_SOURCES += \
	analyze/tail/describe.c \
	analyze/tail/population.c analyze/tail/population.h \
	analyze/tail/report.c analyze/tail/report.h \
	analyze/tail/sample.c analyze/tail/sample.h \
	analyze/tail/select.c analyze/tail/select.h \
	analyze/tail/spans.c analyze/tail/spans.h \
	analyze/tail/suspects.c analyze/tail/suspects.h \
	analyze/tail/tail.c analyze/tail/tail.h

check_PROGRAMS += tests/evidence/tail
