/* Compiles an SBE schema into a layout. */
#include <errno.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/units.h"
#include "collector/protocols/sbe.h"
#include "collector/protocols/xml.h"

enum {
    MAX_BLOCK_BYTES = 65535,
    MAX_TYPE_DEPTH = 8,
    MAX_TYPE_USES = 200000,
    MAX_BLOCK_FIELDS = 1024,
    MAX_ARRAY_SHOWN = 32
};

struct compiler {
    const struct xml_element *schema;
    bool big_endian;
    int depth, type_uses; /* composites can refer to each other without end */
    struct error *err;
};

/* One use of a type: by a field, or by a member of a composite. */
struct use {
    const struct xml_element *element;
    const char *name;
    uint32_t offset, since_version;
    bool is_optional;
};

struct primitive {
    const char *name;
    enum field_form form;
    uint32_t size;
};

static const struct primitive *find_primitive(const char *name)
{
    static const struct primitive primitives[] = {
        {"char", FORM_TEXT, 1},       {"uint8", FORM_UNSIGNED, 1},  {"uint16", FORM_UNSIGNED, 2},
        {"uint32", FORM_UNSIGNED, 4}, {"uint64", FORM_UNSIGNED, 8}, {"int8", FORM_SIGNED, 1},
        {"int16", FORM_SIGNED, 2},    {"int32", FORM_SIGNED, 4},    {"int64", FORM_SIGNED, 8},
        {"float", FORM_REAL, 4},      {"double", FORM_REAL, 8},
    };
    for (size_t i = 0; i < COUNT_OF(primitives); i++)
        if (strcmp(primitives[i].name, name) == 0)
            return &primitives[i];
    return NULL;
}

static const struct xml_element *find_type(const struct compiler *compiler, const char *name)
{
    for (const struct xml_element *types = compiler->schema->first_child; types; types = types->next) {
        const struct xml_element *type = xml_is(types, "types") ? xml_child_named(types, name) : NULL;
        if (type)
            return type;
    }
    return NULL;
}

/* Leaves `number` as it is if the attribute is absent. */
static int read_number(struct compiler *compiler, const struct xml_element *element, const char *name, uint32_t *number)
{
    const char *text = xml_attribute(element, name, NULL);
    int64_t parsed;
    if (!text)
        return 0;
    if (!parse_integer(text, &parsed) || parsed < 0 || parsed > MAX_BLOCK_BYTES)
        return xml_error(element, compiler->err, "%s must be a number from 0 to %d, got '%.80s'", name, MAX_BLOCK_BYTES,
                         text);
    *number = parsed;
    return 0;
}

static bool has_presence(const struct xml_element *element, const char *presence)
{
    return strcmp(xml_attribute(element, "presence", ""), presence) == 0;
}

/* Pads the name with zeroes, so that names can be compared a word at a time. */
static void name_field(struct binary_field *field, const char *name)
{
    memset(field->name, 0, sizeof field->name);
    memcpy(field->name, name, strnlen(name, sizeof field->name - 1));
}

static struct binary_field start_field(const struct compiler *compiler, const struct use *use)
{
    struct binary_field field = {
        .offset = use->offset, .big_endian = compiler->big_endian, .since_version = use->since_version, .unit_ns = 1};
    name_field(&field, use->name);
    return field;
}

/* Types. Each of these adds the fields of one use, and returns the bytes that they take. */

static int add_constant(struct compiler *compiler, const struct use *use, const struct xml_element *source,
                        struct block *block)
{
    const char *reference = xml_attribute(source, "valueRef", NULL), *dot = reference ? strrchr(reference, '.') : NULL;
    if (dot) {
        char type_name[TYPE_NAME_BYTES];
        snprintf(type_name, sizeof type_name, "%.*s", (int)(dot - reference), reference);
        const struct xml_element *type = find_type(compiler, type_name),
                                 *value = type ? xml_child_named(type, dot + 1) : NULL;
        if (!value)
            return xml_error(source, compiler->err, "no enum has the value '%.80s'", reference);
        source = value;
    }
    struct binary_field field = start_field(compiler, use);
    field.form = FORM_CONSTANT;
    field.offset = 0;
    snprintf(field.constant, sizeof field.constant, "%s", xml_text(source));
    block_add_field(block, &field);
    return 0;
}

