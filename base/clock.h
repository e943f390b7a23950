/* Instants are UTC nanoseconds since 1970, and durations are nanoseconds, both in an int64_t. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#define NS_PER_US INT64_C(1000)
#define NS_PER_MS INT64_C(1000000)
#define NS_PER_S INT64_C(1000000000)

/* "No time". It sorts before every instant. */
#define TIME_NONE INT64_MIN
/* Events lie in [0, TIME_LIMIT), up to the year 2116, so that sums with durations cannot overflow. */
#define TIME_LIMIT (INT64_C(1) << 62)

static inline int64_t clock_read_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * NS_PER_S + now.tv_nsec;
}

static inline int64_t clock_utc_ns(void)
{
    return clock_read_ns(CLOCK_REALTIME);
}

static inline int64_t clock_steady_ns(void)
{
    return clock_read_ns(CLOCK_MONOTONIC);
}

static inline void clock_sleep_ns(int64_t duration_ns)
{
    nanosleep(&(struct timespec){duration_ns / NS_PER_S, duration_ns % NS_PER_S}, NULL);
}

static inline int64_t min_ns(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t max_ns(int64_t a, int64_t b)
{
    return a > b ? a : b;
}
