#include "base/histogram.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/snapshot.h"

int64_t histogram_bucket_middle(int bucket)
{
    int magnitude = abs(bucket);
    int shift = magnitude < 256 ? 0 : magnitude / 128 - 1;
    int64_t middle = ((int64_t)(magnitude - 128 * shift) << shift) + (INT64_C(1) << shift) / 2;
    return bucket < 0 ? -middle : middle;
}

void histogram_carry(struct histogram *histogram, struct snapshot *snapshot)
{
    if (!SNAPSHOT(snapshot, histogram->count))
        return;
    SNAPSHOT(snapshot, histogram->min_ns);
    SNAPSHOT(snapshot, histogram->max_ns);
    snapshot_bytes(snapshot, &histogram->sum_ns, sizeof histogram->sum_ns);
    uint64_t total = 0;
    for (int bucket = histogram_bucket(histogram->min_ns); bucket <= histogram_bucket(histogram->max_ns); bucket++)
        total += SNAPSHOT(snapshot, histogram->counts[HISTOGRAM_TOP_BUCKET + bucket]);
    if (total != histogram->count) {
        snapshot->failed = true;
        *histogram = (struct histogram){0};
    }
}

void histogram_carry_if_made(struct histogram **histogram, struct snapshot *snapshot)
{
    if (snapshot_number(snapshot, *histogram != NULL))
        histogram_carry(*histogram = *histogram ?: must_calloc(1, sizeof **histogram), snapshot);
}

void histogram_clear(struct histogram *histogram)
{
    int low = histogram_bucket(histogram->min_ns), high = histogram_bucket(histogram->max_ns);
    memset(&histogram->counts[HISTOGRAM_TOP_BUCKET + low], 0, (size_t)(high - low + 1) * sizeof(uint64_t));
    memset(histogram, 0, offsetof(struct histogram, counts));
}

void histogram_merge(struct histogram *histogram, const struct sparse_histogram *part)
{
    if (!part->count)
        return;
    histogram->min_ns = histogram->count ? min_ns(histogram->min_ns, part->min_ns) : part->min_ns;
    histogram->max_ns = histogram->count ? max_ns(histogram->max_ns, part->max_ns) : part->max_ns;
    histogram->count += part->count;
    histogram->sum_ns += part->sum_ns;
    for (size_t i = 0; i < part->length; i++)
        histogram->counts[HISTOGRAM_TOP_BUCKET + part->buckets[i]] += part->counts[i];
}

struct sparse_histogram histogram_pack(const struct histogram *histogram, int16_t *buckets, uint64_t *counts)
{
    size_t length = 0;
    int high = histogram_bucket(histogram->max_ns);
    for (int bucket = histogram_bucket(histogram->min_ns); bucket <= high; bucket++) {
        buckets[length] = (int16_t)bucket;
        counts[length] = histogram->counts[HISTOGRAM_TOP_BUCKET + bucket];
        length += counts[length] != 0;
    }
    return (struct sparse_histogram){
        histogram->count, histogram->min_ns, histogram->max_ns, histogram->sum_ns, length, buckets, counts};
}

static uint64_t nearest_rank(uint64_t count, uint32_t parts_per_million)
{
    return (uint64_t)(((unsigned __int128)count * parts_per_million + 999999) / 1000000);
}

/* The first and last ranks are exact, whatever `bucket` is. */
static int64_t value_at_rank(uint64_t rank, uint64_t count, int bucket, int64_t least_ns, int64_t most_ns)
{
    if (rank <= 1 || rank >= count)
        return rank <= 1 ? least_ns : most_ns;
    return max_ns(least_ns, min_ns(most_ns, histogram_bucket_middle(bucket)));
}

void histogram_quantiles(const struct histogram *a, const struct histogram *b, const uint32_t *parts_per_million,
                         size_t count, int64_t *values_ns)
{
    const struct histogram *first = a->count || !b ? a : b, *second = a->count && b && b->count ? b : NULL;
    const uint64_t total = first->count + (second ? second->count : 0);
    const int64_t least_ns = second ? min_ns(a->min_ns, b->min_ns) : first->min_ns;
    const int64_t most_ns = second ? max_ns(a->max_ns, b->max_ns) : first->max_ns;
    int next = HISTOGRAM_TOP_BUCKET + histogram_bucket(least_ns);
    uint64_t seen = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t rank = nearest_rank(total, parts_per_million[i]);
        for (; seen < rank && rank < total; next++)
            seen += first->counts[next] + (second ? second->counts[next] : 0);
        values_ns[i] = value_at_rank(rank, total, next - 1 - HISTOGRAM_TOP_BUCKET, least_ns, most_ns);
    }
}

int64_t histogram_quantile(const struct histogram *histogram, uint32_t parts_per_million)
{
    int64_t value_ns = 0;
    histogram_quantiles(histogram, NULL, &parts_per_million, 1, &value_ns);
    return value_ns;
}

int64_t sparse_histogram_quantile(const struct sparse_histogram *histogram, uint32_t parts_per_million)
{
    uint64_t rank = nearest_rank(histogram->count, parts_per_million);
    size_t index = 0;
    for (uint64_t seen = 0; index + 1 < histogram->length && (seen += histogram->counts[index]) < rank;)
        index++;
    return value_at_rank(rank, histogram->count, histogram->buckets[index], histogram->min_ns, histogram->max_ns);
}
