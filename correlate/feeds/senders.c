#include "correlate/feeds/senders.h"

#include "tap/datagram.h"

/* No receiver is this far ahead of the others. */
#define STEPPED_BACK_NS (10 * NS_PER_S)
enum { MAX_TAP_THREADS = 65536, LISTED_WITH_ENDED = 256 };

void senders_init(struct senders *senders, const struct origin_table *origins)
{
    *senders = (struct senders){origins};
    slot_table_init(&senders->sender_slots, MAX_SENDERS);
    slot_table_init(&senders->thread_slots, MAX_TAP_THREADS);
    senders->threads = must_calloc(MAX_TAP_THREADS, sizeof *senders->threads);
}

void senders_free(struct senders *senders)
{
    slot_table_free(&senders->sender_slots);
    slot_table_free(&senders->thread_slots);
    free(senders->all.items);
    free(senders->threads);
}

static uint64_t thread_key(uint64_t sequence, uint32_t tid)
{
    return sequence + tid * UINT64_C(0xBF58476D1CE4E5B9);
}

/* A full ring drops marks newer than those that it holds, so they may be as recent as now. */
static void see_thread(struct senders *senders, struct channel *channel, struct sender *sender,
                       const struct tap_report *report, int64_t now_ns)
{
    struct feed *feed = channel->feed;
    uint64_t key = thread_key(sender->sequence, report->tid);
    int slot = slot_table_find(&senders->thread_slots, key);
    if (slot == NO_SLOT) {
        bool reused = false;
        slot = slot_table_claim(&senders->thread_slots, key, &reused);
        feed->counters.evicted_threads += reused;
        senders->threads[slot] = (struct tap_thread){0, report->first_ns == TIME_NONE ? now_ns : report->first_ns,
                                                     report->run, report->tid, feed->index};
    }
    struct tap_thread *thread = &senders->threads[slot];
    if (report->dropped > thread->dropped) {
        uint64_t count = report->dropped - thread->dropped;
        int64_t end_ns = now_ns, begin_ns = min_ns(thread->last_mark_ns, end_ns);
        const struct origin *origin = origin_table_get(senders->origins, report->origin);
        if (report->dropped_until_ns) {
            begin_ns = min_ns(report->dropped_from_ns, report->dropped_until_ns) + origin->offset_ns;
            end_ns = max_ns(report->dropped_from_ns, report->dropped_until_ns) + origin->offset_ns;
        }
        /* One whose marks have never come may belong to any step. */
        const uint64_t processes = sender->has_marked ? process_bit(origin) : UINT64_MAX;
        thread->dropped = report->dropped;
        sender->health.ring_drops += count;
        feed->counters.ring_drops += count;
        channel_report(channel,
                       (struct incident){INCIDENT_TAP_RING_FULL, 0, EVERY_LINE, begin_ns, end_ns, TIME_NONE, 0, count});
        *ARRAY_PUSH(feed->context->findings->losses) =
            (struct loss){begin_ns, end_ns, processes, REASON_TAP_RING_FULL, feed->index};
    }
    if (report->last_ns != TIME_NONE)
        thread->last_mark_ns = min_ns(report->last_ns, now_ns);
}

static struct sender *find_sender(struct senders *senders, struct sequences *sequences, const struct channel *channel,
                                  uint64_t run, int64_t now_ns)
{
    const uint64_t key = sequence_key(channel, run);
    int slot = slot_table_find(&senders->sender_slots, key);
    if (LIKELY(slot != NO_SLOT))
        return &senders->all.items[slot];
    /* Up to a point, those that have ended stay listed. */
    bool evicts = false;
    slot =
        senders->all.count < LISTED_WITH_ENDED ? NO_SLOT : slot_table_reclaim(&senders->sender_slots, key, INT64_MAX);
    if (slot == NO_SLOT)
        slot = slot_table_claim(&senders->sender_slots, key, &evicts);
    if ((size_t)slot == senders->all.count)
        *ARRAY_PUSH(senders->all) = (struct sender){0};
    channel->feed->counters.evicted_senders += evicts || senders->all.items[slot].health.ended;
    struct sender *sender = &senders->all.items[slot];
    if (sender->health.ended)
        sequences_retire(sequences, sender->sequence, now_ns);
    sequences_keep(sequences, key);
    *sender = (struct sender){{.run = run, .stream = channel->feed->index}, key, .process = UINT64_MAX};
    return sender;
}

