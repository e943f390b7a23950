#include "correlate/stitch/finished.h"

struct journey_batch *journey_batch_create(const struct journey_batch *like)
{
    struct journey_batch *batch = must_calloc(1, sizeof *batch);
    *batch = (struct journey_batch){like->path_index, like->path, like->origins, like->groups};
    return batch;
}

void journey_batch_free(struct journey_batch *batch)
{
    free(batch->journeys);
    free(batch->times_ns);
    free(batch->step_origins);
    free(batch->ids);
    free(batch->values);
    buffer_free(&batch->text);
    free(batch);
}

void journey_batch_grow(struct journey_batch *batch)
{
    size_t rows = batch->capacity = batch->capacity ? 4 * batch->capacity : JOURNEY_BATCH / 64;
    batch->journeys = must_realloc(batch->journeys, rows, sizeof *batch->journeys);
    batch->times_ns = must_realloc(batch->times_ns, rows * batch->path->step_count, sizeof *batch->times_ns);
    batch->step_origins =
        must_realloc(batch->step_origins, rows * batch->path->step_count, sizeof *batch->step_origins);
    batch->ids = must_realloc(batch->ids, rows * batch->path->id_count, sizeof *batch->ids);
    batch->values = must_realloc(batch->values, rows * batch->path->dimension_count, sizeof *batch->values);
}

struct journey_batch *finished_add_batch(struct finished *finished, const struct journey_batch *like)
{
    if (finished->used == finished->batches.count)
        *ARRAY_PUSH(finished->batches) = journey_batch_create(like);
    struct journey_batch *batch = finished->batches.items[finished->used++];
    batch->count = batch->text.length = 0;
    return batch;
}

void finished_free(struct finished *finished)
{
    for (size_t i = 0; i < finished->batches.count; i++)
        journey_batch_free(finished->batches.items[i]);
    free(finished->batches.items);
}
