/* A packet's long way, which suits any: from its streams and lines to arrivals and events. */
#include <string.h>
#include <xxhash.h>

#include "collector/decode/decoder_state.h"
#include "collector/decode/tap_codec.h"

static __attribute__((noinline)) uint16_t learn_origin(struct decoder *decoder, const struct line_decoder *line,
                                                       const struct packet *packet)
{
    static const char *const stamp_names[] = {SWITCH_STAMP_NAMES};
    const struct stream_settings *settings = line->stream->settings;
    const struct source_clock *source = &decoder->clocks[packet->source];
    struct origin origin = {.coarse = line_arrival_flags(line, packet) & ARRIVAL_COARSE,
                            .error_ns = settings->clock_error_ns,
                            .offset_ns = settings->offset_ns};
    const char *clock = line->stamps.kind                 ? stamp_names[line->stamps.kind]
                        : packet->stamp == STAMP_FILE     ? "capture"
                        : packet->stamp == STAMP_HARDWARE ? source->name
                                                          : "appliance";
    clock = settings->clock ? settings->clock : clock;
    struct value name = value_text(clock, strlen(clock));
    origin_set_name(origin.clock, &name);
    if (origin.error_ns == ERROR_UNKNOWN && !line->stamps.kind)
        origin.error_ns = source->error_ns;
    return origin_table_add(decoder->origins, &origin);
}

static inline uint16_t wire_origin(struct decoder *decoder, struct line_decoder *line, const struct packet *packet)
{
    if (UNLIKELY(!line->origins[packet->source][packet->stamp]))
        line->origins[packet->source][packet->stamp] = learn_origin(decoder, line, packet);
    return line->origins[packet->source][packet->stamp];
}

/* Returns how many of the unit's messages are no copies by the protocol's own account. */
static inline uint32_t count_unit(struct stream_decoder *stream, const struct unit *unit, unsigned flags)
{
    struct stream_counters *counters = stream->hooks.counters;
    if (UNLIKELY(unit->malformed)) {
        counters->malformed_short += unit->malformed == MALFORMED_SHORT;
        counters->malformed_header += unit->malformed == MALFORMED_HEADER;
        counters->malformed_length += unit->malformed == MALFORMED_LENGTH;
        counters->malformed_checksum += unit->malformed == MALFORMED_CHECKSUM;
    }
    counters->decoded += unit->count;
    if (LIKELY(!(flags & (MESSAGE_UNKNOWN_TYPE | MESSAGE_RESENT | MESSAGE_EVICTED_SESSION | MESSAGE_UNJUDGED_RESEND))))
        return unit->count;
    uint32_t resent = 0;
    for (uint32_t i = 0; i < unit->count; i++) {
        counters->unknown_types += !!(unit->messages[i].flags & MESSAGE_UNKNOWN_TYPE);
        counters->fix_evicted_sessions += !!(unit->messages[i].flags & MESSAGE_EVICTED_SESSION);
        counters->fix_unjudged_resends += !!(unit->messages[i].flags & MESSAGE_UNJUDGED_RESEND);
        resent += !!(unit->messages[i].flags & MESSAGE_RESENT);
    }
    stream->decoder->totals.resent[stream->hooks.stream] += resent;
    return unit->count - resent;
}

static void show_unit(const struct stream_decoder *stream, struct decoded decoded)
{
    decoded.stream = stream->hooks.stream;
    decoded.codec = stream->hooks.codec;
    stream->decoder->visit(stream->decoder->visit_context, &decoded);
}

static struct arrival *arrival_for_frame(struct stream_decoder *stream, const struct reassembly *from,
                                         const struct tcp_frame *frame)
{
    struct decoder *decoder = stream->decoder;
    struct event_batch *batch = decoder->batch;
    bool is_copy = frame->copy_of_ns != TIME_NONE;
    if (LIKELY(!is_copy && decoder->open_arrival + 1 == batch->arrivals.count && batch->arrivals.count &&
               batch->arrivals.items[decoder->open_arrival].stream == stream->hooks.stream))
        return &batch->arrivals.items[decoder->open_arrival];
    struct arrival *arrival = ARRAY_PUSH(batch->arrivals);
    *arrival = (struct arrival){.time_ns = frame->showing.time_ns,
                                .progress_ns = decoder->time.progress_ns,
                                .first = frame->copy_of_ns,
                                .stream = stream->hooks.stream,
                                .line = from->line,
                                .flags = is_copy ? ARRIVAL_EARLIER_COPY : 0};
    return arrival;
}

