/* A rule's windows, baseline and subjects, from one capture file to the next. */
#include <inttypes.h>
#include <xxhash.h>

#include "analyze/alerts/judge.h"

static void histogram_snapshot(struct histogram *histogram, struct snapshot *snapshot)
{
    SNAPSHOT(snapshot, histogram->count);
    SNAPSHOT(snapshot, histogram->min_ns);
    SNAPSHOT(snapshot, histogram->max_ns);
    for (size_t i = 0; histogram->count && i < HISTOGRAM_BUCKETS; i++)
        SNAPSHOT(snapshot, histogram->counts[i]);
}

static void window_snapshot(struct path_window *window, const struct alert_rule *rule, struct snapshot *snapshot)
{
    SNAPSHOT(snapshot, window->samples);
    SNAPSHOT(snapshot, window->lost);
    SNAPSHOT(snapshot, window->max_ns);
    SNAPSHOT(snapshot, window->coarse);
    SNAPSHOT(snapshot, window->finished);
    worst_journeys_snapshot(&window->worst, snapshot);
    if (rule->metric == METRIC_PERCENTILE) {
        window->histogram = window->histogram ?: must_calloc(1, sizeof *window->histogram);
        histogram_snapshot(window->histogram, snapshot);
    }
    if (!rule->baseline_ns)
        return;
    const size_t capacity = (size_t)(rule->baseline_ns / rule->window_ns);
    window->trail_ns = window->trail_ns ?: must_calloc(capacity, sizeof *window->trail_ns);
    SNAPSHOT(snapshot, window->baseline_ns);
    SNAPSHOT(snapshot, window->trail_count);
    for (size_t i = 0; i < capacity; i++)
        SNAPSHOT(snapshot, window->trail_ns[i]);
}

static void alert_reference_snapshot(struct judge *judge, struct alert **alert, struct snapshot *snapshot)
{
    const int64_t id = snapshot_number(snapshot, *alert ? (int64_t)(*alert)->id : -1);
    for (size_t i = 0; snapshot->is_loading && i < judge->book->firing_count; i++)
        if ((int64_t)judge->book->firing[i]->id == id)
            *alert = judge->book->firing[i];
}

static void watch_snapshot(struct judge *judge, struct watch *watch, struct snapshot *snapshot)
{
    SNAPSHOT(snapshot, watch->above);
    SNAPSHOT(snapshot, watch->has_value);
    SNAPSHOT(snapshot, watch->value);
    SNAPSHOT(snapshot, watch->peak_value);
    SNAPSHOT(snapshot, watch->since_ns);
    SNAPSHOT(snapshot, watch->bad_ns);
    alert_reference_snapshot(judge, &watch->alert, snapshot);
    SNAPSHOT(snapshot, watch->fired_ns);
    SNAPSHOT(snapshot, watch->count);
    SNAPSHOT(snapshot, watch->heard_ns);
    SNAPSHOT(snapshot, watch->pause.begin_ns);
    SNAPSHOT(snapshot, watch->pause.end_ns);
    SNAPSHOT(snapshot, watch->exited);
    /* The next file's totals start from zero at the pause, so the last one read lies below zero. */
    const int64_t total = snapshot_number(snapshot, (int64_t)(watch->total - watch->paused_total));
    watch->total = snapshot->is_loading ? (uint64_t)total : watch->total;
}

static void watches_snapshot(struct judge *judge, struct snapshot *snapshot)
{
    const size_t count = snapshot_bounded(snapshot, judge->watch_count, MAX_WATCHES);
    for (size_t i = 0; i < count && !snapshot->failed; i++) {
        char subject[SUBJECT_BYTES];
        snapshot_text(snapshot, snapshot->is_loading ? subject : judge->watches[i].subject, SUBJECT_BYTES);
        struct watch *watch = snapshot->is_loading ? judge_find_watch(judge, subject) : &judge->watches[i];
        snapshot->failed |= !watch;
        if (watch)
            watch_snapshot(judge, watch, snapshot);
    }
}

/* As rules_are_same() compares them. */
static uint64_t fingerprint_of(const struct alert_rule *rule)
{
    struct alert_rule plain;
    memcpy(&plain, rule, sizeof plain);
    plain.path_index = plain.hop = plain.from_index = plain.to_index = 0;
    plain.line = 0;
    memset(&plain.streams, 0, sizeof plain.streams);
    return XXH3_64bits(&plain, sizeof plain);
}

void judge_snapshot(struct judge *judge, struct snapshot *snapshot)
{
    struct snapshot_section around;
    if (!snapshot_begin(snapshot, &around, "rule %" PRIx64, fingerprint_of(&judge->rule)))
        return;
    cohorts_snapshot(&judge->window.cohorts, snapshot);
    if (snapshot->is_loading && snapshot->resumption == RESUME_RESTART) {
        snapshot_end(snapshot, &around);
        return;
    }
    SNAPSHOT(snapshot, judge->now_ns);
    SNAPSHOT(snapshot, judge->active);
    SNAPSHOT(snapshot, judge->active_since_ns);
    SNAPSHOT(snapshot, judge->window_start_ns);
    SNAPSHOT(snapshot, judge->data_until_ns);
    SNAPSHOT(snapshot, judge->unjudged_ns);
    alert_reference_snapshot(judge, &judge->no_data, snapshot);
    worst_journeys_snapshot(&judge->worst, snapshot);
    window_snapshot(&judge->window, &judge->rule, snapshot);
    watches_snapshot(judge, snapshot);
    snapshot_end(snapshot, &around);
}

bool judge_has_alert(const struct judge *judge, const struct alert *alert)
{
    for (size_t i = 0; i < judge->watch_count; i++)
        if (judge->watches[i].alert == alert)
            return true;
    return judge->no_data == alert;
}
