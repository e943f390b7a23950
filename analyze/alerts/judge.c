#include "analyze/alerts/judge.h"

#include <string.h>

#include "analyze/alerts/verdict.h"
#include "base/memory.h"

#define MINUTE_NS (60 * NS_PER_S)
/* Active hours are followed minute by minute. Of a longer leap in time, only this much is. */
#define LONGEST_WALK_NS (31 * 1440 * MINUTE_NS)

static int64_t round_down(int64_t time_ns, int64_t step_ns)
{
    return time_ns - time_ns % step_ns;
}

struct judge *judge_create(const struct alert_rule *rule, struct alert_register *book)
{
    struct judge *judge = must_calloc(1, sizeof *judge);
    memcpy(&judge->rule, rule, sizeof *rule);
    judge->book = book;
    judge->now_ns = judge->window_start_ns = TIME_NONE;
    judge_open_watches(judge);
    if (rule->metric == METRIC_STALE)
        judge->stale_periods = must_calloc(MAX_STREAMS, sizeof *judge->stale_periods);
    if (rule_watches_path(rule) && !rule_is_by_value(rule))
        judge_find_watch(judge, rule->path);
    return judge;
}

void judge_free(struct judge *judge)
{
    judge_free_watches(judge);
    free(judge->readings.items);
    free(judge->stale_periods);
    free(judge);
}

