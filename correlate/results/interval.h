/* One second of one path, summed up. A journey belongs to the second in which it started. */
#pragma once

#include "base/histogram.h"
#include "correlate/stitch/journey.h"

struct interval_hop {
    uint8_t hop;                       /* the total is hop step_count - 1 */
    bool coarse;                       /* one end was stamped at poll time */
    int64_t error_ns;                  /* the largest error bar, or ERROR_UNKNOWN */
    struct sparse_histogram histogram; /* never empty */
};

struct interval {
    size_t path_index;
    const struct path_settings *path;
    int64_t second;    /* since 1970. It can come again, with late journeys or a clock set back: the parts add up */
    bool is_cut_short; /* more of it, or of earlier seconds, may follow at once: after a pause, or late */
    uint64_t statuses[STATUSES], reasons[REASONS];
    size_t hop_count;
    const struct interval_hop *hops;
};

/* Of two error bars, either of which may be ERROR_UNKNOWN. */
static inline int64_t larger_error_ns(int64_t a, int64_t b)
{
    return (uint64_t)a > (uint64_t)b ? a : b;
}
