/* Records of any length, from one producing thread to one consuming thread, without locks. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/memory.h"

/* A record is a word with its length, then its bytes up to the next word. One never wraps: the end is skipped. */
struct ring {
    uint64_t *words;
    size_t word_count; /* a power of two */
    char before_producer[64];
    size_t reserved, room_until;
    atomic_size_t published;
    char before_consumer[64];
    size_t read;
    atomic_size_t released;
    char after_consumer[64];
};

#define RING_SKIP UINT64_MAX

static inline void ring_init(struct ring *ring, size_t bytes)
{
    *ring = (struct ring){must_calloc(bytes, 1), bytes / sizeof(uint64_t)};
}

static inline size_t ring_words_for(size_t length)
{
    return 1 + (length + sizeof(uint64_t) - 1) / sizeof(uint64_t);
}

/* Whether a record of this length is sure to fit once the ring is empty. */
static inline bool ring_can_hold(const struct ring *ring, size_t length)
{
    return ring_words_for(length) <= ring->word_count / 2;
}

/* Room to fill before ring_publish, or NULL when the ring is full. */
static inline void *ring_reserve(struct ring *ring, size_t length)
{
    size_t mask = ring->word_count - 1, words = ring_words_for(length), at = ring->reserved & mask;
    size_t skipped = at + words > ring->word_count ? ring->word_count - at : 0, end = ring->reserved + skipped + words;
    /* Pairs with the release in ring_release: those words have been read. */
    if (end > ring->room_until)
        ring->room_until = atomic_load_explicit(&ring->released, memory_order_acquire) + ring->word_count;
    if (end > ring->room_until)
        return NULL;
    ring->words[at] = RING_SKIP;
    at = (at + skipped) & mask;
    ring->words[at] = length;
    ring->reserved = end;
    return &ring->words[at + 1];
}

static inline void ring_publish(struct ring *ring)
{
    atomic_store_explicit(&ring->published, ring->reserved, memory_order_release);
}

/* For the consumer. */
static inline bool ring_is_empty(const struct ring *ring)
{
    return ring->read == atomic_load_explicit(&ring->published, memory_order_acquire);
}

/* The next record, which lasts until ring_release; or NULL. */
static inline const void *ring_read(struct ring *ring, size_t *length)
{
    /* Pairs with the release in ring_publish: the records are visible. */
    if (ring->read == atomic_load_explicit(&ring->published, memory_order_acquire))
        return NULL;
    size_t at = ring->read & (ring->word_count - 1);
    if (ring->words[at] == RING_SKIP) {
        ring->read += ring->word_count - at;
        at = 0;
    }
    *length = ring->words[at];
    ring->read += ring_words_for(*length);
    return &ring->words[at + 1];
}

static inline void ring_release(struct ring *ring)
{
    atomic_store_explicit(&ring->released, ring->read, memory_order_release);
}
