#include "base/clock.h"
#include "correlate/agent_state.h"
#include "correlate/feeds/in_order.h"

/* While its events are shed, an agent still finds things, but it has nowhere to send them. */
enum { MOST_FINDINGS_WHILE_SHEDDING = 1 << 16, PACKET_ORDER_SHIFT = EVENT_ORDER_SHIFT + 8 };

void agent_flush(struct agent *agent)
{
    struct message_batch *batch = &agent->batch;
    for (size_t i = 0; batch->count && i < batch->stream->matchers.count; i++)
        step_matcher_run(batch->stream->matchers.items[i], batch->messages, batch->count, &agent->output->events);
    batch->count = batch->unit_count = 0;
}

/* The batch's next unit, whose messages go to the batch's end. It is not in the batch until commit_unit. */
static inline struct unit *next_unit(struct agent *agent, struct agent_stream *stream)
{
    struct message_batch *batch = &agent->batch;
    if (UNLIKELY(batch->stream != stream || batch->unit_count == BATCH_UNITS || batch->count >= BATCH_MESSAGES)) {
        agent_flush(agent);
        batch->stream = stream;
    }
    struct unit *unit = &batch->units[batch->unit_count];
    unit->messages = batch->messages + batch->count;
    return unit;
}

static inline void commit_unit(struct message_batch *batch, size_t count)
{
    batch->unit_count++;
    batch->count += count;
}

static inline void begin_unit(struct unit *unit, const uint8_t *data, uint32_t length, int64_t time_ns, uint64_t packet,
                              uint16_t origin)
{
    unit->data = data;
    unit->length = length;
    unit->time_ns = time_ns;
    unit->details = packet << PACKET_ORDER_SHIFT | (uint64_t)origin << EVENT_ORIGIN_SHIFT;
    unit->count = 0;
    unit->numbering = NUMBERING_NONE;
    unit->session = unit->first = 0;
    unit->malformed = WELL_FORMED;
    unit->message_flags = 0;
}

static void set_route(struct agent *agent, struct unit *unit, const struct ip_endpoint *source,
                      const struct ip_endpoint *destination, const struct channel *channel)
{
    struct message_route *route = &agent->batch.routes[unit - agent->batch.units];
    *route = (struct message_route){*source, *destination, agent->batch.stream->feed->settings->name,
                                    channel && *channel->name ? channel->name : NULL};
    unit->route = route;
}

/* Counts what is wrong with a unit that has been split. Returns whether any of its messages is resent. */
static __attribute__((noinline)) bool count_faults(struct stream_counters *counters, const struct unit *unit,
                                                   const struct copy_verdict *verdict)
{
    counters->malformed_short += unit->malformed == MALFORMED_SHORT;
    counters->malformed_header += unit->malformed == MALFORMED_HEADER;
    counters->malformed_length += unit->malformed == MALFORMED_LENGTH;
    counters->malformed_checksum += unit->malformed == MALFORMED_CHECKSUM;
    for (const struct message *message = unit->messages; message < unit->messages + unit->count; message++) {
        verdict += verdict->end == (size_t)(message - unit->messages);
        counters->unknown_types += message->flags & MESSAGE_UNKNOWN_TYPE && verdict->kind == COPY_NONE;
        counters->fix_evicted_sessions += !!(message->flags & MESSAGE_EVICTED_SESSION);
        counters->fix_unjudged_resends += !!(message->flags & MESSAGE_UNJUDGED_RESEND);
    }
    return unit->message_flags & MESSAGE_RESENT;
}

static inline bool check_unit(struct stream_counters *counters, const struct unit *unit,
                              const struct copy_verdict *verdicts)
{
    return UNLIKELY(unit->malformed || unit->message_flags) && count_faults(counters, unit, verdicts);
}

/* Adds the messages [first, end) of a unit that is not in the batch, but for resent ones. Returns how many. */
static size_t add_messages(struct agent *agent, struct agent_stream *stream, const struct unit *from, size_t first,
                           size_t end, uint16_t flags)
{
    struct unit *unit = next_unit(agent, stream);
    struct message *messages = unit->messages;
    *unit = *from;
    unit->messages = messages;
    unit->details += ((uint64_t)first << EVENT_ORDER_SHIFT) + flags;
    if (from->route)
        unit->route = memcpy(&agent->batch.routes[unit - agent->batch.units], from->route, sizeof *from->route);
    size_t count = 0;
    for (const struct message *message = from->messages + first; message < from->messages + end; message++) {
        messages[count] = *message;
        messages[count].unit = unit;
        count += !(message->flags & MESSAGE_RESENT);
    }
    commit_unit(&agent->batch, count);
    return count;
}

