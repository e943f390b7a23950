/* Steps through an SBE message, by the lengths on the wire: a newer sender's blocks are longer than the schema's. */
#pragma once

#include "collector/protocols/layout.h"
#include "collector/protocols/showing.h"

/* A function that moves it returns false if the message ends too soon. */
struct sbe_cursor {
    const uint8_t *at, *end;
    uint32_t version;
    size_t entries_left; /* entries may take no bytes, so the length alone does not bound the work */
};

/* A group or variable data, as its header describes it. One that is newer than the sender is all zeroes. */
struct sbe_part {
    bool is_sent;
    uint64_t entry_count, entry_length;
    struct value value; /* the data, or the group's count */
};

static inline const struct block *sbe_root(const struct message *message)
{
    return &((const struct message_layout *)message->context)->body;
}

/* Puts the cursor at the root block, and gives that block's length. */
static inline bool sbe_cursor_start(struct sbe_cursor *cursor, const struct layout *layout,
                                    const struct message *message, size_t *length)
{
    const struct sbe_header *header = &layout->sbe;
    if (message->length < header->bytes)
        return false;
    uint32_t version = header->version.size ? binary_field_number(&header->version, message->data) : UINT32_MAX;
    *cursor =
        (struct sbe_cursor){message->data + header->bytes, message->data + message->length, version, message->length};
    *length = binary_field_number(&header->block_length, message->data);
    return true;
}

/* How much of a block of this length the message holds. */
static inline size_t sbe_cursor_room(const struct sbe_cursor *cursor, size_t length)
{
    size_t left = cursor->end - cursor->at;
    return length < left ? length : left;
}

/* A fixed field of the block at the cursor. */
static inline bool sbe_cursor_read(const struct sbe_cursor *cursor, const struct binary_field *field, size_t length,
                                   struct value *value)
{
    return field->since_version <= cursor->version &&
           binary_field_read(field, cursor->at, sbe_cursor_room(cursor, length), value);
}

static inline bool sbe_cursor_skip(struct sbe_cursor *cursor, uint64_t bytes)
{
    if (bytes > (size_t)(cursor->end - cursor->at))
        return false;
    cursor->at += bytes;
    return true;
}

/* Call it before each entry. False once there have been more entries than the message has bytes. */
static inline bool sbe_cursor_count_entry(struct sbe_cursor *cursor)
{
    return cursor->entries_left && cursor->entries_left--;
}

/* Moves to a group's first entry, or past variable data. */
static inline bool sbe_cursor_open(struct sbe_cursor *cursor, const struct block_part *part, struct sbe_part *opened)
{
    *opened = (struct sbe_part){.is_sent = part->count.since_version <= cursor->version};
    if (!opened->is_sent)
        return true;
    const uint8_t *header = cursor->at;
    if (!sbe_cursor_skip(cursor, part->header_bytes))
        return false;
    uint64_t count = binary_field_number(&part->count, header);
    if (!part->is_group) {
        opened->value = part->is_secret ? value_masked() : value_text(cursor->at, count);
        return sbe_cursor_skip(cursor, count);
    }
    opened->value = value_unsigned(count);
    opened->entry_count = count;
    opened->entry_length = binary_field_number(&part->entry_length, header);
    return true;
}

static inline bool block_holds(const struct block *block, const struct binary_field *field)
{
    return (uintptr_t)field - (uintptr_t)block->fields < block->field_count * sizeof *block->fields;
}
