/* Journeys by their ID and their values, from the database and from memory together. */
#include <string.h>

#include "store/query/search.h"
#include "web/api/api.h"
#include "web/api/journey_json.h"
#include "web/api/shapes.h"
#include "web/history/picks.h"

struct search {
    const char *id, *path;
    cJSON *fields;
    bool has_period;
    struct period period;
    int64_t limit;
    struct buffer spelling;
};

/* As it would be stored. */
static const char *spell(struct search *search, const char *bytes, size_t length)
{
    search->spelling.length = 0;
    text_append_utf8(&search->spelling, bytes, length);
    return buffer_text(&search->spelling);
}

/* As having_id() in sql/definitions/searching.sql. */
static bool has_parts(const char *id, const char *parts)
{
    const size_t length = strlen(parts);
    for (const char *bar = id; bar; bar = strchr(id, '|'), id = bar ? bar + 1 : id)
        if (strncmp(id, parts, length) == 0 && (!id[length] || id[length] == '|'))
            return true;
    return false;
}

static bool had_id(struct search *search, const struct journey_batch *one)
{
    for (size_t which = 0; which < one->path->id_count; which++) {
        char scratch[DECIMAL_BYTES];
        size_t length;
        const char *id = journey_id_text(one, 0, which, scratch, &length);
        if (id && has_parts(spell(search, id, length), search->id))
            return true;
    }
    return false;
}

/* As values_named() in sql/definitions/searching.sql. -1 if the path has none. */
static int find_value(const struct path_settings *path, const char *wanted)
{
    int found = -1;
    for (size_t i = 0; i < path_value_count(path); i++) {
        const char *name = path_value_name(path, i);
        if (strcmp(name, wanted) == 0)
            return (int)i;
        for (const struct step_settings *step = path->steps; step < path->steps + path->step_count; step++) {
            const size_t length = strlen(step->name);
            if (strncmp(name, step->name, length) == 0 && name[length] == '.' && strcmp(name + length + 1, wanted) == 0)
                found = (int)i;
        }
    }
    return found;
}

static bool matches(struct search *search, const struct picked_journey *picked)
{
    for (const cJSON *wanted = search->fields->child; wanted; wanted = wanted->next) {
        const int which = find_value(picked->one.path, wanted->string);
        size_t length = 0;
        const char *value = which < 0 ? NULL : picked_value_text(picked, which, &length);
        if (!value || strcmp(spell(search, value, length), wanted->valuestring) != 0)
            return false;
    }
    return !search->id || had_id(search, &picked->one);
}

/* Takes the journey, and keeps the list newest first, with each journey once and one more than the limit. */
static void merge(cJSON *journeys, cJSON *journey, int64_t limit)
{
    const int64_t time_ns = instant_member(journey, "time");
    int place = 0;
    for (const cJSON *other = journeys->child; other && instant_member(other, "time") >= time_ns;
         other = other->next, place++) {
        if (strcmp(text_member(other, "key"), text_member(journey, "key")) == 0) {
            cJSON_Delete(journey);
            return;
        }
    }
    cJSON_InsertItemInArray(journeys, place, journey);
    cJSON_DeleteItemFromArray(journeys, (int)limit + 1);
}

/* Memory can have one that is not stored yet, or that its path does not keep. */
static void add_from_memory(struct web *web, struct search *search, cJSON *journeys)
{
    for (size_t path = 0; path < web->content.paths->count; path++) {
        if (search->path && strcmp(search->path, web->content.paths->items[path].name) != 0)
            continue;
        const cJSON *last = cJSON_GetArrayItem(journeys, (int)search->limit);
        struct loan loan =
            shelf_borrow(recent_shelf(web->recent, SHELF_JOURNEYS), path,
                         last ? instant_member(last, "time") : search->period.from_ns, search->period.to_ns);
        for (size_t i = loan.count, found = 0; i-- && found <= (size_t)search->limit;) {
            if (matches(search, picked_journey_of(loan.records[i]))) {
                merge(journeys, journey_from_memory(loan.records[i]), search->limit);
                found++;
            }
        }
        loan_return(&loan);
    }
}

static int ask_database(struct request *request, const struct search *search, cJSON *journeys, cJSON *gaps)
{
    char *fields = cJSON_PrintUnformatted(search->fields);
    const struct digits from = digits_of(search->period.from_ns), to = digits_of(search->period.to_ns);
    const struct digits rows = digits_of(search->limit + 1);
    const char *all[SEARCH_PARAMETERS] = {[SEARCH_FIELDS] = fields,
                                          [SEARCH_PATH] = search->path,
                                          [SEARCH_SINCE] = search->has_period ? from.text : NULL,
                                          [SEARCH_UNTIL] = search->has_period ? to.text : NULL,
                                          [SEARCH_ID] = search->id,
                                          [SEARCH_ROWS] = rows.text};
    /* First the gaps, so that what was not unfinished then is there to be found. The appliance is added for us. */
    const int result = database_items(request, SEARCH_GAPS, all + 1, SEARCH_ID - 1, gaps)
                           ?: journeys_from_database(request, SELECT_JOURNEYS(SEARCH_JOURNEYS), all + 1,
                                                     SEARCH_PARAMETERS - 1, journeys);
    for (cJSON *gap = gaps->child; gap; gap = gap->next)
        json_add_text(gap, "meaning", search_gap_meaning(text_member(gap, "cause")));
    free(fields);
    return result;
}

static int read_search(struct request *request, struct search *search)
{
    for (const struct parameter *given = request->parameters; given < request->parameters + request->parameter_count;
         given++) {
        struct error err;
        if (strcmp(given->name, "where") == 0 && search_add_condition(search->fields, given->value, &err))
            return refuse(request, MHD_HTTP_BAD_REQUEST, "where: %s", err.text);
    }
    search->id = request_parameter(request, "id");
    search->path = request_parameter(request, "path");
    if (search->id ? !search->id[0] : !search->fields->child)
        return refuse(request, MHD_HTTP_BAD_REQUEST,
                      "id is required, which a journey had at any step, unless there is a where: FIELD=VALUE");
    search->has_period = request_parameter(request, "from") || request_parameter(request, "to");
    if (limit_read(request, &search->limit) || (search->has_period && period_read(request, &search->period)))
        return -1;
    search->period.from_ns = request_parameter(request, "from") ? search->period.from_ns : 0;
    return 0;
}

static int answer(struct request *request, struct search *search)
{
    cJSON *journeys = cJSON_CreateArray(), *gaps = cJSON_CreateArray();
    int result = ask_database(request, search, journeys, gaps);
    if (result < 0) {
        cJSON_Delete(gaps);
    } else {
        const bool is_stored = journeys->child;
        add_from_memory(request->web, search, journeys);
        result = journeys->child && !is_stored ? DATABASE_AWAY : result;
        cJSON_AddItemToObject(request->json, "gaps", gaps);
    }
    return reply_list(request, "journeys", journeys, search->limit, result);
}

int api_find_journeys(struct request *request)
{
    struct search search = {.fields = cJSON_CreateObject(), .period = {0, TIME_LIMIT}};
    const int result = read_search(request, &search) ?: answer(request, &search);
    cJSON_Delete(search.fields);
    buffer_free(&search.spelling);
    return result;
}
