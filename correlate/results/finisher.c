#include "correlate/results/finisher.h"

#include "correlate/results/path_figures.h"

/* A lost tap datagram may show only with its sender's next heartbeat, a second later. */
#define REASON_PATIENCE_NS (1500 * NS_PER_MS)
enum { MOST_HELD_JOURNEYS = 1 << 19 };
/* A wait for a reason holds a batch from every round. If all were kept, each would in time grow to full size. */
enum { MOST_SPARE_BATCHES = 32 };

struct held_batch {
    struct journey_batch *batch;
    int64_t since_ns;
    size_t explained; /* the rows before this one have their reason, or need none */
};

struct path_finisher {
    struct path_figures *figures;
    ARRAY_OF(struct held_batch) held;
    ARRAY_OF(struct journey_batch *) spares;
    size_t held_journeys;
    int64_t settled_ns;
    uint64_t kept, doubtful_reasons;
    bool by_second;
    struct histogram *spans; /* of this second's filtered journeys, for KEEP_NOTABLE */
    int64_t slow_ns;
};

struct finisher {
    ARRAY_OF(struct results_sink) sinks;
    ARRAY_OF(size_t) side_slots;
    struct known_losses losses;
    struct clocks clocks;
    int32_t corrections_ns[JOURNEY_BATCH * MAX_STEPS];
    size_t path_count;
    struct path_finisher paths[MAX_PATHS];
};

#define TELL_SINKS(finisher, function, ...)                                        \
    for (const struct results_sink *sink = (finisher)->sinks.items;                \
         sink && sink < (finisher)->sinks.items + (finisher)->sinks.count; sink++) \
        if (sink->function)                                                        \
    sink->function(sink->context, __VA_ARGS__)

struct finisher *finisher_create(const struct journey_batch *const *likes, size_t path_count,
                                 const struct stream_list *streams, struct origin_table *origins,
                                 const struct results_sink *sinks, size_t sink_count)
{
    struct finisher *finisher = must_calloc(1, sizeof *finisher);
    bool wants_intervals = false;
    for (size_t i = 0; i < sink_count; i++) {
        *ARRAY_PUSH(finisher->sinks) = sinks[i];
        wants_intervals |= sinks[i].interval != NULL;
    }
    clocks_init(&finisher->clocks, streams, origins);
    for (; finisher->path_count < path_count; finisher->path_count++) {
        const struct journey_batch *like = likes[finisher->path_count];
        struct path_finisher *path = &finisher->paths[finisher->path_count];
        path->figures = path_figures_create(like, &finisher->clocks, wants_intervals);
        path->slow_ns = like->path->slow_ns ? like->path->slow_ns : INT64_MAX;
        if (like->path->keep == KEEP_NOTABLE && !like->path->slow_ns)
            path->spans = must_calloc(1, sizeof *path->spans);
        path->by_second = wants_intervals || path->spans;
    }
    return finisher;
}

void finisher_free(struct finisher *finisher)
{
    if (!finisher)
        return;
    for (struct path_finisher *path = finisher->paths; path < finisher->paths + finisher->path_count; path++) {
        for (size_t i = 0; i < path->held.count; i++)
            journey_batch_free(path->held.items[i].batch);
        for (size_t i = 0; i < path->spares.count; i++)
            journey_batch_free(path->spares.items[i]);
        free(path->held.items);
        free(path->spares.items);
        free(path->spans);
        path_figures_free(path->figures);
    }
    free(finisher->sinks.items);
    free(finisher->side_slots.items);
    free(finisher->losses.list.items);
    free(finisher);
}

static bool same_id(const struct event *a, const struct event *b, const uint8_t *text)
{
    if (!(a->flags & b->flags & EVENT_TEXT_ID))
        return a->id == b->id && !((a->flags | b->flags) & EVENT_TEXT_ID);
    return text_ref_length(a->id) == text_ref_length(b->id) &&
           memcmp(text + text_ref_offset(a->id), text + text_ref_offset(b->id), text_ref_length(a->id)) == 0;
}

