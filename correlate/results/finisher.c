#include "correlate/results/finisher.h"

#include "base/clock.h"
#include "correlate/results/journey_merge.h"
#include "correlate/results/path_figures.h"
#include "correlate/results/side_events.h"
#include "correlate/results/stream_figures.h"

/* A lost tap datagram may show only with its sender's next heartbeat, a second later. */
#define REASON_PATIENCE_NS (1500 * NS_PER_MS)
enum { MOST_HELD_JOURNEYS = 1 << 19 };

struct held_batch {
    struct journey_batch *batch;
    int64_t since_ns;
    size_t explained; /* the rows before this one have their reason, or need none */
};

struct path_finisher {
    struct path_figures *figures;
    struct journey_merge merge;
    ARRAY_OF(struct held_batch) held;
    size_t held_journeys;
    int64_t settled_ns;
    uint64_t kept, doubtful_reasons;
    bool by_second;
    struct histogram *spans; /* of this second's filtered journeys, for KEEP_NOTABLE */
    int64_t slow_ns;
};

struct finisher {
    struct finisher_options options;
    ARRAY_OF(struct results_sink) sinks;
    struct findings findings; /* since the last round that stitched */
    struct known_losses losses;
    struct stream_figures streams;
    struct clocks clocks;
    int32_t corrections_ns[JOURNEY_BATCH * MAX_STEPS];
    struct path_finisher paths[];
};

#define TELL_SINKS(finisher, function, ...)                                        \
    for (const struct results_sink *sink = (finisher)->sinks.items;                \
         sink && sink < (finisher)->sinks.items + (finisher)->sinks.count; sink++) \
        if (sink->function)                                                        \
    sink->function(sink->context, __VA_ARGS__)

