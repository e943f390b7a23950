#include "correlate/results/group_histograms.h"

enum { BUCKET_BITS = 14, FIRST_SLOTS = 1024 };
_Static_assert(HISTOGRAM_BUCKETS < 1 << BUCKET_BITS, "a bucket must fit its part of the key");

static struct bucket_count *find(const struct group_histograms *histograms, uint32_t key)
{
    size_t mask = histograms->slot_count - 1, slot = key * UINT64_C(0x9E3779B97F4A7C15) >> 32 & mask;
    while (histograms->slots[slot].key && histograms->slots[slot].key != key)
        slot = (slot + 1) & mask;
    return &histograms->slots[slot];
}

static void grow(struct group_histograms *histograms)
{
    struct bucket_count *old = histograms->slots;
    histograms->slot_count = old ? 2 * histograms->slot_count : FIRST_SLOTS;
    histograms->slots = must_calloc(histograms->slot_count, sizeof *old);
    for (size_t i = 0; old && i < histograms->used.count; i++) {
        struct bucket_count moved = old[histograms->used.items[i]], *slot = find(histograms, moved.key);
        *slot = moved;
        histograms->used.items[i] = slot - histograms->slots;
    }
    free(old);
    if (!histograms->rows)
        histograms->rows = must_calloc((size_t)MAX_GROUPS * MAX_STEPS, sizeof *histograms->rows);
}

void group_histograms_add(struct group_histograms *histograms, uint16_t group, size_t hop, int64_t latency_ns,
                          bool coarse, int64_t error_ns)
{
    if (histograms->used.count >= histograms->slot_count / 2)
        grow(histograms);
    uint32_t row_index = group * MAX_STEPS + hop;
    uint32_t key = row_index << BUCKET_BITS | (HISTOGRAM_TOP_BUCKET + histogram_bucket(latency_ns));
    struct bucket_count *slot = find(histograms, key);
    if (!slot->key)
        *ARRAY_PUSH(histograms->used) = slot - histograms->slots;
    *slot = (struct bucket_count){key, slot->count + 1};

    struct interval_hop *row = &histograms->rows[row_index];
    if (!row->histogram.count++)
        *row = (struct interval_hop){hop, group, coarse, error_ns, {1, latency_ns, latency_ns}};
    row->coarse |= coarse;
    row->error_ns = larger_error_ns(row->error_ns, error_ns);
    row->histogram.min_ns = min_ns(row->histogram.min_ns, latency_ns);
    row->histogram.max_ns = max_ns(row->histogram.max_ns, latency_ns);
    row->histogram.sum_ns += (double)latency_ns;
}

static int by_key(const void *a, const void *b)
{
    uint32_t first = ((const struct bucket_count *)a)->key, second = ((const struct bucket_count *)b)->key;
    return (first > second) - (first < second);
}

void group_histograms_take(struct group_histograms *histograms, struct interval_hops *hops)
{
    size_t count = histograms->used.count;
    if (!count)
        return;
    ARRAY_RESERVE(histograms->sorted, count);
    ARRAY_RESERVE(histograms->buckets, count);
    ARRAY_RESERVE(histograms->counts, count);
    struct bucket_count *sorted = histograms->sorted.items;
    for (size_t i = 0; i < count; i++) {
        sorted[i] = histograms->slots[histograms->used.items[i]];
        histograms->slots[histograms->used.items[i]] = (struct bucket_count){0};
    }
    histograms->used.count = 0;
    qsort(sorted, count, sizeof *sorted, by_key);
    for (size_t i = 0; i < count; i++) {
        struct interval_hop *row = &histograms->rows[sorted[i].key >> BUCKET_BITS];
        if (row->histogram.count) {
            row->histogram.buckets = &histograms->buckets.items[i];
            row->histogram.counts = &histograms->counts.items[i];
            *ARRAY_PUSH(hops->list) = *row;
            row->histogram.count = 0;
        }
        histograms->buckets.items[i] = (int)(sorted[i].key % (1 << BUCKET_BITS)) - HISTOGRAM_TOP_BUCKET;
        histograms->counts.items[i] = sorted[i].count;
        hops->list.items[hops->list.count - 1].histogram.length++;
    }
}

void group_histograms_free(struct group_histograms *histograms)
{
    free(histograms->rows);
    free(histograms->slots);
    free(histograms->used.items);
    free(histograms->sorted.items);
    free(histograms->buckets.items);
    free(histograms->counts.items);
}
