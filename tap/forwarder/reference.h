/* The clock that says what UTC is: the system's, or a PTP hardware clock. */
#pragma once

#include "tap/forwarder/calibration.h"
#include "tap/ring_file.h"

#define NOT_GIVEN INT64_MIN

struct reference_options {
    const char *device;    /* NULL for the system clock */
    int64_t utc_offset_ns; /* how far the device is ahead of UTC, or NOT_GIVEN */
    int64_t error_ns;      /* of the clock itself, or NOT_GIVEN */
};

struct reference {
    struct reference_options options;
    int device; /* or -1 */
};

int reference_open(struct reference *reference, const struct reference_options *options);
/* Reads the counter and the reference at one moment. Sets errno on failure. */
int reference_sample(const struct reference *reference, enum ring_counter counter, struct clock_sample *sample);
/* How far the reference itself may be from UTC, or -1 if nothing says. */
int64_t reference_error_ns(const struct reference *reference);
