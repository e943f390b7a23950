/*
 * One receiver's packets on their way through the engine. Every agent adds its events, every shard reads its own of
 * those, and the results stage gives the round back. All stages take all rounds in one order.
 */
#pragma once

#include "correlate/agent.h"

struct source_report {
    size_t source;
    struct source_status status;
};

struct round {
    size_t receiver;
    size_t size;                  /* in packets, of which a large one counts as several */
    struct arrivals *arrivals;    /* by agent */
    struct agent_output *outputs; /* likewise */
    ARRAY_OF(struct minor_checkpoint) checkpoints;
    struct reception reception;
    ARRAY_OF(struct source_report) sources;
    bool is_receivers_last;

    /* From when it is sent. */
    int64_t progress_ns; /* of all receivers together, or TIME_NONE */
    bool advances;       /* that is further than the round before had it */
    bool ends_clock, ends_input;
    struct health_draft *health; /* NULL unless one is due */
};

/* Whether all that is open or waiting has to be finished with it. */
static inline bool round_is_final(const struct round *round)
{
    return round->ends_clock || round->ends_input;
}
