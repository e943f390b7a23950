libhopstitch_a_SOURCES += \
	collector/traces/symbol_table.h \
	collector/traces/symbols.c collector/traces/symbols.h \
	collector/traces/symbols_elf.c \
	collector/traces/symbols_plt.c collector/traces/symbols_plt.h

libhopstitch_a_SOURCES += \
	collector/traces/perf/script.c \
	collector/traces/perf/script_line.c collector/traces/perf/script_line.h

if PT
libhopstitch_a_SOURCES += \
	collector/traces/perf/binaries.c collector/traces/perf/binaries.h \
	collector/traces/perf/block_cache.c collector/traces/perf/block_cache.h \
	collector/traces/perf/code.c collector/traces/perf/code.h \
	collector/traces/perf/crew.c collector/traces/perf/crew.h \
	collector/traces/perf/flow.c collector/traces/perf/flow.h \
	collector/traces/perf/history.c collector/traces/perf/history.h \
	collector/traces/perf/merge.c collector/traces/perf/merge.h \
	collector/traces/perf/recording.c collector/traces/perf/recording.h \
	collector/traces/perf/records.c collector/traces/perf/records.h \
	collector/traces/perf/slices.c collector/traces/perf/slices.h \
	collector/traces/perf/walker.c collector/traces/perf/walker.h \
	collector/traces/perf/perf_data.c collector/traces/perf/returns.h

noinst_PROGRAMS += tests/pt/inspect
tests_pt_inspect_SOURCES = tests/pt/inspect.c
else
libhopstitch_a_SOURCES += collector/traces/perf/perf_data_absent.c
endif
