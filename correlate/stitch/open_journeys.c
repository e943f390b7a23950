#include "correlate/stitch/open_journeys.h"

#include <stdlib.h>

#include "base/clock.h"

void open_journeys_init(struct open_journeys *open, const struct journey_batch *like,
                        const struct event_layout *layouts)
{
    const struct path_settings *path = like->path;
    *open = (struct open_journeys){path, layouts, must_calloc(path->id_count, sizeof *open->parts), .like = *like};
    open->all_steps = (1U << path->step_count) - 1;
    for (size_t step = 1; step < path->step_count; step++)
        open->filtered_ends |= (uint32_t)path->steps[step].selective << (step - 1);
    for (size_t index = 0, step = 0; index < path->id_count; index++) {
        struct path_part *part = &open->parts[index];
        part->first_step = step;
        while (step < path->step_count && path->id_at_step[step] == index)
            step++;
        /* If the first step has `becomes`, both the first part and the second hold it. */
        part->end_step = step ?: 1;
        size_t bytes = sizeof(struct journey_entry);
        for (size_t i = part->first_step; i < part->end_step; i++) {
            open->cell_at[i] = bytes;
            bytes += sizeof(struct step_cell) + layouts[i].value_count * sizeof(text_word);
        }
        part->start_at = index ? bytes : sizeof(struct journey_entry);
        ring_init(&part->ring, bytes + (index ? sizeof(struct lineage) : 0));
    }
}

void open_journeys_free(struct open_journeys *open)
{
    for (size_t i = 0; i < open->path->id_count; i++)
        ring_free(&open->parts[i].ring);
    free(open->parts);
}

/* Entries that follow each other in one block, and their rows, which do too. */
struct stretch {
    const uint8_t *entries;
    size_t entry_bytes, count;
    const uint8_t *text;
    struct journey_batch *batch;
    size_t row;
};

static inline const struct journey_entry *entry_in(const struct stretch *stretch, size_t index)
{
    return (const struct journey_entry *)(stretch->entries + index * stretch->entry_bytes);
}

/* Declares `entry`. */
#define EACH_ENTRY(stretch)                                                                                          \
    for (const struct journey_entry *entry = entry_in(&(stretch), 0), *end_ = entry_in(&(stretch), (stretch).count); \
         entry != end_; entry = (const struct journey_entry *)((const uint8_t *)entry + (stretch).entry_bytes))

static inline void write_step(const struct open_journeys *open, const struct stretch stretch, size_t step)
{
    const size_t steps = open->path->step_count, at = open->cell_at[step];
    const unsigned bit = 1U << step;
    int64_t *times = stretch.batch->times_ns + stretch.row * steps + step;
    uint16_t *origins = stretch.batch->step_origins + stretch.row * steps + step;
    size_t cell = 0;
    EACH_ENTRY(stretch) {
        if (LIKELY(entry->seen & bit)) {
            times[cell] = entry_cell(entry, at)->time_ns;
            origins[cell] = entry_cell(entry, at)->origin;
        }
        cell += steps;
    }
}

/* Where several steps hold a dimension, the earliest one's value counts. */
static inline void write_value(const struct open_journeys *open, const struct stretch stretch, size_t step,
                               size_t which)
{
    const size_t dimensions = open->path->dimension_count, at = open->cell_at[step];
    const unsigned bit = 1U << step;
    text_word *values = stretch.batch->values + stretch.row * dimensions + open->layouts[step].dimensions[which];
    EACH_ENTRY(stretch) {
        const text_word value = entry_cell(entry, at)->values[which];
        if (LIKELY(*values == TEXT_WORD_NONE && entry->seen & bit))
            *values = UNLIKELY(value >= TEXT_WORD_LONG) && value != TEXT_WORD_NONE
                          ? event_move_word(value, stretch.text, &stretch.batch->text)
                          : value;
        values += dimensions;
    }
}

