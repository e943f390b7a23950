#include "evidence/pin_files.h"

#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#include "evidence/search.h"

/* One pin may take at most this fraction of its shelf, so that it cannot push out all the others. */
enum { ALERTS_ON_FULL_SHELF = 4, OUTLIERS_ON_FULL_SHELF = 16 };
enum { LARGEST_PIN_BYTES = 1 << 30, MAX_ALERT_FILES = 4096 };

static void make_room_for_alert(const struct pin_shelves *shelves, int64_t bytes)
{
    struct archived_list list = archive_list(shelves->archive, SHELF_ALERTS);
    for (size_t i = 0; i < list.count; i++)
        if (list.count - i >= MAX_ALERT_FILES ||
            archive_shelf_bytes(shelves->archive, SHELF_ALERTS) + bytes > shelves->limit_bytes)
            archive_remove(shelves->archive, &list.items[i]);
    free(list.items);
}

/* Measures or copies those of this run's rolling chunks that meet the window and are in no alert's file yet. */
struct window_walk {
    const struct pin_shelves *shelves;
    struct archived_list pinned;
    struct window window;
    int64_t skip_bytes;            /* at the start */
    struct archive_writer *writer; /* NULL: only measure */
    int64_t bytes, limit_bytes;
    bool met, failed;
};

static bool is_pinned(const struct archived_list *pinned, uint64_t serial)
{
    for (size_t i = 0; i < pinned->count; i++)
        if (serial >= pinned->items[i].header.first_serial && serial <= pinned->items[i].header.last_serial)
            return true;
    return false;
}

static bool meets(const struct window_walk *walk, const struct extent *extent)
{
    return extent_may_have_events(extent, walk->window, walk->shelves->options->streams);
}

static void walk_file(struct window_walk *walk, struct file_cursor *cursor)
{
    struct buffer chunk = {0};
    while (!walk->failed && file_cursor_next(cursor)) {
        if (!meets(walk, &cursor->chunk.extent))
            continue;
        walk->met = true;
        if (is_pinned(&walk->pinned, cursor->chunk.serial))
            continue;
        if (walk->skip_bytes > 0) {
            walk->skip_bytes -= cursor->chunk.length;
            continue;
        }
        walk->bytes += cursor->chunk.length;
        chunk.length = 0;
        if (walk->writer && walk->bytes <= walk->limit_bytes && file_cursor_read(cursor, &chunk))
            walk->failed = archive_append(walk->shelves->archive, walk->writer, (struct chunk_header *)chunk.data) < 0;
    }
    buffer_free(&chunk);
}

static void walk_window(struct window_walk *walk)
{
    struct archive *archive = walk->shelves->archive;
    struct archived_list rolling = archive_list(archive, SHELF_ROLLING);
    walk->pinned = archive_list(archive, SHELF_ALERTS);
    walk->bytes = 0;
    for (size_t i = 0; i < rolling.count; i++) {
        const struct file_header *header = &rolling.items[i].header;
        struct file_cursor cursor;
        if (header->run == archive_run(archive) && meets(walk, &header->extent) &&
            archive_read(archive, &rolling.items[i], &cursor)) {
            walk_file(walk, &cursor);
            close(cursor.descriptor);
        }
    }
    free(walk->pinned.items);
    free(rolling.items);
}

enum pin_outcome pin_window(const struct pin_shelves *shelves, struct window window)
{
    struct window_walk walk = {
        .shelves = shelves,
        .window = {window.begin_ns - NEAR_NS, window.end_ns + max_ns(NEAR_NS, shelves->options->lateness_ns)},
        .limit_bytes = min_ns(shelves->limit_bytes / ALERTS_ON_FULL_SHELF, LARGEST_PIN_BYTES)};
    walk_window(&walk);
    if (walk.bytes > walk.limit_bytes) {
        walk.window.end_ns = window.end_ns + NEAR_NS;
        walk_window(&walk);
    }
    if (!walk.bytes)
        return walk.met ? PIN_MADE : PIN_MISSED;
    bool cut = walk.bytes > walk.limit_bytes;
    walk.skip_bytes = walk.bytes - walk.limit_bytes;
    walk.limit_bytes = min_ns(walk.bytes, walk.limit_bytes);
    make_room_for_alert(shelves, archive_bytes_for(sizeof(struct file_header) + walk.limit_bytes));
    struct archive_writer writer = {{SHELF_ALERTS, 0, file_header_new(archive_run(shelves->archive))}};
    walk.writer = &writer;
    walk_window(&walk);
    bool made = writer.file.number && !walk.failed;
    archive_end_file(&writer);
    return !made ? PIN_MISSED : cut ? PIN_CUT : PIN_MADE;
}

static double rank_of(const struct file_header *header)
{
    return outlier_rank(header->latency_ns, max_ns(0, header->extent.events.end_ns));
}

struct path_pins {
    size_t count;
    int64_t bytes;
    const struct archived *mildest;
};

