/* Things that go out from one thread and come back. The one that came back last is the warmest, and goes next. */
#pragma once

#include "base/array.h"
#include "base/lull.h"
#include "base/queue.h"

struct pool {
    struct queue returned;
    ARRAY_OF(void *) spares, made;
    struct lull lull;
    size_t worn; /* how many of the first in `made` are from before the last lull, and so may have a burst's room */
};

/* Takes back what has been returned. Returns how many are in use. */
static inline size_t pool_count_used(struct pool *pool)
{
    for (void *item; (item = queue_pop(&pool->returned));)
        *ARRAY_PUSH(pool->spares) = item;
    return pool->made.count - pool->spares.count;
}

/* Call it with each use. Gives the caller a worn spare to free, or NULL: one at a time, so that no turn takes long. */
static inline void *pool_retire(struct pool *pool, size_t load)
{
    if (lull_has_come(&pool->lull, load))
        pool->worn = pool->made.count;
    for (size_t spare = pool->spares.count; UNLIKELY(pool->worn) && spare--;) {
        void *item = pool->spares.items[spare];
        for (size_t i = 0; i < pool->worn; i++) {
            if (pool->made.items[i] != item)
                continue;
            ARRAY_REMOVE(pool->made, i, 1);
            ARRAY_REMOVE(pool->spares, spare, 1);
            pool->worn--;
            return item;
        }
    }
    return NULL;
}

/* The caller has freed what is in `made`. */
static inline void pool_free(struct pool *pool)
{
    queue_free(&pool->returned);
    free(pool->spares.items);
    free(pool->made.items);
}
