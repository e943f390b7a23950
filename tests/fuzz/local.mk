# One program for all targets. `./dev fuzz` sets FUZZER to link libFuzzer, which then replaces driver.c's main.
EXTRA_PROGRAMS += tests/fuzz/fuzz
tests_fuzz_fuzz_SOURCES = \
	tests/fuzz/codecs.c \
	tests/fuzz/csv.c \
	tests/fuzz/ctf.c \
	tests/fuzz/ctf_writer.c tests/fuzz/ctf_writer.h \
	tests/fuzz/driver.c \
	tests/fuzz/evidence.c \
	tests/fuzz/files.c \
	tests/fuzz/fuzz.c tests/fuzz/fuzz.h \
	tests/fuzz/http.c \
	tests/fuzz/packets.c \
	tests/fuzz/shortcuts.c tests/fuzz/shortcuts.h \
	tests/fuzz/state.c \
	tests/fuzz/texts.c \
	tests/fuzz/traces.c \
	app/doctor/system_files.c \
	tap/forwarder/calibration.c tap/forwarder/clocks.c tap/forwarder/drain.c tap/forwarder/encoder.c \
	tap/forwarder/output.c tap/forwarder/pcap_file.c tap/forwarder/reference.c tap/forwarder/report.c \
	tap/forwarder/run.c tap/ringless.c
tests_fuzz_fuzz_CPPFLAGS = $(AM_CPPFLAGS) -DSOURCE_DIR='"$(abs_srcdir)"'
tests_fuzz_fuzz_LDFLAGS = $(AM_LDFLAGS) $(FUZZER) -Wl,--wrap=XXH3_64bits,--wrap=XXH3_64bits_withSeed \
	-Wl,--wrap=must_calloc,--wrap=must_realloc,--wrap=free,--wrap=document_parse,--wrap=document_free \
	-Wl,--wrap=recogniser_create,--wrap=recogniser_free,--wrap=bt_plugin_find

fuzz-program: $(BUILT_SOURCES)
	$(MAKE) tests/fuzz/fuzz
