#include "analyze/alerts/window.h"

#include <string.h>

#include "base/memory.h"

enum { MILLION = 1000000 };

static void note_journey(struct worst_journeys *worst, const struct journey_batch *batch, size_t index,
                         int64_t latency_ns)
{
    const int64_t *times = journey_times(batch, index);
    if (worst->count == WORST_JOURNEYS && latency_ns <= worst->items[WORST_JOURNEYS - 1].latency_ns &&
        (latency_ns < worst->items[WORST_JOURNEYS - 1].latency_ns ||
         times[0] >= worst->items[WORST_JOURNEYS - 1].start_ns))
        return;
    const struct journey *journey = &batch->journeys[index];
    struct worst_journey item = {.start_ns = times[0],
                                 .end_ns = times[0],
                                 .latency_ns = latency_ns,
                                 .status = journey->status,
                                 .reason = journey->reason,
                                 .kept = journey->kept};
    for (size_t step = 1; step < batch->path->step_count; step++)
        item.end_ns = max_ns(item.end_ns, times[step]);
    char scratch[DECIMAL_BYTES];
    size_t length;
    const char *id = journey_id_text(batch, index, 0, scratch, &length);
    if (id) {
        memcpy(item.id, id, length);
        item.id_length = (uint8_t)length;
    }
    worst_journeys_add(worst, &item);
}

/* Every journey passes through here. Only one above the limit costs more than a comparison or two. */
static void note_slow_journeys(struct worst_journeys *worst, const struct alert_rule *rule,
                               const struct journey_batch *batch)
{
    const size_t from = rule->from_index, to = rule->to_index, steps = batch->path->step_count, count = batch->count;
    const int64_t floor_ns = rule->baseline_ns ? TIME_NONE : rule->above;
    const int64_t *times = batch->times_ns;
    for (size_t i = 0; i < count; i++, times += steps) {
        /* Most journeys end early, in no pattern, so that case gets no branch of its own. */
        int64_t latency_ns = (int64_t)((uint64_t)times[to] - (uint64_t)times[from]);
        bool slow = ((times[to] | times[from]) >= 0) & (latency_ns > floor_ns);
        if (UNLIKELY(slow) && to >= batch->journeys[i].first_own_step)
            note_journey(worst, batch, i, latency_ns);
    }
}

void window_note_journeys(struct waiting_journeys *waiting, const struct alert_rule *rule,
                          const struct journey_batch *batch)
{
    if (rule->metric != METRIC_LOST) {
        note_slow_journeys(&waiting->worst, rule, batch);
        return;
    }
    for (size_t i = 0; i < batch->count; i++) {
        const struct journey *journey = &batch->journeys[i];
        if (UNLIKELY(journey->reason == REASON_CAPTURE_ENDED))
            waiting->cut_off[journey->status]++;
        else if (UNLIKELY(journey->status == STATUS_LOST))
            note_journey(&waiting->worst, batch, i, TIME_NONE);
    }
}

static void add_to_bucket(struct path_window *window, int16_t bucket, uint64_t count)
{
    size_t low = 0, high = window->buckets.count;
    while (low < high) {
        const size_t middle = (low + high) / 2;
        if (window->buckets.items[middle] < bucket)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == window->buckets.count || window->buckets.items[low] != bucket) {
        *ARRAY_INSERT(window->buckets, low) = bucket;
        *ARRAY_INSERT(window->counts, low) = 0;
    }
    window->counts.items[low] += count;
}

static void add_latencies(struct path_window *window, const struct alert_rule *rule,
                          const struct sparse_histogram *more, bool coarse)
{
    window->min_ns = window->samples ? min_ns(window->min_ns, more->min_ns) : more->min_ns;
    window->max_ns = window->samples ? max_ns(window->max_ns, more->max_ns) : more->max_ns;
    window->samples += more->count;
    window->coarse |= coarse;
    for (size_t i = 0; rule->metric == METRIC_PERCENTILE && i < more->length; i++)
        add_to_bucket(window, more->buckets[i], more->counts[i]);
}

static void add_outcomes(struct path_window *window, const struct alert_rule *rule, int64_t second, uint64_t samples,
                         uint64_t lost, const struct worst_journeys *worst)
{
    if (rule->loss_delay_s) {
        cohorts_add(&window->cohorts, second, samples, lost, worst);
        window->finished += samples;
        return;
    }
    window->lost += lost;
    window->samples += samples;
    worst_journeys_gather(&window->worst, worst);
}

