/* A history file is a header, the nodes of its series, its attributes' names, their directory, notes, and a footer. */
#include <fcntl.h>
#include <unistd.h>
#include <xxhash.h>

#include "analyze/state/history.h"
#include "analyze/state/packing.h"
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

/* A history as of one moment. Names never change or move. */
struct ending {
    struct history_footer footer;
    int64_t from_ns, until_ns;
    ARRAY_OF(struct named_root {
        const char *name;
        struct node_link root;
    })
    roots;
    struct buffer valueless;
};

/* The part that needs the history to stand still. */
static void write_roots(const struct history *history, struct blocks *to, struct ending *ending)
{
    struct series room = {0};
    ending->footer = history->footer;
    ending->footer.events = series_finish(&history->events, &room, to);
    ending->from_ns = max_ns(history->notes.from_ns, 0);
    ending->until_ns = max_ns(ending->until_ns, max_ns(history->recorded_ns, history->footer.summary.end_ns) + 1);
    ending->until_ns = max_ns(ending->until_ns, ending->from_ns + 1);
    for (size_t i = 0; i < history->attributes.all.count; i++) {
        const struct attribute *attribute = history->attributes.all.items[i];
        const struct node_link root = series_finish(&attribute->changes, &room, to);
        if (root.count)
            *ARRAY_PUSH(ending->roots) = (struct named_root){attribute->name, root};
        if (attribute->is_valueless)
            buffer_append(&ending->valueless, attribute->name, strlen(attribute->name) + 1);
    }
    series_free(&room);
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct named_root *)a)->name, ((const struct named_root *)b)->name);
}

static void write_directory(struct blocks *to, struct ending *ending)
{
    struct named_root *roots = ending->roots.items;
    const size_t count = ending->footer.attribute_count = ending->roots.count;
    if (count)
        qsort(roots, count, sizeof *roots, by_name);
    uint64_t name_offset = to->length;
    for (size_t i = 0; i < count; i++)
        blocks_append(to, roots[i].name, strlen(roots[i].name) + 1);
    ending->footer.directory_offset = to->length;
    for (size_t i = 0; i < count; i++) {
        struct directory_entry entry = {roots[i].root, name_offset, strlen(roots[i].name) + 1};
        entry.checksum = entry_checksum(&entry, roots[i].name);
        blocks_append(to, &entry, sizeof entry);
        name_offset += entry.name_bytes;
    }
}

static void append_varint(struct buffer *out, uint64_t number)
{
    uint8_t bytes[VARINT_BYTES];
    buffer_append(out, bytes, pack_varint(bytes, number) - bytes);
}

/* Varints: from, until, the number of spans, and each one's cause, beginning and end. Then names, and a checksum. */
static void write_notes(struct blocks *to, const struct ending *ending, struct missed *missed)
{
    struct missed_spans spans;
    missed_read(missed, INT64_MAX, MAX_MISSED_SPANS, &spans);
    struct buffer notes = {0};
    append_varint(&notes, ending->from_ns);
    append_varint(&notes, ending->until_ns);
    append_varint(&notes, spans.count);
    for (const struct missed_span *span = spans.items; span < spans.items + spans.count; span++) {
        append_varint(&notes, span->cause);
        append_varint(&notes, span->begin_ns);
        append_varint(&notes, span->end_ns);
    }
    buffer_append(&notes, ending->valueless.data, ending->valueless.length);
    const uint64_t checksum = XXH3_64bits(notes.data, notes.length);
    blocks_append(to, notes.data, notes.length);
    blocks_append(to, &checksum, sizeof checksum);
    buffer_free(&notes);
}

/* Frees the ending's parts. */
static void write_rest(struct blocks *to, struct ending *ending, struct missed *missed)
{
    write_directory(to, ending);
    write_notes(to, ending, missed);
    ending->footer.file_checksum = blocks_checksum(to);
    ending->footer.checksum = footer_checksum(&ending->footer);
    blocks_append(to, &ending->footer, sizeof ending->footer);
    free(ending->roots.items);
    buffer_free(&ending->valueless);
}

int history_publish(struct history *history, struct missed *missed, struct error *err)
{
    struct ending ending = {0};
    history->now_ns = max_ns(history->now_ns, 0);
    history_record_writes(history);
    write_roots(history, &history->blocks, &ending);
    write_rest(&history->blocks, &ending, missed);
    history->footer = ending.footer;
    return blocks_publish(&history->blocks, err);
}

