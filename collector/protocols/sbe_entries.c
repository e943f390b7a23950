/* Lists the entries of an SBE message's groups, and reads a field as one of them sees it. */
#include "base/memory.h"
#include "collector/protocols/sbe.h"
#include "collector/protocols/sbe_cursor.h"

enum { PLACE_BITS = 21, MAX_DEPTH = PLACE_BITS, REMEMBERED_READS = 8 };

_Static_assert(MAX_UNIT_BYTES < 1 << PLACE_BITS, "a place holds any offset");

/*
 * Where a block lies. `path` leads to it from the root: its lowest digit is the number, from 1, of one of the root's
 * parts, in the base of their count plus one; the next digit picks a part of that group, and so on.
 */
struct place {
    uint32_t offset, length, path;
};

static uint64_t pack_place(struct place place)
{
    return place.offset | (uint64_t)place.length << PLACE_BITS | (uint64_t)place.path << 2 * PLACE_BITS;
}

static struct place unpack_place(uint64_t word)
{
    const uint32_t mask = (1 << PLACE_BITS) - 1;
    return (struct place){word & mask, word >> PLACE_BITS & mask, word >> 2 * PLACE_BITS};
}

/*
 * Reading what lies behind a group takes a walk, which must not be repeated for each of its entries. Every entry that
 * is read comes from sbe_entries, which clears this, so an address here cannot be that of an earlier message.
 */
static _Thread_local struct {
    size_t count;
    struct remembered_read {
        const struct binary_field *field;
        const struct block *block;
        const uint8_t *start, *end; /* of the block with its parts */
        bool found;
        struct value value;
    } reads[REMEMBERED_READS];
} remembered;

/* Names */

static bool same_name(const struct binary_field *one, const struct binary_field *other)
{
    return load_le64(one->name) == load_le64(other->name) && (one == other || strcmp(one->name, other->name) == 0);
}

static const struct binary_field *fixed_namesake(const struct block *block, const struct binary_field *field)
{
    if (block_holds(block, field))
        return &block->fields[field - block->fields];
    for (size_t i = 0; i < block->field_count; i++)
        if (same_name(&block->fields[i], field))
            return &block->fields[i];
    return NULL;
}

/* The block's `part_count` if it has none. */
static size_t part_namesake(const struct block *block, const struct binary_field *field)
{
    size_t part = 0;
    while (part < block->part_count && !same_name(&block->parts[part].count, field))
        part++;
    return part;
}

static bool group_has_namesake(const struct block *block, const struct binary_field *field);

/* At any depth. */
static bool has_namesake(const struct block *block, const struct binary_field *field)
{
    return fixed_namesake(block, field) || part_namesake(block, field) < block->part_count ||
           group_has_namesake(block, field);
}

static bool group_has_namesake(const struct block *block, const struct binary_field *field)
{
    for (size_t i = 0; i < block->part_count; i++)
        if (has_namesake(&block->parts[i].entry, field))
            return true;
    return false;
}

/* Stepping */

static bool skip_entries(struct sbe_cursor *cursor, const struct block *entry, const struct sbe_part *opened);

/* Moves past a block's fields and its first `part_count` parts. */
static bool skip_block(struct sbe_cursor *cursor, const struct block *block, size_t length, size_t part_count)
{
    if (!sbe_cursor_skip(cursor, length))
        return false;
    struct sbe_part opened;
    for (size_t i = 0; i < part_count; i++)
        if (!sbe_cursor_open(cursor, &block->parts[i], &opened) ||
            !skip_entries(cursor, &block->parts[i].entry, &opened))
            return false;
    return true;
}

static bool skip_entries(struct sbe_cursor *cursor, const struct block *entry, const struct sbe_part *opened)
{
    uint64_t bytes;
    if (!entry->part_count)
        return !__builtin_mul_overflow(opened->entry_count, opened->entry_length, &bytes) &&
               sbe_cursor_skip(cursor, bytes);
    for (uint64_t i = 0; i < opened->entry_count; i++)
        if (!sbe_cursor_count_entry(cursor) || !skip_block(cursor, entry, opened->entry_length, entry->part_count))
            return false;
    return true;
}