void judge_end_alerts(struct judge *judge, enum alert_cause cause, int64_t now_ns)
{
    register_resolve(judge->book, &judge->no_data, cause, now_ns);
    for (struct watch *watch = judge->watches; watch < judge->watches + judge->watch_count; watch++) {
        register_resolve(judge->book, &watch->alert, cause, now_ns);
        verdict_reset(watch);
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
    if (rule->loss_delay_s && !schedule_is_active(&rule->active, judge->window_start_ns / NS_PER_S))
        return true;
    for (const struct watch *watch = judge->watches; watch < judge->watches + judge->watch_count; watch++)
        if ((rule->loss_delay_s ? watch->window.finished : watch->window.samples) >= (uint64_t)rule->min_samples)
            return true;
    return false;
}

struct ranked_watch {
    int64_t value;
    struct watch *watch;
};

static int highest_first(const void *first, const void *second)
{
    const struct ranked_watch *a = first, *b = second;
    return a->value != b->value ? (a->value > b->value ? -1 : 1) : strcmp(a->watch->subject, b->watch->subject);
}

/* Those above the limit come last and worst first, since only the first of a storm have their packets pinned. */
static void give_path_verdicts(struct judge *judge, struct finding finding, bool only_bad, verdict_giver *give)
{
    ARRAY_OF(struct ranked_watch) bad = {0};
    for (struct watch *watch = judge->watches; watch < judge->watches + judge->watch_count; watch++) {
        if (!window_value(&watch->window, &judge->rule, &finding.value))
            continue;
        if (finding.value > watch->above)
            *ARRAY_PUSH(bad) = (struct ranked_watch){finding.value, watch};
        else if (!only_bad)
            give(judge, watch, finding);
    }
    if (bad.count)
        qsort(bad.items, bad.count, sizeof *bad.items, highest_first);
    for (size_t i = 0; i < bad.count; i++) {
        finding.value = bad.items[i].value;
        give(judge, bad.items[i].watch, finding);
    }
    free(bad.items);
}

static void empty_path_windows(struct judge *judge, int64_t end_ns)
{
    for (struct watch *watch = judge->watches; watch < judge->watches + judge->watch_count; watch++) {
        if (!watch->window.samples && !watch->window.finished)
            continue;
        watch->heard_ns = end_ns;
        window_next(&watch->window, &judge->rule);
    }
}

static void close_path_window(struct judge *judge, int64_t end_ns)
{
    if (window_shows_traffic(judge)) {
        judge->data_until_ns = max_ns(judge->data_until_ns, end_ns);
        register_resolve(judge->book, &judge->no_data, CAUSE_RECOVERED, end_ns);
    }
    give_path_verdicts(judge, window_finding(judge, end_ns, 0), false, verdict_give);
    empty_path_windows(judge, end_ns);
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

/* The second of the oldest cohort of any subject, or INT64_MAX. */
static int64_t survey_cohorts(struct judge *judge)
{
    int64_t second = INT64_MAX;
    judge->cohort_count = 0;
    for (size_t i = 0; judge->rule.loss_delay_s && i < judge->watch_count; i++) {
        const struct cohorts *cohorts = &judge->watches[i].window.cohorts;
        judge->cohort_count += cohorts_count(cohorts);
        second = cohorts_count(cohorts) ? min_ns(second, cohorts_oldest(cohorts)->second) : second;
    }
    return second;
}

/* Those before `end_s` go into their subjects' windows, or else are discarded. */
static void take_cohorts(struct judge *judge, int64_t end_s, bool counted)
{
    for (size_t i = 0; i < judge->watch_count; i++) {
        struct path_window *window = &judge->watches[i].window;
        while (cohorts_count(&window->cohorts) && cohorts_oldest(&window->cohorts)->second < end_s) {
            if (counted)
                window_add_oldest_cohort(window);
            else
                cohorts_remove_oldest(&window->cohorts);
        }
    }
}

/* They are not due, so only the losses that were closed early are known: those can raise an alert, but end none. */
static void judge_cohorts_early(struct judge *judge)
{
    const struct alert_rule *rule = &judge->rule;
    const int64_t window_s = rule->window_ns / NS_PER_S;
    for (int64_t second; (second = survey_cohorts(judge)) != INT64_MAX;) {
        const int64_t end_s = round_down(second + rule->loss_delay_s, window_s) + window_s - rule->loss_delay_s;
        take_cohorts(judge, end_s, schedule_is_active(&rule->active, second));
        give_path_verdicts(judge, (struct finding){judge->now_ns - rule->window_ns, judge->now_ns}, true, verdict_give);
        empty_path_windows(judge, judge->now_ns);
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
static int64_t end_of_patience(const struct judge *judge, int64_t since_ns, int64_t patience_ns)
{
    since_ns = without_leap(judge, max_ns(since_ns, judge->active_since_ns), INT64_MAX);
    return round_down(since_ns + patience_ns + judge->rule.window_ns - 1, judge->rule.window_ns);
}

static void check_no_data(struct judge *judge, int64_t until_ns)
{
    if (!judge->rule.no_data_ns || judge->no_data || !judge->active)
        return;
    const int64_t due_ns = end_of_patience(judge, judge->data_until_ns, judge->rule.no_data_ns);
    if (due_ns <= until_ns)
        verdict_no_data(judge, due_ns);
}

/* Values come and go all day, so a quiet one is no trouble: its alert ends, and later it gives up its room. */
static void check_quiet_values(struct judge *judge, int64_t until_ns)
{
    const struct alert_rule *rule = &judge->rule;
    if (!rule_is_by_value(rule) || !judge->active || round_down(until_ns, rule->window_ns) == judge->swept_ns)
        return;
    judge->swept_ns = round_down(until_ns, rule->window_ns);
    const int64_t quiet_ns = rule->no_data_ns ?: max_ns(MINUTE_NS, rule->window_ns);
    bool any_gone = false;
    for (struct watch *watch = judge->watches; watch < judge->watches + judge->watch_count; watch++) {
        const struct path_window *window = &watch->window;
        const int64_t due_ns = end_of_patience(judge, watch->judged_ns, quiet_ns);
        if (due_ns <= until_ns) {
            register_resolve(judge->book, &watch->alert, CAUSE_QUIET, due_ns);
            verdict_reset(watch);
            watch->has_value = false;
        }
        watch->listed = watch->alert || window->samples || window->finished || cohorts_count(&window->cohorts) ||
                        end_of_patience(judge, watch->heard_ns, max_ns(quiet_ns, rule->baseline_ns)) > until_ns;
        any_gone |= !watch->listed;
    }
    if (any_gone)
        judge_drop_unlisted_watches(judge, until_ns);
}

static void pass_time(struct judge *judge, int64_t until_ns)
{
    while (judge->window_start_ns != TIME_NONE && window_end_ns(judge) <= until_ns) {
        if (rule_watches_path(&judge->rule))
            close_path_window(judge, window_end_ns(judge));
        else
            close_count_window(judge, window_end_ns(judge));
    }
    check_quiet_values(judge, until_ns);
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
        verdict_reset(watch);
        watch->heard_ns = min_ns(watch->heard_ns, now_ns);
        watch->judged_ns = min_ns(watch->judged_ns, now_ns);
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

static void give_maximum_early(struct judge *judge, struct watch *watch, struct finding finding)
{
    register_resolve(judge->book, &judge->no_data, CAUSE_RECOVERED, judge->now_ns);
    verdict_give_early(judge, watch, finding);
}

static void judge_maximum_so_far(struct judge *judge)
{
    if (judge->rule.metric == METRIC_MAX && judge->window_start_ns != TIME_NONE)
        give_path_verdicts(judge, window_finding(judge, judge->now_ns, 0), true, give_maximum_early);
}

/* Each counts in the second in which its timeout ran out. */
static void take_due_cohorts(struct judge *judge, int64_t until_ns)
{
    for (int64_t second; (second = survey_cohorts(judge)) != INT64_MAX;) {
        const int64_t due_ns = (second + judge->rule.loss_delay_s) * NS_PER_S;
        if (due_ns >= until_ns)
            return;
        walk_until(judge, due_ns);
        if (judge->active)
            open_window(judge);
        take_cohorts(judge, second + 1, judge->active);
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

/* Opens the window for that second's journeys, and returns whether they count. */
static bool enter_second(struct judge *judge, int64_t second)
{
    /* Only a health moves a rule with cohorts on, since only that tells which losses are still to come. */
    if (!judge->rule.loss_delay_s) {
        if (judge->now_ns == TIME_NONE)
            judge_start_at(judge, max_ns(second * NS_PER_S, round_down(judge->joined_ns, NS_PER_S)));
        judge_advance(judge, second * NS_PER_S);
    }
    if (judge->active)
        open_window(judge);
    return judge->active || judge->rule.loss_delay_s;
}

/* Once a second has been refused, its losses must be too, or they would look like all of its journeys. */
static bool has_room_for_cohort(struct judge *judge, struct cohorts *cohorts, int64_t second)
{
    if (second < cohorts->from_second || cohorts_have(cohorts, second))
        return true;
    if (judge->cohort_count < MAX_COHORTS && second > cohorts->refused_second) {
        judge->cohort_count++;
        return true;
    }
    cohorts->refused_second = max_ns(cohorts->refused_second, second);
    judge->book->counters.unwatched++;
    judge->unwatched++;
    return false;
}

static void add_selected_journey(struct judge *judge, const struct journey_batch *batch, size_t index, int64_t second)
{
    const struct alert_rule *rule = &judge->rule;
    struct watch *watch = judge->watches;
    if (rule_is_by_value(rule)) {
        size_t length;
        const char *text = journey_value_text(batch, index, rule->selection.by_index, &length);
        watch = judge_find_value(judge, text, length);
    }
    if (!watch) {
        judge->cohorts_from_second = max_ns(judge->cohorts_from_second, second + 1);
        return;
    }
    if (!rule->loss_delay_s || has_room_for_cohort(judge, &watch->window.cohorts, second))
        window_add_journey(&watch->window, rule, batch, index);
    if (!judge->active)
        watch->window.finished = 0;
}

void judge_journeys(struct judge *judge, const struct journey_batch *batch)
{
    if (!rule_selects_journeys(&judge->rule)) {
        window_note_journeys(&judge->waiting, &judge->rule, batch);
        return;
    }
    const int64_t second = batch->times_ns[0] / NS_PER_S;
    if (!enter_second(judge, second))
        return;
    for (size_t i = 0; i < batch->count; i++)
        if (window_wants(&judge->rule, batch, i))
            add_selected_journey(judge, batch, i, second);
}

/* A late interval counts in the open window: its own, or else the one in which its journeys finished. */
void judge_interval(struct judge *judge, const struct interval *interval)
{
    if (enter_second(judge, interval->second) && !rule_selects_journeys(&judge->rule)) {
        window_add(&judge->watches->window, &judge->rule, interval, &judge->waiting);
        if (!judge->active)
            judge->watches->window.finished = 0;
    }
    judge->waiting.worst.count = 0;
    memset(judge->waiting.cut_off, 0, sizeof judge->waiting.cut_off);
    if (judge->rule.loss_delay_s) {
        /* While it waits for a loss, its open window takes in several seconds' traffic. Those were not silent. */
        if (judge->active && window_shows_traffic(judge))
            judge->data_until_ns = max_ns(judge->data_until_ns, (interval->second + 1) * NS_PER_S);
        return;
    }
    judge->unjudged_ns = max_ns(judge->unjudged_ns, max_ns((interval->second + 1) * NS_PER_S, judge->now_ns));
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
        judge_drop_unlisted_watches(judge, now_ns);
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
    verdict_reset(watch); /* the finding covers the whole silence, not only its latest second */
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

/* After a restart, each subject keeps the seconds that it has. */
static void begin_cohorts(struct judge *judge, int64_t second, bool is_restored)
{
    judge->cohorts_from_second = is_restored ? min_ns(judge->cohorts_from_second, second) : second;
    for (size_t i = 0; i < judge->watch_count; i++) {
        struct cohorts *cohorts = &judge->watches[i].window.cohorts;
        cohorts_begin_at(cohorts, is_restored ? min_ns(cohorts->from_second, second) : second);
        cohorts->refused_second = is_restored ? cohorts->refused_second : 0;
    }
}

void judge_health(struct judge *judge, const struct health *health, int64_t settled_ns)
{
    bool on_path = rule_watches_path(&judge->rule);
    int64_t now_ns = on_path && settled_ns > 0 ? min_ns(settled_ns, health->time_ns) : health->time_ns;
    if (now_ns < 0 || now_ns >= TIME_LIMIT)
        return;
    now_ns = on_path ? round_down(now_ns, NS_PER_S) : now_ns;
    /* Only this tells that the clock was set back. A path's last interval may end a little after the latest event. */
    if (judge->now_ns == TIME_NONE || judge->now_ns > health->time_ns + NS_PER_S) {
        /* A rule that joins late has missed part of the second in hand. After a restart, it has its earlier ones. */
        const int64_t second = health->time_ns / NS_PER_S;
        const int64_t from_second = judge->joined_late ? second + 1 : min_ns(second - 1, now_ns / NS_PER_S);
        const bool is_restored = judge->now_ns == TIME_NONE && judge->cohorts_from_second;
        judge_start_at(judge,
                       on_path ? now_ns : max_ns(now_ns - NS_PER_S, 0)); /* a health covers the second before it */
        begin_cohorts(judge, from_second, is_restored);
    }
    if (on_path) {
        /* Nothing is settled before event time is known, which is up to 2 s after the first event. */
        now_ns -= settled_ns > 0 ? 0 : 2 * NS_PER_S;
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
