#include "correlate/feeds/senders.h"

#include "tap/datagram.h"

enum { MAX_TAP_THREADS = 16384 };

void senders_init(struct senders *senders)
{
    slot_table_init(&senders->sender_slots, MAX_SENDERS);
    slot_table_init(&senders->thread_slots, MAX_TAP_THREADS);
    senders->threads = must_calloc(MAX_TAP_THREADS, sizeof *senders->threads);
}

void senders_free(struct senders *senders)
{
    slot_table_free(&senders->sender_slots);
    slot_table_free(&senders->thread_slots);
    free(senders->threads);
}

/* A full ring drops marks newer than those that it holds, so they may be as recent as now. */
static void see_thread(struct senders *senders, struct feed *feed, struct sender *sender,
                       const struct tap_report *report, int64_t now_ns)
{
    uint64_t key = sender->sequence + report->tid * UINT64_C(0xBF58476D1CE4E5B9);
    int slot = slot_table_find(&senders->thread_slots, key);
    if (slot == NO_SLOT) {
        bool reused = false;
        slot = slot_table_claim(&senders->thread_slots, key, &reused);
        feed->counters.evicted_threads += reused;
        senders->threads[slot] = (struct tap_thread){0, report->first_ns == TIME_NONE ? now_ns : report->first_ns};
    }
    struct tap_thread *thread = &senders->threads[slot];
    if (report->dropped > thread->dropped) {
        uint64_t count = report->dropped - thread->dropped;
        int64_t end_ns = max_ns(now_ns, report->last_ns), begin_ns = min_ns(thread->last_mark_ns, end_ns);
        thread->dropped = report->dropped;
        sender->health.ring_drops += count;
        feed->counters.ring_drops += count;
        feed_report(feed,
                    (struct incident){INCIDENT_TAP_RING_FULL, 0, EVERY_LINE, begin_ns, end_ns, TIME_NONE, 0, count});
        *ARRAY_PUSH(feed->context->findings->losses) =
            (struct loss){begin_ns, end_ns, REASON_TAP_RING_FULL, report->origin, feed->index};
    }
    if (report->last_ns != TIME_NONE)
        thread->last_mark_ns = report->last_ns;
}

void senders_hear(struct senders *senders, struct sequences *sequences, struct feed *feed,
                  const struct arrival *arrival, const struct tap_report *reports, int64_t now_ns)
{
    int slot = slot_table_find(&senders->sender_slots, arrival->sequence);
    if (slot == NO_SLOT) {
        bool reused = false;
        slot = slot_table_claim(&senders->sender_slots, arrival->sequence, &reused);
        feed->counters.evicted_senders += reused;
        if (senders->all[slot].health.ended)
            sequences_retire(sequences, senders->all[slot].sequence, now_ns);
        sequences_keep(sequences, arrival->sequence);
        senders->all[slot] = (struct sender){{.run = reports->run, .stream = feed->index}, arrival->sequence};
    }
    struct sender *sender = &senders->all[slot];
    sender->origin = reports->origin;
    sender->health.pid = reports->pid;
    sender->health.clock_error_ns = reports->clock_error_ns;
    sender->health.last_heard_ns = now_ns;
    /* By packet time, since heartbeats alone do not move event time. */
    if (sender->health.datagrams && arrival->time_ns - sender->last_packet_ns > NS_PER_S) {
        sender->health.paused_ns = now_ns - (arrival->time_ns - sender->last_packet_ns);
        sender->health.resumed_ns = now_ns;
    }
    sender->last_packet_ns = arrival->time_ns;
    sender->health.system_counter = reports->sender_flags & TAP_SENDER_SYSTEM_COUNTER;
    sender->health.ended |= !!(reports->sender_flags & TAP_SENDER_ENDED);
    sender->health.datagrams++;
    sender->health.marks += arrival->messages;
    for (const struct tap_report *report = reports;; report++) {
        if (report->has_thread)
            see_thread(senders, feed, sender, report, now_ns);
        if (report->last_of_datagram)
            break;
    }
}

void senders_read(const struct senders *senders, struct sequences *sequences, struct health *health)
{
    health->sender_count = senders->sender_slots.count;
    for (size_t i = 0; i < health->sender_count; i++) {
        const struct sender *sender = &senders->all[i];
        const struct origin *origin = origin_table_get(health->origins, sender->origin);
        const struct sequence *sequence = sequences_find(sequences, sender->sequence);
        struct sender_health *out = &health->senders[i];
        *out = sender->health;
        memcpy(out->host, origin->host, NAME_BYTES);
        memcpy(out->process, origin->process, NAME_BYTES);
        memcpy(out->build, origin->build, NAME_BYTES);
        out->lost_datagrams = sequence ? sequence->current.lost : 0;
        /* One that was heard before event time had begun counts as heard just now. */
        out->last_heard_ns = out->last_heard_ns ? min_ns(out->last_heard_ns, health->time_ns) : health->time_ns;
    }
}
