/* The config as the screens need it. It holds no address and no secret. */
#include "analyze/alerts/alerts.h"
#include "evidence/evidence.h"
#include "web/api/api.h"
#include "web/api/database.h"
#include "web/api/shapes.h"
#include "web/notify/notifier.h"

static void add_stream(cJSON *streams, const struct stream_settings *stream)
{
    cJSON *json = json_add_object(streams, NULL);
    json_add_text(json, "name", stream->name);
    json_add_text(json, "protocol", protocol_of(stream));
    cJSON_AddBoolToObject(json, "orders", stream->has_orders);
    cJSON *lines = cJSON_AddArrayToObject(json, "lines");
    for (size_t i = 0; stream->has_lines && i < stream->line_count; i++)
        json_add_text(lines, NULL, stream->lines[i].name);
}

static void add_path(cJSON *paths, const struct health *health, size_t index)
{
    static const char *const keeps[] = {[KEEP_ALL] = "all", [KEEP_NOTABLE] = "notable", [KEEP_NONE] = "none"};
    const struct path_settings *path = &health->path_settings->items[index];
    cJSON *json = json_add_object(paths, NULL);
    json_add_text(json, "name", path->name);
    json_add_integer(json, "timeout_ns", path->timeout_ns);
    json_add_text(json, "keep", keeps[path->keep]);
    cJSON *dimensions = cJSON_AddArrayToObject(json, "dimensions"), *steps = cJSON_AddArrayToObject(json, "steps");
    for (size_t i = 0; i < path->dimension_count; i++)
        json_add_text(dimensions, NULL, path->dimensions[i]);
    cJSON *fields = cJSON_AddArrayToObject(json, "fields");
    for (size_t i = 0; i < path->field_count; i++)
        json_add_text(fields, NULL, path->fields[i]);
    for (size_t i = 0; i < path->step_count; i++) {
        const struct stream_set *streams = &path->steps[i].match.streams;
        const struct stream_settings *first = &health->stream_settings->items[stream_set_next(streams, 0)];
        const struct step_health *seen = &health->paths[index].steps[i];
        cJSON *step = json_add_object(steps, NULL);
        json_add_text(step, "name", path->steps[i].name);
        json_add_text(step, "stream", first->name);
        cJSON *names = cJSON_AddArrayToObject(step, "streams");
        EACH_STREAM(stream, streams)
            json_add_text(names, NULL, health->stream_settings->items[stream].name);
        json_add_text(step, "kind", first->is_tap ? "software" : "wire");
        cJSON_AddBoolToObject(step, "selective", path->steps[i].selective);
        cJSON_AddBoolToObject(step, "fanout", path->steps[i].fanout);
        cJSON_AddBoolToObject(step, "inferred", step_is_inferred(&path->steps[i]));
        add_origin(step, "origin", seen->events ? &seen->origin : NULL);
    }
}

static void add_meanings(cJSON *counters, const char *key, struct counter_set set)
{
    cJSON *json = json_add_object(counters, key);
    for (size_t i = 0; i < set.count; i++)
        json_add_text(json, set.names[i].name, set.names[i].meaning);
}

int api_config(struct request *request)
{
    const struct web_content *content = &request->web->content;
    cJSON *json = request->json;
    json_add_text(json, "name", appliance_name(request->web));
    json_add_text(json, "version", PACKAGE_VERSION);
    cJSON_AddBoolToObject(json, "replay", content->replay);
    cJSON_AddBoolToObject(json, "state", content->histories != NULL);
    cJSON_AddBoolToObject(json, "hub", content->hub);
    cJSON *streams = cJSON_AddArrayToObject(json, "streams"), *paths = cJSON_AddArrayToObject(json, "paths");
    for (size_t i = 0; i < content->streams->count; i++)
        add_stream(streams, &content->streams->items[i]);
    for (size_t i = 0; i < content->paths->count; i++)
        add_path(paths, &request_glance(request)->health, i);
    cJSON *counters = json_add_object(json, "counters");
    add_meanings(counters, "source", source_counter_set());
    add_meanings(counters, "packet", packet_counter_set());
    add_meanings(counters, "layer", layer_counter_set());
    add_meanings(counters, "stream", stream_counter_set());
    add_meanings(counters, "feed", feed_counter_set());
    add_meanings(counters, "channel", channel_counter_set());
    add_meanings(counters, "line", line_counter_set());
    add_meanings(counters, "path", path_counter_set());
    add_meanings(counters, "store", store_counter_set());
    add_meanings(counters, "evidence", evidence_counter_set());
    add_meanings(counters, "alert", alert_counter_set());
    add_meanings(counters, "notify", notify_counter_set());
    return 0;
}
