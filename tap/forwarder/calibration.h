/*
 * Turns a counter's ticks into UTC along a line that is bent, sample by sample, towards a reference clock. The line
 * falls only where the reference has stepped back, and what it has said of a past tick never changes. It does no I/O.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    CALIBRATION_INTERVAL_NS = 50000000, /* between samples */
    CALIBRATION_STEP_NS = 50000,        /* a reference further off is joined at once; slewing would take over 0.5 s */
    CALIBRATION_FIRST_SAMPLES = 4,
    CALIBRATION_RATES = 5,
    CALIBRATION_SEGMENTS = 8192,
    CALIBRATION_SHIFT = 40,
};

struct clock_sample {
    uint64_t ticks;
    int64_t time_ns;
    int64_t uncertainty_ns;
};

/* A straight piece of the line, for ticks in [from, until). */
struct segment {
    uint64_t from, until;
    __int128 origin; /* the time of `from`, in 2^-CALIBRATION_SHIFT ns */
    int64_t slope;   /* the same unit for each tick */
    int64_t error_ns;
    uint64_t steps; /* how often the line has jumped before it */
};

struct calibration {
    struct clock_sample last;
    double rates[CALIBRATION_RATES]; /* ns a tick, over the latest intervals */
    uint64_t rate_count, segment_count, steps;
    struct segment segments[CALIBRATION_SEGMENTS];
};

/* The samples are some milliseconds apart. */
void calibration_start(struct calibration *calibration, const struct clock_sample samples[CALIBRATION_FIRST_SAMPLES]);
/* How far the reference is from the line if that is a step, else 0. */
int64_t calibration_step_ns(const struct calibration *calibration, struct clock_sample sample);
/* Returns the step that it took, or 0. Ignores a sample that comes too soon after the last, unless it shows a step. */
int64_t calibration_update(struct calibration *calibration, struct clock_sample sample);
/* The segment that holds `ticks`, valid until the next update. */
struct segment calibration_find(const struct calibration *calibration, uint64_t ticks);

static inline __int128 segment_at(const struct segment *segment, uint64_t ticks)
{
    return segment->origin + (__int128)(int64_t)(ticks - segment->from) * segment->slope;
}

static inline int64_t segment_time_ns(const struct segment *segment, uint64_t ticks)
{
    return (int64_t)(segment_at(segment, ticks) >> CALIBRATION_SHIFT);
}
