#include "collector/protocols/sbe.h"
#include "collector/protocols/showing.h"

struct walk {
    const uint8_t *at, *end;
    uint32_t version;
    size_t entries_left; /* entries may take no bytes, so the length alone does not bound the work */
    const struct binary_field *only;
    sbe_visitor *visit;
    void *context;
};

/* Each of these returns false to end the walk. */

static bool visit_field(struct walk *walk, const struct binary_field *field, size_t length)
{
    struct value value;
    if (field->since_version > walk->version)
        return true;
    return !walk->visit(walk->context, field, binary_field_read(field, walk->at, length, &value) ? &value : NULL);
}

static bool visit_fields(struct walk *walk, const struct block *block, size_t length)
{
    if (walk->only) {
        bool is_here = (uintptr_t)walk->only - (uintptr_t)block->fields < block->field_count * sizeof *block->fields;
        return !is_here || visit_field(walk, walk->only, length);
    }
    for (size_t i = 0; i < block->field_count; i++)
        if (!visit_field(walk, &block->fields[i], length))
            return false;
    return true;
}

static bool walk_block(struct walk *walk, const struct block *block, size_t length);

static bool walk_part(struct walk *walk, const struct block_part *part)
{
    if (part->header_bytes > (size_t)(walk->end - walk->at))
        return false;
    const uint8_t *header = walk->at;
    uint64_t count = binary_field_number(&part->count, header);
    walk->at += part->header_bytes;
    struct value value = value_unsigned(count);
    if (!part->is_group) {
        if (count > (size_t)(walk->end - walk->at))
            return false;
        value = part->is_secret ? value_masked() : value_text(walk->at, count);
        walk->at += count;
    }
    if ((!walk->only || walk->only == &part->count) && walk->visit(walk->context, &part->count, &value))
        return false;
    for (; part->is_group && count; count--)
        if (!walk->entries_left-- || !walk_block(walk, &part->entry, binary_field_number(&part->entry_length, header)))
            return false;
    return true;
}

/* Steps by the length on the wire: a newer sender's blocks are longer than the schema's. */
static bool walk_block(struct walk *walk, const struct block *block, size_t length)
{
    size_t left = walk->end - walk->at;
    if (!visit_fields(walk, block, length < left ? length : left) || length > left)
        return false;
    walk->at += length;
    for (const struct block_part *part = block->parts; block->parts && part < block->parts + block->part_count; part++)
        if (part->count.since_version <= walk->version && !walk_part(walk, part))
            return false;
    return true;
}

void sbe_walk(const struct layout *layout, const struct message *message, const struct binary_field *only,
              sbe_visitor *visit, void *context)
{
    const struct sbe_header *header = &layout->sbe;
    if (message->length < header->bytes)
        return;
    struct walk walk = {message->data + header->bytes,
                        message->data + message->length,
                        header->version.size ? binary_field_number(&header->version, message->data) : UINT32_MAX,
                        message->length,
                        only,
                        visit,
                        context};
    walk_block(&walk, &((const struct message_layout *)message->context)->body,
               binary_field_number(&header->block_length, message->data));
}
