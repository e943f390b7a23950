/*
 * The files of the rolling capture and of its pins, version 1. Little-endian. A file is a header and then chunks; a
 * chunk is a header and then records; a record is a header and a packet, padded to 8 bytes.
 */
#pragma once

#include <assert.h>

#include "base/clock.h"

#define EVIDENCE_MAGIC "HOPEVID\n"

enum {
    EVIDENCE_VERSION = 1,
    MAX_RECORDED_BYTES = 256 << 10, /* of one packet */
    MAX_CHUNK_BYTES = MAX_RECORDED_BYTES + 1024,
};

/* Both ends are included. */
struct window {
    int64_t begin_ns, end_ns;
};

#define NO_WINDOW ((struct window){INT64_MAX, INT64_MIN})

/* A journey knows only event times, and offsets, trailers and taps set those apart from the packets' own. */
struct extent {
    struct window events; /* the decoder's time before the first packet and after the last, if known; see skew.h */
    struct window packets;
};

struct file_header {
    char magic[8];
    uint32_t version;
    uint32_t length;                    /* of the file, up to its last whole chunk */
    uint64_t run;                       /* the first serial of the process that recorded it */
    uint64_t first_serial, last_serial; /* of its chunks */
    struct extent extent;
    uint64_t path_hash; /* for an outlier: of its path's name */
    int64_t latency_ns; /* for an outlier */
};

/* A pin keeps the header of the chunk that it copies from, so `serial` and `index` name a packet in any file. */
struct chunk_header {
    uint64_t checksum; /* XXH3 of all that follows it, records included */
    uint32_t length;   /* with this header */
    uint32_t recorder;
    uint64_t serial;
    uint64_t dropped; /* packets of this recorder left out just before the chunk */
    struct extent extent;
};

struct record_header {
    int64_t time_ns;
    uint32_t length, wire_length;
    uint16_t link_type, interface;
    uint8_t source, stamp;
    uint16_t index; /* in the chunk as it was recorded */
};

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the structs are stored as they are");
static_assert(sizeof(struct file_header) == 88 && sizeof(struct chunk_header) == 64 &&
                  sizeof(struct record_header) == 24,
              "stored layouts must not change");

static inline size_t record_bytes(uint32_t packet_bytes)
{
    return sizeof(struct record_header) + ((packet_bytes + (size_t)7) & ~(size_t)7);
}

static inline bool window_is_empty(struct window window)
{
    return window.begin_ns > window.end_ns;
}

static inline bool windows_overlap(struct window a, struct window b)
{
    return max_ns(a.begin_ns, b.begin_ns) <= min_ns(a.end_ns, b.end_ns);
}

static inline struct window window_around(int64_t time_ns, int64_t reach_ns)
{
    return (struct window){time_ns - reach_ns, time_ns + reach_ns};
}

static inline struct window window_union(struct window a, struct window b)
{
    return (struct window){min_ns(a.begin_ns, b.begin_ns), max_ns(a.end_ns, b.end_ns)};
}

static inline void window_include(struct window *window, int64_t time_ns)
{
    if (time_ns != TIME_NONE)
        *window = window_union(*window, (struct window){time_ns, time_ns});
}
