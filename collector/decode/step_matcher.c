#include "collector/decode/step_matcher.h"

#include <string.h>

#include "base/text.h"

enum { NO_FIELD = -1 };

struct field_list {
    size_t count;
    int fields[MAX_ID_FIELDS];
};

struct condition {
    int field;
    const struct node *values;
};

struct step_matcher {
    struct codec *codec;
    bool types[MAX_WANTED_TYPES + 1];
    ARRAY_OF(struct condition) conditions;
    struct field_list id, becomes;
    int time_field;
    int dimensions[MAX_DIMENSIONS];
    unsigned dimension_mask;
};

/* `name` is the node's text, or its key. */
static int want_field(struct codec *codec, const struct node *node, const char *name, struct error *err)
{
    struct error cause;
    int field = codec->want_field(codec, name, &cause);
    return field < 0 ? node_error(node, err, "%s", cause.text) : field;
}

static int want_fields(struct codec *codec, const struct node *names, struct field_list *list, struct error *err)
{
    for (; list->count < node_item_count(names); list->count++) {
        const struct node *name = node_item(names, list->count);
        if ((list->fields[list->count] = want_field(codec, name, name->text, err)) < 0)
            return -1;
    }
    return 0;
}

static int want_types(struct step_matcher *matcher, const struct node *names, struct error *err)
{
    memset(matcher->types, !names, sizeof matcher->types);
    for (size_t i = 0; i < node_item_count(names); i++) {
        struct error cause;
        int type = matcher->codec->want_type(matcher->codec, node_item(names, i)->text, &cause);
        if (type < 0)
            return node_error(node_item(names, i), err, "%s", cause.text);
        matcher->types[type] = true;
    }
    return 0;
}

static int want_conditions(struct step_matcher *matcher, const struct node *where, struct error *err)
{
    for (size_t i = 0; where && i < where->count; i++) {
        const struct node *values = &where->items[i];
        bool plain = node_item_count(values) > 0;
        for (size_t v = 0; v < node_item_count(values); v++)
            plain &= node_item(values, v)->kind == NODE_TEXT;
        if (!plain)
            return node_error(values, err, "must be a value or a list of values");
        int field = want_field(matcher->codec, values, values->key, err);
        if (field < 0)
            return -1;
        *ARRAY_PUSH(matcher->conditions) = (struct condition){field, values};
    }
    return 0;
}

/* A dimension is a field of any step that has it, or `STEP.FIELD`. */
static void want_dimensions(struct step_matcher *matcher, const struct step_match *match)
{
    const struct node *step = node_get(match->node, "name");
    size_t length = step ? strlen(step->text) : 0;
    for (size_t i = 0; i < node_item_count(match->dimensions); i++) {
        const char *name = node_item(match->dimensions, i)->text;
        if (length && strncmp(name, step->text, length) == 0 && name[length] == '.')
            name += length + 1;
        struct error unknown_here;
        matcher->dimensions[i] = matcher->codec->want_field(matcher->codec, name, &unknown_here);
        matcher->dimension_mask |= (unsigned)(matcher->dimensions[i] >= 0) << i;
    }
}

struct step_matcher *step_matcher_create(const struct step_match *match, struct codec *codec, struct error *err)
{
    struct step_matcher *matcher = must_calloc(1, sizeof *matcher);
    matcher->codec = codec;
    matcher->time_field = NO_FIELD;
    if (want_types(matcher, match->type, err) || want_conditions(matcher, match->where, err) ||
        want_fields(codec, match->id, &matcher->id, err) ||
        want_fields(codec, match->becomes, &matcher->becomes, err) ||
        (match->time && (matcher->time_field = want_field(codec, match->time, match->time->text, err)) < 0)) {
        step_matcher_free(matcher);
        return NULL;
    }
    want_dimensions(matcher, match);
    return matcher;
}

void step_matcher_free(struct step_matcher *matcher)
{
    if (matcher)
        free(matcher->conditions.items);
    free(matcher);
}

bool step_matcher_takes_type(const struct step_matcher *matcher, uint8_t type)
{
    return matcher->types[type];
}

unsigned step_matcher_dimensions(const struct step_matcher *matcher)
{
    return matcher->dimension_mask;
}

uint8_t step_matcher_shortcut(const struct step_matcher *matcher)
{
    if (matcher->conditions.count || matcher->id.count != 1 || matcher->becomes.count || matcher->dimension_mask ||
        matcher->time_field != NO_FIELD)
        return 0;
    int field = matcher->id.fields[0];
    return field == FIELD_SEQ ? MESSAGE_HAS_SEQ : field == FIELD_NUMERIC_ID ? MESSAGE_HAS_NUMERIC_ID : 0;
}

/* NULL if the message has no such field. */
static const char *spell_field(const struct step_matcher *matcher, const struct message *message, int field,
                               char scratch[VALUE_SCRATCH_BYTES], size_t *length)
{
    struct value value;
    if (!matcher->codec->field(matcher->codec, message, field, &value))
        return NULL;
    *length = value.text.length;
    return value.kind == VALUE_TEXT ? value.text.bytes : value_spell(&value, scratch, length);
}

