/* The common repeating groups of FIX 4.2 to 5.0, and the tags that their entries may have. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { MAX_FIX_STANDARD_GROUPS = 64 };

struct fix_standard_group {
    uint16_t count_tag;
    uint16_t first_tag;      /* if the count tag serves two groups; otherwise 0 */
    bool ends_message;       /* next to nothing follows it, so a tag that is not known there belongs to it */
    const uint16_t *members; /* up to a 0. A nested group stands as its count tag */
};

/* In order of count tag. */
extern const struct fix_standard_group fix_standard_groups[];
extern const size_t fix_standard_group_count;

/* NULL if the tag counts no group here. */
const struct fix_standard_group *fix_standard_group_find(uint32_t count_tag, uint32_t first_tag);
/* As a field of the entry itself. */
bool fix_standard_group_lists(const struct fix_standard_group *group, uint32_t tag);
/* At any depth. */
bool fix_standard_group_holds(const struct fix_standard_group *group, uint32_t tag);
/* The few fields that do come after a group that ends its message. */
bool fix_tag_follows_last_group(uint32_t tag);
