#include "base/slot_table.h"

#include "base/memory.h"

void slot_table_init(struct slot_table *table, uint32_t capacity)
{
    *table = (struct slot_table){
        .slots = must_calloc(capacity, sizeof *table->slots),
        .heads = must_calloc(2 * (size_t)capacity, sizeof *table->heads),
        .capacity = capacity,
        .shift = 63 - __builtin_ctz(capacity),
    };
}

void slot_table_free(struct slot_table *table)
{
    free(table->slots);
    free(table->heads);
}

static uint32_t evict(struct slot_table *table)
{
    for (; table->slots[table->hand].used_lately; table->hand = (table->hand + 1) % table->capacity)
        table->slots[table->hand].used_lately = false;
    uint32_t victim = table->hand;
    table->hand = (victim + 1) % table->capacity;
    uint32_t *link = slot_table_head(table, table->slots[victim].key);
    while (*link != victim + 1)
        link = &table->slots[*link - 1].next;
    *link = table->slots[victim].next;
    return victim;
}

int slot_table_claim(struct slot_table *table, uint64_t key, bool *reused)
{
    *reused = table->count == table->capacity;
    uint32_t index = *reused ? evict(table) : table->count++;
    uint32_t *head = slot_table_head(table, key);
    /* Not yet marked as used, so that a flood of keys seen once pushes out only its own kind. */
    table->slots[index] = (struct slot){key, *head, false};
    *head = index + 1;
    return (int)index;
}
