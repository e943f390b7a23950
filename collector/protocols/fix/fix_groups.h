/* Works out, with no dictionary, which entry of which repeating group each field of a FIX message is in. */
#pragma once

#include "base/array.h"
#include "collector/protocols/fix/fix_cursor.h"

enum { MAX_FIX_GROUP_DEPTH = 8 };

struct fix_placed_field {
    uint32_t tag, tag_start;
    uint32_t start, end; /* of its value */
    uint32_t entry;
};

struct fix_group_entry {
    uint32_t parent;
    bool is_only; /* of its group */
};

/* Both are in wire order. Entry 0 is the message itself. */
struct fix_groups {
    ARRAY_OF(struct fix_placed_field) fields;
    ARRAY_OF(struct fix_group_entry) entries;
};

/* `length` leaves out the trailer. The work is linear in it. */
void fix_groups_find(struct fix_groups *groups, const uint8_t *data, size_t length);
void fix_groups_free(struct fix_groups *groups);
