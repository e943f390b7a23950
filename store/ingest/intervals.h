/* One path's seconds, as rows of `second_histograms`. */
#pragma once

#include "correlate/results/interval.h"
#include "store/ingest/chunks.h"
#include "store/values/second_values.h"

/* The first and last start in the second in hand, by which a capture can tell what is stored. Starts as `{0}`. */
struct intervals {
    int64_t first_ns, last_ns;
};

static inline void intervals_see_start(struct intervals *intervals, int64_t start_ns)
{
    intervals->first_ns = intervals->first_ns ? min_ns(intervals->first_ns, start_ns) : start_ns;
    intervals->last_ns = max_ns(intervals->last_ns, start_ns);
}

void intervals_see_journeys(struct intervals *intervals, const struct journey_batch *batch);
/* Adds a second, or a part of it, which may be nothing. `values` and `chunks` are of the same journeys. */
void intervals_add(struct intervals *intervals, struct draft *draft, const struct interval *interval,
                   struct second_values *values, const struct chunks *chunks);
