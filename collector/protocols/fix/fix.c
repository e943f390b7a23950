#include "collector/protocols/fix/fix.h"

#include <stdio.h>
#include <xxhash.h>

#include "base/bytes.h"
#include "base/memory.h"
#include "collector/protocols/fix/fix_entries.h"
#include "collector/protocols/fix/fix_frame.h"
#include "collector/protocols/fix/fix_mask.h"
#include "collector/protocols/fix/fix_sessions.h"
#include "collector/protocols/fix/fix_tags.h"
#include "collector/protocols/showing.h"

enum { MAX_TYPE_BYTES = 8, RECENT_MESSAGES = 256, FIRST_EPHEMERAL_PORT = 32768 };

/* Entries take several times a message's bytes, so the ring keeps those of only so many. */
enum { MAX_GROUPED_BYTES = 2 * MAX_UNIT_BYTES };

/* The slots of `header_tags`. */
enum {
    SLOT_TYPE = FIX_FIRST_SLOT,
    SLOT_SEQ,
    SLOT_POSS_DUP,
    SLOT_SENDER,
    SLOT_TARGET,
    SLOT_FIRST_SUB_ID,
    SLOT_FIRST_FREE = SLOT_FIRST_SUB_ID + 4,
};

static const uint32_t header_tags[SLOT_FIRST_FREE - FIX_FIRST_SLOT] = {
    TAG_MSG_TYPE,      TAG_MSG_SEQ_NUM,   TAG_POSS_DUP_FLAG,      TAG_SENDER_COMP_ID,    TAG_TARGET_COMP_ID,
    TAG_SENDER_SUB_ID, TAG_TARGET_SUB_ID, TAG_SENDER_LOCATION_ID, TAG_TARGET_LOCATION_ID};

/* A message's `context`. By the time that it is read this may describe a later message, and is then made again. */
struct recent {
    struct fix_record record;
    struct fix_entries *entries; /* NULL until they are asked for */
};

struct fix_codec {
    struct codec codec;
    struct recent *recent; /* a ring of RECENT_MESSAGES; NULL until the first message */
    size_t split_count;
    size_t grouped_bytes; /* of the messages whose entries were found since all were last freed */
    struct fix_index index;
    struct fix_sessions sessions;
    bool is_plain[FIELD_FIRST_FREE + MAX_FIX_SLOTS]; /* by field code: its value is just what the index found */
    uint8_t code_of_letter[256];
    size_t type_count;
    char (*types)[MAX_TYPE_BYTES + 1]; /* by code, less one */
};

/* Records */

static void free_entries(struct fix_codec *fix)
{
    for (size_t i = 0; i < RECENT_MESSAGES; i++) {
        free(fix->recent[i].entries);
        fix->recent[i].entries = NULL;
    }
    fix->grouped_bytes = 0;
}

static void clear_recent(struct fix_codec *fix)
{
    if (!fix->recent)
        return;
    free(fix->recent[0].record.spans);
    free_entries(fix);
    memset(fix->recent, 0, RECENT_MESSAGES * sizeof *fix->recent);
}

/* Left until a message comes, since many of a config's codecs never see one. */
static __attribute__((noinline)) void prepare(struct fix_codec *fix)
{
    fix_index_prepare(&fix->index);
    if (!fix->recent)
        fix->recent = must_calloc(RECENT_MESSAGES, sizeof *fix->recent);
    size_t span_count = fix_index_span_count(&fix->index);
    struct fix_span *spans = must_realloc(NULL, RECENT_MESSAGES * span_count, sizeof *spans);
    for (size_t i = 0; i < RECENT_MESSAGES; i++)
        fix->recent[i].record.spans = spans + i * span_count;
}

static inline uint8_t index_into(struct fix_codec *fix, struct recent *recent, const uint8_t *data, size_t length)
{
    if (UNLIKELY(recent->entries)) {
        free(recent->entries);
        recent->entries = NULL;
    }
    return fix->index.read(&fix->index, data, length, &recent->record);
}

static struct recent *recent_of(struct fix_codec *fix, const struct message *message)
{
    struct recent *recent = (struct recent *)message->context;
    if (recent->record.data != message->data) {
        if (!fix->index.read)
            prepare(fix);
        index_into(fix, recent, message->data, message->length);
    }
    return recent;
}