void window_add_oldest_cohort(struct path_window *window)
{
    const struct cohort *cohort = cohorts_oldest(&window->cohorts);
    window->lost += cohort->lost;
    window->samples += cohort->samples;
    worst_journeys_gather(&window->worst, cohort->worst);
    cohorts_remove_oldest(&window->cohorts);
}

void window_add(struct path_window *window, const struct alert_rule *rule, const struct interval *interval,
                const struct waiting_journeys *waiting)
{
    if (rule->metric == METRIC_LOST) {
        const uint64_t *statuses = interval->statuses, *cut_off = waiting->cut_off;
        const uint64_t lost = statuses[STATUS_LOST] - cut_off[STATUS_LOST];
        const uint64_t samples = statuses[STATUS_COMPLETE] + statuses[STATUS_PARTIAL] - cut_off[STATUS_PARTIAL] + lost;
        add_outcomes(window, rule, interval->second, samples, lost, &waiting->worst);
        return;
    }
    worst_journeys_gather(&window->worst, &waiting->worst);
    for (const struct interval_hop *hop = interval->hops; hop < interval->hops + interval->hop_count; hop++)
        if (hop->hop == rule->hop)
            add_latencies(window, rule, &hop->histogram, hop->coarse);
}

bool window_wants(const struct alert_rule *rule, const struct journey_batch *batch, size_t index)
{
    const struct journey *journey = &batch->journeys[index];
    const int64_t *times = journey_times(batch, index);
    const bool is_sample =
        rule->metric == METRIC_LOST
            ? journey->status != STATUS_FILTERED && journey->reason != REASON_CAPTURE_ENDED
            : (times[rule->from_index] | times[rule->to_index]) >= 0 && rule->to_index >= journey->first_own_step;
    return is_sample && selection_takes(&rule->selection, batch, index);
}

static bool is_coarse(const struct journey_batch *batch, size_t index, size_t step)
{
    return origin_table_get(batch->origins, batch->step_origins[index * batch->path->step_count + step])->coarse;
}

void window_add_journey(struct path_window *window, const struct alert_rule *rule, const struct journey_batch *batch,
                        size_t index)
{
    const int64_t *times = journey_times(batch, index);
    if (rule->metric == METRIC_LOST) {
        const bool lost = batch->journeys[index].status == STATUS_LOST;
        struct worst_journeys worst;
        worst.count = 0;
        if (lost)
            note_journey(&worst, batch, index, TIME_NONE);
        add_outcomes(window, rule, times[0] / NS_PER_S, 1, lost, &worst);
        return;
    }
    const int64_t latency_ns = times[rule->to_index] - times[rule->from_index];
    const int16_t bucket = (int16_t)histogram_bucket(latency_ns);
    add_latencies(window, rule, &(struct sparse_histogram){1, latency_ns, latency_ns, 0, 1, &bucket, &(uint64_t){1}},
                  is_coarse(batch, index, rule->from_index) || is_coarse(batch, index, rule->to_index));
    /* The baseline stays as it is until this window has been judged. */
    const bool is_slow = rule->baseline_ns ? window->baseline_ns > 0 && (__int128)latency_ns * MILLION >
                                                                            (__int128)window->baseline_ns * rule->above
                                           : latency_ns > rule->above;
    if (is_slow)
        note_journey(window->worst = window->worst ?: must_calloc(1, sizeof *window->worst), batch, index, latency_ns);
}

int64_t window_latency_ns(const struct path_window *window, const struct alert_rule *rule)
{
    if (rule->metric == METRIC_MAX || !window->buckets.count)
        return window->max_ns;
    const struct sparse_histogram all = {window->samples,       window->min_ns,        window->max_ns,      0,
                                         window->buckets.count, window->buckets.items, window->counts.items};
    return sparse_histogram_quantile(&all, rule->parts_per_million);
}

/* Rounded up, so that it passes a limit exactly when the true quotient does: one loss in a billion is above 0%. */
static int64_t millionths(int64_t part, int64_t whole)
{
    __int128 quotient = ((__int128)max_ns(part, 0) * MILLION + whole - 1) / whole;
    return quotient > INT64_MAX ? INT64_MAX : (int64_t)quotient;
}

