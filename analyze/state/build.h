/* Traces and captures, through a provider, into a history file. */
#pragma once

#include "analyze/state/provider.h"
#include "collector/decode/stream_settings.h"

struct build_options {
    const char *const *traces, *const *captures;
    size_t trace_count, capture_count;
    const int64_t *biases_ns;          /* for the captures; see files.h */
    const struct stream_list *streams; /* likewise */
    int64_t lateness_ns;
    const char *provider, *output;
};

struct build_result {
    struct history_summary summary;
    uint64_t attributes, bytes;
    struct buffer missed; /* as missed_describe has it. The caller frees it */
    struct buffer report; /* after a provider's failure: its traceback and the event */
};

/* `result` must be zeroed. Shows progress on a terminal. After a failure there is no new file. */
int history_build(const struct build_options *options, struct build_result *result, struct error *err);