static void take_names(struct sender *sender, const struct origin *origin)
{
    memcpy(sender->health.host, origin->host, NAME_BYTES);
    memcpy(sender->health.process, origin->process, NAME_BYTES);
    memcpy(sender->health.build, origin->build, NAME_BYTES);
    sender->origin_serial = origin->serial;
    sender->process = process_bit(origin);
}

static struct tap_receipt receipt_of(const struct tap_findings *findings, const struct arrival *arrival,
                                     const struct unit *unit)
{
    const struct tap_report *reports = findings->reports;
    struct tap_receipt receipt = {arrival->packet,
                                  reports->run,
                                  arrival->heard_ns,
                                  INT64_MAX,
                                  TIME_NONE,
                                  findings->sent_ns,
                                  .origin = reports->origin,
                                  arrival->stream,
                                  reports->sender_flags & TAP_SENDER_ENDED};
    receipt.is_damaged = unit->malformed || arrival->layers.payload_missing;
    for (const struct tap_report *report = reports; report < reports + findings->report_count; report++) {
        if (report->first_ns == TIME_NONE)
            continue;
        receipt.first_ns = min_ns(receipt.first_ns, min_ns(report->first_ns, report->last_ns));
        receipt.last_ns = max_ns(receipt.last_ns, max_ns(report->first_ns, report->last_ns));
    }
    if (receipt.last_ns == TIME_NONE)
        receipt.first_ns = TIME_NONE;
    else if (arrival->lead)
        receipt.lead_ns = receipt.last_ns - (arrival->lead == LEAD_FOLLOWED ? arrival->time_ns : arrival->heard_ns);
    return receipt;
}

void senders_hear(struct senders *senders, struct sequences *sequences, struct channel *channel,
                  const struct tap_findings *findings, const struct arrival *arrival, const struct unit *unit,
                  int64_t now_ns)
{
    const int64_t packet_ns = arrival->time_ns;
    const struct tap_report *reports = findings->reports;
    struct sender *sender = find_sender(senders, sequences, channel, reports->run, now_ns);
    const struct origin *origin = origin_table_get(senders->origins, reports->origin);
    if (origin->serial != sender->origin_serial)
        take_names(sender, origin);
    struct sequence *sequence = sequences_find(sequences, sender->sequence);
    if (sequence)
        sequence->current.processes = sender->process;
    sender->health.first_packet = sender->was_heard ? sender->health.first_packet : arrival->packet;
    sender->health.pid = reports->pid;
    sender->health.clock_error_ns = reports->clock_error_ns;
    sender->health.last_heard_ns = now_ns;
    /* By packet time, since heartbeats alone do not move event time. */
    if (sender->was_heard && packet_ns - sender->last_packet_ns > NS_PER_S) {
        sender->health.paused_ns = now_ns - (packet_ns - sender->last_packet_ns);
        sender->health.resumed_ns = now_ns;
    }
    sender->last_packet_ns = packet_ns;
    sender->was_heard = true;
    sender->health.system_counter = reports->sender_flags & TAP_SENDER_SYSTEM_COUNTER;
    if (reports->sender_flags & TAP_SENDER_ENDED) {
        sender->health.ended = true;
        slot_table_retire(&senders->sender_slots, (int)(sender - senders->all.items), now_ns);
    }
    struct tap_receipt receipt = receipt_of(findings, arrival, unit);
    receipt.has_loss = sender->next_number && unit->first > sender->next_number;
    sender->next_number = unit->first < sender->next_number ? sender->next_number : unit->first + 1;
    const uint64_t ring_drops = sender->health.ring_drops;
    sender->health.datagrams++;
    sender->has_marked |= unit->count > 0;
    sender->health.marks += unit->count;
    for (size_t i = 0; i < findings->report_count; i++)
        if (reports[i].has_thread)
            see_thread(senders, channel, sender, &reports[i], now_ns);
    receipt.has_loss |= sender->health.ring_drops != ring_drops;
    *ARRAY_PUSH(channel->feed->context->findings->receipts) = receipt;
}