static struct path_pins pins_of_path(const struct archived_list *list, uint64_t path_hash)
{
    struct path_pins pins = {0};
    for (size_t i = 0; i < list->count; i++) {
        const struct archived *file = &list->items[i];
        if (file->header.path_hash != path_hash)
            continue;
        pins.count++;
        pins.bytes += archive_bytes_for(file->header.length);
        if (!pins.mildest || rank_of(&file->header) < rank_of(&pins.mildest->header))
            pins.mildest = file;
    }
    return pins;
}

/* The pin that must go before `coming` fits, or NULL. Latencies compare only within a path, so the largest path pays.
 */
static const struct archived *next_to_go(const struct pin_shelves *shelves, const struct archived_list *list,
                                         const struct file_header *coming)
{
    struct path_pins largest = pins_of_path(list, coming->path_hash);
    if (largest.count >= OUTLIERS_PER_PATH)
        return largest.mildest;
    if (archive_shelf_bytes(shelves->archive, SHELF_OUTLIERS) + archive_bytes_for(coming->length) <=
        shelves->limit_bytes)
        return NULL;
    for (size_t i = 0; i < list->count; i++) {
        struct path_pins pins = pins_of_path(list, list->items[i].header.path_hash);
        largest = pins.bytes > largest.bytes ? pins : largest;
    }
    return largest.mildest;
}

static bool make_room_for_outlier(const struct pin_shelves *shelves, const struct file_header *coming)
{
    for (;;) {
        struct archived_list list = archive_list(shelves->archive, SHELF_OUTLIERS);
        const struct archived *victim = next_to_go(shelves, &list, coming);
        bool fits = !victim;
        bool outranked =
            victim && victim->header.path_hash == coming->path_hash && rank_of(&victim->header) > rank_of(coming);
        if (victim && !outranked)
            archive_remove(shelves->archive, victim);
        free(list.items);
        if (fits || outranked)
            return fits;
    }
}

void pin_shelves_trim(const struct pin_shelves *shelves)
{
    make_room_for_alert(shelves, 0);
    make_room_for_outlier(shelves, &(struct file_header){0});
}

/* Chunks that have the headers of the original ones, and only the packets with one of `roles`. */
static void thin_chunks(struct buffer *out, const struct finding *finding, uint32_t roles)
{
    struct excerpt_packet *chosen = must_calloc(finding->excerpt.count, sizeof *chosen);
    size_t count = 0;
    for (size_t i = 0; i < finding->excerpt.count; i++)
        if (finding->roles[i] & roles)
            chosen[count++] = finding->excerpt.packets[i];
    qsort(chosen, count, sizeof *chosen, excerpt_packet_compare);
    out->length = 0;
    for (size_t i = 0; i < count;) {
        size_t start = out->length;
        const struct chunk_header *original = chosen[i].chunk;
        buffer_append(out, original, sizeof *original);
        for (; i < count && chosen[i].chunk->serial == original->serial; i++)
            buffer_append(out, chosen[i].record, record_bytes(chosen[i].record->length));
        struct chunk_header *chunk = (struct chunk_header *)(out->data + start);
        chunk->length = out->length - start;
        chunk_sign(chunk);
    }
    free(chosen);
}

static enum pin_outcome write_outlier(const struct pin_shelves *shelves, const struct outlier *outlier, uint64_t run,
                                      const struct buffer *chunks)
{
    struct archive_writer writer = {{SHELF_OUTLIERS, 0, file_header_new(run)}};
    const char *path = outlier->query.path->name;
    writer.file.header.path_hash = XXH3_64bits(path, strlen(path));
    writer.file.header.latency_ns = outlier->latency_ns;
    writer.file.header.extent.events = search_window(&outlier->query); /* its chunks may not know */
    struct file_header coming = writer.file.header;
    coming.length += chunks->length;
    if (archive_bytes_for(coming.length) > shelves->limit_bytes)
        return PIN_MISSED;
    if (!make_room_for_outlier(shelves, &coming))
        return PIN_OUTRANKED;
    int status = 0;
    for (size_t at = 0; status == 0 && at < chunks->length; at += ((struct chunk_header *)(chunks->data + at))->length)
        status = archive_append(shelves->archive, &writer, (struct chunk_header *)(chunks->data + at));
    archive_end_file(&writer);
    return status == 0 ? PIN_MADE : PIN_MISSED;
}

enum pin_outcome pin_outlier(const struct pin_shelves *shelves, const struct outlier *outlier)
{
    struct evidence_query query = outlier->query;
    query.margin_ns = shelves->options->settings->pin_margin_ns;
    struct finding finding;
    search(&finding, shelves->archive, shelves->options, &query);
    enum pin_outcome outcome = PIN_MISSED;
    if (finding.located.steps) {
        struct buffer chunks = {0};
        thin_chunks(&chunks, &finding, UINT32_MAX);
        if ((int64_t)chunks.length > shelves->limit_bytes / OUTLIERS_ON_FULL_SHELF)
            thin_chunks(&chunks, &finding, ~(uint32_t)ROLE_MARGIN);
        outcome = write_outlier(shelves, outlier, finding.run, &chunks);
        buffer_free(&chunks);
    }
    finding_free(&finding);
    return outcome;
}
