/* The watch's start and end, and its account of journeys. tap_intake.c feeds it. */
#include "correlate/clocks/tap_watch.h"

void tap_watch_init(struct tap_watch *watch, const struct tap_watch_options *options)
{
    *watch =
        (struct tap_watch){*options, .version = 1, .paths = must_calloc(options->paths->count, sizeof *watch->paths),
                           .steps = must_calloc(options->routes->first_side, sizeof *watch->steps)};
    tap_processes_init(&watch->processes);
    for (size_t index = 0; index < options->paths->count; index++) {
        const struct path_settings *settings = &options->paths->items[index];
        struct watched_path *path = &watch->paths[index];
        odd_marks_init(&path->marks, settings, options->clocks, options->lateness_ns);
        for (size_t step = 0; step < settings->step_count; step++)
            EACH_STREAM(stream, &settings->steps[step].match.streams)
                *(options->clocks->streams->items[stream].is_tap ? &path->tap_steps : &path->wire_steps) |= 1U << step;
        watch->has_taps |= path->tap_steps != 0;
    }
}

void tap_watch_free(struct tap_watch *watch)
{
    for (size_t i = 0; i < watch->options.paths->count; i++)
        odd_marks_free(&watch->paths[i].marks);
    tap_processes_free(&watch->processes);
    free(watch->paths);
    free(watch->steps);
    free(watch->receipts.items);
    free(watch->events.items);
}

/*
 * Starts with a `step` of 0. A lost journey is explained by the step that it did not reach, a partial one by any that
 * it lacks.
 */
static bool next_missing(struct missing_step *missing)
{
    const int64_t *times_ns = journey_times(missing->batch, missing->row);
    const size_t count = missing->batch->path->step_count;
    if (times_ns[count - 1] == TIME_NONE) {
        if (missing->step)
            return false;
        for (missing->before = count - 1; times_ns[missing->before] == TIME_NONE;)
            missing->before--;
        missing->step = missing->before + 1;
        return true;
    }
    while (++missing->step < count && times_ns[missing->step] != TIME_NONE)
        missing->before = missing->step;
    return missing->step < count;
}

void tap_watch_see_journeys(struct tap_watch *watch, const struct journey_batch *batch)
{
    struct odd_marks *marks = &watch->paths[batch->path_index].marks;
    for (size_t row = 0; ring_count(&marks->later) && row < batch->count; row++)
        for (struct missing_step missing = {batch, row};
             journey_lacks_reason(&batch->journeys[row]) && next_missing(&missing);)
            odd_marks_compare(marks, &missing);
}

static uint16_t origin_before(const struct missing_step *missing)
{
    return missing->batch->step_origins[missing->row * missing->batch->path->step_count + missing->before];
}

/* The host is known where the step's marks have always been on that of the step before. */
static struct mark_makers makers_of(struct tap_watch *watch, const struct missing_step *missing,
                                    const struct path_habits *habits)
{
    struct clocks *clocks = watch->options.clocks;
    const bool stays = missing->before + 1 == missing->step &&
                       (habits->stays & ~habits->crosses) >> missing->step & 1 &&
                       origin_table_get(clocks->origins, origin_before(missing))->software;
    return (struct mark_makers){watch->options.routes->first_of_path[missing->batch->path_index] + missing->step,
                                &missing->batch->path->steps[missing->step].match.streams,
                                stays ? clocks_notes_of(clocks, origin_before(missing))->host_key : 0};
}

