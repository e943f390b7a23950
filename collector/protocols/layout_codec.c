#include "collector/protocols/layout_codec.h"

#include <stdio.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/memory.h"
#include "collector/protocols/sbe.h"
#include "collector/protocols/showing.h"

enum { SECONDS_PER_DAY = 86400, LISTING_BYTES = 560 };

/* What an error message offers in place of a wrong name. */
static void add_to_listing(struct buffer *listing, const char *word)
{
    char item[TYPE_NAME_BYTES + 4];
    snprintf(item, sizeof item, " %s,", word);
    if (listing->length < LISTING_BYTES && !strstr(buffer_text(listing), item))
        buffer_printf(listing, "%s%s", item, listing->length + strlen(item) < LISTING_BYTES ? "" : " and more,");
}

static int refuse(const char *what, const char *name, struct buffer *listing, struct error *err)
{
    listing->length -= listing->length > 0;
    error_set(err, "this protocol has no %s '%.80s'; allowed:%s", what, name, buffer_text(listing));
    buffer_free(listing);
    return -1;
}

/* Types */

static int key_of_type(const struct layout *layout, const char *name)
{
    int key = framing_parse_type(&layout->framing, name);
    for (size_t i = 0; key < 0 && layout->has_schema && i < layout->message_count; i++)
        if (strcmp(layout->messages[i]->name, name) == 0)
            key = (int)layout->messages[i]->key;
    return key;
}

static int refuse_type(const struct layout *layout, const char *name, struct error *err)
{
    struct buffer listing = {0};
    for (size_t i = 0; i < layout->message_count; i++) {
        char spelled[TYPE_NAME_BYTES];
        framing_spell_type(&layout->framing, layout->messages[i]->key, spelled);
        add_to_listing(&listing, spelled);
    }
    if (layout->framing.carries_sbe && !layout->has_schema)
        add_to_listing(&listing, "any template ID");
    return refuse("message type", name, &listing, err);
}

static int want_type(struct codec *base, const char *name, struct error *err)
{
    struct layout_codec *codec = (struct layout_codec *)base;
    struct layout *layout = &codec->layout;
    int key = key_of_type(layout, name);
    if (key < 0)
        return refuse_type(layout, name, err);
    if (!layout_find_message(layout, key) && layout->framing.carries_sbe && !layout->has_schema) {
        struct message_layout *added = layout_add_message(layout, key);
        added->wanted = must_calloc(codec->field_count, sizeof(void *));
        memcpy(added->wanted, codec->unknown.wanted, codec->field_count * sizeof(void *));
    }
    struct message_layout *message = layout_find_message(layout, key);
    struct message_layout *clients =
        layout->framing.has_sides && key < 256 ? layout_find_message(layout, SIDE_CLIENT << 8 | key) : NULL;
    message = message ? message : clients;
    if (!message)
        return refuse_type(layout, name, err);
    if (!message->code && codec->type_count == MAX_WANTED_TYPES)
        return error_set(err, "at most %d message types can be used on one stream", MAX_WANTED_TYPES);
    if (!message->code)
        message->code = ++codec->type_count;
    if (clients)
        clients->code = message->code;
    return message->code;
}

/* Fields */

static const struct binary_field *find_deep(const struct block *block, const char *name)
{
    const struct binary_field *found = block_find_field(block, name);
    for (size_t i = 0; !found && i < block->part_count; i++)
        found = strcmp(block->parts[i].count.name, name) == 0 ? &block->parts[i].count
                                                              : find_deep(&block->parts[i].entry, name);
    return found;
}

bool layout_has_common_fields(const struct layout_codec *codec, const struct message_layout *message)
{
    const struct layout *layout = &codec->layout;
    bool of_session = layout->framing.has_sides && message->key >> 8 == SIDE_SESSION;
    return message != &codec->unknown && !of_session && !layout->has_schema;
}

static bool bind_field(struct layout_codec *codec, struct message_layout *message, size_t code)
{
    const char *name = codec->field_names[code];
    const struct binary_field *found = find_deep(&message->body, name);
    if (!found && layout_has_common_fields(codec, message))
        found = block_find_field(&codec->layout.common, name);
    message->wanted = must_realloc(message->wanted, code + 1, sizeof(void *));
    message->wanted[code] = found ? found : block_find_field(&codec->layout.packet, name);
    return message->wanted[code];
}

static void list_fields(struct buffer *listing, const struct block *block)
{
    for (size_t i = 0; i < block->field_count; i++)
        add_to_listing(listing, block->fields[i].name);
    for (size_t i = 0; i < block->part_count; i++)
        list_fields(listing, &block->parts[i].entry);
}