struct sender_health senders_read(struct sender *sender, struct sequences *sequences, int64_t now_ns)
{
    const struct sequence *sequence = sequences_find(sequences, sender->sequence);
    /* The silence of one that was heard before event time began, or before it went back, starts now. */
    if (!sender->health.last_heard_ns || sender->health.last_heard_ns - STEPPED_BACK_NS > now_ns)
        sender->health.last_heard_ns = max_ns(now_ns, 0);
    struct sender_health health = sender->health;
    health.lost_datagrams = sequence ? sequence->current.lost : 0;
    health.last_heard_ns = min_ns(health.last_heard_ns, now_ns);
    return health;
}

static void carry_health(struct sender_health *health, struct snapshot *snapshot)
{
    snapshot_text(snapshot, health->host, NAME_BYTES);
    snapshot_text(snapshot, health->process, NAME_BYTES);
    snapshot_text(snapshot, health->build, NAME_BYTES);
    SNAPSHOT(snapshot, health->first_packet);
    SNAPSHOT(snapshot, health->pid);
    SNAPSHOT(snapshot, health->system_counter);
    SNAPSHOT(snapshot, health->ended);
    snapshot_time(snapshot, &health->clock_error_ns);
    snapshot_time(snapshot, &health->last_heard_ns);
    snapshot_time(snapshot, &health->paused_ns);
    snapshot_time(snapshot, &health->resumed_ns);
    snapshot_total(snapshot, &health->datagrams);
    snapshot_total(snapshot, &health->marks);
    snapshot_total(snapshot, &health->ring_drops);
}

void senders_carry_one(struct senders *senders, int slot, const struct channel *channel, uint64_t run,
                       struct snapshot *snapshot)
{
    if (slot == NO_SLOT) {
        bool evicts;
        slot = slot_table_claim(&senders->sender_slots, sequence_key(channel, run), &evicts);
        channel->feed->counters.evicted_senders += evicts;
        *(evicts ? &senders->all.items[slot] : ARRAY_PUSH(senders->all)) = (struct sender){
            {.run = run, .stream = channel->feed->index}, sequence_key(channel, run), .was_heard = true};
    }
    struct sender *sender = &senders->all.items[slot];
    slot_table_carry_slot(&senders->sender_slots, slot, snapshot);
    carry_health(&sender->health, snapshot);
    SNAPSHOT(snapshot, sender->process);
    SNAPSHOT(snapshot, sender->has_marked);
    SNAPSHOT(snapshot, sender->next_number);
    snapshot_time(snapshot, &sender->last_packet_ns);
}

void senders_carry_thread(struct senders *senders, int slot, const struct channel *channel, uint64_t run,
                          struct snapshot *snapshot)
{
    struct tap_thread thread =
        slot == NO_SLOT ? (struct tap_thread){.run = run, .stream = channel->feed->index} : senders->threads[slot];
    SNAPSHOT(snapshot, thread.tid);
    SNAPSHOT(snapshot, thread.dropped);
    snapshot_time(snapshot, &thread.last_mark_ns);
    const uint64_t key = thread_key(sequence_key(channel, run), thread.tid);
    if (slot == NO_SLOT)
        senders->threads[slot_table_claim(&senders->thread_slots, key, &(bool){false})] = thread;
}
