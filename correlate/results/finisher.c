#include "base/clock.h"
#include "correlate/results/finisher_state.h"
#include "correlate/results/side_events.h"

enum { MOST_HELD_JOURNEYS = 1 << 19 };

#define TELL_SINKS(finisher, function, ...)                                        \
    for (const struct results_sink *sink = (finisher)->sinks.items;                \
         sink && sink < (finisher)->sinks.items + (finisher)->sinks.count; sink++) \
        if (sink->function)                                                        \
    sink->function(sink->context, __VA_ARGS__)

struct finisher *finisher_create(const struct finisher_options *options)
{
    struct finisher *finisher = must_calloc(1, sizeof *finisher + options->paths->count * sizeof *finisher->paths);
    finisher->options = *options;
    finisher->watched_ns = TIME_NONE;
    bool wants_intervals = false;
    for (size_t i = 0; i < options->sink_count; i++) {
        *ARRAY_PUSH(finisher->sinks) = options->sinks[i];
        wants_intervals |= options->sinks[i].interval != NULL;
    }
    stream_figures_init(&finisher->streams, options->streams, options->lateness_ns);
    clocks_init(&finisher->clocks, options->streams, options->origins);
    tap_watch_init(&finisher->taps,
                   &(struct tap_watch_options){options->paths, options->routes, &finisher->clocks, options->lateness_ns,
                                               options->agent_count, options->shard_count});
    for (size_t i = 0; i < options->paths->count; i++) {
        const struct path_settings *settings = &options->paths->items[i];
        struct path_finisher *path = &finisher->paths[i];
        path->figures = path_figures_create(i, settings, &finisher->clocks);
        journey_merge_init(&path->merge, options->shard_count + 1);
        path->slow_ns = settings->slow_ns ? settings->slow_ns : INT64_MAX;
        if (settings->keep == KEEP_NOTABLE && !settings->slow_ns)
            path->spans = must_calloc(1, sizeof *path->spans);
        path->by_second = wants_intervals || path->spans;
    }
    return finisher;
}

void finisher_free(struct finisher *finisher)
{
    if (!finisher)
        return;
    for (struct path_finisher *path = finisher->paths; path < finisher->paths + finisher->options.paths->count;
         path++) {
        for (size_t i = 0; i < path->held.count; i++)
            journey_batch_free(path->held.items[i].batch);
        free(path->held.items);
        free(path->spans);
        late_journeys_free(&path->late);
        journey_merge_free(&path->merge);
        path_figures_free(path->figures);
    }
    stream_figures_free(&finisher->streams);
    tap_watch_free(&finisher->taps);
    clocks_free(&finisher->clocks);
    findings_free(&finisher->findings);
    free(finisher->sinks.items);
    known_losses_free(&finisher->losses);
    free(finisher->stream_hashes);
    free(finisher);
}

static void show_side_event(void *context, const struct side_event *event)
{
    TELL_SINKS((struct finisher *)context, side_event, event);
}

static void show_incident(void *context, const struct incident *incident)
{
    TELL_SINKS((struct finisher *)context, incident, incident);
}

static void give_side_events(struct finisher *finisher, struct round *round)
{
    const struct finisher_options *options = &finisher->options;
    for (struct agent_output *output = round->outputs; output < round->outputs + options->agent_count; output++)
        side_events_show(&output->events.lists[options->shard_count], output->events.text.data, options->routes,
                         options->origins, show_side_event, finisher);
    for (size_t i = 0; i < finisher->sinks.count; i++)
        if (finisher->sinks.items[i].side_events_done)
            finisher->sinks.items[i].side_events_done(finisher->sinks.items[i].context);
}

/* With the findings' losses from `first_loss` on. */
static void give_orders(struct finisher *finisher, const struct round *round, size_t first_loss)
{
    const size_t loss_count = finisher->findings.losses.count - first_loss;
    struct order_round orders = {.losses = loss_count ? finisher->findings.losses.items + first_loss : NULL,
                                 .loss_count = loss_count,
                                 .settled_ns = round_is_final(round) ? INT64_MAX
                                               : round->advances ? round->progress_ns - finisher->options.lateness_ns
                                                                 : TIME_NONE,
                                 .ends_clock = round->ends_clock};
    for (; orders.list_count < finisher->options.agent_count; orders.list_count++)
        orders.lists[orders.list_count] = &round->outputs[orders.list_count].orders;
    TELL_SINKS(finisher, orders, &orders);
}

