#include "analyze/state/series.h"

#include <math.h>
#include <xxhash.h>
#include <zstd.h>

#include "analyze/state/packing.h"
#include "base/clock.h"

_Static_assert(sizeof(struct node_link) == 56 && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "links are stored as is");

enum {
    CHILDREN = 32,
    CHANGE_LEAF_BYTES = 480,
    EVENT_LEAF_BYTES = 64 << 10,
    COMPRESSION_LEVEL = -1, /* leaves literals uncoded: much faster, for a somewhat larger file */
    MAX_HEIGHT = 16,
    MAX_LEAF_BYTES = 1 << 30,
};

static void write_node(struct blocks *blocks, struct node_link *link, const void *bytes, size_t length)
{
    link->offset = blocks_append(blocks, bytes, length);
    link->length = length;
    link->checksum = XXH3_64bits(bytes, length);
}

/* Replaces the last `count` nodes of the edge with their parent. */
static void adopt(struct series *series, struct blocks *blocks, size_t count)
{
    struct node_link *children = series->edge.items + series->edge.count - count, parent = children[0];
    for (size_t i = 1; i < count; i++) {
        parent.count += children[i].count;
        parent.low = fmin(parent.low, children[i].low);
        parent.high = fmax(parent.high, children[i].high);
    }
    parent.height++;
    parent.compressed = false;
    write_node(blocks, &parent, children, count * sizeof *children);
    children[0] = parent;
    series->edge.count -= count - 1;
}

static void write_leaf(struct series *series, struct blocks *blocks)
{
    struct buffer *leaf = &series->leaf;
    if (series->open.compressed) {
        size_t length = leaf->length, room = ZSTD_compressBound(length);
        uint8_t *packed = buffer_extend(leaf, room);
        size_t size = ZSTD_compressCCtx(blocks->compressor, packed, room, leaf->data, length, COMPRESSION_LEVEL);
        series->open.compressed = !ZSTD_isError(size);
        leaf->length = length;
        if (series->open.compressed)
            write_node(blocks, &series->open, packed, size);
    }
    if (!series->open.compressed)
        write_node(blocks, &series->open, leaf->data, leaf->length);
    leaf->length = 0;
    *ARRAY_PUSH(series->edge) = series->open;
    while (series->edge.count >= CHILDREN && series->edge.items[series->edge.count - CHILDREN].height ==
                                                 series->edge.items[series->edge.count - 1].height)
        adopt(series, blocks, CHILDREN);
}

static inline void append(struct series *series, struct series_entry entry, bool compressed)
{
    if (!series->leaf.length) {
        series->open = (struct node_link){entry.time_ns, 0, INFINITY, -INFINITY, .compressed = compressed};
        series->last_ns = entry.time_ns;
    }
    uint8_t *at = buffer_extend(&series->leaf, VARINT_BYTES + VARINT_BYTES + entry.length);
    at = pack_varint(pack_varint(at, entry.time_ns - series->last_ns), entry.length);
    if (entry.length)
        memcpy(at, entry.bytes, entry.length);
    series->leaf.length = at + entry.length - series->leaf.data;
    series->last_ns = entry.time_ns;
    series->open.count++;
}

void series_add_change(struct series *series, struct blocks *blocks, struct series_entry entry, double number)
{
    append(series, entry, false);
    series->open.low = number < series->open.low ? number : series->open.low;
    series->open.high = number > series->open.high ? number : series->open.high;
    if (series->leaf.length >= CHANGE_LEAF_BYTES)
        write_leaf(series, blocks);
}

void series_add_event(struct series *series, struct blocks *blocks, struct series_entry entry)
{
    append(series, entry, true);
    if (series->leaf.length >= EVENT_LEAF_BYTES)
        write_leaf(series, blocks);
}

static struct node_link finish(struct series *series, struct blocks *blocks)
{
    if (!series->edge.count && series->leaf.length && !series->open.compressed) {
        write_node(blocks, &series->open, series->leaf.data, series->leaf.length);
        return series->open;
    }
    if (series->leaf.length)
        write_leaf(series, blocks);
    if (series->edge.count > 1)
        adopt(series, blocks, series->edge.count);
    return series->edge.count ? series->edge.items[0] : (struct node_link){0};
}

struct node_link series_finish(const struct series *series, struct series *room, struct blocks *blocks)
{
    room->edge.count = room->leaf.length = 0;
    for (size_t i = 0; i < series->edge.count; i++)
        *ARRAY_PUSH(room->edge) = series->edge.items[i];
    buffer_append(&room->leaf, series->leaf.data, series->leaf.length);
    room->open = series->open;
    return finish(room, blocks);
}

void series_free(struct series *series)
{
    free(series->edge.items);
    buffer_free(&series->leaf);
}

