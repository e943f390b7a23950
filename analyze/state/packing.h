/* Values and events as bytes, for histories and for queues between threads. Their layout is part of the stored format.
 */
#pragma once

#include "analyze/state/values.h"
#include "base/array.h"
#include "base/buffer.h"

enum { VARINT_BYTES = 10 };

/* After a read past `end`, `at` is NULL. */
struct unpacking {
    const uint8_t *at, *end;
};

static inline uint8_t *pack_varint(uint8_t *out, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        *out++ = (uint8_t)number | 0x80;
    *out++ = (uint8_t)number;
    return out;
}

static inline uint64_t unpack_varint(struct unpacking *from)
{
    uint64_t number = 0;
    for (int shift = 0; from->at && from->at < from->end && shift < 64; shift += 7) {
        uint8_t byte = *from->at++;
        number |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80)
            return number;
    }
    from->at = NULL;
    return 0;
}

static inline const uint8_t *unpack_bytes(struct unpacking *from, uint64_t length)
{
    const uint8_t *bytes = from->at && length <= (size_t)(from->end - from->at) ? from->at : NULL;
    from->at = bytes ? bytes + length : NULL;
    return bytes;
}

/* Both append. Equal values give equal bytes, and no value gives none. An event's time is left out. */
void pack_value(struct buffer *out, const struct hopstitch_value *value);
void pack_event(struct buffer *out, const struct trace_event *event);
/* One more field for the event that was packed last. */
void pack_field(struct buffer *out, const struct trace_field *field);

/* Room for an event's fields. Starts as `{0}`. */
struct field_list {
    ARRAY_OF(struct trace_field) fields;
};

/* What they give points into `bytes`. False if those are malformed. */
bool unpack_value(const uint8_t *bytes, size_t length, struct hopstitch_value *value);
bool unpack_event(const uint8_t *bytes, size_t length, struct field_list *room, struct trace_event *event);
