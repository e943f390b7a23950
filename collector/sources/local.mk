libhopstitch_a_SOURCES += \
	collector/sources/arp.c collector/sources/arp.h \
	collector/sources/calibration.c collector/sources/calibration.h \
	collector/sources/capture.c collector/sources/capture.h \
	collector/sources/dpdk/dpdk.h \
	collector/sources/files.c collector/sources/files.h \
	collector/sources/input.c collector/sources/input.h \
	collector/sources/interface.c collector/sources/interface.h \
	collector/sources/live.c collector/sources/live.h \
	collector/sources/nic_clock.c collector/sources/nic_clock.h \
	collector/sources/packet.h \
	collector/sources/packet_socket.c collector/sources/packet_socket.h \
	collector/sources/pcapng.h \
	collector/sources/pcapng_reader.c \
	collector/sources/pcapng_writer.c collector/sources/pcapng_writer.h \
	collector/sources/progress.c collector/sources/progress.h \
	collector/sources/settings.c collector/sources/settings.h \
	collector/sources/source.h \
	collector/sources/udp.c collector/sources/udp.h \
	collector/sources/unpacker.c collector/sources/unpacker.h

# A library of its own keeps DPDK's compiler flags away from all other code.
noinst_LIBRARIES += libports.a
PORT_LIBS += libports.a $(DPDK_LIBS)
libports_a_CFLAGS = $(AM_CFLAGS) $(patsubst -I%,-isystem%,$(DPDK_CFLAGS)) -DALLOW_EXPERIMENTAL_API
if DPDK
libports_a_SOURCES = \
	collector/sources/dpdk/device.c collector/sources/dpdk/device.h \
	collector/sources/dpdk/eal.c collector/sources/dpdk/eal.h \
	collector/sources/dpdk/loop.c \
	collector/sources/dpdk/poll_guard.c collector/sources/dpdk/poll_guard.h \
	collector/sources/dpdk/port.c collector/sources/dpdk/port.h \
	collector/sources/dpdk/queue.c
else
libports_a_SOURCES = collector/sources/dpdk/absent.c
endif
EXTRA_hopstitch_DEPENDENCIES = libports.a

# Shows the tests what each source delivers, packet by packet.
noinst_PROGRAMS += tests/sources/listen
tests_sources_listen_SOURCES = tests/sources/listen.c
tests_sources_listen_LDADD = $(hopstitch_LDADD)
EXTRA_tests_sources_listen_DEPENDENCIES = libports.a

check_PROGRAMS += tests/sources/test_calibration tests/sources/test_capture tests/sources/test_layers
