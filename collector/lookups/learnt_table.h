/* What one look-up has learnt: short texts by key. It is in parts that grow apart, so that no growth is a long stall.
 */
#pragma once

#include "base/snapshot.h"
#include "base/text_word.h"
#include "base/value.h"

struct learnt_entry {
    uint64_t key;    /* from key.h, so well mixed; 0 if unused */
    text_word value; /* long text is in memory of its own, behind its length */
    int64_t learnt_ns;
};

struct learnt_part {
    struct learnt_entry *entries;
    uint32_t capacity, count;
};

struct learnt_table {
    struct learnt_part *parts;
    size_t part_count, count, limit;
    int64_t keep_ns; /* 0: for ever */
};

void learnt_table_init(struct learnt_table *table, size_t limit, int64_t keep_ns);
void learnt_table_free(struct learnt_table *table);
/* The text lasts until the table next changes. */
bool learnt_table_find(const struct learnt_table *table, uint64_t key, int64_t now_ns, struct value *value);
/* `text` is not the table's own. Returns how many of the oldest entries had to make room. */
size_t learnt_table_put(struct learnt_table *table, uint64_t key, const char *text, uint8_t length, int64_t now_ns);
void learnt_table_remove(struct learnt_table *table, uint64_t key);
/* Loads into an empty one, of any limit. Returns how many entries did not fit. */
size_t learnt_table_carry(struct learnt_table *table, struct snapshot *snapshot);
