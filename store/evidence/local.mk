libhopstitch_a_SOURCES += \
	store/evidence/evidence.h \
	store/evidence/settings.c store/evidence/settings.h
