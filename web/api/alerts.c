/* Rules, alerts past and present, and silences. */
#include "analyze/alerts/alerts.h"

#include <string.h>

#include "base/memory.h"
#include "web/api/api.h"
#include "web/api/fleet.h"
#include "web/api/journey_json.h"
#include "web/api/shapes.h"

void alerts_add_keys(cJSON *alerts)
{
    for (cJSON *alert = alerts->child; alert; alert = alert->next) {
        const char *path = text_member(alert, "path");
        for (cJSON *worst = first_item(alert, "worst"); worst; worst = worst->next)
            journey_add_alert_key(worst, path ? path : "");
    }
}

void alerts_add_firing(struct web *web, cJSON *live)
{
    struct alerts *alerts = web->content.alerts;
    cJSON *unlisted = alerts ? cJSON_CreateObject() : cJSON_Parse(NONE_UNLISTED);
    cJSON *firing =
        alerts ? alerts_firing_to_json(alerts, (struct alert_choice){LISTED_VALUES}, unlisted) : cJSON_CreateArray();
    alerts_add_keys(firing);
    cJSON_AddItemToObject(live, "alerts", firing);
    cJSON_AddItemToObject(live, "unlisted_alerts", unlisted);
}

static int add_fleet_alerts(struct request *request)
{
    cJSON *live = fleet_describe_live(request->web);
    const char *trouble = text_member(member(live, "database"), "error");
    cJSON_ReplaceItemInObjectCaseSensitive(request->json, "firing", cJSON_Duplicate(member(live, "alerts"), true));
    cJSON_ReplaceItemInObjectCaseSensitive(request->json, "unlisted",
                                           cJSON_Duplicate(member(live, "unlisted_alerts"), true));
    int result = trouble ? refuse(request, MHD_HTTP_SERVICE_UNAVAILABLE, "%s", trouble) : 0;
    cJSON_Delete(live);
    return result;
}

int api_alerts(struct request *request)
{
    struct alerts *alerts = request->web->content.alerts;
    int64_t values = LISTED_VALUES, id = 0;
    if (request_integer(request, "values", 1, INT32_MAX, &values) || request_integer(request, "id", 0, INT64_MAX, &id))
        return -1;
    reply_json(request,
               alerts ? alerts_to_json(alerts, 0, (struct alert_choice){(size_t)values, (uint64_t)id})
                      : cJSON_Parse("{\"rules\":[],\"firing\":[],\"unlisted\":" NONE_UNLISTED ",\"counters\":{}}"));
    cJSON_DeleteItemFromObjectCaseSensitive(request->json, "history");
    alerts_add_keys(member(request->json, "firing"));
    return request->web->fleet ? add_fleet_alerts(request) : 0;
}

static int newest_first(const void *first, const void *second)
{
    const struct alert *a = first, *b = second;
    return a->fired_ns != b->fired_ns ? (a->fired_ns < b->fired_ns ? 1 : -1) : (a->id > b->id) - (a->id < b->id);
}

static void read_memory(struct alerts *alerts, const struct period *period, cJSON *firings)
{
    size_t count = 0;
    struct alert *list = alerts ? alerts_list(alerts, ALERT_HISTORY, &count) : NULL;
    if (count)
        qsort(list, count, sizeof *list, newest_first);
    for (size_t i = 0; i < count; i++)
        if (list[i].since_ns < period->to_ns && (alert_is_firing(&list[i]) || list[i].resolved_ns >= period->from_ns))
            cJSON_AddItemToArray(firings, alert_to_json(&list[i]));
    free(list);
}

int api_alert_history(struct request *request)
{
    static const char sql[] =
        SELECT_ALERTS " WHERE " OF_APPLIANCE " AND since_ns < $3 AND (resolved_ns IS NULL OR resolved_ns >= $2) "
                      "ORDER BY fired_ns DESC, id LIMIT $4";
    struct period period = {.to_ns = TIME_LIMIT};
    bool bounded = request_parameter(request, "from") || request_parameter(request, "to");
    int64_t limit;
    if ((bounded && period_read(request, &period)) || limit_read(request, &limit))
        return -1;
    struct digits from = digits_of(period.from_ns), to = digits_of(period.to_ns), rows = digits_of(limit + 1);
    const char *parameters[] = {from.text, to.text, rows.text};
    cJSON *firings = cJSON_CreateArray();
    int result = database_items(request, sql, parameters, COUNT_OF(parameters), firings);
    if (result == DATABASE_AWAY)
        read_memory(request->web->content.alerts, &period, firings);
    alerts_add_keys(firings);
    return reply_list(request, "firings", firings, limit, result);
}

int api_silences(struct request *request)
{
    struct silences *silences = request->web->content.silences;
    cJSON_AddItemToObject(request->json, "silences",
                          silences ? silences_to_json(silences, clock_utc_ns()) : cJSON_CreateArray());
    return 0;
}

int api_add_silence(struct request *request)
{
    const struct web_content *content = &request->web->content;
    const cJSON *body = request_json(request);
    if (!body)
        return -1;
    if (!content->silences || !content->alerts)
        return refuse(request, MHD_HTTP_CONFLICT,
                      "this appliance tells nobody of alerts, so there is nothing to silence");
    struct error err;
    const char *author = request->caller.name[0] ? request->caller.name : NULL;
    cJSON *silence = silences_add(content->silences, body, author, clock_utc_ns(), &err);
    if (!silence)
        return refuse(request, MHD_HTTP_BAD_REQUEST, "%s", err.text);
    alerts_apply_silences(content->alerts);
    request->status = MHD_HTTP_CREATED;
    reply_json(request, silence);
    return 0;
}

int api_end_silence(struct request *request)
{
    const struct web_content *content = &request->web->content;
    if (!content->silences || !content->alerts || !silences_remove(content->silences, request->argument))
        return refuse(request, MHD_HTTP_NOT_FOUND, "there is no such silence; it may have ended");
    alerts_apply_silences(content->alerts);
    return api_silences(request);
}
