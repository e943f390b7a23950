/* A decode agent of the live appliance: polls its queues, decodes, and hands batches on or sheds them. */
#pragma once

#include "analyze/state/live.h"
#include "base/array.h"
#include "collector/live/live.h"
#include "correlate/engine.h"
#include "evidence/evidence.h"

struct polled_queue {
    struct live_queue queue;
    struct source_status status; /* its packets and bytes are counted here, so that they always match the batch */
    bool failing;
};

struct live_agent {
    struct engine *engine;
    size_t index;                  /* among the engine's agents */
    struct recorder *recorder;     /* may be NULL */
    _Atomic uint64_t *all_dropped; /* by the sources of all agents; may be NULL */
    struct state_intake *state;    /* may be NULL */
    uint64_t known_dropped;        /* how much of that this one knows of */
    ARRAY_OF(struct polled_queue) queues;
    int64_t handed_ns, checked_ns; /* on the steady clock */
    unsigned busy_polls;
};

/* The agent starts as `{engine, index, recorder, all_dropped, state}`. */
void live_agent_add_queue(struct live_agent *agent, const struct live_queue *queue);
/* One burst from each queue. Returns how many packets there were. Never waits. */
size_t live_agent_poll(struct live_agent *agent);
/* Ends its input and frees it. */
void live_agent_finish(struct live_agent *agent);