int history_make_end(struct history *history, int64_t until_ns, struct missed *missed, struct history_end *end,
                     struct error *err)
{
    struct ending ending = {.until_ns = until_ns};
    struct blocks branch;
    history_lock(history);
    const int64_t locked_ns = clock_steady_ns();
    blocks_branch(&history->blocks, &branch);
    end->offset = branch.length;
    write_roots(history, &branch, &ending);
    end->locked_ns = clock_steady_ns() - locked_ns;
    history_unlock(history);
    write_rest(&branch, &ending, missed);
    end->bytes = branch.branched;
    branch.branched = (struct buffer){0};
    buffer_append(&end->bytes, branch.unwritten.data, branch.unwritten.length);
    blocks_close(&branch);
    return blocks_check(&history->blocks, err);
}

static bool read_notes(struct history_notes *notes, const uint8_t *bytes, size_t length)
{
    if (length < sizeof(uint64_t))
        return false;
    struct unpacking from = {bytes, bytes + length - sizeof(uint64_t)};
    const uint64_t from_ns = unpack_varint(&from), until_ns = unpack_varint(&from), count = unpack_varint(&from);
    if (load_le64(from.end) != XXH3_64bits(bytes, from.end - bytes) || from_ns >= until_ns || until_ns > TIME_LIMIT ||
        count > MAX_MISSED_SPANS)
        return false;
    *notes = (struct history_notes){(int64_t)from_ns, (int64_t)until_ns};
    for (uint64_t i = 0; i < count; i++) {
        const uint64_t cause = unpack_varint(&from), begin_ns = unpack_varint(&from), end_ns = unpack_varint(&from);
        *ARRAY_PUSH(notes->missed) = (struct missed_span){cause < MISSED_CAUSES ? cause : MISSED_SEVERAL,
                                                          (int64_t)(begin_ns % TIME_LIMIT), (int64_t)end_ns};
    }
    notes->valueless = (const char *)from.at;
    notes->valueless_bytes = from.at ? from.end - from.at : 0;
    return from.at && (from.at == from.end || !from.end[-1]);
}

/* Version 1 counts its losses, but does not say when they were. */
static void make_up_notes(struct history *history)
{
    const struct history_summary *summary = &history->footer.summary;
    const struct loss_counters *lost = &summary->losses;
    const bool happened[MISSED_CAUSES] = {[MISSED_DISCARDED] =
                                              lost->discarded_events || lost->discarded_packets || lost->uncounted_gaps,
                                          [MISSED_LATE_EVENTS] = lost->late_events,
                                          [MISSED_OWN_DROP] = lost->dropped_packets};
    history->notes = (struct history_notes){0, max_ns(min_ns(summary->end_ns, TIME_LIMIT - 1), 0) + 1, .valueless = ""};
    for (enum missed_cause cause = 0; cause < MISSED_CAUSES; cause++)
        if (happened[cause])
            *ARRAY_PUSH(history->notes.missed) = (struct missed_span){cause, summary->begin_ns, summary->end_ns};
}

int64_t history_version_of(const char *path)
{
    uint8_t header[HEADER_BYTES];
    const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    const bool is_read = file >= 0 && read(file, header, sizeof header) == sizeof header;
    if (file >= 0)
        close(file);
    return is_read && memcmp(header, MAGIC, MAGIC_BYTES) == 0 ? load_le32(header + MAGIC_BYTES) : 0;
}

static int read_frame(struct history *history, uint64_t check_bytes, struct error *err)
{
    const struct blocks *file = &history->blocks;
    struct history_footer *footer = &history->footer;
    if (file->length < HEADER_BYTES || memcmp(file->mapped, MAGIC, MAGIC_BYTES) != 0)
        return error_set(err, "%s is not a state history, or its start is damaged", file->path);
    uint32_t version = load_le32(file->mapped + MAGIC_BYTES);
    if (version < 1 || version > HISTORY_VERSION)
        return error_set(err, "%s is a history of version %u, or damaged; this hopstitch reads versions 1 to %d",
                         file->path, version, HISTORY_VERSION);
    uint64_t body_bytes = file->length - sizeof *footer;
    if (file->length >= HEADER_BYTES + sizeof *footer)
        memcpy(footer, file->mapped + body_bytes, sizeof *footer);
    const uint64_t notes_at = footer->directory_offset + footer->attribute_count * sizeof(struct directory_entry);
    if (footer->checksum != footer_checksum(footer) || footer->attribute_count > MAX_ATTRIBUTES ||
        footer->directory_offset > body_bytes || notes_at > body_bytes ||
        (version == 1 ? notes_at != body_bytes
                      : !read_notes(&history->notes, file->mapped + notes_at, body_bytes - notes_at)))
        return error_set(err, "%s is cut short or damaged at its end; build it again", file->path);
    if (file->length <= check_bytes && XXH3_64bits(file->mapped, body_bytes) != footer->file_checksum)
        return error_set(err, "%s is damaged: its checksum does not match; build it again", file->path);
    if (version == 1)
        make_up_notes(history);
    history->now_ns = history->notes.until_ns - 1;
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
