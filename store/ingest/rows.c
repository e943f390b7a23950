#include "store/ingest/rows.h"

enum { POSTGRES_EPOCH = 946684800, JSONB_VERSION = 1, PACKED_SPARE_BYTES = 3 };

void row_bigint_if(struct buffer *out, bool present, int64_t value)
{
    if (present)
        row_bigint(out, value);
    else
        row_null(out);
}

void row_double(struct buffer *out, double value)
{
    int64_t bits;
    memcpy(&bits, &value, sizeof bits);
    row_bigint(out, bits);
}

void row_second(struct buffer *out, int64_t second)
{
    row_bigint(out, (second - POSTGRES_EPOCH) * 1000000);
}

void row_bytes(struct buffer *out, const void *bytes, size_t length)
{
    uint8_t *field = row_field(out, length);
    if (length)
        memcpy(field, bytes, length);
}

void row_text(struct buffer *out, const char *text)
{
    if (text)
        row_bytes(out, text, strlen(text));
    else
        row_null(out);
}

void row_jsonb(struct buffer *out, const char *json)
{
    size_t length = strlen(json);
    uint8_t *field = row_field(out, 1 + length);
    field[0] = JSONB_VERSION;
    memcpy(field + 1, json, length); // NOLINT(bugprone-not-null-terminated-result): the field has a length
}

void row_packed(struct buffer *out, const int64_t *values, size_t count)
{
    int64_t base = count ? values[0] : 0, top = base;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        base = min_ns(base, values[i]);
        top = max_ns(top, values[i]);
    }
    uint64_t range = (uint64_t)top - (uint64_t)base;
    size_t size = range >> 32 ? 8 : range >> 24 ? 4 : range >> 16 ? 3 : range >> 8 ? 2 : 1;
    base = size == 8 ? 0 : base;
    uint8_t *at = row_field(out, PACKED_HEADER_BYTES + count * size + PACKED_SPARE_BYTES);
    at[0] = size;
    store_le64(at + 1, base);
    at += PACKED_HEADER_BYTES;
    if (size == 8) {
        for (size_t i = 0; i < count; i++, at += size)
            store_le64(at, values[i]);
    } else {
#pragma GCC unroll 4
        for (size_t i = 0; i < count; i++, at += size)
            store_le32(at, values[i] - base); /* the next entry overwrites the excess */
    }
    memset(at, 0, PACKED_SPARE_BYTES);
}

size_t row_array_begin(struct buffer *out, enum element_type type, size_t count)
{
    uint8_t *at = row_field(out, ARRAY_HEADER_BYTES);
    const uint32_t dimensions = 1, may_have_nulls = type == ELEMENT_TEXT, lower_bound = 1;
    const uint32_t header[] = {dimensions, may_have_nulls, type, count, lower_bound};
    for (size_t i = 0; i < ARRAY_HEADER_BYTES / 4; i++, at += 4)
        store_be32(at, header[i]);
    return out->length - ARRAY_HEADER_BYTES;
}

void row_array_end(struct buffer *out, size_t start)
{
    store_be32(out->data + start - 4, out->length - start);
}

void row_array(struct buffer *out, enum element_type type, const int64_t *values, size_t count)
{
    if (!values) {
        row_null(out);
        return;
    }
    size_t size = type == ELEMENT_BOOLEAN ? 1 : type == ELEMENT_SMALLINT ? 2 : type == ELEMENT_INTEGER ? 4 : 8;
    size_t start = row_array_begin(out, type, count);
    uint8_t *at = buffer_extend(out, count * (4 + size));
    row_array_end(out, start);
    for (size_t i = 0; i < count; i++, at += 4 + size) {
        store_be32(at, size);
        if (size == 8)
            store_be64(at + 4, values[i]);
        else if (size == 4)
            store_be32(at + 4, values[i]);
        else if (size == 2)
            store_be16(at + 4, values[i]);
        else
            at[4] = values[i];
    }
}
