#include "collector/traces/perf/block_cache.h"

#include <string.h>

#include "base/bytes.h"

enum { FIRST_BITS = 10, MOST_BITS = 20 /* 32 MiB; a table that outgrows it starts afresh */ };

/* libipt disassembles only along a trace. This one starts at an address, and takes the first branch that asks. */
static const char question[] = "\2\202\2\202\2\202\2\202\2\202\2\202\2\202\2\202" /* PSB */
                               "\231\1"                                           /* MODE: 64 bits */
                               "\335________"                                     /* FUP with a whole address */
                               "\2\43"                                            /* PSBEND */
                               "\6";                                              /* TNT: taken */
enum { QUESTION_ADDRESS_AT = 19, QUESTION_BYTES = sizeof question - 1 };
_Static_assert((int)QUESTION_BYTES <= BLOCK_QUESTION_BYTES, "it must fit");

void block_cache_free(struct block_cache *cache)
{
    pt_insn_free_decoder(cache->disassembler);
    free(cache->slots);
}

static bool ask_from(struct block_cache *cache, struct pt_image *image, uint64_t address)
{
    if (!cache->disassembler) {
        memcpy(cache->question, question, QUESTION_BYTES);
        cache->disassembler = pt_insn_alloc_decoder(&(struct pt_config){
            .size = sizeof(struct pt_config), .begin = cache->question, .end = cache->question + QUESTION_BYTES});
    }
    store_le64(cache->question + QUESTION_ADDRESS_AT, address);
    pt_insn_set_image(cache->disassembler, image);
    int status = pt_insn_sync_set(cache->disassembler, 0);
    for (struct pt_event event; status >= 0 && status & pts_event_pending;)
        status = pt_insn_event(cache->disassembler, &event, sizeof event);
    return status >= 0;
}

bool block_cache_read(struct block_cache *cache, struct block_source source, uint64_t address, uint64_t stop,
                      struct block *block)
{
    *block = (struct block){address, .space = source.space};
    if (!ask_from(cache, source.image, address))
        return false;
    struct pt_insn instruction = {0};
    for (int section = 0; block->instructions < UINT16_MAX; section = instruction.isid) {
        int status = pt_insn_next(cache->disassembler, &instruction, sizeof instruction);
        bool branches = instruction.iclass != ptic_other && instruction.iclass != ptic_ptwrite;
        /* A branch that needs an address from the trace fails too, but after it has been described. */
        if (instruction.iclass == ptic_error || (status < 0 && !branches) || instruction.truncated ||
            (section && instruction.isid != section))
            return false;
        block->instructions++;
        block->bytes += instruction.size;
        block->last_bytes = instruction.size;
        block->last_class = instruction.iclass;
        if (branches && status >= 0) {
            pt_insn_next(cache->disassembler, &instruction, sizeof instruction); /* has its address even if it fails */
            block->target = instruction.ip;
            return block->target;
        }
        if (branches || block_end(block) == stop)
            return true;
    }
    return false;
}

static struct block *find_slot(const struct block_cache *cache, uint32_t space, uint64_t address)
{
    for (size_t at = block_cache_first_slot(cache, space, address);; at++) {
        struct block *slot = &cache->slots[at & (((size_t)1 << cache->bits) - 1)];
        if (!slot->instructions || (slot->address == address && slot->space == space))
            return slot;
    }
}

static void make_room(struct block_cache *cache)
{
    struct block *old = cache->slots;
    size_t kept = old && cache->bits < MOST_BITS ? (size_t)1 << cache->bits : 0;
    cache->bits = kept ? cache->bits + 1 : FIRST_BITS;
    cache->count = kept ? cache->count : 0;
    cache->slots = must_calloc((size_t)1 << cache->bits, sizeof *cache->slots);
    for (size_t i = 0; i < kept; i++)
        if (old[i].instructions)
            *find_slot(cache, old[i].space, old[i].address) = old[i];
    free(old);
}

const struct block *block_cache_add(struct block_cache *cache, struct block_source source, uint64_t address)
{
    if (!cache->slots || 2 * cache->count >= (size_t)1 << cache->bits)
        make_room(cache);
    struct block *slot = find_slot(cache, source.space, address), block;
    if (slot->instructions)
        return slot;
    if (!block_cache_read(cache, source, address, 0, &block))
        return NULL;
    cache->count++;
    *slot = block;
    return slot;
}
