#include "correlate/feeds/arbiter.h"

#include "base/clock.h"
#include "collector/decode/tap_codec.h"
#include "collector/tcp/tcp.h"

/* Without an IP ID, equal datagrams on one line are copies only when they are this close. */
#define SAME_DATAGRAM_NS NS_PER_MS
#define CHANNEL_SWEEP_NS (100 * NS_PER_MS)

void arbiter_init(struct arbiter *arbiter, const struct stream_list *streams, int64_t lateness_ns, size_t agent,
                  size_t receiver_count, const struct origin_table *origins)
{
    *arbiter = (struct arbiter){.context = {lateness_ns, .receiver_count = receiver_count},
                                .pairing = {&arbiter->channels, &arbiter->sequences},
                                .feed_count = streams->count,
                                .feeds = must_calloc(streams->count, sizeof *arbiter->feeds)};
    feed_context_set_start(&arbiter->context, TIME_NONE);
    for (size_t i = 0; i < receiver_count; i++)
        arbiter->context.dropping_since_ns[i] = INT64_MAX;
    channels_init(&arbiter->channels, agent);
    sequences_init(&arbiter->sequences, lateness_ns);
    contents_init(&arbiter->contents);
    senders_init(&arbiter->senders, origins);
    for (size_t i = 0; i < streams->count; i++) {
        arbiter->feeds[i] =
            (struct feed){&arbiter->context, &streams->items[i], i, streams->items[i].stale_after_ns ?: TIME_LIMIT};
        channels_add_feed(&arbiter->channels, &arbiter->feeds[i]);
    }
}

void arbiter_free(struct arbiter *arbiter)
{
    for (struct feed *feed = arbiter->feeds; feed < arbiter->feeds + arbiter->feed_count; feed++) {
        for (size_t line = 0; line < MAX_LINES; line++)
            free(feed->leads[line]);
        free(feed->time_to_fill);
        free(feed->named);
        free(feed->unnamed.routes.spans.items);
    }
    channels_free(&arbiter->channels);
    sequences_free(&arbiter->sequences);
    contents_free(&arbiter->contents);
    pairing_free(&arbiter->pairing);
    senders_free(&arbiter->senders);
    free(arbiter->verdicts.items);
    free(arbiter->by_number.items);
    free(arbiter->feeds);
}

struct channel *arbiter_add_channel(struct arbiter *arbiter, struct feed *feed, const struct arrival *arrival)
{
    struct channel *channel = channels_add(&arbiter->channels, feed, arrival);
    channel->began_ns = arrival->time_ns;
    return channel->is_pairing ? pairing_begin(&arbiter->pairing, channel, arrival) : channel;
}

/* Sets the numbers of a datagram that has been split. False if it has none that can be used. */
static inline bool read_numbers(const struct unit *unit, struct numbers *numbers)
{
    numbers->first = unit->first;
    numbers->end = unit->first + (unit->numbering == NUMBERING_UNITS ? 1 : unit->count);
    numbers->messages = unit->count;
    numbers->bytes = unit->malformed || !unit->count ? 0 : numbers->bytes;
    return unit->numbering != NUMBERING_NONE && numbers->end >= numbers->first;
}

/* Makes verdicts that end at numbers end at messages. */
static inline void count_in_messages(verdict_list *verdicts, const struct numbers *numbers)
{
    for (size_t i = 0; i + 1 < verdicts->count; i++)
        verdicts->items[i].end -= numbers->first;
    if (UNLIKELY(!verdicts->count))
        ARRAY_PUSH(*verdicts)->kind = COPY_NONE;
    verdicts->items[verdicts->count - 1].end = numbers->messages;
}

