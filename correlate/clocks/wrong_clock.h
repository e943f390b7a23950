/*
 * Whether one host's clock is plainly wrong: by more than clocks that are synchronised can differ. A datagram's lag is
 * its time of arrival less that of its latest mark. A negative lag proves the fault, but a long one may only be a
 * delay.
 */
#pragma once

#include "base/snapshot.h"
#include "correlate/feeds/findings.h"

/* The first sign of an offset, which later ones may confirm. */
struct clock_suspicion {
    bool is_held;
    int64_t offset_ns, lag_ns, since_ns;
};

/* Starts as `{0}`. Times are those of arrival. */
struct wrong_clock {
    bool is_wrong;
    uint64_t spells;            /* how often it has become so */
    int64_t offset_ns;          /* in the latest spell: its time less the true one */
    int64_t wrong_lag_ns;       /* and the lag that went with that */
    int64_t since_ns, until_ns; /* and its first and last signs */
    int64_t right_since_ns;     /* when the lag was back to normal, or 0 */
    int64_t agreed_ns;          /* when a hop to or from another clock last showed it to be about right */
    int64_t heard_ns, lag_ns;   /* of its latest datagram with marks */
    struct clock_suspicion by_arrival, by_id, by_sending;
};

/* For a datagram that has marks; and for one that says when it was sent. */
void wrong_clock_hear_marks(struct wrong_clock *clock, const struct tap_receipt *receipt);
void wrong_clock_hear_sending(struct wrong_clock *clock, const struct tap_receipt *receipt, int64_t lateness_ns);
/*
 * A mark that came at `heard_ns` is `offset_ns` from where another clock's event with its ID puts it. Unless that
 * `is_proof`, a slow hop together with a delay could look the same, for a moment.
 */
void wrong_clock_accuse(struct wrong_clock *clock, int64_t heard_ns, int64_t lag_ns, int64_t offset_ns, bool is_proof);
/* The same, for one that was slow to come, but is where it belongs. */
void wrong_clock_excuse(struct wrong_clock *clock, int64_t heard_ns);
/* For a hop between this clock and another. */
void wrong_clock_see_hop(struct wrong_clock *clock, int64_t least_ns, int64_t time_ns);
/* For one between two hosts. If it is negative, their lags say which is at fault. */
void wrong_clock_see_negative_hop(struct wrong_clock *from, struct wrong_clock *to, int64_t least_ns);
/* Whether it has been wrong at any time since a datagram came. */
bool wrong_clock_since(const struct wrong_clock *clock, int64_t heard_ns);
/* Whether it was wrong by more than `least_ns` when it timed a mark. */
bool wrong_clock_timed(const struct wrong_clock *clock, int64_t mark_ns, int64_t least_ns);
/* Event time starts afresh. */
void wrong_clock_restart(struct wrong_clock *clock);
void wrong_clock_carry(struct wrong_clock *clock, struct snapshot *snapshot);
