#include "correlate/feeds/arbiter.h"

#include "correlate/feeds/bursts.h"
#include "correlate/feeds/senders.h"
#include "correlate/feeds/staleness.h"

enum { FINGERPRINTS = 1 << 16 };

#define SWEEP_NS (10 * NS_PER_MS)
/* Without an IP ID, equal datagrams are copies only when they are this close. */
#define SAME_DATAGRAM_NS NS_PER_MS

struct stream_state {
    struct feed feed;
    struct burst_meter meters[MAX_LINES];
    struct burst_peak peaks[BURST_WINDOWS];
    struct staleness staleness;
    uint64_t plain_gap_ns; /* an arrival sooner than this after the last may be plain; 0 if none may */
    bool coarse;
};

/* An unnumbered datagram that was seen lately. */
struct fingerprint {
    uint64_t hash;
    int64_t time_ns;
    uint8_t line;
};

struct arbiter {
    struct feed_context context;
    struct sequences sequences;
    struct senders senders;
    struct verdicts verdicts;
    struct fingerprint *fingerprints;
    int64_t progress_ns, swept_ns;
    int64_t latest_ns; /* of the last event or packet taken, which is fresher than the progress */
    size_t stream_count;
    struct stream_state streams[MAX_STREAMS];
};

static void start_clock(struct arbiter *arbiter)
{
    arbiter->progress_ns = arbiter->context.first_ns = arbiter->swept_ns = TIME_NONE;
    arbiter->latest_ns = 0;
    for (size_t i = 0; i < arbiter->stream_count; i++)
        staleness_restart(&arbiter->streams[i].staleness);
}

struct arbiter *arbiter_create(const struct stream_list *streams, int64_t lateness_ns)
{
    struct arbiter *arbiter = must_calloc(1, sizeof *arbiter);
    arbiter->context.lateness_ns = lateness_ns;
    arbiter->fingerprints = must_calloc(FINGERPRINTS, sizeof *arbiter->fingerprints);
    sequences_init(&arbiter->sequences);
    senders_init(&arbiter->senders);
    for (arbiter->stream_count = 0; arbiter->stream_count < streams->count; arbiter->stream_count++) {
        const struct stream_settings *settings = &streams->items[arbiter->stream_count];
        struct stream_state *stream = &arbiter->streams[arbiter->stream_count];
        stream->feed = (struct feed){&arbiter->context, settings, arbiter->stream_count};
        staleness_init(&stream->staleness, settings);
        for (size_t line = 0; line < settings->line_count; line++)
            burst_meter_init(&stream->meters[line], settings, line);
    }
    start_clock(arbiter);
    return arbiter;
}

void arbiter_free(struct arbiter *arbiter)
{
    if (!arbiter)
        return;
    for (struct stream_state *stream = arbiter->streams; stream < arbiter->streams + arbiter->stream_count; stream++) {
        for (size_t line = 0; line < MAX_LINES; line++) {
            burst_meter_free(&stream->meters[line]);
            free(stream->feed.leads[line]);
        }
        free(stream->feed.time_to_fill);
    }
    sequences_free(&arbiter->sequences);
    senders_free(&arbiter->senders);
    free(arbiter->verdicts.list.items);
    free(arbiter->fingerprints);
    free(arbiter);
}

/* One arrival, and where its events are. */
struct taking {
    struct event_batch *batch;
    const struct arrival *arrival;
    size_t first_slot;
    struct feed *feed;
};

/* For the messages from `from` up to `to`. */
static void mark_copies(const struct taking *taking, uint64_t from, uint64_t to, const struct verdict *verdict)
{
    size_t end = taking->first_slot + taking->arrival->slots;
    for (size_t slot = taking->first_slot; slot < end; slot += event_slots(&taking->batch->slots.items[slot].event)) {
        struct event *event = &taking->batch->slots.items[slot].event;
        if (event->message < from || event->message >= to)
            continue;
        event->flags |= EVENT_COPY;
        if (verdict->fate == FATE_EARLIER_COPY && !taking->feed->settings->is_tap &&
            !(event->flags & (EVENT_OWN_TIME | EVENT_WITHOUT_ID | EVENT_LATE)))
            *ARRAY_PUSH(taking->feed->context->findings->retimings) = (struct retiming){slot, verdict->original_ns};
    }
}

/* The three of these return how many of the messages are copies. */

