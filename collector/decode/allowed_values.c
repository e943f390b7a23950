#include "collector/decode/allowed_values.h"

#include <stdlib.h>

#include "collector/decode/event.h"

enum { UNUSED_KIND = WORD_CUT_TEXT + 1 };

static uint64_t hash_text(const uint8_t *stored)
{
    return XXH3_64bits(stored + 1, *stored);
}

static inline size_t place_of(uint64_t key, unsigned shift)
{
    return key * UINT64_C(0x9E3779B97F4A7C15) >> shift;
}

static void add_value(struct allowed_values *allowed, uint64_t word, enum word_kind kind)
{
    const uint64_t key = kind == WORD_LONG_TEXT ? hash_text(allowed->text.data + (uint32_t)word) : word;
    struct allowed_value *entry = &allowed->table[place_of(key, allowed->shift)];
    for (; entry->kind != UNUSED_KIND; entry++)
        entry->is_overflowed = true;
    *entry = (struct allowed_value){key, word, kind};
}

int allowed_values_read(struct allowed_values *allowed, const struct node *node, const char *also, struct error *err)
{
    const size_t count = node_item_count(node);
    bool plain = count > 0;
    for (size_t i = 0; i < count; i++)
        plain &= node_item(node, i)->kind == NODE_TEXT;
    if (!plain)
        return node_error(node, err, "must be a value or a list of values");
    /* With room to spare, so that few overflow. */
    allowed->shift = __builtin_clzll(count) - 4;
    const size_t size = (UINT64_MAX >> allowed->shift) + 2 + count;
    allowed->table = must_calloc(size, sizeof *allowed->table);
    for (size_t i = 0; i < size; i++)
        allowed->table[i].kind = UNUSED_KIND;
    struct field_column column = {&allowed->text};
    for (size_t i = 0; i < count; i++) {
        const char *text = node_item(node, i)->text;
        column_set_text(&column, 0, text, strlen(text));
        if (*column.kinds == WORD_CUT_TEXT)
            return node_error(node_item(node, i), err, "a value may have at most %d bytes", TEXT_WORD_MAX_BYTES);
        add_value(allowed, *column.words, *column.kinds);
    }
    if (also) {
        column_set_text(&column, 0, also, strlen(also));
        add_value(allowed, *column.words, *column.kinds);
    }
    return 0;
}

void allowed_values_free(struct allowed_values *allowed)
{
    free(allowed->table);
    buffer_free(&allowed->text);
}

static __attribute__((noinline)) bool search(const struct allowed_values *allowed, uint64_t word, enum word_kind kind,
                                             const uint8_t *text)
{
    const uint64_t key = kind == WORD_LONG_TEXT ? hash_text(text + (uint32_t)word) : word;
    for (const struct allowed_value *entry = &allowed->table[place_of(key, allowed->shift)];; entry++) {
        if (entry->key == key && entry->kind == kind &&
            (kind != WORD_LONG_TEXT || same_stored_text(text + (uint32_t)word, allowed->text.data + entry->text_at)))
            return true;
        if (!entry->is_overflowed)
            return false;
    }
}

size_t allowed_values_filter(const struct allowed_values *allowed, const struct field_column *column,
                             const struct message **messages, size_t count)
{
    const struct allowed_value *table = allowed->table;
    const unsigned shift = allowed->shift;
    size_t kept = 0;
    for (size_t row = 0; row < count; row++) {
        const uint64_t word = column->words[row];
        const uint8_t kind = column->kinds[row];
        const struct allowed_value *entry = &table[place_of(word, shift)];
        messages[kept] = messages[row];
        /* Which messages pass is as good as random, so there is no branch for it. */
        kept += UNLIKELY(entry->is_overflowed || kind == WORD_LONG_TEXT)
                    ? search(allowed, word, kind, column->text->data)
                    : !((entry->key ^ word) | (entry->kind ^ kind));
    }
    return kept;
}
