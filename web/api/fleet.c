#include "web/api/fleet.h"

#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "web/api/api.h"
#include "web/api/database.h"
#include "web/api/live.h"
#include "web/api/shapes.h"

#define SURVEY_NS (30 * NS_PER_S) /* for one query; the watchdog of hopstitch-hub.service must allow several */

struct fleet {
    pthread_mutex_t lock;
    struct fleet_status status;
    cJSON *live;
};

struct fleet *fleet_create(void)
{
    struct fleet *fleet = must_calloc(1, sizeof *fleet);
    pthread_mutex_init(&fleet->lock, NULL);
    return fleet;
}

void fleet_free(struct fleet *fleet)
{
    if (!fleet)
        return;
    pthread_mutex_destroy(&fleet->lock);
    cJSON_Delete(fleet->live);
    free(fleet);
}

struct fleet_status fleet_status(const struct web *web)
{
    pthread_mutex_lock(&web->fleet->lock);
    struct fleet_status status = web->fleet->status;
    pthread_mutex_unlock(&web->fleet->lock);
    return status;
}

cJSON *fleet_describe_live(const struct web *web)
{
    pthread_mutex_lock(&web->fleet->lock);
    cJSON *live = cJSON_Duplicate(web->fleet->live, true);
    pthread_mutex_unlock(&web->fleet->lock);
    return live;
}

/* The one JSON value that a query gives, or NULL. */
static cJSON *read_json(const struct web *web, const struct query *query, struct error *err)
{
    PGresult *rows;
    if (web->content.show_life)
        web->content.show_life();
    if (store_query(web->content.store, query, &rows, err) != QUERY_DONE)
        return NULL;
    cJSON *json = database_json(rows, 0);
    PQclear(rows);
    return json;
}

/* A clock that was ahead for a while has left seconds that are still to come. */
static int64_t last_stored_ns(const struct web *web, const struct store_status *store)
{
    const int64_t now_ns = clock_utc_ns() / NS_PER_S * NS_PER_S;
    if (store->last_ns == TIME_NONE)
        return web->started_ns / NS_PER_S * NS_PER_S;
    return store->first_ns > now_ns ? store->last_ns : min_ns(store->last_ns, now_ns);
}

/* Moves the shards to `live`. */
static int read_shards(const struct web *web, struct fleet_status *status, cJSON *live)
{
    static const char sql[] =
        "SELECT json_build_object('shards', coalesce(json_agg(json_build_object('name', (shard).name, "
        "'up', problem IS NULL, 'problem', hopstitch_private.trouble(shard, report, problem), "
        "'appliances', (shard).appliances, 'silent', coalesce((report).silent, '{}'))), '[]'), "
        "'down', CASE WHEN count(*) = 0 THEN 'this hub has no shards' "
        "ELSE string_agg('shard ' || (shard).name || ' is down: ' || problem, '; ') END, "
        "'first', to_ns(min((report).first_time))::text, 'last', to_ns(max((report).last_time))::text, "
        "'settled', min((report).settled_ns)::text, 'seconds_from', to_ns(max((report).seconds_from))::text, "
        "'minutes_from', to_ns(max((report).minutes_from))::text) FROM hopstitch_private.reports()";
    struct store_status *store = &status->store;
    cJSON *survey = read_json(web, &(struct query){.sql = sql, .limit_ns = SURVEY_NS}, &store->error);
    store->first_ns = instant_member(survey, "first");
    store->last_ns = instant_member(survey, "last");
    store->seconds_from_ns = instant_member(survey, "seconds_from");
    store->minutes_from_ns = instant_member(survey, "minutes_from");
    status->end_ns = instant_member(survey, "settled");
    if (status->end_ns == TIME_NONE)
        status->end_ns = last_stored_ns(web, store) + NS_PER_S;
    cJSON_AddItemToObject(live, "shards",
                          survey ? cJSON_DetachItemFromObjectCaseSensitive(survey, "shards") : cJSON_CreateArray());
    int result = !survey                       ? -1
                 : text_member(survey, "down") ? error_set(&store->error, "%s", text_member(survey, "down"))
                                               : 0;
    cJSON_Delete(survey);
    return result;
}

static int add_path(const struct web *web, const struct scope *scope, cJSON *paths, struct error *err)
{
    static const char sql[] = "SELECT coalesce(json_object_agg(status, count), '{}') "
                              "FROM count_journeys($1, to_time($2), to_time($3)) WHERE status IS NOT NULL";
    struct digits from = digits_of(scope->period.from_ns), to = digits_of(scope->period.to_ns);
    const char *parameters[] = {scope->path->name, from.text, to.text};
    cJSON *counts = read_json(web, &(struct query){sql, COUNT_OF(parameters), parameters, SURVEY_NS}, err);
    if (!counts)
        return -1;
    cJSON *json = json_add_object(paths, NULL);
    cJSON_AddArrayToObject(json, "matches");
    json_add_text(json, "name", scope->path->name);
    cJSON *journeys = json_add_object(json, "journeys");
    for (int status = 0; status < STATUSES; status++)
        json_add_integer(journeys, journey_status_name(status), integer_member(counts, journey_status_name(status)));
    cJSON_Delete(counts);
    return stored_describe_hops(web, scope, SURVEY_NS, json, err);
}