static void add_incidents(struct findings *to, const struct findings *from)
{
    for (size_t i = 0; i < from->incidents.count; i++)
        *ARRAY_PUSH(to->incidents) = from->incidents.items[i];
}

/* They wait for a round that stitches, so that where the others end makes no difference; but only so many. */
static void give_findings(struct finisher *finisher, int64_t second)
{
    struct findings *findings = &finisher->findings;
    known_losses_add(&finisher->losses, findings->losses.items, findings->losses.count);
    stream_figures_list(&finisher->streams, findings->incidents.items, findings->incidents.count, second, show_incident,
                        finisher);
    findings_clear(findings);
}

/* After a restart, we were blind from just before the last packet to just after the first. */
static void watch(struct finisher *finisher, const struct round *round)
{
    const int64_t lateness_ns = finisher->options.lateness_ns;
    if (round->progress_ns == TIME_NONE)
        return;
    if (finisher->is_blind)
        *ARRAY_PUSH(finisher->findings.losses) =
            (struct loss){min_ns(finisher->watched_ns, round->progress_ns) - lateness_ns,
                          round->progress_ns + lateness_ns, UINT64_MAX, REASON_OWN_DROP, EVERY_STREAM};
    finisher->is_blind = false;
    finisher->watched_ns = round->progress_ns;
}

void finisher_take_round(struct finisher *finisher, struct round *round)
{
    enum { MOST_WAITING_FINDINGS = 1 << 16 };
    struct findings *findings = &finisher->findings;
    const struct reception *reception = &round->reception;
    const size_t first_loss = findings->losses.count;
    watch(finisher, round);
    if (finisher->options.routes->first_burst > finisher->options.routes->first_side)
        give_side_events(finisher, round);
    for (size_t i = 0; i < reception->own_drops.count; i++) {
        const struct incident *drop = &reception->own_drops.items[i];
        if (drop->count) /* an outage has none, and is told of as a whole */
            *ARRAY_PUSH(findings->incidents) = *drop;
        *ARRAY_PUSH(findings->losses) =
            (struct loss){drop->begin_ns, drop->end_ns, UINT64_MAX, REASON_OWN_DROP, EVERY_STREAM};
    }
    for (size_t i = 0; i < finisher->options.agent_count; i++) {
        const struct findings *found = &round->outputs[i].findings;
        add_incidents(findings, found);
        for (size_t n = 0; n < found->losses.count; n++)
            *ARRAY_PUSH(findings->losses) = found->losses.items[n];
    }
    give_orders(finisher, round, first_loss);
    tap_watch_take_round(&finisher->taps, round, findings);
    struct staleness *staleness = &finisher->streams.staleness;
    for (size_t i = 0; i < reception->heard.count; i++)
        staleness_hear(staleness, &reception->heard.items[i], findings);
    if (round->advances)
        staleness_sweep(staleness, round->progress_ns);
    if (round_is_final(round))
        staleness_finish(staleness, round->progress_ns, findings);
    if (round->ends_clock)
        staleness_restart(staleness);
    if ((round->health && !round_stitches(round)) ||
        findings->incidents.count + findings->losses.count > MOST_WAITING_FINDINGS)
        give_findings(finisher, finisher->streams.second);
}

/* Each shard tells of the events that it dropped. Together they are one loss for each stream. */
static void add_dropped_events(struct findings *to, const struct findings *from)
{
    for (size_t i = 0; i < from->losses.count; i++) {
        const struct loss *loss = &from->losses.items[i];
        size_t at = 0;
        while (at < to->losses.count &&
               (to->losses.items[at].reason != REASON_OWN_DROP || to->losses.items[at].stream != loss->stream))
            at++;
        if (at == to->losses.count)
            *ARRAY_PUSH(to->losses) = *loss;
        struct loss *same = &to->losses.items[at];
        same->begin_ns = min_ns(same->begin_ns, loss->begin_ns);
        same->end_ns = max_ns(same->end_ns, loss->end_ns);
    }
}