static uint32_t take_numbered(struct arbiter *arbiter, const struct taking *taking, struct sequence *sequence,
                              const struct numbers *numbers)
{
    sequence_take(&arbiter->sequences, sequence, numbers, &arbiter->verdicts);
    bool whole = taking->arrival->numbering == NUMBERING_UNITS;
    uint64_t from = 0, copies = 0;
    for (size_t i = 0; i < arbiter->verdicts.list.count; i++) {
        const struct verdict *verdict = &arbiter->verdicts.list.items[i];
        uint64_t to = whole ? taking->arrival->messages : verdict->end - numbers->first;
        if (verdict->fate != FATE_FRESH) {
            mark_copies(taking, from, whole ? UINT64_MAX : to, verdict);
            copies += to - from;
        }
        from = to;
    }
    return copies;
}

static uint32_t take_unnumbered(struct arbiter *arbiter, const struct taking *taking)
{
    const struct arrival *arrival = taking->arrival;
    struct fingerprint *seen = &arbiter->fingerprints[arrival->sequence % FINGERPRINTS];
    int64_t reach_ns = arbiter->context.lateness_ns;
    if (!(arrival->flags & ARRIVAL_HAS_IP_ID) && seen->line == arrival->line)
        reach_ns = min_ns(reach_ns, SAME_DATAGRAM_NS);
    bool is_copy = seen->hash == arrival->sequence && llabs(arrival->time_ns - seen->time_ns) <= reach_ns;
    bool is_first = !is_copy || arrival->time_ns < seen->time_ns;
    if (is_copy)
        mark_copies(taking, 0, UINT64_MAX,
                    &(struct verdict){0, is_first ? FATE_EARLIER_COPY : FATE_COPY, seen->time_ns});
    if (is_first) {
        taking->feed->lines[seen->line].first -= is_copy;
        taking->feed->lines[arrival->line].first++;
        *seen = (struct fingerprint){arrival->sequence, arrival->time_ns, arrival->line};
    }
    return is_copy ? arrival->messages : 0;
}

static inline uint32_t take_wire(struct arbiter *arbiter, const struct taking *taking)
{
    const struct arrival *arrival = taking->arrival;
    if (arrival->numbering == NUMBERING_NONE) {
        if (UNLIKELY(arrival->flags & ARRIVAL_EARLIER_COPY))
            mark_copies(taking, 0, UINT64_MAX, &(struct verdict){0, FATE_EARLIER_COPY, (int64_t)arrival->first});
        return arrival->sequence ? take_unnumbered(arbiter, taking) : 0;
    }
    uint64_t end = arrival->first + (arrival->numbering == NUMBERING_UNITS ? 1 : arrival->messages);
    if (UNLIKELY(end < arrival->first))
        return 0;
    struct numbers numbers = {arrival->first,   end,          arrival->first, arrival->time_ns, arrival->time_ns,
                              arrival->time_ns, arrival->line};
    struct sequence *sequence = sequences_find(&arbiter->sequences, arrival->sequence);
    if (UNLIKELY(!sequence && !end))
        return 0;
    if (UNLIKELY(!sequence))
        sequence = sequences_add(&arbiter->sequences, arrival->sequence, taking->feed, &numbers);
    return LIKELY(sequence_take_quickly(sequence, &numbers)) ? 0 : take_numbered(arbiter, taking, sequence, &numbers);
}

/* Moves `*reports` past the datagram's. */
static uint32_t take_tap(struct arbiter *arbiter, const struct taking *taking, const struct tap_report **reports)
{
    const struct arrival *arrival = taking->arrival;
    const struct tap_report *first = *reports;
    struct numbers numbers = {arrival->first, arrival->first + 1, arrival->first, arrival->time_ns,
                              INT64_MAX,      TIME_NONE,          arrival->line};
    for (bool last = false; !last; last = (*reports)++->last_of_datagram) {
        numbers.from_ns =
            (*reports)->first_ns == TIME_NONE ? numbers.from_ns : min_ns(numbers.from_ns, (*reports)->first_ns);
        numbers.until_ns = max_ns(numbers.until_ns, (*reports)->last_ns);
    }
    int64_t now_ns = max_ns(arbiter->progress_ns, max_ns(arbiter->latest_ns, numbers.until_ns));
    if (numbers.until_ns == TIME_NONE)
        numbers.from_ns = numbers.until_ns = now_ns;
    if (!numbers.end)
        return 0;
    struct sequence *sequence = sequences_find(&arbiter->sequences, arrival->sequence);
    if (!sequence)
        sequence = sequences_add(&arbiter->sequences, arrival->sequence, taking->feed, &numbers);
    sequence->current.origin = first->origin;
    if (!sequence_take_quickly(sequence, &numbers)) {
        uint32_t copies = take_numbered(arbiter, taking, sequence, &numbers);
        if (arbiter->verdicts.list.items[0].fate != FATE_FRESH)
            return copies;
    }
    arbiter->latest_ns = numbers.until_ns;
    senders_hear(&arbiter->senders, &arbiter->sequences, taking->feed, arrival, first, now_ns);
    return 0;
}

