#include "analyze/alerts/judge.h"

#include <string.h>
#include <xxhash.h>

#include "analyze/alerts/verdict.h"
#include "base/memory.h"

#define MINUTE_NS (60 * NS_PER_S)
/* Active hours are followed minute by minute. Of a longer leap in time, only this much is. */
#define LONGEST_WALK_NS (31 * 1440 * MINUTE_NS)

static int64_t round_down(int64_t time_ns, int64_t step_ns)
{
    return time_ns - time_ns % step_ns;
}

_Static_assert(MAX_SOURCES + 1 + MAX_STREAMS + MAX_PATHS <= MAX_WATCHES && MAX_HOSTS <= +MAX_WATCHES, "room for all");

static int claim_slot(struct judge *judge, uint64_t key)
{
    int slot = slot_table_reclaim(&judge->watch_slots, key, 0);
    if (slot != NO_SLOT || judge->watch_count == MAX_WATCHES)
        return slot;
    if (!(judge->watch_count & (judge->watch_count - 1)))
        judge->watches = must_realloc(judge->watches, 2 * judge->watch_count ?: 1, sizeof *judge->watches);
    judge->watch_count++;
    bool reused;
    return slot_table_claim(&judge->watch_slots, key, &reused);
}

struct watch *judge_find_watch(struct judge *judge, const char *subject)
{
    uint64_t key = XXH64(subject, strlen(subject), 0);
    int slot = slot_table_find(&judge->watch_slots, key);
    if (slot != NO_SLOT) {
        slot_table_keep(&judge->watch_slots, slot);
        return &judge->watches[slot];
    }
    if ((slot = claim_slot(judge, key)) == NO_SLOT) {
        judge->book->counters.unwatched++;
        return NULL;
    }
    struct watch *watch = &judge->watches[slot];
    *watch =
        (struct watch){.above = judge->rule.above, .since_ns = TIME_NONE, .fired_ns = TIME_NONE, .heard_ns = TIME_NONE};
    memcpy(watch->subject, subject, strnlen(subject, SUBJECT_BYTES - 1));
    return watch;
}

struct judge *judge_create(const struct alert_rule *rule, struct alert_register *book)
{
    struct judge *judge = must_calloc(1, sizeof *judge);
    memcpy(&judge->rule, rule, sizeof *rule);
    judge->book = book;
    judge->now_ns = judge->window_start_ns = TIME_NONE;
    slot_table_init(&judge->watch_slots, rule_watches_path(rule) ? 1 : MAX_WATCHES);
    if (rule->metric == METRIC_STALE)
        judge->stale_periods = must_calloc(MAX_STREAMS, sizeof *judge->stale_periods);
    if (rule_watches_path(rule))
        judge_find_watch(judge, rule->path);
    return judge;
}

void judge_free(struct judge *judge)
{
    window_free(&judge->window);
    slot_table_free(&judge->watch_slots);
    free(judge->watches);
    free(judge->readings.items);
    free(judge->stale_periods);
    free(judge);
}

void judge_end_alerts(struct judge *judge, enum alert_cause cause, int64_t now_ns)
{
    register_resolve(judge->book, &judge->no_data, cause, now_ns);
    for (struct watch *watch = judge->watches; watch < judge->watches + judge->watch_count; watch++) {
        register_resolve(judge->book, &watch->alert, cause, now_ns);
        verdict_reset(judge, watch);
        watch->has_value = false;
    }
}

static void open_window(struct judge *judge)
{
    if (judge->window_start_ns == TIME_NONE)
        judge->window_start_ns = judge->now_ns;
}

/* Windows end on multiples of their length, counted from 1970. */
static int64_t window_end_ns(const struct judge *judge)
{
    return round_down(judge->window_start_ns, judge->rule.window_ns) + judge->rule.window_ns;
}

/* The open window so far. It reaches back to its nominal start, but not to before the rule was watching. */
static struct finding window_finding(const struct judge *judge, int64_t end_ns, int64_t value)
{
    int64_t begin_ns = max_ns(round_down(judge->window_start_ns, judge->rule.window_ns), judge->active_since_ns);
    return (struct finding){begin_ns, max_ns(begin_ns, end_ns), value};
}

/* A rule that waits for losses need not wait to know that there is traffic, unless the hours for it are over. */
static bool window_shows_traffic(const struct judge *judge)
{
    const struct alert_rule *rule = &judge->rule;
    if (rule->loss_delay_s && schedule_is_active(&rule->active, judge->window_start_ns / NS_PER_S))
        return judge->window.finished >= (uint64_t)rule->min_samples;
    return rule->loss_delay_s || window_has_enough(&judge->window, rule);
}

