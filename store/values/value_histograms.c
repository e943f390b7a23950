#include "store/values/value_histograms.h"

/* Fewer new entries than the first are not worth a merge. A list shorter than the second costs little memory. */
enum { LEAST_UNMERGED = 1 << 16, SHORT_LIST = 1 << 19 };
/* The totals of so many stay in the processor's cache from one batch to the next. */
enum { CACHED_VALUES = 256 };

_Static_assert(HISTOGRAM_BUCKETS <= 1 << (ENTRY_VALUE_SHIFT - ENTRY_BUCKET_SHIFT), "an entry holds any bucket");

static int bucket_of(uint64_t entry)
{
    return (int)((entry & ((UINT64_C(1) << ENTRY_VALUE_SHIFT) - 1)) >> ENTRY_BUCKET_SHIFT) - HISTOGRAM_TOP_BUCKET;
}

void value_histograms_make_room(struct value_histograms *histograms, size_t last_value, size_t entries)
{
    const size_t merged = histograms->merged;
    if (histograms->entries.count > merged + (merged < SHORT_LIST ? 3 * merged : merged / 2) + LEAST_UNMERGED)
        value_histograms_merge(histograms);
    while (histograms->totals.count <= last_value)
        *ARRAY_PUSH(histograms->totals) = (struct value_totals){.min_ns = INT64_MAX, .max_ns = INT64_MIN};
    ARRAY_RESERVE(histograms->entries, entries);
}

void value_histograms_add_samples(struct value_histograms *histograms, const struct hop_sample *samples, size_t count,
                                  const uint32_t *values)
{
    struct value_histograms copy = *histograms; /* so that its pointers stay in registers */
    uint64_t *entries = copy.entries.items + copy.entries.count;
    for (size_t i = 0; copy.totals.count > CACHED_VALUES && i < count; i++) {
        __builtin_prefetch(&copy.totals.items[values[samples[i].row]].count);
        __builtin_prefetch(&copy.totals.items[values[samples[i].row]].coarse);
    }
    for (size_t i = 0; i < count; i++) {
        const uint32_t value = values[samples[i].row];
        const int64_t ns = samples[i].latency_ns;
        value_histograms_add_totals(
            &copy, value,
            (struct value_totals){1, ns, ns, (double)ns, samples[i].error_ns, .coarse = samples[i].coarse});
        copy.totals.items[value].entries++;
        entries[i] = value_histograms_entry(value, histogram_bucket(ns), 1);
    }
    histograms->entries.count += count;
}

/* Returns the entries in order of their values, and leaves each value's `first` at its end. */
static uint64_t *sort_by_value(struct value_histograms *histograms)
{
    struct value_totals *totals = histograms->totals.items;
    uint64_t *sorted = must_realloc(NULL, histograms->entries.count, sizeof *sorted);
    for (size_t value = 0, at = 0; value < histograms->totals.count; at += totals[value++].entries)
        totals[value].first = at;
    for (size_t i = 0; i < histograms->entries.count; i++)
        sorted[totals[histograms->entries.items[i] >> ENTRY_VALUE_SHIFT].first++] = histograms->entries.items[i];
    return sorted;
}

/* A count for each bucket from `lowest` on, and a bit for each that is not 0. All are 0 between two values. */
struct bucket_counts {
    int lowest;
    uint64_t *counts, *used;
};

static struct bucket_counts make_counts(const struct value_histograms *histograms)
{
    int64_t least_ns = INT64_MAX, most_ns = INT64_MIN;
    for (size_t value = 0; value < histograms->totals.count; value++) {
        least_ns = min_ns(least_ns, histograms->totals.items[value].min_ns);
        most_ns = max_ns(most_ns, histograms->totals.items[value].max_ns);
    }
    int lowest = histogram_bucket(least_ns);
    size_t words = (histogram_bucket(most_ns) - lowest) / 64 + 1;
    return (struct bucket_counts){lowest, must_calloc(64 * words, sizeof(uint64_t)),
                                  must_calloc(words, sizeof(uint64_t))};
}

static void merge_value(struct value_histograms *histograms, uint32_t value, const uint64_t *sorted,
                        struct bucket_counts sums)
{
    struct value_totals *totals = &histograms->totals.items[value];
    for (const uint64_t *entry = sorted + totals->first - totals->entries; entry < sorted + totals->first; entry++) {
        size_t at = bucket_of(*entry) - sums.lowest;
        sums.counts[at] += *entry & ENTRY_MOST_COUNT;
        sums.used[at / 64] |= UINT64_C(1) << at % 64;
    }
    totals->first = histograms->entries.count;
    totals->entries = 0;
    const size_t last_word = (histogram_bucket(totals->max_ns) - sums.lowest) / 64;
    for (size_t word = (histogram_bucket(totals->min_ns) - sums.lowest) / 64; word <= last_word; word++) {
        for (uint64_t bits = sums.used[word]; bits; bits &= bits - 1) {
            size_t at = 64 * word + __builtin_ctzll(bits);
            value_histograms_add_bucket(histograms, value, sums.lowest + (int)at, sums.counts[at]);
            sums.counts[at] = 0;
        }
        sums.used[word] = 0;
    }
}

void value_histograms_merge(struct value_histograms *histograms)
{
    if (histograms->entries.count == histograms->merged)
        return;
    uint64_t *sorted = sort_by_value(histograms);
    struct bucket_counts sums = make_counts(histograms);
    histograms->entries.count = 0;
    for (size_t value = 0; value < histograms->totals.count; value++)
        if (histograms->totals.items[value].count)
            merge_value(histograms, value, sorted, sums);
    histograms->merged = histograms->entries.count;
    free(sums.counts);
    free(sums.used);
    free(sorted);
}

size_t value_histograms_read(const struct value_histograms *histograms, uint32_t value, int64_t *buckets,
                             int64_t *counts)
{
    const struct value_totals *totals = &histograms->totals.items[value];
    const uint64_t *entries = histograms->entries.items + totals->first;
    size_t length = 0;
    for (size_t i = 0; i < totals->entries; i++) {
        if (!length || buckets[length - 1] != bucket_of(entries[i])) {
            buckets[length] = bucket_of(entries[i]);
            counts[length++] = 0;
        }
        counts[length - 1] += (int64_t)(entries[i] & ENTRY_MOST_COUNT);
    }
    return length;
}

void value_histograms_free(struct value_histograms *histograms)
{
    free(histograms->totals.items);
    free(histograms->entries.items);
    *histograms = (struct value_histograms){0};
}