static bool meets(const struct step_matcher *matcher, const struct message *message, const struct condition *condition)
{
    char scratch[VALUE_SCRATCH_BYTES];
    size_t length = 0;
    const char *text = spell_field(matcher, message, condition->field, scratch, &length);
    for (size_t i = 0; text && i < node_item_count(condition->values); i++) {
        const char *wanted = node_item(condition->values, i)->text;
        if (strlen(wanted) == length && memcmp(wanted, text, length) == 0)
            return true;
    }
    return false;
}

static bool meets_all(const struct step_matcher *matcher, const struct message *message)
{
    for (size_t i = 0; i < matcher->conditions.count; i++)
        if (!meets(matcher, message, &matcher->conditions.items[i]))
            return false;
    return true;
}

/* Returns the length of the parts joined by `|`: 0 if one is absent, or if all are too long or empty. */
static size_t spell_id(const struct step_matcher *matcher, const struct message *message, const struct field_list *list,
                       char out[MAX_ID_BYTES])
{
    size_t total = 0;
    for (size_t i = 0; i < list->count; i++) {
        char scratch[VALUE_SCRATCH_BYTES];
        size_t length = 0;
        const char *text = spell_field(matcher, message, list->fields[i], scratch, &length);
        if (!text || total + (i > 0) + length > MAX_ID_BYTES)
            return 0;
        if (i > 0)
            out[total++] = '|';
        memcpy(out + total, text, length);
        total += length;
    }
    return total;
}

static bool read_time(const struct step_matcher *matcher, const struct message *message, int64_t *time_ns)
{
    return matcher->codec->time_field(matcher->codec, message, matcher->time_field, *time_ns, time_ns) &&
           *time_ns >= 0 && *time_ns < TIME_LIMIT;
}

bool step_matcher_test(const struct step_matcher *matcher, const struct message *message, int64_t time_ns,
                       struct step_sighting *sighting)
{
    if (!matcher->types[message->type] || !meets_all(matcher, message))
        return false;
    sighting->time_ns = time_ns;
    sighting->id_length = spell_id(matcher, message, &matcher->id, sighting->id);
    sighting->link_length = spell_id(matcher, message, &matcher->becomes, sighting->link);
    return sighting->id_length && (sighting->link_length || !matcher->becomes.count) &&
           (matcher->time_field == NO_FIELD || read_time(matcher, message, &sighting->time_ns));
}

/* Sets `*key` and returns the event's flag for it: 0 for a number, `text_flag`, or EVENT_WITHOUT_ID. */
static uint8_t write_id(const struct step_matcher *matcher, const struct message *message,
                        const struct field_list *list, struct buffer *text, uint64_t *key, uint8_t text_flag)
{
    size_t start = text->length, length = 0;
    struct value value;
    if (list->fields[0] == FIELD_NUMERIC_ID && list->count == 1 && message->flags & MESSAGE_HAS_NUMERIC_ID) {
        *key = message->numeric_id;
        return 0;
    }
    if (list->count > 1) {
        length = spell_id(matcher, message, list, (char *)buffer_extend(text, MAX_ID_BYTES));
        text->length = start + length;
    } else if (matcher->codec->field(matcher->codec, message, list->fields[0], &value)) {
        *key = value.number;
        if (value.kind == VALUE_UNSIGNED && !value.decimals)
            return 0;
        char scratch[VALUE_SCRATCH_BYTES];
        const char *spelled = value_spell(&value, scratch, &length);
        if (text_to_number(spelled, length, key))
            return 0;
        length = length > MAX_ID_BYTES ? 0 : length;
        buffer_append(text, spelled, length);
    }
    *key = text_ref(start, length);
    return length ? text_flag : EVENT_WITHOUT_ID;
}

/* False if the message holds none. */
static bool write_dimensions(const struct step_matcher *matcher, const struct message *message, struct buffer *text,
                             uint64_t refs[MAX_DIMENSIONS])
{
    bool any = false;
    for (size_t i = 0; i < MAX_DIMENSIONS; i++) {
        char scratch[VALUE_SCRATCH_BYTES];
        size_t length = 0;
        const char *spelled = NULL;
        if (matcher->dimension_mask >> i & 1)
            spelled = spell_field(matcher, message, matcher->dimensions[i], scratch, &length);
        length = length > MAX_ID_BYTES ? MAX_ID_BYTES : length;
        refs[i] = spelled ? text_ref(text->length, length) : NO_TEXT;
        if (spelled)
            buffer_append(text, spelled, length);
        any |= spelled != NULL;
    }
    return any;
}

bool step_matcher_complete(const struct step_matcher *matcher, const struct message *message, struct event *event,
                           struct buffer *text)
{
    if (!meets_all(matcher, message))
        return false;
    uint8_t flags = write_id(matcher, message, &matcher->id, text, &event->id, EVENT_TEXT_ID);
    if (matcher->becomes.count)
        flags |= write_id(matcher, message, &matcher->becomes, text, &event->link, EVENT_TEXT_LINK);
    if (matcher->time_field != NO_FIELD)
        flags |= read_time(matcher, message, &event->time_ns) ? EVENT_OWN_TIME : EVENT_WITHOUT_ID;
    if (matcher->dimension_mask && write_dimensions(matcher, message, text, ((union event_slot *)event)[1].dimensions))
        flags |= EVENT_HAS_DIMENSIONS;
    event->flags = flags;
    return true;
}
