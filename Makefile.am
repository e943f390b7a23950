# One non-recursive Makefile. Each folder's local.mk adds to the variables declared here.
ACLOCAL_AMFLAGS = -I autotools

AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir) -I$(builddir) $(DEPS_CFLAGS)
AM_CFLAGS = -std=gnu11 -pthread $(WARNINGS) -Wstrict-prototypes -Wmissing-prototypes
AM_CXXFLAGS = -std=gnu++17 -pthread $(WARNINGS)
AM_LDFLAGS = -Wl,--as-needed
AM_LIBTOOLFLAGS = --preserve-dup-deps

bin_PROGRAMS =
noinst_PROGRAMS =
check_PROGRAMS =
EXTRA_PROGRAMS =
lib_LTLIBRARIES =
noinst_LIBRARIES =
include_HEADERS =
BUILT_SOURCES =
CLEANFILES = $(EXTRA_PROGRAMS)
EXTRA_DIST = LICENSE README.md CHANGELOG.md dev docs
TESTS = $(check_PROGRAMS)
AM_TESTS_ENVIRONMENT = export ASAN_OPTIONS=hard_rss_limit_mb=1024:$$ASAN_OPTIONS;

include tap/local.mk

if APPLIANCE
bin_PROGRAMS += hopstitch
hopstitch_SOURCES =

# Everything but the commands, so that tests and benchmarks link the product's own code.
noinst_LIBRARIES += libhopstitch.a
libhopstitch_a_SOURCES =
nodist_libhopstitch_a_SOURCES =
PORT_LIBS =
LDADD = libhopstitch.a $(CMOCKA_LIBS) $(DEPS_LIBS) -lm
hopstitch_LDADD = libhopstitch.a $(PORT_LIBS) libhopstitch.a $(DEPS_LIBS) -lm

include base/local.mk
include collector/files/local.mk
include collector/live/local.mk
include collector/net/local.mk
include collector/tcp/local.mk
include collector/protocols/local.mk
include collector/decode/local.mk
include collector/lookups/local.mk
include collector/orders/local.mk
include collector/traces/ctf.mk
include collector/traces/pt.mk
include correlate/local.mk
include analyze/local.mk
include analyze/tail/local.mk
include store/local.mk
include evidence/local.mk
include web/local.mk
include web/notify/local.mk
include web/rpc/local.mk
include web/ui/local.mk
include app/local.mk
include examples/local.mk
include bench/local.mk
include tests/fuzz/local.mk
endif

include packaging/local.mk

.PHONY: bench-programs fuzz-program print-tarball print-lint-flags lint-ui
bench-programs: $(EXTRA_PROGRAMS)

print-lint-flags:
	@echo -std=gnu11 -D_GNU_SOURCE '-DPACKAGE_STRING="lint"' '-DPACKAGE_VERSION="lint"' -I$(abs_srcdir) -I$(abs_srcdir)/tap -I$(abs_srcdir)/analyze/state -I$(abs_builddir) \
		$(patsubst -I%,-isystem%,$(DEPS_CFLAGS) $(CPYTHON_CFLAGS) $(filter -I%,$(DPDK_CFLAGS))) -march=corei7 -DALLOW_EXPERIMENTAL_API
