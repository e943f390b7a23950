/*
 * Gives each 64-bit key one of a fixed number of slots, for an array that the caller keeps. A new key takes the slot of
 * one that has retired, or else an unused slot, or else that of a key that has not been used lately.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { NO_SLOT = -1 };

struct slot {
    uint64_t key;
    uint32_t next; /* in its chain, plus one */
    bool used_lately;
};

struct slot_table {
    struct slot *slots;
    uint32_t *heads; /* only as many are in use as `count` needs, so that the rest take no memory */
    struct retirement *retirements;
    uint32_t capacity, count, hand;
    int shift;
};

/* `capacity` is a power of two. */
void slot_table_init(struct slot_table *table, uint32_t capacity);
void slot_table_free(struct slot_table *table);
/* For a key that has no slot. `*reused` says that the slot was another key's. */
int slot_table_claim(struct slot_table *table, uint64_t key, bool *reused);

/* For a key that has no slot: gives it this one, whose own key is forgotten. Returns the slot. */
int slot_table_rekey(struct slot_table *table, int slot, uint64_t key);
/* The slot's key has ended, and need not be remembered from `until_ns` on. It is found until its slot is reclaimed. */
void slot_table_retire(struct slot_table *table, int slot, int64_t until_ns);
/* Takes back any retirement. */
void slot_table_keep(struct slot_table *table, int slot);
/* For a key that has no slot: that of the first key to have retired, if its time is up. Or else NO_SLOT. */
int slot_table_reclaim(struct slot_table *table, uint64_t key, int64_t now_ns);

struct snapshot;
/* Whether the slot was used lately, and its retirement. For loading, its key has just claimed it. */
void slot_table_carry_slot(struct slot_table *table, int slot, struct snapshot *snapshot);

static inline uint32_t *slot_table_head(const struct slot_table *table, uint64_t key)
{
    return &table->heads[key * UINT64_C(0x9E3779B97F4A7C15) >> table->shift];
}

static inline int slot_table_find(struct slot_table *table, uint64_t key)
{
    for (uint32_t link = *slot_table_head(table, key); link; link = table->slots[link - 1].next) {
        if (table->slots[link - 1].key == key) {
            table->slots[link - 1].used_lately = true;
            return (int)link - 1;
        }
    }
    return NO_SLOT;
}
