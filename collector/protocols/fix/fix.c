#include "collector/protocols/fix/fix.h"

#include <ctype.h>
#include <stdio.h>
#include <xxhash.h>

#include "base/bytes.h"
#include "base/clock.h"
#include "base/memory.h"
#include "collector/protocols/fix/fix_index.h"
#include "collector/protocols/fix/fix_sessions.h"
#include "collector/protocols/fix/fix_tags.h"
#include "collector/protocols/showing.h"

enum { MAX_BEGIN_BYTES = 16, MAX_LENGTH_DIGITS = 12, MAX_TYPE_BYTES = 8, TAG_CHECKSUM = 10 };
enum { FLOW_SESSION_KEY, FLOW_SESSION_INDEX };

struct fix_codec {
    struct codec codec;
    const uint8_t *indexed; /* the message that `index` describes */
    int type_slot, seq_slot, duplicate_slot, sender_slot, target_slot;
    bool may_be_secret[MAX_FIX_SLOTS];
    uint8_t code_of_letter[256];
    size_t type_count;
    char types[MAX_WANTED_TYPES + 1][MAX_TYPE_BYTES + 1];
    struct fix_index index;
    struct fix_sessions sessions;
};

/* Some vendors mix in messages with a BeginString of their own, a binary body and no trailer. */
static bool is_standard(const uint8_t *data)
{
    return memcmp(data + 2, "FIX", 3) == 0 && (data[5] == '.' || data[5] == 'T');
}

/* The length of `8=...|9=`. */
static int begin_length(const uint8_t *data, size_t length)
{
    if (LIKELY(length >= 12 && memcmp(data, "8=FIX.4.", 8) == 0 && memcmp(data + 9, "\0019=", 3) == 0))
        return data[8] >= '0' && data[8] <= '9' ? 12 : FRAME_INVALID;
    if (memcmp(data, "8=", length < 2 ? length : 2) != 0)
        return FRAME_INVALID;
    size_t at = 2;
    while (at < length && at < MAX_BEGIN_BYTES && (isalnum(data[at]) || data[at] == '.'))
        at++;
    if (at >= length)
        return FRAME_NEEDS_MORE;
    if (at == 2 || memcmp(data + at, "\0019=", length - at < 3 ? length - at : 3) != 0)
        return FRAME_INVALID;
    return length - at < 3 ? FRAME_NEEDS_MORE : (int)at + 3;
}

/* `8=...|9=n|` occurs nowhere else in FIX, so every frame is convincing. */
static int frame(struct codec *codec, const uint8_t *data, size_t length, bool searching)
{
    (void)codec, (void)searching;
    int begin = begin_length(data, length);
    if (begin <= 0)
        return begin;
    size_t at = begin, body = 0;
    for (; at < length && data[at] != FIX_DELIMITER; at++) {
        unsigned digit = data[at] - '0';
        if (digit > 9 || at - begin == MAX_LENGTH_DIGITS)
            return FRAME_INVALID;
        body = body * 10 + digit;
    }
    if (at == length)
        return FRAME_NEEDS_MORE;
    bool standard = is_standard(data);
    size_t whole = at + 1 + body + (standard ? FIX_TRAILER_BYTES : 0);
    if (!body || whole > MAX_UNIT_BYTES)
        return FRAME_INVALID;
    if (whole > length)
        return FRAME_NEEDS_MORE;
    if (standard && (memcmp(data + at + body, "\00110=", 4) != 0 || data[whole - 1] != FIX_DELIMITER))
        return FRAME_INVALID;
    return (int)whole;
}

static inline struct fix_field field_in(const struct fix_codec *fix, int slot)
{
    return fix_index_get(&fix->index, fix->indexed, slot);
}

static bool slot_is(const struct fix_codec *fix, int slot, uint8_t letter)
{
    struct fix_field found = field_in(fix, slot);
    return found.length == 1 && found.value[0] == letter;
}

static uint8_t type_code(const struct fix_codec *fix, const void *name, size_t length)
{
    for (size_t code = 1; code <= fix->type_count; code++)
        if (strlen(fix->types[code]) == length && memcmp(fix->types[code], name, length) == 0)
            return code;
    return 0;
}