static int read_null(struct compiler *compiler, const struct xml_element *type, struct binary_field *field)
{
    uint64_t all_ones = UINT64_MAX >> (64 - 8 * field->size);
    const char *text = xml_attribute(type, "nullValue", NULL);
    field->null = field->form == FORM_SIGNED ? all_ones / 2 + 1 : all_ones;
    if (!text || field->form == FORM_REAL)
        return 0;
    char *end;
    errno = 0;
    field->null = strtoull(text, &end, strncmp(text, "0x", 2) ? 10 : 16) & all_ones;
    return *end || errno ? xml_error(type, compiler->err, "nullValue must be a number, got '%.80s'", text) : 0;
}

static void add_array(struct binary_field field, uint32_t length, const char *name, struct block *block)
{
    for (uint32_t i = 0; i < length && i < MAX_ARRAY_SHOWN; i++, field.offset += field.size) {
        snprintf(field.name, sizeof field.name, "%.50s.%u", name, i + 1);
        block_add_field(block, &field);
    }
}

/* `type` is the element with the type's attributes. */
static int add_primitive(struct compiler *compiler, const struct use *use, const struct xml_element *type,
                         const struct primitive *primitive, struct block *block)
{
    uint32_t length = 1;
    if (read_number(compiler, type, "length", &length))
        return -1;
    struct binary_field field = start_field(compiler, use);
    field.form = primitive->size == 1 && length != 1 ? FORM_TEXT : primitive->form;
    field.size = field.form == FORM_TEXT ? length : primitive->size;
    field.is_optional = use->is_optional || has_presence(type, "optional");
    if (field.form != FORM_TEXT && read_null(compiler, type, &field))
        return -1;
    const char *meaning = xml_attribute(use->element, "semanticType", xml_attribute(type, "semanticType", ""));
    if (field.size == 8 && field.form <= FORM_SIGNED &&
        (strcmp(meaning, "UTCTimestamp") == 0 || strcasestr(use->name, "time")))
        field.since = SINCE_1970;
    bool is_array = field.form != FORM_TEXT && length != 1;
    if (field.form == FORM_TEXT && primitive->form != FORM_TEXT)
        field.form = FORM_BYTES;
    if (name_suggests_secret(use->name))
        field.form = FORM_SECRET;
    if (is_array)
        add_array(field, length, use->name, block);
    else
        block_add_field(block, &field);
    return (int)(length * primitive->size);
}

static int add_type(struct compiler *compiler, const struct use *use, const struct xml_element *type,
                    struct block *block);

static int add_named_type(struct compiler *compiler, const struct use *use, const struct xml_element *user,
                          const char *attribute, struct block *block)
{
    const char *name = xml_attribute(user, attribute, "");
    const struct xml_element *type = find_type(compiler, name);
    if (type)
        return add_type(compiler, use, type, block);
    const struct primitive *primitive = find_primitive(name);
    if (!primitive)
        return xml_error(user, compiler->err, "%s '%.80s' is not defined", attribute, name);
    return add_primitive(compiler, use, user, primitive, block);
}

/* Moves `offset` to where the element says that it lies. */
static int place(struct compiler *compiler, const struct xml_element *element, uint32_t *offset)
{
    uint32_t least = *offset;
    if (read_number(compiler, element, "offset", offset))
        return -1;
    if (*offset < least)
        return xml_error(element, compiler->err, "offset %u overlaps the field before, which ends at %u", *offset,
                         least);
    if (*offset > MAX_BLOCK_BYTES)
        return xml_error(element, compiler->err, "lies past the %d bytes that a block may have", MAX_BLOCK_BYTES);
    return 0;
}

