#include "collector/protocols/framing.h"

#include <stdio.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "collector/protocols/layout_codec.h"

/* Each shipped framing gets its own copy of the general code, with its numbers folded in. */
#define FOLDED static inline __attribute__((always_inline))

enum { SOUP_HEADER_BYTES = 3, MAX_APPENDED_BYTES = 512 };

static const struct framing moldudp64, iextp, mdp3, xdp, pitch;

FOLDED uint64_t number_at(const struct framing *framing, struct header_number number, const uint8_t *data)
{
    if (number.size > 8)
        return load_le64(data + number.offset) * UINT64_C(0x9E3779B97F4A7C15) ^
               load_le64(data + number.offset + number.size - 8);
    return load_number(data + number.offset, number.size, framing->big_endian);
}

FOLDED size_t end_of(struct header_number number)
{
    return number.offset + number.size;
}

FOLDED size_t length_at(const struct framing *framing, struct header_number length, const uint8_t *data)
{
    return number_at(framing, length, data) + length.plus;
}

FOLDED bool magic_differs(const struct framing *framing, const uint8_t *data, size_t length)
{
    return framing->magic.size && end_of(framing->magic) <= length &&
           number_at(framing, framing->magic, data) != framing->magic_value;
}

/* `data` is where the layout's offsets start. */
FOLDED int key_at(const struct framing *framing, const uint8_t *data, size_t length)
{
    if (UNLIKELY(end_of(framing->type) > length))
        return -1;
    return (int)load_number(data + framing->type.offset, framing->type.size,
                            framing->big_endian && !framing->type_little_endian);
}

FOLDED void describe(struct layout_codec *codec, struct unit *unit, struct message *message, int key)
{
    const struct message_layout *known = layout_find_message(&codec->layout, key);
    if (UNLIKELY(!known)) {
        known = &codec->unknown;
        message->flags |= codec->layout.framing.carries_sbe && !codec->layout.has_schema ? 0 : MESSAGE_UNKNOWN_TYPE;
        unit->message_flags |= message->flags & MESSAGE_FAULTS;
    }
    if (UNLIKELY(message->length < known->length))
        unit->malformed = MALFORMED_SHORT;
    message->context = known;
    message->type = known->code;
}

/* The length of the message at `data`, with its prefix; 0 if that cannot be told from `left` bytes. */
FOLDED size_t message_bytes(const struct layout *layout, const struct framing *framing, const uint8_t *data,
                            size_t left)
{
    if (framing->message_length.size)
        return end_of(framing->message_length) <= left ? length_at(framing, framing->message_length, data) : 0;
    size_t prefix = framing->prefix_bytes;
    int key = prefix <= left ? key_at(framing, data + prefix, left - prefix) : -1;
    if (key < 0)
        return 0;
    const struct message_layout *known = layout_find_message(layout, key);
    return known && known->length ? prefix + known->length : left;
}

FOLDED size_t least_message_bytes(const struct framing *framing)
{
    size_t length_end = end_of(framing->message_length);
    return length_end > framing->prefix_bytes ? length_end : framing->prefix_bytes;
}