static void close_path_window(struct judge *judge, int64_t end_ns)
{
    int64_t value;
    if (window_shows_traffic(judge)) {
        judge->data_until_ns = end_ns;
        register_resolve(judge->book, &judge->no_data, CAUSE_RECOVERED, end_ns);
    }
    if (window_value(&judge->window, &judge->rule, &value))
        verdict_give(judge, &judge->watches[0], window_finding(judge, end_ns, value));
    window_next(&judge->window, &judge->rule);
    judge->window_start_ns = TIME_NONE;
}

/* A count of nothing is a verdict too, so the next window opens at once if it could change anything. */
static void close_count_window(struct judge *judge, int64_t end_ns)
{
    bool troubled = false;
    for (struct watch *watch = judge->watches; watch < judge->watches + judge->watch_count; watch++) {
        verdict_give(judge, watch, window_finding(judge, end_ns, (int64_t)watch->count));
        watch->count = 0;
        troubled |= watch->alert || watch->since_ns != TIME_NONE;
    }
    judge->window_start_ns = troubled ? end_ns : TIME_NONE;
}

/* They are not due, so only the losses that were closed early are known: those can raise an alert, but end none. */
static void judge_cohorts_early(struct judge *judge)
{
    struct path_window *window = &judge->window;
    const struct alert_rule *rule = &judge->rule;
    const int64_t window_s = rule->window_ns / NS_PER_S;
    for (const struct cohort *cohort; (cohort = cohorts_oldest(&window->cohorts));) {
        const bool active = schedule_is_active(&rule->active, cohort->second);
        const int64_t end_s = round_down(cohort->second + rule->loss_delay_s, window_s) + window_s - rule->loss_delay_s;
        while ((cohort = cohorts_oldest(&window->cohorts)) && cohort->second < end_s)
            window_add_oldest_cohort(window);
        int64_t value;
        if (active && window_value(window, rule, &value) && value > rule->above)
            verdict_give(judge, judge->watches,
                         (struct finding){judge->now_ns - rule->window_ns, judge->now_ns, value});
        window_next(window, rule);
    }
}

static void close_early(struct judge *judge)
{
    if (judge->window_start_ns != TIME_NONE && rule_watches_path(&judge->rule))
        close_path_window(judge, judge->now_ns);
    /* A count that was too high has fired already, and a low one proves nothing about the whole window. */
    for (size_t i = 0; i < judge->watch_count; i++)
        judge->watches[i].count = 0;
    judge->window_start_ns = TIME_NONE;
}

/* The hours apply to when journeys started. */
static void follow_schedule(struct judge *judge)
{
    bool active =
        schedule_is_active(&judge->rule.active, max_ns(judge->now_ns / NS_PER_S - judge->rule.loss_delay_s, 0));
    if (active && !judge->active)
        judge->active_since_ns = judge->data_until_ns = judge->now_ns;
    if (!active && judge->active) {
        close_early(judge);
        judge_end_alerts(judge, CAUSE_INACTIVE, judge->now_ns);
    }
    judge->active = active;
}

/* The start of a silence that lasted until `end_ns`, as if the clock had made no leap. */
static int64_t without_leap(const struct judge *judge, int64_t begin_ns, int64_t end_ns)
{
    return begin_ns + max_ns(min_ns(end_ns, judge->leap.end_ns) - max_ns(begin_ns, judge->leap.begin_ns), 0);
}

/* No data is declared only where a window ends, since an open one may yet fill. */
static void check_no_data(struct judge *judge, int64_t until_ns)
{
    const struct alert_rule *rule = &judge->rule;
    if (!rule->no_data_ns || judge->no_data || !judge->active)
        return;
    const int64_t since_ns = without_leap(judge, judge->data_until_ns, INT64_MAX);
    int64_t due_ns = round_down(since_ns + rule->no_data_ns + rule->window_ns - 1, rule->window_ns);
    if (due_ns <= until_ns)
        verdict_no_data(judge, due_ns);
}

static void pass_time(struct judge *judge, int64_t until_ns)
{
    while (judge->window_start_ns != TIME_NONE && window_end_ns(judge) <= until_ns) {
        if (rule_watches_path(&judge->rule))
            close_path_window(judge, window_end_ns(judge));
        else
            close_count_window(judge, window_end_ns(judge));
    }
    check_no_data(judge, until_ns);
    judge->now_ns = until_ns;
    follow_schedule(judge);
}

