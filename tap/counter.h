/* The counters that marks are timed with. */
#pragma once

#include <time.h>

#include "tap/ring_file.h"

#define TAP_NS_PER_S INT64_C(1000000000)
#define TAP_NS_PER_MS INT64_C(1000000)

static inline int64_t tap_clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * TAP_NS_PER_S + now.tv_nsec;
}

static inline uint64_t counter_read(enum ring_counter counter)
{
#ifdef __x86_64__
    if (counter == RING_COUNTER_TSC)
        return __builtin_ia32_rdtsc();
#else
    (void)counter;
#endif
    return tap_clock_ns(CLOCK_MONOTONIC);
}
