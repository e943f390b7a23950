/* The type and the fields of a mark in the latest datagram. */
#include "collector/decode/tap_state.h"

enum { FIELD_LINK = FIELD_FIRST_FREE, FIELD_HOST, FIELD_PROCESS, FIELD_PID, FIELD_THREAD, FIELD_BUILD, FIELD_OWN };
static const char *const common_fields[FIELD_OWN] = {
    [FIELD_NUMERIC_ID] = "id", [FIELD_LINK] = "link",     [FIELD_HOST] = "host",   [FIELD_PROCESS] = "process",
    [FIELD_PID] = "pid",       [FIELD_THREAD] = "thread", [FIELD_BUILD] = "build",
};

/* Of a mark that is whole. */
static inline void read_value(const uint8_t *bytes, enum tap_field_type type, struct value *value)
{
    value->decimals = 0;
    if (type == TAP_FIELD_TEXT) {
        value->kind = VALUE_TEXT;
        value->text.bytes = (const char *)bytes + 1;
        value->text.length = *bytes;
    } else {
        value->kind = type == TAP_FIELD_I64 ? VALUE_SIGNED : type == TAP_FIELD_F64 ? VALUE_REAL : VALUE_UNSIGNED;
        value->number = load_le64(bytes);
    }
}

/* A mark's own fields, in turn. */
struct field_walk {
    const struct message *mark;
    const uint8_t *declaration;
    size_t at;
    unsigned left;
};

static struct field_walk walk_fields(const struct message *mark)
{
    const struct point *point = mark->context;
    return (struct field_walk){mark, first_declaration(point), mark_fields_at(mark->data, mark->length),
                               point->field_count};
}

static bool next_field(struct field_walk *walk, struct value *name, struct value *value)
{
    if (!walk->left--)
        return false;
    read_value(walk->declaration + 1, TAP_FIELD_TEXT, name);
    read_value(walk->mark->data + walk->at, *walk->declaration, value);
    walk->at = skip_value(walk->mark->data, walk->mark->length, walk->at, *walk->declaration == TAP_FIELD_TEXT);
    walk->declaration = next_declaration(walk->declaration);
    return true;
}

static int want_type(struct codec *codec, const char *name, struct error *err)
{
    struct tap_codec *tap = (struct tap_codec *)codec;
    for (size_t i = 0; i < tap->types.count; i++)
        if (strcmp(tap->types.items[i].text.bytes, name) == 0)
            return (int)i + 1;
    if (tap->types.count == MAX_WANTED_TYPES || strlen(name) > TAP_MAX_TEXT_BYTES)
        return error_set(err, "a stream's steps may name %d points, each of up to %d bytes", MAX_WANTED_TYPES,
                         TAP_MAX_TEXT_BYTES);
    *ARRAY_PUSH(tap->types) = value_text(must_strdup(name), strlen(name));
    return (int)tap->types.count;
}

/* Any name may be a field, since each program declares its own. */
static int want_field(struct codec *codec, const char *name, struct error *err __attribute__((unused)))
{
    struct tap_codec *tap = (struct tap_codec *)codec;
    for (int i = FIELD_NUMERIC_ID; i < FIELD_OWN; i++)
        if (strcmp(common_fields[i], name) == 0)
            return i;
    for (size_t i = 0; i < tap->own_fields.count; i++)
        if (strcmp(tap->own_fields.items[i].text.bytes, name) == 0)
            return FIELD_OWN + (int)i;
    *ARRAY_PUSH(tap->own_fields) = value_text(must_strdup(name), strlen(name));
    return FIELD_OWN + (int)tap->own_fields.count - 1;
}

static size_t section_of(const struct tap_codec *tap, const struct message *mark)
{
    size_t index = tap->sections.count - 1;
    while (tap->sections.items[index].start > mark->data)
        index--;
    return index;
}

static struct value sender_field(const struct tap_codec *tap, const struct message *message, int field)
{
    const size_t index = section_of(tap, message);
    const struct section *section = &tap->sections.items[index];
    switch (field) {
    case FIELD_HOST:
        return section->host;
    case FIELD_PROCESS:
        return section->process;
    case FIELD_PID:
        return value_unsigned(tap->reports.items[index].pid);
    case FIELD_THREAD:
        return section->thread;
    default:
        return section->build;
    }
}