static struct fix_session *session_of(struct fix_codec *fix, struct codec_flow *flow, struct message *message)
{
    if (flow && flow->words[FLOW_SESSION_KEY]) {
        struct fix_session *known = &fix->sessions.items[flow->words[FLOW_SESSION_INDEX] % MAX_FIX_SESSIONS];
        if (LIKELY(known->key == flow->words[FLOW_SESSION_KEY])) {
            known->last_used = fix->sessions.uses;
            return known;
        }
    }
    struct fix_field sender = field_in(fix, fix->sender_slot), target = field_in(fix, fix->target_slot);
    uint64_t seed = XXH3_64bits(sender.value, sender.length);
    uint64_t key = XXH3_64bits_withSeed(target.value, target.length, seed) | 1;
    bool evicted;
    struct fix_session *session = fix_sessions_find(&fix->sessions, key, &evicted);
    message->flags |= evicted ? MESSAGE_EVICTED_SESSION : 0;
    if (flow)
        *flow = (struct codec_flow){{[FLOW_SESSION_KEY] = key, [FLOW_SESSION_INDEX] = session - fix->sessions.items}};
    return session;
}

static void note_sequence(struct fix_codec *fix, struct codec_flow *flow, struct message *message)
{
    struct fix_field seq = field_in(fix, fix->seq_slot);
    if (!fix_read_number(seq.value, seq.length, &message->seq))
        return;
    message->flags |= MESSAGE_HAS_SEQ;
    if (UNLIKELY(slot_is(fix, fix->type_slot, '4'))) /* a gap fill borrows the number of what it stands in for */
        return;
    struct fix_session *session = session_of(fix, flow, message);
    if (LIKELY(session->range_count && session->ranges[0].end == message->seq)) {
        session->ranges[0].end++;
        return;
    }
    bool is_resend = slot_is(fix, fix->duplicate_slot, 'Y');
    if (!is_resend && (message->seq == 1 || slot_is(fix, fix->type_slot, 'A')))
        fix_session_forget_from(session, message->seq);
    bool may_be_forgotten = message->seq < session->forgotten_end;
    if (fix_session_note(session, message->seq) && is_resend)
        message->flags |= MESSAGE_RESENT;
    else if (is_resend && may_be_forgotten)
        message->flags |= MESSAGE_UNJUDGED_RESEND;
}

static void add_message(struct fix_codec *fix, struct unit *unit, const uint8_t *data, uint32_t length)
{
    struct message *message = &unit->messages[unit->count];
    *message = (struct message){.data = data, .unit = unit, .length = length};
    if (UNLIKELY(!is_standard(data))) {
        message->flags = MESSAGE_UNKNOWN_TYPE;
        unit->count++;
        return;
    }
    fix->indexed = data;
    uint64_t checksum, expected = fix_index_read(&fix->index, data, length);
    struct fix_field type = field_in(fix, fix->type_slot);
    if (UNLIKELY(!fix_read_number(data + length - 4, 3, &checksum) || checksum != expected)) {
        unit->malformed = MALFORMED_CHECKSUM;
    } else if (UNLIKELY(!type.length)) {
        unit->malformed = MALFORMED_HEADER;
    } else {
        message->type =
            LIKELY(type.length == 1) ? fix->code_of_letter[type.value[0]] : type_code(fix, type.value, type.length);
        note_sequence(fix, unit->flow, message);
        unit->count++;
    }
}

static void split(struct codec *codec, struct unit *unit)
{
    struct fix_codec *fix = (struct fix_codec *)codec;
    if (LIKELY(unit->flow)) {
        add_message(fix, unit, unit->data, unit->length);
        return;
    }
    for (uint32_t at = 0; at < unit->length && unit->count < MAX_UNIT_MESSAGES;) {
        int length = frame(codec, unit->data + at, unit->length - at, false);
        if (length <= 0) {
            unit->malformed = length == FRAME_INVALID ? MALFORMED_HEADER : MALFORMED_SHORT;
            return;
        }
        add_message(fix, unit, unit->data + at, length);
        at += length;
    }
}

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
    memcpy(fix->types[code], name, length + 1);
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
        return error_set(err, "at most %d FIX fields can be used on one stream", MAX_FIX_SLOTS - fix->target_slot - 1);
    fix->may_be_secret[slot] = fix_tag_is_secret(tag, true);
    return FIELD_FIRST_FREE + slot;
}

static void index_message(struct fix_codec *fix, const struct message *message)
{
    if (UNLIKELY(fix->indexed != message->data)) {
        fix->indexed = message->data;
        fix_index_read(&fix->index, message->data, message->length);
    }
}

