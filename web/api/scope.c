#include "web/api/scope.h"

#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "base/units.h"
#include "web/api/fleet.h"

#define DEFAULT_PERIOD_NS (900 * NS_PER_S)
#define NS_PER_DAY (86400 * NS_PER_S)
#define LONGEST_PERIOD_NS (LONGEST_PERIOD_DAYS * NS_PER_DAY)

enum { LONGEST_PERIOD_DAYS = 3660 };

int64_t present_ns(const struct glance *glance)
{
    return glance->health.time_ns == TIME_NONE ? TIME_NONE : glance->health.time_ns - glance->ahead_ns;
}

int64_t end_of_data_ns(const struct web *web, const struct glance *glance)
{
    if (web->fleet)
        return fleet_status(web).end_ns;
    /* Live, it is the present, even if the clock has been further ahead. */
    int64_t latest_ns = web->content.replay ? max_ns(glance->health.time_ns, glance->last_ns) : present_ns(glance);
    if (latest_ns < 0 || latest_ns >= TIME_LIMIT)
        latest_ns = glance->last_ns == TIME_NONE ? web->started_ns : glance->last_ns;
    return latest_ns - latest_ns % NS_PER_S + NS_PER_S;
}

static bool parse_instant(const char *text, int64_t *time_ns)
{
    return parse_integer(text, time_ns) && *time_ns > -TIME_LIMIT && *time_ns <= TIME_LIMIT;
}

int period_read(struct request *request, struct period *period)
{
    return period_read_named(request, "from", "to", period);
}

int period_read_named(struct request *request, const char *from_name, const char *to_name, struct period *period)
{
    const char *from = request_parameter(request, from_name), *to = request_parameter(request, to_name);
    int64_t back_ns = -DEFAULT_PERIOD_NS;
    *period = (struct period){.to_ns = end_of_data_ns(request->web, request_glance(request))};
    if (to && !parse_instant(to, &period->to_ns))
        return refuse(request, MHD_HTTP_BAD_REQUEST, "%s must be UTC nanoseconds since 1970, not '%.64s'", to_name, to);
    if (!from || (parse_duration(from, &back_ns) && back_ns < 0))
        period->from_ns = period->to_ns + max_ns(back_ns, -LONGEST_PERIOD_NS - 1);
    else if (!parse_instant(from, &period->from_ns))
        return refuse(request, MHD_HTTP_BAD_REQUEST,
                      "%s must be UTC nanoseconds since 1970, or a duration back such as -15m, not '%.64s'", from_name,
                      from);
    if (period->from_ns >= period->to_ns || period->to_ns <= 0)
        return refuse(request, MHD_HTTP_BAD_REQUEST, "%s must be after %s, and after 1970", to_name, from_name);
    if (period->from_ns < period->to_ns - LONGEST_PERIOD_NS)
        return refuse(request, MHD_HTTP_BAD_REQUEST, "a period may be at most %d days long", LONGEST_PERIOD_DAYS);
    period->from_ns = max_ns(period->from_ns, 0);
    return 0;
}

void period_widen(struct period *period, int64_t step_ns)
{
    period->step_ns = step_ns;
    period->from_ns = period->from_ns / step_ns * step_ns;
    period->to_ns = (period->to_ns + step_ns - 1) / step_ns * step_ns;
}

int period_read_points(struct request *request, struct period *period, int64_t finest_ns)
{
    static const int64_t steps_s[] = {1,   2,   5,    10,   15,   30,    60,    120,  300,
                                      600, 900, 1800, 3600, 7200, 10800, 21600, 43200};
    int64_t points = 300;
    if (request_integer(request, "points", 2, 2000, &points))
        return -1;
    for (int64_t i = 0, rungs = COUNT_OF(steps_s);; i++) {
        struct period wider = *period;
        period_widen(&wider, i < rungs ? steps_s[i] * NS_PER_S : (i - rungs + 1) * NS_PER_DAY);
        if (wider.step_ns >= finest_ns && (wider.to_ns - wider.from_ns) / wider.step_ns <= points) {
            *period = wider;
            return 0;
        }
    }
}

void period_describe(cJSON *parent, const struct period *period)
{
    cJSON *json = json_add_object(parent, "period");
    json_add_instant(json, "from", period->from_ns);
    json_add_instant(json, "to", period->to_ns);
    json_add_integer(json, "step_ns", period->step_ns);
    json_add_text(json, "source", period->from_memory ? "memory" : "database");
}

int limit_read(struct request *request, int64_t *limit)
{
    *limit = 50;
    return request_integer(request, "limit", 1, 1000, limit);
}

int stream_read(struct request *request, const struct stream_settings **stream)
{
    const struct stream_list *streams = request->web->content.streams;
    const char *name = request_parameter(request, "stream");
    *stream = NULL;
    for (size_t i = 0; name && i < streams->count; i++)
        if (strcmp(streams->items[i].name, name) == 0)
            *stream = &streams->items[i];
    if (name && !*stream)
        return refuse(request, MHD_HTTP_BAD_REQUEST, "there is no stream '%.64s'; /api/v1/config lists them", name);
    return 0;
}