/* The events that the original gave are made again, to take them back, and then with the earlier time. */
static void replace_messages(struct agent *agent, struct agent_stream *stream, const struct unit *copy, size_t first,
                             const struct copy_verdict *verdict)
{
    if (copy->time_ns < max_ns(copy->watermark_ns, agent->watermark_ns))
        return;
    struct unit original = *copy;
    original.time_ns = verdict->original_ns;
    if (copy->route && verdict->original_channel)
        original.route =
            route_log_find(&verdict->original_channel->routes, verdict->original_line, original.time_ns) ?: copy->route;
    add_messages(agent, stream, &original, first, verdict->end, EVENT_RETRACTED);
    add_messages(agent, stream, copy, first, verdict->end, EVENT_REPLACING);
}

/* For the batch's next unit, when not all of it is simply new. Returns how many of its messages are no copies. */
static __attribute__((noinline)) size_t add_by_verdicts(struct agent *agent, struct agent_stream *stream,
                                                        const struct unit *next, const struct copy_verdict *verdicts,
                                                        bool is_shed)
{
    struct unit unit = *next;
    const struct message_route route = unit.route ? *unit.route : (struct message_route){0};
    unit.route = unit.route ? &route : NULL;
    unit.messages = memcpy(agent->spare_messages, unit.messages, unit.count * sizeof *unit.messages);
    size_t fresh = 0;
    for (size_t first = 0; first < unit.count; first = verdicts++->end) {
        for (size_t i = first; verdicts->kind == COPY_NONE && i < verdicts->end; i++)
            fresh += !(unit.messages[i].flags & MESSAGE_RESENT);
        if (verdicts->kind == COPY_NONE && !is_shed)
            add_messages(agent, stream, &unit, first, verdicts->end, 0);
        else if (verdicts->kind == COPY_EARLIER && !is_shed)
            replace_messages(agent, stream, &unit, first, verdicts);
    }
    return fresh;
}

static void show_unit(const struct agent *agent, const struct agent_stream *stream, struct decoded decoded)
{
    decoded.stream = stream->hooks.stream;
    decoded.codec = stream->hooks.codec;
    agent->visit(agent->visit_context, &decoded);
}

static void show_datagram(const struct agent *agent, const struct agent_stream *stream, const struct arrival *arrival,
                          const struct unit *unit, const struct copy_verdict *verdicts)
{
    show_unit(agent, stream,
              (struct decoded){.line = arrival->line,
                               .unit = unit,
                               .first_packet = arrival->packet,
                               .last_packet = arrival->packet,
                               .flow = flow_hash(&arrival->layers, false),
                               .verdicts = verdicts});
}

static void take_frame(void *context, const struct reassembly *from, const struct tcp_frame *frame)
{
    struct agent_stream *stream = context;
    struct agent *agent = stream->agent;
    const struct arrival *segment = agent->segment;
    const bool timed = frame->showing.time_ns != TIME_LIMIT, is_copy = frame->copy_of_ns != TIME_NONE;
    struct unit *unit = next_unit(agent, stream);
    begin_unit(unit, frame->data, frame->length, timed ? frame->showing.time_ns : TIME_NONE, frame->showing.last_packet,
               from->origin);
    unit->details += segment ? (uint64_t)agent->segment_messages << EVENT_ORDER_SHIFT : 0;
    unit->layers = NULL;
    unit->flow = frame->state;
    unit->route = NULL;
    /* One that has waited behind a hole was on time when it came. */
    unit->watermark_ns = segment && segment->time_ns == unit->time_ns ? segment->watermark_ns : agent->watermark_ns;
    if (stream->reads_routes)
        set_route(agent, unit, &from->source, &from->destination, NULL);
    stream->hooks.codec->split(stream->hooks.codec, unit);
    const struct copy_verdict verdict = {unit->count, is_copy ? COPY_EARLIER : COPY_NONE, from->line,
                                         frame->copy_of_ns};
    if (UNLIKELY(agent->visit))
        show_unit(agent, stream,
                  (struct decoded){.line = from->line,
                                   .unit = unit,
                                   .first_packet = frame->showing.first_packet,
                                   .last_packet = frame->showing.last_packet,
                                   .flow = from->flow,
                                   .verdicts = &verdict});
    if (UNLIKELY(!timed))
        return;
    const bool is_shed = segment && segment->flags & ARRIVAL_SHED;
    const size_t count = is_copy ? 0 : unit->count;
    size_t fresh = count;
    if (UNLIKELY(is_copy || check_unit(stream->hooks.counters, unit, &verdict) || is_shed))
        fresh = add_by_verdicts(agent, stream, unit, &verdict, is_shed);
    else
        commit_unit(&agent->batch, count);
    stream->hooks.counters->decoded += count;
    *(is_shed ? &stream->feed->counters.shed : &stream->feed->counters.messages) += fresh;
    stream->feed->counters.copies += count - fresh;
    agent->segment_messages += fresh;
    /* Bytes that were held do not last. */
    if (!segment || (uintptr_t)frame->data - (uintptr_t)segment->layers.payload >= segment->layers.payload_length)
        agent_flush(agent);
}

