libhopstitch_a_SOURCES += \
	collector/traces/ctf.h \
	collector/traces/ctf_folders.c collector/traces/ctf_folders.h \
	collector/traces/ctf_source.c collector/traces/ctf_source.h \
	collector/traces/trace_event.h

if CTF
libhopstitch_a_SOURCES += \
	collector/traces/ctf.c \
	collector/traces/ctf_fields.c collector/traces/ctf_fields.h \
	collector/traces/ctf_streams.c collector/traces/ctf_streams.h
else
libhopstitch_a_SOURCES += collector/traces/ctf_absent.c
endif