static void allow_plain(struct stream_state *stream)
{
    const struct stream_settings *settings = stream->feed.settings;
    stream->plain_gap_ns = settings->is_tap || settings->has_lines ? 0 : staleness_plain_gap_ns(&stream->staleness);
}

static void hear(struct arbiter *arbiter, struct stream_state *stream, int64_t time_ns)
{
    staleness_hear(&stream->staleness, &stream->feed, arbiter->progress_ns, time_ns);
    allow_plain(stream);
}

static void take_incidents(struct arbiter *arbiter, const struct event_batch *batch, struct findings *findings)
{
    struct feed_context *context = &arbiter->context;
    for (size_t i = 0; i < batch->incidents.count; i++) {
        const struct incident *incident = &batch->incidents.items[i];
        bool is_own = incident->kind == INCIDENT_OWN_DROP;
        if (is_own || incident->kind == INCIDENT_MIRROR_LOSS)
            *ARRAY_PUSH(findings->losses) =
                (struct loss){incident->begin_ns, incident->end_ns, is_own ? REASON_OWN_DROP : REASON_MIRROR_LOSS,
                              ORIGIN_UNKNOWN, incident->stream};
        if (is_own)
            *ARRAY_PUSH(findings->incidents) = context->own_drops[context->own_drop_count++ % OWN_DROPS_REMEMBERED] =
                *incident;
        else
            feed_report(&arbiter->streams[incident->stream].feed, *incident);
    }
}

static void sweep_streams(struct arbiter *arbiter, int64_t before_ns)
{
    for (struct stream_state *stream = arbiter->streams; stream < arbiter->streams + arbiter->stream_count; stream++) {
        for (size_t line = 0; line < stream->feed.settings->line_count; line++)
            burst_meter_sweep(&stream->meters[line], &stream->feed, before_ns);
        staleness_sweep(&stream->staleness, &stream->feed, arbiter->progress_ns);
        allow_plain(stream);
    }
}

static __attribute__((noinline)) void sweep(struct arbiter *arbiter)
{
    arbiter->context.second = arbiter->progress_ns / NS_PER_S;
    if (arbiter->swept_ns == TIME_NONE)
        arbiter->context.first_ns = arbiter->progress_ns;
    arbiter->swept_ns = arbiter->progress_ns;
    sequences_sweep(&arbiter->sequences, arbiter->progress_ns);
    sweep_streams(arbiter, arbiter->progress_ns - NS_PER_MS);
}

static inline void advance(struct arbiter *arbiter, int64_t progress_ns)
{
    arbiter->progress_ns = max_ns(arbiter->progress_ns, progress_ns);
    if (UNLIKELY(arbiter->progress_ns >= arbiter->swept_ns + SWEEP_NS))
        sweep(arbiter);
}

/*
 * Takes arrivals for as long as they are the usual kind, with nothing to report: TCP, or the next numbers of a feed
 * that has one line. Returns the first of another kind, and adds the slots that it passed.
 */
static __attribute__((noinline)) const struct arrival *take_plain(struct arbiter *arbiter,
                                                                  const struct arrival *arrival,
                                                                  const struct arrival *end, int64_t progress_ns,
                                                                  size_t *slots)
{
    const int64_t sweep_ns = progress_ns < arbiter->swept_ns + SWEEP_NS ? INT64_MAX : arbiter->swept_ns + SWEEP_NS;
    const struct arrival *first = arrival;
    size_t passed = 0;
    for (; arrival < end && !arrival->flags && arrival->progress_ns < sweep_ns; passed += arrival++->slots) {
        struct stream_state *stream = &arbiter->streams[arrival->stream];
        const int64_t time_ns = arrival->time_ns;
        if (UNLIKELY((uint64_t)time_ns - stream->staleness.last_ns >= stream->plain_gap_ns || !arrival->wire_bytes))
            break;
        if (arrival->sequence) {
            struct sequence *sequence = sequences_find(&arbiter->sequences, arrival->sequence);
            uint64_t next = arrival->first + (arrival->numbering == NUMBERING_UNITS ? 1 : arrival->messages);
            struct numbers numbers = {arrival->first, next, arrival->first, time_ns, time_ns, time_ns};
            if (UNLIKELY(!sequence || next <= arrival->first || !sequence_is_next(sequence, &numbers)))
                break;
            run_append(&sequence->current, &stream->feed, &numbers);
        }
        stream->staleness.last_ns = time_ns;
        stream->feed.counters.messages += arrival->messages;
        burst_meter_add(stream->meters, &stream->feed, time_ns, arrival->messages, arrival->wire_bytes);
    }
    if (arrival > first)
        arbiter->latest_ns = arrival[-1].time_ns;
    *slots += passed;
    return arrival;
}