/* A mirror's copy repeats all but the TTL. Another line's repeats only the payload. */
static struct content content_of_datagram(const struct datagram *datagram)
{
    const struct arrival *arrival = datagram->arrival;
    const struct layers *layers = &arrival->layers;
    const struct feed *feed = datagram->feed;
    const bool payload_only = feed->settings->has_lines && layers->ip_protocol == IPPROTO_UDP;
    const uint8_t *start = payload_only ? layers->payload : layers->transport;
    uint64_t seed = feed->settings->fingerprint + (feed->named ? datagram->channel->serial : 0);
    seed += payload_only ? 0 : flow_hash(layers, false) + ((uint64_t)layers->ip_id << 32);
    return (struct content){XXH3_64bits_withSeed(start, layers->payload + layers->payload_length - start, seed),
                            arrival->time_ns,
                            layers->ip_id && !payload_only ? feed->context->lateness_ns : SAME_DATAGRAM_NS,
                            datagram->channel,
                            arrival->line,
                            datagram->codec->per_packet ? agent_share(layers_destination_key(layers)) : 0};
}

static void note_match(struct arbiter *arbiter, struct datagram *datagram, const struct copy_verdict *evidence)
{
    pairing_vote(&arbiter->pairing, datagram->channel, evidence->original_channel, evidence->original_line,
                 datagram->arrival->time_ns);
    datagram->channel = channel_resolve(datagram->channel);
}

static bool take_content(struct arbiter *arbiter, const struct content *content, struct copy_verdict *verdict)
{
    const bool is_evidence = contents_take(&arbiter->contents, content, verdict);
    if (verdict->kind != COPY_NONE && verdict->original_channel != content->channel)
        content->channel->has_matched = verdict->original_channel->has_matched = true;
    return is_evidence;
}

static __attribute__((noinline)) void judge_unnumbered(struct arbiter *arbiter, struct datagram *datagram)
{
    struct copy_verdict *verdict = ARRAY_PUSH(arbiter->verdicts);
    *verdict = (struct copy_verdict){datagram->messages, COPY_NONE};
    if (!datagram->messages)
        return;
    const struct content content = content_of_datagram(datagram);
    const bool is_evidence = take_content(arbiter, &content, verdict);
    if (verdict->kind == COPY_EARLIER)
        CHANNEL_LINE_COUNT(verdict->original_channel, verdict->original_line, first, -1);
    if (verdict->kind != COPY_LATER)
        CHANNEL_LINE_COUNT(datagram->channel, content.line, first, 1);
    if (is_evidence)
        note_match(arbiter, datagram, verdict);
}

static bool same_verdict(const struct copy_verdict *a, const struct copy_verdict *b)
{
    return a->kind == b->kind &&
           (a->kind == COPY_NONE || (a->original_ns == b->original_ns && a->original_channel == b->original_channel &&
                                     a->original_line == b->original_line));
}

static struct sequence *judge_by_sequence(struct arbiter *arbiter, struct channel *channel, uint64_t session,
                                          const struct numbers *numbers, verdict_list *verdicts)
{
    struct sequence *sequence = sequences_take(&arbiter->sequences, channel, session, numbers, verdicts);
    count_in_messages(verdicts, numbers);
    return sequence;
}

/* Two settled channels that are about to be paired have each counted the number as the first to bring it. */
static void take_back_first(const struct datagram *datagram, const struct copy_verdict *verdict)
{
    if (!datagram->channel->is_settled || !verdict->original_channel->is_settled)
        return;
    if (verdict->kind == COPY_EARLIER)
        CHANNEL_LINE_COUNT(verdict->original_channel, verdict->original_line, first, -1);
    else
        CHANNEL_LINE_COUNT(datagram->channel, datagram->arrival->line, first, -1);
}

/* The original may have come before the channel's messages were being compared. */
static void recall_original(struct arbiter *arbiter, struct content content, const struct copy_verdict *by_number)
{
    content.time_ns = by_number->original_ns;
    content.line = by_number->original_line;
    contents_take(&arbiter->contents, &content, &(struct copy_verdict){0});
}