enum outcome { GO_ON, ENOUGH, DAMAGED };

struct walk {
    const struct blocks *blocks;
    int64_t from_ns;
    struct series_visitor *visitor;
    uint64_t offset; /* of the node last read */
};

static enum outcome walk_leaf(struct walk *walk, int64_t first_ns, const uint8_t *bytes, size_t length)
{
    struct unpacking from = {bytes, bytes + length};
    struct series_entry entry = {first_ns};
    while (from.at < from.end) {
        uint64_t step_ns = unpack_varint(&from), size = unpack_varint(&from);
        const uint8_t *body = unpack_bytes(&from, size);
        if (!body || (step_ns | (uint64_t)entry.time_ns) >= TIME_LIMIT)
            return DAMAGED;
        int64_t time_ns = entry.time_ns + (int64_t)step_ns;
        if (entry.bytes && time_ns > walk->from_ns && !walk->visitor->entry(walk->visitor, &entry))
            return ENOUGH;
        entry = (struct series_entry){time_ns, body, size};
    }
    return !entry.bytes || walk->visitor->entry(walk->visitor, &entry) ? GO_ON : ENOUGH;
}

static enum outcome walk_compressed_leaf(struct walk *walk, const struct node_link *link, const uint8_t *bytes)
{
    unsigned long long length = ZSTD_getFrameContentSize(bytes, link->length);
    if (!length || length > MAX_LEAF_BYTES)
        return DAMAGED;
    uint8_t *leaf = must_realloc(NULL, length, 1);
    bool whole = ZSTD_decompress(leaf, length, bytes, link->length) == length;
    enum outcome outcome = whole ? walk_leaf(walk, link->first_ns, leaf, length) : DAMAGED;
    free(leaf);
    return outcome;
}

/* NOLINTBEGIN(misc-no-recursion): no deeper than MAX_HEIGHT. */
static enum outcome walk_node(struct walk *walk, const struct node_link *link, int64_t next_ns);

/* `next_ns` is the time of the entry after them all, or INT64_MAX. */
static enum outcome walk_children(struct walk *walk, const uint8_t *links, size_t count, int height, int64_t next_ns)
{
    enum outcome outcome = GO_ON;
    for (size_t i = 0; i < count && outcome == GO_ON; i++) {
        struct node_link child;
        int64_t following_ns = next_ns;
        if (i + 1 < count)
            memcpy(&following_ns, links + (i + 1) * sizeof child, sizeof following_ns);
        if (following_ns <= walk->from_ns)
            continue;
        memcpy(&child, links + i * sizeof child, sizeof child);
        if (child.height >= height)
            return DAMAGED;
        if (!walk->visitor->node || !walk->visitor->node(walk->visitor, &child, following_ns))
            outcome = walk_node(walk, &child, following_ns);
    }
    return outcome;
}

static enum outcome walk_node(struct walk *walk, const struct node_link *link, int64_t next_ns)
{
    struct buffer scratch = {0};
    const uint8_t *bytes = blocks_read(walk->blocks, link->offset, link->length, &scratch);
    walk->offset = link->offset;
    enum outcome outcome;
    if (!bytes || XXH3_64bits(bytes, link->length) != link->checksum)
        outcome = DAMAGED;
    else if (link->height)
        outcome = walk_children(walk, bytes, link->length / sizeof *link, link->height, next_ns);
    else if (link->compressed)
        outcome = walk_compressed_leaf(walk, link, bytes);
    else
        outcome = walk_leaf(walk, link->first_ns, bytes, link->length);
    buffer_free(&scratch);
    return outcome;
}
/* NOLINTEND(misc-no-recursion) */

int series_walk(const struct series *series, const struct blocks *blocks, int64_t from_ns,
                struct series_visitor *visitor, struct error *err)
{
    struct walk walk = {blocks, min_ns(from_ns, TIME_LIMIT), visitor};
    int64_t next_ns = series->leaf.length ? series->open.first_ns : INT64_MAX;
    enum outcome outcome =
        walk_children(&walk, (const uint8_t *)series->edge.items, series->edge.count, MAX_HEIGHT, next_ns);
    if (outcome == GO_ON && series->leaf.length)
        outcome = walk_leaf(&walk, next_ns, series->leaf.data, series->leaf.length);
    return outcome == DAMAGED ? blocks_damaged(blocks, walk.offset, err) : 0;
}

int series_walk_root(const struct node_link *root, const struct blocks *blocks, int64_t from_ns,
                     struct series_visitor *visitor, struct error *err)
{
    struct series whole = {.edge = {(struct node_link *)root, root->count > 0}};
    return series_walk(&whole, blocks, from_ns, visitor, err);
}
