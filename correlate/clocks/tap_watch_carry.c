/* The watch in a snapshot. After a blind time, processes may have come and gone, so they are then learnt afresh. */
#include "correlate/clocks/tap_watch.h"

static void carry_process(struct tap_process *process, struct snapshot *snapshot)
{
    int64_t *const times[] = {&process->heard_ns,      &process->watched_ns, &process->doubted_ns,
                              &process->doubt_ends_ns, &process->floor_ns,   &process->floor_heard_ns,
                              &process->late_heard_ns, &process->late_by_ns};
    for (size_t i = 0; i < COUNT_OF(times); i++)
        snapshot_time(snapshot, times[i]);
    for (size_t i = 0; i < COUNT_OF(process->running); i++) {
        SNAPSHOT(snapshot, process->running[i].run);
        snapshot_time(snapshot, &process->running[i].heard_ns);
    }
    SNAPSHOT(snapshot, process->ended_run);
    SNAPSHOT(snapshot, process->has_ended);
}

/* Saves which process it is, or loads that and finds it. NULL if its stream has gone. */
static struct tap_process *carry_name(struct tap_watch *watch, struct tap_process *saved, struct snapshot *snapshot)
{
    struct origin_notes notes = {.host_key = saved ? saved->host_key : 0, .process_key = saved ? saved->key : 0};
    SNAPSHOT(snapshot, notes.host_key);
    SNAPSHOT(snapshot, notes.process_key);
    const size_t stream = stream_map_carry_index(&watch->carried_streams, snapshot, saved ? saved->stream : 0);
    return saved || stream == NO_STREAM ? saved : tap_processes_find(&watch->processes, &notes, stream);
}

void tap_watch_carry(struct tap_watch *watch, struct snapshot *snapshot)
{
    struct snapshot_section whole, list, item;
    for (size_t i = 0; i < MAX_STREAMS; i++)
        watch->carried_streams.now[i] = NO_STREAM;
    if (!snapshot_holds(snapshot, RESUME_NEXT_FILE) || !snapshot_begin(snapshot, &whole, "tap watch"))
        return;
    stream_map_carry(&watch->carried_streams, watch->options.clocks->streams, snapshot);
    if (snapshot_begin(snapshot, &item, "time")) {
        snapshot_time(snapshot, &watch->now_ns);
        snapshot_end(snapshot, &item);
    }
    if (snapshot_begin(snapshot, &list, "processes")) {
        for (size_t i = 0;
             (snapshot->is_loading || i < watch->processes.all.count) && snapshot_begin_item(snapshot, &item); i++) {
            struct tap_process *process =
                carry_name(watch, snapshot->is_loading ? NULL : &watch->processes.all.items[i], snapshot);
            if (process)
                carry_process(process, snapshot);
            snapshot_end(snapshot, &item);
        }
        snapshot_end(snapshot, &list);
    }
    snapshot_end(snapshot, &whole);
}

static void carry_makers(struct tap_watch *watch, size_t index, struct snapshot *snapshot)
{
    const uint32_t first = watch->options.routes->first_of_path[index];
    const size_t steps = watch->options.paths->items[index].step_count;
    for (size_t i = 0; !snapshot->is_loading && i < watch->processes.all.count; i++) {
        struct tap_process *process = &watch->processes.all.items[i];
        for (size_t n = 0; n < process->routes.count; n++) {
            if (process->routes.items[n] - first < steps) {
                carry_name(watch, process, snapshot);
                snapshot_number(snapshot, process->routes.items[n] - first);
            }
        }
    }
    while (snapshot->is_loading && snapshot_has_more(snapshot) && !snapshot->failed) {
        struct tap_process *process = carry_name(watch, NULL, snapshot);
        const uint32_t route = first + snapshot_bounded(snapshot, 0, steps - 1);
        if (process && !tap_process_makes(process, route))
            *ARRAY_PUSH(process->routes) = route;
    }
}

static void carry_kept(struct kept_event *kept, struct snapshot *snapshot)
{
    kept->link.key = snapshot_number(snapshot, (int64_t)kept->link.key);
    kept->origin = snapshot_bounded(snapshot, kept->origin, MAX_ORIGINS - 1);
    kept->is_odd = snapshot_number(snapshot, kept->is_odd);
    kept->is_late = snapshot_number(snapshot, kept->is_late);
    kept->is_ahead = snapshot_number(snapshot, kept->is_ahead);
    kept->is_uncounted = snapshot_number(snapshot, kept->is_uncounted);
    kept->is_cause = snapshot_number(snapshot, kept->is_cause);
    kept->time_ns = (int64_t)snapshot_bounded(snapshot, kept->time_ns, TIME_LIMIT - 1);
    kept->heard_ns = (int64_t)snapshot_bounded(snapshot, kept->heard_ns, TIME_LIMIT - 1);
}

static void carry_ring(struct indexed_ring *ring, struct snapshot *snapshot)
{
    const size_t count = snapshot_count(snapshot, ring_count(ring), UINT32_MAX);
    for (size_t i = 0; i < count; i++) {
        struct kept_event loaded = {0};
        carry_kept(snapshot->is_loading ? &loaded : ring_at(ring, ring->tail + i), snapshot);
        if (snapshot->is_loading)
            kept_events_add(ring, loaded);
    }
}

static void carry_marks(struct watched_path *path, struct snapshot *snapshot)
{
    struct odd_marks *marks = &path->marks;
    snapshot_total(snapshot, &path->missed);
    SNAPSHOT(snapshot, path->sample_second);
    SNAPSHOT(snapshot, path->sampled);
    for (size_t step = 0; step < marks->path->step_count; step++)
        snapshot_time(snapshot, &marks->heard_ns[step]);
    carry_ring(&marks->later, snapshot);
    carry_ring(&marks->recent, snapshot);
    marks->uncounted = marks->recent.tail +
                       snapshot_bounded(snapshot, marks->uncounted - marks->recent.tail, ring_count(&marks->recent));
}

void tap_watch_carry_path(struct tap_watch *watch, size_t index, struct snapshot *snapshot)
{
    struct snapshot_section around;
    if (!snapshot_holds(snapshot, RESUME_NEXT_FILE))
        return;
    if (snapshot_begin(snapshot, &around, "makers")) {
        carry_makers(watch, index, snapshot);
        snapshot_end(snapshot, &around);
    }
    if (snapshot_begin(snapshot, &around, "odd marks")) {
        carry_marks(&watch->paths[index], snapshot);
        watch->kept += snapshot->is_loading ? odd_marks_count(&watch->paths[index].marks) : 0;
        snapshot_end(snapshot, &around);
    }
}
