/* A bounded, lock-free queue of pointers, for one producing thread and one consuming thread. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/memory.h"

/* The padding keeps each side's index on a cache line of its own, however the struct is aligned. */
struct queue {
    void **slots;
    size_t capacity;
    char before_pushed[64];
    atomic_size_t pushed;
    char before_popped[64];
    atomic_size_t popped;
    char after_popped[64];
};

static inline void queue_init(struct queue *queue, size_t capacity)
{
    *queue = (struct queue){.slots = must_calloc(capacity, sizeof(void *)), .capacity = capacity};
}

static inline void queue_free(struct queue *queue)
{
    free(queue->slots);
}

/* False when full. */
static inline bool queue_push(struct queue *queue, void *item)
{
    size_t pushed = atomic_load_explicit(&queue->pushed, memory_order_relaxed);
    /* Pairs with the release in queue_pop: the slot has been read before it is used again. */
    if (pushed - atomic_load_explicit(&queue->popped, memory_order_acquire) == queue->capacity)
        return false;
    queue->slots[pushed % queue->capacity] = item;
    atomic_store_explicit(&queue->pushed, pushed + 1, memory_order_release);
    return true;
}

/* NULL when empty. */
static inline void *queue_pop(struct queue *queue)
{
    size_t popped = atomic_load_explicit(&queue->popped, memory_order_relaxed);
    /* Pairs with the release in queue_push: the item's contents are visible. */
    if (popped == atomic_load_explicit(&queue->pushed, memory_order_acquire))
        return NULL;
    void *item = queue->slots[popped % queue->capacity];
    atomic_store_explicit(&queue->popped, popped + 1, memory_order_release);
    return item;
}
