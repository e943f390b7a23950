/*
 * A CPU sends one bit for a return that goes back to its latest call, and forgets that call at any return. libipt
 * forgets it only after such a bit. After a return that went elsewhere, as a retpoline's does, it may therefore take a
 * later one to the wrong place. Keeping both stacks shows when it has.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { REMEMBERED_CALLS = 64, LONGEST_INSTRUCTION_BYTES = 15 };

struct call_sites {
    uint64_t sites[REMEMBERED_CALLS];
    unsigned top, depth;
};

struct returns {
    struct call_sites cpu, decoder;
};

static inline void call_sites_push(struct call_sites *stack, uint64_t site)
{
    stack->sites[++stack->top % REMEMBERED_CALLS] = site;
    stack->depth += stack->depth < REMEMBERED_CALLS;
}

static inline void call_sites_pop(struct call_sites *stack)
{
    stack->top--;
    stack->depth--;
}

static inline uint64_t call_sites_top(const struct call_sites *stack)
{
    return stack->sites[stack->top % REMEMBERED_CALLS];
}

static inline bool call_sites_expect(const struct call_sites *stack, uint64_t target)
{
    return stack->depth && target - call_sites_top(stack) - 1 < LONGEST_INSTRUCTION_BYTES;
}

static inline void returns_note_call(struct returns *returns, uint64_t site)
{
    call_sites_push(&returns->cpu, site);
    call_sites_push(&returns->decoder, site);
}

/* False if `target` is the decoder's mistake. */
static inline bool returns_check(struct returns *returns, uint64_t target)
{
    if (!returns->cpu.depth)
        return true;
    bool was_compressed = call_sites_expect(&returns->cpu, target);
    call_sites_pop(&returns->cpu);
    if (!was_compressed)
        return !call_sites_expect(&returns->decoder, target);
    call_sites_pop(&returns->decoder);
    return true;
}

/* No return is compressed across a sync point, an overflow or a pause. */
static inline void returns_forget(struct returns *returns)
{
    returns->cpu.depth = returns->decoder.depth = 0;
}
