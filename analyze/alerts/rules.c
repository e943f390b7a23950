#include "analyze/alerts/rules.h"

#include <stdio.h>
#include <string.h>
#include <xxhash.h>

#include "base/incident.h"
#include "base/memory.h"

#define MINUTE_NS (60 * NS_PER_S)
#define DAY_NS (86400 * NS_PER_S)

enum { MILLION = 1000000 };

/* A rule as it is written. */
struct keys {
    const char *name, *metric, *description, *path, *from, *to, *line, *host, *process, *attribute, *above, *clear,
        *no_data, *by;
    const struct node *stream, *active, *where;
    int severity;
    int64_t window_ns, for_ns, baseline_ns, min_samples;
};

#define KEY(name, kind, field) .key = (name), .type = (kind), .offset = offsetof(struct keys, field)

static const struct setting key_table[] = {
    {KEY("name", SETTING_NAME, name), .required = true},
    {KEY("metric", SETTING_TEXT, metric), .required = true},
    {KEY("path", SETTING_NAME, path)},
    {KEY("from", SETTING_NAME, from)},
    {KEY("to", SETTING_NAME, to)},
    {KEY("by", SETTING_TEXT, by)},
    {KEY("where", SETTING_MAP, where)},
    {KEY("stream", SETTING_TEXTS, stream), .min = 1, .max = MAX_STREAMS},
    {KEY("line", SETTING_NAME, line)},
    {KEY("host", SETTING_TEXT, host)},
    {KEY("process", SETTING_TEXT, process)},
    {KEY("attribute", SETTING_TEXT, attribute)},
    {KEY("above", SETTING_TEXT, above)},
    {KEY("clear", SETTING_TEXT, clear)},
    {KEY("window", SETTING_DURATION, window_ns), .min = NS_PER_S, .max = DAY_NS},
    {KEY("for", SETTING_DURATION, for_ns), .max = DAY_NS},
    {KEY("min_samples", SETTING_INTEGER, min_samples), .min = 1, .max = 1000000000},
    {KEY("baseline", SETTING_DURATION, baseline_ns), .min = NS_PER_S, .max = 30 * DAY_NS},
    {KEY("no_data", SETTING_TEXT, no_data)},
    {KEY("active", SETTING_MAP, active)},
    {KEY("severity", SETTING_CHOICE, severity), .choices = (const char *const[]){"critical", "warning", "info", NULL}},
    {KEY("description", SETTING_TEXT, description)},
    {0},
};

#define COMMON_KEYS "name, metric, for, active, severity, description"
#define WINDOW_KEYS COMMON_KEYS ", above, clear, window"
#define PATH_KEYS WINDOW_KEYS ", path, by, where, min_samples, no_data"

static const struct {
    const char *name, *keys;
    enum alert_unit unit;
} metrics[METRICS] = {
    [METRIC_PERCENTILE] = {"", PATH_KEYS ", from, to, baseline", UNIT_NS},
    [METRIC_MAX] = {"max", PATH_KEYS ", from, to, baseline", UNIT_NS},
    [METRIC_LOST] = {"lost", PATH_KEYS, UNIT_SHARE},
    [METRIC_GAPS] = {"gaps", WINDOW_KEYS ", stream, line", UNIT_COUNT},
    [METRIC_MISSING] = {"missing", WINDOW_KEYS ", stream, line", UNIT_COUNT},
    [METRIC_MICROBURSTS] = {"microbursts", WINDOW_KEYS ", stream", UNIT_COUNT},
    [METRIC_DROPS] = {"drops", WINDOW_KEYS, UNIT_COUNT},
    [METRIC_STALE] = {"stale", COMMON_KEYS ", stream", UNIT_NS},
    [METRIC_CLOCK_FAULT] = {"clock_fault", COMMON_KEYS ", host", UNIT_NONE},
    [METRIC_SILENT_SENDER] = {"silent_sender", COMMON_KEYS ", above, host, process", UNIT_NS},
    [METRIC_ATTRIBUTE] = {"attribute", COMMON_KEYS ", attribute, above, clear", UNIT_COUNT},
};

static int read_metric(const struct node *node, struct alert_rule *rule, struct error *err)
{
    rule->metric = METRIC_MAX;
    while (rule->metric < METRICS && strcmp(metrics[rule->metric].name, node->text) != 0)
        rule->metric++;
    if (parse_percentile(node->text, &rule->parts_per_million))
        rule->metric = METRIC_PERCENTILE;
    if (rule->metric == METRICS)
        return node_error(node, err,
                          "must be a percentile such as p99 or p99.9, or one of max, lost, gaps, missing, microbursts, "
                          "drops, stale, clock_fault, silent_sender, attribute, got '%.80s'",
                          node->text);
    rule->unit = metrics[rule->metric].unit;
    return 0;
}