static const struct fix_entries *entries_of(struct fix_codec *fix, struct recent *recent, const struct message *message)
{
    if (!recent->entries) {
        if (fix->grouped_bytes > MAX_GROUPED_BYTES)
            free_entries(fix);
        fix->grouped_bytes += message->length;
        recent->entries = fix_entries_create(&fix->index, message);
    }
    return recent->entries;
}

static bool slot_is(const struct fix_record *record, int slot, const char *text)
{
    struct fix_span span = record->spans[slot];
    return fix_span_length(span) == strlen(text) && memcmp(record->data + span.start, text, strlen(text)) == 0;
}

/* Sessions */

static uint64_t hash_slots(const struct fix_record *record, int first, int end, uint64_t hash)
{
    for (int slot = first; slot < end; slot++) {
        struct fix_span span = record->spans[slot];
        if (span.start)
            hash = XXH3_64bits_withSeed(record->data + span.start, fix_span_length(span), hash + slot);
    }
    return hash;
}

static inline uint64_t hash_sub_ids(const struct fix_record *record)
{
    return record->marks & FIX_MARK_SUB_ID ? hash_slots(record, SLOT_FIRST_SUB_ID, SLOT_FIRST_FREE, 0) : 0;
}

/* Two venues may use the same CompIDs. Of the ports only the server's survives a reconnect, if it can be told. */
static uint64_t hash_hosts(const struct unit *unit)
{
    const struct layers *layers = unit->layers;
    if (!layers)
        return 0;
    uint16_t port = layers->source_port < layers->destination_port ? layers->source_port : layers->destination_port;
    return XXH3_64bits_withSeed(layers->addresses, 2 * layers->address_bytes, port < FIRST_EPHEMERAL_PORT ? port : 0);
}

static __attribute__((noinline)) uint8_t judge_sequence(struct fix_codec *fix, const struct unit *unit,
                                                        const struct fix_record *record, uint64_t sub_ids, uint64_t seq)
{
    struct fix_heading heading = {hash_slots(record, SLOT_SENDER, SLOT_FIRST_SUB_ID, hash_hosts(unit)), sub_ids, seq,
                                  slot_is(record, SLOT_TYPE, "A"), slot_is(record, SLOT_POSS_DUP, "Y")};
    return fix_sessions_note(&fix->sessions, unit->flow, &heading);
}

/* Up to eight at once. A standard message has eight bytes before the end of any field but its first. */
static inline bool read_digits(const uint8_t *data, struct fix_span span, uint64_t *number)
{
    const uint64_t ones = UINT64_C(0x0101010101010101);
    size_t length = fix_span_length(span);
    if (UNLIKELY(length - 1 >= 8))
        return fix_read_number(data + span.start, length, number);
    uint64_t digits = (load_le64(data + span.end - 8) ^ ones * '0') & UINT64_MAX << (64 - 8 * length);
    if (UNLIKELY((digits | (digits + ones * 6)) & ones * 0xF0))
        return false;
    uint64_t pairs = digits * (10 << 8 | 1) >> 8 & UINT64_C(0x00FF00FF00FF00FF);
    uint64_t fours = pairs * (100 << 16 | 1) >> 16 & UINT64_C(0x0000FFFF0000FFFF);
    *number = fours * (UINT64_C(10000) << 32 | 1) >> 32;
    return true;
}

/* Splitting */

static uint8_t type_code(const struct fix_codec *fix, const void *name, size_t length)
{
    for (size_t code = 1; code <= fix->type_count; code++)
        if (strlen(fix->types[code - 1]) == length && memcmp(fix->types[code - 1], name, length) == 0)
            return code;
    return 0;
}

/* What a trailer ends with, by checksum. */
#define SUM_1(n) (('0' + (n) / 100) | ('0' + (n) / 10 % 10) << 8 | ('0' + (n) % 10) << 16 | FIX_DELIMITER << 24)
#define SUM_4(n) SUM_1(n), SUM_1((n) + 1), SUM_1((n) + 2), SUM_1((n) + 3)
#define SUM_16(n) SUM_4(n), SUM_4((n) + 4), SUM_4((n) + 8), SUM_4((n) + 12)
#define SUM_64(n) SUM_16(n), SUM_16((n) + 16), SUM_16((n) + 32), SUM_16((n) + 48)
static const uint32_t spelled_checksums[256] = {SUM_64(0), SUM_64(64), SUM_64(128), SUM_64(192)};

