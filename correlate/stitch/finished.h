/* Batches of one path's finished journeys, on their way from its stitcher. Emptied batches are kept for reuse. */
#pragma once

#include "base/array.h"
#include "correlate/stitch/journey.h"

/* Starts as `{0}`. */
struct finished {
    ARRAY_OF(struct journey_batch *) batches;
    size_t used; /* the rest are empty */
};

struct journey_batch *journey_batch_create(const struct journey_batch *like);
void journey_batch_free(struct journey_batch *batch);
/* For a batch whose count has reached its capacity, and not yet JOURNEY_BATCH. */
void journey_batch_grow(struct journey_batch *batch);

/* A new last batch, with the path and tables of `like`. */
struct journey_batch *finished_add_batch(struct finished *finished, const struct journey_batch *like);
void finished_free(struct finished *finished);
