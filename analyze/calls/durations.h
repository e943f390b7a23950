/* A histogram with the buckets of base/histogram.h, small enough to keep one for each call path. Starts as `{0}`. */
#pragma once

#include "base/histogram.h"
#include "base/memory.h"

struct duration_bucket {
    int64_t bucket : 16;
    uint64_t count : 48; /* 0: the slot is free */
};

struct durations {
    uint64_t count;
    int64_t min_ns, max_ns;
    struct duration_bucket *slots;
    uint32_t slot_count, used; /* a power of two; at most half of it */
};

void durations_add_to_bucket(struct durations *durations, int bucket, uint64_t count);
void durations_add_slowly(struct durations *durations, int64_t duration_ns);
void durations_merge(struct durations *durations, const struct durations *part);
void durations_merge_sparse(struct durations *durations, const struct sparse_histogram *part);
/* Nearest rank, within 0.4%. 0 if there are none. */
int64_t durations_quantile(const struct durations *durations, uint32_t parts_per_million);
void durations_free(struct durations *durations);

enum { MEDIAN = 500000, P99 = 990000, OWN_BUCKET_BELOW_NS = 256 };

static inline void durations_add(struct durations *durations, int64_t duration_ns)
{
    if (LIKELY(durations->count && duration_ns >= durations->min_ns && duration_ns <= durations->max_ns)) {
        /* Short calls fall on either side of zero at random, once the probes' cost is out. */
        int bucket = llabs(duration_ns) < OWN_BUCKET_BELOW_NS ? (int)duration_ns : histogram_bucket(duration_ns);
        struct duration_bucket *slot = &durations->slots[(uint32_t)bucket & (durations->slot_count - 1)];
        if (LIKELY(slot->bucket == bucket && slot->count)) {
            slot->count++;
            durations->count++;
            return;
        }
    }
    durations_add_slowly(durations, duration_ns);
}
