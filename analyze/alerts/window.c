#include "analyze/alerts/window.h"

#include <string.h>

#include "base/memory.h"

enum { MILLION = 1000000 };

static void note_journey(struct path_window *window, const struct journey_batch *batch, size_t index,
                         int64_t latency_ns)
{
    const int64_t *times = journey_times(batch, index);
    struct worst_journeys *worst = &window->waiting.worst;
    if (worst->count == WORST_JOURNEYS && latency_ns <= worst->items[WORST_JOURNEYS - 1].latency_ns)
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
static void note_slow_journeys(struct path_window *window, const struct alert_rule *rule,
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
            note_journey(window, batch, i, latency_ns);
    }
}

void window_note_journeys(struct path_window *window, const struct alert_rule *rule, const struct journey_batch *batch)
{
    if (rule->metric != METRIC_LOST) {
        note_slow_journeys(window, rule, batch);
        return;
    }
    for (size_t i = 0; i < batch->count; i++) {
        const struct journey *journey = &batch->journeys[i];
        if (UNLIKELY(journey->reason == REASON_CAPTURE_ENDED))
            window->waiting.cut_off[journey->status]++;
        else if (UNLIKELY(journey->status == STATUS_LOST))
            note_journey(window, batch, i, TIME_NONE);
    }
}

void window_skip(struct path_window *window)
{
    window->waiting.worst.count = 0;
    memset(window->waiting.cut_off, 0, sizeof window->waiting.cut_off);
}

static void add_hop(struct path_window *window, const struct alert_rule *rule, const struct interval_hop *hop)
{
    window->max_ns = window->samples ? max_ns(window->max_ns, hop->histogram.max_ns) : hop->histogram.max_ns;
    window->samples += hop->histogram.count;
    window->coarse |= hop->coarse;
    if (rule->metric != METRIC_PERCENTILE)
        return;
    if (!window->histogram)
        window->histogram = must_calloc(1, sizeof *window->histogram);
    histogram_merge(window->histogram, &hop->histogram);
}

static void add_outcomes(struct path_window *window, const struct alert_rule *rule, const struct interval *interval)
{
    const uint64_t *statuses = interval->statuses, *cut_off = window->waiting.cut_off;
    const uint64_t lost = statuses[STATUS_LOST] - cut_off[STATUS_LOST];
    const uint64_t samples = statuses[STATUS_COMPLETE] + statuses[STATUS_PARTIAL] - cut_off[STATUS_PARTIAL] + lost;
    if (rule->loss_delay_s) {
        cohorts_add(&window->cohorts, interval->second, samples, lost, &window->waiting.worst);
        window->finished += samples;
        return;
    }
    window->lost += lost;
    window->samples += samples;
}

void window_add_oldest_cohort(struct path_window *window)
{
    const struct cohort *cohort = cohorts_oldest(&window->cohorts);
    window->lost += cohort->lost;
    window->samples += cohort->samples;
    if (cohort->worst)
        worst_journeys_merge(&window->worst, cohort->worst);
    cohorts_remove_oldest(&window->cohorts);
}

void window_add(struct path_window *window, const struct alert_rule *rule, const struct interval *interval)
{
    if (!rule->loss_delay_s)
        worst_journeys_merge(&window->worst, &window->waiting.worst);
    if (rule->metric == METRIC_LOST)
        add_outcomes(window, rule, interval);
    window_skip(window);
    const struct interval_hop *hop = interval->hops, *end = hop + interval->hop_count;
    while (hop < end && hop->hop != rule->hop)
        hop++;
    if (hop < end && rule->metric != METRIC_LOST)
        add_hop(window, rule, hop);
}

int64_t window_latency_ns(const struct path_window *window, const struct alert_rule *rule)
{
    return rule->metric == METRIC_MAX ? window->max_ns : histogram_quantile(window->histogram, rule->parts_per_million);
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

static int compare_ns(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

/* A median, so that a few bad windows do not raise the bar for the next. */
static void extend_baseline(struct path_window *window, const struct alert_rule *rule)
{
    size_t capacity = (size_t)(rule->baseline_ns / rule->window_ns);
    if (!window->trail_ns)
        window->trail_ns = must_calloc(capacity, sizeof(int64_t));
    window->trail_ns[window->trail_count++ % capacity] = window_latency_ns(window, rule);
    size_t count = window->trail_count < capacity ? window->trail_count : capacity;
    if (2 * count < capacity)
        return;
    int64_t sorted_ns[MAX_BASELINE_WINDOWS];
    memcpy(sorted_ns, window->trail_ns, count * sizeof(int64_t));
    qsort(sorted_ns, count, sizeof(int64_t), compare_ns);
    window->baseline_ns = sorted_ns[(count - 1) / 2];
}

void window_next(struct path_window *window, const struct alert_rule *rule)
{
    if (rule->baseline_ns && window_has_enough(window, rule))
        extend_baseline(window, rule);
    if (window->histogram)
        histogram_clear(window->histogram);
    window->samples = window->finished = window->lost = window->worst.count = 0;
    window->coarse = false;
}

void window_free(struct path_window *window)
{
    free(window->histogram);
    cohorts_free(&window->cohorts);
    free(window->trail_ns);
}