FOLDED void split_messages(struct layout_codec *codec, const struct framing *framing, struct unit *unit,
                           const uint8_t *end, size_t expected, uint8_t flags)
{
    const uint8_t *at = unit->data + framing->header_bytes;
    struct message *message = unit->messages, *last = message + expected;
    uint64_t seq = unit->first;
    const struct message_layout *const *by_key = (const struct message_layout *const *)codec->layout.by_key;
    const uint32_t key_count = framing->type.size == 1 ? BYTE_KEYS : codec->layout.key_count;
    for (; message < last && at < end; message++) {
        size_t left = end - at, whole = message_bytes(&codec->layout, framing, at, left);
        if (UNLIKELY(whole - 1 >= left || whole < least_message_bytes(framing))) {
            unit->malformed = whole > left || left < least_message_bytes(framing) ? MALFORMED_SHORT : MALFORMED_LENGTH;
            break;
        }
        size_t length = whole - framing->prefix_bytes;
        message->data = at + framing->prefix_bytes;
        message->unit = unit;
        message->length = length;
        message->seq = seq;
        message->flags = flags;
        int key = key_at(framing, at + framing->prefix_bytes, length);
        const struct message_layout *known = LIKELY((uint32_t)key < key_count) ? by_key[key] : NULL;
        if (LIKELY(known && length >= known->length)) {
            message->context = known;
            message->type = known->code;
        } else {
            describe(codec, unit, message, key);
        }
        seq += framing->numbering == NUMBERING_MESSAGES;
        at += whole;
    }
    unit->count = message - unit->messages;
    if (framing->count.size && UNLIKELY(message < last || at < end) && !unit->malformed)
        unit->malformed = message < last ? MALFORMED_SHORT : MALFORMED_LENGTH;
}

FOLDED void split_packet(struct codec *base, const struct framing *framing, struct unit *unit)
{
    struct layout_codec *codec = (struct layout_codec *)base;
    const uint8_t *data = unit->data;
    size_t length = unit->length;
    if (UNLIKELY(length < framing->header_bytes || length < end_of(framing->seq) ||
                 length < end_of(framing->session))) {
        unit->malformed = MALFORMED_SHORT;
        return;
    }
    if (UNLIKELY(magic_differs(framing, data, length))) {
        unit->malformed = MALFORMED_HEADER;
        return;
    }
    if (framing->packet_length.size) {
        size_t declared = length_at(framing, framing->packet_length, data);
        if (UNLIKELY(declared < framing->header_bytes)) {
            unit->malformed = MALFORMED_LENGTH;
            return;
        }
        if (UNLIKELY(declared > length))
            unit->malformed = MALFORMED_SHORT;
        else
            length = declared;
    }
    size_t expected = framing->count.size ? number_at(framing, framing->count, data) : MAX_UNIT_MESSAGES;
    if (framing == &moldudp64 && UNLIKELY(expected == UINT16_MAX)) /* the end of the session */
        expected = 0;
    unit->first = number_at(framing, framing->seq, data);
    unit->session = number_at(framing, framing->session, data);
    bool sequenced = framing->seq.size && (unit->first || !framing->zero_unsequenced);
    split_messages(codec, framing, unit, data + length, expected < MAX_UNIT_MESSAGES ? expected : MAX_UNIT_MESSAGES,
                   sequenced ? MESSAGE_HAS_SEQ : 0);
    /* A number from a packet that makes no sense would show up as a huge gap. */
    if (sequenced && !unit->flow && LIKELY(unit->count || !unit->malformed))
        unit->numbering = framing->numbering;
}

FOLDED bool is_of_schema(const struct layout *layout, const uint8_t *data, size_t length)
{
    const struct sbe_header *header = &layout->sbe;
    return !layout->has_schema || !header->schema.size ||
           (length >= header->bytes && binary_field_number(&header->schema, data) == header->schema_id);
}

FOLDED bool read_number(const struct framing *framing, const uint8_t *data, size_t length, struct unit_number *number)
{
    if (UNLIKELY(!framing->seq.size || length < framing->header_bytes || length < end_of(framing->seq) ||
                 length < end_of(framing->session) || magic_differs(framing, data, length)))
        return false;
    number->session = number_at(framing, framing->session, data);
    number->first = number_at(framing, framing->seq, data);
    return framing->numbering != NUMBERING_NONE && (number->first || !framing->zero_unsequenced);
}

/* The framings */

#define DEFINE_NUMBER(framing)                                                                                    \
    static bool number_##framing(struct codec *codec __attribute__((unused)), const uint8_t *data, size_t length, \
                                 struct unit_number *number)                                                      \
    {                                                                                                             \
        return read_number(&(framing), data, length, number);                                                     \
    }