static void take_incident(void *context, struct incident incident)
{
    struct findings *findings = &((const struct agent_stream *)context)->agent->output->findings;
    *ARRAY_PUSH(findings->incidents) = incident;
    if (incident.kind == INCIDENT_MIRROR_LOSS)
        *ARRAY_PUSH(findings->losses) =
            (struct loss){incident.begin_ns, incident.end_ns, UINT64_MAX, REASON_MIRROR_LOSS, incident.stream};
}

static bool dropped_between(void *context, int64_t begin_ns, int64_t end_ns)
{
    return feed_dropped_between(((const struct agent_stream *)context)->feed->context, begin_ns, end_ns);
}

void agent_connect_stream(struct agent_stream *stream)
{
    stream->hooks.context = stream;
    stream->hooks.frame = take_frame;
    stream->hooks.incident = take_incident;
    stream->hooks.dropped_between = dropped_between;
}

/* Those that take a packet return how many messages it had, for its line's bursts. */

static uint32_t take_segment(struct agent *agent, struct agent_stream *stream, const struct arrival *arrival)
{
    const struct tcp_segment segment = {
        &stream->hooks,   &arrival->layers, tcp_direction_key(&arrival->layers, arrival->stream, false),
        arrival->time_ns, arrival->packet,  arrival->origin,
        arrival->line};
    agent->segment = arrival;
    agent->segment_messages = 0;
    agent->tcp_waiting_since_ns = tcp_table_feed(agent->tcp, &segment);
    agent->segment = NULL;
    return agent->segment_messages;
}

static void route_datagram(struct agent *agent, const struct arrival *arrival, struct unit *unit,
                           struct channel *channel)
{
    const struct ip_endpoint source = layers_endpoint(&arrival->layers, false);
    const struct ip_endpoint destination = layers_endpoint(&arrival->layers, true);
    set_route(agent, unit, &source, &destination, channel);
    if (channel && unit->time_ns != TIME_NONE && channel->feed->settings->has_lines)
        route_log_add(&channel->routes, arrival->line, unit->route, unit->time_ns, 2 * agent->options.lateness_ns);
}

static inline __attribute__((always_inline)) struct unit *
begin_datagram(struct agent *agent, struct agent_stream *stream, const struct arrival *arrival)
{
    struct unit *unit = next_unit(agent, stream);
    begin_unit(unit, arrival->layers.payload, arrival->layers.payload_length, arrival->time_ns, arrival->packet,
               arrival->origin);
    unit->layers = &arrival->layers;
    unit->flow = NULL;
    unit->route = NULL;
    unit->watermark_ns = arrival->watermark_ns;
    return unit;
}

/* Its messages give no events, but a visitor may show them. */
static void show_untimed(struct agent *agent, struct agent_stream *stream, const struct arrival *arrival)
{
    struct unit *unit = begin_datagram(agent, stream, arrival);
    unit->time_ns = TIME_NONE;
    stream->hooks.codec->split(stream->hooks.codec, unit);
    route_datagram(agent, arrival, unit, NULL);
    show_datagram(agent, stream, arrival, unit, &(struct copy_verdict){UINT64_MAX, COPY_NONE});
}

