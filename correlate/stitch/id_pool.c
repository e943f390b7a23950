#include "correlate/stitch/id_pool.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

enum { BLOCK_BYTES = ID_BLOCK_GRAINS * ID_GRAIN };

static __attribute__((noinline)) uint32_t begin_block(struct id_pool *pool, uint32_t last_place)
{
    if (last_place)
        id_pool_remove(pool, last_place);
    if (!pool->empty_blocks.count) {
        *ARRAY_PUSH(pool->empty_blocks) = pool->holders.count;
        *ARRAY_PUSH(pool->holders) = 0;
        buffer_extend(&pool->grains, BLOCK_BYTES);
    }
    uint32_t block = pool->empty_blocks.items[--pool->empty_blocks.count];
    pool->holders.items[block] = 1;
    return block * ID_BLOCK_GRAINS;
}

uint64_t id_pool_add(struct id_pool *pool, size_t writer, const uint8_t *text, size_t length)
{
    uint32_t place = pool->next[writer], grains = length / ID_GRAIN + 1;
    /* A block's last grain stays free, so that `next` is always within the writer's own. */
    if (UNLIKELY(!place || place % ID_BLOCK_GRAINS + grains >= ID_BLOCK_GRAINS))
        place = begin_block(pool, place);
    pool->next[writer] = place + grains;
    pool->holders.items[place / ID_BLOCK_GRAINS]++;
    uint8_t *entry = pool->grains.data + (size_t)place * ID_GRAIN;
    __builtin_prefetch(entry + PREFETCHED_ID_BYTES, 1);
    entry[0] = length;
    memcpy(entry + 1, text, length);
    return XXH3_64bits(text, length) << 32 | place;
}

void id_pool_free(struct id_pool *pool)
{
    buffer_free(&pool->grains);
    free(pool->holders.items);
    free(pool->empty_blocks.items);
}
