/*
 * One hop's histogram for each value of a dimension. Most values have few latencies, so the buckets of all lie in one
 * list, which is sorted and merged whenever it has grown enough.
 */
#pragma once

#include <stdbool.h>

#include "base/array.h"
#include "correlate/results/interval.h"
#include "store/values/hop_samples.h"

struct value_totals {
    uint64_t count; /* the rest means nothing when this is 0 */
    int64_t min_ns, max_ns;
    double sum_ns;
    int64_t error_ns;        /* the largest error bar, or ERROR_UNKNOWN */
    uint32_t first, entries; /* its part of the list. Only the second holds before a merge */
    bool coarse;
};

/* From the top, an entry has a value's number, its bucket plus HISTOGRAM_TOP_BUCKET, and a count. */
enum { ENTRY_VALUE_SHIFT = 36, ENTRY_BUCKET_SHIFT = 22, ENTRY_MOST_COUNT = (1 << ENTRY_BUCKET_SHIFT) - 1 };

/* Starts as `{0}`. */
struct value_histograms {
    ARRAY_OF(struct value_totals) totals; /* by the value's number */
    ARRAY_OF(uint64_t) entries;
    size_t merged; /* how many entries the last merge left */
};

/* Before adding to values up to that number, with about `entries` more buckets. */
void value_histograms_make_room(struct value_histograms *histograms, size_t last_value, size_t entries);
/* The two halves of adding a histogram. Totals are taken from all but `first` and `entries`. */
static inline void value_histograms_add_totals(struct value_histograms *histograms, uint32_t value,
                                               struct value_totals part)
{
    struct value_totals *totals = &histograms->totals.items[value];
    totals->count += part.count;
    totals->min_ns = min_ns(totals->min_ns, part.min_ns);
    totals->max_ns = max_ns(totals->max_ns, part.max_ns);
    totals->sum_ns += part.sum_ns;
    totals->error_ns = larger_error_ns(totals->error_ns, part.error_ns);
    totals->coarse |= part.coarse;
}

static inline uint64_t value_histograms_entry(uint32_t value, int bucket, uint64_t count)
{
    return (uint64_t)value << ENTRY_VALUE_SHIFT | (uint64_t)(HISTOGRAM_TOP_BUCKET + bucket) << ENTRY_BUCKET_SHIFT |
           count;
}

static inline void value_histograms_add_bucket(struct value_histograms *histograms, uint32_t value, int bucket,
                                               uint64_t count)
{
    for (uint64_t part; count; count -= part) {
        part = count < ENTRY_MOST_COUNT ? count : ENTRY_MOST_COUNT;
        *ARRAY_PUSH(histograms->entries) = value_histograms_entry(value, bucket, part);
        histograms->totals.items[value].entries++;
    }
}

/* `values` has the number of each sample's value, by its row. */
void value_histograms_add_samples(struct value_histograms *histograms, const struct hop_sample *samples, size_t count,
                                  const uint32_t *values);

void value_histograms_merge(struct value_histograms *histograms);
/* After a merge. Gives the value's buckets in order and their counts, and returns how many: at most its `entries`. */
size_t value_histograms_read(const struct value_histograms *histograms, uint32_t value, int64_t *buckets,
                             int64_t *counts);
/* They are empty afterwards. */
void value_histograms_free(struct value_histograms *histograms);
