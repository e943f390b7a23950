#include "web/api/live.h"

#include <string.h>

#include "web/api/api.h"
#include "web/api/database.h"
#include "web/api/fleet.h"
#include "web/api/shapes.h"

#define STALLED_NS (10 * NS_PER_S)

static struct period live_period(const struct glance *glance)
{
    if (glance->settled_ns < 0)
        return (struct period){0};
    int64_t to_ns = min_ns(glance->settled_ns, TIME_LIMIT) / NS_PER_S * NS_PER_S;
    int64_t began_ns = glance->first_ns == TIME_NONE ? glance->began_ns : min_ns(glance->began_ns, glance->first_ns);
    began_ns = glance->stepped_ns == TIME_NONE ? max_ns(began_ns, 0) : glance->stepped_ns;
    return (struct period){max_ns(to_ns - LIVE_SECONDS * NS_PER_S, min_ns(began_ns / NS_PER_S * NS_PER_S, to_ns)),
                           to_ns};
}

/* A path gives a second before the next report says so, and may be ahead of the slowest path. */
static struct period moved_up(struct period period, const struct glance *glance, const struct loan *loan)
{
    for (size_t i = 0; i < loan->count; i++) {
        const struct record *record = loan->records[i];
        if (record->clock_steps == glance->clock_steps && !((const struct interval *)record->payload)->is_cut_short)
            period.to_ns = max_ns(period.to_ns, record->end_ns + 1);
    }
    period.from_ns = max_ns(period.from_ns, period.to_ns - LIVE_SECONDS * NS_PER_S);
    return period;
}

struct live_window live_window_read(struct web *web, const struct glance *glance, size_t path_index)
{
    struct period period = live_period(glance);
    struct loan loan = shelf_borrow(recent_shelf(web->recent, SHELF_INTERVALS), path_index, period.from_ns,
                                    period.to_ns + LIVE_SECONDS * NS_PER_S);
    period = moved_up(period, glance, &loan);
    struct live_window window = {.duration_ns = period.to_ns - period.from_ns};
    for (size_t i = 0; i < loan.count; i++) {
        /* Late journeys count when they come, or one that takes longer than the window would never show. */
        const int64_t came_ns = loan.records[i]->end_ns;
        if (came_ns < period.from_ns || came_ns >= period.to_ns || loan.records[i]->clock_steps != glance->clock_steps)
            continue;
        const struct interval *interval = (const struct interval *)loan.records[i]->payload;
        for (size_t status = 0; status < STATUSES; status++)
            window.statuses[status] += interval->statuses[status];
        for (const struct interval_hop *hop = interval->hops; hop < interval->hops + interval->hop_count; hop++)
            tally_add(&window.hops[hop->hop], &hop->histogram, hop->coarse, hop->error_ns);
    }
    loan_return(&loan);
    return window;
}

void live_window_free(struct live_window *window)
{
    for (size_t hop = 0; hop < MAX_STEPS; hop++)
        tally_free(&window->hops[hop]);
}

static int64_t window_ns(const struct web *web, const struct glance *glance)
{
    if (web->content.replay)
        return glance->first_ns == TIME_NONE ? 0 : glance->last_ns + NS_PER_S - glance->first_ns;
    struct period period = live_period(glance);
    return period.to_ns - period.from_ns;
}

static void add_path(cJSON *paths, struct web *web, const struct glance *glance, size_t index)
{
    const struct path_settings *path = &web->content.paths->items[index];
    const struct path_health *whole = &glance->health.paths[index];
    bool replay = web->content.replay;
    struct live_window window = replay ? (struct live_window){0} : live_window_read(web, glance, index);
    struct hop_figures figures[MAX_STEPS];
    for (size_t hop = 0; hop < path->step_count; hop++) {
        const struct hop_totals *totals = &glance->totals[index][hop];
        double mean_ns = totals->count ? totals->sum_ns / (double)totals->count : 0;
        figures[hop] = replay ? (struct hop_figures){whole->hops[hop], mean_ns} : hop_figures_of(&window.hops[hop]);
    }
    cJSON *json = json_add_object(paths, NULL);
    json_add_text(json, "name", path->name);
    cJSON *journeys = json_add_object(json, "journeys");
    for (int status = 0; status < STATUSES; status++)
        json_add_count(journeys, journey_status_name(status), (replay ? whole->statuses : window.statuses)[status]);
    add_hops(json, path, figures, replay ? window_ns(web, glance) : window.duration_ns);
    cJSON *matches = cJSON_AddArrayToObject(json, "matches");
    for (size_t step = 0; step < path->step_count; step++) {
        if (!step_is_inferred(&path->steps[step]))
            continue;
        cJSON *item = json_add_object(matches, NULL);
        json_add_text(item, "step", path->steps[step].name);
        step_matches_to_json(item, &path->steps[step], &whole->steps[step]);
    }
    live_window_free(&window);
}

static double rate(const struct web *web, const struct glance *glance, double lately, uint64_t count)
{
    int64_t duration_ns = window_ns(web, glance);
    return web->content.replay && duration_ns ? (double)count * NS_PER_S / (double)duration_ns : lately;
}

static void add_streams(cJSON *live, const struct web *web, const struct glance *glance)
{
    cJSON *streams = cJSON_AddArrayToObject(live, "streams");
    for (size_t i = 0; i < web->content.streams->count; i++) {
        const struct stream_health *stream = &glance->health.streams[i];
        cJSON *json = json_add_object(streams, NULL);
        json_add_text(json, "name", web->content.streams->items[i].name);
        json_add_count(json, "messages", stream->feed.messages);
        cJSON_AddNumberToObject(json, "rate", rate(web, glance, glance->message_rates[i], stream->feed.messages));
        json_add_count(json, "gaps", stream->feed.gaps);
        json_add_count(json, "missing", stream->feed.missing);
        cJSON_AddBoolToObject(json, "stale", stream->stale);
        json_add_count(json, "stale_channels", channels_of_stream(&glance->health, i).stale);
    }
}

