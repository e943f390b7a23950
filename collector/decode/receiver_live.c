/* What only live capture needs of a receiver, and the account of its own drops. */
#include <string.h>

#include "collector/decode/receiver_state.h"

/* Idle time lags this much, so that packets which wait in a buffer are not late. */
#define IDLE_LAG_NS (250 * NS_PER_MS)
/* Event time needs two witnesses, so it trails the last packet that a full queue held. */
#define DROP_MARGIN_NS (40 * NS_PER_MS)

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

void receiver_see_source(struct receiver *receiver, size_t source, const struct source_status *status,
                         int64_t steady_ns, int64_t others_ns)
{
    struct source_clock *clock = &receiver->clocks[source];
    int64_t error_ns = origin_round_error(status->error_ns);
    if (error_ns != clock->error_ns || strcmp(clock->name, status->name) != 0) {
        memcpy(clock->name, status->name, sizeof clock->name);
        clock->error_ns = error_ns;
        for (size_t i = 0; i < receiver->lines.count; i++)
            memset(receiver->lines.items[i].origins[source], 0, sizeof receiver->lines.items[i].origins[source]);
    }
    int64_t now_ns = event_time_when_idle(&receiver->time);
    now_ns = now_ns == TIME_NONE ? others_ns : now_ns;
    uint64_t dropped = status->counters.dropped - clock->dropped;
    /*
     * A full queue drops packets newer than those that it holds. So the span is as long as the steady clock says, and
     * runs on to the next look, and a little past the last packet read by then.
     */
    if (dropped || (clock->was_dropping && receiver->reception.growing_drop.count)) {
        int64_t begin_ns = clock->checked_ns == TIME_NONE ? now_ns : clock->checked_ns;
        int64_t elapsed_ns = clock->checked_steady_ns ? steady_ns - clock->checked_steady_ns : 0;
        int64_t end_ns = begin_ns == TIME_NONE
                             ? TIME_NONE
                             : max_ns(now_ns + min_ns(elapsed_ns, DROP_MARGIN_NS), begin_ns + elapsed_ns);
        receiver_note_drop(receiver, begin_ns, end_ns, dropped);
    }
    if (now_ns > receiver->reception.growing_drop.begin_ns + OWN_DROP_REPORT_NS)
        receiver_report_drop(receiver);
    clock->was_dropping = dropped;
    clock->dropped = status->counters.dropped;
    clock->checked_ns = now_ns;
    clock->checked_steady_ns = steady_ns;
}

void receiver_pass_time(struct receiver *receiver, int64_t steady_ns)
{
    int64_t from_ns = event_time_when_idle(&receiver->time);
    if (from_ns != receiver->idle_progress_ns) {
        receiver->idle_from_ns = receiver->idle_progress_ns = from_ns;
        receiver->idle_steady_ns = steady_ns;
    } else if (from_ns != TIME_NONE && steady_ns - receiver->idle_steady_ns > IDLE_LAG_NS) {
        receiver->idle_progress_ns = receiver->idle_from_ns + steady_ns - receiver->idle_steady_ns - IDLE_LAG_NS;
        receiver_advance(receiver, receiver->idle_progress_ns);
    }
}
