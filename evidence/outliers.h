/*
 * Picks the journeys that deserve a pin: the slowest of each second, while it is among its path's worst. Late journeys
 * compete in the second in hand, since thousands of old seconds can come at once.
 */
#pragma once

#include "evidence/evidence.h"

enum { OUTLIERS_PER_PATH = 64 };

struct outlier {
    struct evidence_query query; /* with no path while there is none */
    int64_t latency_ns;
};

/* Starts as `{0}`. One for each path. */
struct outlier_picker {
    int64_t second_end_ns;
    struct outlier slowest;
    size_t count;
    double ranks[OUTLIERS_PER_PATH];
};

/*
 * Higher is worse. A latency counts half for each day of its age, so that old pins give way in the end. One from a
 * clock that was ahead counts as new, and no more.
 */
double outlier_rank(int64_t latency_ns, int64_t time_ns);
/* Takes journeys from `first` on, and returns where it stopped: before the end, the second must be ended first. */
size_t outlier_picker_add(struct outlier_picker *picker, const struct journey_batch *batch, size_t first);
/* Ends a second. True if its slowest journey is to be pinned. */
bool outlier_picker_take(struct outlier_picker *picker, struct outlier *outlier);
