libhopstitch_a_SOURCES += \
	collector/streams/stream_settings.c collector/streams/stream_settings.h