/* Members are named `use.member`, or `member` if the use has no name. */
static int add_members(struct compiler *compiler, const struct use *use, const struct xml_element *composite,
                       struct block *block)
{
    uint32_t offset = 0;
    for (const struct xml_element *member = composite->first_child; member; member = member->next) {
        if (place(compiler, member, &offset))
            return -1;
        char name[TYPE_NAME_BYTES];
        snprintf(name, sizeof name, "%.100s%s%.100s", use->name, *use->name ? "." : "",
                 xml_attribute(member, "name", ""));
        struct use inner = {member, name, use->offset + offset, use->since_version,
                            use->is_optional && member == composite->first_child};
        int size = add_type(compiler, &inner, member, block);
        if (size < 0)
            return -1;
        offset += size;
    }
    return (int)offset;
}

/* A decimal, or a time with its unit, reads as one number. */
static bool merge_pair(const struct block *members, struct binary_field *merged)
{
    if (members->field_count != 2)
        return false;
    const struct binary_field *mantissa = block_find_field(members, "mantissa"),
                              *exponent = block_find_field(members, "exponent");
    const struct binary_field *time = block_find_field(members, "time"), *unit = block_find_field(members, "unit");
    int64_t constant;
    if (mantissa && exponent && exponent->form == FORM_SIGNED && exponent->size == 1) {
        *merged = *mantissa;
        merged->has_exponent = true;
        merged->exponent_offset = exponent->offset;
        return true;
    }
    if (mantissa && exponent && parse_integer(exponent->constant, &constant) && constant <= 0 && constant >= -19) {
        *merged = *mantissa;
        merged->decimals = -constant;
        return true;
    }
    if (time && unit && parse_integer(unit->constant, &constant) && constant >= 0 && constant <= 9) {
        *merged = *time;
        for (; constant < 9; constant++)
            merged->unit_ns *= 10;
        return true;
    }
    return false;
}

static int add_composite(struct compiler *compiler, const struct use *use, const struct xml_element *composite,
                         struct block *block)
{
    struct use nameless = *use;
    nameless.name = "";
    struct block members = {0};
    int size = add_members(compiler, &nameless, composite, &members);
    struct binary_field merged;
    bool is_pair = size >= 0 && !name_suggests_secret(use->name) && merge_pair(&members, &merged);
    free(members.fields);
    if (!is_pair)
        return size < 0 ? -1 : add_members(compiler, use, composite, block);
    name_field(&merged, use->name);
    block_add_field(block, &merged);
    return size;
}

static int add_simple_type(struct compiler *compiler, const struct use *use, const struct xml_element *type,
                           struct block *block)
{
    const char *name = xml_attribute(type, "primitiveType", "");
    const struct primitive *primitive = find_primitive(name);
    if (!primitive)
        return xml_error(type, compiler->err,
                         "primitiveType must be char, int8 to int64, uint8 to uint64, float or double, got '%.80s'",
                         name);
    return has_presence(type, "constant") ? add_constant(compiler, use, type, block)
                                          : add_primitive(compiler, use, type, primitive, block);
}

static int add_type(struct compiler *compiler, const struct use *use, const struct xml_element *type,
                    struct block *block)
{
    if (compiler->depth == MAX_TYPE_DEPTH)
        return xml_error(type, compiler->err, "types refer to each other more than %d deep", MAX_TYPE_DEPTH);
    if (++compiler->type_uses > MAX_TYPE_USES || block->field_count >= MAX_BLOCK_FIELDS)
        return xml_error(use->element, compiler->err, "more than %d fields in a block, or %d in all", MAX_BLOCK_FIELDS,
                         MAX_TYPE_USES);
    int size;
    compiler->depth++;
    if (xml_is(type, "type"))
        size = add_simple_type(compiler, use, type, block);
    else if (xml_is(type, "composite"))
        size = add_composite(compiler, use, type, block);
    else if (xml_is(type, "ref"))
        size = add_named_type(compiler, use, type, "type", block);
    else if (xml_is(type, "enum") || xml_is(type, "set"))
        size = add_named_type(compiler, use, type, "encodingType", block);
    else
        size =
            xml_error(type, compiler->err, "<%.80s> is no type; allowed: type, composite, enum, set, ref", type->tag);
    compiler->depth--;
    return size;
}

