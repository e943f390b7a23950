/* Reads layout files. */
#include <stdio.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/units.h"
#include "collector/protocols/layout.h"

enum { LAYOUT_VERSION = 1, MAX_OFFSET = 65535, MAX_FIELDS = 1024, NOT_GIVEN = -1 };
enum { ORDER_LITTLE, ORDER_BIG };

static const char *const byte_orders[] = {"little", "big", NULL};

struct reader {
    struct layout *layout;
    bool big_endian;
    struct error *err;
};

/* Fields */

struct field_keys {
    int64_t at, decimals;
    const char *as;
    int since, unit, byte_order;
    const struct node *after_optional;
};

static int read_announcement(struct reader *reader, const struct node *sizes, struct binary_field *field)
{
    if (field->form == FORM_SECRET || field->since == SINCE_LAST_SECOND)
        return node_error(sizes, reader->err, "a secret, or a time since the last second, cannot be optional");
    if (sizes->count > MAX_ANNOUNCED_FIELDS)
        return node_error(sizes, reader->err, "must have at most %d entries", MAX_ANNOUNCED_FIELDS);
    field->is_announced = true;
    for (; field->flag < sizes->count; field->flag++) {
        const struct node *item = node_item(sizes, field->flag);
        int64_t size;
        if (item->kind != NODE_TEXT || !parse_integer(item->text, &size) || size < 0 || size > UINT8_MAX)
            return node_error(item, reader->err, "must be a size of 0 to %d bytes", UINT8_MAX);
        field->sizes_before[field->flag] = size;
    }
    return 0;
}

static int read_field(struct reader *reader, const struct node *node, struct binary_field *field)
{
    static const char *const bases[] = {"1970", "midnight", "last_second", NULL};
    static const char *const units[] = {"ns", "us", "ms", "s", NULL};
    static const int64_t units_ns[] = {1, NS_PER_US, NS_PER_MS, NS_PER_S};
    static const struct setting table[] = {
        {"at", SETTING_INTEGER, offsetof(struct field_keys, at), .required = true, .max = MAX_OFFSET},
        {"as", SETTING_TEXT, offsetof(struct field_keys, as), .required = true},
        {"decimals", SETTING_INTEGER, offsetof(struct field_keys, decimals), .max = 19},
        {"since", SETTING_CHOICE, offsetof(struct field_keys, since), .choices = bases},
        {"unit", SETTING_CHOICE, offsetof(struct field_keys, unit), .choices = units},
        {"byte_order", SETTING_CHOICE, offsetof(struct field_keys, byte_order), .choices = byte_orders},
        {"after_optional", SETTING_LIST, offsetof(struct field_keys, after_optional), .required = false},
        {0},
    };
    struct field_keys keys = {.since = NOT_GIVEN, .byte_order = reader->big_endian};
    if (settings_read(node, table, &keys, reader->err))
        return -1;
    *field = (struct binary_field){.offset = keys.at,
                                   .decimals = keys.decimals,
                                   .big_endian = keys.byte_order,
                                   .since = SINCE_1970 + keys.since,
                                   .unit_ns = units_ns[keys.unit]};
    if (!node->key[0] || snprintf(field->name, NAME_BYTES, "%s", node->key) >= NAME_BYTES)
        return node_error(node, reader->err, "a field's name must have 1 to %d characters", NAME_BYTES - 1);
    if (!binary_field_parse_form(keys.as, field))
        return node_error(node_get(node, "as"), reader->err,
                          "must be u8 to u64, i8 to i64, f32, f64, char, timespec, or text, digits or secret with a "
                          "length, such as text8; got '%.80s'",
                          keys.as);
    bool is_whole = field->form == FORM_UNSIGNED || field->form == FORM_SIGNED || field->form == FORM_DIGITS ||
                    field->form == FORM_SECONDS_NANOS;
    if ((field->since || field->decimals) && !is_whole)
        return node_error(node, reader->err, "only a whole number can have 'decimals' or 'since'");
    if (field->since == SINCE_LAST_SECOND && strcmp(reader->layout->framing.name, "pitch") != 0)
        return node_error(node, reader->err, "only the pitch framing announces seconds; allowed: 1970, midnight");
    if (name_suggests_secret(field->name))
        field->form = FORM_SECRET;
    return keys.after_optional ? read_announcement(reader, keys.after_optional, field) : 0;
}

