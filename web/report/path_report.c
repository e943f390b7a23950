#include "web/report/path_report.h"

#include <search.h>
#include <string.h>

#include "base/array.h"
#include "base/json.h"
#include "web/api/scope.h"
#include "web/report/verdict.h"

/* The total of one moment, or of one value of a dimension. */
struct group {
    int64_t time_ns;
    char *value;
    struct tally tally;
    struct latency_summary latency;
};

struct groups {
    int64_t step_ns; /* 0: they are by value */
    void *tree;
    ARRAY_OF(struct group *) all;
};

struct hops {
    const struct path_settings *path;
    struct tally tallies[MAX_STEPS];
};

/* A hop that the path no longer has is passed over. */
static void add_to_hop(void *context, const struct histogram_part *part)
{
    struct hops *hops = context;
    const struct step_settings *steps = hops->path->steps;
    const size_t total = hops->path->step_count - 1;
    for (size_t hop = part->total ? total : 0; hop < total + part->total; hop++)
        if (part->total ||
            (strcmp(steps[hop].name, part->from_step) == 0 && strcmp(steps[hop + 1].name, part->to_step) == 0))
            tally_add(&hops->tallies[hop], &part->histogram, part->coarse, part->error_ns);
}

static int by_key(const void *first, const void *second)
{
    const struct group *a = first, *b = second;
    if (a->value && b->value)
        return strcmp(a->value, b->value);
    return !a->value - !b->value ?: (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

static void add_to_group(void *context, const struct histogram_part *part)
{
    struct groups *groups = context;
    const struct group key = {groups->step_ns ? part->time_ns / groups->step_ns * groups->step_ns : 0,
                              (char *)part->value};
    struct group **found = tfind(&key, &groups->tree, by_key), *group = found ? *found : NULL;
    if (!part->histogram.count)
        return;
    if (!group) {
        group = *ARRAY_PUSH(groups->all) = must_calloc(1, sizeof *group);
        *group = (struct group){key.time_ns, key.value ? must_strdup(key.value) : NULL};
        tsearch(group, &groups->tree, by_key);
    }
    tally_add(&group->tally, &part->histogram, part->coarse, part->error_ns);
}

static void free_group(void *item)
{
    struct group *group = item;
    tally_free(&group->tally);
    free(group->value);
    free(group);
}

static int worst_first(const void *first, const void *second)
{
    const struct group *a = *(struct group *const *)first, *b = *(struct group *const *)second;
    return (a->latency.p99_ns < b->latency.p99_ns) - (a->latency.p99_ns > b->latency.p99_ns) ?: by_key(a, b);
}

/* With no dimension: whether the path is stored at all. To ask about one that is not would be an error. */
static bool is_stored(const struct gathering *gathering, const char *path, const char *dimension)
{
    EACH_FIGURE(stored, gathering->database, "paths") {
        if (strcmp(figure_text(stored, "name"), path) != 0 ||
            !gathering_includes(gathering, figure_text(stored, "appliance")))
            continue;
        if (!dimension)
            return true;
        EACH_FIGURE(name, stored, "dimensions")
            if (strcmp(name->valuestring, dimension) == 0)
                return true;
    }
    return false;
}

static void read_histograms(struct gathering *gathering, struct histogram_query query,
                            void (*visit)(void *context, const struct histogram_part *part), void *context)
{
    const struct report_scope *scope = &gathering->scope;
    query.appliance = scope->appliance;
    query.path = scope->path;
    query.from_ns = scope->from_ns;
    query.to_ns = scope->to_ns;
    query.limit_ns = scope->limit_ns;
    if (gathering->outcome == QUERY_DONE && is_stored(gathering, scope->path, query.by))
        gathering->outcome = store_read_histograms(gathering->store, &query, visit, context, gathering->err);
}

static void describe_group(cJSON *list, const struct groups *groups, const struct group *group)
{
    cJSON *json = json_add_object(list, NULL);
    if (groups->step_ns)
        json_add_instant(json, "time", group->time_ns);
    else
        json_add_text(json, "value", group->value);
    latency_summary_to_json(json, &group->latency);
}

/* With no dimension the groups are moments, which `series` gets in order of time. */
static void describe_worst(struct gathering *gathering, const char *dimension, cJSON *worst, cJSON *series)
{
    struct groups groups = {.step_ns = dimension ? 0 : gathering->scope.step_ns};
    read_histograms(gathering, (struct histogram_query){.step_ns = groups.step_ns, .by = dimension}, add_to_group,
                    &groups);
    uint64_t samples = 0;
    for (size_t i = 0; i < groups.all.count; i++) {
        groups.all.items[i]->latency = tally_summary(&groups.all.items[i]->tally);
        samples += groups.all.items[i]->latency.count;
        if (series)
            describe_group(series, &groups, groups.all.items[i]);
    }
    if (groups.all.count)
        qsort(groups.all.items, groups.all.count, sizeof(struct group *), worst_first);
    json_add_count(worst, "samples", samples);
    json_add_count(worst, "total", groups.all.count);
    cJSON *items = cJSON_AddArrayToObject(worst, "items");
    for (size_t i = 0; i < groups.all.count && i < (size_t)gathering->scope.rows; i++)
        describe_group(items, &groups, groups.all.items[i]);
    tdestroy(groups.tree, free_group);
    free(groups.all.items);
}

static void name_hop(cJSON *json, const struct path_settings *path, size_t hop)
{
    json_add_text(json, "hop", hop_name(path, hop).text);
    cJSON_AddBoolToObject(json, "inferred", path_hop_is_inferred(path, hop));
}

static void describe_hops(cJSON *json, const struct hops *hops)
{
    const struct path_settings *path = hops->path;
    cJSON *list = cJSON_AddArrayToObject(json, "hops");
    for (size_t i = 0; i < path->step_count; i++) {
        const struct tally *tally = &hops->tallies[i];
        const struct latency_summary latency = tally_summary(tally);
        cJSON *hop = json_add_object(list, NULL);
        name_hop(hop, path, i);
        latency_summary_to_json(hop, &latency);
        json_add_maybe_integer(hop, "error_ns", latency.count && tally->error_ns != ERROR_UNKNOWN, tally->error_ns);
        cJSON_AddBoolToObject(hop, "coarse", tally->coarse);
    }
    list = cJSON_AddArrayToObject(json, "objectives");
    for (size_t i = 0; i < path->objectives.count; i++) {
        const struct objective *objective = &path->objectives.items[i];
        cJSON *item = json_add_object(list, NULL);
        json_add_text(item, "path", path->name);
        if (objective->metric != OBJECTIVE_LOST)
            name_hop(item, path, objective->hop);
        verdict_describe(item, objective, &hops->tallies[objective->hop], figure(json, "journeys"));
    }
}

void path_report_add(struct gathering *gathering, const struct path_settings *path, cJSON *paths)
{
    cJSON *json = json_add_object(paths, NULL);
    json_add_text(json, "name", gathering->scope.path = path->name);
    cJSON_AddItemToObject(json, "journeys",
                          is_stored(gathering, path->name, NULL) ? gather_part(gathering, REPORT_OUTCOMES)
                                                                 : cJSON_CreateNull());
    struct hops hops = {path};
    read_histograms(gathering, (struct histogram_query){.every_hop = true}, add_to_hop, &hops);
    describe_hops(json, &hops);
    for (size_t i = 0; i < path->step_count; i++)
        tally_free(&hops.tallies[i]);
    cJSON *dimensions = cJSON_AddArrayToObject(json, "worst_values");
    for (size_t i = 0; i < path->dimension_count; i++) {
        cJSON *worst = json_add_object(dimensions, NULL);
        json_add_text(worst, "dimension", path->dimensions[i]);
        describe_worst(gathering, path->dimensions[i], worst, NULL);
    }
    cJSON *worst = json_add_object(json, "worst_moments");
    describe_worst(gathering, NULL, worst, cJSON_AddArrayToObject(json, "series"));
}