static inline __attribute__((always_inline)) void add_message(struct fix_codec *fix, struct unit *unit,
                                                              const uint8_t *data, uint32_t length)
{
    if (UNLIKELY(!fix->index.read))
        prepare(fix);
    struct recent *recent = &fix->recent[fix->split_count++ % RECENT_MESSAGES];
    struct message *message = &unit->messages[unit->count];
    *message = (struct message){.data = data, .context = recent, .unit = unit, .length = length};
    if (UNLIKELY(!fix_is_standard(data))) {
        recent->record.data = NULL;
        unit->message_flags |= message->flags = MESSAGE_UNKNOWN_TYPE;
        unit->count++;
        return;
    }
    if (UNLIKELY(spelled_checksums[index_into(fix, recent, data, length)] != load_le32(data + length - 4))) {
        unit->malformed = MALFORMED_CHECKSUM;
        return;
    }
    const struct fix_record *record = &recent->record;
    struct fix_span type = record->spans[SLOT_TYPE];
    bool is_gap_fill = false;
    if (LIKELY(fix_span_length(type) == 1)) {
        is_gap_fill = data[type.start] == '4';
        message->type = fix->code_of_letter[data[type.start]];
    } else if (fix_span_length(type)) {
        message->type = type_code(fix, data + type.start, fix_span_length(type));
    } else {
        unit->malformed = MALFORMED_HEADER;
        return;
    }
    unit->count++;
    if (UNLIKELY(!read_digits(data, record->spans[SLOT_SEQ], &message->seq)))
        return;
    message->flags = MESSAGE_HAS_SEQ;
    if (UNLIKELY(is_gap_fill)) /* it borrows the number of what it stands in for */
        return;
    uint64_t sub_ids = hash_sub_ids(record);
    if (UNLIKELY(!unit->flow || !fix_sessions_note_next(&fix->sessions, unit->flow, sub_ids, message->seq)))
        message->flags |= judge_sequence(fix, unit, record, sub_ids, message->seq);
    unit->message_flags |= message->flags & MESSAGE_FAULTS;
}

static __attribute__((noinline)) void split_datagram(struct fix_codec *fix, struct unit *unit)
{
    for (uint32_t at = 0; at < unit->length && unit->count < MAX_UNIT_MESSAGES;) {
        int length = fix_frame(&fix->codec, unit->data + at, unit->length - at, false);
        if (length <= 0) {
            unit->malformed = length == FRAME_INVALID ? MALFORMED_HEADER : MALFORMED_SHORT;
            return;
        }
        add_message(fix, unit, unit->data + at, length);
        at += length;
    }
}

static void split(struct codec *codec, struct unit *unit)
{
    if (LIKELY(unit->flow))
        add_message((struct fix_codec *)codec, unit, unit->data, unit->length);
    else
        split_datagram((struct fix_codec *)codec, unit);
}

/* Fields */

static int want_type(struct codec *codec, const char *name, struct error *err)
{
    struct fix_codec *fix = (struct fix_codec *)codec;
    size_t length = strlen(name);
    int code = type_code(fix, name, length);
    if (code)
        return code;
    if (!length || length > MAX_TYPE_BYTES || strchr(name, '='))
        return error_set(err, "'%.80s' is no FIX MsgType; give the value of tag 35, such as D, 8 or AE", name);
    if (fix->type_count == MAX_WANTED_TYPES)
        return error_set(err, "at most %d message types can be used on one stream", MAX_WANTED_TYPES);
    code = (int)++fix->type_count;
    fix->types = must_realloc(fix->types, code, sizeof *fix->types);
    memcpy(fix->types[code - 1], name, length + 1);
    if (length == 1)
        fix->code_of_letter[(uint8_t)name[0]] = code;
    return code;
}

