/* Finds the fields of a FIX message: all of them one by one, or a chosen few at speed. */
#pragma once

#include <stdbool.h>

#include "collector/protocols/codec.h"
#include "collector/protocols/fix/fix_scan.h"

enum { FIX_TRAILER_BYTES = 7, MAX_FIX_SLOTS = 64, FIX_HASH_BITS = 11 };

struct fix_field {
    uint32_t tag;
    const uint8_t *value;
    size_t length;
};

/* Starts as `{.at = message, .end = its end}`. */
struct fix_cursor {
    const uint8_t *at, *end;
    uint32_t data_tag; /* announced by the field before */
    uint64_t data_length;
};

/* Passes over anything that is not `tag=value`. */
bool fix_cursor_next(struct fix_cursor *cursor, struct fix_field *field);
/* Digits only. Leading zeros are allowed, as FIX allows them. */
static inline bool fix_read_number(const uint8_t *digits, size_t length, uint64_t *number)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < length; i++) {
        unsigned digit = digits[i] - '0';
        if (digit > 9 || sum >= UINT64_MAX / 10)
            return false;
        sum = sum * 10 + digit;
    }
    *number = sum;
    return length > 0;
}

struct fix_span {
    uint32_t start, end; /* of `tag=value` */
};

struct fix_index {
    fix_scanner *scan;
    size_t slot_count;
    uint32_t tags[MAX_FIX_SLOTS];
    uint8_t tag_bytes[MAX_FIX_SLOTS]; /* of `tag=` */

    /* Each tag's first occurrence in the last message read. */
    uint64_t found;
    struct fix_span spans[MAX_FIX_SLOTS];

    /* A perfect hash from the bytes of `tag=` to its slot. Most fields are turned away by their first three bytes. */
    bool may_be_wanted[1 << FIX_HASH_BITS];
    uint64_t multiplier;
    uint8_t entry_of_hash[1 << FIX_HASH_BITS];
    struct fix_entry {
        uint64_t key, slot_bit;
    } entries[2 * MAX_FIX_SLOTS];

    uint64_t delimiters[MAX_UNIT_BYTES / 64];
};

/* `index` must be zeroed. */
void fix_index_init(struct fix_index *index, fix_scanner *scan);
/* The tag's slot, or -1 if there are too many. */
int fix_index_want(struct fix_index *index, uint32_t tag);
/* Takes a whole frame, which ends in a trailer. Returns the checksum that the trailer should hold. */
uint8_t fix_index_read(struct fix_index *index, const uint8_t *data, size_t length);

static inline bool fix_index_has(const struct fix_index *index, int slot)
{
    return index->found >> slot & 1;
}

/* `data` is the last message read. A field that it lacks is empty. */
static inline struct fix_field fix_index_get(const struct fix_index *index, const uint8_t *data, int slot)
{
    if (!fix_index_has(index, slot))
        return (struct fix_field){index->tags[slot], data, 0};
    uint32_t start = index->spans[slot].start + index->tag_bytes[slot];
    return (struct fix_field){index->tags[slot], data + start, index->spans[slot].end - start};
}
