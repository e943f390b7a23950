/* Something that went wrong on a stream, over a span of event time. */
#pragma once

#include <stdint.h>

#include "base/clock.h"
#include "base/settings.h"
#include "base/snapshot.h"

enum incident_kind {
    INCIDENT_FEED_GAP,       /* `count` sequence numbers from `first`, on `line` or after arbitration */
    INCIDENT_RESTART,        /* the sequence went back to `first` */
    INCIDENT_STALE,          /* the stream was silent for longer than its `stale_after` */
    INCIDENT_MICROBURST,     /* above the stream's `microburst` rate; `count` is the peak in bits a second */
    INCIDENT_RETRANSMISSION, /* `count` TCP bytes were sent again */
    INCIDENT_ZERO_WINDOW,
    INCIDENT_RESET,
    INCIDENT_MIRROR_LOSS,       /* `count` TCP bytes that the capture never showed */
    INCIDENT_TAP_RING_FULL,     /* `count` marks */
    INCIDENT_TAP_DATAGRAM_LOST, /* `count` datagrams from `first` */
    INCIDENT_OWN_DROP,          /* `count` packets or events, dropped by this appliance */
    INCIDENT_KINDS
};

enum { EVERY_STREAM = UINT16_MAX, EVERY_LINE = UINT8_MAX };

struct incident {
    enum incident_kind kind;
    uint16_t stream; /* index in the config, or EVERY_STREAM */
    uint8_t line;    /* index in the stream's lines, or EVERY_LINE: after arbitration */
    int64_t begin_ns, end_ns;
    int64_t filled_ns; /* when a gap was filled, or TIME_NONE */
    uint64_t first, count;
    /*
     * When a line of a channel has too many of a kind in a second, the rest are given as one, and this says how many it
     * stands for. It then spans them all, and `count` is their sum, or for microbursts their peak. Otherwise 0.
     */
    uint64_t summarised;
    char channel[NAME_BYTES]; /* empty if it is not of one channel */
};

static inline const char *incident_kind_name(enum incident_kind kind)
{
    static const char *const names[INCIDENT_KINDS] = {"feed_gap",       "restart",           "stale",   "microburst",
                                                      "retransmission", "zero_window",       "reset",   "mirror_loss",
                                                      "tap_ring_full",  "tap_datagram_lost", "own_drop"};
    return names[kind];
}

/* All but its stream, whose index may have changed. */
static inline void incident_carry(struct incident *incident, struct snapshot *snapshot)
{
    incident->kind = snapshot_bounded(snapshot, incident->kind, INCIDENT_KINDS - 1);
    SNAPSHOT(snapshot, incident->line);
    snapshot_time(snapshot, &incident->begin_ns);
    snapshot_time(snapshot, &incident->end_ns);
    snapshot_time_or(snapshot, &incident->filled_ns, TIME_NONE);
    SNAPSHOT(snapshot, incident->first);
    SNAPSHOT(snapshot, incident->count);
    SNAPSHOT(snapshot, incident->summarised);
    snapshot_text(snapshot, incident->channel, sizeof incident->channel);
}
