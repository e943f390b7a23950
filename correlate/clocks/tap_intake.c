/* What the watch takes from a round. All is put in order of arrival, so it makes no difference who decoded what. */
#include "collector/decode/tap_codec.h"
#include "correlate/clocks/tap_watch.h"

enum { MOST_KEPT = 1 << 20, SAMPLED_A_SECOND = 1 << 14, PACKET_SHIFT = 8 };

static int by_packet(const void *left, const void *right)
{
    const struct tap_receipt *a = left, *b = right;
    if (a->packet != b->packet)
        return a->packet < b->packet ? -1 : 1;
    if (a->stream != b->stream || a->run != b->run)
        return (a->stream != b->stream ? a->stream < b->stream : a->run < b->run) ? -1 : 1;
    return (a->last_ns > b->last_ns) - (a->last_ns < b->last_ns);
}

static void gather_receipts(struct tap_watch *watch, const struct round *round)
{
    bool is_sorted = true;
    watch->receipts.count = 0;
    for (size_t agent = 0; agent < watch->options.agent_count; agent++) {
        const struct findings *found = &round->outputs[agent].findings;
        for (size_t i = 0; i < found->receipts.count; i++) {
            struct tap_receipt *added = ARRAY_PUSH(watch->receipts);
            *added = found->receipts.items[i];
            is_sorted &= added == watch->receipts.items || by_packet(added - 1, added) <= 0;
        }
    }
    if (!is_sorted)
        qsort(watch->receipts.items, watch->receipts.count, sizeof *watch->receipts.items, by_packet);
}

static bool widen_loss(struct loss *loss, struct loss other)
{
    if (loss->reason != other.reason || loss->stream != other.stream || loss->processes != other.processes ||
        other.begin_ns > loss->end_ns + NS_PER_MS || other.end_ns < loss->begin_ns - NS_PER_MS)
        return false;
    loss->begin_ns = min_ns(loss->begin_ns, other.begin_ns);
    loss->end_ns = max_ns(loss->end_ns, other.end_ns);
    return true;
}

static void add_loss(struct findings *findings, struct loss loss)
{
    if (!findings->losses.count || !widen_loss(&findings->losses.items[findings->losses.count - 1], loss))
        *ARRAY_PUSH(findings->losses) = loss;
}

static void count_unread(struct tap_watch *watch, const struct tap_process *process)
{
    const struct routes *routes = watch->options.routes;
    for (uint32_t route = 0, counted = UINT32_MAX; route < routes->first_side; route++) {
        const struct route_step at = routes->steps[route];
        if (at.path != counted &&
            stream_set_has(&watch->options.paths->items[at.path].steps[at.step].match.streams, process->stream))
            watch->paths[counted = at.path].missed++;
    }
}

static void take_receipt(struct tap_watch *watch, const struct tap_receipt *receipt, struct findings *findings)
{
    struct clocks *clocks = watch->options.clocks;
    struct host_clock *host = clocks_host_of(clocks, receipt->origin, receipt->heard_ns / NS_PER_S);
    if (host && receipt->last_ns != TIME_NONE)
        wrong_clock_hear_marks(&host->wrong, receipt);
    if (!watch->has_taps)
        return;
    const bool is_mistimed = receipt->lead_ns || (host && host->wrong.is_wrong);
    struct tap_process *process =
        tap_processes_find(&watch->processes, clocks_notes_of(clocks, receipt->origin), receipt->stream);
    const int64_t since_ns =
        min_ns(process->heard_ns ? process->watched_ns : receipt->heard_ns - watch->options.lateness_ns,
               receipt->heard_ns) -
        NS_PER_MS;
    if (UNLIKELY(receipt->is_damaged)) {
        add_loss(findings, (struct loss){since_ns, receipt->heard_ns, UINT64_MAX, REASON_OWN_DROP, receipt->stream});
        count_unread(watch, process);
    }
    /* The agent has placed the loss by the marks around it, whose times are wrong. */
    if (UNLIKELY(receipt->has_loss && is_mistimed))
        add_loss(findings, (struct loss){since_ns, receipt->heard_ns, UINT64_MAX, REASON_CLOCK_FAULT, receipt->stream});
    tap_process_hear(process, receipt, is_mistimed, watch->options.lateness_ns);
}

static void take_sending(struct tap_watch *watch, const struct tap_receipt *receipt)
{
    struct host_clock *host = clocks_host_of(watch->options.clocks, receipt->origin, receipt->heard_ns / NS_PER_S);
    if (host)
        wrong_clock_hear_sending(&host->wrong, receipt, watch->options.lateness_ns);
}

static uint32_t order_in_round(const struct tap_watch *watch, const struct event *event)
{
    /* Wire events may come before the first receipt. */
    const uint64_t first = watch->receipts.count ? watch->receipts.items->packet : 0;
    return event->order - (uint32_t)(first << PACKET_SHIFT) + (watch->receipts.count ? 1U << 31 : 0);
}

