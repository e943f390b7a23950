#include "correlate/stitch/groups.h"

#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/memory.h"

enum { VALUE_OTHER = VALUE_MASK, VALUE_SLOTS = 2 << VALUE_BITS, GROUP_SLOTS = 2 * MAX_GROUPS };

struct dimension_value {
    uint8_t *raw;
    size_t length;
    char *shown;
};

struct dimension {
    size_t count;
    uint16_t slots[VALUE_SLOTS];
    struct dimension_value values[VALUE_OTHER];
};

struct group_table {
    size_t count;
    uint16_t slots[GROUP_SLOTS];
    dimension_set sets[MAX_GROUPS];
    struct dimension dimensions[MAX_DIMENSIONS];
};

struct group_table *group_table_create(void)
{
    struct group_table *groups = must_calloc(1, sizeof *groups);
    groups->count = GROUP_OTHER + 1;
    groups->sets[GROUP_OTHER] = ~(dimension_set)0;
    return groups;
}

void group_table_free(struct group_table *groups)
{
    for (size_t d = 0; groups && d < MAX_DIMENSIONS; d++) {
        for (size_t i = 1; i <= groups->dimensions[d].count; i++) {
            free(groups->dimensions[d].values[i].raw);
            free(groups->dimensions[d].values[i].shown);
        }
    }
    free(groups);
}

dimension_set group_table_value(struct group_table *groups, size_t dimension, const uint8_t *text, size_t length)
{
    struct dimension *known = &groups->dimensions[dimension];
    size_t slot = XXH3_64bits(text, length) % VALUE_SLOTS;
    for (; known->slots[slot]; slot = (slot + 1) % VALUE_SLOTS) {
        const struct dimension_value *value = &known->values[known->slots[slot]];
        if (value->length == length && memcmp(value->raw, text, length) == 0)
            break;
    }
    if (!known->slots[slot] && known->count + 1 < VALUE_OTHER) {
        struct buffer shown = {0};
        text_append_utf8(&shown, text, length);
        known->values[++known->count] = (struct dimension_value){memcpy(must_calloc(length + 1, 1), text, length),
                                                                 length, (char *)buffer_text(&shown)};
        known->slots[slot] = known->count;
    }
    return (dimension_set)(known->slots[slot] ? known->slots[slot] : VALUE_OTHER) << dimension * VALUE_BITS;
}

unsigned group_table_dimensions_seen(const struct group_table *groups)
{
    unsigned seen = 0;
    for (size_t i = 0; i < MAX_DIMENSIONS; i++)
        seen |= (unsigned)(groups->dimensions[i].count > 0) << i;
    return seen;
}

uint16_t group_table_group(struct group_table *groups, dimension_set values)
{
    size_t slot = (values * UINT64_C(0x9E3779B97F4A7C15) >> 40) % GROUP_SLOTS;
    while (groups->slots[slot] && groups->sets[groups->slots[slot]] != values)
        slot = (slot + 1) % GROUP_SLOTS;
    if (!groups->slots[slot] && groups->count < MAX_GROUPS) {
        groups->sets[groups->count] = values;
        groups->slots[slot] = groups->count++;
    }
    return groups->slots[slot] ? groups->slots[slot] : GROUP_OTHER;
}

const char *group_value(const struct group_table *groups, uint16_t group, size_t dimension)
{
    size_t value = groups->sets[group] >> dimension * VALUE_BITS & VALUE_MASK;
    return value == VALUE_OTHER ? "(other)" : groups->dimensions[dimension].values[value].shown;
}