static void take_frame(void *context, const struct reassembly *from, const struct tcp_frame *frame)
{
    struct stream_decoder *stream = context;
    struct decoder *decoder = stream->decoder;
    bool timed = frame->showing.time_ns != UNTIMED, is_copy = frame->copy_of_ns != TIME_NONE;
    struct unit unit = {.data = frame->data,
                        .length = frame->length,
                        .time_ns = timed ? frame->showing.time_ns : TIME_NONE,
                        .flow = frame->state,
                        .messages = decoder->frame_messages};
    stream->hooks.codec->split(stream->hooks.codec, &unit);
    if (UNLIKELY(decoder->visit) && (!is_copy || decoder->shows_earlier_copies))
        show_unit(stream, (struct decoded){.line = from->line,
                                           .unit = &unit,
                                           .first_packet = frame->showing.first_packet,
                                           .last_packet = frame->showing.last_packet,
                                           .flow = from->flow});
    if (UNLIKELY(!timed))
        return;
    struct arrival *arrival = arrival_for_frame(stream, from, frame);
    size_t before = decoder->batch->slots.count;
    unsigned flags =
        routes_write(&stream->routes, &unit, false, from->origin, decoder->time.watermark_ns, decoder->batch);
    arrival->messages += is_copy ? 0 : count_unit(stream, &unit, flags);
    arrival->slots += decoder->batch->slots.count - before;
}

static void take_incident(void *context, struct incident incident)
{
    const struct stream_decoder *stream = context;
    *ARRAY_PUSH(stream->decoder->batch->incidents) = incident;
}

static bool dropped_between(void *context, int64_t begin_ns, int64_t end_ns)
{
    const struct decoder *decoder = ((const struct stream_decoder *)context)->decoder;
    const struct incident *drop = &decoder->own_drop;
    if (begin_ns < decoder->others_dropped_ns)
        return true;
    return drop->kind == INCIDENT_OWN_DROP && drop->begin_ns <= end_ns && (drop->count || begin_ns <= drop->end_ns);
}

static __attribute__((noinline)) void start_time_afresh(struct decoder *decoder)
{
    decoder->tcp_waiting_since_ns = tcp_table_release(decoder->tcp, INT64_MAX);
    decoder_report_drop(decoder);
    event_batch_step_clock(decoder->batch);
    decoder->totals.packets.clock_steps++;
    event_time_init(&decoder->time, decoder->time.lateness_ns, decoder->time.has_wire);
}

/* A mirror's copy repeats all but the TTL. Another line's repeats only the payload. */
static void fingerprint(const struct stream_decoder *stream, const struct layers *layers, struct arrival *arrival)
{
    bool payload_only = stream->settings->has_lines && layers->ip_protocol == IPPROTO_UDP;
    const uint8_t *start = payload_only ? layers->payload : layers->transport;
    uint64_t seed = stream->hooks.stream + (payload_only ? 0 : flow_hash(layers, false) + (layers->ip_id << 8));
    arrival->sequence = XXH3_64bits_withSeed(start, layers->payload + layers->payload_length - start, seed);
    arrival->flags |= layers->ip_id && !payload_only ? ARRIVAL_HAS_IP_ID : 0;
}

static inline __attribute__((always_inline)) void split_datagram(struct decoder *decoder,
                                                                 const struct line_decoder *line,
                                                                 const struct layers *layers, int64_t time_ns,
                                                                 struct unit *unit)
{
    *unit = (struct unit){.data = layers->payload,
                          .length = layers->payload_length,
                          .time_ns = time_ns == UNTIMED ? TIME_NONE : time_ns,
                          .layers = layers,
                          .messages = decoder->datagram_messages};
    struct codec *codec = line->stream->hooks.codec;
    codec->split(codec, unit);
    uint64_t number = decoder->totals.packets.received;
    if (UNLIKELY(decoder->visit))
        show_unit(line->stream, (struct decoded){.line = line->index,
                                                 .unit = unit,
                                                 .first_packet = number,
                                                 .last_packet = number,
                                                 .flow = decoder_flow_of(layers)});
}

static inline __attribute__((always_inline)) void write_datagram(struct decoder *decoder, struct stream_decoder *stream,
                                                                 const struct unit *unit, struct arrival *arrival,
                                                                 bool are_marks, uint16_t origin)
{
    struct event_batch *batch = decoder->batch;
    size_t before = batch->slots.count;
    unsigned flags = routes_write(&stream->routes, unit, are_marks, origin, decoder->time.watermark_ns, batch);
    arrival->slots = batch->slots.count - before;
    arrival->messages = count_unit(stream, unit, flags);
    arrival->numbering = unit->numbering;
    arrival->first = unit->first;
    if (LIKELY(unit->numbering != NUMBERING_NONE))
        arrival->sequence = stream_sequence_key(stream, unit->layers) + unit->session;
    else if (unit->count)
        fingerprint(stream, unit->layers, arrival);
    if (UNLIKELY(!unit->count && !unit->malformed))
        arrival->flags |= ARRIVAL_HEARTBEAT;
}