static int want_field(struct codec *codec, const char *name, struct error *err)
{
    struct fix_codec *fix = (struct fix_codec *)codec;
    if (strcmp(name, "seq") == 0)
        return FIELD_SEQ;
    uint32_t tag = strcmp(name, "send_time") == 0 ? TAG_SENDING_TIME : fix_tag_find(name);
    if (!tag)
        return error_set(err, "FIX has no field '%.80s'; allowed: a name such as ClOrdID, a tag number, or seq", name);
    int slot = fix_index_want(&fix->index, tag);
    if (slot < 0)
        return error_set(err, "at most %d FIX fields can be used on one stream", MAX_FIX_SLOTS - SLOT_FIRST_FREE);
    if (!fix->index.read)
        clear_recent(fix);
    fix->is_plain[FIELD_FIRST_FREE + slot] = tag != TAG_CHECKSUM && !fix_tag_is_secret(tag, true);
    return FIELD_FIRST_FREE + slot;
}

static bool is_logon(const struct fix_record *record)
{
    return slot_is(record, SLOT_TYPE, "A") || slot_is(record, SLOT_TYPE, "BE");
}

static __attribute__((noinline)) bool read_any_field(struct fix_codec *fix, const struct message *message, int code,
                                                     struct value *value)
{
    if (code < FIELD_FIRST_FREE) {
        *value = value_unsigned(message->seq);
        return code == FIELD_SEQ && message->flags & MESSAGE_HAS_SEQ;
    }
    if (message->flags & MESSAGE_UNKNOWN_TYPE)
        return false;
    struct recent *recent = recent_of(fix, message);
    size_t slot = code - FIELD_FIRST_FREE;
    struct fix_span span = message->flags & MESSAGE_IS_ENTRY
                               ? fix_entries_get(entries_of(fix, recent, message), message->entry, slot)
                               : recent->record.spans[slot];
    if (fix->index.tags[slot] == TAG_CHECKSUM)
        span = (struct fix_span){message->length - 4, message->length - 1};
    value_set_text(value, message->data + span.start, fix_span_length(span));
    if (!fix->is_plain[code] && fix_tag_is_secret(fix->index.tags[slot], is_logon(&recent->record)))
        *value = value_masked();
    return span.start;
}

static inline bool is_indexed_whole(const struct message *message)
{
    return ((const struct fix_record *)message->context)->data == message->data && !(message->flags & MESSAGE_IS_ENTRY);
}

static bool field(struct codec *codec, const struct message *message, int code, struct value *value)
{
    struct fix_codec *fix = (struct fix_codec *)codec;
    const struct fix_record *record = message->context;
    if (UNLIKELY(!is_indexed_whole(message) || !fix->is_plain[code]))
        return read_any_field(fix, message, code, value);
    struct fix_span span = record->spans[(ptrdiff_t)code - FIELD_FIRST_FREE];
    value_set_text(value, message->data + span.start, fix_span_length(span));
    return span.start;
}

/* As column_set_text, but a word at a time where the value is short. The trailer makes eight bytes readable. */
static inline void set_cell(struct field_column *out, size_t row, const uint8_t *data, struct fix_span span)
{
    const uint64_t ones = UINT64_C(0x0101010101010101);
    size_t length = fix_span_length(span);
    uint8_t first = data[span.start];
    uint64_t word;
    if (length - 1 < 7 && first > '9') {
        uint64_t mask = (UINT64_C(1) << 8 * length) - 1;
        word = load_le64(data + span.start) & mask;
        if (LIKELY(!((word - ones) & ~word & ones << 7 & mask))) { /* no NUL */
            column_set(out, row, WORD_SHORT_TEXT, word);
            return;
        }
    } else if (first > '0' && span.end >= 8 && read_digits(data, span, &word)) {
        column_set(out, row, WORD_NUMBER, word);
        return;
    }
    column_set_text(out, row, data + span.start, length);
}

static void column(struct codec *codec, const struct message *const *messages, size_t count, int code,
                   struct field_column *out)
{
    const bool is_plain = ((struct fix_codec *)codec)->is_plain[code];
    const ptrdiff_t slot = code - FIELD_FIRST_FREE;
    for (size_t row = 0; row < count; row++) {
        const struct message *message = messages[row];
        const struct fix_record *record = message->context;
        if (UNLIKELY(!is_plain || !is_indexed_whole(message)))
            codec_read_cell(codec, message, code, out, row);
        else if (record->spans[slot].start)
            set_cell(out, row, message->data, record->spans[slot]);
        else
            column_set_absent(out, row);
    }
}

