/* One second's histograms for each group and hop of a path. They are sparse, since there may be thousands. */
#pragma once

#include "base/array.h"
#include "correlate/results/interval.h"

struct bucket_count {
    uint32_t key; /* the group, the hop and the bucket, in that order of weight; 0 if unused */
    uint64_t count;
};

/* Starts as `{0}`. */
struct group_histograms {
    struct interval_hop *rows; /* MAX_STEPS for each group; NULL until needed */
    struct bucket_count *slots;
    size_t slot_count;
    ARRAY_OF(uint32_t) used; /* slots */
    ARRAY_OF(struct bucket_count) sorted;
    ARRAY_OF(int16_t) buckets;
    ARRAY_OF(uint64_t) counts;
};

struct interval_hops {
    ARRAY_OF(struct interval_hop) list;
};

void group_histograms_add(struct group_histograms *histograms, uint16_t group, size_t hop, int64_t latency_ns,
                          bool coarse, int64_t error_ns);
/* Appends a row for each group and hop that has values, valid until the next call, and starts again. */
void group_histograms_take(struct group_histograms *histograms, struct interval_hops *hops);
void group_histograms_free(struct group_histograms *histograms);

/* Of two error bars, either of which may be ERROR_UNKNOWN. */
static inline int64_t larger_error_ns(int64_t a, int64_t b)
{
    return (uint64_t)a > (uint64_t)b ? a : b;
}
