#include "base/slot_table.h"

#include <string.h>

#include "base/memory.h"
#include "base/snapshot.h"

enum { FIRST_HEADS = 1024 };

/* A ring in order of retiring, by slot plus one. Entry 0 is its head, and a slot that is not in it has no links. */
struct retirement {
    int64_t until_ns;
    uint32_t earlier, later;
};

void slot_table_init(struct slot_table *table, uint32_t capacity)
{
    *table = (struct slot_table){
        .slots = must_calloc(capacity, sizeof *table->slots),
        .heads = must_calloc(2 * (size_t)capacity, sizeof *table->heads),
        .capacity = capacity,
        .shift = 64 - __builtin_ctz(2 * capacity < FIRST_HEADS ? 2 * capacity : FIRST_HEADS),
    };
}

void slot_table_free(struct slot_table *table)
{
    free(table->slots);
    free(table->heads);
    free(table->retirements);
}

static void link_slot(struct slot_table *table, uint32_t index)
{
    uint32_t *head = slot_table_head(table, table->slots[index].key);
    table->slots[index].next = *head;
    *head = index + 1;
}

static uint32_t vacate(struct slot_table *table, uint32_t index)
{
    uint32_t *link = slot_table_head(table, table->slots[index].key);
    while (*link != index + 1)
        link = &table->slots[*link - 1].next;
    *link = table->slots[index].next;
    slot_table_keep(table, (int)index);
    return index;
}

static int occupy(struct slot_table *table, uint32_t index, uint64_t key)
{
    /* Not yet marked as used, so that a flood of keys seen once pushes out only its own kind. */
    table->slots[index] = (struct slot){key};
    link_slot(table, index);
    return (int)index;
}

static uint32_t evict(struct slot_table *table)
{
    for (; table->slots[table->hand].used_lately; table->hand = (table->hand + 1) % table->capacity)
        table->slots[table->hand].used_lately = false;
    uint32_t victim = table->hand;
    table->hand = (victim + 1) % table->capacity;
    return vacate(table, victim);
}

static uint32_t take_unused(struct slot_table *table)
{
    size_t heads = (size_t)1 << (64 - table->shift);
    if (2 * (size_t)table->count == heads) {
        memset(table->heads, 0, heads * sizeof *table->heads);
        table->shift--;
        for (uint32_t i = 0; i < table->count; i++)
            link_slot(table, i);
    }
    return table->count++;
}

int slot_table_claim(struct slot_table *table, uint64_t key, bool *reused)
{
    *reused = table->count == table->capacity;
    return occupy(table, *reused ? evict(table) : take_unused(table), key);
}

int slot_table_rekey(struct slot_table *table, int slot, uint64_t key)
{
    return occupy(table, vacate(table, slot), key);
}

static bool has_retired(const struct slot_table *table, int slot)
{
    const struct retirement *ring = table->retirements;
    return ring && (ring[slot + 1].earlier || ring->later == (uint32_t)slot + 1);
}

void slot_table_keep(struct slot_table *table, int slot)
{
    struct retirement *ring = table->retirements;
    if (!has_retired(table, slot))
        return;
    ring[ring[slot + 1].earlier].later = ring[slot + 1].later;
    ring[ring[slot + 1].later].earlier = ring[slot + 1].earlier;
    ring[slot + 1] = (struct retirement){0};
}

void slot_table_retire(struct slot_table *table, int slot, int64_t until_ns)
{
    if (!table->retirements)
        table->retirements = must_calloc(table->capacity + (size_t)1, sizeof *table->retirements);
    slot_table_keep(table, slot);
    struct retirement *ring = table->retirements;
    ring[slot + 1] = (struct retirement){until_ns, ring->earlier, 0};
    ring[ring->earlier].later = slot + 1;
    ring->earlier = slot + 1;
}

int slot_table_reclaim(struct slot_table *table, uint64_t key, int64_t now_ns)
{
    const struct retirement *ring = table->retirements;
    if (!ring || !ring->later || ring[ring->later].until_ns > now_ns)
        return NO_SLOT;
    return slot_table_rekey(table, (int)ring->later - 1, key);
}

void slot_table_carry_slot(struct slot_table *table, int slot, struct snapshot *snapshot)
{
    SNAPSHOT(snapshot, table->slots[slot].used_lately);
    if (!snapshot_number(snapshot, has_retired(table, slot)))
        return;
    const int64_t until_ns =
        snapshot_number(snapshot, snapshot->is_loading ? 0 : table->retirements[slot + 1].until_ns);
    if (snapshot->is_loading)
        slot_table_retire(table, slot, until_ns);
}