static void give_interval(struct finisher *finisher, struct path_finisher *path)
{
    if (!path->figures->has_journeys || !path->by_second)
        return;
    const struct interval *interval = path_figures_end_second(path->figures);
    TELL_SINKS(finisher, interval, interval);
}

static void end_second(struct finisher *finisher, struct path_finisher *path)
{
    give_interval(finisher, path);
    if (path->spans && path->spans->count) {
        path->slow_ns = histogram_quantile(path->spans, 990000);
        histogram_clear(path->spans);
    }
}

static void choose_notable(struct path_finisher *path, struct journey_batch *batch)
{
    for (size_t row = 0; row < batch->count; row++) {
        if (batch->journeys[row].status != STATUS_FILTERED)
            continue;
        const int64_t *times = journey_times(batch, row);
        size_t last = batch->path->step_count - 1;
        while (times[last] == TIME_NONE)
            last--;
        batch->journeys[row].kept = times[last] - times[0] > path->slow_ns;
        path->kept -= !batch->journeys[row].kept;
        if (path->spans)
            histogram_add(path->spans, times[last] - times[0]);
    }
}

static struct journey_batch rows_of(const struct journey_batch *batch, size_t first, size_t end)
{
    struct journey_batch rows = *batch;
    size_t steps = batch->path->step_count;
    rows.count = end - first;
    rows.journeys += first;
    rows.times_ns += first * steps;
    rows.step_origins += first * steps;
    rows.ids += first * batch->path->id_count;
    rows.values += first * path_value_count(batch->path);
    rows.orders += first;
    rows.corrections_ns = batch->corrections_ns ? batch->corrections_ns + first * steps : NULL;
    return rows;
}

/* A second at a time, since each second's journeys come before its interval. */
static void give_journeys(struct finisher *finisher, struct path_finisher *path, struct journey_batch *batch)
{
    if (finisher->clocks.any_correction) {
        path_figures_bound_clocks(path->figures, batch);
        clocks_judge(&finisher->clocks);
        batch->corrections_ns = finisher->corrections_ns;
        clocks_correct(&finisher->clocks, batch);
    }
    struct interval *interval = &path->figures->interval;
    for (size_t first = 0, end = 0; first < batch->count; first = end) {
        int64_t second = journey_times(batch, first)[0] / NS_PER_S, until_ns = (second + 1) * NS_PER_S;
        bool all_in_it = !batch->corrections_ns && journey_times(batch, batch->count - 1)[0] < until_ns;
        end = all_in_it ? batch->count : first;
        while (end < batch->count && (uint64_t)(until_ns - 1 - journey_times(batch, end)[0]) < NS_PER_S)
            end++;
        if (second != interval->second)
            end_second(finisher, path);
        interval->second = second;
        struct journey_batch rows = rows_of(batch, first, end);
        path->kept += batch->path->keep == KEEP_NONE ? 0 : rows.count;
        if (batch->path->keep == KEEP_NOTABLE)
            choose_notable(path, &rows);
        path_figures_add(path->figures, &rows);
        TELL_SINKS(finisher, journeys, &rows);
    }
}

static enum journey_reason reason_by_default(struct finisher *finisher, struct path_finisher *path,
                                             const struct journey_batch *batch, size_t row)
{
    const int64_t timed_out_ns = journey_times(batch, row)[0] + batch->path->timeout_ns;
    if (path->cut_reason && batch->journeys[row].status == STATUS_LOST && timed_out_ns > path->cut_ns)
        return path->cut_reason;
    if (!tap_watch_was_silent(&finisher->taps, batch, row, &path->figures->habits))
        return REASON_NO_REPLY;
    /* The process's next heartbeat may not have been due yet. */
    if (path->cut_reason && timed_out_ns + REASON_PATIENCE_NS > path->cut_ns)
        return path->cut_reason;
    finisher->taps.paths[batch->path_index].missed++;
    return REASON_OWN_DROP;
}

