#include "correlate/stitch/finished.h"

#include <stdlib.h>

#include "base/clock.h"

enum { BLANK_BYTES = 64 };

struct journey_batch *journey_batch_create(const struct journey_batch *like)
{
    struct journey_batch *batch = must_calloc(1, sizeof *batch);
    *batch = (struct journey_batch){like->path_index, like->path, like->origins};
    return batch;
}

void journey_batch_free(struct journey_batch *batch)
{
    free(batch->journeys);
    free(batch->times_ns);
    free(batch->step_origins);
    free(batch->ids);
    free(batch->values);
    free(batch->orders);
    buffer_free(&batch->text);
    free(batch);
}

static void make_room(struct journey_batch *batch, size_t rows)
{
    const struct path_settings *path = batch->path;
    size_t capacity = JOURNEY_BATCH / 64;
    while (capacity < rows)
        capacity *= 4;
    batch->capacity = capacity;
    batch->journeys = must_realloc(batch->journeys, capacity, sizeof *batch->journeys);
    batch->times_ns = must_realloc(batch->times_ns, 1, capacity * path->step_count * sizeof(int64_t) + BLANK_BYTES);
    batch->step_origins =
        must_realloc(batch->step_origins, 1, capacity * path->step_count * sizeof(uint16_t) + BLANK_BYTES);
    batch->ids = must_realloc(batch->ids, 1, capacity * path->id_count * sizeof *batch->ids + BLANK_BYTES);
    batch->values = must_realloc(batch->values, 1, capacity * path_value_count(path) * sizeof(text_word) + BLANK_BYTES);
    batch->orders = must_realloc(batch->orders, capacity, sizeof *batch->orders);
}

void journey_batch_append(struct journey_batch *batch, const struct journey_batch *from, size_t row)
{
    const size_t steps = batch->path->step_count, id_count = batch->path->id_count;
    const size_t value_count = path_value_count(batch->path), to = batch->count++;
    if (UNLIKELY(to == batch->capacity))
        make_room(batch, to + 1);
    batch->journeys[to] = from->journeys[row];
    batch->orders[to] = from->orders[row];
    const int64_t *restrict times = from->times_ns + row * steps;
    const uint16_t *restrict origins = from->step_origins + row * steps;
    int64_t *restrict to_times = batch->times_ns + to * steps;
    uint16_t *restrict to_origins = batch->step_origins + to * steps;
    for (size_t i = 0; i < steps; i++) {
        to_times[i] = times[i];
        to_origins[i] = origins[i];
    }
    const struct journey_id *ids = from->ids + row * id_count;
    for (struct journey_id *id = batch->ids + to * id_count, *end = id + id_count; id < end; id++) {
        *id = *ids++;
        if (id->kind != ID_TEXT)
            continue;
        buffer_append(&batch->text, from->text.data + id->value, id->length);
        id->value = batch->text.length - id->length;
    }
    const text_word *values = from->values + row * value_count;
    for (text_word *value = batch->values + to * value_count, *end = value + value_count; value < end; value++)
        *value = text_word_move(*values++, from->text.data, &batch->text);
}

static struct journey_batch *add_batch(struct finished *finished, const struct journey_batch *like)
{
    if (finished->used == finished->batches.count)
        *ARRAY_PUSH(finished->batches) = journey_batch_create(like);
    struct journey_batch *batch = finished->batches.items[finished->used++];
    batch->count = batch->text.length = 0;
    return batch;
}

/* May fill up to BLANK_BYTES more. */
static void blank(void *to, size_t bytes, uint64_t word)
{
    typedef uint64_t block __attribute__((vector_size(BLANK_BYTES)));
    const block filled = (block){0} + word;
    for (size_t at = 0; at < bytes; at += sizeof filled)
        memcpy((uint8_t *)to + at, &filled, sizeof filled);
}

struct journey_batch *finished_add_rows(struct finished *finished, const struct journey_batch *like, size_t *count)
{
    _Static_assert(!ORIGIN_UNKNOWN && !ID_ABSENT, "zeroes are blanks");
    struct journey_batch *batch = finished->used ? finished->batches.items[finished->used - 1] : NULL;
    if (!batch || batch->count == JOURNEY_BATCH)
        batch = add_batch(finished, like);
    const struct path_settings *path = like->path;
    const size_t first = batch->count, rows = *count < JOURNEY_BATCH - first ? *count : JOURNEY_BATCH - first;
    if (first + rows > batch->capacity)
        make_room(batch, first + rows);
    batch->count += *count = rows;
    blank(batch->times_ns + first * path->step_count, rows * path->step_count * sizeof(int64_t), TIME_NONE);
    blank(batch->step_origins + first * path->step_count, rows * path->step_count * sizeof(uint16_t), 0);
    blank(batch->ids + first * path->id_count, rows * path->id_count * sizeof *batch->ids, 0);
    blank(batch->values + first * path_value_count(path), rows * path_value_count(path) * sizeof(text_word),
          TEXT_WORD_NONE);
    return batch;
}

void finished_free(struct finished *finished)
{
    for (size_t i = 0; i < finished->batches.count; i++)
        journey_batch_free(finished->batches.items[i]);
    free(finished->batches.items);
}
