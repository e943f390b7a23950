#include "analyze/alerts/alerts.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "analyze/alerts/report.h"
#include "base/memory.h"

enum { MAX_CONDITIONS = 64 };

/* Live, a health comes each second. After a longer step than this, the clock has leapt. */
#define LEAP_NS (10 * NS_PER_S)

struct alerts {
    pthread_mutex_t lock;
    atomic_bool watched_paths[MAX_PATHS]; /* read without the lock */
    struct judge *judges[MAX_RULES];
    size_t judge_count;
    struct alert *conditions[MAX_CONDITIONS];
    struct alert_register book;
    struct histories *histories; /* may be NULL */
    int64_t now_ns;              /* of the latest health */
    bool is_live, is_pausing, stopped;
};

static void leave(struct alerts *alerts)
{
    register_tell_done(&alerts->book);
    pthread_mutex_unlock(&alerts->lock);
}

struct alerts *alerts_create(const struct alert_rules *rules, struct silences *silences, struct alert_listener listener)
{
    struct alerts *alerts = must_calloc(1, sizeof *alerts);
    pthread_mutex_init(&alerts->lock, NULL);
    alerts->book.silences = silences;
    alerts->book.listener = listener;
    alerts_reload(alerts, rules, NULL);
    return alerts;
}

void alerts_go_live(struct alerts *alerts)
{
    alerts->is_live = true;
    explicit_bzero(alerts->book.history, sizeof alerts->book.history);
}

void alerts_free(struct alerts *alerts)
{
    if (!alerts)
        return;
    for (size_t i = 0; i < alerts->judge_count; i++)
        judge_free(alerts->judges[i]);
    register_free(&alerts->book);
    pthread_mutex_destroy(&alerts->lock);
    free(alerts);
}

static struct judge *take_unchanged_judge(struct alerts *alerts, const struct alert_rule *rule)
{
    for (size_t i = 0; i < alerts->judge_count; i++) {
        struct judge *judge = alerts->judges[i];
        if (judge && rules_are_same(&judge->rule, rule)) {
            memcpy(&judge->rule, rule, sizeof *rule);
            alerts->judges[i] = NULL;
            return judge;
        }
    }
    return NULL;
}

void alerts_reload(struct alerts *alerts, const struct alert_rules *rules, const struct health *health)
{
    struct judge *judges[MAX_RULES];
    bool watched_paths[MAX_PATHS] = {0};
    pthread_mutex_lock(&alerts->lock);
    for (size_t i = 0; i < rules->count; i++) {
        const struct alert_rule *rule = &rules->items[i];
        judges[i] = take_unchanged_judge(alerts, rule);
        judges[i] = judges[i] ? judges[i] : judge_create(rule, &alerts->book);
        if (health)
            judge_count_from(judges[i], health, alerts->now_ns);
        watched_paths[rule->path_index] |= rule_watches_path(rule);
    }
    for (size_t i = 0; i < alerts->judge_count; i++) {
        if (!alerts->judges[i])
            continue;
        judge_end_alerts(alerts->judges[i], CAUSE_RULE_CHANGED, alerts->now_ns);
        judge_free(alerts->judges[i]);
    }
    alerts->judge_count = rules->count;
    memcpy(alerts->judges, judges, rules->count * sizeof(struct judge *));
    for (size_t i = 0; i < MAX_PATHS; i++)
        atomic_store(&alerts->watched_paths[i], watched_paths[i]);
    leave(alerts);
}

static bool is_watched(struct alerts *alerts, size_t path_index)
{
    return atomic_load_explicit(&alerts->watched_paths[path_index], memory_order_relaxed);
}

static bool judges_path(const struct judge *judge, size_t path_index)
{
    return rule_watches_path(&judge->rule) && judge->rule.path_index == path_index;
}

static void take_journeys(void *context, const struct journey_batch *batch)
{
    struct alerts *alerts = context;
    if (!is_watched(alerts, batch->path_index))
        return;
    pthread_mutex_lock(&alerts->lock);
    for (size_t i = 0; i < alerts->judge_count && !alerts->stopped; i++)
        if (judges_path(alerts->judges[i], batch->path_index))
            judge_journeys(alerts->judges[i], batch);
    leave(alerts);
}

