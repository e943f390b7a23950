libhopstitch_a_SOURCES += \
	collector/tcp/reassembly.c collector/tcp/reassembly.h \
	collector/tcp/tcp.c collector/tcp/tcp.h \
	collector/tcp/tcp_window.c collector/tcp/tcp_window.h
