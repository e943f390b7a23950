#include "correlate/id_pool.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/bytes.h"

uint64_t id_pool_add(struct id_pool *pool, const uint8_t *text, size_t length)
{
    uint32_t *first_free = &pool->first_free[length / ID_GRAIN];
    uint32_t place = *first_free ? *first_free - 1 : pool->grains.length / ID_GRAIN;
    if (*first_free)
        *first_free = load_le32(id_pool_entry(pool, place));
    else
        buffer_extend(&pool->grains, (length / ID_GRAIN + 1) * ID_GRAIN);
    uint8_t *entry = pool->grains.data + (size_t)place * ID_GRAIN;
    entry[0] = length;
    memcpy(entry + 1, text, length);
    return XXH3_64bits(text, length) << 32 | place;
}

void id_pool_remove(struct id_pool *pool, uint64_t key)
{
    uint8_t *entry = pool->grains.data + (size_t)(uint32_t)key * ID_GRAIN;
    uint32_t *first_free = &pool->first_free[entry[0] / ID_GRAIN];
    store_le32(entry, *first_free);
    *first_free = (uint32_t)key + 1;
}
