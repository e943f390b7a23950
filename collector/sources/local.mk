libhopstitch_a_SOURCES += \
	collector/sources/capture.c collector/sources/capture.h \
	collector/sources/files.c collector/sources/files.h \
	collector/sources/input.c collector/sources/input.h \
	collector/sources/packet.h \
	collector/sources/pcapng.h \
	collector/sources/pcapng_reader.c \
	collector/sources/pcapng_writer.c collector/sources/pcapng_writer.h \
	collector/sources/progress.c collector/sources/progress.h \
	collector/sources/settings.c collector/sources/settings.h \
	collector/sources/source.h \
	collector/sources/unpacker.c collector/sources/unpacker.h
