libhopstitch_a_SOURCES += \
	evidence/answer.c evidence/answer.h \
	evidence/archive.c evidence/archive.h \
	evidence/calls.c evidence/calls.h evidence/reading.h \
	evidence/evidence.c evidence/evidence.h \
	evidence/excerpt.c evidence/excerpt.h \
	evidence/file.c evidence/file.h \
	evidence/locate.c evidence/locate.h \
	evidence/masking.c evidence/masking.h \
	evidence/outliers.c evidence/outliers.h \
	evidence/pin_files.c evidence/pin_files.h \
	evidence/pinner.c evidence/pinner.h \
	evidence/recorder.c evidence/recorder.h \
	evidence/rewrite.c evidence/rewrite.h \
	evidence/roles.c evidence/roles.h \
	evidence/rolling.c evidence/rolling.h \
	evidence/search.c evidence/search.h \
	evidence/secrets.c evidence/secrets.h \
	evidence/settings.c evidence/settings.h \
	evidence/skew.c evidence/skew.h \
	evidence/format.h

check_PROGRAMS += tests/evidence/rolling
