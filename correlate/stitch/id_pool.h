/*
 * The text IDs of waiting events and open journeys. A text's key is its hash above its place in the pool.
 *
 * Each writer fills blocks of its own. One step's IDs come and go in much the same order, so they are read in order of
 * address, and a block soon falls empty.
 */
#pragma once

#include <stdbool.h>
#include <string.h>

#include "base/array.h"
#include "base/buffer.h"
#include "base/limits.h"

enum { ID_GRAIN = 4, ID_BLOCK_GRAINS = 256, ID_WRITERS = 2 * MAX_STEPS, PREFETCHED_ID_BYTES = 128 };

/* Starts as `{0}`. */
struct id_pool {
    struct buffer grains;       /* each entry is a length byte and the text */
    ARRAY_OF(uint16_t) holders; /* by block: its entries, and its writer while that is filling it */
    ARRAY_OF(uint32_t) empty_blocks;
    uint32_t next[ID_WRITERS]; /* a place, or 0 before the first */
};

uint64_t id_pool_add(struct id_pool *pool, size_t writer, const uint8_t *text, size_t length);
void id_pool_free(struct id_pool *pool);

static inline void id_pool_remove(struct id_pool *pool, uint64_t key)
{
    uint32_t block = (uint32_t)key / ID_BLOCK_GRAINS;
    if (UNLIKELY(--pool->holders.items[block] == 0))
        *ARRAY_PUSH(pool->empty_blocks) = block;
}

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
