/* One core of the live appliance: a receiver that polls its queues, and the decode agent that shares its thread. */
#pragma once

#include <stdatomic.h>

#include "analyze/state/live.h"
#include "collector/live/merge.h"
#include "correlate/engine.h"
#include "evidence/evidence.h"

/*
 * Keeps the agents together in time, so that none decodes one direction of a connection long before the other reaches
 * it. Starts as `{count}`.
 */
struct agent_positions {
    size_t count;
    /* Each has handed over all that arrived before this, on the steady clock. Stored with release after the round. */
    _Atomic int64_t handed_until_ns[MAX_AGENTS];
};

/* Times are on the steady clock. */
struct live_agent {
    struct engine *engine;
    size_t index;                      /* among the engine's receivers and agents */
    struct recorder *recorder;         /* may be NULL */
    struct state_intake *state;        /* may be NULL */
    struct agent_positions *positions; /* may be NULL if it is the only one */
    struct queue_merge merge;          /* packets and bytes are counted as they are fed, so that they match the round */
    int64_t handed_ns, checked_ns;
    int64_t checked_position_ns; /* of the merge, at that check */
    int64_t allowed_ns;          /* how far the other agents let it go */
    unsigned busy_polls;
};

/* The agent starts as `{engine, index, recorder, state, positions}`. */
void live_agent_add_queue(struct live_agent *agent, const struct live_queue *queue);
/*
 * Receives a burst from each queue, feeds the engine what is next in order of arrival, and decodes what other receivers
 * have sent. Returns how many packets it moved. Never waits.
 */
size_t live_agent_poll(struct live_agent *agent);
/* Whether it has packets that wait for their turn, or for a round. More may then be in the sources. */
bool live_agent_is_behind(const struct live_agent *agent);
/* Feeds what waits, ends its input and frees it. The engine's agent still has to be polled until the engine has ended.
 */
void live_agent_finish(struct live_agent *agent);

/* For a reload: pauses its input to the engine, whose agent still has to be polled until the engine has ended. */
void live_agent_pause(struct live_agent *agent);
/* In place of live_agent_poll while it is paused: keeps the queues moving, and their packets waiting. */
size_t live_agent_hold(struct live_agent *agent);
void live_agent_resume(struct live_agent *agent, struct engine *engine);
