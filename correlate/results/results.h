/*
 * What the engine gives out. All calls come from one thread, which in a live appliance is off the packet path but
 * must still not wait for a disk or a network. Arguments are valid only during the call. Any function may be NULL.
 */
#pragma once

#include "base/incident.h"
#include "correlate/results/health.h"
#include "correlate/results/interval.h"

/* An event of one of the engine's `side_steps`. It has its IDs, and is no copy. */
struct side_event {
    size_t step;
    const struct event *event;
    const struct event_layout *layout; /* it has all the step's values */
    const uint8_t *text;               /* that goes with the event */
    const struct origin_table *origins;
};

struct loss;

/* What one round brought for the streams that have `orders`. */
struct order_round {
    const struct buffer *lists[MAX_AGENTS]; /* of order_messages that are no copies, in order of arrival */
    size_t list_count;
    const struct loss *losses;
    size_t loss_count;
    int64_t settled_ns; /* every message from before it has been given, unless it is late; or TIME_NONE */
    bool ends_clock;    /* event time may be anything next */
};

struct results_sink {
    void *context;
    /* With KEEP_NONE too: see `kept`. Never none, and all of one second, whose interval follows. */
    void (*journeys)(void *context, const struct journey_batch *batch);
    /*
     * Only for seconds in which a journey started, in order within each path. Journeys that finish late, up to their
     * timeout after their start, come as a further part of their old second.
     */
    void (*interval)(void *context, const struct interval *interval);
    /* Once it is over, which can be after the journeys that it touched. */
    void (*incident)(void *context, const struct incident *incident);
    /*
     * Once for each second of event time (idle time counts; a capture's long silence gives a single call), and last of
     * all at the end of input. Every interval that ends at or before `settled_ns` has been given, but
     * for its late parts.
     */
    void (*health)(void *context, const struct health *health, int64_t settled_ns);
    /* In order of arrival, without waiting for `lateness`. The second follows each round, even one that had none. */
    void (*side_event)(void *context, const struct side_event *event);
    void (*side_events_done)(void *context);
    /* Before the round's health. */
    void (*orders)(void *context, const struct order_round *round);
};
