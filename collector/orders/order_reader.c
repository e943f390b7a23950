#include "collector/orders/order_reader.h"

#include <math.h>
#include <xxhash.h>

#include "base/clock.h"
#include "collector/decode/event.h"
#include "collector/decode/route_fields.h"
#include "collector/orders/order_rules.h"

struct order_reader {
    struct codec *codec;
    uint16_t stream;
    struct order_rules rules;
};

struct order_reader *order_reader_create(const struct stream_settings *stream, size_t index, struct codec *codec,
                                         struct error *err)
{
    struct order_reader *reader = must_calloc(1, sizeof *reader);
    reader->codec = codec;
    reader->stream = index;
    if (order_rules_load(&reader->rules, stream, codec, err) == 0)
        return reader;
    order_reader_free(reader);
    return NULL;
}

void order_reader_free(struct order_reader *reader)
{
    if (reader)
        order_rules_free(&reader->rules);
    free(reader);
}

/* Binary protocols write the greatest number for none. */
static bool is_null(const struct value *value)
{
    return value->kind == VALUE_UNSIGNED ? value->number == UINT64_MAX
                                         : value->kind == VALUE_SIGNED && value->signed_number == INT64_MAX;
}

/* Its length is 0 if the message has none. */
static inline struct value read_text(struct codec *codec, const struct message *message, int field,
                                     char scratch[VALUE_SCRATCH_BYTES])
{
    struct value value;
    if (!codec->field(codec, message, field, &value))
        return value_text(scratch, 0);
    if (LIKELY(value.kind == VALUE_TEXT))
        return value;
    size_t length = 0;
    const char *spelled = is_null(&value) ? scratch : value_spell(&value, scratch, &length);
    return value_text(spelled, length);
}

static const double powers_of_ten[] = {1,    1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,
                                       1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19};

/* Digits, with a sign and a point if it likes. Decimals past the 19th are ignored. */
static double parse_decimal(const char *text, size_t length)
{
    const char *end = text + length, *at = text + (length && *text == '-');
    if (at == end || length > 64)
        return NAN;
    double number = 0;
    for (; at < end && (unsigned)(*at - '0') < 10; at++)
        number = 10 * number + (*at - '0');
    size_t decimals = 0;
    if (at < end && *at == '.')
        for (at++; at < end && (unsigned)(*at - '0') < 10; at++)
            if (decimals < COUNT_OF(powers_of_ten) - 1) {
                number = 10 * number + (*at - '0');
                decimals++;
            }
    return at < end ? NAN : (*text == '-' ? -number : number) / powers_of_ten[decimals];
}

static inline double read_number(struct codec *codec, const struct message *message, int field)
{
    struct value value;
    if (!codec->field(codec, message, field, &value))
        return NAN;
    if (value.kind == VALUE_TEXT)
        return parse_decimal(value.text.bytes, value.text.length);
    if (value.kind == VALUE_REAL)
        return fabs(value.real) < 1e64 ? value.real : NAN;
    if (is_null(&value))
        return NAN;
    return (value.kind == VALUE_SIGNED ? (double)value.signed_number : (double)value.number) /
           powers_of_ten[value.decimals];
}

/* The fields that conditions have asked for so far, of one message. */
struct asked {
    unsigned known;
    text_word words[MAX_ORDER_CONDITION_FIELDS];
};

static inline bool condition_holds(const struct order_reader *reader, const struct order_condition *condition,
                                   const struct message *message, struct asked *asked)
{
    text_word *word = &asked->words[condition->field];
    if (!(asked->known >> condition->field & 1)) {
        char scratch[VALUE_SCRATCH_BYTES];
        const struct value value =
            read_text(reader->codec, message, reader->rules.condition_fields[condition->field], scratch);
        if (!text_word_pack(value.text.bytes, value.text.length, word))
            *word = TEXT_WORD_NONE;
        asked->known |= 1U << condition->field;
    }
    for (size_t i = 0; i < condition->values.count; i++)
        if (condition->values.items[i] == *word)
            return true;
    return false;
}

