libhopstitch_a_SOURCES += \
	web/rpc/methods.c web/rpc/methods.h \
	web/rpc/rpc.c web/rpc/rpc.h \
	web/rpc/zeromq.h

if ZEROMQ
libhopstitch_a_SOURCES += web/rpc/zeromq.c web/rpc/zeromq_access.c web/rpc/zeromq_access.h
else
libhopstitch_a_SOURCES += web/rpc/zeromq_absent.c
endif
