#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"

void buffer_grow(struct buffer *buffer, size_t length)
{
    size_t needed = buffer->length + length + 1;
    buffer->capacity = needed < 64 ? 128 : 2 * needed;
    buffer->data = must_realloc(buffer->data, buffer->capacity, 1);
}

void buffer_append(struct buffer *buffer, const void *data, size_t length)
{
    if (length)
        memcpy(buffer_extend(buffer, length), data, length);
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    if (length <= 0)
        return;
    va_start(arguments, format);
    vsnprintf((char *)buffer_extend(buffer, length), (size_t)length + 1, format, arguments);
    va_end(arguments);
}

const char *buffer_text(struct buffer *buffer)
{
    *buffer_extend(buffer, 0) = '\0';
    return (const char *)buffer->data;
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}
