/* A sum of histograms that takes room only for the buckets in use. Starts as `{0}`. */
#pragma once

#include "correlate/results/health.h"
#include "correlate/results/interval.h"

struct tally {
    struct sparse_histogram histogram; /* it owns the arrays */
    bool coarse;
    int64_t error_ns; /* the largest error bar, or ERROR_UNKNOWN */
};

void tally_add(struct tally *tally, const struct sparse_histogram *part, bool coarse, int64_t error_ns);
void tally_free(struct tally *tally);

struct latency_summary tally_summary(const struct tally *tally);

/* The least value that falls in a bucket. */
int64_t bucket_floor_ns(int bucket);