/* Reads the field of this name that the block at the cursor has itself. */
static bool read_own(struct sbe_cursor cursor, const struct block *block, size_t length,
                     const struct binary_field *field, struct value *value)
{
    const struct binary_field *fixed = fixed_namesake(block, field);
    if (fixed)
        return sbe_cursor_read(&cursor, fixed, length, value);
    size_t part = part_namesake(block, field);
    struct sbe_part opened;
    if (part == block->part_count || !skip_block(&cursor, block, length, part) ||
        !sbe_cursor_open(&cursor, &block->parts[part], &opened))
        return false;
    *value = opened.value;
    return opened.is_sent;
}

/* Or else that of a group within it that has just one entry. */
static bool read_within(struct sbe_cursor cursor, const struct block *block, size_t length,
                        const struct binary_field *field, struct value *value)
{
    if (read_own(cursor, block, length, field, value))
        return true;
    if (!group_has_namesake(block, field) || !sbe_cursor_skip(&cursor, length))
        return false;
    for (size_t i = 0; i < block->part_count; i++) {
        const struct block *entry = &block->parts[i].entry;
        struct sbe_part opened;
        if (!sbe_cursor_open(&cursor, &block->parts[i], &opened))
            return false;
        if (opened.entry_count == 1 && read_within(cursor, entry, opened.entry_length, field, value))
            return true;
        if (!skip_entries(&cursor, entry, &opened))
            return false;
    }
    return false;
}

/* Listing */

struct listing {
    struct sbe_cursor cursor;
    const struct message *message;
    const struct binary_field *field;
    struct message *entries;
    size_t count;
};

static struct place place_at_cursor(const struct listing *listing, size_t length, uint32_t path)
{
    return (struct place){listing->cursor.at - listing->message->data, sbe_cursor_room(&listing->cursor, length), path};
}

static void add_entry(struct listing *listing, struct place place, struct place parent)
{
    struct message *copy = &listing->entries[listing->count++];
    *copy = *listing->message;
    copy->flags |= MESSAGE_IS_ENTRY;
    copy->entry = pack_place(place);
    copy->time_ns = (int64_t)pack_place(parent);
}

/* Each of these returns false to end the listing. `scale` is the worth of the next digit of a path. */

static bool list_block(struct listing *listing, const struct block *block, size_t length, uint32_t path,
                       uint64_t scale);

static bool list_group(struct listing *listing, const struct block *entry, const struct sbe_part *opened,
                       struct place parent, uint32_t path, uint64_t scale)
{
    const struct binary_field *fixed = fixed_namesake(entry, listing->field);
    for (uint64_t i = 0; i < opened->entry_count; i++) {
        if (listing->count == MAX_UNIT_MESSAGES || !sbe_cursor_count_entry(&listing->cursor))
            return false;
        struct value value;
        bool has_field = read_own(listing->cursor, entry, opened->entry_length, fixed ? fixed : listing->field, &value);
        struct place place = place_at_cursor(listing, opened->entry_length, path);
        size_t before = listing->count;
        bool goes_on = list_block(listing, entry, opened->entry_length, path, scale);
        if (has_field && listing->count == before)
            add_entry(listing, place, parent);
        if (!goes_on)
            return false;
    }
    return true;
}

static bool list_block(struct listing *listing, const struct block *block, size_t length, uint32_t path, uint64_t scale)
{
    struct place place = place_at_cursor(listing, length, path);
    if (!sbe_cursor_skip(&listing->cursor, length))
        return false;
    uint64_t inner_scale = scale * (block->part_count + 1);
    for (size_t i = 0; i < block->part_count; i++) {
        const struct block *entry = &block->parts[i].entry;
        struct sbe_part opened;
        if (!sbe_cursor_open(&listing->cursor, &block->parts[i], &opened))
            return false;
        bool is_listed = opened.entry_count && inner_scale <= 1 << PLACE_BITS && has_namesake(entry, listing->field);
        if (is_listed ? !list_group(listing, entry, &opened, place, path + (i + 1) * scale, inner_scale)
                      : !skip_entries(&listing->cursor, entry, &opened))
            return false;
    }
    return true;
}

size_t sbe_entries(const struct layout *layout, const struct message *message, const struct binary_field *field,
                   struct message *entries)
{
    const struct block *root = sbe_root(message);
    struct listing listing = {.message = message, .field = field, .entries = entries};
    size_t length;
    if (!root->part_count || field->in_packet_header || !sbe_cursor_start(&listing.cursor, layout, message, &length))
        return 0;
    remembered.count = 0;
    list_block(&listing, root, length, 0, 1);
    return listing.count;
}

/* Reading */