static void take_interval(void *context, const struct interval *interval)
{
    struct alerts *alerts = context;
    if (!is_watched(alerts, interval->path_index))
        return;
    pthread_mutex_lock(&alerts->lock);
    for (size_t i = 0; i < alerts->judge_count && !alerts->stopped; i++)
        if (judges_path(alerts->judges[i], interval->path_index))
            judge_interval(alerts->judges[i], interval);
    leave(alerts);
}

static void take_incident(void *context, const struct incident *incident)
{
    struct alerts *alerts = context;
    if (incident->kind != INCIDENT_STALE)
        return;
    pthread_mutex_lock(&alerts->lock);
    for (size_t i = 0; i < alerts->judge_count && !alerts->stopped; i++)
        judge_stale_period(alerts->judges[i], incident);
    leave(alerts);
}

static void take_health(void *context, const struct health *health, int64_t settled_ns)
{
    struct alerts *alerts = context;
    pthread_mutex_lock(&alerts->lock);
    if (alerts->is_pausing) {
        for (size_t i = 0; i < alerts->judge_count; i++)
            judge_note_pause(alerts->judges[i], health);
        alerts->is_pausing = false;
        leave(alerts);
        return;
    }
    if (alerts->is_live && alerts->now_ns > 0 && health->time_ns > alerts->now_ns + LEAP_NS)
        for (size_t i = 0; i < alerts->judge_count; i++)
            alerts->judges[i]->leap = (struct period){alerts->now_ns + NS_PER_S, health->time_ns};
    alerts->now_ns = health->time_ns;
    register_apply_silences(&alerts->book);
    for (size_t i = 0; i < alerts->judge_count && !alerts->stopped; i++) {
        if (alerts->judges[i]->rule.metric != METRIC_ATTRIBUTE) {
            judge_health(alerts->judges[i], health, settled_ns);
        } else if (alerts->histories) {
            if (alerts->is_live)
                judge_notice_step_back(alerts->judges[i], alerts->histories, health->time_ns);
            judge_attributes(alerts->judges[i], alerts->histories, health->time_ns, false);
        }
    }
    leave(alerts);
}

void alerts_expect_pause(struct alerts *alerts)
{
    pthread_mutex_lock(&alerts->lock);
    alerts->is_pausing = true;
    leave(alerts);
}

void alerts_carry(struct alerts *alerts, struct snapshot *snapshot)
{
    struct snapshot_section around, all;
    if (!snapshot_begin(snapshot, &all, "alerts"))
        return;
    pthread_mutex_lock(&alerts->lock);
    const bool restarts = snapshot->is_loading && snapshot->resumption == RESUME_RESTART;
    if (!restarts && snapshot_begin(snapshot, &around, "firing")) {
        SNAPSHOT(snapshot, alerts->now_ns);
        register_snapshot(&alerts->book, snapshot);
        snapshot_end(snapshot, &around);
    }
    for (size_t i = 0; i < alerts->judge_count; i++)
        judge_snapshot(alerts->judges[i], snapshot);
    register_end_unclaimed(&alerts->book, alerts->now_ns);
    leave(alerts);
    snapshot_end(snapshot, &all);
}

void alerts_watch_state(struct alerts *alerts, struct histories *histories)
{
    alerts->histories = histories;
}

struct results_sink alerts_sink(struct alerts *alerts)
{
    return (struct results_sink){.context = alerts,
                                 .journeys = take_journeys,
                                 .interval = take_interval,
                                 .incident = take_incident,
                                 .health = take_health};
}

void alerts_finish(struct alerts *alerts)
{
    pthread_mutex_lock(&alerts->lock);
    for (size_t i = 0; i < alerts->judge_count && !alerts->stopped; i++) {
        if (alerts->judges[i]->rule.metric == METRIC_ATTRIBUTE && alerts->histories)
            judge_attributes(alerts->judges[i], alerts->histories, alerts->now_ns, true);
        judge_cut_short(alerts->judges[i]);
    }
    leave(alerts);
}

