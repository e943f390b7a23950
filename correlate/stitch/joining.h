/* The stitcher's inner half: takes the events whose turn has come, and opens, joins or branches journeys with them. */
#pragma once

#include "correlate/stitch/stitcher.h"

enum { MAX_WAITING = (1 << 22) - 1 }; /* events of one step */

/* Opens journeys for the first step. Returns how far it came, which is `horizon_ns` unless a whole slice was taken. */
int64_t stitcher_open_slice(struct stitcher *stitcher, int64_t horizon_ns);
/* Takes a later step's events as far as the step that gives it its IDs has come. */
void stitcher_take_step(struct stitcher *stitcher, size_t step);
/* Counts it in `counter`, and notes the loss, so that the journey that it belonged to does not blame the customer. */
void stitcher_drop_event(struct stitcher *stitcher, size_t step, const struct event *event, uint64_t *counter);
