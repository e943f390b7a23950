/* One core of the live appliance: a receiver that polls its queues, and the decode agent that shares its thread. */
#pragma once

#include "analyze/state/live.h"
#include "base/array.h"
#include "collector/live/live.h"
#include "correlate/engine.h"
#include "evidence/evidence.h"

struct polled_queue {
    struct live_queue queue;
    struct source_status status; /* its packets and bytes are counted here, so that they always match the round */
    bool failing;
};

struct live_agent {
    struct engine *engine;
    size_t index;               /* among the engine's receivers and agents */
    struct recorder *recorder;  /* may be NULL */
    struct state_intake *state; /* may be NULL */
    ARRAY_OF(struct polled_queue) queues;
    int64_t handed_ns, checked_ns; /* on the steady clock */
    unsigned busy_polls;
};

/* The agent starts as `{engine, index, recorder, state}`. */
void live_agent_add_queue(struct live_agent *agent, const struct live_queue *queue);
/* One burst from each queue, and what other receivers have sent. Returns how many packets it received. Never waits. */
size_t live_agent_poll(struct live_agent *agent);
/* Ends its input and frees it. The engine's agent still has to be polled until the engine has ended. */
void live_agent_finish(struct live_agent *agent);
