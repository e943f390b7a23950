#include "correlate/stitch/open_journeys.h"

#include "base/bytes.h"

_Static_assert(offsetof(struct journey, group) == sizeof(uint32_t), "close_plain copies all before it as one word");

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
    id_pool_free(&open->ids);
    group_table_free(open->groups);
}

struct closing {
    struct open_journeys *open;
    struct finished *finished;
    struct journey_batch *batch;
    enum journey_reason reason;
    size_t blank_rows;                     /* after the batch's last */
    const struct leg *legs[MAX_STEPS + 1]; /* from the first to the one in hand */
};

static inline void copy_id(const struct closing *closing, const struct leg *leg, struct journey_id *id)
{
    id->value = leg->id;
    id->kind = ID_NUMBER;
    if (!(leg->details & LEG_TEXT_ID))
        return;
    const uint8_t *entry = id_pool_entry(&closing->open->ids, leg->id);
    __builtin_prefetch(entry + PREFETCHED_ID_BYTES);
    id->value = closing->batch->text.length;
    id->length = entry[0];
    id->kind = ID_TEXT;
    buffer_append(&closing->batch->text, entry + 1, entry[0]);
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

/* Fills rows with journeys that have no step and no ID, in bulk, so that each then needs only what it has. */
static void blank_rows(struct closing *closing)
{
    enum { BLANKED_ROWS = 64 };
    const struct open_journeys *open = closing->open;
    const size_t steps = open->path->step_count, id_count = open->path->id_count;
    if (!closing->batch || closing->batch->count == JOURNEY_BATCH)
        closing->batch = finished_add_batch(closing->finished, &open->like);
    struct journey_batch *batch = closing->batch;
    if (batch->count == batch->capacity)
        journey_batch_grow(batch);
    size_t rows = batch->capacity - batch->count < BLANKED_ROWS ? batch->capacity - batch->count : BLANKED_ROWS;
    static const int64_t no_times[] = {[0 ... BLANKED_ROWS * MAX_STEPS - 1] = TIME_NONE};
    memcpy(batch->times_ns + batch->count * steps, no_times, rows * steps * sizeof *no_times);
    memset(batch->step_origins + batch->count * steps, ORIGIN_UNKNOWN, rows * steps * sizeof *batch->step_origins);
    memset(batch->ids + batch->count * id_count, ID_ABSENT, rows * id_count * sizeof *batch->ids);
    closing->blank_rows = rows;
}

/* Returns a bit for each of its steps that was seen. */
static inline __attribute__((always_inline)) uint32_t copy_steps(const struct leg *leg, size_t count, int64_t *times,
                                                                 uint16_t *origins)
{
    uint32_t seen = 1;
    for (size_t i = 0; i < count; i++) {
        times[i] = leg->times_ns[i];
        origins[i] = ((const uint16_t *)(leg->times_ns + count))[i];
        seen |= i ? (uint32_t)(leg->times_ns[i] != TIME_NONE) << i : 0;
    }
    return seen;
}

static inline void set_journey(const struct closing *closing, struct journey *journey, enum journey_status status)
{
    journey->status = status;
    journey->reason = status == STATUS_LOST ? closing->reason : REASON_NONE;
    journey->first_own_step = 0;
    journey->kept = closing->open->path->keep != KEEP_NONE;
    journey->group = 0;
}

static void write_journey(struct closing *closing, size_t last_part, size_t first_own_step)
{
    const struct open_journeys *open = closing->open;
    if (!closing->blank_rows)
        blank_rows(closing);
    closing->blank_rows--;
    struct journey_batch *batch = closing->batch;
    const size_t row = batch->count++;
    uint32_t seen = 0;
    for (size_t part = 0; part <= last_part; part++) {
        const struct legs *legs = &open->parts[part];
        size_t at = row * open->path->step_count + legs->first_step;
        seen |= copy_steps(closing->legs[part], legs->step_count, batch->times_ns + at, batch->step_origins + at)
                << legs->first_step;
        copy_id(closing, closing->legs[part], &batch->ids[row * open->path->id_count + part]);
    }
    struct journey *journey = &batch->journeys[row];
    set_journey(closing, journey, status_of(open, seen));
    journey->first_own_step = first_own_step;
    journey->group = open->path->dimension_count ? group_of(closing, last_part) : 0;
    for (size_t i = 0; i < open->path->dimension_count; i++) {
        const char *value = group_value(open->groups, journey->group, i);
        batch->values[row * open->path->dimension_count + i] =
            value ? text_word_of(value, strnlen(value, TEXT_WORD_MAX_BYTES), &batch->text) : TEXT_WORD_NONE;
    }
}

/*
 * The usual case: closes up to `most` of the oldest while they have a number as their only ID, within one block of legs
 * and the blank rows. Returns how many.
 */
static inline __attribute__((always_inline)) size_t close_plain(struct closing *closing, int64_t before_ns, size_t most,
                                                                size_t leg_steps)
{
    struct legs *first = &closing->open->parts[0];
    struct journey_batch *batch = closing->batch;
    const size_t steps = batch->path->step_count, id_count = batch->path->id_count, leg_bytes = first->leg_bytes;
    most = min_ns(min_ns(most, closing->blank_rows), min_ns(legs_count(first), LEG_BLOCK - first->tail % LEG_BLOCK));
    const uint32_t all_seen = (1U << leg_steps) - 1;
    struct journey usual;
    set_journey(closing, &usual, status_of(closing->open, all_seen));
    uint32_t usual_head = load_le32(&usual); /* a struct would be put together on the stack for each */
    struct journey *journeys = batch->journeys + batch->count, *journey = journeys;
    int64_t *times = batch->times_ns + batch->count * steps;
    uint16_t *origins = batch->step_origins + batch->count * steps;
    struct journey_id *id = batch->ids + batch->count * id_count;
    for (const struct leg *leg = legs_at(first, first->tail);
         journey < journeys + most && !leg->details && leg->times_ns[0] < before_ns;
         leg = (const struct leg *)((const char *)leg + leg_bytes), times += steps, origins += steps, id += id_count) {
        uint32_t seen = copy_steps(leg, leg_steps, times, origins);
        __builtin_prefetch((const char *)leg + PREFETCHED_LEG_BYTES);
        store_le32(journey, usual_head);
        journey->group = 0;
        if (UNLIKELY(seen != all_seen))
            set_journey(closing, journey, status_of(closing->open, seen));
        journey++;
        id->value = leg->id;
        id->kind = ID_NUMBER;
    }
    size_t count = journey - journeys;
    batch->count += count;
    closing->blank_rows -= count;
    if (count) {
        first->tail += count - 1;
        legs_remove_oldest(first);
    }
    return count;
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
        __builtin_prefetch((const char *)child + PREFETCHED_LEG_BYTES);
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
    while (closed < most && open_journeys_oldest_ns(open) < before_ns) {
        struct leg *leg = legs_at(first, first->tail);
        if (!leg->details && !open->path->dimension_count && closing.blank_rows) {
            size_t left = most - closed < LEG_BLOCK ? most - closed : LEG_BLOCK;
            closed += first->step_count == 2 ? close_plain(&closing, before_ns, left, 2)
                                             : close_plain(&closing, before_ns, left, first->step_count);
            continue;
        }
        closing.legs[0] = leg;
        close_branches(&closing, 0, 0);
        release(open, leg);
        legs_remove_oldest(first);
        closed++;
    }
    for (struct legs *legs = first + 1; legs < first + open->path->id_count; legs++)
        while (legs_count(legs) && legs_at(legs, legs->tail)->details & LEG_CLOSED)
            legs_remove_oldest(legs);
    return closed;
}
