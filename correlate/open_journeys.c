#include "correlate/open_journeys.h"

void open_journeys_init(struct open_journeys *open, size_t path_index, const struct path_settings *path,
                        const struct origin_table *origins)
{
    *open = (struct open_journeys){.path = path, .groups = group_table_create()};
    open->like = (struct journey_batch){path_index, path, origins, open->groups};
    open->all_steps = (1U << path->step_count) - 1;
    for (size_t step = 1; step < path->step_count; step++)
        open->filtered_ends |= (uint32_t)path->steps[step].selective << (step - 1);
    for (size_t part = 0, step = 0; part < path->id_count; part++) {
        size_t first = step;
        while (step < path->step_count && path->id_at_step[step] == part)
            step++;
        /* If the first step has `becomes`, the opening ID's leg holds that step too. */
        legs_init(&open->parts[part], first, step > first ? step - first : 1, part == 0);
    }
}

void open_journeys_free(struct open_journeys *open)
{
    for (size_t part = 0; part < open->path->id_count; part++)
        legs_free(&open->parts[part]);
    buffer_free(&open->ids.grains);
    group_table_free(open->groups);
}

struct closing {
    struct open_journeys *open;
    struct finished *finished;
    struct journey_batch *batch;
    enum journey_reason reason;
    const struct leg *legs[MAX_STEPS + 1]; /* from the first to the one in hand */
};

static inline struct journey_id copy_id(const struct closing *closing, const struct leg *leg)
{
    if (LIKELY(!(leg->details & LEG_TEXT_ID)))
        return (struct journey_id){leg->id, 0, ID_NUMBER};
    const uint8_t *entry = id_pool_entry(&closing->open->ids, leg->id);
    struct journey_id id = {closing->batch->text.length, entry[0], ID_TEXT};
    buffer_append(&closing->batch->text, entry + 1, entry[0]);
    return id;
}

static uint16_t group_of(const struct closing *closing, size_t last_part)
{
    dimension_set values = 0;
    for (size_t part = 0; part <= last_part; part++)
        for (dimension_set mask = VALUE_MASK; mask >> MAX_DIMENSIONS * VALUE_BITS == 0; mask <<= VALUE_BITS)
            values |= values & mask ? 0 : leg_dimensions(closing->legs[part]) & mask;
    return group_table_group(closing->open->groups, values);
}

static inline enum journey_status status_of(const struct open_journeys *open, uint32_t seen)
{
    if (seen > open->all_steps >> 1)
        return seen == open->all_steps ? STATUS_COMPLETE : STATUS_PARTIAL;
    return open->filtered_ends >> (31 - __builtin_clz(seen)) & 1 ? STATUS_FILTERED : STATUS_LOST;
}

static inline __attribute__((always_inline)) void write_journey(struct closing *closing, size_t last_part,
                                                                size_t first_own_step)
{
    const struct open_journeys *open = closing->open;
    const size_t steps = open->path->step_count, id_count = open->path->id_count;
    if (UNLIKELY(!closing->batch || closing->batch->count == JOURNEY_BATCH))
        closing->batch = finished_add_batch(closing->finished, &open->like);
    struct journey_batch *batch = closing->batch;
    if (UNLIKELY(batch->count == batch->capacity))
        journey_batch_grow(batch);
    const size_t row = batch->count++;
    int64_t *times = batch->times_ns + row * steps;
    uint16_t *origins = batch->step_origins + row * steps;
    struct journey_id *ids = batch->ids + row * id_count;
    uint32_t seen = 0;
    size_t step = 0;
    for (size_t part = 0; part <= last_part; part++) {
        const struct legs *legs = &open->parts[part];
        const struct leg *leg = closing->legs[part];
        const uint16_t *own_origins = leg_origins(legs, leg);
        step = legs->first_step;
        for (size_t i = 0, count = legs->step_count; i < count; i++, step++) {
            bool was_seen = (times[step] = leg->times_ns[i]) != TIME_NONE;
            origins[step] = was_seen ? own_origins[i] : ORIGIN_UNKNOWN;
            seen |= (uint32_t)was_seen << step;
        }
        ids[part] = copy_id(closing, leg);
    }
    for (; step < steps; step++) {
        times[step] = TIME_NONE;
        origins[step] = ORIGIN_UNKNOWN;
        __asm__("" : "+r"(step)); /* too short a loop to gain from becoming a call to memset */
    }
    for (size_t part = last_part + 1; part < id_count; part++) {
        ids[part] = (struct journey_id){0};
        __asm__("" : "+r"(part));
    }
    enum journey_status status = status_of(open, seen);
    batch->journeys[row] =
        (struct journey){status, status == STATUS_LOST ? closing->reason : REASON_NONE, first_own_step,
                         open->path->keep != KEEP_NONE, open->path->dimension_count ? group_of(closing, last_part) : 0};
}

static inline void release(struct open_journeys *open, struct leg *leg)
{
    if (leg->details & LEG_TEXT_ID)
        id_pool_remove(&open->ids, leg->id);
    leg->details |= LEG_CLOSED;
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than the path has steps */
static void close_branches(struct closing *closing, size_t part, size_t first_own_step)
{
    const struct leg *leg = closing->legs[part];
    if (!(leg->details & LEG_HAS_CHILD)) {
        write_journey(closing, part, first_own_step);
        return;
    }
    struct legs *children = &closing->open->parts[part + 1];
    uint32_t number = leg->last_child;
    do {
        number = leg_family(children, legs_at(children, number))->next_sibling;
        struct leg *child = legs_at(children, number);
        closing->legs[part + 1] = child;
        close_branches(closing, part + 1, first_own_step);
        release(closing->open, child);
        first_own_step = children->first_step;
        closing->open->branches -= number != leg->last_child;
    } while (number != leg->last_child);
}

size_t open_journeys_close(struct open_journeys *open, int64_t before_ns, size_t most, enum journey_reason reason,
                           struct finished *finished)
{
    struct closing closing = {open, finished, finished->used ? finished->batches.items[finished->used - 1] : NULL,
                              reason};
    struct legs *first = &open->parts[0];
    size_t closed = 0;
    for (; closed < most && legs_count(first); closed++) {
        struct leg *leg = legs_at(first, first->tail);
        if (leg->times_ns[0] >= before_ns)
            break;
        __builtin_prefetch((char *)leg + 512);
        closing.legs[0] = leg;
        if (leg->details & LEG_HAS_CHILD)
            close_branches(&closing, 0, 0);
        else
            write_journey(&closing, 0, 0);
        release(open, leg);
        legs_remove_oldest(first);
    }
    for (struct legs *legs = first + 1; legs < first + open->path->id_count; legs++)
        while (legs_count(legs) && legs_at(legs, legs->tail)->details & LEG_CLOSED)
            legs_remove_oldest(legs);
    return closed;
}
