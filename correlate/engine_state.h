/* What the engine's files share: engine.c moves rounds from stage to stage, and engine_setup.c makes the stages. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "correlate/engine.h"
#include "correlate/merger.h"
#include "correlate/pool.h"
#include "correlate/results/finisher.h"
#include "correlate/shard.h"

enum { SHARD_OUTPUTS = 16 };

struct receiver_stage {
    struct receiver *receiver;
    struct agent *own_agent; /* or NULL */
    struct round *round;     /* in hand */
    struct pool rounds;
};

struct agent_stage {
    struct agent *agent;
    /* Stored with release, and loaded with acquire by the shards, which then read its output. */
    atomic_size_t rounds_done;
    char apart[CACHE_LINE];
};

struct shard_stage {
    /* Stored with release, and loaded with acquire by the other shards, which then read its mail and `needs_more`. */
    atomic_size_t passes_done;
    bool needs_more[2]; /* by the pass's parity */
    size_t rounds_begun;
    struct round *round; /* the latest. It may have been given back once its last pass is done */
    bool epilogue_is_due;
    struct pool outputs;
    struct queue sent;
};

struct engine {
    struct engine_options options;
    struct origin_table *origins;
    struct routes routes;
    struct receiver_stage *receivers;
    struct agent_stage *agents;
    struct shard_stage *shard_stages;
    struct shard **shards;
    struct pause pause;
    bool will_pause;
    uint64_t saved_journeys, abandoned_journeys;

    /* Under the lock, which a receiver takes to send a round. */
    pthread_mutex_t lock;
    struct merger merger;
    int64_t health_second;
    ARRAY_OF(struct health_draft *) spare_healths, healths;
    size_t clocks_ending; /* rounds on their way that end one */

    struct round **sent; /* in their order. It has room for all that there can be */
    size_t sent_room;
    /* Stored with release, and loaded with acquire by the agents, which then read `sent`. */
    atomic_size_t sent_count;
    _Atomic int64_t progress_ns;

    /* The results stage's. */
    char apart[CACHE_LINE];
    struct finisher *finisher;
    struct shard_output *pass[MAX_SHARDS];
    size_t pass_count; /* of the outputs that have come for it */
    int64_t longest_timeout_ns, released_second;
    atomic_bool ended;
};

struct round *engine_take_round(struct engine *engine, size_t receiver);
void engine_free_round(const struct engine_options *options, struct round *round);