struct finisher *finisher_create(const struct finisher_options *options)
{
    struct finisher *finisher = must_calloc(1, sizeof *finisher + options->paths->count * sizeof *finisher->paths);
    finisher->options = *options;
    bool wants_intervals = false;
    for (size_t i = 0; i < options->sink_count; i++) {
        *ARRAY_PUSH(finisher->sinks) = options->sinks[i];
        wants_intervals |= options->sinks[i].interval != NULL;
    }
    stream_figures_init(&finisher->streams, options->streams, options->lateness_ns);
    clocks_init(&finisher->clocks, options->streams, options->origins);
    for (size_t i = 0; i < options->paths->count; i++) {
        const struct path_settings *settings = &options->paths->items[i];
        struct path_finisher *path = &finisher->paths[i];
        path->figures = path_figures_create(i, settings, &finisher->clocks);
        journey_merge_init(&path->merge, options->shard_count);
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
        journey_merge_free(&path->merge);
        path_figures_free(path->figures);
    }
    stream_figures_free(&finisher->streams);
    clocks_free(&finisher->clocks);
    findings_free(&finisher->findings);
    free(finisher->sinks.items);
    free(finisher->losses.list.items);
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

void finisher_take_round(struct finisher *finisher, struct round *round)
{
    enum { MOST_WAITING_FINDINGS = 1 << 16 };
    struct findings *findings = &finisher->findings;
    const struct reception *reception = &round->reception;
    if (finisher->options.routes->first_burst > finisher->options.routes->first_side)
        give_side_events(finisher, round);
    for (size_t i = 0; i < reception->own_drops.count; i++) {
        const struct incident *drop = &reception->own_drops.items[i];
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

static void end_second(struct finisher *finisher, struct path_finisher *path)
{
    if (!path->figures->has_journeys || !path->by_second)
        return;
    const struct interval *interval = path_figures_end_second(path->figures);
    TELL_SINKS(finisher, interval, interval);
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
    rows.values += first * batch->path->dimension_count;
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

/* False if a journey still lacks its reason and may wait for it. `is_early`: a loss may yet show. */
static bool explain(struct finisher *finisher, struct path_finisher *path, struct held_batch *held, bool is_early)
{
    const bool may_wait = is_early && path->held_journeys < MOST_HELD_JOURNEYS;
    struct journey_batch *batch = held->batch;
    const struct path_habits *habits = path_figures_habits(path->figures);
    for (size_t row = held->explained; row < batch->count; row++) {
        struct journey *journey = &batch->journeys[row];
        if (LIKELY(journey->status != STATUS_LOST && journey->status != STATUS_PARTIAL) || journey->reason)
            continue;
        bool doubtful = is_early;
        journey->reason =
            known_losses_explain(&finisher->losses, batch->path, habits, journey_times(batch, row), &doubtful);
        if (!journey->reason && may_wait) {
            held->explained = row;
            return false;
        }
        path->doubtful_reasons += !journey->reason && doubtful;
        journey->reason = journey->reason ? journey->reason : REASON_NO_REPLY;
    }
    return true;
}

/* Until the round's last pass, a batch that is not full may yet grow. */
static void hold_merged(struct path_finisher *path, int64_t progress_ns, bool is_last)
{
    batch_list *merged = &path->merge.merged;
    size_t count = 0;
    for (; count < merged->count && (is_last || merged->items[count]->count == JOURNEY_BATCH); count++) {
        *ARRAY_PUSH(path->held) = (struct held_batch){merged->items[count], progress_ns};
        path->held_journeys += merged->items[count]->count;
    }
    ARRAY_REMOVE(*merged, 0, count);
}

static void finish_path(struct finisher *finisher, struct path_finisher *path, int64_t settled_ns, int64_t progress_ns,
                        bool is_last)
{
    settled_ns = min_ns(settled_ns, journey_merge_run(&path->merge, settled_ns));
    hold_merged(path, progress_ns, is_last);
    size_t given = 0;
    for (struct held_batch *held = path->held.items; given < path->held.count; given++, held++) {
        bool is_early = progress_ns != INT64_MAX && progress_ns >= held->since_ns &&
                        progress_ns < held->since_ns + REASON_PATIENCE_NS;
        if (!explain(finisher, path, held, is_early)) {
            settled_ns = min_ns(settled_ns, held->batch->times_ns[0]);
            break;
        }
        give_journeys(finisher, path, held->batch);
        path->held_journeys -= held->batch->count;
        journey_merge_recycle(&path->merge, held->batch);
    }
    ARRAY_REMOVE(path->held, 0, given);
    if (!is_last)
        return;
    path->settled_ns = settled_ns;
    if (path->figures->interval.second < settled_ns / NS_PER_S)
        end_second(finisher, path);
}

void finisher_take_pass(struct finisher *finisher, struct shard_output *const *outputs, bool is_last)
{
    const struct round *round = outputs[0]->round;
    const size_t shard_count = finisher->options.shard_count;
    const int64_t progress_ns = round_is_final(round) ? INT64_MAX : round->progress_ns;
    for (size_t i = 0; i < shard_count; i++) {
        add_incidents(&finisher->findings, &outputs[i]->findings);
        add_dropped_events(&finisher->findings, &outputs[i]->findings);
    }
    give_findings(finisher, progress_ns / NS_PER_S);
    for (size_t index = 0; index < finisher->options.paths->count; index++) {
        struct path_finisher *path = &finisher->paths[index];
        int64_t settled_ns = INT64_MAX;
        for (size_t i = 0; i < shard_count; i++) {
            journey_merge_take(&path->merge, i, &outputs[i]->finished[index]);
            settled_ns = min_ns(settled_ns, outputs[i]->settled_ns[index]);
        }
        /* Paths are given in turn after the last pass, unless too much has piled up before it. */
        if (is_last || path->merge.unmerged >= MOST_HELD_JOURNEYS / 16)
            finish_path(finisher, path, settled_ns, progress_ns, is_last);
        if (is_last && round->ends_clock)
            path->settled_ns = 0;
    }
}

int64_t finisher_settled_ns(const struct finisher *finisher)
{
    int64_t settled_ns = INT64_MAX;
    for (size_t i = 0; i < finisher->options.paths->count; i++)
        settled_ns = min_ns(settled_ns, finisher->paths[i].settled_ns);
    return settled_ns;
}

void finisher_give_health(struct finisher *finisher, struct health_draft *draft)
{
    struct health *health = &draft->health;
    for (size_t i = 0; i < finisher->options.paths->count; i++) {
        struct path_finisher *path = &finisher->paths[i];
        path_figures_read(path->figures, &health->paths[i]);
        health->paths[i].counters.kept = path->kept;
        health->paths[i].counters.doubtful_reasons = path->doubtful_reasons;
        health->paths[i].open += path->held_journeys + path->merge.unmerged;
    }
    int64_t settled_ns = finisher->options.paths->count ? finisher_settled_ns(finisher) : health->time_ns;
    /* At the end of input, all is settled up to the end of the last second. */
    settled_ns = min_ns(settled_ns, (max_ns(health->time_ns, 0) / NS_PER_S + 1) * NS_PER_S);
    stream_figures_read(&finisher->streams, draft);
    clocks_judge(&finisher->clocks);
    clocks_read(&finisher->clocks, health);
    TELL_SINKS(finisher, health, health, settled_ns);
}