/* At the first input, and when the clock has been set back. What fires goes on firing. */
void judge_start_at(struct judge *judge, int64_t now_ns)
{
    if (judge->now_ns != TIME_NONE)
        judge_cut_short(judge);
    judge->leap = (struct period){0};
    judge->now_ns = judge->active_since_ns = judge->data_until_ns = now_ns;
    for (struct watch *watch = judge->watches; watch < judge->watches + judge->watch_count; watch++) {
        verdict_reset(judge, watch);
        watch->heard_ns = min_ns(watch->heard_ns, now_ns);
        watch->fired_ns = TIME_NONE;
    }
    follow_schedule(judge);
}

static void walk_until(struct judge *judge, int64_t until_ns)
{
    const int64_t delay_ns = judge->rule.loss_delay_s * NS_PER_S;
    while (judge->now_ns < until_ns) {
        const int64_t from_ns = max_ns(judge->now_ns, until_ns - LONGEST_WALK_NS);
        const int64_t minute_ns = round_down(from_ns - delay_ns, MINUTE_NS) + MINUTE_NS + delay_ns;
        pass_time(judge, judge->rule.active.span_count ? min_ns(minute_ns, until_ns) : until_ns);
    }
}

static void judge_maximum_so_far(struct judge *judge)
{
    int64_t value;
    if (judge->rule.metric == METRIC_MAX && window_value(&judge->window, &judge->rule, &value) &&
        value > judge->rule.above) {
        register_resolve(judge->book, &judge->no_data, CAUSE_RECOVERED, judge->now_ns);
        verdict_give_early(judge, &judge->watches[0], window_finding(judge, judge->now_ns, value));
    }
}

/* Each counts in the second in which its timeout ran out. */
static void take_due_cohorts(struct judge *judge, int64_t until_ns)
{
    struct cohorts *cohorts = &judge->window.cohorts;
    for (const struct cohort *cohort; (cohort = cohorts_oldest(cohorts));) {
        const int64_t due_ns = (cohort->second + judge->rule.loss_delay_s) * NS_PER_S;
        if (due_ns >= until_ns)
            return;
        walk_until(judge, due_ns);
        if (judge->active) {
            open_window(judge);
            window_add_oldest_cohort(&judge->window);
        } else {
            cohorts_remove_oldest(cohorts);
        }
    }
}

void judge_advance(struct judge *judge, int64_t until_ns)
{
    if (judge->unjudged_ns && judge->unjudged_ns <= until_ns) {
        walk_until(judge, judge->unjudged_ns);
        judge->unjudged_ns = 0;
        judge_maximum_so_far(judge);
    }
    take_due_cohorts(judge, until_ns);
    walk_until(judge, until_ns);
}

void judge_cut_short(struct judge *judge)
{
    if (judge->unjudged_ns)
        judge_advance(judge, judge->unjudged_ns);
    close_early(judge);
    judge_cohorts_early(judge);
}

/* Only a health moves this rule on, since only that tells which losses are still to come. */
static void add_to_cohorts(struct judge *judge, const struct interval *interval)
{
    window_add(&judge->window, &judge->rule, interval);
    if (judge->active)
        open_window(judge);
    else
        judge->window.finished = 0;
}

/* A late interval counts in the open window: its own, or else the one in which its journeys finished. */
void judge_interval(struct judge *judge, const struct interval *interval)
{
    const int64_t begin_ns = interval->second * NS_PER_S, end_ns = begin_ns + NS_PER_S;
    if (judge->rule.loss_delay_s) {
        add_to_cohorts(judge, interval);
        return;
    }
    if (judge->now_ns == TIME_NONE)
        judge_start_at(judge, max_ns(begin_ns, round_down(judge->joined_ns, NS_PER_S)));
    judge_advance(judge, begin_ns);
    if (judge->active) {
        open_window(judge);
        window_add(&judge->window, &judge->rule, interval);
    } else {
        window_skip(&judge->window);
    }
    judge->unjudged_ns = max_ns(judge->unjudged_ns, max_ns(end_ns, judge->now_ns));
    if (!interval->is_cut_short)
        judge_advance(judge, judge->unjudged_ns);
}

