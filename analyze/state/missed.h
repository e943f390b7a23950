/* The times at which providers missed events, and why. Any value from such a time on may be wrong. For any thread. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"

/* Stored by number. */
enum missed_cause {
    MISSED_SEVERAL, /* older spans, given as one */
    MISSED_NOT_RUNNING,
    MISSED_OWN_DROP,
    MISSED_LATE_EVENTS,
    MISSED_PROVIDER_LAG,
    MISSED_FEED_GAP,
    MISSED_MIRROR_LOSS,
    MISSED_TAP_RING_FULL,
    MISSED_TAP_DATAGRAM_LOST,
    MISSED_DISCARDED,
    MISSED_DAMAGED_HISTORY,
    MISSED_CAUSES
};

enum { MAX_MISSED_SPANS = 256 };

struct missed_span {
    enum missed_cause cause;
    int64_t begin_ns, end_ns; /* INT64_MAX while it lasts */
};

/* In the order of their beginnings. */
struct missed_spans {
    size_t count;
    struct missed_span items[MAX_MISSED_SPANS + 1];
};

/* Starts as `{PTHREAD_MUTEX_INITIALIZER}`. */
struct missed {
    pthread_mutex_t lock;
    struct missed_spans spans;
    _Atomic uint64_t changes;
};

/* One that is within a second of another of its cause widens that. */
void missed_add(struct missed *missed, struct missed_span span);
/* Ends the spans that last. */
void missed_end(struct missed *missed, int64_t end_ns);
/* Those that had begun by `time_ns`. Beyond `most`, the oldest are given as one. */
void missed_read(struct missed *missed, int64_t time_ns, size_t most, struct missed_spans *spans);

/* These append nothing, and return false, if no span had begun by `time_ns`. */
bool missed_write_json(struct missed *missed, int64_t time_ns, size_t most, struct buffer *out);
/* As `events were missed from TIME (CAUSE)`, of the latest. */
bool missed_describe(struct missed *missed, int64_t time_ns, struct buffer *out);