DEFINE_NUMBER(moldudp64)
DEFINE_NUMBER(iextp)
DEFINE_NUMBER(xdp)
DEFINE_NUMBER(mdp3)

bool framing_number_any(struct codec *codec, const uint8_t *data, size_t length, struct unit_number *number)
{
    return read_number(&((struct layout_codec *)codec)->layout.framing, data, length, number);
}

static void split_moldudp64(struct codec *codec, struct unit *unit)
{
    split_packet(codec, &moldudp64, unit);
}

static void split_iextp(struct codec *codec, struct unit *unit)
{
    split_packet(codec, &iextp, unit);
}

static void split_xdp(struct codec *codec, struct unit *unit)
{
    split_packet(codec, &xdp, unit);
}

static void disown_other_schemas(struct layout_codec *codec, struct unit *unit)
{
    for (struct message *message = unit->messages; message < unit->messages + unit->count; message++) {
        if (LIKELY(is_of_schema(&codec->layout, message->data, message->length)))
            continue;
        message->context = &codec->unknown;
        message->type = 0;
        message->flags |= MESSAGE_UNKNOWN_TYPE;
        unit->message_flags |= MESSAGE_UNKNOWN_TYPE;
    }
}

static void split_mdp3(struct codec *codec, struct unit *unit)
{
    split_packet(codec, &mdp3, unit);
    disown_other_schemas((struct layout_codec *)codec, unit);
}

void framing_split_any(struct codec *codec, struct unit *unit)
{
    split_packet(codec, &((struct layout_codec *)codec)->layout.framing, unit);
    disown_other_schemas((struct layout_codec *)codec, unit);
}

static inline struct pitch_line *find_pitch_line(struct layout_codec *codec, uint64_t key)
{
    if (UNLIKELY(!codec->lines)) {
        slot_table_init(&codec->line_slots, MAX_PITCH_LINES);
        codec->lines = must_calloc(MAX_PITCH_LINES, sizeof *codec->lines);
    }
    int slot = slot_table_find(&codec->line_slots, key);
    if (slot == NO_SLOT) {
        slot = slot_table_claim(&codec->line_slots, key, &(bool){false});
        codec->lines[slot] = (struct pitch_line){0};
    }
    return &codec->lines[slot];
}

static struct codec_flow *pitch_line(struct layout_codec *codec, const struct unit *unit)
{
    const struct layers *layers = unit->layers;
    uint64_t key = XXH3_64bits_withSeed(layers->addresses, 2 * layers->address_bytes,
                                        layers->destination_port | unit->session << 16);
    struct pitch_line *line = find_pitch_line(codec, key);
    line->datagrams++;
    return &line->flow;
}

void framing_carry(struct codec *base, struct snapshot *snapshot)
{
    struct layout_codec *codec = (struct layout_codec *)base;
    if (!snapshot_holds(snapshot, RESUME_NEXT_FILE))
        return;
    const size_t count = snapshot_count(snapshot, codec->line_slots.count, MAX_PITCH_LINES);
    for (size_t i = 0; i < count; i++) {
        uint64_t key = snapshot->is_loading ? 0 : codec->line_slots.slots[i].key;
        struct pitch_line *line = find_pitch_line(codec, SNAPSHOT(snapshot, key)), carried = *line;
        SNAPSHOT(snapshot, carried.datagrams);
        codec_flow_carry(&carried.flow, snapshot);
        if (carried.datagrams > line->datagrams)
            *line = carried;
    }
}

