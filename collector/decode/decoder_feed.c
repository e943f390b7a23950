/* Sorts packets into those of known flows, which have short ways here, and the rest, which go to decoder.c. */
#include "collector/decode/decoder_state.h"

_Static_assert(sizeof(struct skimmed) == sizeof(union event_slot) &&
                   offsetof(struct skimmed, time_ns) == offsetof(struct event, time_ns) &&
                   offsetof(struct skimmed, seq) == offsetof(struct event, id) &&
                   offsetof(struct skimmed, tag) == offsetof(struct event, details) &&
                   (int)SKIMMED_POSITION_SHIFT == (int)EVENT_MESSAGE_SHIFT,
               "a skimmed message is an event");

static enum flow_kind kind_of(const struct decoder *decoder, const struct line_decoder *line,
                              const struct layers *layers)
{
    const struct codec *codec = line->stream->hooks.codec;
    bool has_stamp_in_header = line->stamps.kind == SWITCH_STAMP_ARISTA || line->stamps.kind == SWITCH_STAMP_ERSPAN;
    if (line->is_tap || has_stamp_in_header || codec->per_packet)
        return FLOW_MATCHED;
    if (layers->ip_protocol == IPPROTO_TCP)
        return codec->frame ? FLOW_SEGMENTS : FLOW_MATCHED;
    return codec->skim && !line->stream->routes.needs_matchers && !decoder->visit ? FLOW_SKIMMED : FLOW_MATCHED;
}

/* After the packet has gone the long way, which gave its line an origin. */
static void learn_flow(struct decoder *decoder, const struct packet *packet, const struct layers *layers,
                       uint64_t matches)
{
    struct flow_key key;
    if (!classifier_judges_flows(decoder->classifier) || !flow_key_read(packet, &key))
        return;
    struct known_flow *flow = known_flows_place(&decoder->flows, &key);
    *flow = (struct known_flow){key, matches, .kind = FLOW_MATCHED};
    if (!matches || matches & (matches - 1))
        return;
    struct line_decoder *line = flow->line = &decoder->lines[__builtin_ctzll(matches)];
    flow->kind = kind_of(decoder, line, layers);
    flow->origin = line->origins[packet->source][packet->stamp];
    flow->arrival_flags = line_arrival_flags(line, packet);
    flow->table_key = flow->kind == FLOW_SEGMENTS ? tcp_direction_key(layers, line->stream_index, false)
                                                  : stream_sequence_key(line->stream, layers);
    if (flow->kind != FLOW_MATCHED && !flow->origin)
        flow->kind = FLOW_UNKNOWN;
}

/* `flow` may be NULL. */
static __attribute__((noinline)) void take_the_long_way(struct decoder *decoder, const struct known_flow *flow,
                                                        const struct packet *packet)
{
    struct layers layers;
    bool is_plain = layers_peel_quickly(packet, &layers);
    if (UNLIKELY(!is_plain) && !layers_peel_slowly(decoder->peeler, packet, &layers))
        return;
    bool is_known = is_plain && flow && flow->kind != FLOW_UNKNOWN;
    uint64_t matches = is_known ? flow->matches : classifier_match(decoder->classifier, packet, &layers);
    decoder_take_matches(decoder, matches, packet, &layers);
    if (is_plain && !is_known)
        learn_flow(decoder, packet, &layers, matches);
}

/* Sets the time of a packet with `trailer_bytes` after its IP packet. False unless it has one that is not late. */
static inline bool is_on_time(const struct decoder *decoder, const struct line_decoder *line,
                              const struct packet *packet, size_t trailer_bytes, int64_t *time_ns)
{
    int64_t stamped_ns = packet->time_ns;
    if (line->stamps.kind)
        stamped_ns = stamp_read_trailer(decoder->stamps, &line->stamps, packet, trailer_bytes);
    *time_ns = line_time(line, stamped_ns);
    return *time_ns != UNTIMED && *time_ns >= decoder->time.watermark_ns;
}

