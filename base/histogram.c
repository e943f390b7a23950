#include "base/histogram.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"

int64_t histogram_bucket_middle(int bucket)
{
    int magnitude = abs(bucket);
    int shift = magnitude < 256 ? 0 : magnitude / 128 - 1;
    int64_t middle = ((int64_t)(magnitude - 128 * shift) << shift) + (INT64_C(1) << shift) / 2;
    return bucket < 0 ? -middle : middle;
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

int64_t histogram_quantile(const struct histogram *histogram, uint32_t parts_per_million)
{
    uint64_t rank = (uint64_t)(((unsigned __int128)histogram->count * parts_per_million + 999999) / 1000000);
    if (rank <= 1)
        return histogram->min_ns;
    if (rank >= histogram->count)
        return histogram->max_ns;
    int bucket = histogram_bucket(histogram->min_ns);
    for (uint64_t seen = 0; (seen += histogram->counts[HISTOGRAM_TOP_BUCKET + bucket]) < rank;)
        bucket++;
    return max_ns(histogram->min_ns, min_ns(histogram->max_ns, histogram_bucket_middle(bucket)));
}
