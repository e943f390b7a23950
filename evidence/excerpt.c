#include "evidence/excerpt.h"

#include <string.h>
#include <unistd.h>

#include "base/memory.h"

static bool is_wanted(const struct wanted *wanted, const struct extent *extent)
{
    for (size_t i = 0; i < wanted->count; i++)
        if (extent_may_have_events(extent, wanted->extents[i].events, wanted->streams) ||
            windows_overlap(wanted->extents[i].packets, extent->packets))
            return true;
    return false;
}

uint64_t excerpt_find_run(struct archive *archive, const struct wanted *wanted, uint64_t before)
{
    uint64_t run = 0;
    for (enum shelf shelf = 0; shelf < SHELVES; shelf++) {
        struct archived_list list = archive_list(archive, shelf);
        for (size_t i = 0; i < list.count; i++) {
            const struct file_header *header = &list.items[i].header;
            if (header->run > run && header->run < before && is_wanted(wanted, &header->extent))
                run = header->run;
        }
        free(list.items);
    }
    return run;
}

static void read_file(struct excerpt *excerpt, const struct archive *archive, const struct archived *file,
                      const struct wanted *wanted)
{
    struct file_cursor cursor;
    if (!archive_read(archive, file, &cursor))
        return;
    while (excerpt->chunks.length <= MAX_EXCERPT_BYTES && file_cursor_next(&cursor))
        if (is_wanted(wanted, &cursor.chunk.extent))
            file_cursor_read(&cursor, &excerpt->chunks);
    excerpt->damaged |= cursor.damaged;
    close(cursor.descriptor);
}

/* These index tables, and a checksum shows only that they were written so. */
static bool is_sound(const struct record_header *record)
{
    return record->source < MAX_SOURCES && record->stamp <= STAMP_POLL;
}

/* False if some record is damaged. */
static bool list_records(const struct chunk_header *chunk, struct buffer *list)
{
    for (size_t at = sizeof *chunk; at + sizeof(struct record_header) <= chunk->length;) {
        struct excerpt_packet packet = {chunk, (const struct record_header *)((const uint8_t *)chunk + at)};
        at += record_bytes(packet.record->length);
        if (at > chunk->length || !is_sound(packet.record))
            return false;
        buffer_append(list, &packet, sizeof packet);
    }
    return true;
}

int excerpt_packet_compare(const void *left, const void *right)
{
    const struct excerpt_packet *a = left, *b = right;
    if (a->chunk->serial != b->chunk->serial)
        return a->chunk->serial > b->chunk->serial ? 1 : -1;
    return a->record->index - b->record->index;
}

static int by_recorder(const void *left, const void *right)
{
    const struct excerpt_packet *a = left, *b = right;
    if (a->chunk->recorder != b->chunk->recorder)
        return a->chunk->recorder > b->chunk->recorder ? 1 : -1;
    return excerpt_packet_compare(a, b);
}

/* Pins repeat packets that the rolling part, or another pin, has too. */
static size_t sort_without_repeats(struct excerpt_packet *packets, size_t count)
{
    size_t in_order = 1, kept = 1;
    while (in_order < count && by_recorder(&packets[in_order - 1], &packets[in_order]) < 0)
        in_order++;
    if (in_order == count)
        return count;
    qsort(packets, count, sizeof *packets, by_recorder);
    for (size_t i = 1; i < count; i++)
        if (by_recorder(&packets[kept - 1], &packets[i]) != 0)
            packets[kept++] = packets[i];
    return kept;
}

/* Merges [0, middle) and [middle, end) by time, keeping the order within each. */
static void merge(struct excerpt_packet *packets, size_t middle, size_t end)
{
    struct excerpt_packet *earlier = must_calloc(middle, sizeof *earlier);
    memcpy(earlier, packets, middle * sizeof *earlier);
    for (size_t left = 0, right = middle, out = 0; left < middle; out++) {
        bool from_right = right < end && packets[right].record->time_ns < earlier[left].record->time_ns;
        packets[out] = from_right ? packets[right++] : earlier[left++];
    }
    free(earlier);
}

static void merge_recorders(struct excerpt_packet *packets, size_t count)
{
    for (size_t middle = 0, end = 0; middle < count; middle = end) {
        while (end < count && packets[end].chunk->recorder == packets[middle].chunk->recorder)
            end++;
        if (middle)
            merge(packets, middle, end);
    }
}

static void list_packets(struct excerpt *excerpt)
{
    struct buffer list = {0};
    for (size_t at = 0; at < excerpt->chunks.length;) {
        const struct chunk_header *chunk = (const struct chunk_header *)(excerpt->chunks.data + at);
        excerpt->damaged |= !list_records(chunk, &list);
        at += chunk->length;
    }
    excerpt->packets = (struct excerpt_packet *)list.data;
    if (!list.length)
        return;
    excerpt->count = sort_without_repeats(excerpt->packets, list.length / sizeof *excerpt->packets);
    merge_recorders(excerpt->packets, excerpt->count);
}

bool excerpt_load(struct excerpt *excerpt, struct archive *archive, const struct wanted *wanted, uint64_t run)
{
    *excerpt = (struct excerpt){0};
    for (enum shelf shelf = 0; shelf < SHELVES; shelf++) {
        struct archived_list list = archive_list(archive, shelf);
        for (size_t i = 0; i < list.count; i++)
            if (list.items[i].header.run == run && is_wanted(wanted, &list.items[i].header.extent))
                read_file(excerpt, archive, &list.items[i], wanted);
        free(list.items);
    }
    if (excerpt->chunks.length > MAX_EXCERPT_BYTES) {
        excerpt_free(excerpt);
        return false;
    }
    list_packets(excerpt);
    return true;
}

void excerpt_free(struct excerpt *excerpt)
{
    buffer_free(&excerpt->chunks);
    free(excerpt->packets);
    *excerpt = (struct excerpt){0};
}
