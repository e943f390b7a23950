
EXTRA_PROGRAMS += bench/tap_cost bench/tap_rate
bench_tap_cost_SOURCES = bench/tap_cost.c bench/tap_tracepoint.h
bench_tap_cost_LDADD = libhoptap.la -llttng-ust
bench_tap_cost_LDFLAGS = $(AM_LDFLAGS) -no-install
bench_tap_rate_LDADD = libhoptap.la
bench_tap_rate_LDFLAGS = $(AM_LDFLAGS) -no-install

EXTRA_DIST += bench/call_cost.c

EXTRA_PROGRAMS += bench/pcap_loop
bench_pcap_loop_LDADD = $(DEPS_LIBS)

if DPDK
EXTRA_PROGRAMS += bench/dpdk_receiver bench/dpdk_sender
bench_dpdk_receiver_LDADD = $(hopstitch_LDADD)
bench_dpdk_sender_CFLAGS = $(libports_a_CFLAGS)
bench_dpdk_sender_LDADD = $(hopstitch_LDADD)
EXTRA_bench_dpdk_receiver_DEPENDENCIES = libports.a
EXTRA_bench_dpdk_sender_DEPENDENCIES = libports.a
endif