static bool read_field(struct codec *codec, const struct message *message, int field, struct value *value)
{
    const struct tap_codec *tap = (struct tap_codec *)codec;
    if (field > FIELD_LINK && field < FIELD_OWN) {
        *value = sender_field(tap, message, field);
        return true;
    }
    uint8_t flags = message->data[TAP_RECORD_FLAGS_AT];
    if (field == FIELD_NUMERIC_ID) {
        read_value(message->data + MARK_ID_AT, flags & TAP_MARK_TEXT_ID ? TAP_FIELD_TEXT : TAP_FIELD_U64, value);
        return true;
    }
    if (field < FIELD_OWN) {
        bool has_link = field == FIELD_LINK && flags & TAP_MARK_HAS_LINK;
        if (has_link)
            read_value(message->data + mark_link_at(message->data, message->length),
                       flags & TAP_MARK_TEXT_LINK ? TAP_FIELD_TEXT : TAP_FIELD_U64, value);
        return has_link;
    }
    struct field_walk walk = walk_fields(message);
    for (struct value name; next_field(&walk, &name, value);)
        if (same_text(&name, &tap->own_fields.items[field - FIELD_OWN]))
            return true;
    return false;
}

static void read_column(struct codec *codec, const struct message *const *marks, size_t count, int field,
                        struct field_column *column)
{
    const struct tap_codec *tap = (struct tap_codec *)codec;
    if (field == FIELD_NUMERIC_ID) {
        for (size_t row = 0; row < count; row++)
            if (LIKELY(marks[row]->flags & MESSAGE_HAS_NUMERIC_ID))
                column_set(column, row, WORD_NUMBER, marks[row]->numeric_id);
            else
                codec_read_cell(codec, marks[row], field, column, row);
        return;
    }
    /* The marks of one section share their sender's fields, and those of one point lack the same own fields. */
    for (size_t row = 0; row < count;) {
        const struct message *first = marks[row];
        codec_read_cell(codec, first, field, column, row);
        const uint8_t kind = column->kinds[row];
        const uint64_t word = column->words[row++];
        if (field > FIELD_LINK && field < FIELD_OWN) {
            const size_t next = section_of(tap, first) + 1;
            const uint8_t *end =
                next < tap->sections.count ? tap->sections.items[next].start : first->unit->data + first->unit->length;
            for (; row < count && marks[row]->data < end && marks[row]->data >= first->data; row++)
                column_set(column, row, kind, word);
        } else if (field >= FIELD_OWN && kind == WORD_ABSENT) {
            for (; row < count && marks[row]->context == first->context; row++)
                column_set_absent(column, row);
        }
    }
}

/* A whole number is taken as UTC nanoseconds. */
static bool read_time_field(struct codec *codec, const struct message *message, int field,
                            int64_t near_ns __attribute__((unused)), int64_t *time_ns)
{
    struct value value;
    if (!read_field(codec, message, field, &value) || (value.kind != VALUE_UNSIGNED && value.kind != VALUE_SIGNED))
        return false;
    *time_ns = value.signed_number;
    return true;
}

static void terminate_name(char out[TYPE_NAME_BYTES], const void *bytes, size_t length)
{
    memcpy(out, bytes, length);
    out[length] = '\0';
}

static void type_name(struct codec *codec __attribute__((unused)), const struct message *message,
                      char name[TYPE_NAME_BYTES])
{
    const struct point *point = message->context;
    terminate_name(name, point->name + 1, point->name[0]);
}

static void each_field(struct codec *codec, const struct message *message, field_visitor *visit, void *context)
{
    struct value name, value;
    for (int field = FIELD_NUMERIC_ID; field < FIELD_OWN; field++)
        if (read_field(codec, message, field, &value))
            visit(context, common_fields[field], &value);
    for (struct field_walk walk = walk_fields(message); next_field(&walk, &name, &value);) {
        char terminated[TYPE_NAME_BYTES];
        terminate_name(terminated, name.text.bytes, name.text.length);
        visit(context, terminated, &value);
    }
}

void tap_fields_connect(struct codec *codec)
{
    codec->want_type = want_type;
    codec->want_field = want_field;
    codec->field = read_field;
    codec->column = read_column;
    codec->time_field = read_time_field;
    codec->type_name = type_name;
    codec->each_field = each_field;
}