bool window_value(const struct path_window *window, const struct alert_rule *rule, int64_t *value)
{
    if (!window_has_enough(window, rule) || (rule->baseline_ns && window->baseline_ns <= 0))
        return false;
    if (rule->metric == METRIC_LOST)
        *value = millionths((int64_t)window->lost, (int64_t)window->samples);
    else if (rule->baseline_ns)
        *value = millionths(window_latency_ns(window, rule), window->baseline_ns);
    else
        *value = window_latency_ns(window, rule);
    return true;
}

/* One latency has come and at most one has gone, so the median is the last one or its neighbour: no sort is needed. */
static void follow_median(struct path_window *window)
{
    const size_t rank = (window->trail_ns.count - 1) / 2;
    for (;;) {
        size_t below = 0, above = 0;
        int64_t next_below_ns = INT64_MIN, next_above_ns = INT64_MAX;
        for (size_t i = 0; i < window->trail_ns.count; i++) {
            const int64_t latency_ns = window->trail_ns.items[i];
            below += latency_ns < window->median_ns;
            above += latency_ns > window->median_ns;
            next_below_ns = max_ns(next_below_ns, latency_ns < window->median_ns ? latency_ns : INT64_MIN);
            next_above_ns = min_ns(next_above_ns, latency_ns > window->median_ns ? latency_ns : INT64_MAX);
        }
        if (rank >= below && rank < window->trail_ns.count - above)
            return;
        window->median_ns = rank < below ? next_below_ns : next_above_ns;
    }
}

/* A median, so that a few bad windows do not raise the bar for the next. */
static void extend_baseline(struct path_window *window, const struct alert_rule *rule)
{
    const size_t capacity = (size_t)(rule->baseline_ns / rule->window_ns);
    if (window->trail_ns.count < capacity)
        *ARRAY_PUSH(window->trail_ns) = window_latency_ns(window, rule);
    else
        window->trail_ns.items[window->trail_next++ % capacity] = window_latency_ns(window, rule);
    follow_median(window);
    window->baseline_ns = 2 * window->trail_ns.count < capacity ? 0 : window->median_ns;
}

void window_next(struct path_window *window, const struct alert_rule *rule)
{
    if (rule->baseline_ns && window_has_enough(window, rule))
        extend_baseline(window, rule);
    window->samples = window->finished = window->lost = window->buckets.count = window->counts.count = 0;
    window->coarse = false;
    worst_journeys_discard(&window->worst);
}

void window_snapshot(struct path_window *window, struct snapshot *snapshot)
{
    SNAPSHOT(snapshot, window->samples);
    SNAPSHOT(snapshot, window->lost);
    SNAPSHOT(snapshot, window->min_ns);
    SNAPSHOT(snapshot, window->max_ns);
    SNAPSHOT(snapshot, window->coarse);
    SNAPSHOT(snapshot, window->finished);
    worst_journeys_snapshot_if_any(&window->worst, snapshot);
    const size_t used = snapshot_count(snapshot, window->buckets.count, HISTOGRAM_BUCKETS);
    for (size_t i = 0; i < used; i++) {
        const int64_t bucket = snapshot_number(snapshot, snapshot->is_loading ? 0 : window->buckets.items[i]);
        const int64_t count = snapshot_number(snapshot, snapshot->is_loading ? 0 : (int64_t)window->counts.items[i]);
        if (snapshot->is_loading)
            add_to_bucket(window, (int16_t)(bucket % (HISTOGRAM_TOP_BUCKET + 1)), (uint64_t)count);
    }
    SNAPSHOT_LENGTH(snapshot, window->trail_ns, MAX_BASELINE_WINDOWS);
    for (size_t i = 0; i < window->trail_ns.count; i++)
        SNAPSHOT(snapshot, window->trail_ns.items[i]);
    SNAPSHOT(snapshot, window->trail_next);
    SNAPSHOT(snapshot, window->median_ns);
    SNAPSHOT(snapshot, window->baseline_ns);
}

void window_free(struct path_window *window)
{
    free(window->buckets.items);
    free(window->counts.items);
    free(window->worst);
    cohorts_free(&window->cohorts);
    free(window->trail_ns.items);
}
