#include "correlate/results/late_journeys.h"

#include "base/lull.h"

#include <stdlib.h>

/* One that seems to finish this far ahead was closed before its timeout. */
#define CLOSED_EARLY_NS (10 * NS_PER_S)

void late_journeys_free(struct late_journeys *late)
{
    for (size_t i = 0; i < late->batches.count; i++)
        journey_batch_free(late->batches.items[i].batch);
    free(late->batches.items);
    free(late->chosen.items);
}

void late_journeys_add(struct late_journeys *late, struct finished *finished)
{
    for (size_t i = 0; i < finished->used; i++) {
        struct journey_batch *batch = finished->batches.items[i];
        *ARRAY_PUSH(late->batches) = (struct late_batch){batch, batch->count};
        late->count += batch->count;
    }
    ARRAY_REMOVE(finished->batches, 0, finished->used);
    finished->used = 0;
}

int64_t late_journeys_since_ns(const struct late_journeys *late)
{
    uint64_t since_ns = INT64_MAX; /* TIME_NONE is above it */
    for (size_t i = 0; i < late->batches.count; i++) {
        const struct journey_batch *batch = late->batches.items[i].batch;
        for (size_t row = 0; row < batch->count; row++)
            since_ns =
                (uint64_t)*journey_times(batch, row) < since_ns ? (uint64_t)*journey_times(batch, row) : since_ns;
    }
    return (int64_t)since_ns;
}

static bool is_chosen(const struct journey_batch *batch, size_t row, int64_t now_ns, enum late_choice choice)
{
    const struct journey *journey = &batch->journeys[row];
    const int64_t *times = journey_times(batch, row);
    const bool lacks_reason = journey_lacks_reason(journey);
    if (choice == LATE_ALL || (choice == LATE_EXPLAINED && !lacks_reason))
        return true;
    /* Those that time out go a whole second at a time. */
    int64_t ripe_ns = (times[0] / NS_PER_S + 1) * NS_PER_S + batch->path->timeout_ns;
    if (journey->status == STATUS_COMPLETE) {
        ripe_ns = times[0];
        for (size_t step = 1; step < batch->path->step_count; step++)
            ripe_ns = max_ns(ripe_ns, times[step]);
    }
    /* A loss may yet show, to explain it or to undo an inferred link. */
    ripe_ns += lacks_reason || path_is_inferred(batch->path) ? REASON_PATIENCE_NS : 0;
    return ripe_ns < now_ns || ripe_ns - CLOSED_EARLY_NS > now_ns;
}

/* Fan-out siblings stay in the order in which they came. */
static int by_start(const void *left, const void *right)
{
    const struct late_row *a = left, *b = right;
    if (a->start_ns != b->start_ns)
        return a->start_ns < b->start_ns ? -1 : 1;
    if (a->order != b->order)
        return a->order < b->order ? -1 : 1;
    return a->batch != b->batch ? (int)a->batch - (int)b->batch : (int)a->row - (int)b->row;
}

void late_journeys_choose(struct late_journeys *late, int64_t now_ns, enum late_choice choice)
{
    if (!late->chosen.count) /* it is needed only once a second */
        ARRAY_SHRINK(late->chosen);
    bool is_sorted = true;
    for (size_t index = 0; index < late->batches.count; index++) {
        const struct journey_batch *batch = late->batches.items[index].batch;
        for (size_t row = 0; row < batch->count; row++) {
            if (journey_times(batch, row)[0] == TIME_NONE || !is_chosen(batch, row, now_ns, choice))
                continue;
            struct late_row *chosen = ARRAY_PUSH(late->chosen);
            *chosen = (struct late_row){journey_times(batch, row)[0], batch->orders[row], index, row};
            is_sorted &= chosen == late->chosen.items || by_start(chosen - 1, chosen) < 0;
        }
    }
    if (!is_sorted)
        qsort(late->chosen.items, late->chosen.count, sizeof *late->chosen.items, by_start);
}

static void free_taken(struct late_journeys *late)
{
    size_t kept = 0;
    for (size_t i = 0; i < late->batches.count; i++) {
        if (late->batches.items[i].left)
            late->batches.items[kept++] = late->batches.items[i];
        else
            journey_batch_free(late->batches.items[i].batch);
    }
    late->batches.count = kept;
    free(late->chosen.items);
    *late = (struct late_journeys){late->batches, late->count};
}

struct journey_batch *late_journeys_take(struct late_journeys *late)
{
    if (late->taken == late->chosen.count) {
        free_taken(late);
        return NULL;
    }
    struct journey_batch *batch = journey_batch_create(late->batches.items->batch);
    for (; late->taken < late->chosen.count && batch->count < JOURNEY_BATCH; late->taken++) {
        const struct late_row *chosen = &late->chosen.items[late->taken];
        struct late_batch *from = &late->batches.items[chosen->batch];
        journey_batch_append(batch, from->batch, chosen->row);
        from->batch->times_ns[chosen->row * batch->path->step_count] = TIME_NONE;
        from->left--;
    }
    late->count -= batch->count;
    return batch;
}
