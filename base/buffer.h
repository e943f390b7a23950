/* Bytes that grow. Starts as `{0}`. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct buffer {
    uint8_t *data;
    size_t length, capacity;
};

/* Makes room for `length` more bytes and a terminator. */
void buffer_grow(struct buffer *buffer, size_t length);
void buffer_append(struct buffer *buffer, const void *data, size_t length);
void buffer_printf(struct buffer *buffer, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* The contents as a C string, valid until the next change. */
const char *buffer_text(struct buffer *buffer) __attribute__((returns_nonnull));
void buffer_free(struct buffer *buffer);

/* Lengthens the buffer and returns the new bytes, unset. */
static inline __attribute__((returns_nonnull)) uint8_t *buffer_extend(struct buffer *buffer, size_t length)
{
    if (__builtin_expect(!buffer->data || buffer->length + length >= buffer->capacity, 0))
        buffer_grow(buffer, length);
    buffer->length += length;
    return buffer->data + buffer->length - length;
}
