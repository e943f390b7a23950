/* A path's dimensions, and the values that they took. */
#include <string.h>

#include "web/api/api.h"
#include "web/api/groups.h"

static const char *const sorts[] = {"value", NULL};

static void add_value(void *groups, const struct part *part)
{
    if (part->value)
        groups_add(groups, part->value);
}

static int compare_values(const void *a, const void *b, void *paging)
{
    return ((const struct paging *)paging)->descending ? groups_compare_values(b, a) : groups_compare_values(a, b);
}

static int add_dimension(struct request *request, struct scope *scope, size_t by, const struct paging *paging,
                         cJSON *dimensions)
{
    cJSON *json = json_add_object(dimensions, NULL);
    json_add_text(json, "name", scope->path->dimensions[by]);
    struct groups groups = {*paging};
    const struct part_reader reader = {.every_hop = true, .by = by, .visit = add_value};
    size_t end = 0;
    const bool failed =
        groups_read(request, scope, reader, &groups) || paging_describe(request, paging, groups.list.count, json, &end);
    if (!failed && groups.list.count)
        qsort_r(groups.list.items, groups.list.count, sizeof(struct group), compare_values, &groups.paging);
    cJSON *values = failed ? NULL : cJSON_AddArrayToObject(json, "values");
    for (size_t i = paging->offset; values && i < end; i++)
        json_add_text(values, NULL, groups.list.items[i].value);
    groups_free(&groups);
    return failed ? -1 : 0;
}

int api_dimensions(struct request *request)
{
    const char *name = request_parameter(request, "name");
    struct scope scope;
    struct paging paging;
    if (scope_read(request, &scope) || paging_read(request, sorts, WHOLE_LIST, &paging))
        return -1;
    int only = name ? scope_find_dimension(request, &scope, name, strlen(name)) : 0;
    if (only < 0)
        return -1;
    period_widen(&scope.period, finest_step_ns(request->web, &scope.period));
    cJSON *dimensions = cJSON_AddArrayToObject(request->json, "dimensions");
    for (size_t by = 0; by < scope.path->dimension_count; by++)
        if ((!name || by == (size_t)only) && add_dimension(request, &scope, by, &paging, dimensions))
            return -1;
    period_describe(request->json, &scope.period);
    return 0;
}