/* An event's order is its packet's number and its place there, which may run over into the next number. */
static const struct tap_receipt *receipt_of(struct tap_watch *watch, const struct event *mark)
{
    const struct tap_receipt *receipts = watch->receipts.items;
    const uint64_t packet = receipts->packet + ((order_in_round(watch, mark) - (1U << 31)) >> PACKET_SHIFT);
    size_t low = 0;
    for (size_t high = watch->receipts.count; low < high;) {
        const size_t middle = (low + high) / 2;
        if (receipts[middle].packet <= packet)
            low = middle + 1;
        else
            high = middle;
    }
    const uint64_t process = clocks_notes_of(watch->options.clocks, mark->origin)->process_key;
    while (low--)
        if (clocks_notes_of(watch->options.clocks, receipts[low].origin)->process_key == process)
            return &receipts[low];
    return NULL;
}

/* The events of one step from one datagram, or from one batch of the wire's messages. */
struct event_run {
    uint32_t route;
    const uint64_t *first, *end;
};

static void keep_event(struct tap_watch *watch, uint32_t route, const struct event *event, struct kept_event kept)
{
    kept.origin = event->origin;
    kept.time_ns = event->time_ns;
    *ARRAY_PUSH(watch->events) = (struct round_event){event, order_in_round(watch, event), route, kept};
}

static bool is_odd(const struct tap_watch *watch, const struct path_settings *path, int64_t time_ns, int64_t heard_ns)
{
    return heard_ns - time_ns > min_ns(watch->options.lateness_ns, path->timeout_ns / 2) ||
           time_ns - heard_ns > min_ns(AHEAD_TOLERANCE_NS, path->timeout_ns / 2) ||
           time_ns < watch->now_ns - watch->options.lateness_ns;
}

static void take_marks(struct tap_watch *watch, struct event_run run, const struct tap_receipt *receipt)
{
    const struct route_step at = watch->options.routes->steps[run.route];
    const struct path_settings *path = &watch->options.paths->items[at.path];
    struct tap_process *process =
        tap_processes_find(&watch->processes, clocks_notes_of(watch->options.clocks, receipt->origin), receipt->stream);
    if (UNLIKELY(!tap_process_makes(process, run.route)))
        *ARRAY_PUSH(process->routes) = run.route;
    if (LIKELY(!receipt->lead_ns && !is_odd(watch, path, receipt->first_ns, receipt->heard_ns) &&
               !is_odd(watch, path, receipt->last_ns, receipt->heard_ns)))
        return;
    for (const uint64_t *words = run.first; words < run.end; words += watch->options.routes->layouts[run.route].words) {
        const struct event *event = (const struct event *)words;
        if (event->flags & EVENT_WITHOUT_ID || !is_odd(watch, path, event->time_ns, receipt->heard_ns))
            continue;
        const bool is_late = event->flags & EVENT_LATE || event->time_ns < watch->now_ns - watch->options.lateness_ns;
        /* Without a selective step's mark, a journey reads as filtered. */
        const bool is_uncounted =
            is_late && (!at.step || (path->steps[at.step].selective &&
                                     event->time_ns < watch->now_ns - watch->options.lateness_ns - path->timeout_ns));
        keep_event(
            watch, run.route, event,
            (struct kept_event){
                .is_odd = true, is_late, !!(event->flags & EVENT_AHEAD), is_uncounted, .heard_ns = receipt->heard_ns});
        watch->paths[at.path].marks.heard_ns[at.step] =
            max_ns(watch->paths[at.path].marks.heard_ns[at.step], receipt->heard_ns);
    }
}

/* NULL for the wire's events, and for marks that have taken their time from a field. */
static const struct tap_receipt *receipt_of_run(struct tap_watch *watch, struct event_run run)
{
    const struct route_step at = watch->options.routes->steps[run.route];
    const struct event *first = (const struct event *)run.first;
    const bool has_marks = watch->paths[at.path].tap_steps >> at.step & 1 && watch->receipts.count &&
                           origin_table_get(watch->options.clocks->origins, first->origin)->software;
    return has_marks ? receipt_of(watch, first) : NULL;
}

static void take_run(struct tap_watch *watch, struct event_run run)
{
    const struct tap_receipt *receipt = receipt_of_run(watch, run);
    if (receipt)
        take_marks(watch, run, receipt);
}

