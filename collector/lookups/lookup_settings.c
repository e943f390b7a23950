#include "collector/lookups/lookup_settings.h"

#include <fcntl.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/settings.h"
#include "collector/decode/route_fields.h"
#include "collector/lookups/key.h"

enum { MAX_FILE_MIB = 1024 };

struct lookup_keys {
    struct lookup_settings lookup;
    const char *from, *file;
    const struct node *stream, *values, *columns, *learn, *forget;
    int match;
};

static const char *const match_names[] = {"exact", "subnet", "range", NULL};
static const char *const scope_names[] = {"session", "stream", NULL};

#define AT(member) offsetof(struct lookup_keys, member)
static const struct setting lookup_table[] = {
    {"name", SETTING_NAME, AT(lookup.name), .required = true},
    {"stream", SETTING_TEXTS, AT(stream), .required = true, .min = 1, .max = MAX_STREAMS},
    {"type", SETTING_TEXTS, AT(lookup.type), .min = 1, .max = 255},
    {"where", SETTING_MAP, AT(lookup.where)},
    {"key", SETTING_TEXTS, AT(lookup.key), .min = 1, .max = MAX_ID_FIELDS},
    {"default", SETTING_TEXT, AT(lookup.fallback)},
    {"from", SETTING_TEXT, AT(from)},
    {"values", SETTING_MAP, AT(values)},
    {"file", SETTING_TEXT, AT(file)},
    {"columns", SETTING_TEXTS, AT(columns), .min = 2, .max = MAX_ID_FIELDS + 1},
    {"match", SETTING_CHOICE, AT(match), .choices = match_names},
    {"learn", SETTING_LIST, AT(learn), .min = 1, .max = MAX_LOOKUP_RULES},
    {"forget", SETTING_LIST, AT(forget), .min = 1, .max = MAX_LOOKUP_RULES},
    {"scope", SETTING_CHOICE, AT(lookup.scope), .choices = scope_names},
    {"keep", SETTING_DURATION, AT(lookup.keep_ns), .min = 1, .max = 366 * (86400 * NS_PER_S)},
    {"limit", SETTING_INTEGER, AT(lookup.limit), .min = 1, .max = 1 << 30},
    {NULL},
};

#define RULE_AT(member) offsetof(struct lookup_rule_settings, member)
#define RULE_KEYS                                                                                         \
    {"type", SETTING_TEXTS, RULE_AT(type), .min = 1, .max = 255}, {"where", SETTING_MAP, RULE_AT(where)}, \
    {                                                                                                     \
        "key", SETTING_TEXTS, RULE_AT(key), .min = 1, .max = MAX_ID_FIELDS                                \
    }
static const struct setting forget_table[] = {RULE_KEYS, {NULL}};
static const struct setting learn_table[] = {
    RULE_KEYS, {"value", SETTING_TEXTS, RULE_AT(value), .required = true, .min = 1, .max = 1}, {NULL}};

static int check_keys(const struct node *node, const struct lookup_keys *keys, struct error *err)
{
    if (!!keys->learn + !!keys->file + !!keys->values + !!keys->from != 1)
        return node_error(node, err, "a look-up needs exactly one of 'learn', 'file', 'values' and 'from'");
    if (!keys->from && !keys->lookup.key)
        return node_error(node, err, "the key 'key' is required");
    const struct {
        const char *key, *partner;
        bool has_partner;
    } needs[] = {
        {"key", "'learn', 'file' or 'values'", !keys->from},
        {"columns", "'file'", keys->file},
        {"match", "'file' or 'values'", keys->file || keys->values},
        {"forget", "'learn'", keys->learn},
        {"scope", "'learn'", keys->learn},
        {"keep", "'learn'", keys->learn},
        {"limit", "'learn'", keys->learn},
    };
    for (size_t i = 0; i < COUNT_OF(needs); i++)
        if (node_get(node, needs[i].key) && !needs[i].has_partner)
            return node_error(node_get(node, needs[i].key), err, "goes only with %s", needs[i].partner);
    if (route_field_find(keys->lookup.name) != ROUTE_FIELDS)
        return node_error(node_get(node, "name"), err, "every wire message already has a field '%s'",
                          keys->lookup.name);
    return 0;
}

static int read_streams(const struct node *root, const struct node *names, struct lookup_settings *lookup,
                        struct error *err)
{
    for (size_t i = 0; i < node_item_count(names); i++) {
        const int stream = settings_find_named(node_get(root, "streams"), node_item(names, i), err);
        if (stream < 0)
            return -1;
        stream_set_add(&lookup->streams, stream);
    }
    return 0;
}

static int read_rules(const struct node *list, const struct setting *table, struct lookup_settings *lookup,
                      struct error *err)
{
    for (size_t i = 0; i < node_item_count(list); i++) {
        struct lookup_rule_settings *rule = ARRAY_PUSH(lookup->rules);
        *rule = (struct lookup_rule_settings){0};
        if (settings_read(node_item(list, i), table, rule, err))
            return -1;
        if (rule->key && node_item_count(rule->key) != node_item_count(lookup->key))
            return node_error(rule->key, err, "must have as many fields as the look-up's own key");
        if (!rule->value && !rule->type && !rule->where)
            return node_error(node_item(list, i), err, "needs a 'type' or a 'where', or else every message forgets");
    }
    return 0;
}

/* Addresses go by subnet and ports by range, if the key has nothing else. */
static enum key_match usual_match(const struct node *key)
{
    unsigned fields = 0;
    for (size_t i = 0; i < node_item_count(key); i++)
        fields |= 1U << route_field_find(node_item(key, i)->text);
    if (!(fields & ~(1U << ROUTE_SRC_IP | 1U << ROUTE_DST_IP)))
        return MATCH_SUBNET;
    return fields & ~(1U << ROUTE_SRC_PORT | 1U << ROUTE_DST_PORT) ? MATCH_EXACT : MATCH_RANGE;
}