/* Gives each message the second last announced on its line. After a gap that is unknown, until the next. */
static void split_pitch(struct codec *base, struct unit *unit)
{
    enum { TIME_TYPE = 0x20, TIME_BYTES = 6 };
    enum { NEXT_SEQ, HAS_SECOND, SECOND };
    split_packet(base, &pitch, unit);
    if (!unit->count)
        return;
    struct codec_flow *line = unit->flow ? unit->flow : pitch_line((struct layout_codec *)base, unit);
    struct codec_flow after = unit->first == line->words[NEXT_SEQ] ? *line : (struct codec_flow){0};
    for (struct message *message = unit->messages; message < unit->messages + unit->count; message++) {
        if (message->length >= TIME_BYTES && message->data[1] == TIME_TYPE)
            after = (struct codec_flow){{[HAS_SECOND] = true, [SECOND] = load_le32(message->data + 2)}};
        message->time_ns = after.words[HAS_SECOND] ? (uint32_t)after.words[SECOND] * NS_PER_S : TIME_NONE;
    }
    after.words[NEXT_SEQ] = unit->first ? unit->first + unit->count : 0;
    /* A copy, or an unsequenced packet among sequenced ones, leaves the line as it was. */
    if (unit->first >= line->words[NEXT_SEQ] || unit->first == 1)
        *line = after;
}

static bool soup_carries_message(uint8_t packet_type)
{
    return packet_type == 'S' || packet_type == 'U';
}

/* `packet` has at least its header. */
static int soup_key(const uint8_t *packet, size_t length)
{
    if (!soup_carries_message(packet[2]))
        return SIDE_SESSION << 8 | packet[2];
    return length > SOUP_HEADER_BYTES ? (packet[2] == 'U' ? SIDE_CLIENT : SIDE_SERVER) << 8 | packet[3] : -1;
}

/* Sequenced packets hold no number: they are counted from the one that accepted the login. */
static void split_soupbintcp(struct codec *codec, struct unit *unit)
{
    static const struct binary_field next_seq = {.offset = 13, .size = 20, .form = FORM_DIGITS};
    if (unit->length < SOUP_HEADER_BYTES || load_be16(unit->data) + 2U != unit->length) {
        unit->malformed = MALFORMED_LENGTH;
        return;
    }
    uint8_t packet_type = unit->data[2];
    size_t prefix = SOUP_HEADER_BYTES - !soup_carries_message(packet_type);
    struct message *message = &unit->messages[unit->count++];
    *message = (struct message){
        .data = unit->data + prefix, .unit = unit, .length = unit->length - prefix, .origin = packet_type};
    describe((struct layout_codec *)codec, unit, message, soup_key(unit->data, unit->length));
    struct value accepted;
    if (unit->flow && packet_type == 'A' && binary_field_read(&next_seq, unit->data, unit->length, &accepted))
        unit->flow->words[0] = accepted.number;
    if (unit->flow && packet_type == 'S' && unit->flow->words[0]) {
        message->seq = unit->flow->words[0]++;
        message->flags |= MESSAGE_HAS_SEQ;
    }
}

