libhopstitch_a_SOURCES += \
	analyze/tail/describe.c \
	analyze/tail/report.c analyze/tail/report.h \
	analyze/tail/sample.c analyze/tail/sample.h \
	analyze/tail/spans.c analyze/tail/spans.h \
	analyze/tail/tail.c analyze/tail/tail.h

check_PROGRAMS += tests/evidence/tail
