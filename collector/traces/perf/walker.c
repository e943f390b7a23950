#include "collector/traces/perf/walker.h"

enum { UNUSUAL = -pte_not_supported };

/* The instruction before which the event happens; 0 if it has none. */
static uint64_t place_of(const struct pt_event *event)
{
    if (event->type == ptev_async_disabled)
        return event->variant.async_disabled.at;
    if (event->type == ptev_exec_mode && !event->ip_suppressed)
        return event->variant.exec_mode.ip;
    return event->type == ptev_tsx && !event->ip_suppressed ? event->variant.tsx.ip : 0;
}

static bool is_usual(const struct pt_event *event)
{
    switch (event->type) {
    case ptev_enabled:
    case ptev_overflow:
    case ptev_cbr:
        return true;
    case ptev_disabled:
        return event->ip_suppressed;
    case ptev_async_disabled:
        return place_of(event);
    case ptev_exec_mode:
        return event->variant.exec_mode.mode == ptem_64bit && (event->ip_suppressed || place_of(event));
    case ptev_tsx:
        return !event->variant.tsx.aborted && (event->ip_suppressed || place_of(event));
    default:
        return false;
    }
}

/* Takes the status of a query. Says whether an event is due before the next instruction. */
static int look_for_event(struct walker *walker, int status)
{
    if (status >= 0 && !walker->has_event && status & pts_event_pending) {
        status = pt_qry_event(walker->query, &walker->event, sizeof walker->event);
        if (status >= 0 && !is_usual(&walker->event))
            return UNUSUAL;
        walker->has_event = true;
    }
    walker->status = status;
    if (status < 0)
        return status;
    if (!walker->has_event || walker->event.type == ptev_disabled)
        return 0;
    uint64_t place = place_of(&walker->event);
    return !place || place == walker->address ? pts_event_pending : 0;
}

int walker_start(struct walker *walker, uint64_t offset)
{
    int status = pt_qry_sync_set(walker->query, &walker->address, offset);
    walker->enabled = status >= 0 && !(status & pts_ip_suppressed);
    return look_for_event(walker, status);
}

int walker_event(struct walker *walker, struct pt_event *event)
{
    *event = walker->event;
    walker->has_event = false;
    if (event->type == ptev_enabled) {
        if (walker->enabled)
            return UNUSUAL;
        walker->enabled = true;
        walker->address = event->variant.enabled.ip;
    } else if (event->type == ptev_disabled || event->type == ptev_async_disabled) {
        walker->enabled = false;
    } else if (event->type == ptev_overflow) {
        walker->enabled = !event->ip_suppressed;
        walker->address = walker->enabled ? event->variant.overflow.ip : 0;
    }
    walker->knows_mode |= event->type == ptev_exec_mode;
    return look_for_event(walker, walker->status);
}

static inline int follow_condition(struct walker *walker, const struct block *block)
{
    int taken = 0, status = pt_qry_cond_branch(walker->query, &taken);
    walker->address = taken ? block->target : block_end(block);
    return status;
}

static int follow_indirect(struct walker *walker)
{
    int status = pt_qry_indirect_branch(walker->query, &walker->address);
    return status >= 0 && status & pts_ip_suppressed ? UNUSUAL : status;
}

static int follow_return(struct walker *walker)
{
    struct call_sites *stack = &walker->return_addresses;
    int taken = 0, status = pt_qry_cond_branch(walker->query, &taken);
    if (status < 0)
        return status == -pte_bad_query ? follow_indirect(walker) : status;
    if (!taken || !stack->depth)
        return UNUSUAL;
    walker->address = call_sites_top(stack);
    call_sites_pop(stack);
    return status;
}

static int follow_branch(struct walker *walker, const struct block *block)
{
    /* Calling the next instruction is a way to learn one's own address. */
    if (block->last_class == ptic_call && block->target != block_end(block))
        call_sites_push(&walker->return_addresses, block_end(block));
    if (block->target && block->last_class != ptic_cond_jump) {
        walker->address = block->target;
        return LIKELY(!walker->has_event) ? 0 : look_for_event(walker, walker->status);
    }
    /* Tracing ends at the first branch that would have needed a packet. */
    if (UNLIKELY(walker->has_event))
        return walker->event.type == ptev_disabled ? pts_event_pending : UNUSUAL;
    int status = block->last_class == ptic_cond_jump ? follow_condition(walker, block)
                 : block->last_class == ptic_return  ? follow_return(walker)
                                                     : follow_indirect(walker);
    return LIKELY(!status) ? walker->status = 0 : look_for_event(walker, status);
}

static void describe(const struct block *block, struct pt_block *described)
{
    described->ip = block->address;
    described->end_ip = block_last_address(block);
    described->ninsn = block->instructions;
    described->iclass = block->last_class;
}

static int stop_inside(struct walker *walker, uint64_t place, struct pt_block *described)
{
    struct block part;
    if (!block_cache_read(walker->cache, walker->source, walker->address, place, &part) || block_end(&part) != place)
        return UNUSUAL;
    describe(&part, described);
    walker->address = place;
    return pts_event_pending;
}

int walker_next(struct walker *walker, struct pt_block *described)
{
    if (UNLIKELY(!walker->enabled || !walker->knows_mode))
        return !walker->enabled && !walker->has_event && walker->status & pts_eos ? -pte_eos : UNUSUAL;
    const struct block *block = block_cache_find(walker->cache, walker->source, walker->address);
    if (UNLIKELY(!block))
        return UNUSUAL;
    if (UNLIKELY(walker->has_event) && place_of(&walker->event) - block->address < block->bytes)
        return stop_inside(walker, place_of(&walker->event), described);
    describe(block, described);
    return follow_branch(walker, block);
}

int walker_stay_within(struct walker *walker, const struct function_extent *function, uint64_t *instructions)
{
    const struct block *block = NULL;
    int status = walker->status;
    if (walker->has_event)
        return 0;
    while (LIKELY(!status)) {
        if (!block || block->address != walker->address) {
            block = is_within(function, walker->address)
                        ? block_cache_find(walker->cache, walker->source, walker->address)
                        : NULL;
            if (!block || block->last_class != ptic_cond_jump || !is_within(function, block_last_address(block)))
                return 0;
        }
        *instructions += block->instructions;
        status = follow_condition(walker, block);
    }
    return look_for_event(walker, status);
}
