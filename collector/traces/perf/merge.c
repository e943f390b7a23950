#include "collector/traces/perf/merge.h"

#include <sched.h>

#include "collector/traces/perf/crew.h"

/* One thread builds the tree, and more decoders than this would only wait for it. */
enum { MOST_CORES = 8, SLICES_AHEAD_PER_CORE = 4 };

struct lane {
    struct slicer slicer;
    struct job *first, *last;
    size_t jobs, next_stretch;
};

enum task_state { UNSEEN, RUNNING, PAUSED, LOST };

struct task_progress {
    uint64_t instructions;
    enum task_state state;
};

struct merge {
    struct call_sink sink;
    struct crew *crew;
    struct lane *lanes;
    size_t lane_count, most_ahead;
    struct job *spare;
    struct task_progress *tasks;
    struct merge_totals totals;
};

static void fill_lane(struct merge *merge, struct lane *lane)
{
    while (lane->jobs < 1 + (merge->most_ahead + merge->lane_count - 1) / merge->lane_count) {
        struct job *job = merge->spare ? merge->spare : must_calloc(1, sizeof *job);
        merge->spare = job;
        if (!slicer_next(&lane->slicer, &job->slice))
            return;
        merge->spare = job->next;
        job->next = NULL;
        *(lane->jobs++ ? &lane->last->next : &lane->first) = job;
        lane->last = job;
        crew_submit(merge->crew, job);
    }
}

static void add_counts(struct decoding_counts *sum, const struct decoding_counts *part)
{
    sum->instructions += part->instructions;
    sum->overflows += part->overflows;
    sum->errors += part->errors;
    sum->missing_code += part->missing_code;
    sum->stray_returns += part->stray_returns;
    sum->kernel_code += part->kernel_code;
    sum->first_error = sum->first_error ? sum->first_error : part->first_error;
}

/* Waits until the lane has a stretch to give. False if it never will. */
static bool prepare_lane(struct merge *merge, struct lane *lane)
{
    while (lane->first) {
        struct job *job = lane->first;
        crew_await(merge->crew, job);
        if (lane->next_stretch < job->slice.stretches.count)
            return true;
        add_counts(&merge->totals.decoding, &job->slice.counts);
        lane->first = job->next;
        lane->jobs--;
        lane->next_stretch = 0;
        job->next = merge->spare;
        merge->spare = job;
        fill_lane(merge, lane);
    }
    merge->totals.breaks += lane->slicer.breaks;
    buffer_free(&lane->slicer.ahead);
    return false;
}

static bool says_nothing_new(const struct call_event *event, enum task_state state)
{
    return event->kind == CALL_GAP ? state == UNSEEN || state == LOST : state == RUNNING;
}

static void deliver(struct merge *merge, struct slice *slice, size_t index)
{
    const struct stretch *stretch = &slice->stretches.items[index];
    const struct task *task = stretch->task;
    struct task_progress *progress = &merge->tasks[task->number];
    struct call_event *first = slice->events.items + stretch->first_event;
    struct call_event *end =
        slice->events.items + (index + 1 < slice->stretches.count ? stretch[1].first_event : slice->events.count);
    first += says_nothing_new(first, progress->state);
    for (struct call_event *event = first; event < end; event++)
        event->instructions += progress->instructions;
    progress->instructions += stretch->instructions;
    if (first == end)
        return;
    progress->state = end[-1].kind == CALL_GAP ? LOST : end[-1].kind == CALL_PAUSE ? PAUSED : RUNNING;
    struct traced_thread thread = {task->number, task->pid, task->tid, task->name, .from_branches = true};
    merge->sink.events(merge->sink.context, &thread, first, end - first);
}

static int64_t next_start_ns(const struct lane *lane)
{
    return lane->first->slice.stretches.items[lane->next_stretch].start_ns;
}

static void deliver_all(struct merge *merge)
{
    for (size_t i = 0; i < merge->lane_count; i++)
        fill_lane(merge, &merge->lanes[i]);
    for (size_t i = merge->lane_count; i-- > 0;)
        if (!prepare_lane(merge, &merge->lanes[i]))
            merge->lanes[i] = merge->lanes[--merge->lane_count];
    while (merge->lane_count) {
        struct lane *earliest = merge->lanes;
        for (size_t i = 1; i < merge->lane_count; i++)
            if (next_start_ns(&merge->lanes[i]) < next_start_ns(earliest))
                earliest = &merge->lanes[i];
        deliver(merge, &earliest->first->slice, earliest->next_stretch++);
        if (!prepare_lane(merge, earliest))
            *earliest = merge->lanes[--merge->lane_count];
    }
}

static size_t choose_cores(size_t wanted)
{
    cpu_set_t allowed;
    if (!wanted)
        wanted = sched_getaffinity(0, sizeof allowed, &allowed) ? MOST_CORES : CPU_COUNT(&allowed);
    return wanted < MOST_CORES ? wanted : MOST_CORES;
}

struct merge_totals merge_streams(const struct recording *recording, const struct perf_history *history,
                                  struct mapped_binaries *binaries, const struct trace_request *request)
{
    size_t cores = choose_cores(request->cores);
    struct merge merge = {
        .sink = request->sink,
        .crew = crew_start(cores - 1, &recording->setup, history, binaries),
        .lanes = must_calloc(recording->streams.count, sizeof *merge.lanes),
        .lane_count = recording->streams.count,
        .most_ahead = cores > 1 ? cores * SLICES_AHEAD_PER_CORE : 0,
        .tasks = must_calloc(history->tasks.count, sizeof *merge.tasks),
    };
    for (size_t i = 0; i < merge.lane_count; i++)
        merge.lanes[i].slicer = (struct slicer){recording, &recording->streams.items[i]};
    deliver_all(&merge);
    crew_stop(merge.crew);
    while (merge.spare) {
        struct job *job = merge.spare;
        merge.spare = job->next;
        slice_free(&job->slice);
        free(job);
    }
    free(merge.lanes);
    free(merge.tasks);
    return merge.totals;
}
