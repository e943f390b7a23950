/* The text IDs of waiting events and open journeys. A text's key is its hash above its place in the pool. */
#pragma once

#include <stdbool.h>
#include <string.h>

#include "base/buffer.h"
#include "base/limits.h"

enum { ID_GRAIN = 16, ID_CLASSES = (MAX_ID_BYTES + 1) / ID_GRAIN };

/* Starts as `{0}`. */
struct id_pool {
    struct buffer grains;            /* each entry is a length byte and the text */
    uint32_t first_free[ID_CLASSES]; /* a place plus one, by size */
};

uint64_t id_pool_add(struct id_pool *pool, const uint8_t *text, size_t length);
void id_pool_remove(struct id_pool *pool, uint64_t key);

/* The length, then the text. Valid until the next id_pool_add. */
static inline const uint8_t *id_pool_entry(const struct id_pool *pool, uint64_t key)
{
    return pool->grains.data + (size_t)(uint32_t)key * ID_GRAIN;
}

/* The same for equal IDs, and seldom for others. */
static inline uint64_t id_digest(uint64_t key, bool is_text)
{
    return is_text ? key >> 32 : key;
}

static inline bool id_pool_same(const struct id_pool *pool, uint64_t a, uint64_t b)
{
    const uint8_t *first = id_pool_entry(pool, a), *second = id_pool_entry(pool, b);
    return a >> 32 == b >> 32 && *first == *second && memcmp(first + 1, second + 1, *first) == 0;
}