/* `split` is the batch's next unit, if the datagram has been split into it; else NULL. */
static __attribute__((noinline)) uint32_t judge_datagram(struct agent *agent, struct agent_stream *stream,
                                                         const struct arrival *arrival, struct channel *channel,
                                                         struct unit *split)
{
    const bool is_tap = stream->feed->settings->is_tap;
    struct unit *unit = split ?: begin_datagram(agent, stream, arrival);
    struct datagram datagram = {arrival, stream->feed, stream->hooks.codec, unit, split != NULL, channel};
    if (UNLIKELY(arrival->flags & ARRIVAL_UNTIMED))
        unit->time_ns = TIME_NONE;
    if (UNLIKELY(agent->visit))
        datagram_split(&datagram);
    arbiter_judge(&agent->arbiter, &datagram);
    const struct copy_verdict *verdicts = agent->arbiter.verdicts.items;
    const bool is_alike = agent->arbiter.verdicts.count == 1;
    size_t fresh = 0;
    if (!is_alike || verdicts->kind != COPY_LATER)
        datagram_split(&datagram);
    if (datagram.is_split) {
        if (UNLIKELY(stream->reads_routes))
            route_datagram(agent, arrival, unit, datagram.channel);
        if (UNLIKELY(agent->visit))
            show_datagram(agent, stream, arrival, unit, verdicts);
        if (UNLIKELY(!unit->count && !unit->malformed))
            stream->feed->counters.heartbeats++;
        const bool is_shed = arrival->flags & ARRIVAL_SHED;
        if (LIKELY(!check_unit(stream->hooks.counters, unit, verdicts) && is_alike && verdicts->kind == COPY_NONE &&
                   !is_shed))
            commit_unit(&agent->batch, fresh = unit->count);
        else if (!is_alike || verdicts->kind != COPY_LATER)
            fresh = add_by_verdicts(agent, stream, unit, verdicts, is_shed);
        datagram.channel->counters.messages += fresh;
        *(is_shed ? &stream->feed->counters.shed : &stream->feed->counters.messages) += fresh;
    }
    CHANNEL_COUNT(datagram.channel, copies, datagram.messages - fresh);
    stream->hooks.counters->decoded += datagram.messages;
    if (is_tap) {
        stream->hooks.counters->bad_timestamps += tap_codec_findings(datagram.codec).bad_times;
        agent_flush(agent);
    }
    return datagram.messages;
}

/* For one that has a time and room for its events, with no visitor. */
static inline __attribute__((always_inline)) uint32_t take_datagram(struct agent *agent, struct agent_stream *stream,
                                                                    const struct arrival *arrival)
{
    struct feed *feed = stream->feed;
    struct codec *codec = stream->hooks.codec;
    struct channel *channel = arbiter_find_channel(&agent->arbiter, feed, arrival, stream->has_channels);
    const size_t line = arrival->line;
    struct sequence *sequence = channel->sequence;
    struct unit *unit = NULL;
    if (LIKELY(sequence) && in_order_is_behind(sequence, line)) {
        struct unit_number header;
        const uint32_t bytes = arrival->layers.payload_length;
        const uint32_t copies = LIKELY(codec->number && codec->number(codec, arrival->layers.payload, bytes, &header))
                                    ? in_order_take_copy(sequence, channel, line, header, bytes, arrival->time_ns)
                                    : 0;
        if (LIKELY(copies)) {
            CHANNEL_COUNT(channel, copies, copies);
            stream->hooks.counters->decoded += copies;
            return copies;
        }
    } else if (LIKELY(sequence)) {
        unit = begin_datagram(agent, stream, arrival);
        codec->split(codec, unit);
        if (LIKELY(!unit->message_flags && in_order_take_next(sequence, channel, line, unit))) {
            if (UNLIKELY(stream->reads_routes))
                route_datagram(agent, arrival, unit, channel);
            commit_unit(&agent->batch, unit->count);
            CHANNEL_COUNT(channel, messages, unit->count);
            stream->hooks.counters->decoded += unit->count;
            return unit->count;
        }
    }
    return judge_datagram(agent, stream, arrival, channel, unit);
}

static void send_bursts(struct agent *agent, const struct agent_stream *stream)
{
    for (size_t line = 0; line < stream->feed->settings->line_count; line++) {
        const size_t words = (agent->burst_ends[line] - agent->bursts[line]) * BURST_ENTRY_WORDS;
        agent->burst_ends[line] = agent->bursts[line];
        if (!words || !agent->options.shard_count)
            continue;
        const uint32_t meter = stream->first_line + line;
        struct event_list *list = &agent->output->events.lists[meter % (uint32_t)agent->options.shard_count];
        ARRAY_RESERVE(list->words, 1 + words + MAX_EVENT_WORDS);
        list->words.items[list->words.count] = event_run_head(agent->options.first_burst_route + meter, words);
        memcpy(list->words.items + list->words.count + 1, agent->bursts[line], words * sizeof(uint64_t));
        list->words.count += 1 + words;
    }
}