static bool is_listed(const char *listing, const char *word)
{
    for (const char *at = listing; *at; at += strspn(at, ", ")) {
        size_t length = strcspn(at, ",");
        if (length == strlen(word) && memcmp(at, word, length) == 0)
            return true;
        at += length;
    }
    return false;
}

static int check_keys_apply(const struct node *map, const struct alert_rule *rule, struct error *err)
{
    for (size_t i = 0; i < map->count; i++)
        if (!is_listed(metrics[rule->metric].keys, map->items[i].key))
            return node_error(&map->items[i], err, "does not apply to the metric %s; allowed here: %s",
                              rule->metric_name, metrics[rule->metric].keys);
    return 0;
}

static const char *name_at(const void *items, size_t index, size_t size)
{
    return *(const char *const *)((const char *)items + index * size);
}

/* Looks among `count` structs of `size` bytes whose first member is a name. Returns the index, or -1. */
static int find_named(const struct node *reference, const void *items, size_t count, size_t size, struct error *err)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(name_at(items, i, size), reference->text) == 0)
            return (int)i;
    struct buffer names = {0};
    for (size_t i = 0; i < count; i++)
        buffer_printf(&names, "%s%s", i ? ", " : "", name_at(items, i, size));
    node_error(reference, err, "nothing is named '%.80s'; allowed: %s", reference->text,
               count ? buffer_text(&names) : "(none is declared)");
    buffer_free(&names);
    return -1;
}

#define FIND_NAMED(reference, items, count, err) find_named(reference, &(items)->name, count, sizeof *(items), err)

/* Either end names a hop. With neither, the rule is on the total. */
static int read_hop(const struct node *map, const struct path_settings *path, struct alert_rule *rule,
                    struct error *err)
{
    const struct node *from_node = node_get(map, "from"), *to_node = node_get(map, "to");
    int last = (int)path->step_count - 1, from = 0, to = last;
    if (from_node && (from = FIND_NAMED(from_node, path->steps, path->step_count, err)) < 0)
        return -1;
    if (to_node && (to = FIND_NAMED(to_node, path->steps, path->step_count, err)) < 0)
        return -1;
    if (from_node && !to_node)
        to = from + 1;
    if (to_node && !from_node)
        from = to - 1;
    bool total = from == 0 && to == last;
    if (!total && (from < 0 || to > last || to != from + 1))
        return node_error(to_node ? to_node : from_node, err,
                          "a hop goes from one step to the next, and the total from %s to %s", path->steps[0].name,
                          path->steps[last].name);
    rule->from_index = (size_t)from;
    rule->to_index = (size_t)to;
    rule->hop = (size_t)(total ? last : from);
    rule->inferred = path_hop_is_inferred(path, rule->hop);
    alert_copy_text(rule->from_step, NAME_BYTES, path->steps[from].name);
    alert_copy_text(rule->to_step, NAME_BYTES, path->steps[to].name);
    return 0;
}

static int read_no_data(const struct node *node, struct alert_rule *rule, struct error *err)
{
    rule->no_data_ns = node ? 0 : max_ns(MINUTE_NS, rule->window_ns);
    if (!node || strcmp(node->text, "off") == 0)
        return 0;
    if (!parse_duration(node->text, &rule->no_data_ns) || rule->no_data_ns < rule->window_ns ||
        rule->no_data_ns > 30 * DAY_NS)
        return node_error(node, err, "must be off, or a duration from the window (%s) to 30d, got '%.80s'",
                          format_duration(rule->window_ns).text, node->text);
    return 0;
}

static int read_path(const struct node *map, const struct path_list *paths, struct alert_rule *rule, struct error *err)
{
    const struct node *name = node_get(map, "path"), *baseline = node_get(map, "baseline");
    if (!name)
        return node_error(map, err, "the key 'path' is required for the metric %s", rule->metric_name);
    int index = FIND_NAMED(name, paths->items, paths->count, err);
    if (index < 0)
        return -1;
    rule->path_index = (size_t)index;
    alert_copy_text(rule->path, NAME_BYTES, name->text);
    int64_t windows = rule->baseline_ns / rule->window_ns;
    if (baseline && (windows < 2 || windows > MAX_BASELINE_WINDOWS))
        return node_error(baseline, err, "must be 2 to %d times the window (%s), got '%s'", MAX_BASELINE_WINDOWS,
                          format_duration(rule->window_ns).text, baseline->text);
    rule->unit = baseline ? UNIT_RATIO : rule->unit;
    if (rule->metric != METRIC_LOST && read_hop(map, &paths->items[index], rule, err))
        return -1;
    if (rule->metric == METRIC_LOST && path_finishes_early(&paths->items[index]))
        rule->loss_delay_s = (paths->items[index].timeout_ns + NS_PER_S - 1) / NS_PER_S;
    if (selection_read(map, &paths->items[index], &rule->selection, err))
        return -1;
    return read_no_data(node_get(map, "no_data"), rule, err);
}

