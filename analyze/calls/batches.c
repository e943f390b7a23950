#include "analyze/calls/batches.h"

#include <stdbool.h>

static bool join_last(struct batches *batches, struct batch batch)
{
    if (!batches->count || batches->items[batches->count - 1].count >= batches->size)
        return false;
    batches->items[batches->count - 1].count += batch.count;
    batches->items[batches->count - 1].sum_ns += batch.sum_ns;
    return true;
}

static void repack(struct batches *batches, uint64_t size)
{
    uint32_t count = batches->count;
    batches->size = size;
    batches->count = 0;
    for (uint32_t i = 0; i < count; i++)
        if (!join_last(batches, batches->items[i]))
            batches->items[batches->count++] = batches->items[i];
}

void batches_append(struct batches *batches, struct batch batch)
{
    if (join_last(batches, batch))
        return;
    while (batches->count == MAX_BATCHES)
        repack(batches, batches->size < 2 ? 2 : 2 * batches->size);
    if (batches->count == batches->capacity) {
        batches->capacity = batches->capacity ? 2 * batches->capacity : 1;
        batches->items = must_realloc(batches->items, batches->capacity, sizeof batch);
    }
    batches->items[batches->count++] = batch;
}

void batches_merge(struct batches *batches, const struct batches *later)
{
    if (later->size > batches->size)
        repack(batches, later->size);
    for (uint32_t i = 0; i < later->count; i++)
        batches_append(batches, later->items[i]);
}