static inline void end_packet(struct decoder *decoder, struct stream_counters *counters, const struct packet *packet,
                              int64_t time_ns)
{
    counters->packets++;
    counters->bytes += packet->wire_length;
    decoder->totals.packets.matched++;
    decoder->time.behind_since_ns = TIME_NONE;
    decoder_advance(decoder, event_time_see_wire(&decoder->time, time_ns, packet->time_ns));
}

/* Both return false, with nothing done, for a packet that has to go the long way after all. */

static inline bool take_skimmed(struct decoder *decoder, const struct known_flow *flow, const struct packet *packet,
                                const uint8_t *ip)
{
    const struct line_decoder *line = flow->line;
    const size_t udp_bytes = load_be16(ip + IPV4_BYTES + 4), room = packet->data + packet->length - ip;
    struct skim skim;
    if (UNLIKELY(load_be16(ip + 2) != IPV4_BYTES + udp_bytes || IPV4_BYTES + udp_bytes > room ||
                 udp_bytes < UDP_BYTES ||
                 !is_on_time(decoder, line, packet, room - IPV4_BYTES - udp_bytes, &skim.time_ns)))
        return false;
    struct stream_decoder *stream = line->stream;
    struct event_batch *batch = decoder->batch;
    ARRAY_RESERVE(batch->slots, udp_bytes / 2);
    struct skimmed *first = skim.next = (struct skimmed *)(batch->slots.items + batch->slots.count);
    skim.rules = stream->routes.quick;
    skim.tag = flow->origin;
    enum numbering numbering =
        stream->hooks.codec->skim(stream->hooks.codec, ip + IPV4_BYTES + UDP_BYTES, udp_bytes - UDP_BYTES, &skim);
    if (UNLIKELY(numbering == NUMBERING_NONE))
        return false;
    struct arrival *arrival = decoder_add_arrival(decoder, line, packet, skim.time_ns, flow->arrival_flags);
    arrival->sequence = flow->table_key + skim.session;
    arrival->first = skim.first;
    arrival->messages = skim.count;
    arrival->numbering = numbering;
    batch->slots.count += arrival->slots = skim.next - first;
    stream->hooks.counters->decoded += skim.count;
    end_packet(decoder, stream->hooks.counters, packet, skim.time_ns);
    return true;
}

static __attribute__((noinline)) bool take_segment(struct decoder *decoder, const struct known_flow *flow,
                                                   const struct packet *packet)
{
    const struct line_decoder *line = flow->line;
    struct layers layers;
    struct tcp_segment segment = {&line->stream->hooks, &layers, flow->table_key, .origin = flow->origin};
    if (UNLIKELY(!layers_peel_quickly(packet, &layers) ||
                 !is_on_time(decoder, line, packet, packet->data + packet->length - layers.ip - layers.ip_length,
                             &segment.time_ns)))
        return false;
    decoder_take_segment(decoder, line, packet, flow->arrival_flags, &segment);
    end_packet(decoder, line->stream->hooks.counters, packet, segment.time_ns);
    return true;
}

void decoder_feed(struct decoder *decoder, const struct packet *packets, size_t count)
{
    for (const struct packet *packet = packets, *end = packets + count; packet < end;
         packet++, decoder->totals.packets.received++) {
        for (size_t line = 0; line < 3; line++)
            __builtin_prefetch(packet->data + decoder->read_ahead_bytes + 64 * line);
        struct flow_key key;
        const uint8_t *ip = flow_key_read(packet, &key);
        const struct known_flow *flow = LIKELY(ip) ? known_flows_place(&decoder->flows, &key) : NULL;
        if (UNLIKELY(!ip || !flow_key_equals(&flow->key, &key)))
            take_the_long_way(decoder, NULL, packet);
        else if (LIKELY(flow->kind == FLOW_SKIMMED)
                     ? !take_skimmed(decoder, flow, packet, ip)
                     : flow->kind != FLOW_SEGMENTS || !take_segment(decoder, flow, packet))
            take_the_long_way(decoder, flow, packet);
    }
    event_batch_clear(&decoder->unwanted);
}
