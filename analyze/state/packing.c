#include "analyze/state/packing.h"

#include "base/bytes.h"

/* A field's tag holds its `enum value_kind`, this flag, and its decimals above them. */
enum { TAG_KIND = 3, TAG_NESTED = 4, TAG_DECIMALS_SHIFT = 3, MAX_DECIMALS = 19 };

static uint64_t zigzag(int64_t number)
{
    return (uint64_t)number << 1 ^ (uint64_t)(number >> 63);
}

static int64_t unzigzag(uint64_t number)
{
    return (int64_t)(number >> 1 ^ -(number & 1));
}

/* Where to write up to `most` more bytes. The caller then sets the length. */
static inline uint8_t *make_room(struct buffer *out, size_t most)
{
    if (UNLIKELY(out->length + most > out->capacity)) {
        buffer_extend(out, most);
        out->length -= most;
    }
    return out->data + out->length;
}

static uint8_t *pack_real(uint8_t *at, double real)
{
    uint64_t bits;
    memcpy(&bits, &real, sizeof bits);
    store_le64(at, bits);
    return at + sizeof bits;
}

static double unpack_real(struct unpacking *from)
{
    const uint8_t *bytes = unpack_bytes(from, sizeof(double));
    uint64_t bits = bytes ? load_le64(bytes) : 0;
    double real;
    memcpy(&real, &bits, sizeof real);
    return real;
}

void pack_value(struct buffer *out, const struct hopstitch_value *value)
{
    if (value->kind == HOPSTITCH_NONE)
        return;
    bool is_text = value->kind >= HOPSTITCH_TEXT;
    uint8_t *at = make_room(out, 1 + (is_text ? value->length : VARINT_BYTES));
    if (is_text) {
        *at++ = HOPSTITCH_TEXT;
        at = value->length ? mempcpy(at, value->text, value->length) : at;
    } else if (value->kind == HOPSTITCH_REAL) {
        *at++ = HOPSTITCH_REAL;
        at = pack_real(at, value->real);
    } else {
        *at++ = value->integer < 0 ? value->kind : HOPSTITCH_INTEGER;
        at = pack_varint(at, zigzag(value->integer));
    }
    out->length = at - out->data;
}

bool unpack_value(const uint8_t *bytes, size_t length, struct hopstitch_value *value)
{
    *value = hopstitch_none();
    if (!length)
        return true;
    struct unpacking from = {bytes + 1, bytes + length};
    if (*bytes == HOPSTITCH_TEXT)
        *value = (struct hopstitch_value){HOPSTITCH_TEXT, .text = (const char *)from.at, .length = length - 1};
    else if (*bytes == HOPSTITCH_REAL)
        *value = hopstitch_real(unpack_real(&from));
    else if (*bytes == HOPSTITCH_INTEGER || *bytes == HOPSTITCH_LARGE)
        *value = (struct hopstitch_value){*bytes, unzigzag(unpack_varint(&from))};
    return from.at && value->kind != HOPSTITCH_NONE;
}

void pack_field(struct buffer *out, const struct trace_field *field)
{
    const struct value *value = &field->value;
    size_t name_bytes = strlen(field->name) + 1, text_bytes = value->kind == VALUE_TEXT ? value->text.length : 0;
    uint8_t *at = mempcpy(make_room(out, name_bytes + 1 + VARINT_BYTES + text_bytes), field->name, name_bytes);
    *at++ = value->kind | (field->nested ? TAG_NESTED : 0) | value->decimals << TAG_DECIMALS_SHIFT;
    if (value->kind == VALUE_UNSIGNED)
        at = pack_varint(at, value->number);
    else if (value->kind == VALUE_SIGNED)
        at = pack_varint(at, zigzag(value->signed_number));
    else if (value->kind == VALUE_REAL)
        at = pack_real(at, value->real);
    else
        at = pack_varint(at, text_bytes);
    if (text_bytes)
        at = mempcpy(at, value->text.bytes, text_bytes);
    out->length = at - out->data;
}

void pack_event(struct buffer *out, const struct trace_event *event)
{
    buffer_append(out, event->type, strlen(event->type) + 1);
    for (size_t i = 0; i < event->field_count; i++)
        pack_field(out, &event->fields[i]);
}

static const char *unpack_name(struct unpacking *from)
{
    return (const char *)unpack_bytes(from, strnlen((const char *)from->at, from->end - from->at) + 1);
}

static void unpack_field(struct unpacking *from, struct trace_field *field)
{
    *field = (struct trace_field){.name = unpack_name(from)};
    const uint8_t *tag = unpack_bytes(from, 1);
    if (!tag || *tag >> TAG_DECIMALS_SHIFT > MAX_DECIMALS) {
        from->at = NULL;
        return;
    }
    struct value *value = &field->value;
    *value = (struct value){*tag & TAG_KIND, *tag >> TAG_DECIMALS_SHIFT};
    if (value->kind == VALUE_UNSIGNED) {
        value->number = unpack_varint(from);
    } else if (value->kind == VALUE_SIGNED) {
        value->signed_number = unzigzag(unpack_varint(from));
    } else if (value->kind == VALUE_REAL) {
        value->real = unpack_real(from);
    } else {
        value->text.length = unpack_varint(from);
        value->text.bytes = (const char *)unpack_bytes(from, value->text.length);
        field->nested = *tag & TAG_NESTED;
    }
}

bool unpack_event(const uint8_t *bytes, size_t length, struct field_list *room, struct trace_event *event)
{
    struct unpacking from = {bytes, bytes + length};
    event->type = unpack_name(&from);
    room->fields.count = 0;
    while (from.at && from.at < from.end)
        unpack_field(&from, ARRAY_PUSH(room->fields));
    event->fields = room->fields.items;
    event->field_count = room->fields.count;
    return from.at != NULL;
}
