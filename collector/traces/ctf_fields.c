#include "collector/traces/ctf_fields.h"

#include "base/json_text.h"

enum scope { PAYLOAD, SPECIFIC_CONTEXT, COMMON_CONTEXT, PACKET_CONTEXT, SCOPES };

struct member {
    const char *name;
    enum scope scope;
    uint64_t index;
    bt_field_class_type type;
};

/* Where the fields of one class of event are. */
struct ctf_shape {
    const bt_event_class *class;
    const char *name;
    ARRAY_OF(struct member) members;
    struct ctf_shape *next;
};

static const bt_field *scope_field(const bt_event *event, enum scope scope)
{
    switch (scope) {
    case PAYLOAD:
        return bt_event_borrow_payload_field_const(event);
    case SPECIFIC_CONTEXT:
        return bt_event_borrow_specific_context_field_const(event);
    case COMMON_CONTEXT:
        return bt_event_borrow_common_context_field_const(event);
    default:
        return bt_packet_borrow_context_field_const(bt_event_borrow_packet_const(event));
    }
}

static const char *member_name(const bt_field *structure, uint64_t index)
{
    return bt_field_class_structure_member_get_name(
        bt_field_class_structure_borrow_member_by_index_const(bt_field_borrow_class_const(structure), index));
}

static uint64_t member_count(const bt_field *structure)
{
    return structure ? bt_field_class_structure_get_member_count(bt_field_borrow_class_const(structure)) : 0;
}

static bool has_member(const struct ctf_shape *shape, const char *name)
{
    for (size_t i = 0; i < shape->members.count; i++) {
        if (strcmp(shape->members.items[i].name, name) == 0)
            return true;
    }
    return false;
}

static struct ctf_shape *shape_create(const bt_event *event, const bt_event_class *class)
{
    struct ctf_shape *shape = must_calloc(1, sizeof *shape);
    bt_event_class_get_ref(class);
    shape->class = class;
    shape->name = bt_event_class_get_name(class) ?: "";
    for (enum scope scope = 0; scope < SCOPES; scope++) {
        const bt_field *structure = scope_field(event, scope);
        for (uint64_t i = 0; i < member_count(structure); i++) {
            const char *name = member_name(structure, i);
            const bt_field *field = bt_field_structure_borrow_member_field_by_index_const(structure, i);
            if (!has_member(shape, name))
                *ARRAY_PUSH(shape->members) = (struct member){name, scope, i, bt_field_get_class_type(field)};
        }
    }
    return shape;
}

static const struct ctf_shape *shape_of(struct ctf_fields *fields, const bt_event *event)
{
    const bt_event_class *class = bt_event_borrow_class_const(event);
    struct ctf_shape **link = &fields->shapes[((uintptr_t) class >> 4) % COUNT_OF(fields->shapes)];
    while (*link && (*link)->class != class)
        link = &(*link)->next;
    if (!*link)
        *link = shape_create(event, class);
    return *link;
}

static bool is_a(bt_field_class_type type, bt_field_class_type general)
{
    return bt_field_class_type_is(type, general);
}

static const bt_field *chosen_option(const bt_field *field)
{
    while (is_a(bt_field_get_class_type(field), BT_FIELD_CLASS_TYPE_VARIANT))
        field = bt_field_variant_borrow_selected_option_field_const(field);
    return field;
}

static inline bool read_scalar(const bt_field *field, bt_field_class_type type, struct value *value)
{
    if (is_a(type, BT_FIELD_CLASS_TYPE_UNSIGNED_INTEGER))
        *value = value_unsigned(bt_field_integer_unsigned_get_value(field));
    else if (is_a(type, BT_FIELD_CLASS_TYPE_SIGNED_INTEGER))
        *value = (struct value){.kind = VALUE_SIGNED, .signed_number = bt_field_integer_signed_get_value(field)};
    else if (type == BT_FIELD_CLASS_TYPE_STRING)
        *value = value_text(bt_field_string_get_value(field), bt_field_string_get_length(field));
    else if (type == BT_FIELD_CLASS_TYPE_SINGLE_PRECISION_REAL)
        *value = (struct value){.kind = VALUE_REAL, .real = bt_field_real_single_precision_get_value(field)};
    else if (type == BT_FIELD_CLASS_TYPE_DOUBLE_PRECISION_REAL)
        *value = (struct value){.kind = VALUE_REAL, .real = bt_field_real_double_precision_get_value(field)};
    else
        return false;
    return true;
}

