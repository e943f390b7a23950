/*
 * Packets to results. Decode agents hand batches to a chain of correlators, each with its share of the paths, and the
 * last hands them to the results stage. Any of these may have a thread of its own or share one: they meet only in
 * lock-free queues, and the results are the same.
 */
#pragma once

#include "collector/decode/decoder.h"
#include "correlate/results/results.h"

enum { MAX_AGENTS = 64, MAX_CORRELATORS = MAX_PATHS };

/* What it points to must outlive the engine, but for the sinks. */
struct engine_options {
    const struct stream_list *streams;
    const struct path_list *paths;
    int64_t lateness_ns;
    const struct results_sink *sinks;
    size_t sink_count;
    size_t agent_count, correlator_count; /* 0 counts as 1 */
    size_t side_step_count;
    const struct step_match *side_steps[MAX_STEPS]; /* of no path: see side_event */
    bool live;                                      /* before any event, health follows the system's clock */
    bool final_health_only;                         /* spares a long, sparse capture the cost of one for each second */
};

struct engine;

/* Opens the codecs and checks the steps against them. */
struct engine *engine_create(const struct engine_options *options, struct error *err);
/* The origin and group tables go with it. Takes NULL. */
void engine_free(struct engine *engine);

/* For an agent's own thread. */

struct decoder *engine_decoder(struct engine *engine, size_t agent);
/* The agent's totals for one source. They travel with the batch in hand. */
void engine_report_source(struct engine *engine, size_t agent, size_t source, const struct source_status *status);
/* How many packets and events the batch in hand holds. */
size_t engine_batch_size(const struct engine *engine, size_t agent);
/* How many of its batches are on their way, of the ENGINE_BATCHES - 1 that can be. */
size_t engine_batches_away(struct engine *engine, size_t agent);
/* Sends the batch in hand on. False, with nothing done, if all the others are still away. */
bool engine_hand_over(struct engine *engine, size_t agent);
/* Sends its last batch on. */
void engine_end_input(struct engine *engine, size_t agent);

enum {
    ENGINE_BATCHES = 32,
    ENGINE_BATCH_SIZE = 2048, /* large enough to spread the cost of a batch, small enough to stay in the cache */
};

/* Each takes at most one batch, and returns whether there was one. */

bool engine_poll_correlator(struct engine *engine, size_t correlator);
/* Calls the sinks. */
bool engine_poll_results(struct engine *engine);
/* For one thread that does it all: polls the correlators and the results until they have nothing. */
void engine_drain(struct engine *engine);

/* From any thread: every agent's input has ended, and the sinks have had the last health. */
bool engine_has_ended(const struct engine *engine);
