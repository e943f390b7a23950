/*
 * Packets to results, in four kinds of stage: receivers, decode agents, shards, and the results. Each stage is a polled
 * function that may have a thread of its own or share one, and the results are the same for any number of each.
 */
#pragma once

#include "base/snapshot.h"
#include "collector/decode/receiver.h"
#include "correlate/results/results.h"

/* What it points to must outlive the engine, but for the sinks. */
struct engine_options {
    const struct stream_list *streams;
    const struct path_list *paths;
    int64_t lateness_ns;
    const struct results_sink *sinks;
    size_t sink_count;
    size_t receiver_count, agent_count, shard_count; /* 0 counts as 1 */
    /* Otherwise agent n is on the thread of receiver n, if there is one, which spares its packets a copy. */
    bool agents_are_apart;
    bool second_agent_has_tcp; /* of two, and the first has the datagrams. Otherwise all have a share of both */
    size_t side_step_count;
    const struct step_match *side_steps[MAX_STEPS]; /* of no path: see side_event */
    bool live;                                      /* before any event, health follows the system's clock */
    bool final_health_only;                         /* spares a long, sparse capture the cost of one for each second */
};

struct engine;

/* Opens the codecs and checks the steps against them. */
struct engine *engine_create(const struct engine_options *options, struct error *err);
/* The origin table and the last health go with it. Takes NULL. */
void engine_free(struct engine *engine);

enum {
    ENGINE_ROUNDS = 32,       /* of each receiver */
    ENGINE_ROUND_SIZE = 1024, /* large enough to spread the cost of a round, small enough to stay in the cache */
    ENGINE_FULL_ROUND_SIZE = 16 * ENGINE_ROUND_SIZE, /* what comes after this many is shed */
};

/* For a receiver's own thread. */

struct receiver *engine_receiver(struct engine *engine, size_t receiver);
/* Adds packets to the round in hand, and returns how many: none past a checkpoint, and else at least one. */
size_t engine_feed(struct engine *engine, size_t receiver, const struct packet *packets, size_t count);
/* The receiver's totals for one source. They travel with the round in hand. */
void engine_report_source(struct engine *engine, size_t receiver, size_t source, const struct source_status *status);
size_t engine_round_size(const struct engine *engine, size_t receiver);
/* Whether the round in hand should go now. For the same results every time, it must, before any more is fed. */
bool engine_round_is_due(const struct engine *engine, size_t receiver);
/* How many of its rounds are on their way, of the ENGINE_ROUNDS - 1 that can be. */
size_t engine_rounds_away(struct engine *engine, size_t receiver);
/* Sends the round in hand on. False, with nothing done, if all the others are still away. */
bool engine_hand_over(struct engine *engine, size_t receiver);
/* Sends its last round on. Its agent has to be polled until the engine has ended. */
void engine_end_input(struct engine *engine, size_t receiver);

/*
 * Handing on to another engine: plan the pause, end each receiver's input, poll until the engine
 * has ended, and save. The sinks get the part of the second in hand as an interval, and a last health.
 *
 * The journeys of a path that `next_paths` lacks are finished, as our own loss if they are incomplete; NULL stands for
 * the same paths. Before a restart, all complete journeys are given. Otherwise nothing is given early.
 */
void engine_plan_pause(struct engine *engine, enum resumption resumption, const struct path_list *next_paths);
/* Adds a section to the snapshot. No thread may be polling. Returns how many journeys are in it. */
uint64_t engine_save(struct engine *engine, struct snapshot *snapshot);
/*
 * Before any packet. The config and the numbers of receivers, agents and shards may differ. If the snapshot is damaged,
 * the engine can only be freed.
 */
int engine_restore(struct engine *engine, struct snapshot *snapshot, struct error *err);
/* After that, and before any thread polls: the totals from which it counts on. They last as long as the engine. */
const struct health *engine_read_totals(struct engine *engine);
/* Likewise: how many open journeys were of paths that it does not have. */
uint64_t engine_abandoned_journeys(const struct engine *engine);

/* Each does at most one round's or one pass's work, and returns whether there was any. */
bool engine_poll_agent(struct engine *engine, size_t agent);
bool engine_poll_shard(struct engine *engine, size_t shard);
/* Calls the sinks. */
bool engine_poll_results(struct engine *engine);

/* For one thread that does it all: polls every stage until none has anything to do. */
void engine_drain(struct engine *engine);
/* The same thread's way to feed its only receiver. */
void engine_feed_and_drain(struct engine *engine, const struct packet *packets, size_t count);

/* From any thread: the event time of all receivers together, or TIME_NONE. */
int64_t engine_progress_ns(const struct engine *engine);
/* From any thread: every receiver's input has ended, and the sinks have had the last health. */
bool engine_has_ended(const struct engine *engine);
