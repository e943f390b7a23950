/* A look-up's key as one number. Parts are equal when their text is, as those of an ID are. */
#pragma once

#include <xxhash.h>

#include "base/text.h"
#include "base/value.h"

/* For one `key`, no two parts give the same result, so the numeric keys of one scope never collide. */
static inline uint64_t key_add_number(uint64_t key, uint64_t part)
{
    key = (key ^ part) * UINT64_C(0x9E3779B97F4A7C15);
    key = (key ^ key >> 32) * UINT64_C(0xD6E8FEB86659FD93);
    return (key ^ key >> 32) + 1;
}

static inline uint64_t key_add_text(uint64_t key, const char *text, size_t length)
{
    uint64_t number;
    return key_add_number(key, text_to_number(text, length, &number) ? number : XXH3_64bits(text, length));
}

static inline uint64_t key_add_value(uint64_t key, const struct value *value)
{
    if (value->kind == VALUE_UNSIGNED && !value->decimals)
        return key_add_number(key, value->number);
    char scratch[VALUE_SCRATCH_BYTES];
    size_t length = 0;
    const char *text = value_spell(value, scratch, &length);
    return key_add_text(key, text, length);
}
