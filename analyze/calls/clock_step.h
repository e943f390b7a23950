/* Finds the real step of a clock from the times between events. Some counters claim nanoseconds and move in tens. */
#pragma once

#include <stdint.h>

#include "base/memory.h"

enum { SHORT_INTERVAL_NS = 256 };

/* Starts as `{0}`. */
struct clock_step {
    uint64_t short_intervals[SHORT_INTERVAL_NS];
    int64_t divisor_ns; /* of every interval so far */
};

/* Enough by itself once the divisor is 1. */
static inline void clock_step_count(struct clock_step *step, int64_t interval_ns)
{
    if (interval_ns < SHORT_INTERVAL_NS)
        step->short_intervals[interval_ns]++;
}

static inline void clock_step_add(struct clock_step *step, int64_t interval_ns)
{
    clock_step_count(step, interval_ns);
    while (UNLIKELY(step->divisor_ns != 1) && interval_ns) {
        int64_t rest = step->divisor_ns % interval_ns;
        step->divisor_ns = interval_ns;
        interval_ns = rest;
    }
}

/* 0 if the clock never moved. */
int64_t clock_step_ns(const struct clock_step *step);
