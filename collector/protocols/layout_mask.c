/* Masks the secret fields of the protocols that a layout or an SBE schema describes. */
#include "base/memory.h"
#include "collector/protocols/layout_codec.h"
#include "collector/protocols/sbe_cursor.h"

enum { SBE_HEADER_BYTES = 8 }; /* the usual one */

static bool block_has_secrets(const struct block *block)
{
    bool found = false;
    for (size_t i = 0; i < block->field_count; i++)
        found |= block->fields[i].form == FORM_SECRET;
    for (size_t i = 0; i < block->part_count; i++)
        found |= block->parts[i].is_secret || block_has_secrets(&block->parts[i].entry);
    return found;
}

static bool layout_has_secrets(const struct layout *layout)
{
    bool found = block_has_secrets(&layout->packet) || block_has_secrets(&layout->common);
    for (size_t i = 0; i < layout->message_count; i++)
        found |= block_has_secrets(&layout->messages[i]->body);
    return found;
}

/* SBE is a way to encode and no protocol, so if no logon is described, any message that is not may be one. */
static bool logon_is_unknown(const struct layout *layout)
{
    return (layout->framing.carries_sbe || layout->has_schema) && framing_runs_on_tcp(layout) &&
           !layout_has_secrets(layout);
}

bool layout_may_have_secrets(const struct layout *layout)
{
    return layout_has_secrets(layout) || logon_is_unknown(layout);
}

static void mask_from(size_t offset, uint8_t *copy, size_t length)
{
    if (offset < length)
        memset(copy + offset, MASK_BYTE, length - offset);
}

/* A logon's credentials are data of variable length, which only a schema describes. The usual length prefix stays. */
static void mask_past_root(const struct message *message, uint8_t *copy)
{
    if (message->length < SBE_HEADER_BYTES)
        return;
    const size_t root_end = SBE_HEADER_BYTES + load_le16(message->data);
    const bool has_prefix =
        root_end + 2 <= message->length && root_end + 2 + load_le16(message->data + root_end) == message->length;
    mask_from(root_end + (has_prefix ? 2 : 0), copy, message->length);
}

/* As much of each as lies within `length`. */
static void mask_fields(const struct block *block, uint8_t *copy, size_t length)
{
    for (const struct binary_field *field = block->fields; field < block->fields + block->field_count; field++)
        if (field->form == FORM_SECRET && field->offset < length)
            memset(copy + field->offset, MASK_BYTE,
                   field->size < length - field->offset ? field->size : length - field->offset);
}

/* `copy_end` stands for the cursor's end. False if the message ends too soon. */
static bool mask_sbe_block(struct sbe_cursor *cursor, const struct block *block, size_t length, uint8_t *copy_end)
{
    mask_fields(block, copy_end - (cursor->end - cursor->at), sbe_cursor_room(cursor, length));
    if (!sbe_cursor_skip(cursor, length))
        return false;
    for (const struct block_part *part = block->parts; part < block->parts + block->part_count; part++) {
        const size_t left = cursor->end - cursor->at;
        struct sbe_part opened;
        const bool is_whole = sbe_cursor_open(cursor, part, &opened);
        const size_t taken = is_whole ? left - (cursor->end - cursor->at) : left;
        if (part->is_secret && taken > part->header_bytes)
            memset(copy_end - left + part->header_bytes, MASK_BYTE, taken - part->header_bytes);
        if (!is_whole)
            return false;
        for (uint64_t i = 0; i < opened.entry_count; i++)
            if (!sbe_cursor_count_entry(cursor) || !mask_sbe_block(cursor, &part->entry, opened.entry_length, copy_end))
                return false;
    }
    return true;
}

void layout_mask(struct codec *base, const uint8_t *data, size_t length, bool over_tcp, uint8_t *copy)
{
    struct layout_codec *codec = (struct layout_codec *)base;
    const struct layout *layout = &codec->layout;
    if (!codec->masked_messages)
        codec->masked_messages = must_calloc(MAX_UNIT_MESSAGES, sizeof(struct message));
    struct codec_flow flow = {0};
    struct unit unit = {.data = data, .length = length, .flow = &flow, .messages = codec->masked_messages};
    base->split(base, &unit);
    if (unit.count || !unit.malformed)
        mask_fields(&layout->packet, copy, length);
    for (const struct message *message = unit.messages; message < unit.messages + unit.count; message++) {
        const struct message_layout *known = message->context;
        uint8_t *start = copy + (message->data - data);
        struct sbe_cursor cursor;
        size_t root_length;
        if (layout_has_common_fields(codec, known))
            mask_fields(&layout->common, start, message->length);
        if (over_tcp && known == &codec->unknown && logon_is_unknown(layout))
            mask_from(layout->has_schema ? layout->sbe.bytes : SBE_HEADER_BYTES, start, message->length);
        if (layout->framing.carries_sbe && !layout->has_schema && block_has_secrets(&known->body))
            mask_past_root(message, start);
        if (!layout->has_schema)
            mask_fields(&known->body, start, message->length);
        else if (sbe_cursor_start(&cursor, layout, message, &root_length))
            mask_sbe_block(&cursor, &known->body, root_length, start + message->length);
    }
}
