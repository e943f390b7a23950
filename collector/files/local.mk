libhopstitch_a_SOURCES += \
	collector/files/capture.c collector/files/capture.h \
	collector/files/files.c collector/files/files.h \
	collector/files/input.c collector/files/input.h \
	collector/files/pcapng.h \
	collector/files/pcapng_reader.c \
	collector/files/pcapng_writer.c collector/files/pcapng_writer.h \
	collector/files/progress.c collector/files/progress.h \
	collector/files/unpacker.c collector/files/unpacker.h
