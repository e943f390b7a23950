/* One path's seconds, as rows of `second_histograms`. */
#pragma once

#include "correlate/results/interval.h"
#include "store/ingest/chunks.h"
#include "store/values/second_values.h"

/* Starts as `{0}`. */
struct intervals {
    /* Two captures can give equal histograms for one second; the sum of its journeys' starts tells them apart. */
    uint64_t fingerprint;
    int64_t next_second;
    uint64_t clock_steps;
};

void intervals_see_journeys(struct intervals *intervals, const struct journey_batch *batch);
/* Once for each interval: the `part` of its rows. From a capture, it is equal for the same journeys. */
uint64_t intervals_name(struct intervals *intervals, struct draft *draft, const struct interval *interval);
/*
 * Adds a second, or the rest of it that is not stored yet, which may be nothing. Either way it goes by the name of the
 * whole, so that the same capture never adds to that second again. `values` and `chunks` are of the same journeys.
 */
void intervals_add(struct draft *draft, uint64_t part, const struct interval *interval, struct second_values *values,
                   const struct chunks *chunks);