/* Headers of messages, groups and data */

struct wanted_member {
    const char *name;
    struct binary_field *field;
    bool required;
};

/* Returns the composite's size. `members` ends with a NULL name. */
static int read_header(struct compiler *compiler, const struct xml_element *user, const char *type_name,
                       const struct wanted_member *members)
{
    const struct xml_element *type = find_type(compiler, type_name);
    if (!type || !xml_is(type, "composite"))
        return xml_error(user, compiler->err, "no composite is named '%.80s'", type_name);
    struct block block = {0};
    int size = add_members(compiler, &(struct use){.element = user, .name = ""}, type, &block);
    for (; size >= 0 && members->name; members++) {
        const struct binary_field *found = block_find_field(&block, members->name);
        if (found && found->form <= FORM_SIGNED)
            *members->field = *found;
        else if (members->required)
            size = xml_error(type, compiler->err, "needs a whole number named '%s'", members->name);
    }
    free(block.fields);
    return size;
}

static int compile_block(struct compiler *compiler, const struct xml_element *element, struct block *block);

static int add_part(struct compiler *compiler, const struct xml_element *element, struct block *block)
{
    block->parts = must_realloc(block->parts, block->part_count + 1, sizeof *block->parts);
    struct block_part *part = &block->parts[block->part_count++];
    const char *name = xml_attribute(element, "name", "");
    *part = (struct block_part){.is_group = xml_is(element, "group"), .is_secret = name_suggests_secret(name)};
    const struct wanted_member of_group[] = {
        {"blockLength", &part->entry_length, true}, {"numInGroup", &part->count, true}, {0}};
    const struct wanted_member of_data[] = {{"length", &part->count, true}, {0}};
    int size = part->is_group ? read_header(compiler, element,
                                            xml_attribute(element, "dimensionType", "groupSizeEncoding"), of_group)
                              : read_header(compiler, element, xml_attribute(element, "type", ""), of_data);
    if (size < 0 || read_number(compiler, element, "sinceVersion", &part->count.since_version))
        return -1;
    part->header_bytes = part->is_group ? (uint32_t)size : part->count.offset + part->count.size;
    name_field(&part->count, name);
    return part->is_group ? compile_block(compiler, element, &part->entry) : 0;
}

static int add_field(struct compiler *compiler, const struct xml_element *element, uint32_t *offset,
                     struct block *block)
{
    struct use use = {element, xml_attribute(element, "name", ""), .is_optional = has_presence(element, "optional")};
    if (read_number(compiler, element, "sinceVersion", &use.since_version))
        return -1;
    if (has_presence(element, "constant") && (xml_attribute(element, "valueRef", NULL) || *xml_text(element)))
        return add_constant(compiler, &use, element, block);
    if (place(compiler, element, offset))
        return -1;
    use.offset = *offset;
    int size = add_named_type(compiler, &use, element, "type", block);
    *offset += size;
    return size < 0 ? -1 : 0;
}

static int compile_block(struct compiler *compiler, const struct xml_element *element, struct block *block)
{
    uint32_t offset = 0;
    for (const struct xml_element *child = element->first_child; child; child = child->next) {
        bool is_field = xml_is(child, "field");
        if (!is_field && !xml_is(child, "group") && !xml_is(child, "data"))
            return xml_error(child, compiler->err, "<%.80s> cannot stand here; allowed: field, group, data",
                             child->tag);
        if (!*xml_attribute(child, "name", ""))
            return xml_error(child, compiler->err, "<%s> needs a name", child->tag);
        if (block->field_count + block->part_count >= MAX_BLOCK_FIELDS)
            return xml_error(child, compiler->err, "more than %d fields in a block", MAX_BLOCK_FIELDS);
        if (is_field ? add_field(compiler, child, &offset, block) : add_part(compiler, child, block))
            return -1;
    }
    return 0;
}