/* The blocks from the root down to an entry. */
struct descent {
    size_t depth;
    const struct block *blocks[MAX_DEPTH + 1];
    size_t parts[MAX_DEPTH]; /* which part of each block leads on */
};

static void descend(struct descent *descent, const struct block *root, uint32_t path)
{
    descent->blocks[0] = root;
    for (descent->depth = 0; path; descent->depth++) {
        const struct block *block = descent->blocks[descent->depth];
        uint32_t base = block->part_count + 1, part = path % base - 1;
        descent->parts[descent->depth] = part;
        descent->blocks[descent->depth + 1] = &block->parts[part].entry;
        path /= base;
    }
}

/* Moves from the root to the block at `level` that has `inner` within it, and gives that block's end. */
static const uint8_t *find_enclosing(struct sbe_cursor *cursor, size_t *length, const struct descent *descent,
                                     size_t level, const uint8_t *inner)
{
    const uint8_t *end = cursor->end;
    for (size_t above = 0; above < level; above++) {
        const struct block *block = descent->blocks[above], *entry = descent->blocks[above + 1];
        struct sbe_part opened;
        if (!skip_block(cursor, block, *length, descent->parts[above]) ||
            !sbe_cursor_open(cursor, &block->parts[descent->parts[above]], &opened))
            return NULL;
        *length = opened.entry_length;
        for (struct sbe_cursor next = *cursor; sbe_cursor_count_entry(&next); *cursor = next) {
            end = skip_block(&next, entry, *length, entry->part_count) ? next.at : next.end;
            if (end >= inner)
                break;
        }
    }
    return end;
}

static bool read_by_walking(struct sbe_cursor root, size_t length, const struct descent *descent, size_t level,
                            const uint8_t *inner, const struct binary_field *field, struct value *value)
{
    const struct block *block = descent->blocks[level];
    struct remembered_read *read = NULL;
    for (size_t i = 0; !read && i < remembered.count && i < REMEMBERED_READS; i++) {
        struct remembered_read *old = &remembered.reads[i];
        if (old->field == field && old->block == block && old->start < inner && inner <= old->end)
            read = old;
    }
    if (!read) {
        const uint8_t *end = find_enclosing(&root, &length, descent, level, inner);
        if (!end)
            return false;
        read = &remembered.reads[remembered.count++ % REMEMBERED_READS];
        *read = (struct remembered_read){field, block, root.at, end};
        read->found = read_own(root, block, length, field, &read->value);
    }
    *value = read->value;
    return read->found;
}

static bool read_in_entry(struct sbe_cursor root, size_t root_length, const struct message *message,
                          const struct binary_field *field, struct value *value)
{
    struct place own = unpack_place(message->entry), parent = unpack_place(message->time_ns);
    struct descent descent;
    descend(&descent, sbe_root(message), own.path);
    struct sbe_cursor cursor = root;
    cursor.at = message->data + own.offset;
    if (read_within(cursor, descent.blocks[descent.depth], own.length, field, value))
        return true;
    cursor.at = message->data + parent.offset;
    for (size_t level = descent.depth; level--;) {
        const struct binary_field *fixed = fixed_namesake(descent.blocks[level], field);
        bool found = false;
        if (fixed && level + 1 == descent.depth)
            found = sbe_cursor_read(&cursor, fixed, parent.length, value);
        else if (fixed && !level)
            found = sbe_cursor_read(&root, fixed, root_length, value);
        else if (fixed || part_namesake(descent.blocks[level], field) < descent.blocks[level]->part_count)
            found = read_by_walking(root, root_length, &descent, level, message->data + own.offset, field, value);
        if (found)
            return true;
    }
    return false;
}

struct first_value {
    struct value *value;
    bool found;
};

static bool keep_first(void *context, const struct binary_field *field, const struct value *value)
{
    (void)field;
    struct first_value *first = context;
    if (value)
        *first->value = *value;
    first->found = value;
    return true;
}

bool sbe_read_field(const struct layout *layout, const struct message *message, const struct binary_field *field,
                    struct value *value)
{
    struct sbe_cursor cursor;
    size_t length;
    if (!sbe_cursor_start(&cursor, layout, message, &length))
        return false;
    if (message->flags & MESSAGE_IS_ENTRY)
        return read_in_entry(cursor, length, message, field, value);
    if (LIKELY(block_holds(sbe_root(message), field)))
        return sbe_cursor_read(&cursor, field, length, value);
    struct first_value first = {value, false};
    sbe_walk(layout, message, field, keep_first, &first);
    return first.found;
}
