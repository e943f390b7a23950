/* An agent's packet path. Each function that takes a packet returns how many messages it had, for its line's bursts. */
#include "base/clock.h"
#include "correlate/agent_batch.h"
#include "correlate/agent_lookups.h"
#include "correlate/feeds/in_order.h"

/* While its events are shed, an agent still finds things, but it has nowhere to send them. */
enum { MOST_FINDINGS_WHILE_SHEDDING = 1 << 16 };
enum { MANY_CHANNELS = 200 };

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
    agent_look_up_untimed(stream, unit);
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
    if (is_tap && UNLIKELY(arrival->lead >= LEAD_NEAR))
        unit->details |= EVENT_AHEAD | (arrival->lead == LEAD_FAR ? EVENT_FAR_AHEAD : 0);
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
        if (UNLIKELY(!unit->count && !unit->malformed))
            stream->feed->counters.heartbeats++;
        const bool is_shed = arrival->flags & ARRIVAL_SHED;
        const bool has_resends = check_unit(stream->hooks.counters, unit, verdicts);
        if (LIKELY(!datagram.codec->lookups) || !agent_look_up_datagram(agent, stream, &datagram, &fresh)) {
            if (UNLIKELY(agent->visit))
                show_datagram(agent, stream, arrival, unit, verdicts);
            if (LIKELY(!has_resends && is_alike && verdicts->kind == COPY_NONE && !is_shed))
                commit_unit(&agent->batch, fresh = unit->count);
            else if (!is_alike || verdicts->kind != COPY_LATER)
                fresh = agent_add_by_verdicts(agent, stream, unit, verdicts, is_shed);
        }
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

/* Into the batch's next unit. */
static inline __attribute__((always_inline)) struct unit *
split_datagram(struct agent *agent, struct agent_stream *stream, const struct arrival *arrival, struct channel *channel)
{
    struct unit *unit = begin_datagram(agent, stream, arrival);
    stream->hooks.codec->split(stream->hooks.codec, unit);
    if (UNLIKELY(stream->reads_routes))
        route_datagram(agent, arrival, unit, channel);
    return unit;
}

/* As replace_messages, for all of a datagram. Splitting it twice is less work than copying its messages. */
static __attribute__((noinline)) void replace_datagram(struct agent *agent, struct agent_stream *stream,
                                                       const struct arrival *arrival, struct channel *channel,
                                                       size_t original_line, int64_t original_ns)
{
    if (!can_replace(agent, arrival->time_ns, arrival->watermark_ns))
        return;
    struct unit *original = split_datagram(agent, stream, arrival, channel);
    make_original(original, channel, original_line, original_ns);
    if (UNLIKELY(original->route))
        keep_route(agent, original, original->route);
    original->details += EVENT_RETRACTED;
    commit_unit(&agent->batch, original->count);

    struct unit *copy = split_datagram(agent, stream, arrival, channel);
    copy->details += EVENT_REPLACING;
    commit_unit(&agent->batch, copy->count);
}

/* For one that has a time and room for its events, with no visitor or look-ups. */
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
        const struct copy_verdict copy =
            LIKELY(codec->number && codec->number(codec, arrival->layers.payload, bytes, &header))
                ? in_order_take_copy(sequence, channel, line, header, bytes, arrival->time_ns)
                : (struct copy_verdict){0};
        if (LIKELY(copy.end)) {
            if (copy.kind == COPY_EARLIER)
                replace_datagram(agent, stream, arrival, channel, copy.original_line, copy.original_ns);
            CHANNEL_COUNT(channel, copies, copy.end);
            stream->hooks.counters->decoded += copy.end;
            return copy.end;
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
        ARRAY_RESERVE(list->words, 1 + words + EVENT_SLACK_WORDS);
        list->words.items[list->words.count] = event_run_head(agent->options.first_burst_route + meter, words);
        memcpy(list->words.items + list->words.count + 1, agent->bursts[line], words * sizeof(uint64_t));
        prefetch_write_ahead(list->words.items + list->words.count, words * sizeof(uint64_t));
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
    if (arrival->flags & ARRIVAL_SHED && findings->receipts.count > MOST_FINDINGS_WHILE_SHEDDING)
        findings->receipts.count = MOST_FINDINGS_WHILE_SHEDDING;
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
        messages = agent_take_segment(agent, stream, arrival);
    else if (arrival->flags == ARRIVAL_COARSE && !agent->visit && !stream->hooks.codec->lookups)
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

/* Three places further along a stream's arrivals than the one in hand, the furthest first. */
struct lookahead {
    size_t channel, sequence, receipts;
};

static inline size_t skip_arrivals(const uint16_t *next, size_t at, size_t count)
{
    for (; count && next[at] != NO_ARRIVAL; count--)
        at = next[at];
    return at;
}

static __attribute__((noinline)) void look_ahead(struct lookahead *ahead, struct channel *const *named,
                                                 const struct arrival *arrivals, const uint16_t *next)
{
    in_order_prefetch_channel(named[arrivals[ahead->channel].channel], arrivals[ahead->channel].line);
    in_order_prefetch_sequence(named[arrivals[ahead->sequence].channel]);
    in_order_prefetch_receipts(named[arrivals[ahead->receipts].channel]);
    *ahead = (struct lookahead){skip_arrivals(next, ahead->channel, 1), skip_arrivals(next, ahead->sequence, 1),
                                skip_arrivals(next, ahead->receipts, 1)};
}

/* The stream's arrivals, from its `first_arrival` along `next`. */
static __attribute__((noinline)) void take_stream(struct agent *agent, struct agent_stream *stream,
                                                  const struct arrival *arrivals, const uint16_t *next)
{
    const int usual_protocol = agent->visit || stream->hooks.codec->lookups ? -1 : IPPROTO_UDP;
    const bool looks_ahead = stream->feed->settings->channel_count > MANY_CHANNELS * agent->options.agent_count;
    const size_t first = stream->first_arrival;
    struct lookahead ahead = {first, first, first};
    if (looks_ahead)
        ahead = (struct lookahead){skip_arrivals(next, first, 9), skip_arrivals(next, first, 6),
                                   skip_arrivals(next, first, 3)};
    uint64_t packets = 0, bytes = 0;
    for (size_t at = stream->first_arrival; at != NO_ARRIVAL; at = next[at]) {
        const struct arrival *arrival = &arrivals[at];
        packets++;
        if (looks_ahead)
            look_ahead(&ahead, stream->feed->named, arrivals, next);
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
