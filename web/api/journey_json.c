#include "web/api/journey_json.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <xxhash.h>

#include "web/api/shapes.h"
#include "web/history/picks.h"

enum { KEY_BYTES = NAME_BYTES + 40 };

struct key_text {
    char text[KEY_BYTES];
};

/* Keys end up in bookmarks and tickets: how a mark is made must never change. */
static uint64_t mix(uint64_t mark, const char *text)
{
    return XXH64(text ? text : "", text ? strlen(text) + 1 : 0, mark);
}

static struct key_text spell_key(const char *path, const char *start, uint64_t mark)
{
    struct key_text key;
    snprintf(key.text, sizeof key.text, "%s~%s~%012" PRIx64, path, start, mark >> 16);
    return key;
}

static struct key_text own_key(const cJSON *journey)
{
    uint64_t mark = 0;
    for (const cJSON *step = first_item(journey, "steps"); step; step = step->next)
        if (text_member(step, "time"))
            mark = mix(mix(mark, text_member(step, "id")), text_member(step, "time"));
    return spell_key(text_member(journey, "path"), text_member(journey, "time"), mark);
}

static struct key_text alert_key(const char *path, const char *start, const char *id, int64_t end_ns)
{
    return spell_key(path, start, mix(mix(1, id), digits_of(end_ns).text));
}

void journey_add_alert_key(cJSON *worst, const char *path)
{
    struct key_text key =
        alert_key(path, text_member(worst, "start_ns"), text_member(worst, "id"), instant_member(worst, "end_ns"));
    json_add_text(worst, "key", key.text);
}

bool journey_has_key(const cJSON *journey, const char *key)
{
    int64_t end_ns = TIME_NONE;
    for (const cJSON *step = first_item(journey, "steps"); step; step = step->next)
        end_ns = max_ns(end_ns, instant_member(step, "time"));
    struct key_text alias =
        alert_key(text_member(journey, "path"), text_member(journey, "time"), text_member(journey, "id"), end_ns);
    return strcmp(key, text_member(journey, "key")) == 0 || strcmp(key, alias.text) == 0;
}

bool journey_key_parse(const char *text, struct journey_key *key)
{
    char start[DECIMAL_BYTES], mark[13];
    int length = 0;
    return sscanf(text, "%63[^~]~%19[0-9]~%12[0-9a-f]%n", key->path, start, mark, &length) == 3 && !text[length] &&
           parse_integer(start, &key->start_ns) && key->start_ns < TIME_LIMIT;
}

static void add_key(cJSON *journey)
{
    json_add_text(journey, "key", own_key(journey).text);
}

static void add_id(cJSON *parent, const struct journey_batch *one, size_t which)
{
    char scratch[DECIMAL_BYTES];
    size_t length;
    const char *id = journey_id_text(one, 0, which, scratch, &length);
    if (id)
        json_add_bytes(parent, "id", id, length);
    else
        cJSON_AddNullToObject(parent, "id");
}

static const struct origin *origin_at(const struct picked_journey *picked, size_t step)
{
    return picked->one.times_ns[step] == TIME_NONE ? NULL : &picked->origins[step];
}

/* The latency from one step to another as `key`, and its error bar. */
static void add_span(cJSON *parent, const char *key, const struct picked_journey *picked, size_t from, size_t to)
{
    const struct journey_batch *one = &picked->one;
    bool seen = from < to && origin_at(picked, from) && origin_at(picked, to);
    json_add_maybe_integer(parent, key, seen, seen ? one->times_ns[to] - one->times_ns[from] : 0);
    add_error_bar(parent, "error_ns",
                  seen ? origin_hop_error_ns(origin_at(picked, from), origin_at(picked, to)) : ERROR_UNKNOWN);
}

static void add_step(cJSON *steps, const struct picked_journey *picked, size_t step)
{
    const struct journey_batch *one = &picked->one;
    const struct origin *origin = origin_at(picked, step);
    cJSON *json = json_add_object(steps, NULL);
    json_add_text(json, "name", one->path->steps[step].name);
    if (origin)
        add_id(json, one, one->path->id_at_step[step]);
    else
        cJSON_AddNullToObject(json, "id");
    json_add_instant(json, "time", one->times_ns[step]);
    json_add_maybe_integer(json, "offset_ns", origin, origin ? one->times_ns[step] - one->times_ns[0] : 0);
    add_span(json, "hop_ns", picked, step ? step - 1 : 0, step);
    json_add_integer(json, "correction_ns", origin && one->corrections_ns ? one->corrections_ns[step] : 0);
    cJSON_AddBoolToObject(json, "inferred", origin && step_is_inferred(&one->path->steps[step]));
    add_origin(json, "origin", origin);
}

cJSON *journey_from_memory(const struct record *record)
{
    const struct picked_journey *picked = picked_journey_of(record);
    const struct journey_batch *one = &picked->one;
    const struct path_settings *path = one->path;
    const struct journey *journey = one->journeys;
    cJSON *json = cJSON_CreateObject();
    json_add_text(json, "path", path->name);
    add_id(json, one, 0);
    json_add_instant(json, "time", one->times_ns[0]);
    json_add_text(json, "status", journey_status_name(journey->status));
    json_add_text(json, "reason", journey->reason == REASON_NONE ? NULL : journey_reason_name(journey->reason));
    add_span(json, "total_ns", picked, 0, path->step_count - 1);
    bool coarse = false, inferred = false;
    for (size_t step = 0; step < path->step_count; step++) {
        coarse |= origin_at(picked, step) && origin_at(picked, step)->coarse;
        inferred |= origin_at(picked, step) && step_is_inferred(&path->steps[step]);
    }
    cJSON_AddBoolToObject(json, "coarse", coarse);
    cJSON_AddBoolToObject(json, "inferred", inferred);
    cJSON *dimensions = json_add_object(json, "dimensions"), *fields = json_add_object(json, "fields");
    cJSON *steps = cJSON_AddArrayToObject(json, "steps");
    for (size_t i = 0; i < path_value_count(path); i++) {
        size_t length;
        const char *value = picked_value_text(picked, i, &length);
        cJSON *parent = i < path->dimension_count ? dimensions : fields;
        if (value)
            json_add_bytes(parent, path_value_name(path, i), value, length);
        else
            cJSON_AddNullToObject(parent, path_value_name(path, i));
    }
    for (size_t step = 0; step < path->step_count; step++)
        add_step(steps, picked, step);
    add_key(json);
    return json;
}

int journeys_from_database(struct request *request, const char *sql, const char *const *parameters, size_t count,
                           cJSON *journeys)
{
    int result = database_items(request, sql, parameters, count, journeys);
    for (cJSON *journey = journeys->child; journey; journey = journey->next)
        add_key(journey);
    return result;
}