/* Counts what is odd about a packet. Returns whether it can be decoded all the same. */
static __attribute__((noinline)) bool count_oddities(struct agent_stream *stream, const struct arrival *arrival)
{
    struct stream_counters *counters = stream->hooks.counters;
    const bool is_tap = stream->feed->settings->is_tap, is_readable = !(arrival->flags & ARRIVAL_WRONG_TRANSPORT);
    counters->snapped += arrival->layers.payload_missing != 0;
    counters->wrong_transport += !is_readable;
    counters->bad_timestamps += arrival->flags & ARRIVAL_UNTIMED && !is_tap;
    stream->coarse |= arrival->flags & ARRIVAL_COARSE && !is_tap && is_readable;
    struct findings *findings = &stream->agent->output->findings;
    if (arrival->flags & ARRIVAL_SHED && findings->incidents.count > MOST_FINDINGS_WHILE_SHEDDING) {
        stream->feed->counters.unlisted_incidents += findings->incidents.count - MOST_FINDINGS_WHILE_SHEDDING;
        findings->incidents.count = MOST_FINDINGS_WHILE_SHEDDING;
    }
    if (arrival->flags & ARRIVAL_SHED && findings->losses.count > MOST_FINDINGS_WHILE_SHEDDING)
        findings->losses.count = MOST_FINDINGS_WHILE_SHEDDING;
    return is_readable;
}

static inline void add_burst_entry(struct burst_entry **ends, const struct arrival *arrival, uint32_t messages)
{
    *ends[arrival->line]++ = (struct burst_entry){arrival->time_ns, burst_sums_of(messages, arrival->wire_bytes)};
}

static __attribute__((noinline)) void take_unusual(struct agent *agent, struct agent_stream *stream,
                                                   const struct arrival *arrival)
{
    if (arrival->flags | arrival->layers.payload_missing && !count_oddities(stream, arrival))
        return;
    uint32_t messages = 0;
    if (arrival->layers.ip_protocol != IPPROTO_UDP && !stream->hooks.codec->per_packet)
        messages = take_segment(agent, stream, arrival);
    else if (arrival->flags == ARRIVAL_COARSE && !agent->visit)
        messages = take_datagram(agent, stream, arrival);
    else if (!(arrival->flags & ARRIVAL_UNTIMED) || stream->feed->settings->is_tap)
        messages =
            judge_datagram(agent, stream, arrival,
                           arbiter_find_channel(&agent->arbiter, stream->feed, arrival, stream->has_channels), NULL);
    else if (agent->visit)
        show_untimed(agent, stream, arrival);
    /* The spacing of packets that were stamped at poll time is unknown. */
    if (!arrival->flags)
        add_burst_entry(agent->burst_ends, arrival, messages);
}

/* The stream's arrivals, from its `first_arrival` along `next`. */
static __attribute__((noinline)) void take_stream(struct agent *agent, struct agent_stream *stream,
                                                  const struct arrival *arrivals, const uint16_t *next)
{
    const int usual_protocol = agent->visit ? -1 : IPPROTO_UDP;
    uint64_t packets = 0, bytes = 0;
    for (size_t at = stream->first_arrival; at != NO_ARRIVAL; at = next[at]) {
        const struct arrival *arrival = &arrivals[at];
        packets++;
        bytes += arrival->wire_bytes;
        if (LIKELY(!arrival->flags && !arrival->layers.payload_missing &&
                   arrival->layers.ip_protocol == usual_protocol))
            add_burst_entry(agent->burst_ends, arrival, take_datagram(agent, stream, arrival));
        else
            take_unusual(agent, stream, arrival);
    }
    stream->first_arrival = NO_ARRIVAL;
    stream->hooks.counters->packets += packets;
    stream->hooks.counters->bytes += bytes;
    agent_flush(agent);
    send_bursts(agent, stream);
}

/* Streams have nothing to do with each other here, so each one's packets are taken together. */
void agent_take(struct agent *agent, const struct arrival *arrivals, size_t count, struct agent_output *output)
{
    agent_use_output(agent, output);
    for (size_t taken; count; arrivals += taken, count -= taken) {
        taken = count < BATCH_UNITS ? count : BATCH_UNITS;
        uint16_t next[BATCH_UNITS], present[BATCH_UNITS];
        size_t stream_count = 0;
        for (size_t at = taken; at-- > 0;) {
            struct agent_stream *stream = &agent->streams.items[arrivals[at].stream];
            next[at] = stream->first_arrival;
            present[stream_count] = arrivals[at].stream;
            stream_count += stream->first_arrival == NO_ARRIVAL;
            stream->first_arrival = at;
        }
        while (stream_count)
            take_stream(agent, &agent->streams.items[present[--stream_count]], arrivals, next);
    }
}