static bool was_open_when_narrowed(const struct finisher *finisher, const struct path_finisher *path,
                                   const struct journey_batch *batch, size_t row)
{
    const int64_t start_ns = journey_times(batch, row)[0];
    return path->narrowed_ns && start_ns <= path->narrowed_ns + finisher->options.lateness_ns &&
           start_ns + batch->path->timeout_ns >= path->narrowed_ns;
}

/* Ends the journey before the step. */
static void cut_journey(struct journey_batch *batch, size_t row, size_t step, enum journey_reason reason)
{
    const struct path_settings *path = batch->path;
    for (size_t id = path->id_at_step[step]; id < path->id_count; id++)
        batch->ids[row * path->id_count + id] = (struct journey_id){0};
    for (size_t at = row * path->step_count + step; at < (row + 1) * path->step_count; at++) {
        batch->times_ns[at] = TIME_NONE;
        batch->step_origins[at] = ORIGIN_UNKNOWN;
    }
    batch->journeys[row].status = STATUS_LOST;
    batch->journeys[row].reason = reason;
}

/* An inferred link holds only if we missed nothing between its ends. False if it has one, and `may_wait` for a loss. */
static bool check_links(struct finisher *finisher, const struct path_habits *habits, struct journey_batch *batch,
                        size_t row, bool may_wait)
{
    const int64_t *times_ns = journey_times(batch, row);
    for (size_t step = 1; step < batch->path->step_count; step++) {
        if (times_ns[step] == TIME_NONE || !step_is_inferred(&batch->path->steps[step]))
            continue;
        if (may_wait)
            return false;
        const enum journey_reason reason =
            known_losses_doubt_link(&finisher->losses, batch->path, habits, times_ns, step);
        if (reason)
            cut_journey(batch, row, step, reason);
    }
    return true;
}

/* False if a journey still lacks its reason and `may_wait` for it. `is_early`: a loss may yet show. */
static bool explain(struct finisher *finisher, struct path_finisher *path, struct held_batch *held, bool is_early,
                    bool may_wait)
{
    struct journey_batch *batch = held->batch;
    const struct path_habits *habits = path_figures_habits(path->figures);
    const bool is_inferred = path_is_inferred(batch->path);
    for (size_t row = held->explained; row < batch->count; row++) {
        struct journey *journey = &batch->journeys[row];
        if (UNLIKELY(is_inferred) && !check_links(finisher, habits, batch, row, may_wait)) {
            held->explained = row;
            return false;
        }
        if (LIKELY(!journey_lacks_reason(journey)))
            continue;
        if (was_open_when_narrowed(finisher, path, batch, row)) {
            journey->reason = REASON_OWN_DROP;
            continue;
        }
        bool doubtful = is_early;
        journey->reason = tap_watch_explain(&finisher->taps, batch, row, habits, may_wait);
        finisher->taps.paths[batch->path_index].missed += journey->reason == REASON_OWN_DROP;
        journey->reason =
            journey->reason
                ?: known_losses_explain(&finisher->losses, batch->path, habits, journey_times(batch, row), &doubtful);
        if (!journey->reason && may_wait) {
            held->explained = row;
            return false;
        }
        journey->reason = journey->reason ?: reason_by_default(finisher, path, batch, row);
        path->doubtful_reasons += journey->reason == REASON_NO_REPLY && doubtful;
    }
    return true;
}

/* Until the round's last pass, a batch that is not full may yet grow. */
static void hold_merged(struct finisher *finisher, struct path_finisher *path, int64_t progress_ns, bool is_last)
{
    batch_list *merged = &path->merge.merged;
    size_t count = 0;
    for (; count < merged->count && (is_last || merged->items[count]->count == JOURNEY_BATCH); count++) {
        tap_watch_see_journeys(&finisher->taps, merged->items[count]);
        *ARRAY_PUSH(path->held) = (struct held_batch){merged->items[count], progress_ns};
        path->held_journeys += merged->items[count]->count;
    }
    ARRAY_REMOVE(*merged, 0, count);
}