/* The key that a stream must have before the metric means anything for it, or NULL. */
static const char *missing_stream_key(const struct alert_rule *rule, const struct stream_settings *stream)
{
    if (rule->metric == METRIC_STALE && !stream->stale_after_ns)
        return "stale_after";
    return rule->metric == METRIC_MICROBURSTS && !stream->microburst_mbps ? "microburst_mbps" : NULL;
}

static int read_line(const struct node *line, const struct stream_list *streams, struct alert_rule *rule,
                     struct error *err)
{
    size_t first = stream_set_next(&rule->streams, 0);
    if (stream_set_next(&rule->streams, first + 1) < MAX_STREAMS)
        return node_error(line, err, "needs 'stream' to name exactly one stream");
    const struct stream_settings *stream = &streams->items[first];
    rule->line = FIND_NAMED(line, stream->lines, stream->has_lines ? stream->line_count : 0, err);
    return rule->line < 0 ? -1 : 0;
}

static int read_streams(const struct node *map, const struct stream_list *streams, struct alert_rule *rule,
                        struct error *err)
{
    const struct node *names = node_get(map, "stream"), *line = node_get(map, "line");
    for (size_t i = 0; i < node_item_count(names); i++) {
        int index = FIND_NAMED(node_item(names, i), streams->items, streams->count, err);
        if (index < 0)
            return -1;
        const char *key = missing_stream_key(rule, &streams->items[index]);
        if (key)
            return node_error(node_item(names, i), err, "the stream %s needs the key '%s' for the metric %s",
                              streams->items[index].name, key, rule->metric_name);
        stream_set_add(&rule->streams, (size_t)index);
    }
    for (size_t i = 0; !names && i < streams->count; i++)
        if (!missing_stream_key(rule, &streams->items[i]))
            stream_set_add(&rule->streams, i);
    if (stream_set_next(&rule->streams, 0) == MAX_STREAMS)
        return node_error(node_get(map, "metric"), err, "%s needs a stream with the key '%s'", rule->metric_name,
                          missing_stream_key(rule, &streams->items[0]));
    return line ? read_line(line, streams, rule, err) : 0;
}

static int read_limit(const struct node *node, enum alert_unit unit, int64_t *limit, struct error *err)
{
    static const char *const allowed[] = {
        [UNIT_NS] = "a duration with a unit (ns, us, ms, s, m, h or d), such as 50us",
        [UNIT_COUNT] = "a whole number, 0 or more",
        [UNIT_SHARE] = "a share below 100%, such as 0.5%",
        [UNIT_RATIO] = "a ratio to the baseline, such as 1.5x",
    };
    bool valid = unit == UNIT_NS      ? parse_duration(node->text, limit)
                 : unit == UNIT_COUNT ? parse_integer(node->text, limit) && *limit >= 0
                 : unit == UNIT_SHARE ? parse_decimal(node->text, 4, "%", limit) && *limit < MILLION
                                      : parse_decimal(node->text, 6, "x", limit) && *limit > 0;
    if (valid)
        return 0;
    bool is_ratio = unit == UNIT_NS && parse_decimal(node->text, 6, "x", limit);
    return node_error(node, err, "must be %s, got '%.80s'%s", allowed[unit], node->text,
                      is_ratio ? "; a ratio needs the key 'baseline'" : "");
}

static int read_limits(const struct node *map, struct alert_rule *rule, struct error *err)
{
    const struct node *above = node_get(map, "above"), *clear = node_get(map, "clear");
    if (!above && (rule_watches_path(rule) || rule->metric == METRIC_ATTRIBUTE))
        return node_error(map, err, "the key 'above' is required for the metric %s", rule->metric_name);
    rule->above = rule->metric == METRIC_SILENT_SENDER ? 5 * NS_PER_S : 0;
    if (above && read_limit(above, rule->unit, &rule->above, err))
        return -1;
    if (above && rule->metric == METRIC_SILENT_SENDER && (rule->above < NS_PER_S || rule->above > DAY_NS))
        return node_error(above, err, "must be 1s to 1d, got '%s'", above->text);
    rule->clear = rule->above;
    if (clear && read_limit(clear, rule->unit, &rule->clear, err))
        return -1;
    if (rule->clear > rule->above)
        return node_error(clear, err, "must be at most 'above' (%s)", alert_format_value(rule->unit, rule->above).text);
    return 0;
}

