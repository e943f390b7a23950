/* The sequence numbers that are missing, for now, on one line or on all. */
#pragma once

#include "base/array.h"
#include "base/clock.h"

enum { MAX_OPEN_GAPS = 4096 };

struct gap {
    uint64_t first, end;
    int64_t begin_ns, end_ns; /* the times of its neighbours */
    bool announced;           /* as a loss; on a line, as the gap that this one continues */
};

/* Ascending. Starts as `{0}`. */
struct gaps {
    ARRAY_OF(struct gap) open;
};

/* The first gap that ends after `number`, or the count of gaps. */
static inline size_t gaps_find(const struct gaps *gaps, uint64_t number)
{
    size_t low = 0, high = gaps->open.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (gaps->open.items[middle].end > number)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static inline void gaps_add(struct gaps *gaps, struct gap gap)
{
    *ARRAY_INSERT(gaps->open, gaps_find(gaps, gap.first)) = gap;
}

/* Takes [first, end) out of the gap at `index`, which holds all of it. True if nothing of the gap is left. */
static inline bool gaps_fill(struct gaps *gaps, size_t index, uint64_t first, uint64_t end)
{
    struct gap gap = gaps->open.items[index], head = gap, tail = gap;
    head.end = first;
    tail.first = end;
    bool has_head = head.first < head.end, has_tail = tail.first < tail.end;
    if (has_head && has_tail)
        *ARRAY_INSERT(gaps->open, index + 1) = tail;
    if (has_head || has_tail)
        gaps->open.items[index] = has_head ? head : tail;
    else
        ARRAY_REMOVE(gaps->open, index, 1);
    return !has_head && !has_tail;
}
