/*
 * One path's journeys that finished after their turn in the order of start had passed. They are gathered, so that
 * each second that they started in is summed up once for many of them.
 */
#pragma once

#include "correlate/stitch/finished.h"

/* A lost tap datagram may show only with its sender's next heartbeat, a second later. */
#define REASON_PATIENCE_NS (1500 * NS_PER_MS)

struct late_batch {
    struct journey_batch *batch; /* rows that have been taken have TIME_NONE as their start */
    size_t left;
};

struct late_row {
    int64_t start_ns;
    uint32_t order, batch, row;
};

/* Starts as `{0}`. */
struct late_journeys {
    ARRAY_OF(struct late_batch) batches;
    size_t count;
    ARRAY_OF(struct late_row) chosen;
    size_t taken; /* of those */
};

/* Which are chosen besides those that are ripe. */
enum late_choice { LATE_RIPE, LATE_EXPLAINED, LATE_ALL };

void late_journeys_free(struct late_journeys *late);
/* Takes the batches away. */
void late_journeys_add(struct late_journeys *late, struct finished *finished);
/* The earliest start, or INT64_MAX. */
int64_t late_journeys_since_ns(const struct late_journeys *late);
/* Ripe are those that have finished by `now_ns`, and have had time for their reason to show. */
void late_journeys_choose(struct late_journeys *late, int64_t now_ns, enum late_choice choice);
/* The next of those chosen, in order of their start, for the caller to free. NULL when there are no more. */
struct journey_batch *late_journeys_take(struct late_journeys *late);
