/*
 * Journeys are counted in histograms too. Bucket n is status n, and FIRST_REASON_BUCKET + n is reason n. Those by value
 * also have UNJUDGED_BUCKET: lost journeys whose end we may simply not have seen.
 */
#pragma once

#include "correlate/stitch/journey.h"

enum { UNJUDGED_BUCKET = 8, FIRST_REASON_BUCKET = 16, OUTCOME_BUCKETS = FIRST_REASON_BUCKET + REASONS };

/* In place of a hop: its index among a dimension's histograms, and the number that its rows are stored with. */
enum { OUTCOMES_HOP = MAX_STEPS, STORED_OUTCOMES_HOP = -1 };

static inline bool outcome_is_unjudged(int status, int reason)
{
    return status == STATUS_LOST && (reason == REASON_CAPTURE_ENDED || reason == REASON_OWN_DROP);
}
