/*
 * A leg is the part of an open journey that goes by one ID: from the first step, or from a `becomes` step. The legs of
 * one such part of a path lie in the order in which they got their IDs, and are numbered in that order. Hash chains
 * run from the newest to older ones and are never unlinked: a number that is no longer in use ends a chain.
 */
#pragma once

#include "base/array.h"
#include "correlate/stitch/groups.h"
#include "correlate/stitch/id_pool.h"

enum { LEG_BLOCK_BITS = 8, LEG_BLOCK = 1 << LEG_BLOCK_BITS, PREFETCHED_LEG_BYTES = 384 };

enum leg_flag { LEG_TEXT_ID = 1, LEG_HAS_CHILD = 2, LEG_CLOSED = 4 };

struct leg {
    uint64_t id;
    uint32_t older;      /* in its hash chain */
    uint32_t last_child; /* among the next part's legs */
    /* The leg_flags in the low byte; then for each dimension, in 4 bits, the step that gave it; then its dimension_set.
     */
    uint64_t details;
    int64_t times_ns[]; /* for each of its steps. Then their origins, and then, in later parts, a leg_family */
};

struct leg_family {
    int64_t start_ns; /* the journey's */
    uint32_t parent;
    uint32_t next_sibling; /* a ring: the last child's is the first */
};

struct legs {
    size_t first_step, step_count; /* the first gives the ID */
    size_t leg_bytes;
    uint32_t head, tail; /* legs are added at the head */
    uint32_t block_mask, chain_mask;
    uint8_t **blocks;
    uint32_t *chains;
    ARRAY_OF(uint8_t *) spare_blocks;
    bool is_first;
};

void legs_init(struct legs *legs, size_t first_step, size_t step_count, bool is_first);
void legs_free(struct legs *legs);
/* For the block that the head has reached. */
void legs_make_room(struct legs *legs);

static inline uint32_t legs_count(const struct legs *legs)
{
    return legs->head - legs->tail;
}

static inline struct leg *legs_at(const struct legs *legs, uint32_t number)
{
    uint8_t *block = legs->blocks[number >> LEG_BLOCK_BITS & legs->block_mask];
    return (struct leg *)(block + (number % LEG_BLOCK) * legs->leg_bytes);
}

static inline uint16_t *leg_origins(const struct legs *legs, const struct leg *leg)
{
    return (uint16_t *)(leg->times_ns + legs->step_count);
}

static inline struct leg_family *leg_family(const struct legs *legs, const struct leg *leg)
{
    return (struct leg_family *)((uint8_t *)leg + legs->leg_bytes) - 1;
}

static inline int64_t leg_start_ns(const struct legs *legs, const struct leg *leg)
{
    return legs->is_first ? leg->times_ns[0] : leg_family(legs, leg)->start_ns;
}

/* Neighbouring numbers get neighbouring chains, which keeps sequence numbers in the cache. */
static inline uint32_t *legs_chain(const struct legs *legs, uint64_t id, bool is_text)
{
    uint64_t digest = id_digest(id, is_text);
    return &legs->chains[(digest + ((digest >> 9) * UINT64_C(0x9E3779B97F4A7C15) >> 32)) & legs->chain_mask];
}

/* Its later steps are all unseen. */
static inline void legs_begin(const struct legs *legs, struct leg *leg, uint32_t number, uint64_t id, bool is_text)
{
    uint32_t *chain = legs_chain(legs, id, is_text);
    leg->id = id;
    leg->older = *chain;
    leg->details = is_text ? LEG_TEXT_ID : 0;
    *chain = number;
    for (size_t i = 1; i < legs->step_count; i++) {
        leg->times_ns[i] = TIME_NONE;
    }
    for (size_t i = 0; i < legs->step_count; i += 4)
        memset(leg_origins(legs, leg) + i, ORIGIN_UNKNOWN, 8);
}

static inline struct leg *legs_add(struct legs *legs, uint64_t id, bool is_text)
{
    if (UNLIKELY(legs->head % LEG_BLOCK == 0))
        legs_make_room(legs);
    struct leg *leg = legs_at(legs, legs->head);
    legs_begin(legs, leg, legs->head++, id, is_text);
    return leg;
}

static inline void legs_remove_oldest(struct legs *legs)
{
    if (UNLIKELY(++legs->tail % LEG_BLOCK == 0))
        *ARRAY_PUSH(legs->spare_blocks) = legs->blocks[((legs->tail - 1) >> LEG_BLOCK_BITS) & legs->block_mask];
}

static inline bool leg_has_id(const struct leg *leg, const struct id_pool *pool, uint64_t id, bool is_text)
{
    if (is_text)
        return (leg->details & (LEG_TEXT_ID | LEG_CLOSED)) == LEG_TEXT_ID && leg->id >> 32 == id >> 32 &&
               id_pool_same(pool, leg->id, id);
    return leg->id == id && !(leg->details & (LEG_TEXT_ID | LEG_CLOSED));
}

static inline dimension_set leg_dimensions(const struct leg *leg)
{
    return leg->details >> 24;
}

/* Where two steps hold a dimension, the earlier step's value counts. */
void leg_add_dimensions(struct leg *leg, dimension_set values, size_t step);
