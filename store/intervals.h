/* One path's seconds, as rows of `second_histograms`. */
#pragma once

#include "correlate/interval.h"
#include "store/draft.h"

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
void intervals_add(struct intervals *intervals, struct draft *draft, const struct interval *interval);
