/* What the decoder's files share: decoder_feed.c and decoder.c are its packet path. */
#pragma once

#include <xxhash.h>

#include "collector/decode/decoder.h"
#include "collector/decode/event_time.h"
#include "collector/decode/known_flows.h"
#include "collector/decode/routes.h"
#include "collector/tcp/tcp.h"

/* An own drop grows for this long before it is reported. */
#define OWN_DROP_REPORT_NS (500 * NS_PER_MS)

/* A packet with no usable time is decoded with this one, which no maximum hides, and then gives no event. */
#define UNTIMED TIME_LIMIT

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
    bool is_tap;
    struct stamp_format stamps;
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
    struct stamp_reader *stamps; /* the classifier's */
    struct tcp_table *tcp;
    struct origin_table *origins;
    /* Apart, because a tap datagram that shows a step of the clock releases TCP frames while its own are in hand. */
    struct message *datagram_messages, *frame_messages;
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
    struct known_flows flows;    /* must be forgotten when origins or routes change */
    struct event_batch unwanted; /* the batch when nobody has given one */
};

/* Hands the packet to each of the lines in `matches`. */
void decoder_take_matches(struct decoder *decoder, uint64_t matches, const struct packet *packet,
                          const struct layers *layers);
/* Starts or widens the current own drop. */
void decoder_note_drop(struct decoder *decoder, int64_t begin_ns, int64_t end_ns, uint64_t count);
void decoder_report_drop(struct decoder *decoder);
/* Points a stream's reassembly hooks at the packet path. */
void decoder_connect_stream(struct stream_decoder *stream);

static inline uint8_t line_arrival_flags(const struct line_decoder *line, const struct packet *packet)
{
    return packet->stamp == STAMP_POLL && !line->stamps.kind ? ARRIVAL_COARSE : 0;
}

static inline int64_t line_time(const struct line_decoder *line, int64_t stamped_ns)
{
    uint64_t time_ns = (uint64_t)stamped_ns + (uint64_t)line->offset_ns;
    return LIKELY(((uint64_t)stamped_ns | time_ns) < TIME_LIMIT) ? (int64_t)time_ns : UNTIMED;
}

/* Less the session. A sequence belongs to one destination, or to all of a stream's lines; a tap's to its run alone. */
static inline uint64_t stream_sequence_key(const struct stream_decoder *stream, const struct layers *layers)
{
    const uint8_t *to = layers->addresses + layers->address_bytes;
    uint64_t address = LIKELY(layers->address_bytes == 4) ? load_le32(to) : XXH3_64bits(to, 16);
    uint64_t destination = (address << 16 | layers->destination_port) & stream->destination_mask;
    return ((destination << 8 | stream->hooks.stream) + 1) * UINT64_C(0x9E3779B97F4A7C15);
}

static inline void decoder_advance(struct decoder *decoder, int64_t progress_ns)
{
    if (progress_ns <= decoder->time.progress_ns)
        return;
    int64_t watermark_ns = progress_ns - decoder->time.lateness_ns;
    /* A little early, so that many holes are not searched once for each. */
    if (UNLIKELY(decoder->tcp_waiting_since_ns < watermark_ns))
        decoder->tcp_waiting_since_ns = tcp_table_release(decoder->tcp, watermark_ns + decoder->time.lateness_ns / 64);
    decoder->time.progress_ns = progress_ns;
    decoder->time.watermark_ns = watermark_ns;
}

/* With no messages yet. */
static inline struct arrival *decoder_add_arrival(struct decoder *decoder, const struct line_decoder *line,
                                                  const struct packet *packet, int64_t time_ns, uint8_t flags)
{
    struct arrival *arrival = ARRAY_PUSH(decoder->batch->arrivals);
    arrival->time_ns = time_ns;
    arrival->progress_ns = decoder->time.progress_ns;
    arrival->sequence = 0;
    arrival->slots = arrival->messages = 0;
    arrival->wire_bytes = packet->wire_length + !packet->wire_length;
    arrival->stream = line->stream_index;
    arrival->line = line->index;
    arrival->numbering = NUMBERING_NONE;
    arrival->flags = flags;
    return arrival;
}

/* Gives the segment its packet's number and line. */
static inline void decoder_take_segment(struct decoder *decoder, const struct line_decoder *line,
                                        const struct packet *packet, uint8_t flags, struct tcp_segment *segment)
{
    if (LIKELY(segment->time_ns != UNTIMED)) {
        decoder->open_arrival = decoder->batch->arrivals.count;
        decoder_add_arrival(decoder, line, packet, segment->time_ns, flags);
    }
    segment->packet = decoder->totals.packets.received;
    segment->line = line->index;
    decoder->tcp_waiting_since_ns = tcp_table_feed(decoder->tcp, segment);
    decoder->open_arrival = SIZE_MAX;
}