/* Message by message, since lines may pack their datagrams differently. */
static __attribute__((noinline)) void judge_while_pairing(struct arbiter *arbiter, struct datagram *datagram,
                                                          const struct numbers *numbers)
{
    struct channel *channel = datagram->channel;
    const struct unit *unit = datagram->unit;
    const bool is_whole = unit->numbering == NUMBERING_UNITS;
    verdict_list *by_number = &arbiter->by_number, *verdicts = &arbiter->verdicts;
    by_number->count = 0;
    if (channel->is_settled)
        judge_by_sequence(arbiter, channel, unit->session, numbers, by_number);
    struct copy_verdict evidence = {0};
    struct content content = {0, numbers->time_ns, arbiter->context.lateness_ns, channel, numbers->line};
    for (size_t i = 0, next = 0; i < unit->count; i = verdicts->items[verdicts->count - 1].end) {
        const uint64_t place[] = {datagram->feed->settings->fingerprint, unit->session, unit->first + i};
        const uint64_t seed = XXH3_64bits(place, sizeof place);
        content.hash = is_whole ? pairing_hash(unit, seed)
                                : XXH3_64bits_withSeed(unit->messages[i].data, unit->messages[i].length, seed);
        while (next < by_number->count && by_number->items[next].end <= i)
            next++;
        if (next < by_number->count && by_number->items[next].kind != COPY_NONE)
            recall_original(arbiter, content, &by_number->items[next]);
        struct copy_verdict verdict = {0};
        if (take_content(arbiter, &content, &verdict))
            evidence = verdict;
        if (next < by_number->count && verdict.kind == COPY_NONE)
            verdict = by_number->items[next];
        else if (next < by_number->count && by_number->items[next].kind == COPY_NONE)
            take_back_first(datagram, &verdict);
        verdicts->count -= verdicts->count && same_verdict(&verdicts->items[verdicts->count - 1], &verdict);
        verdict.end = is_whole ? unit->count : i + 1;
        *ARRAY_PUSH(*verdicts) = verdict;
    }
    if (!verdicts->count)
        *ARRAY_PUSH(*verdicts) = (struct copy_verdict){0, COPY_NONE};
    if (!channel->is_settled)
        pairing_hold(&arbiter->pairing, channel,
                     &(struct waiting_numbers){datagram->arrival->packet, unit->session, *numbers});
    if (evidence.kind != COPY_NONE)
        note_match(arbiter, datagram, &evidence);
}

static __attribute__((noinline)) void judge_tap(struct arbiter *arbiter, struct datagram *datagram,
                                                struct numbers *numbers)
{
    const struct tap_findings findings = tap_codec_findings(datagram->codec);
    numbers->from_ns = INT64_MAX;
    numbers->until_ns = TIME_NONE;
    for (const struct tap_report *report = findings.reports; report < findings.reports + findings.report_count;
         report++) {
        numbers->from_ns =
            report->first_ns == TIME_NONE ? numbers->from_ns : min_ns(numbers->from_ns, report->first_ns);
        numbers->until_ns = max_ns(numbers->until_ns, report->last_ns);
    }
    /* Losses around marks from the future did not happen there. */
    if (datagram->arrival->lead >= LEAD_NEAR)
        numbers->from_ns = numbers->until_ns = datagram->arrival->heard_ns;
    const int64_t now_ns = max_ns(datagram->arrival->now_ns, numbers->until_ns);
    if (numbers->until_ns == TIME_NONE)
        numbers->from_ns = numbers->until_ns = now_ns;
    judge_by_sequence(arbiter, datagram->channel, datagram->unit->session, numbers, &arbiter->verdicts);
    struct copy_verdict *verdict = arbiter->verdicts.items;
    /* A mark has its own time, whichever packet brought it. */
    if (verdict->kind != COPY_NONE)
        verdict->kind = COPY_LATER;
    else
        senders_hear(&arbiter->senders, &arbiter->sequences, datagram->channel, &findings, datagram->arrival,
                     datagram->unit, now_ns);
}

