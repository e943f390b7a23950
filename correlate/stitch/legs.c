#include "correlate/stitch/legs.h"

enum { FIRST_BLOCKS = 4, FIRST_CHAINS = 1024, MOST_SPARE_BLOCKS = 256 };

void legs_init(struct legs *legs, size_t first_step, size_t step_count, bool is_first)
{
    size_t origin_bytes = (step_count * sizeof(uint16_t) + 7) / 8 * 8;
    *legs = (struct legs){
        .first_step = first_step,
        .step_count = step_count,
        .leg_bytes = sizeof(struct leg) + step_count * sizeof(int64_t) + origin_bytes +
                     (is_first ? 0 : sizeof(struct leg_family)),
        .head = LEG_BLOCK, /* so that the 0 of an empty chain is not in use */
        .tail = LEG_BLOCK,
        .block_mask = FIRST_BLOCKS - 1,
        .chain_mask = FIRST_CHAINS - 1,
        .blocks = must_calloc(FIRST_BLOCKS, sizeof *legs->blocks),
        .chains = must_calloc(FIRST_CHAINS, sizeof *legs->chains),
        .is_first = is_first,
    };
}

static uint32_t blocks_in_use(const struct legs *legs)
{
    return (legs->head - legs->tail / LEG_BLOCK * LEG_BLOCK + LEG_BLOCK - 1) / LEG_BLOCK;
}

void legs_free(struct legs *legs)
{
    for (uint32_t i = 0; i < blocks_in_use(legs); i++)
        free(legs->blocks[(legs->tail / LEG_BLOCK + i) & legs->block_mask]);
    for (size_t i = 0; i < legs->spare_blocks.count; i++)
        free(legs->spare_blocks.items[i]);
    free(legs->spare_blocks.items);
    free(legs->blocks);
    free(legs->chains);
}

static void grow_blocks(struct legs *legs)
{
    uint32_t mask = 2 * legs->block_mask + 1, first = legs->tail / LEG_BLOCK;
    uint8_t **blocks = must_calloc((size_t)mask + 1, sizeof *blocks);
    for (uint32_t i = 0; i < blocks_in_use(legs); i++)
        blocks[(first + i) & mask] = legs->blocks[(first + i) & legs->block_mask];
    free(legs->blocks);
    legs->blocks = blocks;
    legs->block_mask = mask;
}

static void grow_chains(struct legs *legs)
{
    free(legs->chains);
    legs->chain_mask = 2 * legs->chain_mask + 1;
    legs->chains = must_calloc((size_t)legs->chain_mask + 1, sizeof *legs->chains);
    for (uint32_t number = legs->tail; number != legs->head; number++) {
        struct leg *leg = legs_at(legs, number);
        uint32_t *chain = legs_chain(legs, leg->id, leg->details & LEG_TEXT_ID);
        leg->older = *chain;
        *chain = number;
    }
}

void legs_make_room(struct legs *legs)
{
    if (blocks_in_use(legs) > legs->block_mask)
        grow_blocks(legs);
    if (legs_count(legs) > legs->chain_mask / 2)
        grow_chains(legs);
    while (legs->spare_blocks.count > MOST_SPARE_BLOCKS)
        free(legs->spare_blocks.items[--legs->spare_blocks.count]);
    legs->blocks[legs->head >> LEG_BLOCK_BITS & legs->block_mask] =
        legs->spare_blocks.count ? legs->spare_blocks.items[--legs->spare_blocks.count]
                                 : must_calloc(LEG_BLOCK, legs->leg_bytes);
}

void leg_add_dimensions(struct leg *leg, dimension_set values, size_t step)
{
    for (size_t i = 0; i < MAX_DIMENSIONS; i++) {
        uint64_t value_mask = (uint64_t)VALUE_MASK << (24 + i * VALUE_BITS), step_shift = 8 + 4 * i;
        if (!(values << 24 & value_mask) || (leg->details & value_mask && (leg->details >> step_shift & 15) < step))
            continue;
        leg->details &= ~(value_mask | UINT64_C(15) << step_shift);
        leg->details |= (values << 24 & value_mask) | (uint64_t)step << step_shift;
    }
}