static bool has_seq(const struct layout *layout)
{
    return layout->framing.seq.size || layout->framing.has_sides;
}

/* Lists the fields of the types that have been asked for, if any have. */
static int refuse_field(const struct layout_codec *codec, const char *name, struct error *err)
{
    const struct layout *layout = &codec->layout;
    struct buffer listing = {0};
    if (has_seq(layout))
        add_to_listing(&listing, "seq");
    list_fields(&listing, &layout->packet);
    list_fields(&listing, &layout->common);
    for (size_t i = 0; i < layout->message_count; i++)
        if (layout->messages[i]->code || !codec->type_count)
            list_fields(&listing, &layout->messages[i]->body);
    if (layout->framing.carries_sbe && !layout->has_schema)
        buffer_printf(&listing, " or any field of the SBE schema, once the stream names its 'schema',");
    return refuse("field", name, &listing, err);
}

static bool bind_everywhere(struct layout_codec *codec, size_t code)
{
    bool found = bind_field(codec, &codec->unknown, code);
    for (size_t i = 0; i < codec->layout.message_count; i++)
        found |= bind_field(codec, codec->layout.messages[i], code);
    return found;
}

static int want_field(struct codec *base, const char *name, struct error *err)
{
    struct layout_codec *codec = (struct layout_codec *)base;
    if (strcmp(name, "seq") == 0 && has_seq(&codec->layout))
        return FIELD_SEQ;
    size_t code = FIELD_FIRST_FREE;
    while (code < codec->field_count && strcmp(codec->field_names[code], name) != 0)
        code++;
    if (code < codec->field_count)
        return (int)code;
    if (code == MAX_WANTED_FIELDS)
        return error_set(err, "at most %d fields can be used on one stream", MAX_WANTED_FIELDS - FIELD_FIRST_FREE);
    if (snprintf(codec->field_names[code], NAME_BYTES, "%s", name) >= NAME_BYTES || !bind_everywhere(codec, code))
        return refuse_field(codec, name, err);
    return (int)codec->field_count++;
}

static bool read_field(const struct layout_codec *codec, const struct message *message,
                       const struct binary_field *wanted, struct value *value)
{
    if (wanted->in_packet_header)
        return binary_field_read(wanted, message->unit->data, codec->layout.framing.header_bytes, value);
    if (codec->layout.has_schema)
        return sbe_read_field(&codec->layout, message, wanted, value);
    if (UNLIKELY(wanted->is_announced))
        return binary_field_read_announced(wanted, message->data, message->length, value);
    if (!binary_field_read(wanted, message->data, message->length, value))
        return false;
    if (LIKELY(wanted->since != SINCE_LAST_SECOND))
        return true;
    value->number = value->number * wanted->unit_ns + message->time_ns;
    return message->time_ns != TIME_NONE;
}

static bool field(struct codec *base, const struct message *message, int code, struct value *value)
{
    if (code == FIELD_SEQ) {
        *value = value_unsigned(message->seq);
        return message->flags & MESSAGE_HAS_SEQ;
    }
    const struct binary_field *wanted = ((const struct message_layout *)message->context)->wanted[code];
    return wanted && read_field((struct layout_codec *)base, message, wanted, value);
}

/* Takes the spaces off the end of a word's text. False if it is not a plain word: it has a NUL, or may be a number. */
static inline bool trim_short_text(uint64_t padded, text_word *word)
{
    const uint64_t ones = UINT64_C(0x0101010101010101), spaces = ones * ' ';
    if (UNLIKELY((padded - ones) & ~padded & ones << 7 || padded == spaces || (uint8_t)(padded - '0') <= 9))
        return false;
    *word = padded & UINT64_MAX >> (__builtin_clzll(padded ^ spaces) & 56);
    return LIKELY(*word < TEXT_WORD_LONG);
}

enum fixed_form { FIXED_BIG_ENDIAN, FIXED_LITTLE_ENDIAN, FIXED_LETTER, FIXED_TEXT };

/* Reads rows for as long as they have the first's layout, and `wanted` whole. Returns the first that it did not read.
 */
