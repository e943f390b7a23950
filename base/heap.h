/* A binary heap of pointers. The least key comes first, and of equal keys the least `tie`. Starts as `{0}`. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"

struct heap_entry {
    int64_t key;
    uint64_t tie;
    void *item;
};

struct heap {
    ARRAY_OF(struct heap_entry) entries; /* the first is the least */
};

static inline bool heap_precedes(const struct heap_entry *a, const struct heap_entry *b)
{
    return a->key < b->key || (a->key == b->key && a->tie < b->tie);
}

/* INT64_MAX if it is empty. */
static inline int64_t heap_least_key(const struct heap *heap)
{
    return heap->entries.count ? heap->entries.items->key : INT64_MAX;
}

static inline void heap_push(struct heap *heap, struct heap_entry entry)
{
    ARRAY_RESERVE(heap->entries, 1);
    struct heap_entry *entries = heap->entries.items;
    size_t at = heap->entries.count++;
    for (; at && heap_precedes(&entry, &entries[(at - 1) / 2]); at = (at - 1) / 2)
        entries[at] = entries[(at - 1) / 2];
    entries[at] = entry;
}

/* It must not be empty. */
static inline struct heap_entry heap_pop(struct heap *heap)
{
    size_t count = --heap->entries.count, at = 0;
    struct heap_entry *entries = heap->entries.items, least = entries[0], last = entries[count];
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && heap_precedes(&entries[child + 1], &entries[child]);
        if (!heap_precedes(&entries[child], &last))
            break;
        entries[at] = entries[child];
    }
    entries[at] = last;
    return least;
}
