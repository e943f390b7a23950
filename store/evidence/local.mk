libhopstitch_a_SOURCES += \
	store/evidence/answer.c store/evidence/answer.h \
	store/evidence/archive.c store/evidence/archive.h \
	store/evidence/calls.c store/evidence/calls.h store/evidence/reading.h \
	store/evidence/evidence.c store/evidence/evidence.h \
	store/evidence/excerpt.c store/evidence/excerpt.h \
	store/evidence/file.c store/evidence/file.h \
	store/evidence/locate.c store/evidence/locate.h \
	store/evidence/outliers.c store/evidence/outliers.h \
	store/evidence/pin_files.c store/evidence/pin_files.h \
	store/evidence/pinner.c store/evidence/pinner.h \
	store/evidence/recorder.c store/evidence/recorder.h \
	store/evidence/roles.c store/evidence/roles.h \
	store/evidence/rolling.c store/evidence/rolling.h \
	store/evidence/search.c store/evidence/search.h \
	store/evidence/settings.c store/evidence/settings.h \
	store/evidence/skew.c store/evidence/skew.h \
	store/evidence/format.h

check_PROGRAMS += tests/evidence/rolling