static size_t count_parts(const struct lookup_settings *lookup)
{
    return lookup->table.match == MATCH_EXACT ? node_item_count(lookup->key) : 1;
}

/* A key of several parts has them joined by `|`, as an ID has. */
static int read_value(const struct node *item, struct lookup_settings *lookup, struct error *err)
{
    if (item->kind != NODE_TEXT || !*item->text)
        return node_error(item, err, "must be a text that is not empty");
    const size_t part_count = count_parts(lookup);
    char *copy = must_strdup(item->key), *rest = copy;
    const char *cells[MAX_ID_FIELDS + 1];
    for (size_t i = 0; i + 1 < part_count && rest; i++)
        cells[i] = strsep(&rest, "|");
    cells[part_count - 1] = rest;
    cells[part_count] = item->text;
    struct error cause;
    const int result = rest ? fixed_table_add(&lookup->table, cells, part_count, item->line, &cause)
                            : error_set(&cause, "must have %zu parts, joined by '|'", part_count);
    free(copy);
    return result ? node_error(item, err, "%s", cause.text) : 0;
}

static int read_values(const struct node *values, struct lookup_settings *lookup, struct error *err)
{
    for (size_t i = 0; i < values->count; i++)
        if (read_value(&values->items[i], lookup, err))
            return -1;
    return fixed_table_finish(&lookup->table, values->file, err);
}

static int load_file(const struct node *file, const char *path, struct buffer *bytes, struct error *err)
{
    struct stat status;
    const bool exists = stat(path, &status) == 0;
    if (exists && (!S_ISREG(status.st_mode) || status.st_size > (off_t)MAX_FILE_MIB << 20))
        return node_error(file, err, "%s must be a plain file of at most %d MiB", path, MAX_FILE_MIB);
    return !exists || file_read(AT_FDCWD, path, bytes) ? node_error(file, err, "%s: %m", path) : 0;
}

static int read_file(const struct node *names, struct lookup_settings *lookup, struct error *err)
{
    const struct node *file = node_get(lookup->node, "file");
    const size_t part_count = count_parts(lookup);
    if (names && node_item_count(names) != part_count + 1)
        return node_error(names, err, "must name %zu columns: the key's, and then the value's", part_count + 1);
    const char *columns[MAX_ID_FIELDS + 1];
    for (size_t i = 0; i <= part_count; i++) {
        if (names || (i < part_count && lookup->table.match == MATCH_EXACT))
            columns[i] = node_item(names ?: lookup->key, i)->text;
        else
            columns[i] = i < part_count ? match_names[lookup->table.match] : lookup->name;
        if (i && strcasecmp(columns[i], columns[i - 1]) == 0)
            return node_error(names ?: file, err, "two of its columns are '%.80s'; name them in 'columns'", columns[i]);
    }
    char *path = node_file_path(file);
    struct buffer bytes = {0};
    int result = load_file(file, path, &bytes, err)
                     ?: fixed_table_read_csv(&lookup->table, path, &bytes, columns, part_count, err);
    if (!result && !lookup->table.rows.count)
        result = node_error(file, err, "%s has no row with a value", path);
    buffer_free(&bytes);
    free(path);
    return result;
}

static int read_lookup(const struct node *root, const struct node *node, struct lookup_settings *lookup,
                       struct error *err)
{
    struct lookup_keys keys = {{node, .limit = DEFAULT_LEARNT_ENTRIES}, .match = -1};
    if (settings_read(node, lookup_table, &keys, err) || check_keys(node, &keys, err))
        return -1;
    *lookup = keys.lookup;
    lookup->copies_key = keys.from;
    lookup->key = keys.from ? node_get(node, "from") : lookup->key;
    if (keys.file || keys.values)
        lookup->table.match = keys.match < 0 ? usual_match(lookup->key) : (enum key_match)keys.match;
    lookup->fingerprint =
        key_add_number(key_add_text(lookup->scope, lookup->name, strlen(lookup->name)), node_fingerprint(lookup->key));
    if (read_streams(root, keys.stream, lookup, err) || read_rules(keys.forget, forget_table, lookup, err) ||
        read_rules(keys.learn, learn_table, lookup, err))
        return -1;
    /* A further type or condition says nothing new of the entries that there are. */
    if (keys.learn)
        lookup->fingerprint =
            key_add_number(lookup->fingerprint, node_fingerprint(node_get(node_item(keys.learn, 0), "value")));
    return keys.values ? read_values(keys.values, lookup, err) : keys.file ? read_file(keys.columns, lookup, err) : 0;
}

struct lookup_list *lookup_list_read(const struct node *root, struct error *err)
{
    const struct node *nodes = node_get(root, "lookups");
    const size_t count = node_item_count(nodes);
    if (count > MAX_LOOKUPS) {
        node_error(nodes, err, "must have at most %d entries", MAX_LOOKUPS);
        return NULL;
    }
    struct lookup_list *list = must_calloc(1, sizeof *list + count * sizeof *list->items);
    for (size_t i = 0; i < count; i++) {
        if (read_lookup(root, node_item(nodes, i), &list->items[list->count++], err)) {
            lookup_list_free(list);
            return NULL;
        }
    }
    return list;
}

void lookup_list_free(struct lookup_list *list)
{
    for (size_t i = 0; list && i < list->count; i++) {
        fixed_table_free(&list->items[i].table);
        free(list->items[i].rules.items);
    }
    free(list);
}
