/*
 * Mergeable latency histograms over the whole of int64_t. Count, minimum and maximum are exact.
 *
 * Buckets are part of the stored format. For v >= 0 let shift = max(0, bit_length(v) - 8); the bucket is
 * 128 * shift + (v >> shift), and a negative value takes the negated bucket of its magnitude. So values below 256 are
 * exact, and a bucket's middle is within 0.4% of anything in it.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { HISTOGRAM_TOP_BUCKET = 128 * 57 - 1, HISTOGRAM_BUCKETS = 2 * HISTOGRAM_TOP_BUCKET + 1 };

/* About 117 kB. All zeroes is an empty histogram. */
struct histogram {
    uint64_t count;
    int64_t min_ns, max_ns;
    double sum_ns;
    uint64_t counts[HISTOGRAM_BUCKETS];
};

/* The same, with only the buckets in use, ascending. It does not own its arrays. */
struct sparse_histogram {
    uint64_t count;
    int64_t min_ns, max_ns;
    double sum_ns;
    size_t length;
    const int16_t *buckets;
    const uint64_t *counts;
};

static inline int histogram_bucket_of_magnitude(uint64_t magnitude)
{
    int shift = (63 ^ __builtin_clzll(magnitude | 0x80)) - 7;
    return 128 * shift + (int)(magnitude >> shift);
}

static inline int histogram_bucket(int64_t value_ns)
{
    /* A double's exponent and first seven digits are the bucket, and cost less than counting bits does on AMD. */
    if (__builtin_expect((uint64_t)value_ns - 128 < (UINT64_C(1) << 30), 1)) {
        union {
            double real;
            uint64_t bits;
        } value = {(double)value_ns};
        return (int)(value.bits >> 45) - (1023 + 6) * 128;
    }
    if (value_ns >= 0)
        return histogram_bucket_of_magnitude(value_ns);
    return -histogram_bucket_of_magnitude(-(uint64_t)value_ns - (value_ns == INT64_MIN));
}

static inline void histogram_add(struct histogram *histogram, int64_t value_ns)
{
    if (!histogram->count || value_ns < histogram->min_ns)
        histogram->min_ns = value_ns;
    if (!histogram->count || value_ns > histogram->max_ns)
        histogram->max_ns = value_ns;
    histogram->count++;
    histogram->sum_ns += (double)value_ns;
    histogram->counts[HISTOGRAM_TOP_BUCKET + histogram_bucket(value_ns)]++;
}

int64_t histogram_bucket_middle(int bucket);
struct snapshot;
/* Loads into an empty one. */
void histogram_carry(struct histogram *histogram, struct snapshot *snapshot);
/* The same for one that is NULL until it has a value. */
void histogram_carry_if_made(struct histogram **histogram, struct snapshot *snapshot);
void histogram_clear(struct histogram *histogram);
void histogram_merge(struct histogram *histogram, const struct sparse_histogram *part);
/* Both arrays need room for HISTOGRAM_BUCKETS entries. */
struct sparse_histogram histogram_pack(const struct histogram *histogram, int16_t *buckets, uint64_t *counts);
/* Nearest rank; 990000 parts per million is p99. The histogram must not be empty. */
int64_t histogram_quantile(const struct histogram *histogram, uint32_t parts_per_million);
/* Several, ascending, of two histograms together. `b` may be NULL. */
void histogram_quantiles(const struct histogram *a, const struct histogram *b, const uint32_t *parts_per_million,
                         size_t count, int64_t *values_ns);
/* The same as histogram_quantile gives. */
int64_t sparse_histogram_quantile(const struct sparse_histogram *histogram, uint32_t parts_per_million);
