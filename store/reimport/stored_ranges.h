/* The stretches of time for which others have stored one kind of result of one path or stream. */
#pragma once

#include "base/array.h"
#include "store/reimport/lookup.h"

/* Within one second; or within a minute or hour whose seconds have gone; or what a live appliance has yet to store. */
struct stored_range {
    int64_t since_ns, until_ns; /* both included: for journeys, the starts of the first and the last */
    uint64_t count;             /* of journeys */
    double first_hop_ns;        /* the sum of their first hops, if they were counted */
    bool is_compared;           /* a capture stored it whose packets are known */
};

typedef ARRAY_OF(struct stored_range) range_list;

enum { RANGE_WINDOWS = 8 };

/* Starts with the first three set, and the rest zero. */
struct stored_ranges {
    const char *kind;    /* counted, kept, feed, orders, incidents or clocks */
    const char *subject; /* the path or stream; empty for all streams */
    int64_t timeout_ns;  /* the path's */
    /* What has been read. Late journeys go back and forth between a few windows. */
    struct range_window {
        int64_t end_second;
        range_list ranges;
    } windows[RANGE_WINDOWS];
    range_list found;
};

/* Those that touch the second, until the next call. None once the lookup has failed. */
const range_list *stored_ranges_find(struct stored_ranges *stored, struct lookup *lookup, int64_t second);
void stored_ranges_free(struct stored_ranges *stored);