/* Gives those that started before `before_ns`. Returns that, or the start of the first that has to wait. */
static int64_t give_in_order(struct finisher *finisher, struct path_finisher *path, int64_t before_ns,
                             int64_t progress_ns, bool is_last)
{
    before_ns = min_ns(before_ns, journey_merge_run(&path->merge, before_ns));
    hold_merged(finisher, path, progress_ns, is_last);
    size_t given = 0;
    for (struct held_batch *held = path->held.items; given < path->held.count; given++, held++) {
        bool is_early = progress_ns != INT64_MAX && progress_ns >= held->since_ns &&
                        progress_ns < held->since_ns + REASON_PATIENCE_NS;
        if (!explain(finisher, path, held, is_early, is_early && path->held_journeys < MOST_HELD_JOURNEYS)) {
            before_ns = min_ns(before_ns, held->batch->times_ns[0]);
            break;
        }
        give_journeys(finisher, path, held->batch);
        path->held_journeys -= held->batch->count;
        journey_merge_recycle(&path->merge, held->batch);
    }
    ARRAY_REMOVE(path->held, 0, given);
    return before_ns;
}

static void give_late(struct finisher *finisher, struct path_finisher *path, int64_t now_ns, enum late_choice choice)
{
    late_journeys_choose(&path->late, now_ns, choice);
    if (!path->late.chosen.count)
        return;
    /* No alert window may close until the last of them has been given. */
    struct interval *interval = &path->figures->interval;
    interval->is_cut_short = true;
    for (struct journey_batch *batch; (batch = late_journeys_take(&path->late)); journey_batch_free(batch)) {
        tap_watch_see_journeys(&finisher->taps, batch);
        explain(finisher, path, &(struct held_batch){batch}, choice == LATE_ALL && now_ns != INT64_MAX, false);
        give_journeys(finisher, path, batch);
    }
    interval->is_cut_short = interval->second >= now_ns / NS_PER_S;
    end_second(finisher, path);
    interval->is_cut_short = false;
}

/* `progress_ns` is INT64_MAX if nothing may wait. */
static void finish_path(struct finisher *finisher, struct path_finisher *path, int64_t settled_ns, int64_t progress_ns,
                        bool is_last)
{
    if (path->late.count > MOST_HELD_JOURNEYS)
        give_late(finisher, path, progress_ns == INT64_MAX ? INT64_MAX : settled_ns, LATE_EXPLAINED);
    if (path->late.count > MOST_HELD_JOURNEYS)
        give_late(finisher, path, settled_ns, LATE_ALL);
    /* Late journeys go between two seconds, so that they split neither. */
    if (is_last && progress_ns != INT64_MAX && settled_ns / NS_PER_S != path->late_second) {
        path->late_second = settled_ns / NS_PER_S;
        if (path->late.count) {
            give_in_order(finisher, path, path->late_second * NS_PER_S, progress_ns, true);
            give_late(finisher, path, path->late_second * NS_PER_S + PROMPT_NS, LATE_RIPE);
        }
    }
    settled_ns = give_in_order(finisher, path, settled_ns, progress_ns, is_last);
    if (!is_last)
        return;
    if (progress_ns == INT64_MAX)
        give_late(finisher, path, INT64_MAX, LATE_ALL);
    path->settled_ns = settled_ns;
    if (path->figures->interval.second < settled_ns / NS_PER_S)
        end_second(finisher, path);
}

