/*
 * Records of one size that are added at the head, removed at the tail, and found by a 64-bit key, newest first. They
 * are numbered as they come, and never move. Hash chains run from newer records to older ones and are never unlinked:
 * a number that is no longer in use ends a chain, so removing a record costs nothing.
 */
#pragma once

#include <stdbool.h>

#include "base/array.h"
#include "base/buffer.h"

enum { RING_BLOCK_BITS = 8, RING_BLOCK = 1 << RING_BLOCK_BITS };

/* How every record starts. The four bytes after it are the record's own. */
struct __attribute__((packed, aligned(4))) ring_link {
    uint64_t key;
    uint32_t older;
};

struct ring_block {
    struct buffer text; /* for its records to refer to; emptied when the last of them has gone */
    uint64_t records[];
};

struct indexed_ring {
    size_t record_bytes; /* a multiple of 8 */
    uint32_t head, tail;
    uint32_t block_mask, chain_mask;
    struct ring_block **blocks;
    uint32_t *chains;
    ARRAY_OF(struct ring_block *) spare_blocks;
};

void ring_init(struct indexed_ring *ring, size_t record_bytes);
/* The same, with the number that its first record will get. */
void ring_init_at(struct indexed_ring *ring, size_t record_bytes, uint32_t number);
void ring_free(struct indexed_ring *ring);
/* Returns how many records can now be added with ring_link_record, one after the other from the head. */
size_t ring_make_room(struct indexed_ring *ring);
void ring_remove_oldest(struct indexed_ring *ring, uint32_t count);
/* Frees the room that it is not using. */
void ring_shrink(struct indexed_ring *ring);
void ring_prefetch_oldest(const struct indexed_ring *ring, uint32_t count);

static inline uint32_t ring_count(const struct indexed_ring *ring)
{
    return ring->head - ring->tail;
}

static inline bool ring_has(const struct indexed_ring *ring, uint32_t number)
{
    return number - ring->tail < ring_count(ring);
}

static inline struct ring_block *ring_block_of(const struct indexed_ring *ring, uint32_t number)
{
    return ring->blocks[number >> RING_BLOCK_BITS & ring->block_mask];
}

static inline void *ring_at(const struct indexed_ring *ring, uint32_t number)
{
    return (uint8_t *)ring_block_of(ring, number)->records + number % RING_BLOCK * ring->record_bytes;
}

/* Neighbouring keys get neighbouring chains, which keeps sequence numbers in the cache. */
static inline uint32_t *ring_chain(const struct indexed_ring *ring, uint64_t key)
{
    return &ring->chains[(key + ((key >> 9) * UINT64_C(0x9E3779B97F4A7C15) >> 32)) & ring->chain_mask];
}

/* For the record at the head, which the caller then moves on. */
static inline void ring_link_record(const struct indexed_ring *ring, struct ring_link *link, uint32_t number,
                                    uint64_t key)
{
    uint32_t *chain = ring_chain(ring, key);
    link->key = key;
    link->older = *chain;
    *chain = number;
}

/* The rest of the record is unset. */
static inline void *ring_add(struct indexed_ring *ring, uint64_t key)
{
    if (UNLIKELY(ring->head % RING_BLOCK == 0))
        ring_make_room(ring);
    struct ring_link *link = ring_at(ring, ring->head);
    ring_link_record(ring, link, ring->head++, key);
    return link;
}

/* A walk along one chain. The records that it gives may have other keys. */
struct ring_walk {
    uint32_t number; /* of the record last given */
    uint32_t next;
};

static inline struct ring_walk ring_walk(const struct indexed_ring *ring, uint64_t key)
{
    return (struct ring_walk){ring->head, *ring_chain(ring, key)};
}

/* NULL at the chain's end. */
static inline void *ring_walk_on(const struct indexed_ring *ring, struct ring_walk *walk)
{
    if (walk->next - ring->tail >= walk->number - ring->tail)
        return NULL;
    struct ring_link *link = ring_at(ring, walk->next);
    *walk = (struct ring_walk){walk->next, link->older};
    return link;
}
