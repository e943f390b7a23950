#include "analyze/alerts/selection.h"

#include <string.h>
#include <xxhash.h>

#include "analyze/alerts/alert.h"

int selection_find_dimension(const struct node *node, const char *name, const struct path_settings *path,
                             struct error *err)
{
    for (size_t i = 0; i < path->dimension_count; i++)
        if (strcmp(path->dimensions[i], name) == 0)
            return (int)i;
    struct buffer names = {0};
    for (size_t i = 0; i < path->dimension_count; i++)
        buffer_printf(&names, "%s%s", i ? ", " : "", path->dimensions[i]);
    node_error(node, err, "'%.80s' is no dimension of the path %s; add it to that path's 'by'%s%s", name, path->name,
               names.length ? ", or use one of: " : "", buffer_text(&names));
    buffer_free(&names);
    return -1;
}

static int compare_hashes(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

static int read_condition(const struct node *values, const struct path_settings *path, struct selection *selection,
                          struct error *err)
{
    const int dimension = selection_find_dimension(values, values->key, path, err);
    if (dimension < 0)
        return -1;
    const size_t count = node_item_count(values);
    if (!count || values->kind == NODE_MAP)
        return node_error(values, err, "must be a value or a list of values");
    if (selection->allowed_count + count > MAX_WHERE_VALUES)
        return node_error(values, err, "a rule's 'where' may have at most %d values", MAX_WHERE_VALUES);
    for (size_t i = 0; i < count; i++) {
        const struct node *value = node_item(values, i);
        if (value->kind != NODE_TEXT)
            return node_error(value, err, "must be a value or a list of values");
        if (strlen(value->text) > TEXT_WORD_MAX_BYTES)
            return node_error(value, err, "a value may have at most %d bytes", TEXT_WORD_MAX_BYTES);
        selection->allowed[selection->allowed_count++] =
            XXH3_64bits_withSeed(value->text, strlen(value->text), selection->condition_count);
    }
    selection->condition_indexes[selection->condition_count++] = (size_t)dimension;
    return 0;
}

static void describe_conditions(const struct node *where, struct selection *selection)
{
    enum { MOST_NAMED = 3 };
    struct buffer text = {0};
    for (size_t i = 0; where && i < where->count; i++) {
        const struct node *values = &where->items[i];
        const size_t count = node_item_count(values);
        buffer_printf(&text, "%s%s is ", i ? " and " : "", values->key);
        if (count > MOST_NAMED)
            buffer_printf(&text, "one of %zu values", count);
        for (size_t k = 0; count <= MOST_NAMED && k < count; k++)
            buffer_printf(&text, "%s%s", k ? " or " : "", node_item(values, k)->text);
    }
    alert_copy_text(selection->where_text, WHERE_TEXT_BYTES - strlen("..."), buffer_text(&text));
    const size_t length = strlen(selection->where_text);
    if (length < text.length)
        memcpy(selection->where_text + length, "...", sizeof "...");
    buffer_free(&text);
}

int selection_read(const struct node *map, const struct path_settings *path, struct selection *selection,
                   struct error *err)
{
    const struct node *by = node_get(map, "by"), *where = node_get(map, "where");
    if (by) {
        const int dimension = selection_find_dimension(by, by->text, path, err);
        if (dimension < 0)
            return -1;
        selection->by_index = (size_t)dimension;
        if (strlen(by->text) >= NAME_BYTES)
            return node_error(by, err, "must be at most %d bytes long", NAME_BYTES - 1);
        alert_copy_text(selection->by, NAME_BYTES, by->text);
    }
    /* A map has no key twice, so there are no more conditions than dimensions. */
    for (size_t i = 0; where && i < where->count; i++)
        if (read_condition(&where->items[i], path, selection, err))
            return -1;
    qsort(selection->allowed, selection->allowed_count, sizeof *selection->allowed, compare_hashes);
    describe_conditions(where, selection);
    return 0;
}

bool selection_takes(const struct selection *selection, const struct journey_batch *batch, size_t index)
{
    for (size_t i = 0; i < selection->condition_count; i++) {
        size_t length;
        const char *text = journey_value_text(batch, index, selection->condition_indexes[i], &length);
        const uint64_t hash = text ? XXH3_64bits_withSeed(text, length, i) : 0;
        if (!text || !bsearch(&hash, selection->allowed, selection->allowed_count, sizeof hash, compare_hashes))
            return false;
    }
    return true;
}