static __attribute__((noinline)) void take_tap_datagram(struct decoder *decoder, const struct line_decoder *line,
                                                        const struct packet *packet, const struct layers *layers,
                                                        int64_t time_ns)
{
    struct stream_decoder *stream = line->stream;
    struct unit unit;
    split_datagram(decoder, line, layers, time_ns, &unit);
    struct tap_findings findings = tap_codec_findings(stream->hooks.codec);
    stream->hooks.counters->bad_timestamps += findings.bad_times;
    int64_t mark_ns = unit.count ? unit.messages[unit.count - 1].time_ns : TIME_NONE;
    if (unit.count > 1)
        mark_ns = min_ns(mark_ns, unit.messages[unit.count - 2].time_ns);
    if (unit.count && event_time_has_stepped_back(&decoder->time, mark_ns, packet->time_ns))
        start_time_afresh(decoder);

    if (time_ns == UNTIMED)
        time_ns = max_ns(decoder->time.progress_ns, 0);
    write_datagram(decoder, stream, &unit,
                   decoder_add_arrival(decoder, line, packet, time_ns, line_arrival_flags(line, packet)), true,
                   ORIGIN_UNKNOWN);
    for (size_t i = 0; i < findings.report_count; i++)
        *ARRAY_PUSH(decoder->batch->reports) = findings.reports[i];
    if (unit.count)
        decoder_advance(decoder, event_time_see_mark(&decoder->time, mark_ns, packet->time_ns));
}

static inline int64_t packet_time(struct decoder *decoder, const struct line_decoder *line, const struct packet *packet,
                                  const struct layers *layers)
{
    struct stamp_reading reading = {packet->time_ns};
    bool is_stamped = !line->stamps.kind || stamp_read(decoder->stamps, &line->stamps, packet, layers, &reading);
    return is_stamped ? line_time(line, reading.time_ns) : UNTIMED;
}

static inline void take_packet(struct decoder *decoder, struct line_decoder *line, const struct packet *packet,
                               const struct layers *layers)
{
    struct stream_decoder *stream = line->stream;
    struct stream_counters *counters = stream->hooks.counters;
    const struct codec *codec = stream->hooks.codec;
    counters->packets++;
    counters->bytes += packet->wire_length;
    counters->snapped += layers->payload_missing != 0;
    bool is_datagram = layers->ip_protocol == IPPROTO_UDP || codec->per_packet;
    if (UNLIKELY(!is_datagram && (layers->ip_protocol != IPPROTO_TCP || !codec->frame))) {
        counters->wrong_transport++;
        return;
    }
    int64_t time_ns = packet_time(decoder, line, packet, layers);
    if (stream->settings->is_tap) {
        take_tap_datagram(decoder, line, packet, layers, time_ns);
        return;
    }
    if (UNLIKELY(time_ns == UNTIMED)) {
        counters->bad_timestamps++;
        decoder_note_drop(decoder, decoder->time.wire_ns, decoder->time.wire_ns, 1);
    } else if (UNLIKELY(event_time_has_stepped_back(&decoder->time, time_ns, time_ns))) {
        start_time_afresh(decoder);
    }
    if (is_datagram) {
        struct unit unit;
        split_datagram(decoder, line, layers, time_ns, &unit);
        if (LIKELY(time_ns != UNTIMED))
            write_datagram(decoder, stream, &unit,
                           decoder_add_arrival(decoder, line, packet, time_ns, line_arrival_flags(line, packet)), false,
                           wire_origin(decoder, line, packet));
    } else {
        struct tcp_segment segment = {&stream->hooks, layers, tcp_direction_key(layers, line->stream_index, false),
                                      time_ns, .origin = wire_origin(decoder, line, packet)};
        decoder_take_segment(decoder, line, packet, line_arrival_flags(line, packet), &segment);
    }
    if (LIKELY(time_ns != UNTIMED))
        decoder_advance(decoder, event_time_see_wire(&decoder->time, time_ns, packet->time_ns));
}

void decoder_take_matches(struct decoder *decoder, uint64_t matches, const struct packet *packet,
                          const struct layers *layers)
{
    decoder->totals.packets.matched += matches != 0;
    decoder->totals.packets.unmatched += matches == 0;
    for (; matches; matches &= matches - 1)
        take_packet(decoder, &decoder->lines[__builtin_ctzll(matches)], packet, layers);
}

void decoder_finish(struct decoder *decoder)
{
    tcp_table_finish(decoder->tcp);
    decoder->tcp_waiting_since_ns = INT64_MAX;
    /* No second witness will come for the last packet, so it is believed unless it is far off. */
    int64_t last_ns = decoder->time.witnesses[0], agreed_ns = event_time_when_idle(&decoder->time);
    decoder_advance(decoder, last_ns < agreed_ns + LONG_JUMP_NS ? max_ns(last_ns, agreed_ns) : agreed_ns);
    decoder_report_drop(decoder);
}

void decoder_connect_stream(struct stream_decoder *stream)
{
    stream->hooks.context = stream;
    stream->hooks.frame = take_frame;
    stream->hooks.incident = take_incident;
    stream->hooks.dropped_between = dropped_between;
}
