libhopstitch_a_SOURCES += \
	store/query.h \
	store/settings.c store/settings.h \
	store/store.h
