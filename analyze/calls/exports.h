/* A trace in the formats of other tools. */
#pragma once

#include <stdio.h>

#include "analyze/calls/stack.h"

/* A line for each path, `main;parse;read 1234`, with its self time in nanoseconds. `root` may be NULL. */
void export_folded(const struct profile *profile, const char *root, FILE *out);

/* Chrome's trace event JSON, which Perfetto opens. It is written as the trace is read. Starts zeroed but for `out` and
 * `in_pairs`. */
struct chrome_trace {
    FILE *out;
    struct function_names *names;
    ARRAY_OF(char *) quoted; /* by function; NULL until needed */
    uint64_t events;
    int64_t origin_ns;
    bool has_origin;
    /* A start and an end for each call. Where times are equal, only their order can say which call lies in which. */
    bool in_pairs;
    bool has_equal_times; /* as a trace of branches has */
};

struct call_watcher chrome_trace_watcher(struct chrome_trace *trace);
/* All that a saved profile has to show. */
void chrome_trace_add_examples(struct chrome_trace *trace, const struct profile *profile);
void chrome_trace_finish(struct chrome_trace *trace);