/* A journey that goes by a wrong time waits for its next step at the wrong time, unless one clock times both. */
static bool follows_wrong_clock(struct tap_watch *watch, const struct missing_step *missing,
                                const struct path_habits *habits)
{
    struct clocks *clocks = watch->options.clocks;
    const int64_t time_ns = journey_times(missing->batch, missing->row)[missing->before];
    if (!origin_table_get(clocks->origins, origin_before(missing))->software)
        return false;
    const struct host_clock *host = clocks_host_of(clocks, origin_before(missing), watch->now_ns / NS_PER_S);
    if (!host || !wrong_clock_timed(&host->wrong, time_ns, missing->batch->path->timeout_ns / 2))
        return false;
    struct mark_makers makers = makers_of(watch, missing, habits);
    makers.host_key = clocks_notes_of(clocks, origin_before(missing))->host_key;
    return habits->crosses >> missing->step & 1 || !tap_processes_have_maker(&watch->processes, &makers);
}

enum journey_reason tap_watch_explain(struct tap_watch *watch, const struct journey_batch *batch, size_t row,
                                      const struct path_habits *habits, bool may_wait)
{
    struct watched_path *path = &watch->paths[batch->path_index];
    enum journey_reason reason = REASON_NONE;
    for (struct missing_step missing = {batch, row}; path->tap_steps && !reason && next_missing(&missing);) {
        reason = odd_marks_explain(&path->marks, &missing, may_wait);
        if (!reason && follows_wrong_clock(watch, &missing, habits))
            reason = REASON_CLOCK_FAULT;
    }
    return reason;
}

static int64_t watched_ns(struct tap_watch *watch, const struct mark_makers *makers, int64_t due_ns)
{
    struct watched_step *step = &watch->steps[makers->route];
    if (step->version != watch->version)
        *step = (struct watched_step){watch->version,
                                      tap_processes_watched_ns(&watch->processes,
                                                               &(struct mark_makers){makers->route, makers->streams},
                                                               watch->now_ns)};
    return step->watched_ns >= due_ns || !makers->host_key
               ? step->watched_ns
               : tap_processes_watched_ns(&watch->processes, makers, watch->now_ns);
}

bool tap_watch_was_silent(struct tap_watch *watch, const struct journey_batch *batch, size_t row,
                          const struct path_habits *habits)
{
    const struct watched_path *path = &watch->paths[batch->path_index];
    const int64_t *times_ns = journey_times(batch, row);
    for (struct missing_step missing = {batch, row}; path->tap_steps && next_missing(&missing);) {
        if (!(path->tap_steps >> missing.step & 1))
            continue;
        size_t after = missing.step + 1;
        while (after < batch->path->step_count && times_ns[after] == TIME_NONE)
            after++;
        const int64_t due_ns =
            after < batch->path->step_count ? times_ns[after] : times_ns[0] + batch->path->timeout_ns;
        const struct mark_makers makers = makers_of(watch, &missing, habits);
        const int64_t until_ns = watched_ns(watch, &makers, due_ns);
        if (until_ns < due_ns && (until_ns != TIME_NONE || !(path->wire_steps >> missing.step & 1)))
            return true;
    }
    return false;
}

void tap_watch_settle(struct tap_watch *watch, size_t index, int64_t start_ns)
{
    struct watched_path *path = &watch->paths[index];
    watch->kept -= odd_marks_count(&path->marks);
    path->missed += odd_marks_expire(&path->marks, start_ns, start_ns == INT64_MAX ? INT64_MAX : watch->now_ns);
    watch->kept += odd_marks_count(&path->marks);
}

void tap_watch_restart(struct tap_watch *watch)
{
    tap_processes_free(&watch->processes);
    tap_processes_init(&watch->processes);
    for (size_t i = 0; i < watch->options.paths->count; i++)
        memset(watch->paths[i].marks.heard_ns, 0, sizeof watch->paths[i].marks.heard_ns);
    for (size_t i = 0; i < watch->options.clocks->hosts.count; i++)
        wrong_clock_restart(&watch->options.clocks->hosts.items[i].wrong);
    watch->now_ns = 0;
}

void tap_watch_read(const struct tap_watch *watch, size_t index, struct path_health *health)
{
    health->counters.missed += watch->paths[index].missed;
    health->has_odd_marks = odd_marks_count(&watch->paths[index].marks) > 0;
}
