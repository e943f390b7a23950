/* The last stage: gives finished journeys their reasons and corrections, sums them up, and calls the sinks. */
#pragma once

#include "correlate/results/results.h"
#include "correlate/shard.h"

struct finisher_options {
    const struct stream_list *streams;
    const struct path_list *paths;
    const struct routes *routes;
    struct origin_table *origins;
    int64_t lateness_ns;
    size_t agent_count, shard_count;
    const struct results_sink *sinks; /* they are copied */
    size_t sink_count;
};

struct finisher;

struct finisher *finisher_create(const struct finisher_options *options);
/* Takes NULL. */
void finisher_free(struct finisher *finisher);
/* What the round's receiver and agents have found. */
void finisher_take_round(struct finisher *finisher, struct round *round);
/*
 * The shards' outputs for one pass of a round that stitches. It takes their batches, and leaves empty ones. A journey
 * that lacks a reason waits for one for a while of event time.
 */
void finisher_take_pass(struct finisher *finisher, struct shard_output *const *outputs, bool is_last);
/* How many of a path's finished journeys it has yet to give. */
uint64_t finisher_count_held(const struct finisher *finisher, size_t path);
/* The latest progress of this engine or of the one that it goes on from; or TIME_NONE. */
int64_t finisher_watched_ns(const struct finisher *finisher);
void finisher_carry_losses(struct finisher *finisher, struct snapshot *snapshot);
void finisher_carry_path(struct finisher *finisher, size_t path, struct snapshot *snapshot);
/* Those of the streams and the hosts' clocks. Takes sections of its own. */
void finisher_carry_figures(struct finisher *finisher, struct snapshot *snapshot);
/* Every journey that started before this has been given to the sinks, or will be given late. */
int64_t finisher_settled_ns(const struct finisher *finisher);
/* Completes a health that the earlier stages have added to. */
void finisher_complete_health(struct finisher *finisher, struct health_draft *draft);
/* The same, and gives it to the sinks. */
void finisher_give_health(struct finisher *finisher, struct health_draft *draft);
