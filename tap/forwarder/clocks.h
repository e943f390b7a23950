/* A calibration for each counter, kept up to date against the reference. */
#pragma once

#include "tap/forwarder/reference.h"

struct clocks {
    struct reference reference;
    int64_t reference_error_ns; /* -1: unknown */
    int64_t next_sample_ns;
    bool unreadable;
    struct calibration calibrations[RING_COUNTERS];
};

/* Takes about 30 ms. */
int clocks_start(struct clocks *clocks, const struct reference_options *options);
/* `now_ns` is CLOCK_MONOTONIC. */
void clocks_poll(struct clocks *clocks, int64_t now_ns);
/* For a sender record: a calibration's error with the reference's own added. */
uint32_t clocks_total_error_ns(const struct clocks *clocks, int64_t calibration_error_ns);