void arbiter_take(struct arbiter *arbiter, struct event_batch *batch, int64_t progress_ns, struct findings *findings)
{
    arbiter->context.findings = findings;
    take_incidents(arbiter, batch, findings);
    const struct tap_report *reports = batch->reports.items;
    const int64_t limit_ns = batch->clock_stepped ? INT64_MAX : progress_ns;
    struct taking taking = {.batch = batch};
    const struct arrival *arrival = batch->arrivals.items, *end = arrival ? arrival + batch->arrivals.count : NULL;
    for (; (arrival = take_plain(arbiter, arrival, end, limit_ns, &taking.first_slot)) != end;
         taking.first_slot += arrival++->slots) {
        taking.arrival = arrival;
        if (UNLIKELY(arrival->flags & ARRIVAL_CLOCK_STEP)) {
            arbiter_finish(arbiter, findings);
            start_clock(arbiter);
            continue;
        }
        /* Packet by packet, so that where batches end makes no difference. */
        advance(arbiter, min_ns(arrival->progress_ns, limit_ns));
        struct stream_state *stream = &arbiter->streams[arrival->stream];
        struct feed *feed = taking.feed = &stream->feed;
        uint32_t copies = 0;
        if (!feed->settings->is_tap) {
            copies = take_wire(arbiter, &taking);
            if (arrival->wire_bytes)
                hear(arbiter, stream, arbiter->latest_ns = arrival->time_ns);
        } else if (arrival->numbering != NUMBERING_NONE) {
            copies = take_tap(arbiter, &taking, &reports);
            if (arbiter->latest_ns)
                hear(arbiter, stream,
                     staleness_tap_time(&stream->staleness, arrival, max_ns(arbiter->latest_ns, arbiter->progress_ns)));
        }
        feed->counters.messages += arrival->messages - copies;
        feed->counters.copies += copies;
        feed->counters.heartbeats += !!(arrival->flags & ARRIVAL_HEARTBEAT);
        if (UNLIKELY(arrival->flags & ARRIVAL_COARSE))
            stream->coarse |= !feed->settings->is_tap;
        else if (arrival->wire_bytes)
            burst_meter_add(&stream->meters[arrival->line], feed, arrival->time_ns, arrival->messages,
                            arrival->wire_bytes);
    }
    advance(arbiter, progress_ns);
}

void arbiter_finish(struct arbiter *arbiter, struct findings *findings)
{
    arbiter->context.findings = findings;
    sequences_settle(&arbiter->sequences, arbiter->progress_ns);
    sweep_streams(arbiter, INT64_MAX);
    for (struct stream_state *stream = arbiter->streams; stream < arbiter->streams + arbiter->stream_count; stream++)
        staleness_finish(&stream->staleness, &stream->feed, arbiter->progress_ns);
}

void arbiter_read(struct arbiter *arbiter, struct health *health)
{
    for (size_t i = 0; i < arbiter->stream_count; i++) {
        struct stream_state *stream = &arbiter->streams[i];
        struct stream_health *out = &health->streams[i];
        *out = (struct stream_health){.feed = stream->feed.counters,
                                      .time_to_fill = latency_summary_of(stream->feed.time_to_fill, NULL),
                                      .last_ns = stream->staleness.last_ns,
                                      .stale = stream->staleness.stale,
                                      .coarse = stream->coarse};
        for (size_t line = 0; line < stream->feed.settings->line_count; line++) {
            out->lines[line] =
                (struct line_health){stream->feed.lines[line], latency_summary_of(stream->feed.leads[line], NULL)};
            burst_meter_read(&stream->meters[line], out->recent_peaks);
        }
        for (size_t window = 0; window < BURST_WINDOWS; window++) {
            burst_peak_raise(&stream->peaks[window], &out->recent_peaks[window]);
            out->peaks[window] = stream->peaks[window];
        }
    }
    senders_read(&arbiter->senders, &arbiter->sequences, health);
}
