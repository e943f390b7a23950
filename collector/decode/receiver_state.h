/* What the receiver's files share: receiver.c is its packet path. */
#pragma once

#include "collector/decode/event_time.h"
#include "collector/decode/receiver.h"

/* Event time reaches a checkpoint whenever it passes a multiple of this. */
#define CHECKPOINT_NS (10 * NS_PER_MS)
/* An own drop grows for this long before it is reported. */
#define OWN_DROP_REPORT_NS (500 * NS_PER_MS)
/* Event time needs two witnesses, so it trails the last packet that a full queue held. */
#define DROP_MARGIN_NS (40 * NS_PER_MS)

/* What an agent is chosen by. All that can be copies of each other must meet in one agent. */
enum spread { SPREAD_BY_STREAM, SPREAD_BY_FLOW, SPREAD_BY_RUN };

struct received_stream {
    const struct stream_settings *settings;
    struct stream_traits traits;
    enum spread datagram_spread, segment_spread;
    struct heard_span heard;
    uint64_t heard_reach_ns; /* how far from `heard.last_ns` a packet may be and still be of that span; 0 with none */
    int64_t last_packet_ns;  /* a tap's */
};

/* One selector. */
struct received_line {
    struct received_stream *stream;
    int64_t offset_ns;
    uint16_t stream_index;
    uint8_t index;
    uint8_t other_protocol; /* that the stream can read besides UDP: TCP, or UDP again */
    struct stamp_format stamps;
    uint16_t origins[MAX_SOURCES][STAMP_POLL + 1]; /* 0 until needed, and always for a tap */
};

/* What is left of a packet in which segmentation offload or GRO has joined several tap datagrams. */
struct joined_rest {
    struct received_line *line;
    struct arrival arrival;
};

struct source_clock {
    char name[NAME_BYTES];
    int64_t error_ns;
    uint64_t dropped;
    int64_t blind_until_ns;    /* the end of the last own drop that was given for an outage */
    int64_t dropped_steady_ns; /* when that was last seen to rise; 0 once all that it held has been read */
    int64_t checked_ns, checked_position_ns; /* when it was read, in event time and as in a source_look */
};

struct receiver {
    struct receiver_options options;
    struct peeler *peeler;
    struct classifier *classifier;
    const struct flow_cache *flows; /* the classifier's */
    struct stamp_reader *stamps;    /* likewise */
    struct event_time time;
    int64_t latest_ns; /* of the last packet or mark, which is fresher than the progress */
    int64_t next_checkpoint_ns;
    bool is_at_checkpoint, is_minor;
    bool time_stands_still; /* this and the next as in receiver_expect_stale_stamps */
    int64_t waited_ns;
    bool wire_has_capture_time; /* there are wire streams, and none has an `offset` or a switch's stamps */
    int64_t minor_ns;
    uint64_t received_at_major; /* packets, at the last checkpoint that was not minor */
    struct reception reception;
    uint64_t after_last_shed;     /* a packet's number. One that several streams take counts once */
    const struct packet *untaken; /* the first of the last burst, only to be compared */
    uint64_t unselected;          /* packets that were received and not matched */
    uint64_t uncounted;           /* of those received before a snapshot, which give later ones their numbers */
    int64_t idle_from_ns, idle_progress_ns, idle_steady_ns;
    struct source_clock clocks[MAX_SOURCES];
    struct received_stream *streams;
    ARRAY_OF(struct received_line) lines;
    ARRAY_OF(uint16_t) heard_streams;          /* those with a span */
    ARRAY_OF(struct joined_rest) joined_rests; /* of the packet in hand */
    struct arrivals unowned;                   /* stands in for the own agent's list, if it has no agent */
};

/* Starts or widens the current own drop. */
void receiver_note_drop(struct receiver *receiver, int64_t begin_ns, int64_t end_ns, uint64_t count);
void receiver_report_drop(struct receiver *receiver);
void receiver_reach_checkpoint(struct receiver *receiver);

/* Returns whether that is a checkpoint. */
static inline bool receiver_advance(struct receiver *receiver, int64_t progress_ns)
{
    if (progress_ns <= receiver->time.progress_ns || UNLIKELY(receiver->time_stands_still))
        return false;
    receiver->time.progress_ns = progress_ns;
    receiver->time.watermark_ns = progress_ns - receiver->time.lateness_ns;
    if (LIKELY(progress_ns < receiver->next_checkpoint_ns))
        return false;
    receiver_reach_checkpoint(receiver);
    return true;
}
