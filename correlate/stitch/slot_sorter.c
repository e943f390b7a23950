#include "correlate/stitch/slot_sorter.h"

#include <stdlib.h>

#include "collector/decode/event.h"

/* A key is a record's time within the slot, or its order, above its place. */
enum { DIGIT_BITS = 7, DIGITS = 1 << DIGIT_BITS, PASSES = 3, FEW_KEYS = 24 };
_Static_assert(DIGIT_BITS *PASSES >= SLOT_BITS, "the passes cover a slot");

void slot_sorter_free(struct slot_sorter *sorter)
{
    free(sorter->keys.items);
    free(sorter->words.items);
}

static bool is_in_order(const uint64_t *words, const uint64_t *end, size_t stride)
{
    const uint64_t order_mask = stride < EVENT_WORDS ? 0 : UINT64_MAX << EVENT_ORDER_SHIFT;
    uint64_t last = 0;
    for (; words < end; words += stride) {
        const uint64_t key = words[0] << (64 - SLOT_BITS) | (words[1] & order_mask) >> SLOT_BITS;
        if (key < last)
            return false;
        last = key;
    }
    return true;
}

static int by_key(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

static void sort_few(uint64_t *keys, size_t count)
{
    if (count > FEW_KEYS) {
        qsort(keys, count, sizeof *keys, by_key);
        return;
    }
    for (size_t i = 1, at; i < count; i++) {
        const uint64_t key = keys[i];
        for (at = i; at && keys[at - 1] > key; at--)
            keys[at] = keys[at - 1];
        keys[at] = key;
    }
}

static inline size_t digit_of(uint64_t key, size_t pass)
{
    return key >> (32 + pass * DIGIT_BITS) & (DIGITS - 1);
}

static inline void spread(const uint64_t *from, uint64_t *to, size_t count, uint32_t starts[DIGITS], size_t pass)
{
    for (uint32_t digit = 0, start = 0; digit < DIGITS; digit++) {
        const uint32_t size = starts[digit];
        starts[digit] = start;
        start += size;
    }
    for (size_t i = 0; i < count; i++)
        to[starts[digit_of(from[i], pass)]++] = from[i];
}

/* Returns the sorted keys: `keys`, or the as many that follow them. */
static uint64_t *sort_by_time(uint64_t *keys, size_t count)
{
    if (count <= FEW_KEYS) {
        sort_few(keys, count);
        return keys;
    }
    uint32_t sizes[PASSES][DIGITS] = {0};
    for (size_t i = 0; i < count; i++) {
        sizes[0][digit_of(keys[i], 0)]++;
        sizes[1][digit_of(keys[i], 1)]++;
        sizes[2][digit_of(keys[i], 2)]++;
    }
    spread(keys, keys + count, count, sizes[0], 0);
    spread(keys + count, keys, count, sizes[1], 1);
    spread(keys, keys + count, count, sizes[2], 2);
    return keys + count;
}

/* Ties are nearly always one packet's events, which are in order already. */
static void settle_ties(uint64_t *keys, size_t count, const uint64_t *words)
{
    for (size_t i = 1; i < count; i++) {
        const bool is_tie = keys[i] >> 32 == keys[i - 1] >> 32;
        const uint64_t order = words[(uint32_t)keys[i] + 1] >> EVENT_ORDER_SHIFT;
        if (LIKELY(!(is_tie & (order < words[(uint32_t)keys[i - 1] + 1] >> EVENT_ORDER_SHIFT))))
            continue;
        const uint64_t time = keys[i] >> 32;
        size_t first = i, end = i;
        while (first && keys[first - 1] >> 32 == time)
            first--;
        while (end < count && keys[end] >> 32 == time)
            end++;
        for (size_t at = first; at < end; at++)
            keys[at] = words[(uint32_t)keys[at] + 1] >> EVENT_ORDER_SHIFT << 32 | (uint32_t)keys[at];
        sort_few(keys + first, end - first);
        for (size_t at = first; at < end; at++)
            keys[at] = time << 32 | (uint32_t)keys[at];
        i = end - 1;
    }
}

/* Copies more than a record where it is shorter, which the next one writes over. */
static inline __attribute__((always_inline)) void gather(const uint64_t *keys, size_t count, const uint64_t *words,
                                                         size_t stride, uint64_t *to, size_t copied)
{
    for (size_t i = 0; i < count; i++, to += stride)
        memcpy(to, words + (uint32_t)keys[i], copied * sizeof *words);
}

void slot_sort(struct slot_sorter *sorter, uint64_t *words, size_t word_count, size_t stride)
{
    if (is_in_order(words, words + word_count, stride))
        return;
    const size_t count = word_count / stride;
    ARRAY_RESERVE(sorter->keys, 2 * count);
    ARRAY_RESERVE(sorter->words, word_count + EVENT_SLACK_WORDS);
    uint64_t *keys = sorter->keys.items;
    for (size_t i = 0, at = 0; i < count; i++, at += stride)
        keys[i] = (words[at] & ((1 << SLOT_BITS) - 1)) << 32 | at;
    keys = sort_by_time(keys, count);
    if (stride >= EVENT_WORDS)
        settle_ties(keys, count, words);
    if (stride <= EVENT_SLACK_WORDS / 2)
        gather(keys, count, words, stride, sorter->words.items, EVENT_SLACK_WORDS / 2);
    else if (stride <= EVENT_SLACK_WORDS)
        gather(keys, count, words, stride, sorter->words.items, EVENT_SLACK_WORDS);
    else
        gather(keys, count, words, stride, sorter->words.items, stride);
    memcpy(words, sorter->words.items, word_count * sizeof *words);
}