static const struct order_rule *find_rule(const struct order_reader *reader, const struct message *message)
{
    struct asked asked;
    asked.known = 0;
    for (size_t i = 0; i < reader->rules.by_type[message->type].count; i++) {
        const struct order_rule *rule = &reader->rules.by_type[message->type].items[i];
        size_t held = 0;
        while (held < rule->conditions.count && condition_holds(reader, &rule->conditions.items[held], message, &asked))
            held++;
        if (held == rule->conditions.count)
            return rule;
    }
    return NULL;
}

static void read_texts(struct codec *codec, const struct order_rule *rule, const struct message *message,
                       struct order_message *out)
{
    memcpy(out->texts, &rule->type, sizeof rule->type);
    size_t used = out->lengths[ORDER_TYPE] = text_word_short_length(rule->type);
    for (const struct order_field *field = rule->texts.items, *end = field + rule->texts.count; field < end; field++) {
        if (out->lengths[field->place])
            continue;
        char scratch[VALUE_SCRATCH_BYTES];
        const struct value value = read_text(codec, message, field->code, scratch);
        if (!value.text.length)
            continue;
        const size_t length = value.text.length < ORDER_TEXT_BYTES ? value.text.length : ORDER_TEXT_BYTES;
        memcpy(out->texts + used, value.text.bytes, length);
        out->starts[field->place] = used;
        out->lengths[field->place] = length;
        used += length;
    }
    out->bytes = order_message_bytes(used);
}

static void read_message(const struct order_reader *reader, const struct order_rule *rule,
                         const struct message *message, struct order_message *out)
{
    struct codec *codec = reader->codec;
    const struct unit *unit = message->unit;
    const bool is_clients = order_role_is_clients(rule->role);
    out->time_ns = unit->time_ns;
    out->client = is_clients ? unit->route->source : unit->route->destination;
    out->venue = is_clients ? unit->route->destination : unit->route->source;
    out->stream = reader->stream;
    out->role = rule->role;
    out->flags = reader->rules.flags | (unit->details & EVENT_RETRACTED ? ORDER_RETRACTED : 0);
    memset(out->starts, 0, sizeof out->starts);
    memset(out->lengths, 0, sizeof out->lengths);
    read_texts(codec, rule, message, out);
    for (size_t i = 0; i < ORDER_NUMBERS; i++)
        out->numbers[i] = NAN;
    for (const struct order_field *field = rule->numbers.items, *end = field + rule->numbers.count; field < end;
         field++)
        if (isnan(out->numbers[field->place]))
            out->numbers[field->place] = read_number(codec, message, field->code);
    struct value value;
    for (size_t i = 0; i < rule->resent.count; i++)
        if (codec->field(codec, message, rule->resent.items[i].code, &value) &&
            (value.kind == VALUE_TEXT ? value.text.length && *value.text.bytes == 'Y' : value.number == 1))
            out->flags |= ORDER_MAY_BE_RESENT;
    out->seq = 0;
    if (rule->seq == FIELD_SEQ)
        out->seq = message->flags & MESSAGE_HAS_SEQ ? message->seq : 0;
    else if (rule->seq != NO_ORDER_FIELD && codec->field(codec, message, rule->seq, &value))
        out->seq = value.kind == VALUE_UNSIGNED ? value.number : 0;
    if (rule->time == NO_ORDER_FIELD || !codec->time_field(codec, message, rule->time, unit->time_ns, &out->venue_ns))
        out->venue_ns = TIME_NONE;
    out->content = is_clients || out->lengths[ORDER_EXECUTION_ID] ? 0 : XXH3_64bits(message->data, message->length);
}

void order_reader_run(struct order_reader *reader, const struct message *messages, size_t count, struct buffer *out)
{
    for (const struct message *message = messages; message < messages + count; message++) {
        const struct order_rule *rule = find_rule(reader, message);
        if (!rule)
            continue;
        struct order_message *read = (struct order_message *)buffer_extend(out, MOST_ORDER_MESSAGE_BYTES);
        read_message(reader, rule, message, read);
        out->length -= MOST_ORDER_MESSAGE_BYTES - read->bytes;
    }
}