static inline __attribute__((always_inline)) size_t read_fixed(const struct message *const *messages, size_t row,
                                                               size_t count, const struct binary_field *wanted,
                                                               struct field_column *column, enum fixed_form form)
{
    const void *layout = messages[row]->context;
    const size_t size = wanted->size, end = wanted->offset + size;
    /* A whole word is loaded: the one that ends with the field, or else the message's first. */
    const size_t least = end < sizeof(uint64_t) ? sizeof(uint64_t) : end, at = least - sizeof(uint64_t);
    const unsigned shift = 8 * (form == FIXED_BIG_ENDIAN ? least - end : wanted->offset - at);
    const uint64_t mask = UINT64_MAX >> (64 - 8 * size), padding = UINT64_C(0x2020202020202020) & ~mask;
    for (; row < count; row++) {
        const struct message *message = messages[row];
        if (UNLIKELY(message->context != layout || message->length < least))
            break;
        const uint8_t *bytes = message->data + at;
        uint64_t word = form == FIXED_LETTER
                            ? message->data[end - 1]
                            : (form == FIXED_BIG_ENDIAN ? load_be64(bytes) : load_le64(bytes)) >> shift & mask;
        if (form == FIXED_TEXT && !trim_short_text(word | padding, &word))
            break;
        if (form == FIXED_LETTER && UNLIKELY(word <= '9'))
            break;
        column_set(column, row, form >= FIXED_LETTER ? WORD_SHORT_TEXT : WORD_NUMBER, word);
    }
    return row;
}

static enum word_kind fixed_kind(const struct layout *layout, const struct binary_field *wanted)
{
    if (!wanted || wanted->in_packet_header || wanted->size - 1 >= sizeof(uint64_t) || wanted->is_optional ||
        wanted->is_announced || layout->has_schema)
        return WORD_ABSENT;
    if (wanted->form == FORM_TEXT)
        return WORD_SHORT_TEXT;
    bool is_plain = !wanted->decimals && !wanted->has_exponent && wanted->since != SINCE_LAST_SECOND;
    return wanted->form == FORM_UNSIGNED && is_plain ? WORD_NUMBER : WORD_ABSENT;
}

static void read_column(struct codec *base, const struct message *const *messages, size_t count, int code,
                        struct field_column *column)
{
    if (code == FIELD_SEQ) {
        for (size_t row = 0; row < count; row++)
            if (LIKELY(messages[row]->flags & MESSAGE_HAS_SEQ))
                column_set(column, row, WORD_NUMBER, messages[row]->seq);
            else
                column_set_absent(column, row);
        return;
    }
    for (size_t row = 0, first = 0; row < count; first = row) {
        const struct binary_field *wanted = ((const struct message_layout *)messages[row]->context)->wanted[code];
        enum word_kind kind = fixed_kind(&((struct layout_codec *)base)->layout, wanted);
        if (kind == WORD_NUMBER && wanted->big_endian)
            row = read_fixed(messages, row, count, wanted, column, FIXED_BIG_ENDIAN);
        else if (kind == WORD_NUMBER)
            row = read_fixed(messages, row, count, wanted, column, FIXED_LITTLE_ENDIAN);
        else if (kind == WORD_SHORT_TEXT && wanted->size == 1)
            row = read_fixed(messages, row, count, wanted, column, FIXED_LETTER);
        else if (kind == WORD_SHORT_TEXT)
            row = read_fixed(messages, row, count, wanted, column, FIXED_TEXT);
        if (row == first) {
            codec_read_cell(base, messages[row], code, column, row);
            row++;
        }
    }
}

static size_t entries(struct codec *base, const struct message *message, int code, struct message *found)
{
    const struct binary_field *wanted = ((const struct message_layout *)message->context)->wanted[code];
    return wanted && !wanted->in_packet_header
               ? sbe_entries(&((struct layout_codec *)base)->layout, message, wanted, found)
               : 0;
}

static int64_t on_nearest_day(const struct zone *zone, int64_t since_midnight_ns, int64_t near_ns)
{
    const int64_t day_ns = SECONDS_PER_DAY * NS_PER_S;
    int64_t guess_ns = since_midnight_ns - zone_offset_s(zone, near_ns / NS_PER_S) * NS_PER_S;
    int64_t ahead_ns = ((guess_ns - near_ns) % day_ns + day_ns + day_ns / 2) % day_ns - day_ns / 2;
    return near_ns + ahead_ns;
}

static bool time_field(struct codec *base, const struct message *message, int code, int64_t near_ns, int64_t *time_ns)
{
    const struct binary_field *wanted = ((const struct message_layout *)message->context)->wanted[code];
    struct value value;
    if (!wanted || !wanted->since || !field(base, message, code, &value) || value.kind > VALUE_SIGNED)
        return false;
    int64_t unit_ns = wanted->since == SINCE_LAST_SECOND ? 1 : wanted->unit_ns;
    if (__builtin_mul_overflow(value.number, unit_ns, time_ns) || *time_ns >= TIME_LIMIT)
        return false;
    if (wanted->since == SINCE_1970)
        return *time_ns > 0;
    *time_ns = on_nearest_day(&((struct layout_codec *)base)->zone, *time_ns, near_ns);
    return true;
}

