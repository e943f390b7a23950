#include "base/settings.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <xxhash.h>

#include "base/buffer.h"
#include "base/slot_table.h"
#include "base/units.h"

static void add_to_listing(struct buffer *listing, const char *word)
{
    buffer_printf(listing, "%s%s", listing->length ? ", " : "", word);
}

static int refuse(const struct node *node, const char *allowed, struct error *err)
{
    if (node->kind != NODE_TEXT)
        return node_error(node, err, "must be %s, got a %s", allowed, node->kind == NODE_LIST ? "list" : "map");
    if (!node->text[0])
        return node_error(node, err, "must be %s, got nothing", allowed);
    return node_error(node, err, "must be %s, got '%.80s'", allowed, node->text);
}

static struct short_text format_integer(int64_t number)
{
    struct short_text out;
    snprintf(out.text, sizeof out.text, "%" PRId64, number);
    return out;
}

static int read_number(const struct node *node, const struct setting *setting, int64_t *out, struct error *err)
{
    static const struct {
        bool (*parse)(const char *, int64_t *);
        struct short_text (*format)(int64_t);
        const char *allowed;
    } kinds[] = {
        [SETTING_INTEGER] = {parse_integer, format_integer, "a whole number"},
        [SETTING_DURATION] = {parse_duration, format_duration,
                              "a duration with a unit (ns, us, ms, s, m, h or d), such as 20ms"},
        [SETTING_SIZE] = {parse_size, format_size, "a size with a unit (B, kB, MB, GB, TB or KiB to TiB), such as 2GB"},
    };
    __auto_type kind = &kinds[setting->type];
    if (node->kind != NODE_TEXT || !kind->parse(node->text, out))
        return refuse(node, kind->allowed, err);
    if ((setting->min || setting->max) && (*out < setting->min || *out > setting->max))
        return node_error(node, err, "must be %s to %s, got '%s'", kind->format(setting->min).text,
                          kind->format(setting->max).text, node->text);
    return 0;
}

static int read_choice(const struct node *node, const char *const *choices, int *out, struct error *err)
{
    for (int i = 0; node->kind == NODE_TEXT && choices[i]; i++) {
        if (strcasecmp(choices[i], node->text) == 0) {
            *out = i;
            return 0;
        }
    }
    struct buffer allowed = {0};
    for (int i = 0; choices[i]; i++)
        buffer_printf(&allowed, "%s%s", i ? ", " : "one of ", choices[i]);
    refuse(node, buffer_text(&allowed), err);
    buffer_free(&allowed);
    return -1;
}

static int read_boolean(const struct node *node, bool *out, struct error *err)
{
    int choice = 0;
    if (read_choice(node, (const char *const[]){"false", "true", NULL}, &choice, err))
        return -1;
    *out = choice;
    return 0;
}

static bool is_text(const struct node *node)
{
    return node->kind == NODE_TEXT && node->text[0];
}

bool settings_is_name(const char *text)
{
    size_t length = strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-");
    return length && length < NAME_BYTES && !text[length];
}

static int check_length(const struct node *node, const struct setting *setting, struct error *err)
{
    int64_t count = (int64_t)node_item_count(node);
    if ((setting->min || setting->max) && (count < setting->min || count > setting->max))
        return node_error(node, err, "must have %" PRId64 " to %" PRId64 " entries, got %" PRId64, setting->min,
                          setting->max, count);
    return 0;
}

static int read_value(const struct node *node, const struct setting *setting, void *out, struct error *err)
{
    switch (setting->type) {
    case SETTING_TEXT:
        *(const char **)out = node->text;
        return is_text(node) ? 0 : refuse(node, "text", err);
    case SETTING_NAME:
        *(const char **)out = node->text;
        return is_text(node) && settings_is_name(node->text)
                   ? 0
                   : refuse(node, "a name of up to 63 letters, digits, '_', '.' or '-'", err);
    case SETTING_BOOLEAN:
        return read_boolean(node, out, err);
    case SETTING_CHOICE:
        return read_choice(node, setting->choices, out, err);
    case SETTING_TEXTS:
        *(const struct node **)out = node;
        for (size_t i = 0; i < node_item_count(node); i++)
            if (!is_text(node_item(node, i)))
                return refuse(node_item(node, i), "text or a list of texts", err);
        return check_length(node, setting, err);
    case SETTING_LIST:
        *(const struct node **)out = node;
        return node->kind == NODE_LIST ? check_length(node, setting, err) : refuse(node, "a list", err);
    case SETTING_MAP:
        *(const struct node **)out = node;
        return node->kind == NODE_MAP ? 0 : refuse(node, "a map of keys and values", err);
    case SETTING_INTEGER:
    case SETTING_DURATION:
    case SETTING_SIZE:
        return read_number(node, setting, out, err);
    }
    return -1;
}

static int refuse_key(const struct node *node, const struct setting *table, struct error *err)
{
    struct buffer allowed = {0};
    for (; table->key; table++)
        add_to_listing(&allowed, table->key);
    node_error(node, err, "unknown key; allowed here: %s", buffer_text(&allowed));
    buffer_free(&allowed);
    return -1;
}

int settings_read(const struct node *map, const struct setting *table, void *out, struct error *err)
{
    if (!map)
        return 0;
    if (map->kind != NODE_MAP)
        return refuse(map, "a map of keys and values", err);
    for (const struct node *node = map->items; node < map->items + map->count; node++) {
        const struct setting *setting = table;
        while (setting->key && strcmp(setting->key, node->key) != 0)
            setting++;
        if (!setting->key)
            return refuse_key(node, table, err);
        if (read_value(node, setting, (char *)out + setting->offset, err))
            return -1;
    }
    for (; table->key; table++)
        if (table->required && !node_get(map, table->key))
            return node_error(map, err, "the key '%s' is required", table->key);
    return 0;
}

static const char *name_of(const struct node *list, size_t index)
{
    const struct node *name = node_get(node_item(list, index), "name");
    return name && name->text ? name->text : "";
}

int settings_check_unique_names(const struct node *list, struct error *err)
{
    const size_t count = node_item_count(list);
    if (count < 2)
        return 0;
    /* Each name's slot is its place in the list. */
    struct slot_table names;
    slot_table_init(&names, 2U << (31 - __builtin_clz(count)));
    int status = 0;
    for (size_t i = 0; i < count && !status; i++) {
        const char *name = name_of(list, i);
        const uint64_t key = XXH3_64bits(name, strlen(name));
        const int earlier = slot_table_find(&names, key);
        if (*name && earlier != NO_SLOT && strcmp(name, name_of(list, earlier)) == 0)
            status = node_error(node_item(list, i), err, "the name '%s' is already used on line %d", name,
                                node_item(list, earlier)->line);
        slot_table_claim(&names, key, &(bool){false});
    }
    slot_table_free(&names);
    return status;
}

int settings_find_named(const struct node *list, const struct node *reference, struct error *err)
{
    for (size_t i = 0; i < node_item_count(list); i++)
        if (strcmp(name_of(list, i), reference->text) == 0)
            return (int)i;
    struct buffer names = {0};
    for (size_t i = 0; i < node_item_count(list); i++)
        add_to_listing(&names, name_of(list, i));
    node_error(reference, err, "nothing is named '%.80s'; allowed: %s", reference->text,
               names.length ? buffer_text(&names) : "(none is declared)");
    buffer_free(&names);
    return -1;
}
