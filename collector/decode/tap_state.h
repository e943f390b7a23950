/* What the tap codec's files share: tap_codec.c splits a datagram into marks, and tap_fields.c reads a mark. */
#pragma once

#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "collector/decode/tap_codec.h"
#include "tap/datagram.h"

enum {
    MARK_TIME_AT = TAP_RECORD_HEADER_BYTES + 4,
    MARK_ID_AT = MARK_TIME_AT + 8,
    SMALLEST_POINT_BYTES = TAP_RECORD_HEADER_BYTES + 6,
    MAX_POINTS = UINT16_MAX / SMALLEST_POINT_BYTES + 1,
    POINT_HINTS = 256,
    KNOWN_ORIGINS = 1024,
};

struct point {
    uint32_t number;
    uint8_t type, field_count;
    const uint8_t *name; /* a length byte and the name; the field count and the fields follow */
};

/* The records from one sender or thread record to the next. Its report has the same index. */
struct section {
    const uint8_t *start;
    struct value host, process, build, thread;
    int64_t offset_ns;
    struct known_origin *known; /* once it has an offset */
    uint64_t names_hash;        /* of the host, process and build */
};

struct known_origin {
    uint64_t hash;
    int64_t offset_ns;
    int64_t added_ns, until_ns; /* when it was added to the table, and for how long */
    uint16_t origin;
};

struct tap_codec {
    struct codec codec;
    const struct stream_list *streams;
    const struct stream_settings *stream;
    struct origin_table *origins;
    ARRAY_OF(struct value) types, own_fields;
    ARRAY_OF(struct section) sections;
    ARRAY_OF(struct tap_report) reports;
    int64_t now_ns; /* the event time that origins are added for */
    uint64_t sent;  /* as the latest datagram states it, or all ones */
    uint32_t bad_times, point_count;
    uint16_t point_hints[POINT_HINTS];
    struct known_origin known[KNOWN_ORIGINS];
    struct point points[MAX_POINTS];
};

/* Gives the codec its functions for types and fields. */
void tap_fields_connect(struct codec *codec);

static inline bool same_text(const struct value *a, const struct value *b)
{
    return a->text.length == b->text.length && memcmp(a->text.bytes, b->text.bytes, a->text.length) == 0;
}

/* A field's type and name. They were checked when the point was read. */
static inline const uint8_t *first_declaration(const struct point *point)
{
    return point->name + 1 + point->name[0] + 1;
}

static inline const uint8_t *next_declaration(const uint8_t *declaration)
{
    return declaration + 2 + declaration[1];
}

/* Where an ID, link or field that starts at `at` ends; beyond `length` if it does not fit. */
static inline size_t skip_value(const uint8_t *record, size_t length, size_t at, bool is_text)
{
    return at + (!is_text ? 8 : at < length ? 1 + record[at] : 1);
}

static inline size_t mark_link_at(const uint8_t *record, size_t length)
{
    return skip_value(record, length, MARK_ID_AT, record[TAP_RECORD_FLAGS_AT] & TAP_MARK_TEXT_ID);
}

static inline size_t mark_fields_at(const uint8_t *record, size_t length)
{
    uint8_t flags = record[TAP_RECORD_FLAGS_AT];
    size_t at = mark_link_at(record, length);
    return flags & TAP_MARK_HAS_LINK ? skip_value(record, length, at, flags & TAP_MARK_TEXT_LINK) : at;
}
