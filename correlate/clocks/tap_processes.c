#include "correlate/clocks/tap_processes.h"

/* A process that is running has been heard within this, by default. */
#define HEARTBEATS_NS (2 * NS_PER_S)
/* One that has been silent for this long, while others that make its step have not, is taken to have gone. */
#define GONE_NS (900 * NS_PER_S)
#define BACKLOG_DISORDER_NS (250 * NS_PER_MS)

void tap_processes_init(struct tap_processes *processes)
{
    *processes = (struct tap_processes){0};
    slot_table_init(&processes->slots, MAX_SENDERS);
}

void tap_processes_free(struct tap_processes *processes)
{
    for (size_t i = 0; i < processes->all.count; i++)
        free(processes->all.items[i].routes.items);
    free(processes->all.items);
    slot_table_free(&processes->slots);
}

struct tap_process *tap_processes_find(struct tap_processes *processes, const struct origin_notes *notes,
                                       uint16_t stream)
{
    const uint64_t key = notes->process_key + stream;
    int slot = slot_table_find(&processes->slots, key);
    if (LIKELY(slot != NO_SLOT))
        return &processes->all.items[slot];
    slot = slot_table_claim(&processes->slots, key, &(bool){false});
    if ((size_t)slot == processes->all.count)
        ARRAY_PUSH(processes->all);
    else
        free(processes->all.items[slot].routes.items);
    processes->all.items[slot] = (struct tap_process){notes->process_key, notes->host_key, stream};
    return &processes->all.items[slot];
}

static void follow_runs(struct tap_process *process, const struct tap_receipt *receipt)
{
    if (process->running[0].run != receipt->run) {
        if (process->ended_run == receipt->run && process->ended_run)
            return;
        process->running[1] = process->running[0];
    }
    process->running[0].run = receipt->run;
    process->running[0].heard_ns = receipt->heard_ns;
    process->has_ended = false;
    if (!receipt->has_ended)
        return;
    process->ended_run = receipt->run;
    process->running[0] = process->running[1];
    process->running[1].heard_ns = 0;
    process->has_ended = process->running[0].heard_ns < receipt->heard_ns - HEARTBEATS_NS;
}

/* A heartbeat may be sent in the middle of a backlog, or be as late as the marks around it. */
static int64_t vouched_ns(const struct tap_process *process, const struct tap_receipt *receipt)
{
    if (receipt->last_ns != TIME_NONE)
        return min_ns(receipt->last_ns, receipt->heard_ns);
    const int64_t sent_ns = receipt->sent_ns == TIME_NONE ? receipt->heard_ns : receipt->sent_ns;
    const bool follows_late_marks = receipt->heard_ns - process->late_heard_ns < NS_PER_S / 2;
    return min_ns(sent_ns, receipt->heard_ns - (follows_late_marks ? process->late_by_ns : 0));
}

void tap_process_hear(struct tap_process *process, const struct tap_receipt *receipt, bool is_mistimed,
                      int64_t lateness_ns)
{
    const bool is_late =
        !is_mistimed && receipt->last_ns != TIME_NONE && receipt->last_ns < receipt->heard_ns - lateness_ns;
    /* A backlog takes back what its first datagrams seemed to say. Marks from a clock that was set back take no more.
     */
    if (llabs(receipt->heard_ns - process->floor_heard_ns) > BACKLOG_DISORDER_NS) {
        process->floor_ns = min_ns(process->watched_ns, receipt->heard_ns);
        process->floor_heard_ns = receipt->heard_ns;
    }
    const int64_t watched_ns =
        max_ns(process->floor_ns, is_mistimed ? receipt->heard_ns : vouched_ns(process, receipt));
    /* Other threads' backlogs follow this one's, and a gap is waited for before it counts as a loss. */
    if ((is_late || receipt->has_loss) && receipt->heard_ns >= process->doubt_ends_ns) {
        process->doubted_ns = min_ns(process->watched_ns, watched_ns);
        process->doubt_ends_ns = receipt->heard_ns + 2 * lateness_ns;
    }
    if (receipt->last_ns != TIME_NONE) {
        process->late_heard_ns = is_late ? receipt->heard_ns : 0;
        process->late_by_ns = is_late ? receipt->heard_ns - receipt->last_ns : 0;
    }
    process->watched_ns = watched_ns;
    process->heard_ns = receipt->heard_ns;
    follow_runs(process, receipt);
}

bool tap_process_makes(const struct tap_process *process, uint32_t route)
{
    for (size_t i = 0; i < process->routes.count; i++)
        if (process->routes.items[i] == route)
            return true;
    return false;
}

bool tap_processes_have_maker(const struct tap_processes *processes, const struct mark_makers *makers)
{
    for (size_t i = 0; i < processes->all.count; i++)
        if (processes->all.items[i].host_key == makers->host_key &&
            tap_process_makes(&processes->all.items[i], makers->route))
            return true;
    return false;
}

struct watched {
    int64_t least_ns;
    bool is_any, is_any_gone;
};

static void add_watched(struct watched *watched, const struct tap_process *process, int64_t now_ns)
{
    const bool is_gone = !process->has_ended && process->heard_ns < now_ns - GONE_NS;
    watched->is_any_gone |= is_gone;
    watched->is_any |= !is_gone && !process->has_ended;
    if (now_ns < process->doubt_ends_ns)
        watched->least_ns = min_ns(watched->least_ns, process->doubted_ns);
    if (!is_gone)
        watched->least_ns = min_ns(watched->least_ns, process->has_ended ? TIME_LIMIT : process->watched_ns);
}

int64_t tap_processes_watched_ns(const struct tap_processes *processes, const struct mark_makers *makers,
                                 int64_t now_ns)
{
    struct watched known = {INT64_MAX}, possible = {INT64_MAX};
    for (size_t i = 0; i < processes->all.count; i++) {
        const struct tap_process *process = &processes->all.items[i];
        if ((makers->host_key && process->host_key != makers->host_key) ||
            !stream_set_has(makers->streams, process->stream))
            continue;
        add_watched(tap_process_makes(process, makers->route) ? &known : &possible, process, now_ns);
    }
    const struct watched *watched = known.least_ns != INT64_MAX || known.is_any_gone ? &known : &possible;
    return watched->least_ns == INT64_MAX || (watched->is_any_gone && !watched->is_any) ? TIME_NONE : watched->least_ns;
}
