/* A history file is a header, the nodes of its series, its attributes' names, their directory, and a footer. */
#include <xxhash.h>

#include "analyze/state/history.h"
#include "base/bytes.h"
#include "base/clock.h"

#define MAGIC "hopstitch state\n"

enum { MAGIC_BYTES = sizeof MAGIC - 1, HEADER_BYTES = MAGIC_BYTES + 4 };

/* One for each attribute, in the order of their names. Stored as it is. */
struct directory_entry {
    struct node_link root;
    uint64_t name_offset;
    uint32_t name_bytes; /* with the terminator */
    uint32_t checksum;   /* of the entry up to here, and the name */
};

_Static_assert(sizeof(struct directory_entry) == 72 && sizeof(struct history_footer) == 176, "they are stored as is");

static uint32_t entry_checksum(const struct directory_entry *entry, const char *name)
{
    return XXH3_64bits_withSeed(name, entry->name_bytes,
                                XXH3_64bits(entry, offsetof(struct directory_entry, checksum)));
}

static uint64_t footer_checksum(const struct history_footer *footer)
{
    return XXH3_64bits(footer, offsetof(struct history_footer, checksum));
}

void history_write_header(struct history *history)
{
    uint8_t header[HEADER_BYTES] = MAGIC;
    store_le32(header + MAGIC_BYTES, HISTORY_VERSION);
    blocks_append(&history->blocks, header, sizeof header);
}

static int by_name(const void *a, const void *b)
{
    return strcmp((*(struct attribute *const *)a)->name, (*(struct attribute *const *)b)->name);
}

/* Leaves the attributes unfit for anything but freeing. */
static void write_attributes(struct history *history)
{
    struct attribute **all = history->attributes.all.items;
    size_t count = history->attributes.all.count;
    if (count)
        qsort(all, count, sizeof(struct attribute *), by_name);
    struct directory_entry *entries = must_calloc(count + 1, sizeof *entries);
    for (size_t i = 0; i < count; i++) {
        struct directory_entry *entry = &entries[history->footer.attribute_count];
        entry->root = series_finish(&all[i]->changes, &history->blocks);
        if (!entry->root.count)
            continue;
        entry->name_bytes = strlen(all[i]->name) + 1;
        entry->name_offset = blocks_append(&history->blocks, all[i]->name, entry->name_bytes);
        entry->checksum = entry_checksum(entry, all[i]->name);
        history->footer.attribute_count++;
    }
    history->footer.directory_offset = history->blocks.length;
    for (size_t i = 0; i < history->footer.attribute_count; i++)
        blocks_append(&history->blocks, &entries[i], sizeof *entries);
    free(entries);
}

int history_publish(struct history *history, struct error *err)
{
    struct history_footer *footer = &history->footer;
    history->now_ns = max_ns(history->now_ns, 0);
    history_record_writes(history);
    footer->events = series_finish(&history->events, &history->blocks);
    write_attributes(history);
    footer->file_checksum = blocks_checksum(&history->blocks);
    footer->checksum = footer_checksum(footer);
    blocks_append(&history->blocks, footer, sizeof *footer);
    return blocks_publish(&history->blocks, err);
}

static int read_frame(struct history *history, uint64_t check_bytes, struct error *err)
{
    const struct blocks *file = &history->blocks;
    struct history_footer *footer = &history->footer;
    if (file->length < HEADER_BYTES || memcmp(file->mapped, MAGIC, MAGIC_BYTES) != 0)
        return error_set(err, "%s is not a state history, or its start is damaged", file->path);
    uint32_t version = load_le32(file->mapped + MAGIC_BYTES);
    if (version != HISTORY_VERSION)
        return error_set(err, "%s is a history of version %u, or damaged; this hopstitch reads version %d", file->path,
                         version, HISTORY_VERSION);
    uint64_t body_bytes = file->length - sizeof *footer;
    if (file->length >= HEADER_BYTES + sizeof *footer)
        memcpy(footer, file->mapped + body_bytes, sizeof *footer);
    if (footer->checksum != footer_checksum(footer) || footer->attribute_count > MAX_ATTRIBUTES ||
        footer->directory_offset > body_bytes ||
        body_bytes - footer->directory_offset != footer->attribute_count * sizeof(struct directory_entry))
        return error_set(err, "%s is cut short or damaged at its end; build it again", file->path);
    if (file->length <= check_bytes && XXH3_64bits(file->mapped, body_bytes) != footer->file_checksum)
        return error_set(err, "%s is damaged: its checksum does not match; build it again", file->path);
    return 0;
}

