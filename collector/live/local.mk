libhopstitch_a_SOURCES += \
	collector/live/arp.c collector/live/arp.h \
	collector/live/calibration.c collector/live/calibration.h \
	collector/live/dpdk/dpdk.h \
	collector/live/interface.c collector/live/interface.h \
	collector/live/link.c collector/live/link.h \
	collector/live/live.c collector/live/live.h \
	collector/live/merge.c collector/live/merge.h \
	collector/live/nic_clock.c collector/live/nic_clock.h \
	collector/packet.h \
	collector/live/packet_socket.c collector/live/packet_socket.h \
	collector/live/settings.c collector/live/settings.h \
	collector/source.h \
	collector/live/udp.c collector/live/udp.h

# A library of its own keeps DPDK's compiler flags away from all other code.
noinst_LIBRARIES += libports.a
PORT_LIBS += libports.a $(DPDK_LIBS)
libports_a_CFLAGS = $(AM_CFLAGS) $(patsubst -I%,-isystem%,$(DPDK_CFLAGS)) -DALLOW_EXPERIMENTAL_API
if DPDK
libports_a_SOURCES = \
	collector/live/dpdk/device.c collector/live/dpdk/device.h \
	collector/live/dpdk/eal.c collector/live/dpdk/eal.h \
	collector/live/dpdk/loop.c \
	collector/live/dpdk/poll_guard.c collector/live/dpdk/poll_guard.h \
	collector/live/dpdk/port.c collector/live/dpdk/port.h \
	collector/live/dpdk/queue.c
else
libports_a_SOURCES = collector/live/dpdk/absent.c
endif
EXTRA_hopstitch_DEPENDENCIES = libports.a

# Shows the tests what each source delivers, packet by packet.
noinst_PROGRAMS += tests/sources/listen
tests_sources_listen_SOURCES = tests/sources/listen.c
tests_sources_listen_LDADD = $(hopstitch_LDADD)
EXTRA_tests_sources_listen_DEPENDENCIES = libports.a

check_PROGRAMS += tests/sources/test_calibration tests/sources/test_capture tests/sources/test_layers