/* Showing */

static void type_name(struct codec *base, const struct message *message, char name[TYPE_NAME_BYTES])
{
    const struct layout *layout = &((struct layout_codec *)base)->layout;
    int key = framing_key_of(layout, message);
    name[0] = '\0';
    if (key >= 0)
        framing_spell_type(&layout->framing, key, name);
}

static bool show_sbe_field(void *shower, const struct binary_field *shown, const struct value *value)
{
    field_shower_add(shower, shown->name, value);
    return false;
}

/* Leaves out the fields that `own` has too. */
static void show_block(const struct layout_codec *codec, const struct message *message, const struct block *block,
                       struct field_shower *shower)
{
    const struct block *own = &((const struct message_layout *)message->context)->body;
    for (size_t i = 0; i < block->field_count; i++) {
        struct value value;
        if ((block == own || !block_find_field(own, block->fields[i].name)) &&
            read_field(codec, message, &block->fields[i], &value))
            field_shower_add(shower, block->fields[i].name, &value);
    }
}

static void each_field(struct codec *base, const struct message *message, field_visitor *visit, void *context)
{
    const struct layout_codec *codec = (struct layout_codec *)base;
    const struct message_layout *known = message->context;
    struct field_shower shower;
    field_shower_start(&shower, visit, context);
    struct value seq = value_unsigned(message->seq);
    if (message->flags & MESSAGE_HAS_SEQ)
        field_shower_add(&shower, "seq", &seq);
    show_block(codec, message, &codec->layout.packet, &shower);
    if (layout_has_common_fields(codec, known))
        show_block(codec, message, &codec->layout.common, &shower);
    if (codec->layout.has_schema)
        sbe_walk(&codec->layout, message, NULL, show_sbe_field, &shower);
    else
        show_block(codec, message, &known->body, &shower);
}

/* Opening */

static void close_codec(struct codec *base)
{
    struct layout_codec *codec = (struct layout_codec *)base;
    layout_free(&codec->layout);
    slot_table_free(&codec->line_slots);
    free(codec->lines);
    free(codec->masked_messages);
    free(codec->unknown.wanted);
    free(codec);
}

static int load(struct layout_codec *codec, const struct shipped_layout *base, const struct codec_settings *settings,
                struct error *err)
{
    struct layout *layout = &codec->layout;
    if (layout_load(layout, base, settings->layout, err))
        return codec_blame(settings, "layout", err);
    if (settings->schema && base && !settings->layout && !layout->framing.carries_sbe) {
        error_set(err, "%s takes no schema; only mdp3, ilink3, sbe and layouts of your own do", base->name);
        return codec_blame(settings, "schema", err);
    }
    if (settings->schema && sbe_schema_load(layout, settings->schema, err))
        return codec_blame(settings, "schema", err);
    const char *timezone = settings->timezone ? settings->timezone : layout->timezone;
    if (*timezone && zone_load(timezone, &codec->zone, err))
        return codec_blame(settings, settings->timezone ? "timezone" : "layout", err);
    return 0;
}

struct codec *layout_codec_open(const struct shipped_layout *base, const struct codec_settings *settings,
                                struct error *err)
{
    struct layout_codec *codec = must_calloc(1, sizeof *codec);
    struct layout *layout = &codec->layout;
    if (load(codec, base, settings, err)) {
        close_codec(&codec->codec);
        return NULL;
    }
    codec->codec = (struct codec){.frame = framing_runs_on_tcp(layout) ? framing_frame : NULL,
                                  .split = layout->framing.split,
                                  .number = layout->framing.split == framing_split_any ? framing_number_any
                                                                                       : layout->framing.number,
                                  .column = read_column,
                                  .entries = layout->has_schema ? entries : NULL,
                                  .mask = layout_may_have_secrets(layout) ? layout_mask : NULL,
                                  .carry = framing_carry,
                                  CODEC_FUNCTIONS};
    codec->field_count = FIELD_FIRST_FREE;
    codec->unknown.wanted = must_calloc(FIELD_FIRST_FREE, sizeof(void *));
    for (size_t i = 0; i < layout->message_count; i++)
        layout->messages[i]->wanted = must_calloc(FIELD_FIRST_FREE, sizeof(void *));
    return &codec->codec;
}