static void append_json_scalar(struct buffer *out, const struct value *value)
{
    char scratch[VALUE_SCRATCH_BYTES];
    size_t length;
    const char *text = value_spell(value, scratch, &length);
    if (value->kind == VALUE_TEXT)
        json_append_string(out, text, length);
    else if (value->kind == VALUE_REAL)
        json_append_real(out, value->real);
    else
        buffer_append(out, text, length);
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the types that libbabeltrace2 has already walked. */
static void append_json(struct buffer *out, const bt_field *field)
{
    field = chosen_option(field);
    bt_field_class_type type = bt_field_get_class_type(field);
    struct value value;
    if (read_scalar(field, type, &value)) {
        append_json_scalar(out, &value);
    } else if (is_a(type, BT_FIELD_CLASS_TYPE_ARRAY)) {
        buffer_append(out, "[", 1);
        for (uint64_t i = 0; i < bt_field_array_get_length(field); i++) {
            buffer_append(out, ",", i > 0);
            append_json(out, bt_field_array_borrow_element_field_by_index_const(field, i));
        }
        buffer_append(out, "]", 1);
    } else if (type == BT_FIELD_CLASS_TYPE_STRUCTURE) {
        buffer_append(out, "{", 1);
        for (uint64_t i = 0; i < member_count(field); i++) {
            buffer_append(out, ",", i > 0);
            json_append_string(out, member_name(field, i), strlen(member_name(field, i)));
            buffer_append(out, ":", 1);
            append_json(out, bt_field_structure_borrow_member_field_by_index_const(field, i));
        }
        buffer_append(out, "}", 1);
    } else {
        buffer_printf(out, "null");
    }
}

/* A nested field gets only its length here, because the buffer may yet move. */
static void read_compound(struct buffer *json, const bt_field *source, struct trace_field *field)
{
    source = chosen_option(source);
    if (read_scalar(source, bt_field_get_class_type(source), &field->value))
        return;
    size_t before = json->length;
    append_json(json, source);
    field->nested = true;
    field->value = value_text(NULL, json->length - before);
}

void ctf_fields_read(struct ctf_fields *fields, const bt_event *source, struct trace_event *event)
{
    const struct ctf_shape *shape = shape_of(fields, source);
    ARRAY_RESERVE(fields->fields, shape->members.count);
    fields->json.length = 0;
    const bt_field *structure = NULL;
    for (size_t i = 0; i < shape->members.count; i++) {
        const struct member *member = &shape->members.items[i];
        if (i == 0 || member->scope != member[-1].scope)
            structure = scope_field(source, member->scope);
        const bt_field *found = bt_field_structure_borrow_member_field_by_index_const(structure, member->index);
        struct trace_field *field = &fields->fields.items[i];
        field->name = member->name;
        field->nested = false;
        if (!read_scalar(found, member->type, &field->value))
            read_compound(&fields->json, found, field);
    }
    for (size_t i = 0, offset = 0; offset < fields->json.length; i++) {
        struct trace_field *field = &fields->fields.items[i];
        if (field->nested) {
            field->value.text.bytes = (const char *)fields->json.data + offset;
            offset += field->value.text.length;
        }
    }
    event->type = shape->name;
    event->fields = fields->fields.items;
    event->field_count = shape->members.count;
}

void ctf_fields_free(struct ctf_fields *fields)
{
    for (size_t i = 0; i < COUNT_OF(fields->shapes); i++) {
        while (fields->shapes[i]) {
            struct ctf_shape *shape = fields->shapes[i];
            fields->shapes[i] = shape->next;
            bt_event_class_put_ref(shape->class);
            free(shape->members.items);
            free(shape);
        }
    }
    free(fields->fields.items);
    buffer_free(&fields->json);
}
