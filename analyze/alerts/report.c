#include "analyze/alerts/report.h"

#include <inttypes.h>
#include <string.h>

#include "base/json.h"
#include "base/memory.h"

/* A rule is in the last of these that any of its subjects is in. */
enum state { STATE_OK, STATE_INACTIVE, STATE_PENDING, STATE_NO_DATA, STATE_FIRING };

static const char *const state_names[] = {"ok", "inactive", "pending", "no_data", "firing"};

static enum state idle_state(const struct judge *judge)
{
    return judge->active || judge->now_ns == TIME_NONE ? STATE_OK : STATE_INACTIVE;
}

static enum state watch_state(const struct judge *judge, const struct watch *watch)
{
    if (watch->alert)
        return STATE_FIRING;
    if (judge->no_data)
        return STATE_NO_DATA;
    return watch->since_ns != TIME_NONE ? STATE_PENDING : idle_state(judge);
}

static enum state rule_state(const struct judge *judge)
{
    enum state state = judge->no_data ? STATE_NO_DATA : idle_state(judge);
    for (size_t i = 0; i < judge->watch_count; i++)
        if (watch_state(judge, &judge->watches[i]) > state)
            state = watch_state(judge, &judge->watches[i]);
    return state;
}

static void add_watch(cJSON *array, const struct judge *judge, const struct watch *watch)
{
    const struct alert *alert = watch->alert ? watch->alert : judge->no_data;
    cJSON *json = json_add_object(array, NULL);
    json_add_text(json, "subject", watch->subject);
    json_add_text(json, "state", state_names[watch_state(judge, watch)]);
    alert_add_value(json, "value", watch->has_value ? judge->rule.unit : UNIT_NONE, watch->value);
    json_add_instant(json, "since_ns", alert ? alert->since_ns : watch->since_ns);
    cJSON_AddBoolToObject(json, "silenced",
                          register_is_silenced(judge->book, judge->rule.name, watch->subject, judge->rule.path));
}

static int most_troubled_first(const void *first, const void *second, void *judge)
{
    const struct watch *a = *(struct watch *const *)first, *b = *(struct watch *const *)second;
    const int64_t of_a = a->has_value ? a->value : INT64_MIN, of_b = b->has_value ? b->value : INT64_MIN;
    return (int)watch_state(judge, b) - (int)watch_state(judge, a) ?: (of_a < of_b) - (of_a > of_b) ?: strcmp(a->subject, b->subject);
}

static void add_watches(cJSON *json, const struct judge *judge, size_t most_values)
{
    const bool is_by_value = rule_is_by_value(&judge->rule);
    const struct watch **watches = must_calloc(judge->watch_count + 1, sizeof(struct watch *));
    size_t firing = 0;
    for (size_t i = 0; i < judge->watch_count; i++) {
        watches[i] = &judge->watches[i];
        firing += watches[i]->alert != NULL;
    }
    if (is_by_value)
        qsort_r(watches, judge->watch_count, sizeof(struct watch *), most_troubled_first, (void *)judge);
    json_add_count(json, "subject_count", judge->watch_count);
    json_add_count(json, "firing_count", firing);
    json_add_count(json, "unwatched", judge->unwatched);
    cJSON *subjects = cJSON_AddArrayToObject(json, "subjects");
    for (size_t i = 0; i < judge->watch_count && (!is_by_value || i < most_values); i++)
        add_watch(subjects, judge, watches[i]);
    free(watches);
}

static void add_rule(cJSON *array, const struct judge *judge, size_t most_values)
{
    const struct alert_rule *rule = &judge->rule;
    enum alert_unit limit_unit = rule->metric == METRIC_STALE ? UNIT_NONE : rule->unit; /* each stream has its own */
    cJSON *json = json_add_object(array, NULL);
    json_add_text(json, "name", rule->name);
    alert_add_text(json, "description", rule->description);
    json_add_text(json, "severity", alert_severity_name(rule->severity));
    json_add_text(json, "metric", rule->metric_name);
    alert_add_text(json, "path", rule->path);
    alert_add_text(json, "by", rule->selection.by);
    alert_add_text(json, "where", rule->selection.where_text);
    alert_add_text(json, "from_step", rule->from_step);
    alert_add_text(json, "to_step", rule->to_step);
    json_add_text(json, "unit", alert_unit_name(rule->unit));
    alert_add_value(json, "above", limit_unit, rule->above);
    alert_add_value(json, "clear", limit_unit, rule->clear);
    alert_add_value(json, "window_ns", rule->window_ns ? UNIT_NS : UNIT_NONE, rule->window_ns);
    json_add_integer(json, "for_ns", rule->for_ns);
    json_add_text(json, "state", state_names[rule_state(judge)]);
    json_add_count(json, "fired", judge->fired);
    json_add_count(json, "judged", judge->judged);
    add_watches(json, judge, most_values);
}

