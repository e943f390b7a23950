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
/* Every journey that started before this has been given to the sinks. */
int64_t finisher_settled_ns(const struct finisher *finisher);
/* Completes a health that the earlier stages have added to, and gives it to the sinks. */
void finisher_give_health(struct finisher *finisher, struct health_draft *draft);
