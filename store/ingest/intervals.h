/* One path's seconds, as rows of `second_histograms`. */
#pragma once

#include "correlate/results/interval.h"
#include "store/ingest/draft.h"

enum { FINGERPRINT_SECONDS = 64 };

/* Starts as `{0}`. */
struct intervals {
    /* Two captures can give equal histograms for one second; the journeys' own times tell them apart. */
    struct fingerprint {
        int64_t second;
        uint64_t sum;
    } fingerprints[FINGERPRINT_SECONDS];
    int64_t next_second;
    uint64_t clock_steps;
};

void intervals_see_journeys(struct intervals *intervals, const struct journey_batch *batch);

/* From a capture, each is equal for the same journeys. */
struct interval_name {
    uint64_t digest; /* if their groups were first seen in the same order, too. In 0.1.0 it was also the part */
    uint64_t part;
};

/* Once for each interval. */
struct interval_name intervals_name(struct intervals *intervals, struct draft *draft, const struct interval *interval);
/*
 * Adds a second, or the rest of it that is not stored yet, which may be nothing. Either way it goes by the name of the
 * whole, so that the same capture never adds to that second again.
 */
void intervals_add(struct draft *draft, struct interval_name name, const struct interval *interval);