struct history *history_open(const char *path, uint64_t check_bytes, struct error *err)
{
    struct history *history = must_calloc(1, sizeof *history);
    pthread_mutex_init(&history->lock, NULL);
    history->known_ns = INT64_MAX;
    if (blocks_map(&history->blocks, path, err) == 0 && read_frame(history, check_bytes, err) == 0)
        return history;
    history_free(history);
    return NULL;
}

/* The entry's name, or NULL. */
static const char *read_entry(const struct history *history, size_t index, struct directory_entry *entry,
                              struct error *err)
{
    uint64_t offset = history->footer.directory_offset + index * sizeof *entry;
    memcpy(entry, history->blocks.mapped + offset, sizeof *entry);
    const char *name = (const char *)blocks_read(&history->blocks, entry->name_offset, entry->name_bytes, NULL);
    if (name && entry->name_bytes && !name[entry->name_bytes - 1] && entry->checksum == entry_checksum(entry, name))
        return name;
    blocks_damaged(&history->blocks, offset, err);
    return NULL;
}

/* The index of the first entry that is not before `name`, or -1. */
static ssize_t search(const struct history *history, const char *name, struct error *err)
{
    size_t low = 0, high = history->footer.attribute_count;
    while (low < high) {
        struct directory_entry entry;
        size_t middle = (low + high) / 2;
        const char *found = read_entry(history, middle, &entry, err);
        if (!found)
            return -1;
        if (strcmp(found, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return (ssize_t)low;
}

/* An attribute that the file does not have gets an empty root. */
static int find_root(const struct history *history, const char *name, struct node_link *root, struct error *err)
{
    *root = (struct node_link){0};
    ssize_t index = search(history, name, err);
    if (index < 0 || (size_t)index == history->footer.attribute_count)
        return index < 0 ? -1 : 0;
    struct directory_entry entry;
    const char *found = read_entry(history, index, &entry, err);
    if (found && strcmp(found, name) == 0)
        *root = entry.root;
    return found ? 0 : -1;
}

struct history_summary history_summary(struct history *history)
{
    history_lock(history);
    struct history_summary summary = history->footer.summary;
    history_unlock(history);
    return summary;
}

int history_walk(struct history *history, const char *attribute, int64_t from_ns, struct series_visitor *visitor,
                 struct error *err)
{
    if (history->blocks.mapped) {
        struct node_link root = history->footer.events;
        if (attribute && find_root(history, attribute, &root, err))
            return -1;
        return series_walk_root(&root, &history->blocks, from_ns, visitor, err);
    }
    history_lock(history);
    const struct attribute *found = attribute ? attributes_find(&history->attributes, attribute) : NULL;
    const struct series *series = found ? &found->changes : attribute ? NULL : &history->events;
    int status = series ? series_walk(series, &history->blocks, from_ns, visitor, err) : 0;
    history_unlock(history);
    return status;
}

static int64_t first_change_ns(const struct attribute *attribute)
{
    if (attribute && attribute->changes.edge.count)
        return attribute->changes.edge.items[0].first_ns;
    return attribute && attribute->changes.leaf.length ? attribute->changes.open.first_ns : INT64_MAX;
}

int history_first_change(struct history *history, const char *attribute, int64_t *time_ns, struct error *err)
{
    if (history->blocks.mapped) {
        struct node_link root;
        int status = find_root(history, attribute, &root, err);
        *time_ns = root.count ? root.first_ns : INT64_MAX;
        return status;
    }
    history_lock(history);
    *time_ns = first_change_ns(attributes_find(&history->attributes, attribute));
    history_unlock(history);
    return 0;
}

static void list_growing(struct history *history, const char *prefix, const char *first, name_visitor *visit,
                         void *context)
{
    size_t length = strlen(prefix);
    history_lock(history);
    for (size_t i = 0; i < history->attributes.all.count; i++) {
        const struct attribute *attribute = history->attributes.all.items[i];
        /* These come in no order, so one name too late for the visitor says nothing of the rest. */
        if (strncmp(attribute->name, prefix, length) == 0 && strcmp(attribute->name, first) >= 0 &&
            first_change_ns(attribute) != INT64_MAX)
            visit(context, attribute->name);
    }
    history_unlock(history);
}

int history_list(struct history *history, const char *prefix, const char *first, name_visitor *visit, void *context,
                 struct error *err)
{
    if (!history->blocks.mapped) {
        list_growing(history, prefix, first, visit, context);
        return 0;
    }
    ssize_t start = search(history, strcmp(first, prefix) > 0 ? first : prefix, err);
    for (size_t i = start, length = strlen(prefix); start >= 0 && i < history->footer.attribute_count; i++) {
        struct directory_entry entry;
        const char *name = read_entry(history, i, &entry, err);
        if (!name)
            return -1;
        if (strncmp(name, prefix, length) != 0 || !visit(context, name))
            break;
    }
    return start < 0 ? -1 : 0;
}