struct hop_name hop_name(const struct path_settings *path, size_t hop)
{
    struct hop_name name = {"total"};
    if (hop + 1 < path->step_count)
        snprintf(name.text, sizeof name.text, "%s->%s", path->steps[hop].name, path->steps[hop + 1].name);
    return name;
}

bool scope_find_path(const struct web *web, const char *name, struct scope *scope)
{
    const struct path_list *paths = web->content.paths;
    for (size_t i = 0; i < paths->count; i++) {
        if (strcmp(paths->items[i].name, name) == 0) {
            *scope = (struct scope){.path = &paths->items[i], .path_index = i, .hop = paths->items[i].step_count - 1};
            return true;
        }
    }
    return false;
}

static int read_hop(struct request *request, struct scope *scope)
{
    const char *text = request_parameter(request, "hop");
    size_t total = scope->path->step_count - 1;
    uint64_t number = UINT64_MAX;
    if (!text)
        return 0;
    bool numbered = text_to_number(text, strlen(text), &number) && number < total;
    for (scope->hop = 0; scope->hop <= total; scope->hop++)
        if (numbered ? scope->hop == number : strcmp(text, hop_name(scope->path, scope->hop).text) == 0)
            return 0;
    return refuse(request, MHD_HTTP_BAD_REQUEST,
                  "hop must be total, a number below %zu or a name such as %s, not '%.64s'", total,
                  hop_name(scope->path, 0).text, text);
}

int scope_find_dimension(struct request *request, const struct scope *scope, const char *name, size_t length)
{
    const struct path_settings *path = scope->path;
    for (size_t i = 0; i < path->dimension_count; i++)
        if (strlen(path->dimensions[i]) == length && memcmp(path->dimensions[i], name, length) == 0)
            return (int)i;
    struct buffer names = {0};
    for (size_t i = 0; i < path->dimension_count; i++)
        buffer_printf(&names, "%s%s", i ? ", " : "", path->dimensions[i]);
    refuse(request, MHD_HTTP_BAD_REQUEST, "%s has no dimension '%.*s'; its `by` has: %s", path->name,
           (int)(length < NAME_BYTES ? length : NAME_BYTES), name, names.length ? buffer_text(&names) : "none");
    buffer_free(&names);
    return -1;
}

static int read_where(struct request *request, struct scope *scope, const char *name, const char *condition)
{
    const char *equals = strchr(condition, '=');
    if (!equals)
        return refuse(request, MHD_HTTP_BAD_REQUEST, "%s must be DIMENSION=VALUE, not '%.64s'", name, condition);
    int dimension = scope_find_dimension(request, scope, condition, equals - condition);
    if (dimension < 0)
        return -1;
    if (scope->where[dimension])
        return refuse(request, MHD_HTTP_BAD_REQUEST, "%s names %s twice", name, scope->path->dimensions[dimension]);
    scope->where[dimension] = equals + 1;
    return 0;
}

int scope_read_where(struct request *request, const char *name, struct scope *scope)
{
    for (size_t i = 0; i < request->parameter_count; i++)
        if (strcmp(request->parameters[i].name, name) == 0 &&
            read_where(request, scope, name, request->parameters[i].value))
            return -1;
    return 0;
}

int scope_read(struct request *request, struct scope *scope)
{
    if (!scope_find_path(request->web, request->argument, scope)) {
        refuse(request, MHD_HTTP_NOT_FOUND, "there is no path '%.64s'; /api/v1/config lists them", request->argument);
        return -1;
    }
    if (scope_read_where(request, "where", scope))
        return -1;
    return period_read(request, &scope->period) || read_hop(request, scope) ? -1 : 0;
}

bool scope_takes_journey(const struct scope *scope, const struct journey_batch *batch, size_t index)
{
    struct buffer spelling = {0};
    bool takes = true;
    for (size_t i = 0; takes && i < scope->path->dimension_count; i++) {
        if (!scope->where[i])
            continue;
        size_t length;
        const char *value = journey_value_text(batch, index, i, &length);
        spelling.length = 0;
        if (value)
            text_append_utf8(&spelling, value, length);
        takes = value && strcmp(buffer_text(&spelling), scope->where[i]) == 0;
    }
    buffer_free(&spelling);
    return takes;
}

char *scope_where_json(const struct scope *scope)
{
    cJSON *object = cJSON_CreateObject();
    for (size_t i = 0; i < MAX_DIMENSIONS; i++)
        if (scope->where[i])
            json_add_text(object, scope->path->dimensions[i], scope->where[i]);
    char *text = object->child ? cJSON_PrintUnformatted(object) : NULL;
    cJSON_Delete(object);
    return text;
}
