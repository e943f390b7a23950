#include "web/report/figures.h"

#include <string.h>

#include "base/json.h"
#include "base/period_text.h"
#include "web/report/path_report.h"

#define MINUTE_NS (60 * NS_PER_S)
#define HOUR_NS (60 * MINUTE_NS)
#define DAY_NS (24 * HOUR_NS)

enum { REPORT_VERSION = 1 };

int64_t report_start_of_day(int64_t time_ns, const struct zone *zone)
{
    int64_t from_ns = 0, to_ns;
    period_text_read(&(struct period_text){"00:00", NULL, zone, time_ns}, &from_ns, &to_ns, &(struct error){0});
    return from_ns;
}

int report_read_day(const char *day, struct report_request *request, struct error *err)
{
    const bool is_yesterday = strcmp(day, "yesterday") == 0, is_named = is_yesterday || strcmp(day, "today") == 0;
    const int64_t today_ns = report_start_of_day(clock_utc_ns(), request->zone);
    struct short_text date = format_local_instant(today_ns - is_yesterday, request->zone);
    date.text[DATE_BYTES] = '\0';
    const char *text = is_named ? date.text : day;
    if (strlen(text) != DATE_BYTES || text[4] != '-' ||
        period_text_read(&(struct period_text){text, text, request->zone}, &request->from_ns, &request->to_ns, err))
        return error_set(err, "must be today, yesterday, or a date such as 2026-05-28, not '%.64s'", day);
    return 0;
}

/* NOLINTNEXTLINE(misc-no-recursion): cJSON limits the depth. */
static void keep_digits(cJSON *item)
{
    if (cJSON_IsNumber(item))
        item->type = cJSON_Raw;
    for (cJSON *child = item->child; child; child = child->next)
        keep_digits(child);
}

cJSON *gather_part(struct gathering *gathering, enum report_part part)
{
    cJSON *json = NULL;
    if (gathering->outcome == QUERY_DONE)
        gathering->outcome = store_read_report_part(gathering->store, part, &gathering->scope, &json, gathering->err);
    if (!json)
        return cJSON_CreateObject();
    keep_digits(json);
    return json;
}

bool gathering_includes(const struct gathering *gathering, const char *appliance)
{
    return !gathering->scope.appliance || strcmp(gathering->scope.appliance, appliance) == 0;
}

/* The finest histograms that retention has left there. */
static int64_t finest_ns(const struct gathering *gathering, int64_t time_ns)
{
    return time_ns < figure_number(gathering->database, "minutes_from")   ? HOUR_NS
           : time_ns < figure_number(gathering->database, "seconds_from") ? MINUTE_NS
                                                                          : NS_PER_S;
}

/* What has not happened yet, or is still on its way to the database, is no blind time. */
static int64_t present_of(const struct gathering *gathering)
{
    int64_t present_ns = clock_utc_ns(), settled_ns = INT64_MAX;
    EACH_FIGURE(appliance, gathering->database, "appliances") {
        if (!gathering_includes(gathering, figure_text(appliance, "name")))
            continue;
        present_ns = max_ns(present_ns, figure_number(appliance, "last"));
        settled_ns = min_ns(settled_ns, figure_number(appliance, "settled") ?: INT64_MAX);
    }
    return min_ns(present_ns, settled_ns) / NS_PER_S * NS_PER_S;
}

static void choose_period(struct gathering *gathering, cJSON *json)
{
    struct report_scope *scope = &gathering->scope;
    const int64_t present_ns = present_of(gathering), asked_to_ns = scope->to_ns;
    const int64_t first_ns = finest_ns(gathering, scope->from_ns), last_ns = finest_ns(gathering, scope->to_ns - 1);
    if (gathering->outcome == QUERY_DONE && scope->from_ns >= present_ns) {
        gathering->outcome = QUERY_UNANSWERABLE;
        error_set(gathering->err, "the period has not begun: results have come as far as %s",
                  format_instant(present_ns).text);
    }
    scope->from_ns = scope->from_ns / first_ns * first_ns;
    scope->to_ns = min_ns((scope->to_ns + last_ns - 1) / last_ns * last_ns, present_ns);
    json_add_instant(json, "from", scope->from_ns);
    json_add_instant(json, "to", scope->to_ns);
    json_add_integer(json, "length_ns", scope->to_ns - scope->from_ns);
    cJSON_AddBoolToObject(json, "unfinished", asked_to_ns > present_ns && asked_to_ns < TIME_LIMIT);
    json_add_instant(json, "details_from",
                     first_ns > NS_PER_S ? figure_number(gathering->database, "seconds_from") : TIME_NONE);
}

