/* A path's dimensions: the values that they took, and a hop's latency for each. */
#include <string.h>
#include <xxhash.h>

#include "base/array.h"
#include "base/slot_table.h"
#include "web/api/api.h"
#include "web/api/database.h"
#include "web/api/paging.h"
#include "web/api/shapes.h"

enum { MAX_VALUES = 1 << 20 };

struct group {
    char *value; /* NULL where the journeys had none */
    struct tally tally;
    struct latency_summary latency;
};

/* Those that the search finds. */
struct groups {
    struct paging paging;
    bool values_only, too_many;
    struct slot_table slots; /* by a hash of the value */
    ARRAY_OF(struct group) list;
};

enum sort { SORT_P99, SORT_COUNT, SORT_MIN, SORT_P50, SORT_P90, SORT_P999, SORT_MAX, SORT_VALUE };

static const char *const sorts[] = {"p99", "count", "min", "p50", "p90", "p999", "max", "value", NULL};

static struct group *find_group(struct groups *groups, const char *value)
{
    uint64_t key = value ? XXH3_64bits(value, strlen(value)) : 0;
    int slot = slot_table_find(&groups->slots, key);
    if (slot != NO_SLOT)
        return &groups->list.items[slot];
    if (groups->list.count == MAX_VALUES)
        return NULL;
    bool reused;
    slot_table_claim(&groups->slots, key, &reused);
    struct group *group = ARRAY_PUSH(groups->list);
    *group = (struct group){.value = value ? must_strdup(value) : NULL};
    return group;
}

static void add_to_group(void *context, const struct part *part)
{
    struct groups *groups = context;
    if (!paging_matches(&groups->paging, part->value) || (groups->values_only && !part->value))
        return;
    struct group *group = find_group(groups, part->value);
    groups->too_many |= !group;
    if (group && !groups->values_only)
        tally_add(&group->tally, part->histogram, part->coarse, part->error_ns);
}

static void free_groups(struct groups *groups)
{
    for (size_t i = 0; i < groups->list.count; i++) {
        free(groups->list.items[i].value);
        tally_free(&groups->list.items[i].tally);
    }
    free(groups->list.items);
}

static int64_t figure_of(const struct group *group, enum sort sort)
{
    const struct latency_summary *latency = &group->latency;
    const int64_t figures[] = {latency->p99_ns, (int64_t)latency->count, latency->min_ns, latency->p50_ns,
                               latency->p90_ns, latency->p999_ns,        latency->max_ns};
    return figures[sort];
}

static int compare_groups(const void *first, const void *second, void *context)
{
    const struct group *a = first, *b = second;
    const struct groups *groups = context;
    enum sort sort = groups->values_only ? SORT_VALUE : (enum sort)groups->paging.sort;
    int order = sort == SORT_VALUE ? 0 : COMPARE_NUMBERS(figure_of(a, sort), figure_of(b, sort));
    if (order)
        return groups->paging.descending ? -order : order;
    order = a->value && b->value ? strcmp(a->value, b->value) : !!a->value - !!b->value;
    return groups->paging.descending && sort == SORT_VALUE ? -order : order;
}

/* Sorts them, and describes the page in `parent`. They are to be freed even after a refusal. */
static int read_groups(struct request *request, struct scope *scope, size_t by, struct groups *groups, cJSON *parent,
                       size_t *end)
{
    struct part_reader reader = {
        .every_hop = groups->values_only, .grouped = true, .by = by, .visit = add_to_group, .context = groups};
    slot_table_init(&groups->slots, MAX_VALUES);
    int result = parts_read(request, scope, &reader);
    slot_table_free(&groups->slots);
    if (result)
        return -1;
    if (groups->too_many)
        return refuse(request, MHD_HTTP_UNPROCESSABLE_CONTENT,
                      "%s took more than %d values; search among them, or ask about a shorter period",
                      scope->path->dimensions[by], MAX_VALUES);
    for (size_t i = 0; i < groups->list.count; i++)
        groups->list.items[i].latency = tally_summary(&groups->list.items[i].tally);
    if (groups->list.count)
        qsort_r(groups->list.items, groups->list.count, sizeof(struct group), compare_groups, groups);
    return paging_describe(request, &groups->paging, groups->list.count, parent, end);
}

static int add_dimension(struct request *request, struct scope *scope, size_t by, const struct paging *paging,
                         cJSON *dimensions)
{
    cJSON *json = json_add_object(dimensions, NULL);
    json_add_text(json, "name", scope->path->dimensions[by]);
    struct groups groups = {*paging, .values_only = true};
    size_t end = 0;
    int result = read_groups(request, scope, by, &groups, json, &end);
    cJSON *values = result ? NULL : cJSON_AddArrayToObject(json, "values");
    for (size_t i = paging->offset; values && i < end; i++)
        json_add_text(values, NULL, groups.list.items[i].value);
    free_groups(&groups);
    return result;
}

int api_dimensions(struct request *request)
{
    const char *name = request_parameter(request, "name");
    struct scope scope;
    struct paging paging;
    if (scope_read(request, &scope) || paging_read(request, sorts + SORT_VALUE, WHOLE_LIST, &paging))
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

int api_groups(struct request *request)
{
    const char *name = request_parameter(request, "by");
    struct scope scope;
    struct groups groups = {0};
    if (scope_read(request, &scope) || paging_read(request, sorts, WHOLE_LIST, &groups.paging))
        return -1;
    if (!name)
        return refuse(request, MHD_HTTP_BAD_REQUEST, "by is required: the name of one of the path's dimensions");
    int by = scope_find_dimension(request, &scope, name, strlen(name));
    size_t end = 0;
    int result = by < 0 ? -1 : read_groups(request, &scope, (size_t)by, &groups, request->json, &end);
    if (!result) {
        period_describe(request->json, &scope.period);
        cJSON *list = cJSON_AddArrayToObject(request->json, "groups");
        for (size_t i = groups.paging.offset; i < end; i++) {
            cJSON *group = json_add_object(list, NULL);
            json_add_text(group, "value", groups.list.items[i].value);
            add_latency(group, "latency", &groups.list.items[i].latency);
        }
    }
    free_groups(&groups);
    return result;
}
