/* Numbers the values of dimensions as they come. A table lasts for one chunk, second or roll-up, and so stays small. */
#pragma once

#include "base/array.h"
#include "base/text_word.h"

/* The number of no value, as when a journey had no such field. */
enum { NO_VALUE = 0 };
/* No UTF-8 text has this byte. */
enum { VALUE_SEPARATOR = 0xFF };

struct value_slot {
    uint64_t key;    /* a text_word if the text fits in one, or else TEXT_WORD_LONG and a hash */
    uint32_t number; /* NO_VALUE if unused */
};

/* Starts as `{0}`. */
struct value_table {
    struct buffer texts;       /* as they are stored: UTF-8, with a VALUE_SEPARATOR before and after each */
    ARRAY_OF(uint32_t) places; /* where in `texts` the value numbered one more than the index begins */
    struct value_slot *slots;
    int shift;
};

/* `text` is valid UTF-8, or NULL. */
uint32_t value_table_add(struct value_table *table, const char *text, size_t length);
/* The same for several, of raw bytes. `buffer` is the one that the words go with. */
void value_table_add_words(struct value_table *table, const text_word *words, size_t count, const uint8_t *buffer,
                           uint32_t *numbers);
/* Unterminated, and valid until the next value is added. NULL for NO_VALUE. */
const char *value_table_text(const struct value_table *table, uint32_t number, size_t *length);
/* It is empty afterwards. */
void value_table_free(struct value_table *table);

/* Counted from 1, as SQL does; 0 for NO_VALUE. */
static inline uint32_t value_table_place(const struct value_table *table, uint32_t number)
{
    return number == NO_VALUE ? 0 : table->places.items[number - 1] + 1;
}
