/* A sample of a feed's numbered messages. Two lines of one channel pick the same numbers, wherever each of them starts.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"

enum { MAX_SAMPLES = 254 };

/* Both are hashes. */
struct sample {
    uint64_t number, content;
};

/* Starts as `{0}`. It has every number that ends in `level` zero bits, and the level rises as it fills. */
struct samples {
    unsigned level;
    uint64_t highest_seq; /* of all messages, picked or not; the caller's to keep */
    ARRAY_OF(struct sample) kept;
};

/* Over the numbers that both would have picked. */
struct sample_overlap {
    size_t equal, different; /* of those that both have */
    size_t most;             /* that either has */
};

static inline bool samples_want(const struct samples *samples, uint64_t number)
{
    return !(number & ((UINT64_C(1) << samples->level) - 1));
}

/* For a number that is wanted. */
void samples_add(struct samples *samples, struct sample sample);
/* Sorts them and drops repeats, as samples_compare needs. */
void samples_sort(struct samples *samples);
struct sample_overlap samples_compare(const struct samples *one, const struct samples *other);
void samples_clear(struct samples *samples);