static void note_hearing(struct watch *watch, const struct reading *reading, int64_t now_ns)
{
    watch->above = reading->limit_ns;
    /* One that ends in the future is from before the clock was set back. */
    if (watch->heard_ns != TIME_NONE && reading->pause.end_ns > watch->heard_ns &&
        reading->pause.end_ns <= now_ns + NS_PER_S)
        watch->pause = (struct period){max_ns(reading->pause.begin_ns, watch->heard_ns), reading->pause.end_ns};
    watch->exited = reading->exited;
    if (reading->heard_ns != TIME_NONE)
        watch->heard_ns = reading->heard_ns;
    else if (watch->heard_ns == TIME_NONE)
        watch->heard_ns = now_ns;
}

static void take_stale_period(struct judge *judge, struct watch *watch, size_t stream)
{
    if (!judge->stale_periods)
        return;
    const struct period period = judge->stale_periods[stream];
    if (period.end_ns - period.begin_ns > watch->pause.end_ns - watch->pause.begin_ns)
        watch->pause = period;
    judge->stale_periods[stream] = (struct period){0};
}

/* Notes how much each subject's counter has risen since the last health, and when it was last heard. */
static void read_health(struct judge *judge, const struct health *health)
{
    for (size_t i = 0; i < judge->watch_count; i++)
        judge->watches[i].listed = false;
    readings_take(&judge->rule, health, &judge->readings);
    for (size_t i = 0; i < judge->readings.count; i++) {
        const struct reading *reading = &judge->readings.items[i];
        struct watch *watch = judge_find_watch(judge, reading->subject);
        if (!watch)
            continue;
        if (judge->active && (int64_t)(reading->total - watch->total) > 0)
            watch->count += reading->total - watch->total;
        watch->count += reading->faulty;
        watch->total = reading->total;
        watch->listed = true;
        if (judge->rule.unit == UNIT_NS)
            note_hearing(watch, reading, health->time_ns);
        take_stale_period(judge, watch, reading->stream);
    }
}

void judge_note_pause(struct judge *judge, const struct health *health)
{
    if (rule_watches_path(&judge->rule) || judge->rule.metric == METRIC_ATTRIBUTE)
        return;
    readings_take(&judge->rule, health, &judge->readings);
    for (size_t i = 0; i < judge->readings.count; i++) {
        struct watch *watch = judge_find_watch(judge, judge->readings.items[i].subject);
        if (!watch)
            continue;
        watch->paused_total = judge->readings.items[i].total;
        take_stale_period(judge, watch, judge->readings.items[i].stream);
    }
}

static void drop_unlisted_watches(struct judge *judge, int64_t now_ns)
{
    struct watch *old = judge->watches;
    const size_t count = judge->watch_count;
    judge->watches = NULL;
    judge->watch_count = 0;
    slot_table_free(&judge->watch_slots);
    slot_table_init(&judge->watch_slots, MAX_WATCHES);
    for (size_t i = 0; i < count; i++) {
        if (old[i].listed)
            *judge_find_watch(judge, old[i].subject) = old[i];
        else
            register_resolve(judge->book, &old[i].alert, CAUSE_RULE_CHANGED, now_ns);
    }
    free(old);
}

void judge_count_from(struct judge *judge, const struct health *health, int64_t now_ns)
{
    const enum metric metric = judge->rule.metric;
    judge->joined_late |= judge->now_ns == TIME_NONE;
    judge->joined_ns = now_ns;
    if (rule_watches_path(&judge->rule) || metric == METRIC_ATTRIBUTE || metric == METRIC_SILENT_SENDER)
        return;
    for (size_t i = 0; i < judge->watch_count; i++)
        judge->watches[i].listed = false;
    readings_take(&judge->rule, health, &judge->readings);
    for (size_t i = 0; i < judge->readings.count; i++) {
        struct watch *watch = judge_find_watch(judge, judge->readings.items[i].subject);
        if (!watch)
            continue;
        watch->total = judge->readings.items[i].total;
        watch->listed = true;
    }
    if (metric != METRIC_CLOCK_FAULT)
        drop_unlisted_watches(judge, now_ns);
}

static void judge_counts(struct judge *judge, int64_t now_ns)
{
    if (judge->active)
        open_window(judge);
    judge_advance(judge, now_ns);
    for (size_t i = 0; judge->window_start_ns != TIME_NONE && i < judge->watch_count; i++)
        verdict_give_early(judge, &judge->watches[i], window_finding(judge, now_ns, (int64_t)judge->watches[i].count));
}

