#include "correlate/results/journey_merge.h"

#include <stdlib.h>

/* A wait for a reason holds a batch from every round. If all were kept, each would in time grow to full size. */
enum { MOST_SPARE_BATCHES = 32 };

void journey_merge_init(struct journey_merge *merge, size_t shard_count)
{
    *merge = (struct journey_merge){shard_count, must_calloc(shard_count, sizeof *merge->shards)};
}

static void free_batches(batch_list *list, size_t first)
{
    for (size_t i = first; i < list->count; i++)
        journey_batch_free(list->items[i]);
    free(list->items);
}

void journey_merge_free(struct journey_merge *merge)
{
    for (size_t i = 0; i < merge->shard_count; i++)
        free_batches(&merge->shards[i].batches, merge->shards[i].first);
    free_batches(&merge->merged, 0);
    free_batches(&merge->spares, 0);
    free(merge->shards);
}

void journey_merge_recycle(struct journey_merge *merge, struct journey_batch *batch)
{
    batch->count = batch->text.length = 0;
    batch->corrections_ns = NULL;
    if (merge->spares.count < MOST_SPARE_BATCHES)
        *ARRAY_PUSH(merge->spares) = batch;
    else
        journey_batch_free(batch);
}

static struct journey_batch *empty_batch(struct journey_merge *merge, const struct journey_batch *like)
{
    return merge->spares.count ? merge->spares.items[--merge->spares.count] : journey_batch_create(like);
}

void journey_merge_take(struct journey_merge *merge, size_t shard, struct finished *finished)
{
    for (size_t i = 0; i < finished->used; i++) {
        struct journey_batch **batch = &finished->batches.items[i];
        *ARRAY_PUSH(merge->shards[shard].batches) = *batch;
        merge->unmerged += (*batch)->count;
        *batch = empty_batch(merge, *batch);
    }
    finished->used = 0;
    if (UNLIKELY(lull_has_come(&merge->lull, merge->unmerged)))
        while (merge->spares.count)
            journey_batch_free(merge->spares.items[--merge->spares.count]);
}

/* A journey's place in the sequence. Fan-out siblings share theirs. */
typedef unsigned __int128 place;
#define NO_PLACE (~(place)0)

static inline place place_of(const struct journey_batch *batch, size_t row)
{
    return (place)journey_times(batch, row)[0] << 64 | batch->orders[row];
}

static place next_place(const struct shard_journeys *shard)
{
    return shard->first < shard->batches.count ? place_of(shard->batches.items[shard->first], shard->row) : NO_PLACE;
}

/* Moves on the shard's next journey, and any that follow it in its batch up to `last`. */
static void move_journeys(struct journey_merge *merge, struct shard_journeys *shard, place last)
{
    struct journey_batch *batch = shard->batches.items[shard->first];
    struct journey_batch *to = merge->merged.count ? merge->merged.items[merge->merged.count - 1] : NULL;
    if (!to || to->count == JOURNEY_BATCH) {
        if (!shard->row && place_of(batch, batch->count - 1) <= last) {
            *ARRAY_PUSH(merge->merged) = batch;
            merge->unmerged -= batch->count;
            shard->first++;
            return;
        }
        to = *ARRAY_PUSH(merge->merged) = empty_batch(merge, batch);
    }
    do {
        journey_batch_append(to, batch, shard->row++);
        merge->unmerged--;
    } while (shard->row < batch->count && to->count < JOURNEY_BATCH && place_of(batch, shard->row) <= last);
    if (shard->row == batch->count) {
        journey_merge_recycle(merge, batch);
        shard->first++;
        shard->row = 0;
    }
}

int64_t journey_merge_run(struct journey_merge *merge, int64_t before_ns)
{
    if (!merge->unmerged)
        return INT64_MAX;
    /* The shards by their next places, which one step of an insertion sort keeps in order. */
    struct head {
        place place;
        struct shard_journeys *shard;
    } heads[MAX_SHARDS + 2];
    const place bound = (place)before_ns << 64;
    size_t count = 0;
    for (struct shard_journeys *shard = merge->shards; shard < merge->shards + merge->shard_count; shard++) {
        size_t at = count++;
        for (; at && heads[at - 1].place > next_place(shard); at--)
            heads[at] = heads[at - 1];
        heads[at] = (struct head){next_place(shard), shard};
    }
    heads[count].place = NO_PLACE;
    while (heads->place < bound) {
        struct shard_journeys *shard = heads->shard;
        move_journeys(merge, shard, heads[1].place < bound ? heads[1].place : bound - 1);
        const place next = next_place(shard);
        size_t at = 0;
        for (; heads[at + 1].place < next; at++)
            heads[at] = heads[at + 1];
        heads[at] = (struct head){next, shard};
    }
    for (struct shard_journeys *shard = merge->shards; shard < merge->shards + merge->shard_count; shard++) {
        ARRAY_REMOVE(shard->batches, 0, shard->first);
        shard->first = 0;
    }
    return heads->place == NO_PLACE ? INT64_MAX : (int64_t)(heads->place >> 64);
}
