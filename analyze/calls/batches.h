/*
 * A long run of timings as a few sums, in order. Neighbouring calls are slow together, so the spread between batches,
 * and not between calls, says how well a mean is known. Starts as `{0}`.
 */
#pragma once

#include <stdint.h>

#include "base/memory.h"

enum { MAX_BATCHES = 64 };

struct batch {
    uint64_t count;
    int64_t sum_ns;
};

struct batches {
    struct batch *items;
    uint32_t count, capacity;
    uint64_t size; /* a batch is full with this many */
};

void batches_append(struct batches *batches, struct batch batch);
void batches_merge(struct batches *batches, const struct batches *later);

static inline void batches_add(struct batches *batches, int64_t duration_ns)
{
    if (LIKELY(batches->count && batches->items[batches->count - 1].count < batches->size)) {
        batches->items[batches->count - 1].count++;
        batches->items[batches->count - 1].sum_ns += duration_ns;
    } else {
        batches_append(batches, (struct batch){1, duration_ns});
    }
}
