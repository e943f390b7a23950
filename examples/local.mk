EXTRA_DIST += examples/grafana examples/receive_path
EXTRA_DIST += examples/state
pkglibexec_PROGRAMS = demo-publisher demo-simulator demo-trader demo-venue

demo_common = \
	examples/demo/demo.h \
	examples/demo/exchange.c examples/demo/exchange.h \
	examples/demo/fix.c examples/demo/fix.h \
	examples/demo/market.c examples/demo/market.h \
	examples/demo/plot.h
demo_publisher_SOURCES = examples/demo/publisher.c examples/demo/market.c
demo_publisher_LDADD =
demo_venue_SOURCES = examples/demo/venue.c examples/demo/exchange.c examples/demo/fix.c
demo_venue_LDADD =
demo_simulator_SOURCES = examples/demo/simulator.c $(demo_common)

demo_trader_SOURCES = examples/demo/trader.c $(demo_common)
demo_trader_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/tap
demo_trader_LDADD = libhoptap.la
demo_trader_LDFLAGS = $(AM_LDFLAGS) -static-libtool-libs

if DPDK
pkglibexec_PROGRAMS += demo-mirror
demo_mirror_SOURCES = examples/demo/mirror.c
demo_mirror_CFLAGS = $(AM_CFLAGS) $(patsubst -I%,-isystem%,$(DPDK_CFLAGS))
demo_mirror_LDADD = $(DPDK_LIBS) $(DEPS_LIBS)
endif

BUILT_SOURCES += examples/demo/demo.inc
CLEANFILES += examples/demo/demo.inc
EXTRA_DIST += examples/demo/demo.yaml
examples/demo/demo.inc: examples/demo/demo.yaml
	$(AM_V_GEN)$(MKDIR_P) $(@D) && sed 's/[\\"]/\\&/g; s/.*/"&\\n"/' $< >$@
