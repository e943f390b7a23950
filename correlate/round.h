/*
 * One receiver's packets on their way through the engine. Every agent adds its events, every shard reads its own of
 * those, and the results stage gives the round back. All stages take all rounds in one order.
 */
#pragma once

#include "base/snapshot.h"
#include "correlate/agent.h"

struct source_report {
    size_t source;
    struct source_status status;
};

/* An end of input after which another engine goes on. */
struct pause {
    enum resumption resumption;
    bool path_ends[MAX_PATHS]; /* the other engine will not have it */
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
    const struct pause *pause; /* of a receiver's last round, or NULL */

    /* From when it is sent. */
    int64_t progress_ns; /* of all receivers together, or TIME_NONE */
    bool advances;       /* that is further than the round before had it */
    bool ends_clock, ends_input;
    struct health_draft *health; /* NULL unless one is due */
};

/* Whether another engine will take the very next packet. */
static inline bool round_hands_on(const struct round *round)
{
    return round->pause && round->pause->resumption != RESUME_RESTART;
}

/* Whether all that decoding holds back has to be finished with it. */
static inline bool round_is_final(const struct round *round)
{
    return round->ends_clock || (round->ends_input && !round_hands_on(round));
}

enum path_course {
    PATH_GOES_ON,
    PATH_HURRIES, /* before a restart: all that can be given is, and only open journeys are left */
    PATH_CLOSES,
};

static inline enum path_course round_path_course(const struct round *round, size_t path)
{
    if (round->ends_input && round->pause && !round->pause->path_ends[path])
        return round_hands_on(round) ? PATH_GOES_ON : PATH_HURRIES;
    return round->ends_clock || round->ends_input ? PATH_CLOSES : PATH_GOES_ON;
}