/* `limit` is the length that the fields must lie within, or 0. */
static int read_fields(struct reader *reader, const struct node *map, struct block *block, size_t limit)
{
    for (size_t i = 0; map && i < map->count; i++) {
        const struct node *node = &map->items[i];
        struct binary_field field;
        if (read_field(reader, node, &field))
            return -1;
        if (field.is_announced && block == &reader->layout->packet)
            return node_error(node, reader->err, "a field of the packet header cannot be optional");
        if (limit && !field.is_announced && field.offset + field.size > limit)
            return node_error(node, reader->err, "ends at byte %u, past the length of %zu", field.offset + field.size,
                              limit);
        if (block->field_count == MAX_FIELDS)
            return node_error(node, reader->err, "a message can have at most %d fields", MAX_FIELDS);
        field.in_packet_header = block == &reader->layout->packet;
        block_add_field(block, &field);
    }
    return 0;
}

/* A framing of the user's own */

struct number_keys {
    int64_t at, plus;
    const char *as, *value;
};

static int read_number_keys(struct reader *reader, const struct node *node, struct number_keys *keys)
{
    bool is_length = strstr(node->key, "length"), is_magic = strcmp(node->key, "magic") == 0;
    struct setting table[4] = {
        {"at", SETTING_INTEGER, offsetof(struct number_keys, at), .required = true, .max = MAX_OFFSET},
        {"as", SETTING_TEXT, offsetof(struct number_keys, as), .required = true},
    };
    if (is_length)
        table[2] = (struct setting){"plus", SETTING_INTEGER, offsetof(struct number_keys, plus), .max = MAX_OFFSET};
    if (is_magic)
        table[2] = (struct setting){"value", SETTING_TEXT, offsetof(struct number_keys, value), .required = true};
    return settings_read(node, table, keys, reader->err);
}

static int read_header_number(struct reader *reader, const struct node *node, size_t most_bytes, size_t limit,
                              struct header_number *number)
{
    struct number_keys keys = {0};
    struct binary_field form;
    if (!node)
        return 0;
    if (read_number_keys(reader, node, &keys))
        return -1;
    bool may_be_text = most_bytes > 8 || strcmp(node->key, "type") == 0;
    if (!binary_field_parse_form(keys.as, &form) || form.size > most_bytes ||
        !(form.form == FORM_UNSIGNED || (form.form == FORM_TEXT && may_be_text)))
        return node_error(node, reader->err, "'as' must be an unsigned number%s of at most %zu bytes, got '%.80s'",
                          may_be_text ? " or text" : "", most_bytes, keys.as);
    if (limit && (size_t)keys.at + form.size > limit)
        return node_error(node, reader->err, "lies past the header's %zu bytes", limit);
    *number = (struct header_number){keys.at, form.size, (int32_t)keys.plus};
    if (keys.value) {
        char *end;
        uint64_t value = strtoull(keys.value, &end, strncasecmp(keys.value, "0x", 2) ? 10 : 16);
        if (*end || keys.value[0] == '-' || (form.size < 8 && value >> 8 * form.size))
            return node_error(node, reader->err, "'value' must be a number that fits %s, got '%.80s'", keys.as,
                              keys.value);
        reader->layout->framing.magic_value = value;
    }
    if (number == &reader->layout->framing.type)
        reader->layout->framing.type_style = form.form == FORM_TEXT && form.size == 1 ? TYPE_LETTER : TYPE_DECIMAL;
    return 0;
}

struct framing_keys {
    int64_t header, prefix;
    const struct node *magic, *packet_length, *count, *seq, *session, *message_length, *type;
    int seq_counts;
};

static int read_described_framing(struct reader *reader, const struct node *map)
{
    static const char *const counted[] = {"messages", "packets", NULL};
    static const struct setting table[] = {
        {"header", SETTING_INTEGER, offsetof(struct framing_keys, header), .max = MAX_OFFSET},
        {"magic", SETTING_MAP, offsetof(struct framing_keys, magic), .required = false},
        {"packet_length", SETTING_MAP, offsetof(struct framing_keys, packet_length), .required = false},
        {"count", SETTING_MAP, offsetof(struct framing_keys, count), .required = false},
        {"seq", SETTING_MAP, offsetof(struct framing_keys, seq), .required = false},
        {"seq_counts", SETTING_CHOICE, offsetof(struct framing_keys, seq_counts), .choices = counted},
        {"session", SETTING_MAP, offsetof(struct framing_keys, session), .required = false},
        {"message_length", SETTING_MAP, offsetof(struct framing_keys, message_length), .required = false},
        {"prefix", SETTING_INTEGER, offsetof(struct framing_keys, prefix), .max = MAX_OFFSET},
        {"type", SETTING_MAP, offsetof(struct framing_keys, type), .required = true},
        {0},
    };
    struct framing_keys keys = {0};
    if (settings_read(map, table, &keys, reader->err))
        return -1;
    if (!keys.header && (keys.packet_length || keys.count))
        return node_error(map, reader->err, "'packet_length' and 'count' need a 'header'");
    struct framing *framing = &reader->layout->framing;
    *framing = (struct framing){"described",
                                framing_split_any,
                                .big_endian = reader->big_endian,
                                .header_bytes = keys.header,
                                .prefix_bytes = keys.prefix,
                                .carries_sbe = false,
                                .numbering = keys.seq_counts ? NUMBERING_UNITS : NUMBERING_MESSAGES};
    bool failed = read_header_number(reader, keys.magic, 8, keys.header, &framing->magic) ||
                  read_header_number(reader, keys.packet_length, 4, keys.header, &framing->packet_length) ||
                  read_header_number(reader, keys.count, 4, keys.header, &framing->count) ||
                  read_header_number(reader, keys.seq, 8, keys.header, &framing->seq) ||
                  read_header_number(reader, keys.session, 16, keys.header, &framing->session) ||
                  read_header_number(reader, keys.message_length, 4, 0, &framing->message_length) ||
                  read_header_number(reader, keys.type, 2, 0, &framing->type);
    return failed ? -1 : 0;
}

