/*
 * Turns a counter's ticks into UTC along a line that is bent, sample by sample, towards a reference clock. The line
 * never falls, and what it has said of a past tick never changes. It does no I/O.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    CALIBRATION_INTERVAL_NS = 50000000, /* between samples */
    CALIBRATION_STEP_NS = 1000000,      /* a reference this far ahead is joined at once */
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
};

struct calibration {
    struct clock_sample last;
    int64_t offset_ns;               /* the reference less the line, at the last sample */
    double rates[CALIBRATION_RATES]; /* ns a tick, over the latest intervals */
    uint64_t rate_count, segment_count;
    struct segment segments[CALIBRATION_SEGMENTS];
};

/* The samples are some milliseconds apart. */
void calibration_start(struct calibration *calibration, const struct clock_sample samples[CALIBRATION_FIRST_SAMPLES]);
/* Ignores a sample that comes too soon after the last. */
void calibration_update(struct calibration *calibration, struct clock_sample sample);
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
