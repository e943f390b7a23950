#include "collector/protocols/column.h"

void column_set_text(struct field_column *column, size_t row, const void *text, size_t length)
{
    uint64_t word;
    if (length && *(const uint8_t *)text - (unsigned)'0' <= 9 && text_to_number(text, length, &word)) {
        column_set(column, row, WORD_NUMBER, word);
    } else if (text_word_pack(text, length, &word)) {
        column_set(column, row, WORD_SHORT_TEXT, word);
    } else {
        bool is_cut = length > TEXT_WORD_MAX_BYTES;
        word = TEXT_WORD_LONG | text_word_store(column->text, text, is_cut ? TEXT_WORD_MAX_BYTES : length);
        column_set(column, row, is_cut ? WORD_CUT_TEXT : WORD_LONG_TEXT, word);
    }
}

void column_set_value(struct field_column *column, size_t row, const struct value *value)
{
    if (value->kind == VALUE_UNSIGNED && !value->decimals) {
        column_set(column, row, WORD_NUMBER, value->number);
        return;
    }
    char scratch[VALUE_SCRATCH_BYTES];
    size_t length = 0;
    const char *text = value_spell(value, scratch, &length);
    column_set_text(column, row, text, length);
}
