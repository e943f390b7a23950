#include "store/values/value_table.h"

#include <xxhash.h>

#include "base/text.h"

#define NOT_ASCII UINT64_C(0x8080808080808080)

/* The slots of so many stay in the processor's cache from one batch to the next. */
enum { CACHED_VALUES = 1024 };

static size_t slot_count(const struct value_table *table)
{
    return table->slots ? (size_t)1 << (64 - table->shift) : 0;
}

static size_t first_slot(const struct value_table *table, uint64_t key)
{
    return (key ^ key >> 29) * UINT64_C(0x9E3779B97F4A7C15) >> table->shift;
}

/* At most half of the slots are used, and after growing at most a quarter. */
static void make_room(struct value_table *table, size_t more)
{
    const size_t needed = table->places.count + more;
    if (LIKELY(2 * needed < slot_count(table)))
        return;
    struct value_slot *old = table->slots;
    size_t old_count = slot_count(table);
    table->shift = __builtin_clzll(4 * needed | 15);
    table->slots = must_calloc((size_t)1 << (64 - table->shift), sizeof *table->slots);
    const size_t mask = slot_count(table) - 1;
    for (size_t i = 0; i < old_count; i++) {
        if (old[i].number == NO_VALUE)
            continue;
        size_t at = first_slot(table, old[i].key);
        while (table->slots[at].number != NO_VALUE)
            at = (at + 1) & mask;
        table->slots[at] = old[i];
    }
    free(old);
}

static uint32_t append(struct value_table *table, const char *text, size_t length)
{
    if (!table->texts.length)
        *buffer_extend(&table->texts, 1) = VALUE_SEPARATOR;
    *ARRAY_PUSH(table->places) = table->texts.length;
    uint8_t *at = buffer_extend(&table->texts, length + 1);
    memcpy(at, text, length);
    at[length] = VALUE_SEPARATOR;
    return table->places.count;
}

static bool has_text(const struct value_table *table, uint32_t number, const char *text, size_t length)
{
    size_t its_length;
    const char *its = value_table_text(table, number, &its_length);
    return its && its_length == length && memcmp(its, text, length) == 0;
}

static inline uint32_t find_or_add(struct value_table *table, uint64_t key, const char *text, size_t length)
{
    const size_t mask = slot_count(table) - 1;
    for (size_t at = first_slot(table, key);; at = (at + 1) & mask) {
        struct value_slot *slot = &table->slots[at];
        if (slot->number == NO_VALUE)
            *slot = (struct value_slot){key, append(table, text, length)};
        if (slot->key == key && (key < TEXT_WORD_LONG || has_text(table, slot->number, text, length)))
            return slot->number;
    }
}

uint32_t value_table_add(struct value_table *table, const char *text, size_t length)
{
    if (!text)
        return NO_VALUE;
    make_room(table, 1);
    text_word key;
    if (!text_word_pack(text, length, &key))
        key = TEXT_WORD_LONG | XXH3_64bits(text, length);
    return find_or_add(table, key, text, length);
}

static bool is_stored_as_it_is(const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if ((int8_t)text[i] <= 0)
            return false;
    return true;
}

static uint32_t add_word(struct value_table *table, text_word word, const uint8_t *buffer)
{
    size_t length;
    const char *text = text_word_read(&word, buffer, &length);
    if (LIKELY(!(word & NOT_ASCII)))
        return find_or_add(table, word, text, length);
    if (is_stored_as_it_is(text, length))
        return value_table_add(table, text, length);
    struct buffer valid = {0};
    text_append_utf8(&valid, text, length);
    uint32_t number = value_table_add(table, (const char *)valid.data, valid.length);
    buffer_free(&valid);
    return number;
}

void value_table_add_words(struct value_table *table, const text_word *words, size_t count, const uint8_t *buffer,
                           uint32_t *numbers)
{
    /* Room for all at once, or a table that lasts for one chunk would spend its time growing. */
    make_room(table, count);
    for (size_t i = 0; table->places.count > CACHED_VALUES && i < count; i++)
        __builtin_prefetch(&table->slots[first_slot(table, words[i])]);
    for (size_t i = 0; i < count; i++) {
        const struct value_slot *slot = &table->slots[first_slot(table, words[i])];
        bool known = slot->key == words[i] && slot->number != NO_VALUE && words[i] < TEXT_WORD_LONG;
        numbers[i] = LIKELY(known) ? slot->number : add_word(table, words[i], buffer);
    }
}

const char *value_table_text(const struct value_table *table, uint32_t number, size_t *length)
{
    *length = 0;
    if (number == NO_VALUE)
        return NULL;
    size_t place = table->places.items[number - 1];
    *length = (number < table->places.count ? table->places.items[number] : table->texts.length) - place - 1;
    return (const char *)table->texts.data + place;
}

void value_table_free(struct value_table *table)
{
    buffer_free(&table->texts);
    free(table->places.items);
    free(table->slots);
    *table = (struct value_table){0};
}
