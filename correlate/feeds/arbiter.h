/* The first stage after decoding: marks copies, and keeps every stream's health. One thread. */
#pragma once

#include "correlate/feeds/findings.h"
#include "correlate/results/health.h"

struct arbiter;

struct arbiter *arbiter_create(const struct stream_list *streams, int64_t lateness_ns);
void arbiter_free(struct arbiter *arbiter);

/* Flags the batch's copies with EVENT_COPY, and adds to the findings. With it, event time has come to `progress_ns`. */
void arbiter_take(struct arbiter *arbiter, struct event_batch *batch, int64_t progress_ns, struct findings *findings);
/* At the end of input. */
void arbiter_finish(struct arbiter *arbiter, struct findings *findings);
/* Fills in the streams, all but `decoding`, and the senders. The health must have its time and tables. */
void arbiter_read(struct arbiter *arbiter, struct health *health);
