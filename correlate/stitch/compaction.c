#include "correlate/stitch/compaction.h"

#include <stdlib.h>

/* What compaction has made of a ring's numbers. */
struct renumbering {
    uint32_t old_tail, *numbers;
};

static uint32_t new_number(const struct renumbering *renumbering, uint32_t old)
{
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): no entry of the last part has a child */
    return renumbering->numbers[old - renumbering->old_tail];
}

static void move_text(const struct open_journeys *open, const struct path_part *part, struct journey_entry *entry,
                      const uint8_t *from, struct buffer *to)
{
    if (entry->kind == WORD_LONG_TEXT)
        entry->text_at = text_word_store_again(to, from + entry->text_at);
    for (size_t step = part->first_step; open && step < part->end_step; step++)
        if (entry->seen >> step & 1)
            move_values(entry_cell(entry, open->cell_at[step]), open->layouts[step].value_count, from, to);
}

/* Drops the entries with ENTRY_CLOSED. `open` is NULL for stubs, which have no values. */
static struct renumbering drop_closed(const struct open_journeys *open, struct path_part *part)
{
    struct indexed_ring old = part->ring;
    const struct renumbering renumbering = {old.tail, must_calloc(ring_count(&old), sizeof(uint32_t))};
    uint32_t kept = 0, moved = 0;
    for (uint32_t i = 0; i < ring_count(&old); i++) {
        const bool goes = part_entry(part, old.tail + i)->flags & ENTRY_CLOSED;
        kept += !goes;
        moved = goes || i < part->moved ? kept : moved;
    }
    part->moved = moved;
    ring_init_at(&part->ring, old.record_bytes, old.head - kept);
    for (uint32_t i = 0; i < ring_count(&old); i++) {
        const struct journey_entry *entry = ring_at(&old, old.tail + i);
        if (entry->flags & ENTRY_CLOSED)
            continue;
        const uint32_t number = renumbering.numbers[i] = part->ring.head;
        struct journey_entry *copy = ring_add(&part->ring, entry->link.key);
        memcpy((uint8_t *)copy + sizeof copy->link, (const uint8_t *)entry + sizeof entry->link,
               old.record_bytes - sizeof entry->link);
        move_text(open, part, copy, ring_block_of(&old, old.tail + i)->text.data,
                  &ring_block_of(&part->ring, number)->text);
    }
    ring_free(&old);
    return renumbering;
}

/* `own` is the part's renumbering, between those of its neighbours. */
static void renumber_family(const struct path_part *part, const struct renumbering *own)
{
    for (uint32_t number = part->ring.tail; number != part->ring.head; number++) {
        struct journey_entry *entry = part_entry(part, number);
        if (entry->flags & ENTRY_HAS_CHILD)
            entry->last_child = new_number(own + 1, entry->last_child);
        if (part->start_at == sizeof *entry)
            continue;
        struct lineage *lineage = entry_lineage(part, entry);
        lineage->parent = new_number(own - 1, lineage->parent);
        lineage->next_sibling = new_number(own, lineage->next_sibling);
    }
}

int64_t compact_journeys(struct open_journeys *open, uint64_t most)
{
    const size_t part_count = open->path->id_count;
    int64_t forgotten_ns = 0;
    for (uint32_t i = 0, swept = open->swept; i < swept && open->given > most; i++) {
        if (open_journeys_is_given(open, open->parts->ring.tail + i)) {
            open_journeys_forget(open, open->parts->ring.tail + i);
            forgotten_ns = open_journeys_start_ns(open, i);
            open->swept--;
        }
    }
    open->known_given = 0;
    /* Those that were closed early are still in the heap. */
    struct heap due = {0};
    const struct path_part *last = &open->parts[part_count - 1];
    for (const struct heap_entry *entry = open->due.entries.items;
         entry && entry < open->due.entries.items + open->due.entries.count; entry++)
        if (ring_has(&last->ring, due_number(entry->item)) &&
            !(part_entry(last, due_number(entry->item))->flags & ENTRY_CLOSED))
            heap_push(&due, *entry);
    struct renumbering renumberings[MAX_STEPS + 2] = {0};
    for (size_t i = 0; i < part_count; i++)
        renumberings[i] = drop_closed(open, &open->parts[i]);
    for (size_t i = 0; i < part_count; i++)
        renumber_family(&open->parts[i], &renumberings[i]);
    for (size_t i = 0; i < due.entries.count; i++)
        due.entries.items[i].item =
            due_item(new_number(&renumberings[part_count - 1], due_number(due.entries.items[i].item)));
    free(open->due.entries.items);
    open->due = due;
    for (size_t i = 0; i < part_count; i++)
        free(renumberings[i].numbers);
    return forgotten_ns;
}

int64_t compact_stubs(struct path_part *stubs, uint16_t steps, uint64_t count)
{
    int64_t forgotten_ns = 0;
    for (uint32_t number = stubs->ring.tail; count && number != stubs->ring.head; number++) {
        struct journey_entry *stub = part_entry(stubs, number);
        if ((stub->seen & steps) == steps) {
            stub->flags |= ENTRY_CLOSED;
            forgotten_ns = max_ns(forgotten_ns, entry_time_ns(stub));
            count--;
        }
    }
    free(drop_closed(NULL, stubs).numbers);
    return forgotten_ns;
}
