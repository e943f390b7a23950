/*
 * The straight runs of 64-bit code that a trace has passed through. libipt's own cache does not keep where a branch
 * goes, so its block decoder disassembles every call and every taken branch again.
 */
#pragma once

#include <intel-pt.h>
#include <stdbool.h>

#include "base/memory.h"

struct block {
    uint64_t address;
    uint64_t target; /* of a direct or conditional branch; 0 if only the trace can tell */
    uint32_t space;
    uint32_t bytes;
    uint16_t instructions; /* 0: the slot is free */
    uint8_t last_bytes;
    uint8_t last_class; /* an enum pt_insn_class */
};

enum { BLOCK_QUESTION_BYTES = 40 };

/* Starts as `{0}`, and must not move. */
struct block_cache {
    struct block *slots;
    size_t count;
    int bits;
    struct pt_insn_decoder *disassembler;
    uint8_t question[BLOCK_QUESTION_BYTES];
};

/* The code of one process. */
struct block_source {
    struct pt_image *image;
    uint32_t space;
};

void block_cache_free(struct block_cache *cache);
/* Up to and with the next branch, or up to the instruction at `stop`. False if the code is missing or out of the way.
 */
bool block_cache_read(struct block_cache *cache, struct block_source source, uint64_t address, uint64_t stop,
                      struct block *block);
const struct block *block_cache_add(struct block_cache *cache, struct block_source source, uint64_t address);

static inline size_t block_cache_first_slot(const struct block_cache *cache, uint32_t space, uint64_t address)
{
    return (address + space) * UINT64_C(0x9E3779B97F4A7C15) >> (64 - cache->bits);
}

/* A whole block, valid until the next call; NULL where block_cache_read fails. */
static inline const struct block *block_cache_find(struct block_cache *cache, struct block_source source,
                                                   uint64_t address)
{
    if (LIKELY(cache->slots)) {
        const struct block *block = &cache->slots[block_cache_first_slot(cache, source.space, address)];
        if (LIKELY(block->address == address && block->space == source.space && block->instructions))
            return block;
    }
    return block_cache_add(cache, source, address);
}

static inline uint64_t block_end(const struct block *block)
{
    return block->address + block->bytes;
}

static inline uint64_t block_last_address(const struct block *block)
{
    return block_end(block) - block->last_bytes;
}
