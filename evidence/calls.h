/* The calls that tap datagrams in the rolling capture tell of. These block, for a bounded time. */
#pragma once

#include "analyze/calls/profile.h"
#include "base/json.h"
#include "evidence/evidence.h"

struct calls_query {
    int64_t from_ns, to_ns; /* event time */
    const char *build;      /* only processes with this label; may be NULL */
};

/*
 * NULL, with the reason, if there are no calls. If the period holds more than can be read at once, or begins before a
 * restart or the oldest packets, its start is left out, and `from_ns` moves.
 */
struct profile *evidence_profile(struct evidence *evidence, struct calls_query *query, struct error *why_not);

/* Two marks of one thread. */
struct marked_interval {
    int64_t from_ns, to_ns; /* as the tap stamped them */
    int64_t offset_ns;      /* what the decoder adds to those */
};

/* Fills the answer's lists `calls`, in order of entry, and `notes`. Fails, with the reason, if there are none. */
int evidence_calls_between(struct evidence *evidence, struct marked_interval interval, cJSON *answer,
                           struct error *why_not);