void alerts_stop(struct alerts *alerts)
{
    pthread_mutex_lock(&alerts->lock);
    alerts->stopped = true;
    for (size_t i = 0; i < alerts->judge_count; i++)
        judge_end_alerts(alerts->judges[i], CAUSE_STOPPED, alerts->now_ns);
    for (size_t i = 0; i < MAX_CONDITIONS; i++)
        register_resolve(&alerts->book, &alerts->conditions[i], CAUSE_STOPPED, clock_utc_ns());
    leave(alerts);
}

/* The slot that holds this condition, or else a free one, or else NULL. */
static struct alert **condition_slot(struct alerts *alerts, const char *name, const char *subject)
{
    struct alert **free_slot = NULL;
    for (struct alert **slot = alerts->conditions; slot < alerts->conditions + MAX_CONDITIONS; slot++) {
        if (*slot && strncmp((*slot)->name, name, NAME_BYTES - 1) == 0 && strcmp((*slot)->subject, subject) == 0)
            return slot;
        free_slot = *slot ? free_slot : slot;
    }
    return free_slot;
}

void alerts_raise_for(struct alerts *alerts, const char *name, const char *subject, const char *summary, int64_t now_ns)
{
    pthread_mutex_lock(&alerts->lock);
    struct alert **slot = condition_slot(alerts, name, subject);
    alerts->book.counters.unwatched += !slot;
    if (slot && !*slot && !alerts->stopped) {
        struct alert draft = {
            .kind = ALERT_CONDITION, .severity = SEVERITY_CRITICAL, .since_ns = now_ns, .fired_ns = now_ns};
        alert_copy_text(draft.name, NAME_BYTES, name);
        alert_copy_text(draft.subject, SUBJECT_BYTES, subject);
        alert_copy_text(draft.summary, SUMMARY_BYTES, summary);
        *slot = register_fire(&alerts->book, &draft);
    }
    leave(alerts);
}

void alerts_clear_for(struct alerts *alerts, const char *name, const char *subject, int64_t now_ns)
{
    pthread_mutex_lock(&alerts->lock);
    struct alert **slot = condition_slot(alerts, name, subject);
    if (slot)
        register_resolve(&alerts->book, slot, CAUSE_RECOVERED, now_ns);
    leave(alerts);
}

void alerts_raise(struct alerts *alerts, const char *name, const char *summary, int64_t now_ns)
{
    alerts_raise_for(alerts, name, "", summary, now_ns);
}

void alerts_clear(struct alerts *alerts, const char *name, int64_t now_ns)
{
    alerts_clear_for(alerts, name, "", now_ns);
}

void alerts_apply_silences(struct alerts *alerts)
{
    pthread_mutex_lock(&alerts->lock);
    register_apply_silences(&alerts->book);
    leave(alerts);
}

struct alert_counters alerts_counters(struct alerts *alerts)
{
    pthread_mutex_lock(&alerts->lock);
    struct alert_counters counters = alerts->book.counters;
    leave(alerts);
    return counters;
}

bool alerts_any_fired(struct alerts *alerts)
{
    return alerts_counters(alerts).fired > 0;
}

struct alert *alerts_list(struct alerts *alerts, size_t history, size_t *count)
{
    pthread_mutex_lock(&alerts->lock);
    struct alert *list = register_list(&alerts->book, history, count);
    leave(alerts);
    return list;
}

cJSON *alerts_firing_to_json(struct alerts *alerts, struct alert_choice choice, cJSON *unlisted)
{
    pthread_mutex_lock(&alerts->lock);
    cJSON *firing = register_describe_firing(&alerts->book, choice, unlisted);
    leave(alerts);
    return firing;
}

cJSON *alerts_to_json(struct alerts *alerts, size_t history, struct alert_choice choice)
{
    pthread_mutex_lock(&alerts->lock);
    cJSON *json = report_to_json(alerts->judges, alerts->judge_count, &alerts->book, history, choice);
    leave(alerts);
    return json;
}

void alerts_report(struct alerts *alerts, struct buffer *out)
{
    pthread_mutex_lock(&alerts->lock);
    report_to_text(alerts->judges, alerts->judge_count, &alerts->book, out);
    leave(alerts);
}
