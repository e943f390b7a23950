/*
 * What causality says of each tap host's clock. A mark cannot come before the packet that caused it, nor after the one
 * that it caused, so every such hop bounds the host's offset from the wire's clock on one side.
 */
#pragma once

#include "correlate/results/health.h"

enum { CLOCK_SECONDS = 10, NO_HOST = -1 };

struct offset_bounds {
    int64_t second;
    int64_t low_ns, high_ns; /* INT64_MIN and INT64_MAX where there is none */
};

struct host_clock {
    struct clock_health health;
    bool correct;
    int64_t error_ns; /* of the correction */
    size_t latest;
    struct offset_bounds seconds[CLOCK_SECONDS];
};

struct corrected_origin {
    int64_t error_ns;
    uint16_t origin; /* 0 until made */
};

struct clocks {
    const struct stream_list *streams;
    struct origin_table *origins;
    bool any_correction, overflowed;
    size_t count;
    struct host_clock hosts[MAX_HOSTS];
    int8_t host_of_origin[MAX_ORIGINS]; /* its index plus 2; 1 for none; 0 until looked up */
    struct corrected_origin corrected[MAX_ORIGINS];
};

/* `clocks` must be zeroed. */
void clocks_init(struct clocks *clocks, const struct stream_list *streams, struct origin_table *origins);
/* NO_HOST for a wire's origin, and once the table is full. */
int clocks_host_of(struct clocks *clocks, uint16_t origin);
struct offset_bounds *clocks_find_second(struct clocks *clocks, int host, int64_t second);
/* Brings every host's interval, fault and correction up to date. */
void clocks_judge(struct clocks *clocks);
/* Moves the marks of hosts with `correct` by their estimate, whose error becomes theirs. Needs `corrections_ns`. */
void clocks_correct(struct clocks *clocks, struct journey_batch *batch);
void clocks_read(const struct clocks *clocks, struct health *health);

static inline struct offset_bounds *clocks_bounds(struct clocks *clocks, int host, int64_t second)
{
    struct offset_bounds *latest = &clocks->hosts[host].seconds[clocks->hosts[host].latest];
    return latest->second == second ? latest : clocks_find_second(clocks, host, second);
}
