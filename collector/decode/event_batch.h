/* What a decoder hands to correlation. It points at no packet, so it may cross to another thread. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "base/incident.h"
#include "base/limits.h"
#include "collector/net/layers.h"
#include "collector/source.h"
#include "collector/stream_counters.h"

enum event_flag {
    EVENT_TEXT_ID = 1,
    EVENT_TEXT_LINK = 2,
    EVENT_WITHOUT_ID = 4,
    EVENT_LATE = 8,
    EVENT_HAS_DIMENSIONS = 16, /* the next slot holds their values */
    EVENT_OWN_TIME = 32,       /* its time is not its packet's */
    EVENT_COPY = 64,           /* set by arbitration */
    EVENT_CLOCK_STEP = 128,    /* no event: the slot of an ARRIVAL_CLOCK_STEP */
};

/* A message as one step sees it. */
struct event {
    int64_t time_ns;
    uint64_t id, link; /* a number, or a text_ref. `link` is set only for a step with `becomes` */
    union {
        struct {
            uint16_t origin;
            uint8_t flags;
            uint16_t route;   /* see event_route */
            uint16_t message; /* its position in its datagram */
        };
        uint64_t details; /* all of those, for the packet path to write at once */
    };
};

enum {
    EVENT_FLAGS_SHIFT = 16,
    EVENT_ROUTE_SHIFT = 32,
    EVENT_MESSAGE_SHIFT = 48,
    SIDE_PATH = MAX_PATHS, /* stands for no path: its steps' events go straight to the sinks */
    EVENT_ROUTES = (SIDE_PATH + 1) * MAX_STEPS
};
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the shifts follow the members");

static inline uint16_t event_route(size_t path, size_t step)
{
    return path * MAX_STEPS + step;
}

static inline size_t event_path(const struct event *event)
{
    return event->route / MAX_STEPS;
}

static inline size_t event_step(const struct event *event)
{
    return event->route % MAX_STEPS;
}

static inline size_t event_slots(const struct event *event)
{
    return event->flags & EVENT_HAS_DIMENSIONS ? 2 : 1;
}

#define NO_TEXT UINT64_MAX

union event_slot {
    struct event event;
    uint64_t dimensions[MAX_DIMENSIONS]; /* each a text_ref, or NO_TEXT */
};

/* Bytes in the batch's `text`. */
static inline uint64_t text_ref(size_t offset, size_t length)
{
    return offset << 8 | length;
}

static inline size_t text_ref_offset(uint64_t ref)
{
    return ref >> 8;
}

static inline size_t text_ref_length(uint64_t ref)
{
    return ref & 0xFF;
}

enum arrival_flag {
    ARRIVAL_COARSE = 1,
    ARRIVAL_EARLIER_COPY = 2, /* of TCP bytes whose events were given the time in `first` */
    ARRIVAL_HEARTBEAT = 4,
    ARRIVAL_CLOCK_STEP = 8, /* no packet: event time starts afresh from here */
    ARRIVAL_HAS_IP_ID = 16,
};

/* One packet of one stream with its events, or TCP frames that were released without a packet. */
struct arrival {
    int64_t time_ns;     /* of the packet, after `offset` */
    int64_t progress_ns; /* the decoder's, before it */
    uint64_t sequence;   /* tells apart the sequences of all streams. An unnumbered datagram's hash; 0 on TCP */
    uint64_t first;
    uint32_t slots;      /* how many of the batch's slots are its own */
    uint32_t messages;   /* not counting those that the protocol itself shows to be copies */
    uint32_t wire_bytes; /* 0 without a packet */
    uint8_t stream, line, numbering, flags;
};

/* One thread's part of a tap datagram, or a heartbeat. Each datagram has at least one. */
struct tap_report {
    uint64_t run, dropped;
    int64_t first_ns, last_ns; /* of its marks, or TIME_NONE */
    int64_t clock_error_ns;
    uint32_t pid, tid;
    uint16_t origin;
    uint8_t sender_flags;
    bool has_thread, last_of_datagram;
};

/* received = the sum of the layer counters + unmatched + matched. */
#define PACKET_COUNTERS(X)                              \
    X(received, "Packets handed to decoding")           \
    X(unmatched, "IP packets that no stream took")      \
    X(matched, "Packets that at least one stream took") \
    X(clock_steps, "Times that event time went back for good, which closes all journeys")
DECLARE_COUNTERS(packet, PACKET_COUNTERS)

/* One decoder's totals up to the end of a batch. */
struct decoding_totals {
    struct packet_counters packets;
    struct layer_counters layers;
    struct stream_counters streams[MAX_STREAMS];
    uint64_t resent[MAX_STREAMS]; /* messages that the protocol itself showed to be copies */
    uint64_t shed[MAX_STREAMS];   /* messages in batches that found no room */
};

static inline void decoding_totals_copy(struct decoding_totals *to, const struct decoding_totals *from, size_t streams)
{
    to->packets = from->packets;
    to->layers = from->layers;
    for (size_t i = 0; i < streams; i++) {
        to->streams[i] = from->streams[i];
        to->resent[i] = from->resent[i];
        to->shed[i] = from->shed[i];
    }
}

struct event_batch {
    ARRAY_OF(struct arrival) arrivals;
    ARRAY_OF(union event_slot) slots;
    ARRAY_OF(struct tap_report) reports;
    ARRAY_OF(struct incident) incidents;
    struct buffer text;
    int64_t progress_ns;   /* or TIME_NONE. Every later event that is more than `lateness` before it is marked late */
    bool progress_is_sure; /* it rests on more than a few packets */
    bool clock_stepped;
    struct decoding_totals totals;
};

/* Empties it, but keeps its room and its totals. */
static inline void event_batch_clear(struct event_batch *batch)
{
    batch->arrivals.count = batch->slots.count = batch->reports.count = batch->incidents.count = 0;
    batch->text.length = 0;
    batch->clock_stepped = false;
}

static inline void event_batch_step_clock(struct event_batch *batch)
{
    *ARRAY_PUSH(batch->arrivals) = (struct arrival){.slots = 1, .flags = ARRIVAL_CLOCK_STEP};
    ARRAY_PUSH(batch->slots)->event = (struct event){.time_ns = INT64_MAX, .flags = EVENT_CLOCK_STEP};
    batch->clock_stepped = true;
}

static inline void event_batch_free(struct event_batch *batch)
{
    free(batch->arrivals.items);
    free(batch->slots.items);
    free(batch->reports.items);
    free(batch->incidents.items);
    buffer_free(&batch->text);
}