static struct journey_id text_id(const struct journey_entry *entry, const uint8_t *text, struct buffer *to)
{
    if (entry->kind == WORD_LONG_TEXT)
        return (struct journey_id){text_word_store_again(to, text + entry->text_at) + 1, text[entry->text_at], ID_TEXT};
    const text_word word = entry->link.key;
    const size_t length = text_word_short_length(word);
    return (struct journey_id){text_word_store(to, &word, length) + 1, length, ID_TEXT};
}

/* The rows have no step, ID or value of this part or a later one yet. */
static inline __attribute__((always_inline)) void write_part(const struct open_journeys *open, size_t index,
                                                             const struct stretch stretch)
{
    const size_t id_count = open->path->id_count;
    struct journey_id *id = stretch.batch->ids + stretch.row * id_count + index;
    EACH_ENTRY(stretch) {
        id->value = entry->link.key;
        id->kind = ID_NUMBER;
        if (UNLIKELY(entry->kind != WORD_NUMBER))
            *id = text_id(entry, stretch.text, &stretch.batch->text);
        id += id_count;
    }
    for (size_t step = open->parts[index].first_step; step < open->parts[index].end_step; step++) {
        write_step(open, stretch, step);
        for (size_t which = 0; which < open->layouts[step].value_count; which++)
            write_value(open, stretch, step, which);
    }
}

struct closing {
    struct open_journeys *open;
    struct finished *finished;
    enum journey_reason reason;
    uint32_t numbers[MAX_STEPS + 1]; /* of the entries from the journey's to the branch in hand */
};

static struct journey journey_of(const struct closing *closing, uint32_t seen, size_t first_own_step)
{
    const struct open_journeys *open = closing->open;
    enum journey_status status = seen == open->all_steps ? STATUS_COMPLETE : STATUS_PARTIAL;
    if (seen <= open->all_steps >> 1)
        status = open->filtered_ends >> (31 - __builtin_clz(seen)) & 1 ? STATUS_FILTERED : STATUS_LOST;
    return (struct journey){status, status == STATUS_LOST ? closing->reason : REASON_NONE, first_own_step,
                            open->path->keep != KEEP_NONE};
}

static struct stretch stretch_of(const struct path_part *part, uint32_t number, size_t count,
                                 struct journey_batch *batch, size_t row)
{
    return (struct stretch){ring_at(&part->ring, number),
                            part->ring.record_bytes,
                            count,
                            ring_block_of(&part->ring, number)->text.data,
                            batch,
                            row};
}

/* Writes the parts from `first_part` of the branch in hand, whose row has those before. */
static void write_branch(const struct closing *closing, size_t first_part, size_t last_part, size_t first_own_step,
                         struct journey_batch *batch, size_t row)
{
    const struct open_journeys *open = closing->open;
    uint32_t seen = 0;
    for (size_t index = 0; index <= last_part; index++) {
        const struct stretch one = stretch_of(&open->parts[index], closing->numbers[index], 1, batch, row);
        seen |= entry_in(&one, 0)->seen;
        if (index >= first_part)
            write_part(open, index, one);
    }
    batch->journeys[row] = journey_of(closing, seen, first_own_step);
}

/* The first of the entry's branches takes `*row`, which has the first part. Others are added, and `*row` is SIZE_MAX.
 */
