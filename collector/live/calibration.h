/* Learns how a NIC's ticks relate to the system's UTC clock. Pure arithmetic: it reads no clock. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { CALIBRATION_SAMPLES = 16 };

/* The NIC's clock showed `ticks` at some moment between the two times. */
struct tick_sample {
    uint64_t ticks;
    int64_t earliest_ns, latest_ns;
};

struct tick_line {
    uint64_t from_ticks;
    int64_t from_ns;
    double ns_per_tick;
};

/*
 * Three lines that meet end to end, so that a recalibration never moves the time of a packet already stamped: the
 * one that held before, one that works off the error found, and one at the measured rate.
 */
struct tick_map {
    bool is_valid;
    struct tick_line before, slewing, steady;
};

/* Starts zeroed. */
struct calibration {
    struct tick_map map;
    size_t count;
    struct tick_sample samples[CALIBRATION_SAMPLES]; /* oldest first */
    double rate_error;                               /* relative */
    int64_t residual_ns;                             /* of the map against the newest sample */
    uint64_t steps;                                  /* how often a clock jumped, and the map with it */
};

void calibration_add(struct calibration *calibration, struct tick_sample sample);
/* A bound on the valid map's error against the system's clock, for ticks from the newest sample up to `now_ns`. */
int64_t calibration_error_ns(const struct calibration *calibration, int64_t now_ns);

static inline const struct tick_line *tick_map_line(const struct tick_map *map, uint64_t ticks)
{
    if ((int64_t)(ticks - map->slewing.from_ticks) < 0)
        return &map->before;
    return (int64_t)(ticks - map->steady.from_ticks) < 0 ? &map->slewing : &map->steady;
}

static inline int64_t tick_line_time(const struct tick_line *line, uint64_t ticks)
{
    const double limit_ns = 1e18; /* keeps wild ticks from overflowing */
    double passed_ns = (double)(int64_t)(ticks - line->from_ticks) * line->ns_per_tick;
    if (passed_ns < 0)
        return line->from_ns - (int64_t)(passed_ns > -limit_ns ? 0.5 - passed_ns : limit_ns);
    return line->from_ns + (int64_t)(passed_ns < limit_ns ? passed_ns + 0.5 : limit_ns);
}

static inline int64_t tick_map_time(const struct tick_map *map, uint64_t ticks)
{
    return tick_line_time(tick_map_line(map, ticks), ticks);
}
