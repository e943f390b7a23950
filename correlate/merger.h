/* Puts the agents' progress, totals and sources together. */
#pragma once

#include "correlate/engine.h"
#include "correlate/round.h"

struct agent_view {
    int64_t progress_ns;
    bool is_sure, has_ended;
    bool has_stepped; /* and has no progress on its new clock yet */
    struct decoding_totals totals;
    bool has_source[MAX_SOURCES];
    struct source_status sources[MAX_SOURCES];
};

struct merger {
    size_t agent_count, stream_count, ended_count;
    int64_t progress_ns; /* never goes back, but for a clock step */
    struct agent_view *agents;
};

void merger_init(struct merger *merger, size_t agent_count, size_t stream_count);
void merger_take(struct merger *merger, const struct round *round);
/* Adds the sources and what decoding counted to a health whose streams arbitration has filled in. */
void merger_read(const struct merger *merger, struct health *health);