// clang-format off
static const struct framing moldudp64 = {
    "moldudp64", split_moldudp64, .number = number_moldudp64, .big_endian = true,
    .header_bytes = 20, .session = {0, 10}, .seq = {10, 8}, .count = {18, 2}, .numbering = NUMBERING_MESSAGES,
    .message_length = {0, 2, 2}, .prefix_bytes = 2, .type = {0, 1},
};
static const struct framing soupbintcp = {
    "soupbintcp", split_soupbintcp, .big_endian = true, .has_sides = true,
    .message_length = {0, 2, 2}, .prefix_bytes = 2, .type = {0, 1},
};
static const struct framing iextp = {
    "iextp", split_iextp, .number = number_iextp,
    .header_bytes = 40, .magic = {0, 1}, .magic_value = 1, .packet_length = {12, 2, 40},
    .session = {2, 10}, .count = {14, 2}, .seq = {24, 8}, .numbering = NUMBERING_MESSAGES,
    .message_length = {0, 2, 2}, .prefix_bytes = 2, .type = {0, 1},
};
static const struct framing pitch = {
    "pitch", split_pitch, .header_bytes = 8, .packet_length = {0, 2}, .count = {2, 1}, .session = {3, 1},
    .seq = {4, 4}, .numbering = NUMBERING_MESSAGES, .zero_unsequenced = true,
    .message_length = {0, 1}, .type = {1, 1}, .type_style = TYPE_HEX,
};
static const struct framing boe = {
    "boe", framing_split_any, .magic = {0, 2}, .magic_value = 0xBABA, .seq = {6, 4},
    .message_length = {2, 2, 2}, .type = {4, 1}, .type_style = TYPE_HEX,
};
static const struct framing xdp = {
    "xdp", split_xdp, .number = number_xdp, .header_bytes = 16, .packet_length = {0, 2}, .count = {3, 1}, .seq = {4, 4},
    .numbering = NUMBERING_MESSAGES, .message_length = {0, 2}, .type = {2, 2}, .type_style = TYPE_DECIMAL,
};
static const struct framing mdp3 = {
    "mdp3", split_mdp3, .number = number_mdp3, .header_bytes = 12, .seq = {0, 4}, .numbering = NUMBERING_UNITS,
    .message_length = {0, 2}, .prefix_bytes = 2, .type = {2, 2}, .type_style = TYPE_DECIMAL, .carries_sbe = true,
};
static const struct framing ilink3 = {
    "ilink3", framing_split_any, .magic = {2, 2}, .magic_value = 0xCAFE,
    .message_length = {0, 2}, .prefix_bytes = 4, .type = {2, 2}, .type_style = TYPE_DECIMAL, .carries_sbe = true,
};
static const struct framing sofh_short = {
    "sofh_short", framing_split_any, .magic = {2, 2}, .magic_value = 0xEB50,
    .message_length = {0, 2}, .prefix_bytes = 4, .type = {2, 2}, .type_style = TYPE_DECIMAL, .carries_sbe = true,
};
static const struct framing sofh = {
    "sofh", framing_split_any, .big_endian = true, .type_little_endian = true, .magic = {4, 2}, .magic_value = 0xEB50,
    .message_length = {0, 4}, .prefix_bytes = 6, .type = {2, 2}, .type_style = TYPE_DECIMAL, .carries_sbe = true,
};
// clang-format on

const struct framing *const framings[] = {&moldudp64, &soupbintcp, &iextp,      &pitch, &boe, &xdp,
                                          &mdp3,      &ilink3,     &sofh_short, &sofh,  NULL};

/* Frames on TCP */

bool framing_runs_on_tcp(const struct layout *layout)
{
    const struct framing *framing = &layout->framing;
    if (framing->header_bytes || framing->message_length.size)
        return !framing->header_bytes || framing->packet_length.size;
    for (size_t i = 0; i < layout->message_count; i++)
        if (!layout->messages[i]->length)
            return false;
    return true;
}

/* The length of the frame at `data`, whether or not all of it is there. */
static int declared_length(const struct layout *layout, const uint8_t *data, size_t length)
{
    const struct framing *framing = &layout->framing;
    size_t least = framing->header_bytes, whole;
    if (!least) {
        least = framing->prefix_bytes + end_of(framing->type);
        least = least > end_of(framing->message_length) ? least : end_of(framing->message_length);
    }
    if (magic_differs(framing, data, length))
        return FRAME_INVALID;
    if (length < least)
        return FRAME_NEEDS_MORE;
    if (framing->has_sides && !(data[2] && strchr("SULAJHZRO+", data[2])))
        return FRAME_INVALID;
    if (!framing->header_bytes && !framing->message_length.size &&
        !layout_find_message(layout, key_at(framing, data + framing->prefix_bytes, length - framing->prefix_bytes)))
        return FRAME_INVALID;
    whole = framing->header_bytes ? length_at(framing, framing->packet_length, data)
                                  : message_bytes(layout, framing, data, length);
    return whole < least || whole > MAX_UNIT_BYTES ? FRAME_INVALID : (int)whole;
}