static inline void judge(struct arbiter *arbiter, struct datagram *datagram)
{
    const struct arrival *arrival = datagram->arrival;
    struct channel *channel = datagram->channel;
    struct codec *codec = datagram->codec;
    const struct unit *unit = datagram->unit;
    struct numbers numbers = {.time_ns = arrival->time_ns,
                              .from_ns = arrival->time_ns,
                              .until_ns = arrival->time_ns,
                              .bytes = unit->length <= UINT16_MAX ? unit->length : 0,
                              .line = arrival->line};
    struct unit_number header;
    struct seen_number seen;
    struct sequence *sequence = NULL;
    if (codec->number && LIKELY(!channel->is_pairing) && codec->number(codec, unit->data, unit->length, &header) &&
        (sequence = sequences_find(&arbiter->sequences, sequence_key(channel, header.session))))
        run_look(&sequence->current, channel->feed, &numbers, header.first, &seen);

    if (sequence && seen.same_datagram && LIKELY(!datagram->is_split)) {
        numbers.first = header.first;
        numbers.end = receipt_end(seen.same_datagram);
        numbers.fingerprint = seen.same_datagram->fingerprint;
        datagram->messages = numbers.messages = seen.same_datagram->messages;
    } else {
        datagram_split(datagram);
        datagram->messages = unit->count;
        if (UNLIKELY(!read_numbers(unit, &numbers)))
            return judge_unnumbered(arbiter, datagram);
        numbers.fingerprint = datagram->feed->pairs && unit->count ? pairing_hash(unit, 0) : 0;
        if (UNLIKELY(channel->is_pairing))
            channel = datagram->channel = pairing_look_around(&arbiter->pairing, channel, unit->session, &numbers);
        if (UNLIKELY(channel->is_pairing))
            return judge_while_pairing(arbiter, datagram, &numbers);
        if (!sequence && channel->feed->settings->is_tap)
            return judge_tap(arbiter, datagram, &numbers);
        if (!sequence) {
            channel->sequence = judge_by_sequence(arbiter, channel, unit->session, &numbers, &arbiter->verdicts);
            return;
        }
    }
    sequence_take(&arbiter->sequences, sequence, &numbers, &seen, &arbiter->verdicts);
    channel->sequence = sequence;
    count_in_messages(&arbiter->verdicts, &numbers);
}

void arbiter_judge(struct arbiter *arbiter, struct datagram *datagram)
{
    const struct arrival *arrival = datagram->arrival;
    struct channel *channel = datagram->channel;
    if (UNLIKELY(channel->stale)) {
        channel_end_silence(channel, arrival->time_ns);
        channel->last_ns = arrival->time_ns;
    }
    if (UNLIKELY(!channel->is_settled) && !channel->counters.messages)
        channel->first_message_ns = arrival->time_ns;
    channel_hear(channel, arrival->time_ns);
    channel->sequence = NULL;
    channel->lines[arrival->line].packets++;
    arbiter->verdicts.count = 0;
    judge(arbiter, datagram);
    if (datagram->channel->sequence && datagram->channel->sequence->other_is)
        datagram->channel->sequence = NULL;
}

void arbiter_see_drops(struct arbiter *arbiter, size_t receiver, const struct reception *reception)
{
    struct feed_context *context = &arbiter->context;
    context->dropping_since_ns[receiver] = reception->growing_drop.count ? reception->growing_drop.begin_ns : INT64_MAX;
    for (size_t i = 0; i < reception->own_drops.count; i++)
        context->own_drops[context->own_drop_count++ % OWN_DROPS_REMEMBERED] = reception->own_drops.items[i];
}

static void sweep_channels(struct arbiter *arbiter, int64_t now_ns)
{
    channels_sweep(&arbiter->channels, now_ns);
    arbiter->context.swept_ns = max_ns(now_ns, 0);
}

void arbiter_advance(struct arbiter *arbiter, int64_t now_ns)
{
    if (arbiter->context.first_ns == TIME_NONE)
        feed_context_set_start(&arbiter->context, now_ns);
    pairing_sweep(&arbiter->pairing, now_ns);
    sequences_sweep(&arbiter->sequences, now_ns);
    contents_expire(&arbiter->contents, now_ns, arbiter->context.lateness_ns);
    if (now_ns / CHANNEL_SWEEP_NS != arbiter->context.swept_ns / CHANNEL_SWEEP_NS)
        sweep_channels(arbiter, now_ns);
}

void arbiter_end_clock(struct arbiter *arbiter, int64_t now_ns)
{
    pairing_settle_all(&arbiter->pairing);
    sequences_settle(&arbiter->sequences, now_ns);
    contents_expire(&arbiter->contents, TIME_NONE, 0);
    sweep_channels(arbiter, now_ns);
    channels_end_clock(&arbiter->channels, now_ns);
}