cJSON *report_to_json(struct judge *const *judges, size_t count, const struct alert_register *book, size_t history,
                      struct alert_choice choice)
{
    cJSON *json = cJSON_CreateObject();
    cJSON *rules = cJSON_AddArrayToObject(json, "rules");
    for (size_t i = 0; i < count; i++)
        add_rule(rules, judges[i], choice.values);

    cJSON_AddItemToObject(json, "firing", register_describe_firing(book, choice, json_add_object(json, "unlisted")));
    cJSON *resolved = cJSON_AddArrayToObject(json, "history");
    for (size_t i = 1; i <= history && i <= book->counters.resolved - book->counters.forgotten; i++)
        cJSON_AddItemToArray(resolved, alert_to_json(&book->history[(book->counters.resolved - i) % ALERT_HISTORY]));

    cJSON *counters = json_add_object(json, "counters");
    struct counter_set set = alert_counter_set();
    for (size_t i = 0; i < set.count; i++)
        json_add_count(counters, set.names[i].name, counter_value(&book->counters, i));
    return json;
}

static void write_verdict(const struct judge *judge, int width, struct buffer *out)
{
    buffer_printf(out, "  %-*s  ", width, judge->rule.name);
    if (judge->fired == 1)
        buffer_printf(out, "FIRED once\n");
    else if (judge->fired)
        buffer_printf(out, "FIRED %" PRIu64 " times\n", judge->fired);
    else
        buffer_printf(out, "%s\n", judge->judged ? "ok" : "had nothing to judge");
    if (judge->unwatched && rule_is_by_value(&judge->rule))
        buffer_printf(out, "  %-*s  but %" PRIu64 " journeys were not judged: it had too many values\n", width, "",
                      judge->unwatched);
}

static void write_journey(const struct worst_journey *journey, struct buffer *out)
{
    buffer_printf(out, "    %s  %12s  ", format_instant(journey->start_ns).text,
                  journey->latency_ns == TIME_NONE ? "lost" : format_duration(journey->latency_ns).text);
    text_append_printable(out, journey->id, journey->id_length);
    if (journey->reason != REASON_NONE)
        buffer_printf(out, "  (%s)", journey_reason_name(journey->reason));
    buffer_printf(out, "\n");
}

static void write_alert(const struct alert *alert, struct buffer *out)
{
    buffer_printf(out, "\n  %s  %s: ", format_instant(alert->fired_ns).text, alert->name);
    text_append_printable(out, alert->summary, strlen(alert->summary));
    if (alert_is_firing(alert))
        buffer_printf(out, "\n    still firing at the end");
    else
        buffer_printf(out, "\n    ended after %s (%s)", format_duration(alert->resolved_ns - alert->fired_ns).text,
                      alert_cause_name(alert->cause));
    if (alert->unit != UNIT_NONE && alert->peak_value != alert->fired_value)
        buffer_printf(out, "; peak %s", alert_format_value(alert->unit, alert->peak_value).text);
    buffer_printf(out, "%s\n", alert->worst.count ? "; worst journeys:" : "");
    for (size_t i = 0; i < alert->worst.count; i++)
        write_journey(&alert->worst.items[i], out);
}

static int compare_firing_times(const void *first, const void *second)
{
    const struct alert *a = first, *b = second;
    if (a->fired_ns != b->fired_ns)
        return a->fired_ns < b->fired_ns ? -1 : 1;
    return strcmp(a->name, b->name) != 0 ? strcmp(a->name, b->name) : strcmp(a->subject, b->subject);
}

void report_to_text(struct judge *const *judges, size_t count, const struct alert_register *book, struct buffer *out)
{
    if (!count)
        return;
    size_t width = 0;
    for (size_t i = 0; i < count; i++)
        width = strlen(judges[i]->rule.name) > width ? strlen(judges[i]->rule.name) : width;
    buffer_printf(out, "Alerts\n");
    for (size_t i = 0; i < count; i++)
        write_verdict(judges[i], (int)width, out);
    if (book->counters.forgotten)
        buffer_printf(out, "\n  The earliest %" PRIu64 " alerts are left out.\n", book->counters.forgotten);
    size_t listed;
    struct alert *list = register_list(book, ALERT_HISTORY, &listed);
    qsort(list, listed, sizeof *list, compare_firing_times);
    for (size_t i = 0; i < listed; i++)
        write_alert(&list[i], out);
    free(list);
}