static int compile_message(struct compiler *compiler, const struct xml_element *element, struct layout *layout)
{
    uint32_t id = MESSAGE_KEYS;
    if (read_number(compiler, element, "id", &id))
        return -1;
    if (id == MESSAGE_KEYS || layout_find_message(layout, (int)id))
        return xml_error(element, compiler->err, "a message needs an id of its own");
    struct message_layout *message = layout_add_message(layout, id);
    message->length = layout->sbe.bytes;
    snprintf(message->name, sizeof message->name, "%s", xml_attribute(element, "name", ""));
    return compile_block(compiler, element, &message->body);
}

static int compile_messages(struct compiler *compiler, const struct xml_element *parent, struct layout *layout)
{
    for (const struct xml_element *child = parent->first_child; child; child = child->next)
        if ((xml_is(child, "message") && compile_message(compiler, child, layout)) ||
            (xml_is(child, "messages") && compile_messages(compiler, child, layout)))
            return -1;
    return 0;
}

/* A shipped framing has the template ID's place built in. A described one learns it here. */
static int adopt_header(struct compiler *compiler, struct layout *layout)
{
    const struct xml_element *schema = compiler->schema;
    struct sbe_header *header = &layout->sbe;
    struct framing *framing = &layout->framing;
    struct binary_field template = {0};
    const struct wanted_member members[] = {{"blockLength", &header->block_length, true},
                                            {"templateId", &template, true},
                                            {"schemaId", &header->schema, false},
                                            {"version", &header->version, false},
                                            {0}};
    int size = read_header(compiler, schema, xml_attribute(schema, "headerType", "messageHeader"), members);
    if (size < 0 || read_number(compiler, schema, "id", &header->schema_id))
        return -1;
    header->bytes = size;
    if (!xml_attribute(schema, "id", NULL))
        header->schema.size = 0;
    if (compiler->big_endian && strcmp(framing->name, "sofh") == 0) {
        framing->magic_value = 0x5BE0;
        framing->type_little_endian = false;
    }
    if (strcmp(framing->name, "described") == 0)
        framing->type_little_endian = !compiler->big_endian;
    if (framing->type.offset != template.offset || framing->type.size != template.size ||
        (framing->big_endian && !framing->type_little_endian) != compiler->big_endian)
        return xml_error(schema, compiler->err,
                         "its templateId, %u %s-endian bytes at %u, is not where the %s framing has its type",
                         template.size, compiler->big_endian ? "big" : "little", template.offset, framing->name);
    framing->carries_sbe = layout->has_schema = true;
    return 0;
}

static int compile_schema(struct compiler *compiler, struct layout *layout)
{
    const struct xml_element *schema = compiler->schema;
    if (!xml_is(schema, "messageSchema"))
        return xml_error(schema, compiler->err, "an SBE schema starts with <messageSchema>, not <%.80s>", schema->tag);
    for (const struct xml_element *child = schema->first_child; child; child = child->next)
        if (xml_is(child, "include"))
            return xml_error(child, compiler->err, "includes are not followed; join the files with xmllint --xinclude");
    const char *order = xml_attribute(schema, "byteOrder", "littleEndian");
    compiler->big_endian = strcmp(order, "bigEndian") == 0;
    if (!compiler->big_endian && strcmp(order, "littleEndian") != 0)
        return xml_error(schema, compiler->err, "byteOrder must be littleEndian or bigEndian, got '%.80s'", order);
    layout_remove_messages(layout);
    if (adopt_header(compiler, layout) || compile_messages(compiler, schema, layout))
        return -1;
    return layout->message_count ? 0 : xml_error(schema, compiler->err, "the schema has no message");
}

int sbe_schema_load(struct layout *layout, const char *path, struct error *err)
{
    struct xml_element *schema = xml_load(path, err);
    int result = schema ? compile_schema(&(struct compiler){.schema = schema, .err = err}, layout) : -1;
    xml_free(schema);
    return result;
}
