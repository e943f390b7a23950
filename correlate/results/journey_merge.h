/*
 * One path's finished journeys from all shards, as one sequence in order of their start. Its batches are full but for
 * the last, so where they end does not depend on the number of shards.
 */
#pragma once

#include "base/lull.h"
#include "correlate/stitch/finished.h"

typedef ARRAY_OF(struct journey_batch *) batch_list;

/* What one shard has given that others may yet come before. */
struct shard_journeys {
    batch_list batches;
    size_t first, row; /* the next batch, and its next row */
};

struct journey_merge {
    size_t shard_count;
    struct shard_journeys *shards;
    size_t unmerged; /* journeys */
    batch_list merged, spares;
    struct lull lull;
};

void journey_merge_init(struct journey_merge *merge, size_t shard_count);
void journey_merge_free(struct journey_merge *merge);
/* Takes the shard's batches, and leaves empty ones in their place. */
void journey_merge_take(struct journey_merge *merge, size_t shard, struct finished *finished);
/*
 * Adds those that started before `before_ns` to `merged`, from which the caller takes them. Returns the earliest start
 * of the others, or INT64_MAX.
 */
int64_t journey_merge_run(struct journey_merge *merge, int64_t before_ns);
/* For a batch that the caller has finished with. */
void journey_merge_recycle(struct journey_merge *merge, struct journey_batch *batch);