static int add_figures(const struct web *web, const struct period *window, cJSON *live, struct error *err)
{
    static const char alerts_sql[] =
        "WITH firing AS MATERIALIZED (SELECT * FROM hopstitch.alerts WHERE resolved_ns IS NULL "
        "AND appliance IN (SELECT appliance FROM runs WHERE mode = 'live' AND ended IS NULL AND NOT crashed)), "
        "ranked AS (SELECT *, dimension IS NULL OR row_number() OVER (PARTITION BY name "
        "ORDER BY silenced, peak_value DESC, subject) <= $1::int AS listed FROM firing), "
        "alerts AS (SELECT * FROM ranked WHERE listed) "
        "SELECT json_build_object('alerts', (SELECT coalesce(json_agg(alert), '[]') FROM (" SELECT_ALERTS
        " ORDER BY fired_ns) AS shown(alert)), 'unlisted', json_build_object('unsilenced', "
        "count(*) FILTER (WHERE NOT silenced), 'silenced', count(*) FILTER (WHERE silenced))) "
        "FROM ranked WHERE NOT listed";
    static const char paths_sql[] = "SELECT coalesce(json_object_agg(path, true), '{}') FROM paths";
    const struct digits most = digits_of(LISTED_VALUES);
    const struct query query = {
        .sql = alerts_sql, .parameters = (const char *[]){most.text}, .parameter_count = 1, .limit_ns = SURVEY_NS};
    cJSON *firing = read_json(web, &query, err);
    if (!firing)
        return -1;
    cJSON *alerts = cJSON_DetachItemFromObjectCaseSensitive(firing, "alerts");
    cJSON_ReplaceItemInObjectCaseSensitive(live, "unlisted_alerts",
                                           cJSON_DetachItemFromObjectCaseSensitive(firing, "unlisted"));
    cJSON_Delete(firing);
    alerts_add_keys(alerts);
    cJSON_ReplaceItemInObjectCaseSensitive(live, "alerts", alerts);
    cJSON *stored = read_json(web, &(struct query){.sql = paths_sql, .limit_ns = SURVEY_NS}, err);
    cJSON *paths = cJSON_CreateArray();
    int failed = !stored;
    for (size_t i = 0; i < web->content.paths->count && !failed; i++) {
        struct scope scope = {.path = &web->content.paths->items[i], .path_index = i, .period = *window};
        failed = member(stored, scope.path->name) && add_path(web, &scope, paths, err);
    }
    cJSON_Delete(stored);
    cJSON_ReplaceItemInObjectCaseSensitive(live, "paths", paths);
    if (failed)
        cJSON_ReplaceItemInObjectCaseSensitive(live, "paths", cJSON_CreateArray());
    return failed ? -1 : 0;
}

static void add_status(cJSON *live, const struct fleet_status *status, const struct period *window)
{
    const struct store_status *store = &status->store;
    json_add_instant(live, "time", status->end_ns);
    json_add_instant(live, "end", status->end_ns);
    json_add_text(live, "state", "live");
    json_add_integer(live, "window_ns", window->to_ns - window->from_ns);
    cJSON *database = json_add_object(live, "database");
    cJSON_AddBoolToObject(database, "up", store->up);
    json_add_text(database, "error", store->up ? NULL : store->error.text);
    live_add_span(live, store->first_ns, store->last_ns, status->end_ns);
}

void web_survey_shards(struct web *web)
{
    struct fleet *fleet = web->fleet;
    struct fleet_status status = {0};
    cJSON *live = cJSON_Parse("{\"paths\": [], \"alerts\": [], \"unlisted_alerts\": " NONE_UNLISTED ", "
                              "\"streams\": [], \"clocks\": [], \"capture\": null, \"config\": null}");
    int failed = read_shards(web, &status, live);
    int64_t began_ns = min_ns(status.store.first_ns, status.end_ns - NS_PER_S);
    struct period window = {max_ns(status.end_ns - LIVE_SECONDS * NS_PER_S, began_ns), status.end_ns};
    status.store.up = !failed && add_figures(web, &window, live, &status.store.error) == 0;
    add_status(live, &status, &window);
    if (!status.store.up && strcmp(status.store.error.text, fleet->status.store.error.text) != 0)
        log_warning("%s", status.store.error.text);
    pthread_mutex_lock(&fleet->lock);
    cJSON_Delete(fleet->live);
    fleet->live = live;
    fleet->status = status;
    pthread_mutex_unlock(&fleet->lock);
}