static int read_framing(struct reader *reader, const struct node *node)
{
    if (node->kind != NODE_TEXT)
        return read_described_framing(reader, node);
    struct buffer names = {0};
    const struct framing *const *framing = framings;
    for (; *framing && strcasecmp((*framing)->name, node->text) != 0; framing++)
        buffer_printf(&names, "%s, ", (*framing)->name);
    if (*framing)
        reader->layout->framing = **framing;
    else
        node_error(node, reader->err, "must be %sor a map that describes one; got '%.80s'", buffer_text(&names),
                   node->text);
    buffer_free(&names);
    return *framing ? 0 : -1;
}

/* Messages */

struct message_keys {
    const char *type, *name, *like;
    int from;
    int64_t length;
    const struct node *fields;
};

static int copy_fields(struct reader *reader, const struct node *like, struct block *block)
{
    for (size_t i = 0; i < reader->layout->message_count; i++) {
        const struct message_layout *model = reader->layout->messages[i];
        if (strcmp(model->name, like->text) != 0)
            continue;
        for (size_t field = 0; field < model->body.field_count; field++)
            block_add_field(block, &model->body.fields[field]);
        return 0;
    }
    return node_error(like, reader->err, "no earlier message is named '%.80s'", like->text);
}

static int read_key(struct reader *reader, const struct node *map, const struct message_keys *keys)
{
    const struct framing *framing = &reader->layout->framing;
    int key = framing_parse_type(framing, keys->type);
    if (key < 0)
        return node_error(node_get(map, "type"), reader->err, "must be %s that fits %d bytes, got '%.80s'",
                          framing->type_style == TYPE_LETTER    ? "one character, or a number such as 0x41"
                          : framing->type_style == TYPE_DECIMAL ? "a number"
                                                                : "a number such as 0x21",
                          framing->type.size, keys->type);
    if (keys->from != NOT_GIVEN && !framing->has_sides)
        return node_error(node_get(map, "from"), reader->err, "only the soupbintcp framing has sides");
    return keys->from == SIDE_CLIENT && key >> 8 != SIDE_SESSION ? SIDE_CLIENT << 8 | key : key;
}

/* Returns the message's key. */
static int read_message(struct reader *reader, const struct node *map)
{
    static const char *const sides[] = {[SIDE_SERVER] = "server", [SIDE_CLIENT] = "client", NULL};
    static const struct setting table[] = {
        {"type", SETTING_TEXT, offsetof(struct message_keys, type), .required = true},
        {"name", SETTING_NAME, offsetof(struct message_keys, name), .required = false},
        {"from", SETTING_CHOICE, offsetof(struct message_keys, from), .choices = sides},
        {"length", SETTING_INTEGER, offsetof(struct message_keys, length), .min = 1, .max = MAX_OFFSET},
        {"like", SETTING_NAME, offsetof(struct message_keys, like), .required = false},
        {"fields", SETTING_MAP, offsetof(struct message_keys, fields), .required = false},
        {0},
    };
    struct message_keys keys = {.name = "", .from = NOT_GIVEN};
    int key = settings_read(map, table, &keys, reader->err) ? -1 : read_key(reader, map, &keys);
    if (key < 0)
        return -1;
    struct block body = {0};
    if (keys.like && copy_fields(reader, node_get(map, "like"), &body))
        return -1;
    if (keys.from != NOT_GIVEN) {
        struct binary_field from = {.form = FORM_CONSTANT, .name = "from"};
        snprintf(from.constant, sizeof from.constant, "%s", sides[keys.from]);
        block_add_field(&body, &from);
    }
    if (read_fields(reader, keys.fields, &body, keys.length)) {
        free(body.fields);
        return -1;
    }
    struct message_layout *message = layout_add_message(reader->layout, key);
    message->length = keys.length;
    message->body = body;
    snprintf(message->name, sizeof message->name, "%s", keys.name);
    return key;
}