/* Its original is in the same batch if the copy came soon after it, and then is near. */
static void retime_side_event(struct event_batch *batch, const struct retiming *retiming, const size_t *earlier,
                              size_t earlier_count)
{
    enum { MOST_SEARCHED = 256 };
    const struct event *copy = &batch->slots.items[retiming->slot].event;
    for (size_t i = earlier_count; i-- > 0 && earlier_count - i <= MOST_SEARCHED;) {
        struct event *event = &batch->slots.items[earlier[i]].event;
        if (event->route == copy->route && event->time_ns == retiming->from_ns &&
            same_id(event, copy, batch->text.data)) {
            event->time_ns = copy->time_ns;
            return;
        }
    }
}

void finisher_give_side_events(struct finisher *finisher, struct event_batch *batch, const struct findings *findings)
{
    finisher->side_slots.count = 0;
    for (size_t slot = 0, next = 0; slot < batch->slots.count; slot += event_slots(&batch->slots.items[slot].event)) {
        const struct event *event = &batch->slots.items[slot].event;
        if (event_path(event) != SIDE_PATH)
            continue;
        while (next < findings->retimings.count && findings->retimings.items[next].slot < slot)
            next++;
        if (next < findings->retimings.count && findings->retimings.items[next].slot == slot)
            retime_side_event(batch, &findings->retimings.items[next], finisher->side_slots.items,
                              finisher->side_slots.count);
        else if (!(event->flags & (EVENT_COPY | EVENT_WITHOUT_ID)))
            *ARRAY_PUSH(finisher->side_slots) = slot;
    }
    for (size_t i = 0; i < finisher->side_slots.count; i++) {
        const union event_slot *slot = &batch->slots.items[finisher->side_slots.items[i]];
        struct side_event side = {event_step(&slot->event), slot, batch->text.data, finisher->clocks.origins};
        TELL_SINKS(finisher, side_event, &side);
    }
    for (size_t i = 0; i < finisher->sinks.count; i++)
        if (finisher->sinks.items[i].side_events_done)
            finisher->sinks.items[i].side_events_done(finisher->sinks.items[i].context);
}

void finisher_take_findings(struct finisher *finisher, const struct findings *findings)
{
    for (size_t i = 0; i < findings->losses.count; i++)
        known_losses_add(&finisher->losses, &findings->losses.items[i], finisher->clocks.origins);
    for (size_t i = 0; i < findings->incidents.count; i++) {
        TELL_SINKS(finisher, incident, &findings->incidents.items[i]);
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

void finisher_take(struct finisher *finisher, size_t index, struct finished *finished, int64_t settled_ns,
                   int64_t progress_ns)
{
    struct path_finisher *path = &finisher->paths[index];
    for (size_t i = 0; i < finished->used; i++) {
        struct journey_batch **batch = &finished->batches.items[i];
        if (!(*batch)->count)
            continue;
        *ARRAY_PUSH(path->held) = (struct held_batch){*batch, progress_ns};
        path->held_journeys += (*batch)->count;
        *batch = path->spares.count ? path->spares.items[--path->spares.count] : journey_batch_create(*batch);
    }
    finished->used = 0;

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
        if (path->spares.count < MOST_SPARE_BATCHES)
            *ARRAY_PUSH(path->spares) = held->batch;
        else
            journey_batch_free(held->batch);
    }
    ARRAY_REMOVE(path->held, 0, given);
    path->settled_ns = settled_ns;
    if (path->figures->interval.second < settled_ns / NS_PER_S)
        end_second(finisher, path);
}

void finisher_give_health(struct finisher *finisher, struct health *health)
{
    int64_t settled_ns = finisher->path_count ? INT64_MAX : health->time_ns;
    for (size_t i = 0; i < finisher->path_count; i++) {
        struct path_finisher *path = &finisher->paths[i];
        path_figures_read(path->figures, &health->paths[i]);
        health->paths[i].counters.kept = path->kept;
        health->paths[i].counters.doubtful_reasons = path->doubtful_reasons;
        health->paths[i].open += path->held_journeys;
        settled_ns = min_ns(settled_ns, path->settled_ns);
    }
    /* At the end of input, all is settled up to the end of the last second. */
    settled_ns = min_ns(settled_ns, (max_ns(health->time_ns, 0) / NS_PER_S + 1) * NS_PER_S);
    clocks_judge(&finisher->clocks);
    clocks_read(&finisher->clocks, health);
    TELL_SINKS(finisher, health, health, settled_ns);
}