/* NOLINTNEXTLINE(misc-no-recursion): no deeper than the path has steps */
static void close_branches(struct closing *closing, size_t index, size_t first_own_step, struct journey_batch *batch,
                           size_t *row)
{
    struct open_journeys *open = closing->open;
    const struct journey_entry *entry = ring_at(&open->parts[index].ring, closing->numbers[index]);
    if (!(entry->flags & ENTRY_HAS_CHILD)) {
        const bool is_first = *row != SIZE_MAX;
        if (!is_first) {
            size_t count = 1;
            batch = finished_add_rows(closing->finished, &open->like, &count);
            *row = batch->count - 1;
            const struct journey_entry *journey = ring_at(&open->parts->ring, closing->numbers[0]);
            batch->orders[*row] = entry_cell(journey, sizeof *journey)->order;
        }
        write_branch(closing, is_first, index, first_own_step, batch, *row);
        *row = SIZE_MAX;
        return;
    }
    struct path_part *children = &open->parts[index + 1];
    uint32_t number = entry->last_child;
    do {
        closing->numbers[index + 1] = number = entry_lineage(children, ring_at(&children->ring, number))->next_sibling;
        close_branches(closing, index + 1, first_own_step, batch, row);
        ((struct journey_entry *)ring_at(&children->ring, number))->flags |= ENTRY_CLOSED;
        first_own_step = children->first_step;
        open->branches -= number != entry->last_child;
    } while (number != entry->last_child);
}

/* How many of the oldest can be written together: siblings follow their journey's row, so it has to be the last. */
static size_t measure_stretch(const struct path_part *first, int64_t before_ns, size_t most)
{
    const struct indexed_ring *ring = &first->ring;
    most = most < ring_count(ring) ? most : ring_count(ring);
    most = most < RING_BLOCK - ring->tail % RING_BLOCK ? most : RING_BLOCK - ring->tail % RING_BLOCK;
    size_t count = 0;
    for (const uint8_t *entry = most ? ring_at(ring, ring->tail) : NULL;
         count < most && entry_time_ns((const struct journey_entry *)entry) < before_ns; entry += ring->record_bytes) {
        count++;
        if (UNLIKELY(((const struct journey_entry *)entry)->flags & ENTRY_FANS_OUT))
            break;
    }
    return count;
}

static void write_journeys(struct closing *closing, const struct stretch stretch)
{
    const struct open_journeys *open = closing->open;
    write_part(open, 0, stretch);
    struct journey *journeys = stretch.batch->journeys + stretch.row, usual = {0};
    uint32_t *orders = stretch.batch->orders + stretch.row, usual_seen = 0;
    uint8_t parents[RING_BLOCK];
    size_t parent_count = 0;
    for (size_t i = 0; i < stretch.count; i++) {
        const struct journey_entry *entry = entry_in(&stretch, i);
        if (UNLIKELY(entry->seen != usual_seen))
            usual = journey_of(closing, usual_seen = entry->seen, 0);
        journeys[i] = usual;
        orders[i] = entry_cell(entry, sizeof *entry)->order;
        parents[parent_count] = i;
        parent_count += entry->flags & ENTRY_HAS_CHILD;
    }
    for (size_t i = 0; i < parent_count; i++) {
        size_t row = stretch.row + parents[i];
        closing->numbers[0] = open->parts->ring.tail + parents[i];
        close_branches(closing, 0, 0, stretch.batch, &row);
    }
}

size_t open_journeys_close(struct open_journeys *open, int64_t before_ns, size_t most, enum journey_reason reason,
                           struct finished *finished)
{
    struct closing closing = {open, finished, reason};
    struct path_part *first = open->parts;
    size_t closed = 0;
    for (size_t count; (count = measure_stretch(first, before_ns, most - closed)); closed += count) {
        struct journey_batch *batch = finished_add_rows(finished, &open->like, &count);
        write_journeys(&closing, stretch_of(first, first->ring.tail, count, batch, batch->count - count));
        ring_remove_oldest(&first->ring, count);
    }
    /* About as many will be closed next time, and they have waited long enough to leave the cache. */
    ring_prefetch_oldest(&first->ring, closed);
    for (struct path_part *part = first + 1; closed && part < first + open->path->id_count; part++) {
        uint32_t count = 0;
        while (count < ring_count(&part->ring) &&
               ((const struct journey_entry *)ring_at(&part->ring, part->ring.tail + count))->flags & ENTRY_CLOSED)
            count++;
        ring_remove_oldest(&part->ring, count);
        ring_prefetch_oldest(&part->ring, count);
    }
    return closed;
}
