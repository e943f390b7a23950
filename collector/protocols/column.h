/* One field of many messages, each value as a 64-bit word. Values that are spelled alike have the same kind. */
#pragma once

#include "base/memory.h"
#include "base/text.h"
#include "base/text_word.h"
#include "base/value.h"

enum { COLUMN_ROWS = 256 };

enum word_kind {
    WORD_ABSENT,
    WORD_NUMBER,     /* any value that is spelled as a 64-bit number is */
    WORD_SHORT_TEXT, /* a text_word that is its own text */
    WORD_LONG_TEXT,  /* a text_word in the column's buffer */
    WORD_CUT_TEXT,   /* likewise, but only its first TEXT_WORD_MAX_BYTES */
};

struct field_column {
    struct buffer *text;
    uint8_t kinds[COLUMN_ROWS];
    uint64_t words[COLUMN_ROWS];
};

void column_set_text(struct field_column *column, size_t row, const void *text, size_t length);
void column_set_value(struct field_column *column, size_t row, const struct value *value);

static inline void column_set(struct field_column *column, size_t row, enum word_kind kind, uint64_t word)
{
    column->words[row] = word;
    column->kinds[row] = kind;
}

static inline void column_set_absent(struct field_column *column, size_t row)
{
    column_set(column, row, WORD_ABSENT, TEXT_WORD_NONE);
}
