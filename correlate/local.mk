libhopstitch_a_SOURCES += \
	correlate/path_settings.c correlate/path_settings.h
