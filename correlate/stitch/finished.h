/* Batches of one path's finished journeys, on their way from its stitcher. Emptied batches are kept for reuse. */
#pragma once

#include "base/array.h"
#include "correlate/stitch/journey.h"

/* Starts as `{0}`. */
struct finished {
    ARRAY_OF(struct journey_batch *) batches;
    size_t used; /* the rest are empty */
};

/* Empty, with the path and the origins of `like`. */
struct journey_batch *journey_batch_create(const struct journey_batch *like);
void journey_batch_free(struct journey_batch *batch);
/* For a batch that is not full. */
void journey_batch_append(struct journey_batch *batch, const struct journey_batch *from, size_t row);

/* Adds up to `*count` rows with no step, ID or value to one batch, and says how many. They are that batch's last. */
struct journey_batch *finished_add_rows(struct finished *finished, const struct journey_batch *like, size_t *count);
void finished_free(struct finished *finished);
