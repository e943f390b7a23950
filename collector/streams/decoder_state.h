/* What the decoder's files share: decoder.c is its packet path. */
#pragma once

#include "collector/streams/decoder.h"
#include "collector/streams/event_time.h"
#include "collector/streams/routes.h"
#include "collector/streams/tcp.h"

/* An own drop grows for this long before it is reported. */
#define OWN_DROP_REPORT_NS (500 * NS_PER_MS)

struct stream_decoder {
    struct decoder *decoder;
    const struct stream_settings *settings;
    struct reassembly_hooks hooks; /* with its codec, counters and index */
    uint64_t destination_mask;     /* all ones if each destination has its own sequences, else 0 */
    struct routes routes;
};

/* One selector. */
struct line_decoder {
    struct stream_decoder *stream;
    int64_t offset_ns;
    uint8_t index, stream_index;
    bool switch_stamped;
    bool is_tap;
    uint16_t origins[MAX_SOURCES][STAMP_POLL + 1]; /* 0 until needed */
};

struct source_clock {
    char name[NAME_BYTES];
    int64_t error_ns;
    uint64_t dropped;
    bool was_dropping;
    int64_t checked_ns, checked_steady_ns; /* when `dropped` was read, in event time and on the steady clock */
};

struct decoder {
    struct peeler *peeler;
    struct classifier *classifier;
    struct tcp_table *tcp;
    struct origin_table *origins;
    struct message *messages;
    struct event_batch *batch;
    struct event_time time;
    int64_t tcp_waiting_since_ns;
    size_t read_ahead_bytes;
    size_t open_arrival; /* the one that TCP frames are added to, or SIZE_MAX */
    unit_visitor *visit;
    void *visit_context;
    bool shows_earlier_copies;
    size_t stream_count, line_count;
    struct decoding_totals totals;

    struct incident own_drop;  /* the latest; it is still growing while its count is not 0 */
    int64_t others_dropped_ns; /* until when another agent's source was dropping packets, or 0 */
    int64_t idle_from_ns, idle_progress_ns, idle_steady_ns;

    struct source_clock clocks[MAX_SOURCES];
    struct line_decoder lines[MAX_SELECTORS];
    struct stream_decoder streams[MAX_STREAMS];
    struct event_batch unwanted; /* the batch when nobody has given one */
};

void decoder_advance(struct decoder *decoder, int64_t progress_ns);
/* Starts or widens the current own drop. */
void decoder_note_drop(struct decoder *decoder, int64_t begin_ns, int64_t end_ns, uint64_t count);
void decoder_report_drop(struct decoder *decoder);
/* Points a stream's reassembly hooks at the packet path. */
void decoder_connect_stream(struct stream_decoder *stream);
