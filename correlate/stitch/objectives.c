#include "correlate/stitch/objectives.h"

#include <stddef.h>
#include <string.h>

#include "base/units.h"

enum { WHOLE = 1000000 };

struct objective_keys {
    const char *metric, *from, *to, *at_most;
    int64_t min_samples;
};

#define KEY(member) .offset = offsetof(struct objective_keys, member)
static const struct setting objective_table[] = {
    {"metric", SETTING_TEXT, KEY(metric), .required = true},
    {"from", SETTING_NAME, KEY(from)},
    {"to", SETTING_NAME, KEY(to)},
    {"at_most", SETTING_TEXT, KEY(at_most), .required = true},
    {"min_samples", SETTING_INTEGER, KEY(min_samples), .min = 1, .max = 1000000000},
    {NULL},
};

static int read_hop(const struct node *map, const struct node *steps, size_t *hop, struct error *err)
{
    const struct node *from_node = node_get(map, "from"), *to_node = node_get(map, "to");
    int last = (int)steps->count - 1, from = 0, to = last;
    if ((from_node && (from = settings_find_named(steps, from_node, err)) < 0) ||
        (to_node && (to = settings_find_named(steps, to_node, err)) < 0))
        return -1;
    to = from_node && !to_node ? from + 1 : to;
    from = to_node && !from_node ? to - 1 : from;
    const bool is_total = from == 0 && to == last;
    if (!is_total && (from < 0 || to > last || to != from + 1))
        return node_error(to_node ?: from_node, err,
                          "a hop goes from one step to the next, and the total from %s to %s",
                          node_get(node_item(steps, 0), "name")->text, node_get(node_item(steps, last), "name")->text);
    *hop = is_total ? last : from;
    return 0;
}

static int read_lost(const struct node *map, struct objective *objective, struct error *err)
{
    const struct node *limit = node_get(map, "at_most"), *end = node_get(map, "from") ?: node_get(map, "to");
    int64_t share;
    if (end)
        return node_error(end, err, "does not apply to the metric lost, which is of the whole path");
    if (!parse_decimal(limit->text, 4, "%", &share) || share >= WHOLE)
        return node_error(limit, err, "must be a share below 100%%, such as 0.5%%, got '%.80s'", limit->text);
    objective->metric = OBJECTIVE_LOST;
    objective->spared_millionths = share;
    return 0;
}

static int read_latency(const struct node *map, struct objective *objective, struct error *err)
{
    const struct node *limit = node_get(map, "at_most");
    uint32_t rank = WHOLE;
    objective->metric = strcmp(objective->metric_name, "max") == 0 ? OBJECTIVE_MAX : OBJECTIVE_PERCENTILE;
    if (objective->metric == OBJECTIVE_PERCENTILE && !parse_percentile(objective->metric_name, &rank))
        return node_error(node_get(map, "metric"), err,
                          "must be a percentile such as p99 or p99.9, max or lost, got '%.80s'",
                          objective->metric_name);
    if (!parse_duration(limit->text, &objective->limit_ns) || objective->limit_ns <= 0)
        return node_error(limit, err, "must be a duration above zero, such as 100us, got '%.80s'", limit->text);
    objective->spared_millionths = WHOLE - rank;
    return 0;
}

static int read_objective(const struct node *map, const struct node *steps, struct objective *objective,
                          struct error *err)
{
    struct objective_keys keys = {0};
    if (settings_read(map, objective_table, &keys, err))
        return -1;
    *objective = (struct objective){.metric_name = keys.metric};
    if ((strcmp(keys.metric, "lost") == 0 ? read_lost : read_latency)(map, objective, err))
        return -1;
    /* With fewer, not even one sample falls in the share that is spared. */
    const uint32_t spared = objective->spared_millionths;
    objective->min_samples = keys.min_samples ?: spared ? (WHOLE + spared - 1) / spared : 1;
    return read_hop(map, steps, &objective->hop, err);
}

int objective_list_read(const struct node *list, const struct node *steps, struct objective_list *objectives,
                        struct error *err)
{
    for (objectives->count = 0; objectives->count < node_item_count(list); objectives->count++)
        if (read_objective(node_item(list, objectives->count), steps, &objectives->items[objectives->count], err))
            return -1;
    return 0;
}
