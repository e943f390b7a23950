#include "collector/traces/perf/history.h"

#include <string.h>

enum { MAX_COPIED_MAPPINGS = 1 << 23 };

static size_t place_of(const timelines *all, uint32_t id)
{
    size_t low = 0, high = all->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (all->items[middle].id < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct timeline *find_timeline(const timelines *all, uint32_t id)
{
    size_t at = place_of(all, id);
    return at < all->count && all->items[at].id == id ? &all->items[at] : NULL;
}

static void *latest(const timelines *all, uint32_t id)
{
    const struct timeline *timeline = find_timeline(all, id);
    return timeline ? timeline->changes.items[timeline->changes.count - 1].value : NULL;
}

static struct change *change(timelines *all, uint32_t id, int64_t time_ns, void *value)
{
    struct timeline *timeline = find_timeline(all, id);
    if (!timeline) {
        timeline = ARRAY_INSERT(*all, place_of(all, id));
        *timeline = (struct timeline){.id = id};
    }
    timeline->left_ns = 0;
    struct change *added = ARRAY_PUSH(timeline->changes);
    *added = (struct change){time_ns, time_ns, value};
    return added;
}

static struct task *begin_task(struct perf_history *history, uint32_t pid, uint32_t tid, int64_t time_ns)
{
    struct task *task = must_calloc(1, sizeof *task);
    *task = (struct task){.pid = pid, .tid = tid, .number = history->tasks.count};
    *ARRAY_PUSH(history->tasks) = task;
    change(&history->threads, tid, time_ns, task);
    return task;
}

static struct task *task_of(struct perf_history *history, const struct happening *happening)
{
    struct task *task = latest(&history->threads, happening->tid);
    return task ? task : begin_task(history, happening->pid, happening->tid, happening->time_ns);
}

static struct space *begin_space(struct perf_history *history, uint32_t pid, int64_t time_ns)
{
    struct space *space = must_calloc(1, sizeof *space);
    *space = (struct space){.number = history->spaces.count + 1, .owner_pid = pid};
    *ARRAY_PUSH(history->spaces) = space;
    change(&history->processes, pid, time_ns, space);
    return space;
}

/* The first mapping that ends above `address`. */
static size_t first_above(const struct space *space, uint64_t address)
{
    size_t low = 0, high = space->mappings.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (space->mappings.items[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void copy_around(struct space *copy, const struct space *space, const struct mapping *hole)
{
    for (size_t i = 0; i < space->mappings.count; i++) {
        struct mapping below = space->mappings.items[i], above = below;
        below.end = below.end < hole->start ? below.end : hole->start;
        above.start = above.start > hole->end ? above.start : hole->end;
        above.offset += above.start - below.start;
        if (below.start < below.end)
            *ARRAY_PUSH(copy->mappings) = below;
        if (above.start < above.end)
            *ARRAY_PUSH(copy->mappings) = above;
    }
}

static void map(struct perf_history *history, const struct happening *happening, struct mapped_binaries *binaries)
{
    const struct mapped_file *file = happening->file;
    struct mapping added = {file->start, file->start + file->size, file->offset};
    if (added.end <= added.start)
        return;
    struct space *space = latest(&history->processes, happening->pid);
    space = space ? space : begin_space(history, happening->pid, happening->time_ns);
    added.binary = mapped_binaries_add(binaries, file, !space->mappings.count);
    size_t at = first_above(space, added.start);
    const struct mapping *old = space->mappings.items + at;
    bool overlaps = at < space->mappings.count && old->start < added.end;
    if (overlaps && old->binary == added.binary && old->start - old->offset == added.start - added.offset &&
        old->start <= added.start && old->end >= added.end)
        return;
    if (overlaps || (added.binary && space->owner_pid != happening->pid)) {
        struct space *copy = begin_space(history, happening->pid, happening->time_ns);
        copy_around(copy, space, &added);
        history->copied_mappings += copy->mappings.count;
        space = copy;
    }
    if (added.binary)
        *ARRAY_INSERT(space->mappings, first_above(space, added.start)) = added;
}

static void fork_task(struct perf_history *history, const struct happening *happening)
{
    const struct task *parent = latest(&history->threads, happening->parent.tid);
    begin_task(history, happening->pid, happening->tid, happening->time_ns)->name = parent ? parent->name : NULL;
    struct space *inherited = latest(&history->processes, happening->parent.pid);
    if (inherited && happening->pid != happening->parent.pid)
        change(&history->processes, happening->pid, happening->time_ns, inherited);
}

/* The trace's clock lags by up to a step, so a thread is given the CPU from when the one before it left. */
static void run_task(struct perf_history *history, const struct happening *happening, struct task *task)
{
    const struct timeline *cpu = find_timeline(&history->cpus, happening->cpu);
    int64_t free_ns = cpu && cpu->left_ns ? cpu->left_ns : happening->time_ns;
    change(&history->cpus, happening->cpu, happening->time_ns, task)->holds_from_ns = free_ns;
}

static void execute(struct perf_history *history, const struct happening *happening)
{
    struct task *task = begin_task(history, happening->pid, happening->tid, happening->time_ns);
    task->name = happening->name;
    begin_space(history, happening->pid, happening->time_ns);
    for (size_t i = 0; i < history->cpus.count; i++) {
        const struct timeline *cpu = &history->cpus.items[i];
        const struct task *running = latest(&history->cpus, cpu->id);
        if (running->tid == task->tid && !cpu->left_ns)
            change(&history->cpus, cpu->id, happening->time_ns, task);
    }
}

static void follow(struct perf_history *history, const struct happening *happening, struct mapped_binaries *binaries)
{
    switch (happening->kind) {
    case MAPPED:
        task_of(history, happening);
        map(history, happening, binaries);
        break;
    case NAMED:
        task_of(history, happening)->name = happening->name;
        break;
    case EXECUTED:
        execute(history, happening);
        break;
    case FORKED:
        fork_task(history, happening);
        break;
    case SWITCHED_IN:
        run_task(history, happening, task_of(history, happening));
        break;
    case SWITCHED_OUT:
        if (!find_timeline(&history->cpus, happening->cpu))
            run_task(history, happening, task_of(history, happening));
        find_timeline(&history->cpus, happening->cpu)->left_ns = happening->time_ns;
        break;
    case BUFFER_FILLED:
        break;
    }
}

/* Without a record of who ran, a stream is the thread's that it names. */
static void give_owner(struct perf_history *history, const struct trace_stream *stream)
{
    struct task *task = task_of(history, &(struct happening){.pid = stream->tid, .tid = stream->tid});
    if (stream->cpu != NO_ID)
        change(&history->cpus, stream->cpu, 0, task);
}

int perf_history_build(struct perf_history *history, const struct recording *recording,
                       struct mapped_binaries *binaries, struct error *err)
{
    *history = (struct perf_history){0};
    for (size_t i = 0; i < recording->happenings.count; i++) {
        follow(history, &recording->happenings.items[i], binaries);
        if (history->copied_mappings > MAX_COPIED_MAPPINGS)
            return error_set(err, "its processes replace their code too often to follow; record a shorter time");
    }
    for (size_t i = 0; i < recording->streams.count; i++)
        if (!perf_history_of_stream(history, &recording->streams.items[i]))
            give_owner(history, &recording->streams.items[i]);
    return 0;
}

static void free_timelines(timelines *all)
{
    for (size_t i = 0; i < all->count; i++)
        free(all->items[i].changes.items);
    free(all->items);
}

void perf_history_free(struct perf_history *history)
{
    free_timelines(&history->cpus);
    free_timelines(&history->threads);
    free_timelines(&history->processes);
    for (size_t i = 0; i < history->tasks.count; i++)
        free(history->tasks.items[i]);
    for (size_t i = 0; i < history->spaces.count; i++) {
        struct space *space = history->spaces.items[i];
        free(space->mappings.items);
        free(space);
    }
    free(history->tasks.items);
    free(history->spaces.items);
}

const struct timeline *perf_history_of_stream(const struct perf_history *history, const struct trace_stream *stream)
{
    return stream->cpu == NO_ID ? find_timeline(&history->threads, stream->tid)
                                : find_timeline(&history->cpus, stream->cpu);
}

size_t timeline_find(const struct timeline *timeline, int64_t time_ns)
{
    size_t low = 1, high = timeline->changes.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (timeline->changes.items[middle].holds_from_ns <= time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low - 1;
}

const struct space *perf_history_space(const struct perf_history *history, uint32_t pid, int64_t time_ns)
{
    static const struct space empty;
    const struct timeline *process = find_timeline(&history->processes, pid);
    return process ? process->changes.items[timeline_find(process, time_ns)].value : &empty;
}

const struct mapping *space_find(const struct space *space, uint64_t address)
{
    size_t at = first_above(space, address);
    return at < space->mappings.count && space->mappings.items[at].start <= address ? &space->mappings.items[at] : NULL;
}
