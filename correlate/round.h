/* One batch of events on its way through the engine. Each stage adds to it, and only one has it at a time. */
#pragma once

#include "correlate/feeds/findings.h"
#include "correlate/results/health.h"
#include "correlate/stitch/finished.h"

struct source_report {
    size_t source;
    struct source_status status;
};

struct round {
    size_t agent;
    struct event_batch events;
    ARRAY_OF(struct source_report) sources;
    bool is_agents_last;

    /* From arbitration. */
    struct findings findings;
    int64_t progress_ns;   /* of all agents together, or TIME_NONE; INT64_MAX after the end of input */
    struct health *health; /* NULL unless one is due */

    /* From the correlators. */
    struct finished finished[MAX_PATHS];
    int64_t settled_ns[MAX_PATHS];
};

static inline void round_free(struct round *round)
{
    event_batch_free(&round->events);
    free(round->sources.items);
    free(round->findings.incidents.items);
    free(round->findings.losses.items);
    free(round->findings.retimings.items);
    free(round->health);
    for (size_t i = 0; i < MAX_PATHS; i++)
        finished_free(&round->finished[i]);
    free(round);
}
