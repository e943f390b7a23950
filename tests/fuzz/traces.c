/* Traces of calls, the binaries that they name, and saved profiles. */
#include <zstd.h>

#include "analyze/calls/exports.h"
#include "analyze/calls/input.h"
#include "analyze/calls/profile_file.h"
#include "analyze/calls/report.h"
#include "collector/traces/symbols.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/shortcuts.h"

/* Takes NULL. */
static void report_and_free(struct profile *profile)
{
    if (!profile)
        return;
    cJSON_Delete(profile_report(profile, NULL, NULL));
    cJSON_Delete(profile_report(profile, profile->root, "parse"));
    export_folded(profile, NULL, stderr);
    struct chrome_trace trace = {stderr, profile->names};
    chrome_trace_add_examples(&trace, profile);
    chrome_trace_finish(&trace);
    profile_free(profile);
}

/* The kind of trace is told by its content, so these targets differ only in their seeds. */
static void read_trace(struct input_bytes input)
{
    struct error err;
    const char *root = input.length % 2 ? "handle" : NULL; /* calls take a shorter way without one */
    struct input_options options = {.root = root, .sysroot = "../sysroot", .cores = 1};
    report_and_free(input_read(as_file(input), &options, &err));
}

void fuzz_tap_calls(struct input_bytes input)
{
    shortcuts_begin();
    read_trace(input);
    shortcuts_end();
}

void fuzz_perf_script(struct input_bytes input)
{
    read_trace(input);
}

void fuzz_perf_data(struct input_bytes input)
{
    read_trace(input);
}

/* libelf and libdw read the tables, notes and symbols; the stubs and the unwinder's index are left to us. */
void fuzz_binary(struct input_bytes input)
{
    struct error err;
    struct symbols *symbols = symbols_open(as_file(input), NULL, NULL, &err);
    if (!symbols)
        return;
    for (uint64_t offset = 0, address; offset < input.length; offset += 8) {
        struct symbol *symbol = symbols_at_offset(symbols, offset);
        REQUIRE(!symbol || (symbols_address_of_offset(symbols, offset, &address) && symbol->start <= address &&
                            address < symbol->end && symbol_name(symbol)));
    }
    symbols_free(symbols);
}

/* The input is what lies inside the compression. */
void fuzz_profile(struct input_bytes input)
{
    static const char header[] = PROFILE_MAGIC "\1";
    size_t room = ZSTD_compressBound(input.length), header_bytes = sizeof header - 1;
    uint8_t *file = memcpy(must_calloc(header_bytes + room, 1), header, header_bytes);
    size_t packed = ZSTD_compress(file + header_bytes, room, input.data, input.length, 1);
    struct error err;
    report_and_free(profile_from_bytes(file, header_bytes + packed, &err));
    free(file);
}
