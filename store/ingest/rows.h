/* Rows in PostgreSQL's binary format: written for COPY, and read from results. */
#pragma once

#include <libpq-fe.h>
#include <stdbool.h>

#include "base/buffer.h"
#include "base/bytes.h"
#include "base/clock.h"

/* The numbers are PostgreSQL's type OIDs. */
enum element_type {
    ELEMENT_BOOLEAN = 16,
    ELEMENT_BIGINT = 20,
    ELEMENT_SMALLINT = 21,
    ELEMENT_INTEGER = 23,
    ELEMENT_TEXT = 25,
    ELEMENT_DOUBLE = 701,
};

enum { ARRAY_HEADER_BYTES = 20, ELEMENT_LENGTH_BYTES = 4, PACKED_HEADER_BYTES = 9 };

static inline void row_begin(struct buffer *out, uint16_t field_count)
{
    store_be16(buffer_extend(out, 2), field_count);
}

static inline void row_null(struct buffer *out)
{
    store_be32(buffer_extend(out, 4), UINT32_MAX);
}

/* Adds a field, and returns where its bytes go. */
static inline uint8_t *row_field(struct buffer *out, size_t length)
{
    uint8_t *field = buffer_extend(out, 4 + length);
    store_be32(field, length);
    return field + 4;
}

static inline void row_boolean(struct buffer *out, bool value)
{
    *row_field(out, 1) = value;
}

static inline void row_smallint(struct buffer *out, int16_t value)
{
    store_be16(row_field(out, 2), value);
}

static inline void row_integer(struct buffer *out, int32_t value)
{
    store_be32(row_field(out, 4), value);
}

static inline void row_bigint(struct buffer *out, int64_t value)
{
    store_be64(row_field(out, 8), value);
}

void row_bigint_if(struct buffer *out, bool present, int64_t value);
void row_double(struct buffer *out, double value);

static inline int64_t stored_second_of(int64_t time_ns)
{
    return max_ns(0, min_ns(time_ns, TIME_LIMIT)) / NS_PER_S;
}

/* A timestamptz, from seconds since 1970. */
void row_second(struct buffer *out, int64_t second);
void row_bytes(struct buffer *out, const void *bytes, size_t length);
/* NULL gives null. */
void row_text(struct buffer *out, const char *text);
void row_jsonb(struct buffer *out, const char *json);
/* A bytea for unpack() in sql/definitions/packing.sql. */
void row_packed(struct buffer *out, const int64_t *values, size_t count);
/* Narrows each value to the type; a double is given as its bits. NULL gives null. */
void row_array(struct buffer *out, enum element_type type, const int64_t *values, size_t count);
/* For an array whose elements are then added as fields are. Returns what row_array_end needs. */
size_t row_array_begin(struct buffer *out, enum element_type type, size_t count);
void row_array_end(struct buffer *out, size_t start);

static inline int64_t field_bigint(const PGresult *rows, int row, int column)
{
    return (int64_t)load_be64(PQgetvalue(rows, row, column));
}

static inline size_t array_length(const char *array)
{
    return load_be32(array + 12);
}

/* Of an array with no nulls. */
static inline const char *array_element(const char *array, size_t element_bytes, size_t index)
{
    return array + ARRAY_HEADER_BYTES + index * (ELEMENT_LENGTH_BYTES + element_bytes) + ELEMENT_LENGTH_BYTES;
}

static inline int16_t array_smallint_at(const char *array, size_t index)
{
    return (int16_t)load_be16(array_element(array, sizeof(int16_t), index));
}

/* One of the values that row_packed was given. */
static inline int64_t packed_at(const char *packed, size_t index)
{
    size_t size = (uint8_t)packed[0];
    const char *entry = packed + PACKED_HEADER_BYTES + index * size;
    if (size == 8)
        return (int64_t)load_le64(entry);
    return (int64_t)(load_le64(packed + 1) + (load_le32(entry) & ((UINT64_C(1) << 8 * size) - 1)));
}

/* As text_key() in sql/definitions/packing.sql. */
static inline uint32_t text_key(const void *text, size_t length)
{
    uint32_t hash = 2166136261U;
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ ((const uint8_t *)text)[i]) * 16777619U;
    return hash >> 1;
}