static void take_path(struct finisher *finisher, size_t index, struct shard_output *const *outputs, bool is_last)
{
    const struct round *round = outputs[0]->round;
    const enum path_course course = round_path_course(round, index);
    struct path_finisher *path = &finisher->paths[index];
    int64_t settled_ns = INT64_MAX;
    for (size_t i = 0; i < finisher->options.shard_count; i++) {
        journey_merge_take(&path->merge, i, &outputs[i]->journeys[index].in_order);
        late_journeys_add(&path->late, &outputs[i]->journeys[index].late);
        settled_ns = min_ns(settled_ns, outputs[i]->settled_ns[index]);
    }
    /* When we stop, events of the last `lateness` may still be on their way. */
    const bool is_ours = round->ends_clock || round->pause;
    path->cut_ns = max_ns(finisher->watched_ns, 0) - (is_ours ? finisher->options.lateness_ns : 0);
    path->cut_reason = course == PATH_GOES_ON ? REASON_NONE : is_ours ? REASON_OWN_DROP : REASON_CAPTURE_ENDED;
    /* Paths are given in turn after the last pass, unless too much has piled up before it. */
    if (is_last || path->merge.unmerged >= MOST_HELD_JOURNEYS / 16 || path->late.count > MOST_HELD_JOURNEYS)
        finish_path(finisher, path, course == PATH_HURRIES && is_last ? INT64_MAX : settled_ns,
                    course == PATH_GOES_ON ? round->progress_ns : INT64_MAX, is_last);
    /* Late journeys wait for their timeout, their reason, and the end of a second or two. */
    const int64_t late_ns = path_finishes_early(path->figures->interval.path)
                                ? path->figures->interval.path->timeout_ns + REASON_PATIENCE_NS + 3 * NS_PER_S
                                : 0;
    if (is_last && course != PATH_HURRIES)
        tap_watch_settle(&finisher->taps, index, course == PATH_CLOSES ? INT64_MAX : path->settled_ns - late_ns);
    if (is_last && round->ends_clock)
        path->settled_ns = 0;
    if (is_last && round->ends_input) {
        path->figures->interval.is_cut_short = true;
        give_interval(finisher, path);
    }
}

void finisher_take_pass(struct finisher *finisher, struct shard_output *const *outputs, bool is_last)
{
    const struct round *round = outputs[0]->round;
    for (size_t i = 0; i < finisher->options.shard_count; i++) {
        add_incidents(&finisher->findings, &outputs[i]->findings);
        add_dropped_events(&finisher->findings, &outputs[i]->findings);
    }
    /* Between checkpoints, losses are left to the next engine, so that where it takes over changes no reason. */
    const size_t left =
        round_hands_on(round) && !round->advances && !round->ends_clock ? finisher->findings.losses.count : 0;
    finisher->findings.losses.count -= left;
    give_findings(finisher, (round_is_final(round) ? INT64_MAX : round->progress_ns) / NS_PER_S);
    finisher->findings.losses.count = left;
    for (size_t index = 0; index < finisher->options.paths->count; index++)
        take_path(finisher, index, outputs, is_last);
    if (is_last && round->ends_clock)
        tap_watch_restart(&finisher->taps);
}

uint64_t finisher_count_held(const struct finisher *finisher, size_t index)
{
    const struct path_finisher *path = &finisher->paths[index];
    return path->held_journeys + path->merge.unmerged + path->late.count;
}

int64_t finisher_watched_ns(const struct finisher *finisher)
{
    return finisher->watched_ns;
}

int64_t finisher_settled_ns(const struct finisher *finisher)
{
    int64_t settled_ns = INT64_MAX;
    for (size_t i = 0; i < finisher->options.paths->count; i++)
        settled_ns = min_ns(settled_ns, finisher->paths[i].settled_ns);
    return settled_ns;
}

void finisher_complete_health(struct finisher *finisher, struct health_draft *draft)
{
    struct health *health = &draft->health;
    for (size_t i = 0; i < finisher->options.paths->count; i++) {
        struct path_finisher *path = &finisher->paths[i];
        path_figures_read(path->figures, &health->paths[i]);
        path_health_see_late(&health->paths[i], late_journeys_since_ns(&path->late));
        tap_watch_read(&finisher->taps, i, &health->paths[i]);
        health->paths[i].counters.kept = path->kept;
        health->paths[i].counters.doubtful_reasons = path->doubtful_reasons;
        health->paths[i].open += finisher_count_held(finisher, i);
    }
    stream_figures_read(&finisher->streams, draft);
    clocks_judge(&finisher->clocks);
    clocks_read(&finisher->clocks, health);
}

void finisher_give_health(struct finisher *finisher, struct health_draft *draft)
{
    const struct health *health = &draft->health;
    finisher_complete_health(finisher, draft);
    int64_t settled_ns = finisher->options.paths->count ? finisher_settled_ns(finisher) : health->time_ns;
    /* At the end of input, all is settled up to the end of the last second. */
    settled_ns = min_ns(settled_ns, (max_ns(health->time_ns, 0) / NS_PER_S + 1) * NS_PER_S);
    TELL_SINKS(finisher, health, health, settled_ns);
}