static int read_messages(struct reader *reader, const struct node *list)
{
    int *line_of_key = must_calloc(MESSAGE_KEYS, sizeof *line_of_key), key = 0;
    for (size_t i = 0; key >= 0 && i < node_item_count(list); i++) {
        const struct node *map = node_item(list, i);
        key = read_message(reader, map);
        if (key >= 0 && line_of_key[key])
            key = node_error(node_get(map, "type"), reader->err, "already described on line %d", line_of_key[key]);
        else if (key >= 0)
            line_of_key[key] = map->line;
    }
    free(line_of_key);
    return key < 0 ? -1 : 0;
}

/* Files */

struct file_keys {
    int64_t version;
    const struct node *extends, *framing, *packet, *common, *messages;
    const struct node *orders; /* read by collector/orders/order_rules.c */
    const char *framing_name, *timezone;
    int byte_order;
};

static int read_shipped(struct reader *reader, const struct shipped_layout *shipped);

static int read_bases(struct reader *reader, const struct node *names)
{
    for (size_t i = 0; i < node_item_count(names); i++) {
        const struct node *name = node_item(names, i);
        const struct shipped_layout *base = shipped_layout_find(name->text);
        if (!base)
            return node_error(name, reader->err, "no shipped layout is named '%.80s'", name->text);
        if (read_shipped(reader, base))
            return -1;
    }
    return 0;
}

static int read_file(struct reader *reader, const struct node *root)
{
    const struct node *framing = node_get(root, "framing");
    bool described = framing && framing->kind == NODE_MAP;
    const struct setting table[] = {
        {"version", SETTING_INTEGER, offsetof(struct file_keys, version), .required = true},
        {"extends", SETTING_TEXTS, offsetof(struct file_keys, extends), .required = false},
        {"framing", described ? SETTING_MAP : SETTING_TEXT,
         described ? offsetof(struct file_keys, framing) : offsetof(struct file_keys, framing_name), .required = false},
        {"byte_order", SETTING_CHOICE, offsetof(struct file_keys, byte_order), .choices = byte_orders},
        {"timezone", SETTING_TEXT, offsetof(struct file_keys, timezone), .required = false},
        {"packet", SETTING_MAP, offsetof(struct file_keys, packet), .required = false},
        {"common", SETTING_MAP, offsetof(struct file_keys, common), .required = false},
        {"messages", SETTING_LIST, offsetof(struct file_keys, messages), .required = false},
        {"orders", SETTING_MAP, offsetof(struct file_keys, orders), .required = false},
        {0},
    };
    struct layout *layout = reader->layout;
    struct file_keys keys = {.byte_order = NOT_GIVEN};
    if (settings_read(root, table, &keys, reader->err))
        return -1;
    if (keys.version != LAYOUT_VERSION)
        return node_error(node_get(root, "version"), reader->err, "this release reads version %d", LAYOUT_VERSION);
    if (read_bases(reader, keys.extends))
        return -1;
    if (described && keys.byte_order == NOT_GIVEN)
        return node_error(framing, reader->err, "a framing of your own needs the key 'byte_order': little or big");
    if (keys.byte_order != NOT_GIVEN)
        reader->big_endian = keys.byte_order == ORDER_BIG;
    if (framing && read_framing(reader, framing))
        return -1;
    if (!layout->framing.split)
        return node_error(root, reader->err, "the key 'framing' or 'extends' is required");
    if (framing && keys.byte_order == NOT_GIVEN)
        reader->big_endian = layout->framing.big_endian && !layout->framing.type_little_endian;
    if (keys.timezone)
        snprintf(layout->timezone, sizeof layout->timezone, "%s", keys.timezone);
    if (framing) /* those of another framing's header */
        layout->packet.field_count = 0;
    if (keys.packet && !layout->framing.header_bytes)
        return node_error(keys.packet, reader->err, "this framing has no packet header");
    bool failed = read_fields(reader, keys.packet, &layout->packet, layout->framing.header_bytes) ||
                  read_fields(reader, keys.common, &layout->common, 0) || read_messages(reader, keys.messages);
    return failed ? -1 : 0;
}

static int read_and_free(struct reader *reader, struct node *root)
{
    int result = root ? read_file(reader, root) : -1;
    document_free(root);
    return result;
}

static int read_shipped(struct reader *reader, const struct shipped_layout *shipped)
{
    return read_and_free(reader, document_parse(shipped->name, shipped->text, strlen(shipped->text), reader->err));
}

int layout_load(struct layout *layout, const struct shipped_layout *base, const char *path, struct error *err)
{
    struct reader reader = {.layout = layout, .err = err};
    layout->by_key = must_calloc(layout->key_count = BYTE_KEYS, sizeof(void *));
    if (base && read_shipped(&reader, base))
        return -1;
    return path ? read_and_free(&reader, document_load(path, err)) : 0;
}