/* Judges as much of a message as has come: it must be of a known type, and about as long as that type is. */
static bool message_convinces(const struct layout *layout, const uint8_t *data, size_t length, size_t whole)
{
    const struct framing *framing = &layout->framing;
    bool in_soup = framing->has_sides && soup_carries_message(data[2]);
    size_t prefix = framing->prefix_bytes + in_soup;
    if (whole < prefix + end_of(framing->type))
        return false;
    if (length < prefix + end_of(framing->type))
        return true;
    int key = framing->has_sides ? soup_key(data, length) : key_at(framing, data + prefix, length - prefix);
    const struct message_layout *known = layout_find_message(layout, key);
    size_t slack = framing->has_sides && !in_soup ? 4 : MAX_APPENDED_BYTES;
    return known && whole - prefix >= known->length && whole - prefix <= known->length + slack;
}

static bool packet_convinces(const struct layout *layout, const uint8_t *data, size_t length, size_t whole)
{
    const struct framing *framing = &layout->framing;
    size_t at = framing->header_bytes, count = 0;
    for (; at < whole; count++) {
        size_t bytes = at < length ? message_bytes(layout, framing, data + at, length - at) : 0;
        if (!bytes)
            return at + least_message_bytes(framing) + end_of(framing->type) > length && length < whole;
        if (bytes > whole - at || !message_convinces(layout, data + at, length - at, bytes))
            return false;
        at += bytes;
    }
    return count && (!framing->count.size || count == number_at(framing, framing->count, data));
}

static bool convinces(const struct layout *layout, const uint8_t *data, size_t length, size_t whole)
{
    if (whole < length && declared_length(layout, data + whole, length - whole) == FRAME_INVALID)
        return false;
    if (layout->framing.magic.size >= 2)
        return true;
    return layout->framing.header_bytes ? packet_convinces(layout, data, length, whole)
                                        : message_convinces(layout, data, length, whole);
}

int framing_frame(struct codec *codec, const uint8_t *data, size_t length, bool searching)
{
    const struct layout *layout = &((struct layout_codec *)codec)->layout;
    int whole = declared_length(layout, data, length);
    if (whole <= 0)
        return whole;
    if (searching && !convinces(layout, data, length, whole))
        return FRAME_INVALID;
    return (size_t)whole <= length ? whole : FRAME_NEEDS_MORE;
}

/* Types as users write them */

int framing_parse_type(const struct framing *framing, const char *text)
{
    uint64_t key;
    size_t length = strlen(text);
    if (framing->has_sides && length == 6 && strncmp(text, "soup.", 5) == 0)
        return SIDE_SESSION << 8 | (uint8_t)text[5];
    if (framing->type_style == TYPE_LETTER && length == 1)
        return (uint8_t)text[0];
    if (length > 2 && length <= 6 && strncasecmp(text, "0x", 2) == 0 &&
        !text[2 + strspn(text + 2, "0123456789abcdefABCDEF")])
        key = strtoul(text, NULL, 16);
    else if (framing->type_style != TYPE_DECIMAL || !text_to_number(text, length, &key))
        return -1;
    return key >> 8 * framing->type.size ? -1 : (int)key;
}

void framing_spell_type(const struct framing *framing, uint32_t key, char name[TYPE_NAME_BYTES])
{
    uint8_t letter = key;
    const char *prefix = framing->has_sides && key >> 8 == SIDE_SESSION ? "soup." : "";
    if (framing->type_style == TYPE_DECIMAL)
        snprintf(name, TYPE_NAME_BYTES, "%u", key);
    else if (framing->type_style == TYPE_LETTER && letter > ' ' && letter <= '~')
        snprintf(name, TYPE_NAME_BYTES, "%s%c", prefix, letter);
    else
        snprintf(name, TYPE_NAME_BYTES, "%s0x%02X", prefix, framing->has_sides ? letter : key);
}

int framing_key_of(const struct layout *layout, const struct message *message)
{
    int key = key_at(&layout->framing, message->data, message->length);
    bool of_session = layout->framing.has_sides && !soup_carries_message(message->origin);
    return key >= 0 && of_session ? SIDE_SESSION << 8 | key : key;
}