/* By how much was seen, so that a short capture has seconds even in the report of its day. */
static int64_t choose_step(const struct gathering *gathering, const cJSON *blind)
{
    const int64_t first_ns = figure_number(blind, "first_seen"), seen_ns = figure_number(blind, "last_seen") - first_ns;
    const int64_t step_ns = seen_ns <= 15 * MINUTE_NS ? NS_PER_S
                            : seen_ns <= 2 * DAY_NS   ? MINUTE_NS
                            : seen_ns <= 62 * DAY_NS  ? HOUR_NS
                                                      : DAY_NS;
    return max_ns(step_ns, finest_ns(gathering, max_ns(first_ns, gathering->scope.from_ns)));
}

static bool has_named(const cJSON *parent, const char *list, const char *key, const char *name)
{
    EACH_FIGURE(item, parent, list)
        if (strcmp(key ? figure_text(item, key) : item->valuestring, name) == 0)
            return true;
    return false;
}

static void add_scope(const struct gathering *gathering, cJSON *report)
{
    cJSON *appliances = cJSON_AddArrayToObject(report, "appliances");
    EACH_FIGURE(appliance, gathering->database, "appliances")
        if (gathering_includes(gathering, figure_text(appliance, "name")) &&
            figure_number(appliance, "first") < gathering->scope.to_ns)
            json_add_text(appliances, NULL, figure_text(appliance, "name"));
}

static void add_other_paths(const struct gathering *gathering, cJSON *report)
{
    cJSON *others = cJSON_AddArrayToObject(report, "other_paths");
    EACH_FIGURE(path, gathering->database, "paths") {
        const char *name = figure_text(path, "name");
        if (gathering_includes(gathering, figure_text(path, "appliance")) &&
            figure_number(path, "first") < gathering->scope.to_ns &&
            figure_number(path, "last") >= max_ns(gathering->scope.from_ns, 1) &&
            !has_named(report, "paths", "name", name) && !has_named(report, "other_paths", NULL, name))
            json_add_text(others, NULL, name);
    }
}

static void add_feeds(struct gathering *gathering, const struct stream_list *streams, cJSON *report)
{
    cJSON *feeds = gather_part(gathering, REPORT_FEEDS), *silent = cJSON_AddArrayToObject(feeds, "silent_streams");
    for (size_t i = 0; i < streams->count; i++)
        if (!has_named(feeds, "streams", "stream", streams->items[i].name))
            json_add_text(silent, NULL, streams->items[i].name);
    cJSON_AddItemToObject(report, "feeds", feeds);
}

static void count_verdicts(const cJSON *report, cJSON *counts)
{
    static const char *const verdicts[] = {"met", "missed", "uncertain", "too_few", "no_data"};
    uint64_t total = 0;
    for (size_t i = 0; i < COUNT_OF(verdicts); i++) {
        uint64_t count = 0;
        EACH_FIGURE(path, report, "paths")
            EACH_FIGURE(objective, path, "objectives")
                count += strcmp(figure_text(objective, "verdict"), verdicts[i]) == 0;
        json_add_count(counts, verdicts[i], count);
        total += count;
    }
    json_add_count(counts, "total", total);
}

enum query_outcome report_gather(struct store *store, const struct report_request *request, cJSON **report,
                                 struct error *err)
{
    struct gathering gathering = {store,
                                  {request->appliance, request->from_ns, request->to_ns, request->rows,
                                   request->clock_limit_ns, .limit_ns = request->query_limit_ns},
                                  .err = err};
    gathering.database = gather_part(&gathering, REPORT_DATABASE);
    cJSON *json = cJSON_CreateObject();
    json_add_integer(json, "version", REPORT_VERSION);
    cJSON *period = json_add_object(json, "period"), *verdicts = json_add_object(json, "objectives");
    choose_period(&gathering, period);
    add_scope(&gathering, json);
    cJSON_AddItemToObject(json, "blind", gather_part(&gathering, REPORT_BLIND));
    json_add_integer(period, "step_ns", gathering.scope.step_ns = choose_step(&gathering, figure(json, "blind")));
    cJSON *paths = cJSON_AddArrayToObject(json, "paths");
    for (size_t i = 0; i < request->paths->count; i++)
        path_report_add(&gathering, &request->paths->items[i], paths);
    count_verdicts(json, verdicts);
    add_other_paths(&gathering, json);
    add_feeds(&gathering, request->streams, json);
    cJSON_AddItemToObject(json, "alerts", gather_part(&gathering, REPORT_ALERTS));
    cJSON_AddItemToObject(json, "clocks", gather_part(&gathering, REPORT_CLOCKS));
    cJSON_Delete(gathering.database);
    *report = gathering.outcome == QUERY_DONE ? json : NULL;
    if (!*report)
        cJSON_Delete(json);
    return gathering.outcome;
}
