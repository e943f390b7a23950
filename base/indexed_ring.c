#include "base/indexed_ring.h"

#include <stdlib.h>

enum { FIRST_BLOCKS = 4, FIRST_CHAINS = 256, MOST_SPARE_BLOCKS = 128 };

void ring_init(struct indexed_ring *ring, size_t record_bytes)
{
    *ring = (struct indexed_ring){
        .record_bytes = record_bytes,
        .head = RING_BLOCK, /* so that the 0 of an empty chain is not in use */
        .tail = RING_BLOCK,
        .block_mask = FIRST_BLOCKS - 1,
        .chain_mask = FIRST_CHAINS - 1,
        .blocks = must_calloc(FIRST_BLOCKS, sizeof(struct ring_block *)),
        .chains = must_calloc(FIRST_CHAINS, sizeof *ring->chains),
    };
}

void ring_init_at(struct indexed_ring *ring, size_t record_bytes, uint32_t number)
{
    ring_init(ring, record_bytes);
    ring->head = ring->tail = number - number % RING_BLOCK;
    if (number % RING_BLOCK)
        ring_make_room(ring);
    ring->head = ring->tail = number;
}

static uint32_t blocks_in_use(const struct indexed_ring *ring)
{
    return (ring->head - ring->tail / RING_BLOCK * RING_BLOCK + RING_BLOCK - 1) / RING_BLOCK;
}

static void free_block(struct ring_block *block)
{
    buffer_free(&block->text);
    free(block);
}

void ring_free(struct indexed_ring *ring)
{
    for (uint32_t i = 0; i < blocks_in_use(ring); i++)
        free_block(ring_block_of(ring, ring->tail + i * RING_BLOCK));
    for (size_t i = 0; i < ring->spare_blocks.count; i++)
        free_block(ring->spare_blocks.items[i]);
    free(ring->spare_blocks.items);
    free(ring->blocks);
    free(ring->chains);
}

static void grow_blocks(struct indexed_ring *ring)
{
    uint32_t mask = 2 * ring->block_mask + 1, first = ring->tail / RING_BLOCK;
    struct ring_block **blocks = must_calloc((size_t)mask + 1, sizeof(struct ring_block *));
    for (uint32_t i = 0; i < blocks_in_use(ring); i++)
        blocks[(first + i) & mask] = ring->blocks[(first + i) & ring->block_mask];
    free(ring->blocks);
    ring->blocks = blocks;
    ring->block_mask = mask;
}

static void make_chains(struct indexed_ring *ring, uint32_t mask)
{
    free(ring->chains);
    ring->chain_mask = mask;
    ring->chains = must_calloc((size_t)ring->chain_mask + 1, sizeof *ring->chains);
    for (uint32_t number = ring->tail; number != ring->head; number++) {
        struct ring_link *link = ring_at(ring, number);
        ring_link_record(ring, link, number, link->key);
    }
}

size_t ring_make_room(struct indexed_ring *ring)
{
    if (ring->head % RING_BLOCK)
        return RING_BLOCK - ring->head % RING_BLOCK;
    if (blocks_in_use(ring) > ring->block_mask)
        grow_blocks(ring);
    if (ring_count(ring) > ring->chain_mask / 2)
        make_chains(ring, 4 * ring->chain_mask + 3);
    ring->blocks[ring->head >> RING_BLOCK_BITS & ring->block_mask] =
        ring->spare_blocks.count ? ring->spare_blocks.items[--ring->spare_blocks.count]
                                 : must_calloc(1, sizeof(struct ring_block) + RING_BLOCK * ring->record_bytes);
    return RING_BLOCK;
}

void ring_remove_oldest(struct indexed_ring *ring, uint32_t count)
{
    for (uint32_t passed = (ring->tail % RING_BLOCK + count) / RING_BLOCK, i = 0; i < passed; i++) {
        struct ring_block *block = ring_block_of(ring, ring->tail + i * RING_BLOCK);
        block->text.length = 0;
        if (ring->spare_blocks.count < MOST_SPARE_BLOCKS)
            *ARRAY_PUSH(ring->spare_blocks) = block;
        else
            free_block(block);
    }
    ring->tail += count;
}

void ring_shrink(struct indexed_ring *ring)
{
    while (ring->spare_blocks.count)
        free_block(ring->spare_blocks.items[--ring->spare_blocks.count]);
    uint32_t mask = FIRST_CHAINS - 1;
    while (mask < ring->chain_mask && ring_count(ring) > mask / 2)
        mask = 4 * mask + 3;
    if (mask < ring->chain_mask)
        make_chains(ring, mask);
}

void ring_prefetch_oldest(const struct indexed_ring *ring, uint32_t count)
{
    enum { MOST_RECORDS = 4 * RING_BLOCK };
    count = count < ring_count(ring) ? count : ring_count(ring);
    for (uint32_t done = 0, more; done < count && done < MOST_RECORDS; done += more) {
        more = RING_BLOCK - (ring->tail + done) % RING_BLOCK;
        more = more < count - done ? more : count - done;
        prefetch_bytes(ring_at(ring, ring->tail + done), more * ring->record_bytes);
    }
}