static int read_text(const struct node *node, char *out, size_t size, struct error *err)
{
    if (node && strlen(node->text) >= size)
        return node_error(node, err, "must be at most %zu bytes long", size - 1);
    if (node)
        alert_copy_text(out, size, node->text);
    return 0;
}

static int read_rule(const struct node *map, const struct stream_list *streams, const struct path_list *paths,
                     struct alert_rule *rule, struct error *err)
{
    struct keys keys = {.severity = SEVERITY_WARNING, .window_ns = 10 * NS_PER_S, .min_samples = 1};
    memset(rule, 0, sizeof *rule);
    if (settings_read(map, key_table, &keys, err) || read_metric(node_get(map, "metric"), rule, err) ||
        read_text(node_get(map, "name"), rule->name, NAME_BYTES, err) ||
        read_text(node_get(map, "metric"), rule->metric_name, NAME_BYTES, err) ||
        read_text(node_get(map, "description"), rule->description, DESCRIPTION_BYTES, err) ||
        read_text(node_get(map, "host"), rule->host, NAME_BYTES, err) ||
        read_text(node_get(map, "process"), rule->process, NAME_BYTES, err) || check_keys_apply(map, rule, err) ||
        read_text(node_get(map, "attribute"), rule->attribute, ATTRIBUTE_BYTES, err) ||
        schedule_read(keys.active, &rule->active, err))
        return -1;
    if (rule->metric == METRIC_ATTRIBUTE && !keys.attribute)
        return node_error(map, err, "the key 'attribute' is required for the metric attribute");
    if (keys.window_ns % NS_PER_S)
        return node_error(node_get(map, "window"), err, "must be a whole number of seconds, got '%s'",
                          format_duration(keys.window_ns).text);
    rule->severity = (enum alert_severity)keys.severity;
    rule->window_ns = rule_watches_state(rule) ? 0 : keys.window_ns;
    rule->for_ns = keys.for_ns;
    rule->baseline_ns = keys.baseline_ns;
    rule->min_samples = keys.min_samples;
    rule->line = EVERY_LINE;
    if (rule_watches_path(rule) && read_path(map, paths, rule, err))
        return -1;
    if (is_listed(metrics[rule->metric].keys, "stream") && read_streams(map, streams, rule, err))
        return -1;
    return read_limits(map, rule, err);
}

int alert_rules_read(const struct node *root, const struct stream_list *streams, const struct path_list *paths,
                     struct alert_rules *rules, struct error *err)
{
    const struct node *list = node_get(root, "alerts");
    rules->count = 0;
    if (!list)
        return 0;
    if (list->kind != NODE_LIST || list->count > MAX_RULES)
        return node_error(list, err, "must be a list of up to %d rules", MAX_RULES);
    for (size_t i = 0; i < list->count; i++) {
        if (read_rule(&list->items[i], streams, paths, &rules->items[i], err))
            return -1;
        if (rules->items[i].metric == METRIC_ATTRIBUTE && !node_get(root, "state"))
            return node_error(&list->items[i], err, "the metric attribute needs the top-level key 'state'");
    }
    if (settings_check_unique_names(list, err))
        return -1;
    rules->count = list->count;
    return 0;
}

static void copy_without_places(struct alert_rule *plain, const struct alert_rule *rule)
{
    memcpy(plain, rule, sizeof *plain);
    plain->path_index = plain->hop = plain->from_index = plain->to_index = plain->selection.by_index = 0;
    plain->line = 0;
    memset(&plain->streams, 0, sizeof plain->streams);
    memset(plain->selection.condition_indexes, 0, sizeof plain->selection.condition_indexes);
}

bool rules_are_same(const struct alert_rule *a, const struct alert_rule *b)
{
    return strcmp(a->name, b->name) == 0 && rule_fingerprint(a) == rule_fingerprint(b);
}

uint64_t rule_fingerprint(const struct alert_rule *rule)
{
    struct alert_rule plain;
    copy_without_places(&plain, rule);
    return XXH3_64bits(&plain, sizeof plain);
}
