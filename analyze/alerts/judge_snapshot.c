/* A rule's windows, baseline and subjects, from one capture file to the next. */
#include <inttypes.h>

#include "analyze/alerts/judge.h"

static void alert_reference_snapshot(struct judge *judge, struct alert **alert, struct snapshot *snapshot)
{
    const int64_t id = snapshot_number(snapshot, *alert ? (int64_t)(*alert)->id : -1);
    if (snapshot->is_loading)
        *alert = register_claim(judge->book, (uint64_t)id);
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
    SNAPSHOT(snapshot, watch->judged_ns);
    worst_journeys_snapshot_if_any(&watch->worst, snapshot);
    window_snapshot(&watch->window, snapshot);
    /* The next file's totals start from zero at the pause, so the last one read lies below zero. */
    const int64_t total = snapshot_number(snapshot, (int64_t)(watch->total - watch->paused_total));
    watch->total = snapshot->is_loading ? (uint64_t)total : watch->total;
}

static void watch_cohorts_snapshot(struct judge *judge __attribute__((unused)), struct watch *watch,
                                   struct snapshot *snapshot)
{
    cohorts_snapshot(&watch->window.cohorts, snapshot);
}

static void watches_snapshot(struct judge *judge, struct snapshot *snapshot,
                             void (*carry)(struct judge *, struct watch *, struct snapshot *))
{
    const size_t count = snapshot_bounded(snapshot, judge->watch_count, judge->watch_slots.capacity);
    for (size_t i = 0; i < count && !snapshot->failed; i++) {
        char subject[SUBJECT_BYTES];
        snapshot_text(snapshot, snapshot->is_loading ? subject : judge->watches[i].subject, SUBJECT_BYTES);
        struct watch *watch = snapshot->is_loading ? judge_find_watch(judge, subject) : &judge->watches[i];
        snapshot->failed |= !watch;
        if (watch)
            carry(judge, watch, snapshot);
    }
}

void judge_snapshot(struct judge *judge, struct snapshot *snapshot)
{
    struct snapshot_section around;
    if (!snapshot_begin(snapshot, &around, "rule %" PRIx64, rule_fingerprint(&judge->rule)))
        return;
    SNAPSHOT(snapshot, judge->cohorts_from_second);
    if (judge->rule.loss_delay_s)
        watches_snapshot(judge, snapshot, watch_cohorts_snapshot);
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
    watches_snapshot(judge, snapshot, watch_snapshot);
    snapshot_end(snapshot, &around);
}