static void add_capture(cJSON *live, const struct web *web, const struct glance *glance, uint64_t dropped)
{
    const struct health *health = &glance->health;
    dropped += health->packets.shed_packets;
    for (size_t i = 0; i < health->source_count; i++)
        dropped += health->sources[i].counters.dropped;
    for (size_t i = 0; i < web->content.streams->count; i++)
        dropped += health->streams[i].feed.shed;
    for (size_t i = 0; i < web->content.paths->count; i++)
        dropped += health->paths[i].counters.evicted;
    cJSON *capture = json_add_object(live, "capture");
    json_add_count(capture, "packets", health->packets.received);
    cJSON_AddNumberToObject(capture, "rate", rate(web, glance, glance->packet_rate, health->packets.received));
    json_add_count(capture, "dropped", dropped);
}

void live_add_span(cJSON *live, int64_t first_ns, int64_t last_ns, int64_t end_ns)
{
    if (first_ns == TIME_NONE || first_ns >= end_ns) {
        cJSON_AddNullToObject(live, "span");
        return;
    }
    cJSON *span = json_add_object(live, "span");
    json_add_instant(span, "from", first_ns);
    json_add_instant(span, "to", min_ns(last_ns + NS_PER_S, end_ns));
}

/* A replay is about its own capture, whatever else the database holds. */
static void add_span(cJSON *live, const struct web *web, const struct glance *glance, const struct store_status *store)
{
    int64_t first_ns = glance->first_ns, last_ns = glance->last_ns;
    if (!web->content.replay && store->first_ns != TIME_NONE) {
        first_ns = first_ns == TIME_NONE ? store->first_ns : min_ns(first_ns, store->first_ns);
        last_ns = max_ns(last_ns, store->last_ns);
    }
    live_add_span(live, first_ns, last_ns, end_of_data_ns(web, glance));
}

static void add_config_status(cJSON *live, struct web *web)
{
    const struct config_status status = web_config_status(web);
    cJSON *config = json_add_object(live, "config");
    json_add_count(config, "reloads", status.reloads);
    json_add_instant(config, "refused", status.refused_ns ?: TIME_NONE);
    json_add_text(config, "error", status.refused_ns ? status.refusal.text : NULL);
    cJSON *keys = cJSON_AddArrayToObject(config, "needs_restart");
    for (const char *key = status.restart_keys, *end; (end = strchr(key, ' ')); key = end + 1)
        json_add_bytes(keys, NULL, key, end - key);
}

cJSON *live_describe(struct web *web)
{
    if (web->fleet)
        return fleet_describe_live(web);
    /* Before the glance, so that `replayed` comes only with the final figures. */
    const char *state = !web->content.replay ? "live" : web->replay_ended ? "replayed" : "replaying";
    struct record *record = recent_glance(web->recent);
    const struct glance *glance = (const struct glance *)record->payload;
    struct store_status store = database_status(web);
    cJSON *live = cJSON_CreateObject();
    json_add_instant(live, "time", web->content.replay ? glance->health.time_ns : present_ns(glance));
    add_span(live, web, glance, &store);
    json_add_instant(live, "end", end_of_data_ns(web, glance));
    json_add_text(live, "state", state);
    json_add_integer(live, "window_ns", window_ns(web, glance));
    cJSON_AddNullToObject(live, "shards");
    add_config_status(live, web);
    cJSON *database = json_add_object(live, "database"), *paths = cJSON_AddArrayToObject(live, "paths");
    cJSON_AddBoolToObject(database, "up", store.up);
    json_add_text(database, "error", store.up ? NULL : store.error.text);
    for (size_t i = 0; i < web->content.paths->count; i++)
        add_path(paths, web, glance, i);
    add_streams(live, web, glance);
    add_capture(live, web, glance, store.counters.dropped);
    add_clocks(live, &glance->health);
    alerts_add_firing(web, live);
    record_release(record);
    return live;
}

int api_live(struct request *request)
{
    reply_json(request, live_describe(request->web));
    return 0;
}

int api_summary(struct request *request)
{
    reply_json(request, health_to_json(&request_glance(request)->health));
    return 0;
}

static bool has_source_down(const struct health *health)
{
    for (size_t i = 0; i < health->source_count; i++)
        if (outage_lasts(&health->sources[i].outage))
            return true;
    return false;
}

int api_healthz(struct request *request)
{
    const struct web *web = request->web;
    bool stalled =
        !web->content.replay && !web->fleet && clock_steady_ns() - request_glance(request)->heard_ns > STALLED_NS;
    bool degraded = web->content.store && !database_status(web).up;
    bool blind = !web->fleet && has_source_down(&request_glance(request)->health);
    json_add_text(request->json, "status", stalled ? "stalled" : degraded || blind ? "degraded" : "ok");
    cJSON *problems = cJSON_AddArrayToObject(request->json, "problems");
    if (stalled)
        json_add_text(problems, NULL, "engine");
    if (degraded)
        json_add_text(problems, NULL, "database");
    if (blind)
        json_add_text(problems, NULL, "source");
    request->status = stalled ? MHD_HTTP_SERVICE_UNAVAILABLE : MHD_HTTP_OK;
    return 0;
}