/* Silence outside the active hours, or before the rule was watching, does not count. */
static void judge_silence(struct judge *judge, struct watch *watch, int64_t heard_ns, int64_t now_ns)
{
    heard_ns = without_leap(judge, min_ns(max_ns(heard_ns, judge->active_since_ns), now_ns), now_ns);
    verdict_reset(judge, watch); /* the finding covers the whole silence, not only its latest second */
    verdict_give(judge, watch, (struct finding){heard_ns + watch->above, now_ns, now_ns - heard_ns});
}

/* A silence can begin and end between two healths, and its last part always does. The longest waits for the next. */
void judge_stale_period(struct judge *judge, const struct incident *incident)
{
    if (!judge->stale_periods || !stream_set_has(&judge->rule.streams, incident->stream))
        return;
    /* A channel's silence is not its stream's. A summary spans several silences, after others that were listed. */
    if (incident->channel[0] || incident->summarised > 1)
        return;
    struct period *longest = &judge->stale_periods[incident->stream];
    if (incident->end_ns - incident->begin_ns > longest->end_ns - longest->begin_ns)
        *longest = (struct period){incident->begin_ns, incident->end_ns};
}

static void judge_ended_silences(struct judge *judge)
{
    for (size_t i = 0; i < judge->watch_count; i++) {
        struct watch *watch = &judge->watches[i];
        struct period period = watch->pause;
        watch->pause = (struct period){0};
        bool told = !watch->alert && watch->fired_ns > period.begin_ns;
        if (period.end_ns > judge->active_since_ns && judge->active && !told)
            judge_silence(judge, watch, period.begin_ns, period.end_ns);
    }
}

static void judge_states(struct judge *judge, int64_t now_ns)
{
    int64_t before_ns = judge->now_ns;
    judge_advance(judge, now_ns);
    judge_ended_silences(judge);
    for (struct watch *watch = judge->watches; watch < judge->watches + judge->watch_count; watch++) {
        if (watch->exited)
            watch->heard_ns = now_ns;
        if (judge->active && judge->rule.metric == METRIC_CLOCK_FAULT)
            verdict_give(judge, watch,
                         (struct finding){max_ns(before_ns, judge->active_since_ns), judge->now_ns, watch->count > 0});
        else if (judge->active)
            judge_silence(judge, watch, watch->heard_ns, judge->now_ns);
        watch->count = 0;
        /* A host or a finished process that the health no longer lists gives its room to the next newcomer. */
        if (!watch->listed && !watch->alert && (watch->exited || judge->rule.metric == METRIC_CLOCK_FAULT))
            slot_table_retire(&judge->watch_slots, (int)(watch - judge->watches), 0);
    }
}

void judge_health(struct judge *judge, const struct health *health, int64_t settled_ns)
{
    bool on_path = rule_watches_path(&judge->rule);
    /* Nothing is settled before the first event, but then nothing is pending either. */
    int64_t now_ns = on_path && settled_ns > 0 ? min_ns(settled_ns, health->time_ns) : health->time_ns;
    if (now_ns < 0 || now_ns >= TIME_LIMIT)
        return;
    now_ns = on_path ? round_down(now_ns, NS_PER_S) : now_ns;
    /* Only this tells that the clock was set back. A path's last interval may end a little after the latest event. */
    if (judge->now_ns == TIME_NONE || judge->now_ns > health->time_ns + NS_PER_S) {
        /* A rule that joins late has missed part of the second in hand. After a restart, it has its earlier ones. */
        struct cohorts *cohorts = &judge->window.cohorts;
        const int64_t second = health->time_ns / NS_PER_S;
        const int64_t from_second = judge->joined_late ? second + 1 : min_ns(second - 1, now_ns / NS_PER_S);
        const bool is_restored = judge->now_ns == TIME_NONE && cohorts->from_second;
        judge_start_at(judge,
                       on_path ? now_ns : max_ns(now_ns - NS_PER_S, 0)); /* a health covers the second before it */
        cohorts_begin_at(cohorts, is_restored ? min_ns(cohorts->from_second, from_second) : from_second);
    }
    if (on_path) {
        const int64_t open_ns = health->paths[judge->rule.path_index].open_since_ns;
        if (judge->rule.loss_delay_s && open_ns)
            now_ns = min_ns(now_ns, round_down(open_ns, NS_PER_S) + judge->rule.loss_delay_s * NS_PER_S);
        judge_advance(judge, now_ns);
        return;
    }
    read_health(judge, health);
    if (rule_watches_count(&judge->rule))
        judge_counts(judge, now_ns);
    else
        judge_states(judge, now_ns);
}
