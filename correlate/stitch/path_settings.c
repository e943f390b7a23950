#include "correlate/stitch/path_settings.h"

#include <string.h>

#include "base/clock.h"
#include "collector/protocols/binary_field.h"

enum { DEFAULT_MAX_OPEN = 2000000 };

struct step_keys {
    struct step_settings step;
    const struct node *streams;
    const char *time;
};

#define STEP(member) offsetof(struct step_keys, member)
static const struct setting step_table[] = {
    {"name", SETTING_NAME, STEP(step.name), .required = true},
    {"stream", SETTING_TEXTS, STEP(streams), .required = true, .min = 1, .max = MAX_STREAMS},
    {"type", SETTING_TEXTS, STEP(step.match.type), .min = 1, .max = MAX_WANTED_TYPES},
    {"where", SETTING_MAP, STEP(step.match.where)},
    {"id", SETTING_TEXTS, STEP(step.match.id), .required = true, .min = 1, .max = MAX_ID_FIELDS},
    {"becomes", SETTING_TEXTS, STEP(step.match.becomes), .min = 1, .max = MAX_ID_FIELDS},
    {"selective", SETTING_BOOLEAN, STEP(step.selective)},
    {"fanout", SETTING_BOOLEAN, STEP(step.fanout)},
    {"match", SETTING_CHOICE, STEP(step.matching), .choices = (const char *const[]){"exact", "last_before", NULL}},
    {"time", SETTING_TEXT, STEP(time)},
    {NULL},
};

struct path_keys {
    struct path_settings path;
    const struct node *steps, *by, *fields, *objectives;
};

#define PATH(member) offsetof(struct path_keys, member)
static const struct setting path_table[] = {
    {"name", SETTING_NAME, PATH(path.name), .required = true},
    {"steps", SETTING_LIST, PATH(steps), .required = true, .min = 2, .max = MAX_STEPS},
    {"timeout", SETTING_DURATION, PATH(path.timeout_ns), .min = 1, .max = 86400 * NS_PER_S},
    {"by", SETTING_TEXTS, PATH(by), .min = 1, .max = MAX_DIMENSIONS},
    {"fields", SETTING_TEXTS, PATH(fields), .min = 1, .max = MAX_PATH_FIELDS},
    {"keep", SETTING_CHOICE, PATH(path.keep), .choices = (const char *const[]){"all", "notable", "none", NULL}},
    {"slow", SETTING_DURATION, PATH(path.slow_ns), .min = 1, .max = 86400 * NS_PER_S},
    {"max_open", SETTING_INTEGER, PATH(path.max_open), .min = 16, .max = 100000000},
    {"objectives", SETTING_LIST, PATH(objectives), .max = MAX_OBJECTIVES},
    {NULL},
};

static int imply_last_before(const struct node *node, size_t index, struct step_settings *step, struct error *err)
{
    if (index == 0)
        return node_error(node_get(node, "match"), err, "is for later steps: the first opens every journey");
    if (node_get(node, "selective") && !step->selective)
        return node_error(node_get(node, "selective"), err, "cannot be false with 'match: last_before'");
    if (node_get(node, "fanout") && !step->fanout)
        return node_error(node_get(node, "fanout"), err, "cannot be false with 'match: last_before'");
    step->selective = step->fanout = true;
    step->match.becomes = step->match.becomes ?: step->match.id;
    return 0;
}

static int read_step(const struct node *root, const struct node *node, const struct node *by, size_t index,
                     struct step_settings *step, struct error *err)
{
    struct step_keys keys = {0};
    if (settings_read(node, step_table, &keys, err))
        return -1;
    *step = keys.step;
    step->match.node = node;
    if (step_match_read_streams(&step->match, root, err))
        return -1;
    step->match.time = node_get(node, "time");
    step->match.dimensions = by;
    if (step_is_inferred(step) && imply_last_before(node, index, step, err))
        return -1;
    if (step->fanout && !step_becomes(step))
        return node_error(node_get(node, "fanout"), err, "needs 'becomes', the field that holds each new ID");
    if (step->selective && index == 0)
        return node_error(node_get(node, "selective"), err, "is for later steps: the first opens every journey");
    return 0;
}

static int read_names(const struct node *list, const char **names, size_t *count, struct error *err)
{
    for (; *count < node_item_count(list); ++*count) {
        const struct node *item = node_item(list, *count);
        for (size_t i = 0; i < *count; i++)
            if (strcmp(names[i], item->text) == 0)
                return node_error(item, err, "'%.80s' is listed twice", item->text);
        names[*count] = item->text;
    }
    return 0;
}

/* Codecs mask the secrets that they know, under any name. This also covers a tap's fields, which nothing masks. */
static int refuse_secrets(const struct node *fields, struct error *err)
{
    for (size_t i = 0; i < node_item_count(fields); i++) {
        const char *name = node_item(fields, i)->text;
        if (name_suggests_secret(strrchr(name, '.') ?: name))
            return node_error(node_item(fields, i), err, "'%.80s' may hold a password, and is never stored", name);
    }
    return 0;
}

static int read_path(const struct node *root, const struct node *node, struct path_settings *path, struct error *err)
{
    struct path_keys keys = {.path = {.timeout_ns = NS_PER_S, .max_open = DEFAULT_MAX_OPEN, .id_count = 1}};
    if (settings_read(node, path_table, &keys, err) || settings_check_unique_names(keys.steps, err))
        return -1;
    *path = keys.path;
    if (path->slow_ns && path->keep != KEEP_NOTABLE)
        return node_error(node_get(node, "slow"), err, "has an effect only with 'keep: notable'");
    if (read_names(keys.by, path->dimensions, &path->dimension_count, err) ||
        read_names(keys.fields, path->fields, &path->field_count, err) || refuse_secrets(keys.fields, err))
        return -1;
    for (size_t i = 0; i < keys.steps->count; i++) {
        struct step_settings *step = &path->steps[path->step_count++];
        if (read_step(root, node_item(keys.steps, i), keys.by, i, step, err))
            return -1;
        step->match.fields = keys.fields;
        path->id_count += step_becomes(step);
        path->id_at_step[i] = path->id_count - 1;
    }
    return objective_list_read(keys.objectives, keys.steps, &path->objectives, err);
}

int path_list_read(const struct node *root, struct path_list *paths, struct error *err)
{
    const struct node *list = node_get(root, "paths");
    if (node_item_count(list) > MAX_PATHS)
        return node_error(list, err, "must have at most %d entries", MAX_PATHS);
    for (paths->count = 0; paths->count < node_item_count(list); paths->count++)
        if (read_path(root, node_item(list, paths->count), &paths->items[paths->count], err))
            return -1;
    return settings_check_unique_names(list, err);
}

int path_find_field(const struct path_settings *path, const char *name)
{
    for (size_t i = 0; i < path->field_count; i++)
        if (strcmp(path->fields[i], name) == 0)
            return (int)i;
    return -1;
}

uint64_t path_fingerprint(const struct path_settings *path)
{
    static const char *const keys[] = {"name", "id", "becomes", "fanout", "match", "time"};
    uint64_t sum = node_fingerprint(path->steps->match.dimensions);
    for (size_t step = 0; step < path->step_count; step++)
        for (size_t i = 0; i < COUNT_OF(keys); i++)
            sum =
                sum * UINT64_C(0x9E3779B97F4A7C15) + node_fingerprint(node_get(path->steps[step].match.node, keys[i]));
    return sum;
}