static bool is_logon(const struct fix_codec *fix)
{
    struct fix_field type = field_in(fix, fix->type_slot);
    return slot_is(fix, fix->type_slot, 'A') || (type.length == 2 && memcmp(type.value, "BE", 2) == 0);
}

static bool field(struct codec *codec, const struct message *message, int code, struct value *value)
{
    struct fix_codec *fix = (struct fix_codec *)codec;
    if (code < FIELD_FIRST_FREE) {
        *value = value_unsigned(message->seq);
        return code == FIELD_SEQ && message->flags & MESSAGE_HAS_SEQ;
    }
    if (UNLIKELY(message->flags & MESSAGE_UNKNOWN_TYPE))
        return false;
    index_message(fix, message);
    int slot = code - FIELD_FIRST_FREE;
    struct fix_field found = field_in(fix, slot);
    if (UNLIKELY(found.tag == TAG_CHECKSUM))
        found = (struct fix_field){TAG_CHECKSUM, message->data + message->length - 4, 3};
    else if (!fix_index_has(&fix->index, slot))
        return false;
    value_set_text(value, found.value, found.length);
    if (UNLIKELY(fix->may_be_secret[slot]) && fix_tag_is_secret(found.tag, is_logon(fix)))
        *value = value_masked();
    return true;
}

/* YYYYMMDD-HH:MM:SS, and any fraction of a second. */
static bool read_timestamp(const uint8_t *text, size_t length, int64_t *time_ns)
{
    enum { WHOLE_BYTES = 17 };
    uint64_t date, hour, minute, second, fraction = 0;
    if (length < WHOLE_BYTES || text[8] != '-' || text[11] != ':' || text[14] != ':' ||
        !fix_read_number(text, 8, &date) || !fix_read_number(text + 9, 2, &hour) ||
        !fix_read_number(text + 12, 2, &minute) || !fix_read_number(text + 15, 2, &second))
        return false;
    if (length > WHOLE_BYTES) {
        size_t digits = length - WHOLE_BYTES - 1 < 9 ? length - WHOLE_BYTES - 1 : 9;
        if (text[WHOLE_BYTES] != '.' || !fix_read_number(text + WHOLE_BYTES + 1, digits, &fraction))
            return false;
        for (; digits < 9; digits++)
            fraction *= 10;
    }
    uint64_t year = date / 10000, month = date / 100 % 100, day = date % 100;
    if (year < 1970 || year > 2115 || month - 1 > 11 || day - 1 > 30 || hour > 23 || minute > 59 || second > 60)
        return false;
    year -= month < 3; /* years that start in March have their leap day last */
    uint64_t days = year * 365 + year / 4 - year / 100 + year / 400 + ((month + 9) % 12 * 153 + 2) / 5 + day - 719469;
    *time_ns = (int64_t)((((days * 24 + hour) * 60 + minute) * 60 + second) * NS_PER_S + fraction);
    return true;
}

static bool time_field(struct codec *codec, const struct message *message, int code, int64_t near_ns, int64_t *time_ns)
{
    (void)near_ns;
    struct value value;
    return field(codec, message, code, &value) && value.kind == VALUE_TEXT &&
           read_timestamp((const uint8_t *)value.text.bytes, value.text.length, time_ns);
}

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
    struct fix_codec *fix = (struct fix_codec *)codec;
    if (message->flags & MESSAGE_UNKNOWN_TYPE)
        return;
    index_message(fix, message);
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
        value = fix_tag_is_secret(found.tag, is_logon(fix)) ? value_masked() : value_text(found.value, found.length);
        field_shower_add(&shower, name ? name : number, &value);
    }
}

static void close_codec(struct codec *codec)
{
    free(codec);
}

struct codec *fix_codec_open(void)
{
    struct fix_codec *fix = must_calloc(1, sizeof *fix);
    fix->codec = (struct codec){.frame = frame, .split = split, CODEC_FUNCTIONS};
    fix_index_init(&fix->index, fix_scanner_pick());
    fix->type_slot = fix_index_want(&fix->index, TAG_MSG_TYPE);
    fix->seq_slot = fix_index_want(&fix->index, TAG_MSG_SEQ_NUM);
    fix->duplicate_slot = fix_index_want(&fix->index, TAG_POSS_DUP_FLAG);
    fix->sender_slot = fix_index_want(&fix->index, TAG_SENDER_COMP_ID);
    fix->target_slot = fix_index_want(&fix->index, TAG_TARGET_COMP_ID);
    return &fix->codec;
}
