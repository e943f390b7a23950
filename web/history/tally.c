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
    tally->error_ns = wider_error_ns(tally->error_ns, error_ns);
}

void tally_free(struct tally *tally)
{
    free((void *)tally->histogram.counts);
    *tally = (struct tally){0};
}

int64_t tally_quantile(const struct tally *tally, uint32_t parts_per_million)
{
    const struct sparse_histogram *sum = &tally->histogram;
    uint64_t rank = (uint64_t)(((unsigned __int128)sum->count * parts_per_million + 999999) / 1000000);
    if (rank <= 1)
        return sum->min_ns;
    if (rank >= sum->count)
        return sum->max_ns;
    size_t index = 0;
    for (uint64_t seen = 0; (seen += sum->counts[index]) < rank && index + 1 < sum->length;)
        index++;
    return max_ns(sum->min_ns, min_ns(sum->max_ns, histogram_bucket_middle(sum->buckets[index])));
}

struct latency_summary tally_summary(const struct tally *tally)
{
    if (!tally->histogram.count)
        return (struct latency_summary){0};
    return (struct latency_summary){
        .count = tally->histogram.count,
        .min_ns = tally->histogram.min_ns,
        .p50_ns = tally_quantile(tally, 500000),
        .p90_ns = tally_quantile(tally, 900000),
        .p99_ns = tally_quantile(tally, 990000),
        .p999_ns = tally_quantile(tally, 999000),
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