static bool time_field(struct codec *codec, const struct message *message, int code, int64_t near_ns, int64_t *time_ns)
{
    (void)near_ns;
    struct value value;
    return field(codec, message, code, &value) && value.kind == VALUE_TEXT &&
           fix_read_timestamp((const uint8_t *)value.text.bytes, value.text.length, time_ns);
}

static __attribute__((noinline)) size_t list_entries(struct fix_codec *fix, const struct message *message, size_t slot,
                                                     struct message *copies)
{
    if (message->flags & MESSAGE_UNKNOWN_TYPE)
        return 0;
    struct recent *recent = recent_of(fix, message);
    if (!(recent->record.marks & fix->index.entry_marks[slot]) || !recent->record.spans[slot].start)
        return 0;
    return fix_entries_list(entries_of(fix, recent, message), message, slot, copies);
}

static size_t entries(struct codec *codec, const struct message *message, int code, struct message *copies)
{
    struct fix_codec *fix = (struct fix_codec *)codec;
    const struct fix_record *record = message->context;
    int slot = code - FIELD_FIRST_FREE;
    if (slot < 0 || LIKELY(record->data == message->data && !(record->marks & fix->index.entry_marks[slot])))
        return 0;
    return list_entries(fix, message, slot, copies);
}

/* Showing */

/* A vendor's message is named by its BeginString, so that it is never taken for a standard one. */
static void type_name(struct codec *codec, const struct message *message, char name[TYPE_NAME_BYTES])
{
    (void)codec;
    struct fix_cursor cursor = {.at = message->data, .end = message->data + message->length};
    struct fix_field found = {0};
    bool is_vendors = message->flags & MESSAGE_UNKNOWN_TYPE;
    while (fix_cursor_next(&cursor, &found) && !is_vendors && found.tag != TAG_MSG_TYPE)
        continue;
    snprintf(name, TYPE_NAME_BYTES, "%s%.*s", is_vendors ? "8=" : "", (int)found.length, (const char *)found.value);
}

static void each_field(struct codec *codec, const struct message *message, field_visitor *visit, void *context)
{
    if (message->flags & MESSAGE_UNKNOWN_TYPE)
        return;
    bool in_logon = is_logon(&recent_of((struct fix_codec *)codec, message)->record);
    struct field_shower shower;
    field_shower_start(&shower, visit, context);
    struct value value = value_unsigned(message->seq);
    if (message->flags & MESSAGE_HAS_SEQ)
        visit(context, "seq", &value);
    struct fix_cursor cursor = {.at = message->data, .end = message->data + message->length};
    for (struct fix_field found; fix_cursor_next(&cursor, &found);) {
        char number[16];
        const char *name = fix_tag_name(found.tag);
        if (!name)
            snprintf(number, sizeof number, "%u", found.tag);
        value = fix_tag_is_secret(found.tag, in_logon) ? value_masked() : value_text(found.value, found.length);
        field_shower_add(&shower, name ? name : number, &value);
    }
}

static void carry(struct codec *codec, struct snapshot *snapshot)
{
    fix_sessions_carry(&((struct fix_codec *)codec)->sessions, snapshot);
}

static void close_codec(struct codec *codec)
{
    struct fix_codec *fix = (struct fix_codec *)codec;
    clear_recent(fix);
    fix_index_free(&fix->index);
    fix_sessions_free(&fix->sessions);
    free(fix->recent);
    free(fix->types);
    free(fix);
}

struct codec *fix_codec_open(void)
{
    struct fix_codec *fix = must_calloc(1, sizeof *fix);
    fix->codec = (struct codec){.frame = fix_frame,
                                .split = split,
                                .column = column,
                                .entries = entries,
                                .mask = fix_mask,
                                .carry = carry,
                                CODEC_FUNCTIONS,
                                .spans_connections = true};
    for (size_t i = 0; i < COUNT_OF(header_tags); i++)
        fix_index_want(&fix->index, header_tags[i]);
    return &fix->codec;
}
