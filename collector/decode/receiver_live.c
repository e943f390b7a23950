/* What only live capture needs of a receiver, and the account of its own drops. */
#include <string.h>

#include "collector/decode/receiver_state.h"

/* Idle time lags this much, so that packets which wait in a buffer are not late. */
#define IDLE_LAG_NS (250 * NS_PER_MS)

void receiver_note_drop(struct receiver *receiver, int64_t begin_ns, int64_t end_ns, uint64_t count)
{
    struct incident *drop = &receiver->reception.growing_drop;
    begin_ns = max_ns(begin_ns == TIME_NONE ? end_ns : begin_ns, 0);
    end_ns = max_ns(begin_ns, end_ns);
    if (drop->count && begin_ns > drop->end_ns + OWN_DROP_REPORT_NS)
        receiver_report_drop(receiver);
    if (!drop->count)
        *drop = (struct incident){INCIDENT_OWN_DROP, EVERY_STREAM, EVERY_LINE, begin_ns, end_ns, TIME_NONE};
    drop->begin_ns = min_ns(drop->begin_ns, begin_ns);
    drop->end_ns = max_ns(drop->end_ns, end_ns);
    drop->count += count;
}

void receiver_report_drop(struct receiver *receiver)
{
    if (!receiver->reception.growing_drop.count)
        return;
    /* Drops before the first time was known belong to the start. */
    if (!receiver->reception.growing_drop.begin_ns)
        receiver->reception.growing_drop.begin_ns = receiver->reception.growing_drop.end_ns =
            max_ns(receiver->time.progress_ns, 0);
    *ARRAY_PUSH(receiver->reception.own_drops) = receiver->reception.growing_drop;
    receiver->reception.growing_drop.count = 0;
}

static int64_t present_ns(const struct receiver *receiver, struct source_look look)
{
    const int64_t own_ns = event_time_when_idle(&receiver->time);
    return own_ns == TIME_NONE ? look.others_ns : own_ns;
}

/* The event time of a moment that the receiver may not have reached, by this look or the last, whichever says later. */
static int64_t event_time_at(const struct source_clock *clock, int64_t now_ns, struct source_look look,
                             int64_t steady_ns)
{
    const int64_t time_ns = now_ns + max_ns(steady_ns - look.position_ns, 0) + DROP_MARGIN_NS;
    return clock->checked_ns == TIME_NONE ? time_ns
                                          : max_ns(time_ns, clock->checked_ns + steady_ns - clock->checked_position_ns);
}

/*
 * A full queue drops packets newer than those that it holds. So the span reaches from the last look to the present,
 * however far behind that the receiver is, and goes on until the receiver has come that far.
 */
static void see_drops(struct receiver *receiver, struct source_clock *clock, uint64_t total, struct source_look look)
{
    const uint64_t dropped = total - clock->dropped;
    const int64_t now_ns = present_ns(receiver, look);
    if (dropped && now_ns == TIME_NONE && look.position_ns < look.steady_ns - DROP_MARGIN_NS)
        return; /* the backlog will give a time to place them by */
    if (dropped && now_ns == TIME_NONE) {
        receiver_note_drop(receiver, TIME_NONE, TIME_NONE, dropped);
    } else if (dropped || (clock->dropped_steady_ns && now_ns != TIME_NONE && receiver->reception.growing_drop.count)) {
        const int64_t begin_ns = clock->checked_ns == TIME_NONE ? now_ns : clock->checked_ns;
        const int64_t end_ns = event_time_at(clock, now_ns, look, dropped ? look.steady_ns : clock->dropped_steady_ns);
        /* Before a stall, event time may have been idle, and lagging. */
        receiver_note_drop(receiver, begin_ns, end_ns + (end_ns - begin_ns > IDLE_LAG_NS ? 2 * IDLE_LAG_NS : 0),
                           dropped);
    }
    if (now_ns > receiver->reception.growing_drop.begin_ns + OWN_DROP_REPORT_NS)
        receiver_report_drop(receiver);
    if (dropped || look.position_ns >= clock->dropped_steady_ns)
        clock->dropped_steady_ns = dropped ? look.steady_ns : 0;
    clock->dropped = total;
    clock->checked_ns = now_ns;
    clock->checked_position_ns = look.position_ns;
}

/*
 * Nobody can count what a source that is down has missed, so these own drops have no count. Each reaches well ahead, so
 * that it is known before anything in it is judged.
 */
static void see_outage(struct receiver *receiver, struct source_clock *clock, struct source_look look)
{
    const int64_t now_ns = present_ns(receiver, look);
    if (now_ns == TIME_NONE)
        return;
    const int64_t begin_ns = clock->checked_ns == TIME_NONE ? now_ns : min_ns(clock->checked_ns, now_ns);
    const int64_t end_ns = event_time_at(clock, now_ns, look, look.steady_ns) + 2 * IDLE_LAG_NS;
    if (end_ns <= clock->blind_until_ns && end_ns > clock->blind_until_ns - LONG_JUMP_NS)
        return;
    clock->blind_until_ns = end_ns + OWN_DROP_REPORT_NS;
    *ARRAY_PUSH(receiver->reception.own_drops) = (struct incident){
        INCIDENT_OWN_DROP, EVERY_STREAM, EVERY_LINE, begin_ns - DROP_MARGIN_NS, clock->blind_until_ns, TIME_NONE};
}

void receiver_see_source(struct receiver *receiver, size_t source, const struct source_status *status,
                         struct source_look look)
{
    struct source_clock *clock = &receiver->clocks[source];
    int64_t error_ns = origin_round_error(status->error_ns);
    if (error_ns != clock->error_ns || strcmp(clock->name, status->name) != 0) {
        memcpy(clock->name, status->name, sizeof clock->name);
        clock->error_ns = error_ns;
        for (size_t i = 0; i < receiver->lines.count; i++)
            memset(receiver->lines.items[i].origins[source], 0, sizeof receiver->lines.items[i].origins[source]);
    }
    if (outage_lasts(&status->outage))
        see_outage(receiver, clock, look);
    see_drops(receiver, clock, status->counters.dropped, look);
}

void receiver_pass_time(struct receiver *receiver, int64_t position_ns)
{
    int64_t from_ns = event_time_when_idle(&receiver->time);
    if (from_ns != receiver->idle_progress_ns) {
        receiver->idle_from_ns = receiver->idle_progress_ns = from_ns;
        receiver->idle_steady_ns = position_ns;
    } else if (from_ns != TIME_NONE && position_ns - receiver->idle_steady_ns > IDLE_LAG_NS) {
        receiver->idle_progress_ns = receiver->idle_from_ns + position_ns - receiver->idle_steady_ns - IDLE_LAG_NS;
        receiver_advance(receiver, receiver->idle_progress_ns);
    }
}

void receiver_expect_stale_stamps(struct receiver *receiver, bool any_are_left, int64_t waited_ns)
{
    receiver->time_stands_still = any_are_left;
    receiver->waited_ns = waited_ns;
}

int64_t receiver_latest_ns(const struct receiver *receiver)
{
    return receiver->latest_ns;
}
