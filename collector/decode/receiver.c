#include "collector/decode/receiver_state.h"
#include "collector/decode/tap_time.h"

static uint16_t learn_origin(struct receiver *receiver, const struct received_line *line, const struct packet *packet)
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
    stream->heard_reach_ns = heard_reach_ns(stream->settings);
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
    receiver->is_minor = false;
    receiver->reception.progress_ns = receiver->time.progress_ns;
}

/* For a packet whose time is of the present clock. Returns whether it reaches a checkpoint. */
static inline bool see_wire_time(struct receiver *receiver, struct received_stream *stream, int64_t time_ns,
                                 int64_t captured_ns)
{
    hear(receiver, stream, receiver->latest_ns = time_ns);
    return receiver_advance(receiver, event_time_see_wire(&receiver->time, time_ns, captured_ns));
}

static void see_wire(struct receiver *receiver, struct received_line *line, const struct packet *packet,
                     struct arrival *arrival, bool is_shedding)
{
    const int64_t time_ns = arrival->time_ns;
    if (!arrival->origin)
        arrival->origin = line->origins[packet->source][packet->stamp] = learn_origin(receiver, line, packet);
    if (time_ns == TIME_LIMIT) {
        arrival->flags |= ARRIVAL_UNTIMED;
        receiver_note_drop(receiver, receiver->time.wire_ns, receiver->time.wire_ns, 1);
        return;
    }
    if (is_shedding)
        receiver_note_drop(receiver, time_ns, time_ns, 1);
    else if (receiver->waited_ns && arrival->flags & ARRIVAL_COARSE)
        receiver_note_drop(receiver, time_ns - receiver->waited_ns - DROP_MARGIN_NS, time_ns, 1);
    if (event_time_has_stepped_back(&receiver->time, time_ns, time_ns))
        end_clock(receiver);
    else
        see_wire_time(receiver, line->stream, time_ns, packet->time_ns);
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

/* Leaves the arrival with its first datagram. The rest gets the headers that it would have had on the wire. */
static void cut_joined(struct receiver *receiver, struct received_line *line, struct arrival *arrival, uint32_t length)
{
    struct joined_rest *rest = ARRAY_PUSH(receiver->joined_rests);
    *rest = (struct joined_rest){line, *arrival};
    rest->arrival.layers.payload += length;
    rest->arrival.layers.payload_length -= length;
    rest->arrival.layers.ip_length -= length;
    rest->arrival.wire_bytes -= length;
    arrival->layers.payload_length = length;
    arrival->layers.payload_missing = 0;
    arrival->layers.ip_length -= rest->arrival.layers.payload_length;
    arrival->wire_bytes -= rest->arrival.layers.payload_length + rest->arrival.layers.payload_missing;
}

/* Returns its run. */
static uint64_t see_tap(struct receiver *receiver, struct received_line *line, const struct packet *packet,
                        struct arrival *arrival, bool is_shedding)
{
    struct received_stream *stream = line->stream;
    const struct layers *layers = &arrival->layers;
    arrival->now_ns = max_ns(receiver->latest_ns, receiver->time.progress_ns);
    arrival->heard_ns = arrival->now_ns;
    arrival->lead = LEAD_NONE;
    const bool is_live = packet->stamp != STAMP_FILE;
    const struct tap_capture capture = {(uint64_t)packet->time_ns < TIME_LIMIT ? packet->time_ns : TIME_NONE, is_live,
                                        is_live && receiver->wire_has_capture_time};
    if (arrival->time_ns == TIME_LIMIT) {
        arrival->flags |= ARRIVAL_UNTIMED;
        arrival->time_ns = max_ns(receiver->time.progress_ns, 0);
    }
    struct tap_outline outline;
    if (!tap_outline_read(receiver->options.streams, stream->settings, layers->payload, layers->payload_length,
                          &outline))
        return 0;
    if (UNLIKELY(outline.length < layers->payload_length))
        cut_joined(receiver, line, arrival, outline.length);
    const bool has_marks = outline.last_ns != TIME_NONE;
    const struct tap_timing timing = event_time_see_tap(&receiver->time, &outline, capture);
    const int64_t last_ns = has_marks ? min_ns(outline.last_ns, timing.heard_ns ?: TIME_LIMIT) : arrival->now_ns;
    arrival->heard_ns = timing.heard_ns;
    arrival->lead = timing.lead;
    if (UNLIKELY(is_shedding))
        receiver_note_drop(receiver,
                           has_marks ? max_ns(min_ns(outline.first_ns, last_ns), receiver->time.watermark_ns) : last_ns,
                           max_ns(last_ns, arrival->now_ns), 1);
    if (timing.has_stepped_back) {
        end_clock(receiver);
        return outline.run;
    }
    receiver->latest_ns = last_ns;
    hear_tap(receiver, stream, arrival->time_ns, has_marks);
    receiver_advance(receiver, timing.progress_ns);
    return outline.run;
}

size_t channel_agent(const struct stream_traits *traits, size_t stream, size_t channel, size_t agent_count,
                     bool second_agent_has_tcp)
{
    if (second_agent_has_tcp)
        return traits->spans_connections;
    return (stream + (traits->spans_connections ? 0 : channel)) % agent_count;
}

/* `agent_count` if it goes by the share. */
static inline size_t fixed_agent(const struct received_stream *stream, uint32_t index, bool is_segment,
                                 const struct receiver_options *options)
{
    if (options->second_agent_has_tcp)
        return is_segment || stream->traits.spans_connections;
    const bool is_whole = (is_segment ? stream->segment_spread : stream->datagram_spread) == SPREAD_BY_STREAM;
    return is_whole ? index % (uint32_t)options->agent_count : options->agent_count;
}

size_t receiver_agent_of(const struct receiver *receiver, size_t stream, bool of_segments, uint16_t share)
{
    const size_t count = receiver->options.agent_count;
    const size_t agent = fixed_agent(&receiver->streams[stream], stream, of_segments, &receiver->options);
    return agent < count ? agent : share * count >> 16;
}

static inline size_t choose_agent(const struct received_stream *stream, const struct arrival *arrival, uint64_t run,
                                  const struct receiver_options *options)
{
    const size_t agent_count = options->agent_count;
    const struct layers *layers = &arrival->layers;
    const bool is_segment = layers->ip_protocol == IPPROTO_TCP && !stream->traits.per_packet;
    if (arrival->channel != NO_CHANNEL)
        return channel_agent(&stream->traits, arrival->stream, arrival->channel, agent_count,
                             options->second_agent_has_tcp);
    const size_t agent = fixed_agent(stream, arrival->stream, is_segment, options);
    if (agent < agent_count)
        return agent;
    const uint64_t key = stream->datagram_spread == SPREAD_BY_RUN ? run
                         : is_segment                             ? connection_key(layers)
                                                                  : layers_destination_key(layers);
    return agent_share(key) * agent_count >> 16;
}

static void copy_arrival(const struct arrival *arrival, struct arrivals *to)
{
    const size_t length = arrival->layers.ip_length;
    prefetch_write_ahead(memcpy(ARRAY_PUSH(to->list), arrival, sizeof *arrival), sizeof *arrival);
    prefetch_write_ahead(memcpy(buffer_extend(&to->bytes, length), arrival->layers.ip, length), length);
}

/* For a payload that does not follow its headers. */
static void copy_arrival_apart(const struct arrival *arrival, struct arrivals *to)
{
    const struct layers *layers = &arrival->layers;
    const size_t header_bytes = layers->ip_length - layers->payload_length;
    struct arrival *copy = memcpy(ARRAY_PUSH(to->list), arrival, sizeof *arrival);
    copy->layers.payload = layers->ip + header_bytes;
    buffer_append(&to->bytes, layers->ip, header_bytes);
    buffer_append(&to->bytes, layers->payload, layers->payload_length);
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
    const int64_t stamped_ns =
        line->stamps.kind ? stamp_read_time(receiver->stamps, &line->stamps, packet, layers) : packet->time_ns;
    uint64_t time_ns = (uint64_t)stamped_ns + (uint64_t)line->offset_ns;
    return LIKELY(((uint64_t)stamped_ns | time_ns) < TIME_LIMIT) ? (int64_t)time_ns : TIME_LIMIT;
}

/* What one call of receiver_take is given. */
struct intake {
    struct receiver *receiver;
    struct arrivals *to;
    bool is_shedding;
    bool takes_rests; /* of a packet with several tap datagrams */
};

/* The arrival has its layers. */
static inline __attribute__((always_inline)) struct received_line *begin_arrival(struct receiver *receiver,
                                                                                 struct selector_match match,
                                                                                 const struct packet *packet,
                                                                                 struct arrival *arrival)
{
    struct received_line *line = &receiver->lines.items[match.selector];
    arrival->time_ns = packet_time(receiver, line, packet, &arrival->layers);
    arrival->watermark_ns = receiver->time.watermark_ns;
    arrival->packet = receiver->reception.packets.received;
    arrival->wire_bytes = packet->wire_length;
    arrival->stream = line->stream_index;
    arrival->channel = match.channel;
    arrival->origin = line->origins[packet->source][packet->stamp];
    arrival->line = line->index;
    arrival->flags = UNLIKELY(packet->stamp == STAMP_POLL) && !line->stamps.kind ? ARRIVAL_COARSE : 0;
    return line;
}

/* Returns whether the arrival stays with the receiver's own agent. */
static inline __attribute__((always_inline)) bool
send_arrival(const struct intake intake, const struct received_stream *stream, struct arrival *arrival, uint64_t run)
{
    const struct receiver_options *options = &intake.receiver->options;
    const size_t agent = options->agent_count > 1 ? choose_agent(stream, arrival, run, options) : 0;
    if (agent == options->own_agent) {
        arrival->flags |= intake.is_shedding ? ARRIVAL_SHED : 0;
        return true;
    }
    if (intake.is_shedding) {
        intake.receiver->reception.packets.shed_packets += intake.receiver->after_last_shed != arrival->packet + 1;
        intake.receiver->after_last_shed = arrival->packet + 1;
    } else if (intake.takes_rests) {
        copy_arrival_apart(arrival, &intake.to[agent]);
    } else {
        copy_arrival(arrival, &intake.to[agent]);
    }
    return false;
}

/* Whatever is unusual about an arrival that has been begun. Returns whether it stays with the own agent. */
static __attribute__((noinline)) bool finish_arrival(const struct intake *intake, struct received_line *line,
                                                     const struct packet *packet, struct arrival *arrival)
{
    struct received_stream *stream = line->stream;
    const uint8_t protocol = arrival->layers.ip_protocol;
    uint64_t run = 0;
    if (protocol != IPPROTO_UDP && protocol != line->other_protocol && !stream->traits.per_packet)
        arrival->flags |= ARRIVAL_WRONG_TRANSPORT;
    else if (stream->datagram_spread == SPREAD_BY_RUN)
        run = see_tap(intake->receiver, line, packet, arrival, intake->is_shedding);
    else
        see_wire(intake->receiver, line, packet, arrival, intake->is_shedding);
    return send_arrival(*intake, stream, arrival, run);
}

/* For a packet whose layers are in the own agent's next arrival. Returns how many stay there. */
static __attribute__((noinline)) size_t take_matches(const struct intake *intake, const struct packet *packet,
                                                     struct arrival *arrival)
{
    struct receiver *receiver = intake->receiver;
    const struct selector_matches taken = classifier_match(receiver->classifier, packet, &arrival->layers);
    receiver->unselected += !taken.count;
    receiver->reception.packets.unmatched += !taken.count;
    const struct layers layers = arrival->layers; /* a tap stream may cut its own short */
    size_t kept = 0;
    for (size_t i = 0; i < taken.count; i++) {
        arrival[kept].layers = layers;
        struct received_line *line = begin_arrival(receiver, taken.items[i], packet, arrival + kept);
        kept += finish_arrival(intake, line, packet, arrival + kept);
    }
    return kept;
}

static inline bool must_stop(const struct receiver *receiver)
{
    return receiver->is_at_checkpoint || receiver->joined_rests.count;
}

/* Each rest may leave another. */
static __attribute__((noinline)) void take_joined_rests(struct intake intake, const struct packet *packet,
                                                        struct arrivals *own)
{
    struct receiver *receiver = intake.receiver;
    intake.takes_rests = true;
    while (receiver->joined_rests.count && !receiver->reception.ends_clock) {
        struct joined_rest rest = receiver->joined_rests.items[--receiver->joined_rests.count];
        if (finish_arrival(&intake, rest.line, packet, &rest.arrival))
            *ARRAY_PUSH(own->list) = rest.arrival;
    }
    receiver->joined_rests.count = 0;
}

/*
 * Takes packets for as long as each is a plain frame of a known flow with one selector, up to a checkpoint. Returns the
 * first that it did not take. Not for shedding.
 */
static __attribute__((noinline)) const struct packet *take_known_flows(struct receiver *receiver,
                                                                       const struct intake *intake,
                                                                       const struct packet *packet,
                                                                       const struct packet *end, struct arrivals *own)
{
    struct arrival *arrival = own->list.items + own->list.count;
    for (; packet < end; packet++, receiver->reception.packets.received++) {
        const struct selector_match *match;
        if (UNLIKELY(!layers_peel_quickly(packet, &arrival->layers) ||
                     !(match = flow_only_match(receiver->flows, packet, &arrival->layers))))
            break;
        const uint8_t protocol = arrival->layers.ip_protocol;
        struct received_line *line = begin_arrival(receiver, *match, packet, arrival);
        if (LIKELY(arrival->origin && (protocol == IPPROTO_UDP || protocol == line->other_protocol) &&
                   arrival->time_ns != TIME_LIMIT && event_time_is_timely(&receiver->time, arrival->time_ns))) {
            if (UNLIKELY(see_wire_time(receiver, line->stream, arrival->time_ns, packet->time_ns)))
                end = packet;
            arrival += send_arrival((struct intake){receiver, intake->to}, line->stream, arrival, 0);
        } else {
            arrival += finish_arrival(intake, line, packet, arrival);
            end = must_stop(receiver) ? packet : end;
        }
    }
    own->list.count = arrival - own->list.items;
    return packet;
}

/* Until the old clock's last round has gone, there is nowhere to put the new one's packets. */
static size_t drop_all(struct receiver *receiver, size_t count)
{
    receiver->reception.packets.received += count;
    receiver->reception.packets.shed_packets += count;
    return count;
}

/* The packet that showed a clock's end belongs to the next clock, so the caller has to offer it again. */
static void give_back_last(struct receiver *receiver, struct arrivals *to)
{
    const uint64_t last = --receiver->reception.packets.received;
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
    const struct intake intake = {receiver, to, is_shedding};
    const bool was_at_checkpoint = receiver->is_at_checkpoint;
    receiver->is_at_checkpoint = false;
    /* Not after a checkpoint in mid-burst, or sparse traffic would be gone through again for each packet. */
    if (packets != receiver->untaken)
        flow_cache_prefetch(receiver->flows, packets, count);
    const struct packet *packet = packets, *end = packets + count, *reassembled = NULL;
    for (; packet < end && !must_stop(receiver); packet++, counters->received++) {
        ARRAY_RESERVE(own->list, (end - packet) + receiver->lines.count);
        packet = is_shedding || receiver->waited_ns ? packet : take_known_flows(receiver, &intake, packet, end, own);
        if (packet == end || must_stop(receiver))
            break;
        struct arrival *arrival = own->list.items + own->list.count;
        if (!layers_peel(receiver->peeler, packet, &arrival->layers)) {
            receiver->unselected++;
            continue;
        }
        /* A packet that came in fragments lasts only until the next is peeled. */
        if ((uintptr_t)arrival->layers.ip - (uintptr_t)packet->data >= packet->length)
            end = (reassembled = packet) + 1;
        own->list.count += take_matches(&intake, packet, arrival);
    }
    if (UNLIKELY(receiver->joined_rests.count))
        take_joined_rests(intake, packet - 1, own);
    receiver->is_at_checkpoint |= was_at_checkpoint;
    if (UNLIKELY(receiver->reception.ends_clock) && packet - 1 != reassembled && !is_shedding) {
        give_back_last(receiver, to);
        packet--;
    }
    if (LIKELY(packet > packets)) {
        receiver->reception.first_packet_ns = receiver->reception.first_packet_ns ?: packets->time_ns;
        receiver->reception.last_packet_ns = packet[-1].time_ns;
    }
    receiver->untaken = packet;
    return packet - packets;
}
