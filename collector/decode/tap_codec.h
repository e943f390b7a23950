/* The tap datagram as a protocol. A message is a mark. */
#pragma once

#include "base/origin.h"
#include "collector/decode/stream_settings.h"

/* Marks get the stream's and their host's `offset`. All three arguments must outlive the codec. */
struct codec *tap_codec_open(const struct stream_list *streams, const struct stream_settings *stream,
                             struct origin_table *origins);

/* One thread's part of a tap datagram, or a heartbeat. Each datagram has at least one. */
struct tap_report {
    uint64_t run, dropped;
    int64_t first_ns, last_ns; /* of its marks, or TIME_NONE */
    int64_t clock_error_ns;
    int64_t dropped_from_ns, dropped_until_ns; /* of the latest drops, before `offset`; 0 if it does not say */
    uint32_t pid, tid;
    uint16_t origin;
    uint8_t sender_flags;
    bool has_thread;
};

/* What the latest `split` found besides its messages. */
struct tap_findings {
    const struct tap_report *reports;
    size_t report_count; /* 0 if it was no tap datagram */
    uint32_t bad_times;  /* marks left out because their time cannot be */
    int64_t sent_ns;     /* by its sender's clock, after `offset`; or TIME_NONE */
};

struct tap_findings tap_codec_findings(const struct codec *codec);

/* As much of a tap datagram as event time needs, which takes no codec to read. */
struct tap_outline {
    uint64_t run;
    int64_t first_ns, last_ns; /* of its first and last marks, after `offset`; or TIME_NONE */
    int64_t witness_ns;        /* the earlier of its last two */
    size_t length;             /* less than was given, if offload has joined further datagrams to it */
    int64_t offset_ns;         /* that the config adds to its marks */
    uint64_t host;             /* a hash of the name; never 0 */
};

/* Clocks that are kept by NTP may differ by this much. */
#define AHEAD_TOLERANCE_NS (10 * NS_PER_MS)

/* Whether a datagram's marks are from the future. */
enum tap_lead {
    LEAD_NONE,
    LEAD_FOLLOWED, /* they are ahead of their packet, but event time has nothing else to go by */
    LEAD_NEAR,
    LEAD_FAR, /* too far to be waited for */
};

/* False if it is no tap datagram. */
bool tap_outline_read(const struct stream_list *streams, const struct stream_settings *stream, const uint8_t *data,
                      size_t length, struct tap_outline *outline);
