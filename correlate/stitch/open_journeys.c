#include "correlate/stitch/open_journeys.h"

#include <stdlib.h>

#include "base/clock.h"
#include "correlate/stitch/event_queue.h"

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
    free(open->due.entries.items);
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

/* Where several steps hold a value, the earliest one's counts. */
static inline void write_value(const struct open_journeys *open, const struct stretch stretch, size_t step,
                               size_t which, size_t column)
{
    const size_t columns = path_value_count(open->path), at = open->cell_at[step];
    const unsigned bit = 1U << step;
    text_word *values = stretch.batch->values + stretch.row * columns + column;
    EACH_ENTRY(stretch) {
        const text_word value = entry_cell(entry, at)->values[which];
        if (LIKELY(*values == TEXT_WORD_NONE && entry->seen & bit))
            *values = UNLIKELY(value >= TEXT_WORD_LONG) && value != TEXT_WORD_NONE
                          ? event_move_word(value, stretch.text, &stretch.batch->text)
                          : value;
        values += columns;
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
        for (uint32_t held = open->layouts[step].held, which = 0; held; held &= held - 1)
            write_value(open, stretch, step, which++, __builtin_ctz(held));
    }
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

/* A visit to each of the journeys that run through an entry: one for each branch that has no child. */
struct walk {
    struct open_journeys *open;
    void (*visit)(struct walk *walk, size_t last_part);
    struct finished *finished;
    enum journey_reason reason;
    bool closes;
    int64_t prompt_before_ns;
    struct journey_batch *batch; /* where the next journey's row already has its first part; or NULL */
    size_t row;
    uint64_t count;
    uint32_t numbers[MAX_STEPS + 1]; /* of the entries from the journey's to the branch in hand */
};

static struct journey_entry *walked_entry(const struct walk *walk, size_t part)
{
    return part_entry(&walk->open->parts[part], walk->numbers[part]);
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than the path has steps */
static void walk_down(struct walk *walk, size_t part)
{
    struct journey_entry *entry = walked_entry(walk, part);
    if (entry->flags & ENTRY_HAS_CHILD) {
        const struct path_part *children = &walk->open->parts[part + 1];
        uint32_t number = entry->last_child;
        do {
            walk->numbers[part + 1] = number = entry_lineage(children, part_entry(children, number))->next_sibling;
            walk_down(walk, part + 1);
            walk->open->branches -= walk->closes && number != entry->last_child;
        } while (number != entry->last_child);
    } else {
        walk->visit(walk, part);
    }
    entry->flags |= walk->closes ? ENTRY_CLOSED : 0;
}

static void walk_from(struct walk *walk, size_t part, uint32_t number)
{
    walk->numbers[part] = number;
    for (size_t i = part; i; i--)
        walk->numbers[i - 1] = entry_lineage(&walk->open->parts[i], walked_entry(walk, i))->parent;
    walk_down(walk, part);
}

static struct journey journey_of(const struct walk *walk, uint32_t seen, size_t first_own_step)
{
    const struct open_journeys *open = walk->open;
    enum journey_status status = seen == open->all_steps ? STATUS_COMPLETE : STATUS_PARTIAL;
    if (seen <= open->all_steps >> 1)
        status = open->filtered_ends >> (31 - __builtin_clz(seen)) & 1 ? STATUS_FILTERED : STATUS_LOST;
    return (struct journey){status, status == STATUS_LOST ? walk->reason : REASON_NONE, first_own_step,
                            open->path->keep != KEEP_NONE};
}

static void give_journey(struct walk *walk, size_t last_part)
{
    struct open_journeys *open = walk->open;
    if (walked_entry(walk, last_part)->flags & ENTRY_GIVEN) {
        open->given -= walk->closes;
        return;
    }
    open->given += !walk->closes;
    const bool has_row = walk->batch;
    if (!has_row) {
        walk->batch = finished_add_rows(walk->finished, &open->like, &(size_t){1});
        walk->row = walk->batch->count - 1;
        walk->batch->orders[walk->row] = entry_cell(walked_entry(walk, 0), sizeof(struct journey_entry))->order;
    }
    uint32_t seen = 0;
    size_t first_own_step = 0;
    for (size_t part = 0; part <= last_part; part++) {
        struct journey_entry *entry = walked_entry(walk, part);
        seen |= entry->seen;
        first_own_step = entry->flags & ENTRY_GIVEN ? open->parts[part + 1].first_step : first_own_step;
        entry->flags |= ENTRY_GIVEN;
        if (part || !has_row)
            write_part(open, part, stretch_of(&open->parts[part], walk->numbers[part], 1, walk->batch, walk->row));
    }
    walk->batch->journeys[walk->row] = journey_of(walk, seen, first_own_step);
    walk->batch = NULL;
}

static void write_journeys(struct walk *walk, uint32_t first, size_t *count)
{
    const struct open_journeys *open = walk->open;
    struct journey_batch *batch = finished_add_rows(walk->finished, &open->like, count);
    const struct stretch stretch = stretch_of(open->parts, first, *count, batch, batch->count - *count);
    write_part(open, 0, stretch);
    struct journey *journeys = batch->journeys + stretch.row, usual = {0};
    uint32_t *orders = batch->orders + stretch.row, usual_seen = 0;
    uint8_t parents[RING_BLOCK];
    size_t parent_count = 0;
    for (size_t i = 0; i < stretch.count; i++) {
        const struct journey_entry *entry = entry_in(&stretch, i);
        if (UNLIKELY(entry->seen != usual_seen))
            usual = journey_of(walk, usual_seen = entry->seen, 0);
        journeys[i] = usual;
        orders[i] = entry_cell(entry, sizeof *entry)->order;
        parents[parent_count] = i;
        parent_count += entry->flags & ENTRY_HAS_CHILD;
    }
    for (size_t i = 0; i < parent_count; i++) {
        walk->batch = batch;
        walk->row = stretch.row + parents[i];
        walk_from(walk, 0, first + parents[i]);
    }
}

/* How many entries from this one on lie in its block. */
static size_t count_in_block(const struct indexed_ring *ring, uint32_t number, size_t most)
{
    most = most < ring->head - number ? most : ring->head - number;
    return most < RING_BLOCK - number % RING_BLOCK ? most : RING_BLOCK - number % RING_BLOCK;
}

/*
 * How many of the oldest can be written together. They are all swept or all not, and none has been given or is due.
 * Siblings follow their journey's row, so it has to be the last.
 */
static size_t measure_stretch(const struct indexed_ring *ring, int64_t before_ns, size_t most)
{
    most = count_in_block(ring, ring->tail, most);
    const uint8_t *place = ring_at(ring, ring->tail);
    const uint8_t usual = ((const struct journey_entry *)place)->flags & ENTRY_SWEPT;
    size_t count = 0;
    for (; count < most && entry_time_ns((const struct journey_entry *)place) < before_ns;
         place += ring->record_bytes, count++) {
        const uint8_t flags = ((const struct journey_entry *)place)->flags & ~ENTRY_HAS_CHILD;
        if (UNLIKELY(flags != usual))
            return count + (flags == (usual | ENTRY_FANS_OUT));
    }
    return count;
}

static void remove_closed_branches(struct open_journeys *open)
{
    for (struct path_part *part = open->parts + 1; part < open->parts + open->path->id_count; part++) {
        uint32_t count = 0;
        while (count < ring_count(&part->ring) && part_entry(part, part->ring.tail + count)->flags & ENTRY_CLOSED)
            count++;
        part_remove_oldest(part, count);
        ring_prefetch_oldest(&part->ring, count);
    }
}

size_t open_journeys_close(struct open_journeys *open, int64_t before_ns, size_t most, enum journey_reason reason,
                           struct journey_outlets *outlets)
{
    struct path_part *first = open->parts;
    if (open_journeys_start_ns(open, 0) >= before_ns)
        return 0;
    struct walk walk = {open, give_journey, .reason = reason, .closes = true};
    size_t closed = 0;
    for (size_t count; closed < most && open_journeys_start_ns(open, 0) < before_ns; closed += count) {
        walk.finished = part_entry(first, first->ring.tail)->flags & ENTRY_SWEPT ? &outlets->late : &outlets->in_order;
        if (LIKELY(count = measure_stretch(&first->ring, before_ns, most - closed))) {
            write_journeys(&walk, first->ring.tail, &count);
        } else {
            walk_from(&walk, 0, first->ring.tail);
            count = 1;
        }
        part_remove_oldest(first, count);
        open->swept -= count < open->swept ? count : open->swept;
        open->known_given -= count < open->known_given ? count : open->known_given;
    }
    /* About as many will be closed next time, and they have waited long enough to leave the cache. */
    ring_prefetch_oldest(&first->ring, closed);
    remove_closed_branches(open);
    return closed;
}

static int64_t latest_in_part_ns(const struct open_journeys *open, size_t part, const struct journey_entry *entry)
{
    int64_t latest_ns = TIME_NONE;
    for (size_t step = open->parts[part].first_step; step < open->parts[part].end_step; step++)
        latest_ns = max_ns(latest_ns, entry_cell(entry, open->cell_at[step])->time_ns);
    return latest_ns;
}

static void give_if_prompt(struct walk *walk, size_t last_part)
{
    struct open_journeys *open = walk->open;
    uint32_t seen = 0;
    for (size_t part = 0; part <= last_part; part++) {
        seen |= walked_entry(walk, part)->seen;
        walked_entry(walk, part)->flags |= ENTRY_SWEPT;
    }
    struct journey_entry *last = walked_entry(walk, last_part);
    if (seen != open->all_steps || last->flags & (ENTRY_DUE | ENTRY_GIVEN))
        return;
    int64_t latest_ns = TIME_NONE;
    for (size_t part = 0; part <= last_part; part++)
        latest_ns = max_ns(latest_ns, latest_in_part_ns(open, part, walked_entry(walk, part)));
    if (latest_ns < walk->prompt_before_ns) {
        give_journey(walk, last_part);
        return;
    }
    last->flags |= ENTRY_DUE;
    heap_push(&open->due, (struct heap_entry){slot_start_ns(latest_ns), entry_cell(last, sizeof *last)->order,
                                              due_item(walk->numbers[last_part])});
}

/* How many from this one on are complete in time without a branch, and so can be written together. */
static size_t count_prompt(const struct open_journeys *open, uint32_t first, int64_t before_ns, int64_t prompt_ns,
                           size_t most)
{
    most = count_in_block(&open->parts->ring, first, most);
    size_t count = 0;
    for (; count < most; count++) {
        const struct journey_entry *entry = part_entry(open->parts, first + count);
        if (entry->flags || entry->seen != open->all_steps || entry_time_ns(entry) >= before_ns ||
            latest_in_part_ns(open, 0, entry) >= entry_time_ns(entry) + prompt_ns)
            break;
    }
    return count;
}

size_t open_journeys_sweep(struct open_journeys *open, int64_t applied_ns, int64_t prompt_ns, size_t most,
                           struct finished *in_order)
{
    struct walk walk = {open, give_if_prompt, in_order};
    const int64_t before_ns = applied_ns - prompt_ns;
    size_t passed = 0;
    for (size_t count; passed < most && open_journeys_start_ns(open, open->swept) < before_ns; passed += count) {
        const uint32_t first = open->parts->ring.tail + open->swept;
        if ((count = count_prompt(open, first, before_ns, prompt_ns, most - passed))) {
            write_journeys(&walk, first, &count);
            for (size_t i = 0; i < count; i++)
                part_entry(open->parts, first + i)->flags = ENTRY_SWEPT | ENTRY_GIVEN;
            open->given += count;
        } else {
            const struct journey_entry *entry = part_entry(open->parts, first);
            walk.prompt_before_ns = entry_time_ns(entry) + prompt_ns;
            /* After a restore, some further on have been swept already. */
            if (!(entry->flags & ENTRY_SWEPT))
                walk_from(&walk, 0, first);
            count = 1;
        }
        open->swept += count;
    }
    return passed;
}

void open_journeys_see_change(struct open_journeys *open, size_t part, uint32_t number)
{
    struct walk walk = {open, give_if_prompt, .prompt_before_ns = TIME_NONE};
    walk_from(&walk, part, number);
    const uint32_t older = walk.numbers[0] - open->parts->ring.tail;
    if (older < open->known_given && !(part_entry(&open->parts[part], number)->flags & ENTRY_GIVEN))
        open->known_given = older;
}

void open_journeys_give_due(struct open_journeys *open, int64_t applied_ns, struct finished *late)
{
    const size_t last = open->path->id_count - 1;
    while (heap_least_key(&open->due) < applied_ns) {
        const uint32_t number = due_number(heap_pop(&open->due).item);
        if (ring_has(&open->parts[last].ring, number) &&
            !(part_entry(&open->parts[last], number)->flags & ENTRY_CLOSED))
            walk_from(&(struct walk){open, give_journey, late}, last, number);
    }
}

static void count_open(struct walk *walk, size_t last_part)
{
    walk->count += !(walked_entry(walk, last_part)->flags & ENTRY_GIVEN);
}

bool open_journeys_is_given(struct open_journeys *open, uint32_t number)
{
    const uint8_t flags = part_entry(open->parts, number)->flags;
    if ((flags & (ENTRY_GIVEN | ENTRY_FANS_OUT)) != (ENTRY_GIVEN | ENTRY_FANS_OUT))
        return flags & ENTRY_GIVEN;
    struct walk walk = {open, count_open};
    walk_from(&walk, 0, number);
    return !walk.count;
}

int64_t open_journeys_late_since_ns(struct open_journeys *open)
{
    while (open->known_given < open->swept && open_journeys_is_given(open, open->parts->ring.tail + open->known_given))
        open->known_given++;
    return open->known_given < open->swept ? open_journeys_start_ns(open, open->known_given) : INT64_MAX;
}

void open_journeys_forget(struct open_journeys *open, uint32_t number)
{
    walk_from(&(struct walk){open, give_journey, .closes = true}, 0, number);
}
