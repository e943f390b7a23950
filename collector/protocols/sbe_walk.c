/* Visits the fields of an SBE message in wire order. */
#include "collector/protocols/sbe.h"
#include "collector/protocols/sbe_cursor.h"

struct walk {
    struct sbe_cursor cursor;
    const struct binary_field *only;
    sbe_visitor *visit;
    void *context;
};

/* Each of these returns false to end the walk. */

static bool visit_field(struct walk *walk, const struct binary_field *field, size_t length)
{
    struct value value;
    if (field->since_version > walk->cursor.version)
        return true;
    return !walk->visit(walk->context, field, sbe_cursor_read(&walk->cursor, field, length, &value) ? &value : NULL);
}

static bool visit_fields(struct walk *walk, const struct block *block, size_t length)
{
    if (walk->only)
        return !block_holds(block, walk->only) || visit_field(walk, walk->only, length);
    for (size_t i = 0; i < block->field_count; i++)
        if (!visit_field(walk, &block->fields[i], length))
            return false;
    return true;
}

static bool walk_block(struct walk *walk, const struct block *block, size_t length);

static bool walk_part(struct walk *walk, const struct block_part *part)
{
    struct sbe_part opened;
    if (!sbe_cursor_open(&walk->cursor, part, &opened))
        return false;
    bool is_shown = opened.is_sent && (!walk->only || walk->only == &part->count);
    if (is_shown && walk->visit(walk->context, &part->count, &opened.value))
        return false;
    for (uint64_t i = 0; i < opened.entry_count; i++)
        if (!sbe_cursor_count_entry(&walk->cursor) || !walk_block(walk, &part->entry, opened.entry_length))
            return false;
    return true;
}

static bool walk_block(struct walk *walk, const struct block *block, size_t length)
{
    if (!visit_fields(walk, block, length) || !sbe_cursor_skip(&walk->cursor, length))
        return false;
    for (size_t i = 0; i < block->part_count; i++)
        if (!walk_part(walk, &block->parts[i]))
            return false;
    return true;
}

void sbe_walk(const struct layout *layout, const struct message *message, const struct binary_field *only,
              sbe_visitor *visit, void *context)
{
    struct walk walk = {.only = only, .visit = visit, .context = context};
    size_t length;
    if (sbe_cursor_start(&walk.cursor, layout, message, &length))
        walk_block(&walk, sbe_root(message), length);
}
