/*
 * A shard: its share of every path's IDs, and of the lines' burst meters. One thread at a time.
 *
 * Shards work in step, in passes. A round takes one pass to add its events and, if it advances event time, as many more
 * as it takes for no shard to have mail or work left. So each round ends in the same state for any number of shards.
 */
#pragma once

#include "correlate/round.h"
#include "correlate/routes.h"
#include "correlate/stitch/mail.h"
#include "correlate/stitch/open_journeys.h"

struct shard_options {
    const struct stream_list *streams;
    const struct path_list *paths;
    const struct routes *routes;
    struct origin_table *origins;
    int64_t lateness_ns;
    size_t index, shard_count, agent_count;
};

enum pass_kind {
    PASS_FIRST,
    PASS_FURTHER,
    PASS_EPILOGUE, /* of a round that has a health or ends a clock, once the others are over */
};

/* What one shard gives the results stage for one pass. */
struct shard_output {
    struct round *round;
    enum pass_kind kind;
    bool needs_more;
    struct findings findings;
    struct journey_outlets *journeys; /* by path */
    int64_t *settled_ns;              /* by path: no more of the shard's journeys in order start before this */
};

struct shard_output *shard_output_create(size_t path_count);
void shard_output_free(struct shard_output *output, size_t path_count);

struct shard;

struct shard *shard_create(const struct shard_options *options);
/* Takes NULL. */
void shard_free(struct shard *shard);
/* `all` are the shards, which have all finished the pass before. The output has its round and kind. */
void shard_run_pass(struct shard *shard, struct shard *const *all, struct shard_output *output);
/* How many events and journeys it held when it last stitched. */
size_t shard_load(const struct shard *shard);
/* Adds its share. An epilogue does so for the round's health. */
void shard_read_health(struct shard *shard, struct health_draft *draft);
/* Saves one path's share of all the shards, or loads it into new ones. */
void shards_carry_path(struct shard *const *all, size_t path, struct snapshot *snapshot);
/* The same for the lines' burst meters. Takes a section of its own. */
void shards_carry_meters(struct shard *const *all, struct snapshot *snapshot);
uint64_t shards_count_open(struct shard *const *all, size_t path);

/* Whether the shards' outputs for it have journeys and `settled_ns`. */
static inline bool round_stitches(const struct round *round)
{
    return round->advances || round->ends_clock || round->ends_input;
}

static inline bool round_has_epilogue(const struct round *round)
{
    return round->health || round->ends_clock;
}
