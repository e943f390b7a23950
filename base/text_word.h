/*
 * Up to 255 bytes of text in one 64-bit word, so that it is copied and compared as a number. Text of up to eight bytes
 * is the word itself. Longer text is kept in a buffer that goes with the word, behind a length byte.
 */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"
#include "base/bytes.h"

typedef uint64_t text_word;

#define TEXT_WORD_NONE UINT64_MAX
/* Its low 32 bits are the place in the buffer. No UTF-8 text has this top byte. */
#define TEXT_WORD_LONG (UINT64_C(0xFF) << 56)

enum { TEXT_WORD_MAX_BYTES = 255, TEXT_WORD_SLACK = 32 };

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "short text is read in place");

static inline bool text_word_is_long(text_word word)
{
    return word >= TEXT_WORD_LONG && word != TEXT_WORD_NONE;
}

static inline size_t text_word_short_length(text_word word)
{
    return word ? 8 - __builtin_clzll(word) / 8 : 0;
}

/* False if the text needs a buffer. Equal texts always give the same answer and the same word. */
static inline bool text_word_pack(const void *text, size_t length, text_word *word)
{
    if (length > sizeof *word)
        return false;
    const uint8_t *bytes = text;
    text_word packed = 0;
    for (size_t i = 0; i < length; i++) {
        if (!bytes[i])
            return false;
        packed |= (text_word)bytes[i] << 8 * i;
    }
    *word = packed;
    return packed < TEXT_WORD_LONG;
}

/* Appends the text behind its length, and returns the place. The buffer has TEXT_WORD_SLACK bytes from there on. */
static inline uint32_t text_word_store(struct buffer *buffer, const void *text, size_t length)
{
    uint8_t *entry = buffer_extend(buffer, 1 + length + TEXT_WORD_SLACK);
    buffer->length -= TEXT_WORD_SLACK;
    entry[0] = length;
    memcpy(entry + 1, text, length);
    return entry - buffer->data;
}

/* The same for text that is still where text_word_store, or this, put it. Most is copied with no call. */
static inline uint32_t text_word_store_again(struct buffer *buffer, const uint8_t *stored)
{
    const size_t place = buffer->length, bytes = 1 + *stored;
    if (__builtin_expect(bytes > TEXT_WORD_SLACK || place + TEXT_WORD_SLACK >= buffer->capacity, 0))
        return text_word_store(buffer, stored + 1, *stored);
    memcpy(buffer->data + place, stored, TEXT_WORD_SLACK);
    buffer->length = place + bytes;
    return place;
}

static inline text_word text_word_of(const void *text, size_t length, struct buffer *buffer)
{
    text_word word;
    return text_word_pack(text, length, &word) ? word : TEXT_WORD_LONG | text_word_store(buffer, text, length);
}

/* The raw bytes, which are in `*word` or in `buffer`, with no terminator. NULL for TEXT_WORD_NONE. */
static inline const char *text_word_read(const text_word *word, const uint8_t *buffer, size_t *length)
{
    if (*word < TEXT_WORD_LONG) {
        *length = text_word_short_length(*word);
        return (const char *)word;
    }
    *length = *word == TEXT_WORD_NONE ? 0 : buffer[(uint32_t)*word];
    return *word == TEXT_WORD_NONE ? NULL : (const char *)buffer + (uint32_t)*word + 1;
}

/* The same text, to go with another buffer. */
static inline text_word text_word_move(text_word word, const uint8_t *from, struct buffer *to)
{
    if (!text_word_is_long(word))
        return word;
    return TEXT_WORD_LONG | text_word_store(to, from + (uint32_t)word + 1, from[(uint32_t)word]);
}
