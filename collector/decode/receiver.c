#include "collector/decode/receiver_state.h"
#include "collector/decode/tap_codec.h"

static __attribute__((noinline)) uint16_t learn_origin(struct receiver *receiver, const struct received_line *line,
                                                       const struct packet *packet)
{
    static const char *const stamp_names[] = {SWITCH_STAMP_NAMES};
    const struct stream_settings *settings = line->stream->settings;
    const struct source_clock *source = &receiver->clocks[packet->source];
    struct origin origin = {.coarse = packet->stamp == STAMP_POLL && !line->stamps.kind,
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
    return origin_table_add(receiver->options.origins, &origin, ORIGIN_FOR_EVER);
}

static __attribute__((noinline)) void begin_span(struct receiver *receiver, struct received_stream *stream,
                                                 int64_t time_ns)
{
    const uint16_t index = stream - receiver->streams;
    if (stream->heard_reach_ns)
        *ARRAY_PUSH(receiver->reception.heard) = stream->heard;
    else
        *ARRAY_PUSH(receiver->heard_streams) = index;
    stream->heard = (struct heard_span){time_ns, time_ns, receiver->time.progress_ns, index};
    stream->heard_reach_ns = (stream->settings->stale_after_ns ?: 60 * NS_PER_S) / 2 + 1;
}

static inline void hear(struct receiver *receiver, struct received_stream *stream, int64_t time_ns)
{
    if (UNLIKELY((uint64_t)time_ns - stream->heard.last_ns + stream->heard_reach_ns >= 2 * stream->heard_reach_ns)) {
        begin_span(receiver, stream, time_ns);
        return;
    }
    stream->heard.last_ns = max_ns(stream->heard.last_ns, time_ns);
    stream->heard.repeated = true;
}

static void end_clock(struct receiver *receiver)
{
    receiver->reception.ends_clock = receiver->is_at_checkpoint = true;
    receiver->reception.progress_ns = receiver->time.progress_ns;
}

static inline void see_wire(struct receiver *receiver, struct received_line *line, const struct packet *packet,
                            struct arrival *arrival)
{
    const int64_t time_ns = arrival->time_ns;
    uint16_t *origin = &line->origins[packet->source][packet->stamp];
    if (UNLIKELY(!*origin))
        *origin = learn_origin(receiver, line, packet);
    arrival->origin = *origin;
    if (UNLIKELY(time_ns == TIME_LIMIT)) {
        arrival->flags |= ARRIVAL_UNTIMED;
        receiver_note_drop(receiver, receiver->time.wire_ns, receiver->time.wire_ns, 1);
        return;
    }
    if (UNLIKELY(event_time_has_stepped_back(&receiver->time, time_ns, time_ns))) {
        end_clock(receiver);
        return;
    }
    hear(receiver, line->stream, receiver->latest_ns = time_ns);
    receiver_advance(receiver, event_time_see_wire(&receiver->time, time_ns, packet->time_ns));
}

/* A heartbeat moves no event time, so in a capture of taps alone only the packets' spacing shows that time passes. */
static void hear_tap(struct receiver *receiver, struct received_stream *stream, int64_t packet_ns, bool has_marks)
{
    const int64_t gap_ns = packet_ns - stream->last_packet_ns;
    int64_t heard_ns = max_ns(receiver->latest_ns, receiver->time.progress_ns);
    stream->last_packet_ns = packet_ns;
    if (!has_marks && stream->heard.last_ns && gap_ns >= 0 &&
        gap_ns <= (stream->settings->stale_after_ns ?: TIME_LIMIT))
        heard_ns = max_ns(heard_ns, min_ns(stream->heard.last_ns + gap_ns, TIME_LIMIT - 1));
    if (receiver->latest_ns)
        hear(receiver, stream, heard_ns);
}

/* Returns its run. */
static __attribute__((noinline)) uint64_t see_tap(struct receiver *receiver, struct received_stream *stream,
                                                  const struct packet *packet, struct arrival *arrival,
                                                  bool is_shedding)
{
    const struct layers *layers = &arrival->layers;
    arrival->now_ns = max_ns(receiver->latest_ns, receiver->time.progress_ns);
    arrival->origin = ORIGIN_UNKNOWN;
    if (arrival->time_ns == TIME_LIMIT) {
        arrival->flags |= ARRIVAL_UNTIMED;
        arrival->time_ns = max_ns(receiver->time.progress_ns, 0);
    }
    struct tap_outline outline;
    if (!tap_outline_read(receiver->options.streams, stream->settings, layers->payload, layers->payload_length,
                          &outline))
        return 0;
    const bool has_marks = outline.last_ns != TIME_NONE;
    if (UNLIKELY(is_shedding))
        receiver_note_drop(receiver,
                           has_marks ? max_ns(outline.first_ns, receiver->time.watermark_ns) : arrival->now_ns,
                           has_marks ? outline.last_ns : arrival->now_ns, 1);
    if (has_marks && event_time_has_stepped_back(&receiver->time, outline.witness_ns, packet->time_ns)) {
        end_clock(receiver);
        return outline.run;
    }
    receiver->latest_ns = has_marks ? outline.last_ns : arrival->now_ns;
    hear_tap(receiver, stream, arrival->time_ns, has_marks);
    if (has_marks)
        receiver_advance(receiver, event_time_see_mark(&receiver->time, outline.witness_ns, packet->time_ns));
    return outline.run;
}

size_t channel_agent(const struct stream_traits *traits, size_t stream, size_t channel, size_t agent_count)
{
    return (stream + (traits->spans_connections ? 0 : channel)) % agent_count;
}

static size_t choose_agent(const struct received_stream *stream, const struct arrival *arrival, uint64_t run,
                           size_t agent_count)
{
    const struct layers *layers = &arrival->layers;
    const bool is_segment = layers->ip_protocol == IPPROTO_TCP && !stream->traits.per_packet;
    if (arrival->channel != NO_CHANNEL)
        return channel_agent(&stream->traits, arrival->stream, arrival->channel, agent_count);
    if ((is_segment ? stream->segment_spread : stream->datagram_spread) == SPREAD_BY_STREAM)
        return (uint32_t)arrival->stream % (uint32_t)agent_count;
    /* A connection's hash is the same in both directions. */
    const uint8_t *ends = layers->addresses + layers->address_bytes - 4;
    uint64_t key = stream->datagram_spread == SPREAD_BY_RUN ? run
                   : is_segment ? (uint64_t)(load_le32(ends) ^ load_le32(ends + layers->address_bytes)) << 16 |
                                      (layers->source_port ^ layers->destination_port)
                                : layers_destination_key(layers);
    return (key * UINT64_C(0x9E3779B97F4A7C15) >> 32) * agent_count >> 32;
}

static void copy_arrival(const struct arrival *arrival, struct arrivals *to)
{
    *ARRAY_PUSH(to->list) = *arrival;
    memcpy(buffer_extend(&to->bytes, arrival->layers.ip_length), arrival->layers.ip, arrival->layers.ip_length);
}

void arrivals_find_bytes(struct arrivals *arrivals)
{
    const uint8_t *ip = arrivals->bytes.data;
    for (size_t i = 0; i < arrivals->list.count; i++) {
        struct layers *layers = &arrivals->list.items[i].layers;
        layers->addresses = ip + (layers->addresses - layers->ip);
        layers->transport = ip + (layers->transport - layers->ip);
        layers->payload = ip + (layers->payload - layers->ip);
        layers->wrapping = NULL;
        layers->ip = ip;
        ip += layers->ip_length;
    }
}

static inline int64_t packet_time(struct receiver *receiver, const struct received_line *line,
                                  const struct packet *packet, const struct layers *layers)
{
    int64_t stamped_ns = packet->time_ns;
    if (line->stamps.kind) {
        struct stamp_reading reading;
        stamped_ns =
            stamp_read(receiver->stamps, &line->stamps, packet, layers, &reading) ? reading.time_ns : TIME_NONE;
    }
    uint64_t time_ns = (uint64_t)stamped_ns + (uint64_t)line->offset_ns;
    return LIKELY(((uint64_t)stamped_ns | time_ns) < TIME_LIMIT) ? (int64_t)time_ns : TIME_LIMIT;
}

/* `arrival` is the next of the own agent's, and has its layers. Returns whether it stays there. */
static inline bool take_selection(struct receiver *receiver, struct selector_match selection,
                                  const struct packet *packet, struct arrival *arrival, struct arrivals *to,
                                  bool is_shedding)
{
    struct received_line *line = &receiver->lines.items[selection.selector];
    struct received_stream *stream = line->stream;
    const struct layers *layers = &arrival->layers;
    arrival->time_ns = packet_time(receiver, line, packet, layers);
    arrival->watermark_ns = receiver->time.watermark_ns;
    arrival->packet = receiver->reception.packets.received;
    arrival->wire_bytes = packet->wire_length;
    arrival->stream = line->stream_index;
    arrival->channel = selection.channel;
    arrival->line = line->index;
    arrival->flags = UNLIKELY(packet->stamp == STAMP_POLL) && !line->stamps.kind ? ARRIVAL_COARSE : 0;
    uint64_t run = 0;
    if (layers->ip_protocol != IPPROTO_UDP && !stream->traits.per_packet &&
        UNLIKELY(layers->ip_protocol != IPPROTO_TCP || !stream->traits.runs_on_tcp)) {
        arrival->flags |= ARRIVAL_WRONG_TRANSPORT;
    } else if (stream->datagram_spread == SPREAD_BY_RUN) {
        run = see_tap(receiver, stream, packet, arrival, is_shedding);
    } else {
        if (UNLIKELY(is_shedding) && arrival->time_ns != TIME_LIMIT)
            receiver_note_drop(receiver, arrival->time_ns, arrival->time_ns, 1);
        see_wire(receiver, line, packet, arrival);
    }
    const size_t agent_count = receiver->options.agent_count;
    const size_t agent = agent_count > 1 ? choose_agent(stream, arrival, run, agent_count) : 0;
    if (agent == receiver->options.own_agent) {
        if (UNLIKELY(is_shedding))
            arrival->flags |= ARRIVAL_SHED;
        return true;
    }
    if (UNLIKELY(is_shedding))
        receiver->reception.packets.shed_packets++;
    else
        copy_arrival(arrival, &to[agent]);
    return false;
}

/* Until the old clock's last round has gone, there is nowhere to put the new one's packets. */
static size_t drop_all(struct receiver *receiver, size_t count)
{
    receiver->reception.packets.received += count;
    receiver->reception.packets.matched += count;
    receiver->reception.packets.shed_packets += count;
    return count;
}

/* The packet that showed a clock's end belongs to the next clock, so the caller has to offer it again. */
static void give_back_last(struct receiver *receiver, struct arrivals *to)
{
    const uint64_t last = --receiver->reception.packets.received;
    receiver->reception.packets.matched--;
    for (size_t agent = 0; agent < receiver->options.agent_count; agent++) {
        struct arrivals *given = &to[agent];
        while (given->list.count && given->list.items[given->list.count - 1].packet == last) {
            const size_t copied = given->list.items[--given->list.count].layers.ip_length;
            given->bytes.length -= agent == receiver->options.own_agent ? 0 : copied;
        }
    }
}

size_t receiver_take(struct receiver *receiver, const struct packet *packets, size_t count, struct arrivals *to,
                     bool is_shedding)
{
    if (UNLIKELY(receiver->reception.ends_clock))
        return drop_all(receiver, count);
    const size_t own_agent = receiver->options.own_agent;
    struct arrivals *own = own_agent < receiver->options.agent_count ? &to[own_agent] : &receiver->unowned;
    struct packet_counters *counters = &receiver->reception.packets;
    const bool was_at_checkpoint = receiver->is_at_checkpoint;
    receiver->is_at_checkpoint = false;
    ARRAY_RESERVE(own->list, count + receiver->lines.count);
    struct arrival *arrival = own->list.items + own->list.count;
    const struct arrival *last = arrival + count;
    const struct packet *packet = packets, *end = packets + count, *reassembled = NULL;
    for (; packet < end && !receiver->is_at_checkpoint; packet++, counters->received++) {
        if (UNLIKELY(!layers_peel_quickly(packet, &arrival->layers))) {
            if (!layers_peel_slowly(receiver->peeler, packet, &arrival->layers))
                continue;
            /* A packet that came in fragments lasts only until the next is peeled. */
            if ((uintptr_t)arrival->layers.ip - (uintptr_t)packet->data >= packet->length)
                end = (reassembled = packet) + 1;
        }
        const struct selector_matches taken = classifier_match(receiver->classifier, packet, &arrival->layers);
        if (UNLIKELY(!taken.count)) {
            counters->unmatched++;
            continue;
        }
        counters->matched++;
        for (size_t i = 0;;) {
            const bool stays = take_selection(receiver, taken.items[i], packet, arrival, to, is_shedding);
            arrival += stays;
            if (LIKELY(++i == taken.count))
                break;
            if (stays)
                arrival->layers = arrival[-1].layers;
            end = arrival + (end - packet) > last ? packet + 1 : end;
        }
    }
    own->list.count = arrival - own->list.items;
    receiver->is_at_checkpoint |= was_at_checkpoint;
    if (UNLIKELY(receiver->reception.ends_clock) && packet - 1 != reassembled && !is_shedding) {
        give_back_last(receiver, to);
        packet--;
    }
    return packet - packets;
}
