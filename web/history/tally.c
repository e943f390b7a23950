#include "web/history/tally.h"

#include "base/memory.h"

static void merge_buckets(struct sparse_histogram *sum, const struct sparse_histogram *part)
{
    size_t room = sum->length + part->length, length = 0;
    uint64_t *counts = must_realloc(NULL, room, sizeof(uint64_t) + sizeof(int16_t));
    int16_t *buckets = (int16_t *)(counts + room);
    for (size_t a = 0, b = 0; a < sum->length || b < part->length; length++) {
        int ours = a < sum->length ? sum->buckets[a] : INT16_MAX;
        int theirs = b < part->length ? part->buckets[b] : INT16_MAX;
        buckets[length] = (int16_t)(ours < theirs ? ours : theirs);
        counts[length] = (ours <= theirs ? sum->counts[a++] : 0) + (theirs <= ours ? part->counts[b++] : 0);
    }
    free((void *)sum->counts);
    sum->counts = counts;
    sum->buckets = buckets;
    sum->length = length;
}

void tally_add(struct tally *tally, const struct sparse_histogram *part, bool coarse, int64_t error_ns)
{
    struct sparse_histogram *sum = &tally->histogram;
    if (!part->count)
        return;
    sum->min_ns = sum->count ? min_ns(sum->min_ns, part->min_ns) : part->min_ns;
    sum->max_ns = sum->count ? max_ns(sum->max_ns, part->max_ns) : part->max_ns;
    sum->count += part->count;
    sum->sum_ns += part->sum_ns;
    merge_buckets(sum, part);
    tally->coarse |= coarse;
    tally->error_ns = larger_error_ns(tally->error_ns, error_ns);
}

void tally_free(struct tally *tally)
{
    free((void *)tally->histogram.counts);
    *tally = (struct tally){0};
}

struct latency_summary tally_summary(const struct tally *tally)
{
    if (!tally->histogram.count)
        return (struct latency_summary){0};
    return (struct latency_summary){
        .count = tally->histogram.count,
        .min_ns = tally->histogram.min_ns,
        .p50_ns = sparse_histogram_quantile(&tally->histogram, 500000),
        .p90_ns = sparse_histogram_quantile(&tally->histogram, 900000),
        .p99_ns = sparse_histogram_quantile(&tally->histogram, 990000),
        .p999_ns = sparse_histogram_quantile(&tally->histogram, 999000),
        .max_ns = tally->histogram.max_ns,
    };
}

static int64_t least_magnitude(int bucket)
{
    if (bucket > HISTOGRAM_TOP_BUCKET)
        return INT64_MAX;
    int shift = bucket < 256 ? 0 : bucket / 128 - 1;
    return (int64_t)(bucket - 128 * shift) << shift;
}

int64_t bucket_floor_ns(int bucket)
{
    return bucket >= 0 ? least_magnitude(bucket) : 1 - least_magnitude(1 - bucket);
}
