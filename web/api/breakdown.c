/* A path's latency taken apart: by hop, by dimension value, and by what made its tail slow. */
#include <string.h>

#include "base/memory.h"
#include "web/api/api.h"
#include "web/api/database.h"
#include "web/api/shapes.h"

enum { MAX_VALUES = 4096 };

struct groups {
    bool values_only, too_many;
    size_t count;
    struct group {
        char *value; /* NULL where the journeys had none */
        struct tally tally;
        struct latency_summary latency;
    } items[MAX_VALUES]; /* by value */
};

int api_hops(struct request *request)
{
    struct scope scope;
    return scope_read(request, &scope) ? -1 : parts_describe_hops(request, &scope, request->json);
}

static int compare_values(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) : !!a - !!b;
}

static struct group *find_group(struct groups *groups, const char *value)
{
    size_t low = 0, high = groups->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        int order = compare_values(value, groups->items[middle].value);
        if (!order)
            return &groups->items[middle];
        *(order < 0 ? &high : &low) = middle + (order > 0);
    }
    if (groups->count == MAX_VALUES)
        return NULL;
    struct group *group = &groups->items[low];
    memmove(group + 1, group, (groups->count++ - low) * sizeof *group);
    *group = (struct group){.value = value ? must_strdup(value) : NULL};
    return group;
}

static void add_to_group(void *context, const struct part *part)
{
    struct groups *groups = context;
    struct group *group = find_group(groups, part->value);
    groups->too_many |= !group;
    if (group && !groups->values_only)
        tally_add(&group->tally, part->histogram, part->coarse, part->error_ns);
}

static void free_groups(struct groups *groups)
{
    for (size_t i = 0; i < groups->count; i++) {
        free(groups->items[i].value);
        tally_free(&groups->items[i].tally);
    }
    free(groups);
}

static struct groups *read_groups(struct request *request, struct scope *scope, size_t by, bool values_only)
{
    struct groups *groups = must_calloc(1, sizeof *groups);
    groups->values_only = values_only;
    struct part_reader reader = {
        .every_hop = values_only, .grouped = true, .by = by, .visit = add_to_group, .context = groups};
    if (!parts_read(request, scope, &reader) && !groups->too_many)
        return groups;
    if (groups->too_many)
        refuse(request, MHD_HTTP_UNPROCESSABLE_CONTENT, "%s took more than %d values; ask about a shorter period",
               scope->path->dimensions[by], MAX_VALUES);
    free_groups(groups);
    return NULL;
}

int api_dimensions(struct request *request)
{
    struct scope scope;
    if (scope_read(request, &scope))
        return -1;
    period_widen(&scope.period, finest_step_ns(request->web, &scope.period));
    cJSON *dimensions = cJSON_AddArrayToObject(request->json, "dimensions");
    for (size_t by = 0; by < scope.path->dimension_count; by++) {
        struct groups *groups = read_groups(request, &scope, by, true);
        if (!groups)
            return -1;
        cJSON *dimension = json_add_object(dimensions, NULL);
        json_add_text(dimension, "name", scope.path->dimensions[by]);
        cJSON *values = cJSON_AddArrayToObject(dimension, "values");
        for (size_t i = 0; i < groups->count; i++)
            if (groups->items[i].value)
                json_add_text(values, NULL, groups->items[i].value);
        free_groups(groups);
    }
    period_describe(request->json, &scope.period);
    return 0;
}

static int slowest_first(const void *first, const void *second)
{
    const struct group *a = first, *b = second;
    if (a->latency.p99_ns != b->latency.p99_ns)
        return a->latency.p99_ns > b->latency.p99_ns ? -1 : 1;
    return compare_values(a->value, b->value);
}

int api_groups(struct request *request)
{
    const char *name = request_parameter(request, "by");
    struct scope scope;
    if (scope_read(request, &scope))
        return -1;
    if (!name)
        return refuse(request, MHD_HTTP_BAD_REQUEST, "by is required: the name of one of the path's dimensions");
    int by = scope_find_dimension(request, &scope, name, strlen(name));
    struct groups *groups = by < 0 ? NULL : read_groups(request, &scope, (size_t)by, false);
    if (!groups)
        return -1;
    for (size_t i = 0; i < groups->count; i++)
        groups->items[i].latency = tally_summary(&groups->items[i].tally);
    qsort(groups->items, groups->count, sizeof *groups->items, slowest_first);
    period_describe(request->json, &scope.period);
    cJSON *list = cJSON_AddArrayToObject(request->json, "groups");
    for (size_t i = 0; i < groups->count; i++) {
        cJSON *group = json_add_object(list, NULL);
        json_add_text(group, "value", groups->items[i].value);
        add_latency(group, "latency", &groups->items[i].latency);
    }
    free_groups(groups);
    return 0;
}

int api_tail(struct request *request)
{
    static const char sql[] =
        "SELECT why_slow(appliance => $1, path => $2, since => to_time($3), until => to_time($4), "
        "dimensions => $5::jsonb)";
    struct scope scope;
    if (scope_read(request, &scope))
        return -1;
    period_widen(&scope.period, NS_PER_S);
    struct digits from = digits_of(scope.period.from_ns), to = digits_of(scope.period.to_ns);
    char *where = scope_where_json(&scope);
    const char *parameters[] = {scope.path->name, from.text, to.text, where};
    cJSON *items = cJSON_CreateArray();
    int result = database_items(request, sql, parameters, COUNT_OF(parameters), items);
    if (!result && items->child)
        reply_json(request, cJSON_DetachItemViaPointer(items, items->child));
    cJSON_Delete(items);
    free(where);
    return result == DATABASE_AWAY ? database_missed(request, "finding why journeys were slow") : result;
}
