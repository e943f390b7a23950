/* Decodes every stream and hands on the events in the order of time, since threads move between CPUs. */
#pragma once

#include "collector/traces/perf/slices.h"

struct merge_totals {
    struct decoding_counts decoding;
    uint64_t breaks;
};

struct merge_totals merge_streams(const struct recording *recording, const struct perf_history *history,
                                  struct mapped_binaries *binaries, const struct trace_request *request);
