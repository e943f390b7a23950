include_HEADERS += tap/hoptap.h

# Never unloaded: threads and fork handlers hold pointers into it.
lib_LTLIBRARIES += libhoptap.la
libhoptap_la_SOURCES = \
	tap/counter.h \
	tap/datagram.h \
	tap/directory.c tap/directory.h \
	tap/library/identity.c tap/library/identity.h \
	tap/library/modules.c tap/library/modules.h \
	tap/library/process.c tap/library/process.h \
	tap/library/scopes.c \
	tap/library/writer.c tap/library/writer.h \
	tap/ring_file.h \
	tap/ringless.c tap/ringless.h
libhoptap_la_CFLAGS = $(AM_CFLAGS) -fPIC -fvisibility=hidden -fno-plt
libhoptap_la_LDFLAGS = -version-info 1:0:0 -Wl,--version-script=$(srcdir)/tap/library/symbols.map \
	-Wl,-z,now -Wl,-z,nodelete
EXTRA_libhoptap_la_DEPENDENCIES = tap/library/symbols.map

pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = hoptap.pc
hoptap.pc: tap/library/hoptap.pc.in Makefile
	$(AM_V_GEN)sed -e 's|@version[@]|$(VERSION)|' -e 's|@includedir[@]|$(includedir)|' -e 's|@libdir[@]|$(libdir)|' $< >$@
CLEANFILES += hoptap.pc
EXTRA_DIST += tap/library/hoptap.pc.in tap/library/symbols.map

bin_PROGRAMS += hoptapd
hoptapd_SOURCES = \
	tap/directory.c \
	tap/forwarder/calibration.c tap/forwarder/calibration.h \
	tap/forwarder/clocks.c tap/forwarder/clocks.h \
	tap/forwarder/drain.c tap/forwarder/drain.h \
	tap/forwarder/encoder.c tap/forwarder/encoder.h \
	tap/forwarder/main.c \
	tap/forwarder/options.c tap/forwarder/options.h \
	tap/forwarder/output.c tap/forwarder/output.h \
	tap/forwarder/pcap_file.c tap/forwarder/pcap_file.h \
	tap/forwarder/reference.c tap/forwarder/reference.h \
	tap/forwarder/removed_files.c tap/forwarder/removed_files.h \
	tap/forwarder/report.c tap/forwarder/report.h \
	tap/forwarder/run.c tap/forwarder/run.h \
	tap/forwarder/watch.c tap/forwarder/watch.h \
	tap/forwarder/supervisor.c tap/forwarder/supervisor.h \
	tap/ringless.c
hoptapd_LDADD =

check_PROGRAMS += tests/unit/tap_calibration
tests_unit_tap_calibration_SOURCES = tests/unit/tap_calibration.c tap/forwarder/calibration.c
tests_unit_tap_calibration_LDADD = $(CMOCKA_LIBS)
