#include "collector/decode/allowed_values.h"

#include <stdlib.h>

#include "collector/decode/event.h"

static inline uint64_t key_of(uint64_t word, enum word_kind kind, const uint8_t *text)
{
    if (UNLIKELY(kind >= WORD_LONG_TEXT))
        word = XXH3_64bits(text + (uint32_t)word + 1, text[(uint32_t)word]);
    return word * UINT64_C(0xBF58476D1CE4E5B9) + kind;
}

int allowed_values_read(struct allowed_values *allowed, const struct node *node, struct error *err)
{
    const size_t count = node_item_count(node);
    bool plain = count > 0;
    for (size_t i = 0; i < count; i++)
        plain &= node_item(node, i)->kind == NODE_TEXT;
    if (!plain)
        return node_error(node, err, "must be a value or a list of values");
    /* With room to spare, so that chains are short. */
    slot_table_init(&allowed->slots, 32U << (31 - __builtin_clz(count)));
    struct field_column column = {&allowed->text};
    for (size_t i = 0; i < count; i++) {
        const char *text = node_item(node, i)->text;
        column_set_text(&column, 0, text, strlen(text));
        if (*column.kinds == WORD_CUT_TEXT)
            return node_error(node_item(node, i), err, "a value may have at most %d bytes", TEXT_WORD_MAX_BYTES);
        slot_table_claim(&allowed->slots, key_of(*column.words, *column.kinds, allowed->text.data), &(bool){false});
        *ARRAY_PUSH(allowed->values) = (struct allowed_value){*column.words, *column.kinds};
    }
    return 0;
}

void allowed_values_free(struct allowed_values *allowed)
{
    slot_table_free(&allowed->slots);
    free(allowed->values.items);
    buffer_free(&allowed->text);
}

size_t allowed_values_filter(struct allowed_values *allowed, const struct field_column *column,
                             const struct message **messages, size_t count)
{
    const uint8_t *text = column->text->data;
    struct slot_table slots = allowed->slots;
    const struct allowed_value *values = allowed->values.items;
    size_t kept = 0;
    for (size_t row = 0; row < count; row++) {
        const uint64_t word = column->words[row];
        const enum word_kind kind = column->kinds[row];
        int slot = slot_table_find(&slots, key_of(word, kind, text));
        /* Within one kind, only long text can share its key with another value. */
        if (slot != NO_SLOT && values[slot].kind == kind &&
            (kind != WORD_LONG_TEXT ||
             same_stored_text(text + (uint32_t)word, allowed->text.data + (uint32_t)values[slot].word)))
            messages[kept++] = messages[row];
    }
    return kept;
}