static void sample_run(struct tap_watch *watch, struct event_run run)
{
    const struct route_step at = watch->options.routes->steps[run.route];
    struct watched_path *path = &watch->paths[at.path];
    if (!odd_marks_want(&path->marks, at.step, watch->now_ns) ||
        (path->sampled >= SAMPLED_A_SECOND && path->sample_second == watch->now_ns / NS_PER_S))
        return;
    const struct tap_receipt *receipt = receipt_of_run(watch, run);
    for (const uint64_t *words = run.first; words < run.end; words += watch->options.routes->layouts[run.route].words) {
        const struct event *event = (const struct event *)words;
        if (!(event->flags & (EVENT_WITHOUT_ID | EVENT_RETRACTED | EVENT_REPLACING | EVENT_LATE)) &&
            !(receipt && is_odd(watch, path->marks.path, event->time_ns, receipt->heard_ns)))
            keep_event(watch, run.route, event,
                       (struct kept_event){.heard_ns = watch->now_ns ? min_ns(event->time_ns, watch->now_ns + NS_PER_S)
                                                                     : event->time_ns});
    }
}

static inline void each_run(struct tap_watch *watch, const struct round *round,
                            void (*take)(struct tap_watch *, struct event_run))
{
    for (size_t agent = 0; agent < watch->options.agent_count; agent++) {
        for (size_t shard = 0; shard < watch->options.shard_count; shard++) {
            const struct event_list *list = &round->outputs[agent].events.lists[shard];
            for (size_t at = 0; at < list->words.count; at += 1 + event_run_words(list->words.items[at])) {
                const uint64_t *head = list->words.items + at;
                if (event_run_route(*head) < watch->options.routes->first_side)
                    take(watch,
                         (struct event_run){event_run_route(*head), head + 1, head + 1 + event_run_words(*head)});
            }
        }
    }
}

static int by_arrival(const void *left, const void *right)
{
    const struct round_event *a = left, *b = right;
    if (a->order != b->order)
        return a->order < b->order ? -1 : 1;
    if (a->route != b->route)
        return a->route < b->route ? -1 : 1;
    return (a->kept.time_ns > b->kept.time_ns) - (a->kept.time_ns < b->kept.time_ns);
}

/* With no room to know it by its ID, any journey that lacks its step at about that time may be its own. */
static void refuse(struct tap_watch *watch, const struct round_event *event, struct findings *findings)
{
    const struct route_step at = watch->options.routes->steps[event->route];
    const struct kept_event *mark = &event->kept;
    const struct host_clock *host = clocks_host_of(watch->options.clocks, mark->origin, mark->heard_ns / NS_PER_S);
    const bool is_mistimed = mark->is_ahead || (host && host->wrong.is_wrong);
    const struct tap_receipt *receipt = receipt_of(watch, event->event);
    watch->paths[at.path].missed += mark->is_late && !is_mistimed;
    if (at.step && receipt && is_mistimed)
        add_loss(findings, (struct loss){mark->heard_ns - watch->options.lateness_ns, mark->heard_ns, UINT64_MAX,
                                         REASON_CLOCK_FAULT, receipt->stream});
    else if (at.step && receipt && mark->is_late)
        add_loss(findings, (struct loss){mark->time_ns, mark->time_ns, UINT64_MAX, REASON_OWN_DROP, receipt->stream});
}

static void keep_events(struct tap_watch *watch, struct findings *findings)
{
    qsort(watch->events.items, watch->events.count, sizeof *watch->events.items, by_arrival);
    for (const struct round_event *event = watch->events.items; event < watch->events.items + watch->events.count;
         event++) {
        const struct route_step at = watch->options.routes->steps[event->route];
        struct watched_path *path = &watch->paths[at.path];
        if (path->sample_second != watch->now_ns / NS_PER_S) {
            path->sample_second = watch->now_ns / NS_PER_S;
            path->sampled = 0;
        }
        path->sampled += !event->kept.is_odd;
        watch->kept -= odd_marks_count(&path->marks);
        if (watch->kept + odd_marks_count(&path->marks) < MOST_KEPT)
            odd_marks_add(&path->marks, at.step, event->event, event->kept);
        else if (event->kept.is_odd)
            refuse(watch, event, findings);
        watch->kept += odd_marks_count(&path->marks);
    }
    watch->events.count = 0;
}

void tap_watch_take_round(struct tap_watch *watch, const struct round *round, struct findings *findings)
{
    watch->version++;
    gather_receipts(watch, round);
    for (size_t i = 0; i < watch->receipts.count; i++)
        take_receipt(watch, &watch->receipts.items[i], findings);
    if (watch->has_taps && watch->receipts.count)
        each_run(watch, round, take_run);
    if (watch->kept || watch->events.count)
        each_run(watch, round, sample_run);
    if (watch->events.count)
        keep_events(watch, findings);
    /* After the events, whose IDs may show that all is only delayed. */
    for (size_t i = 0; i < watch->receipts.count; i++)
        if (watch->receipts.items[i].sent_ns != TIME_NONE)
            take_sending(watch, &watch->receipts.items[i]);
    watch->now_ns = max_ns(watch->now_ns, round->progress_ns);
}
