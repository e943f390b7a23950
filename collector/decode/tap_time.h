/* What a tap datagram does to event time, and what its arrival says of its host's clock. */
#pragma once

#include "collector/decode/event_time.h"
#include "collector/decode/tap_codec.h"

struct tap_capture {
    int64_t time_ns; /* the packet's, before any `offset`; or TIME_NONE */
    bool is_live;
    bool is_wire_time; /* the wire's streams are timed by the same clock, as it is */
};

struct tap_timing {
    int64_t heard_ns;    /* when it came, in event time; or 0 */
    int64_t progress_ns; /* that it supports, or TIME_NONE */
    enum tap_lead lead;
    bool has_stepped_back; /* event time has to start afresh */
};

struct tap_timing event_time_see_tap(struct event_time *time, const struct tap_outline *outline,
                                     struct tap_capture capture);
