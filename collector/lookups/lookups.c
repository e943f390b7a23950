#include "collector/lookups/key.h"
#include "collector/lookups/lookups_state.h"

/* NOLINTBEGIN(misc-no-recursion): a look-up builds only on those before it */

/* From the least telling on. UNKNOWN comes only of an excerpt. */
enum outcome { NOT_ASKED, MISSED, UNKNOWN, FOUND };

/* A message, and how many of the look-ups may be asked for its fields. */
struct reading {
    struct lookups *lookups;
    const struct message *message;
    size_t usable;
};

static enum outcome read_derived(struct reading reading, const struct derived_field *field, struct value *value);

/* Gives no MISSED. */
static enum outcome read_source(struct reading reading, int field, char scratch[ROUTE_TEXT_BYTES], struct value *value)
{
    struct lookups *lookups = reading.lookups;
    if (field < FIRST_ROUTE_CODE)
        return lookups->own.field(lookups->codec, reading.message, field, value) ? FOUND : NOT_ASKED;
    if (field < FIRST_DERIVED_CODE) {
        *value = route_field_read(reading.message->unit->route, field - FIRST_ROUTE_CODE, scratch);
        return FOUND;
    }
    const enum outcome outcome = read_derived(reading, &lookups->fields.items[field - FIRST_DERIVED_CODE], value);
    return outcome == MISSED ? NOT_ASKED : outcome;
}

/* Adds the fields to `*key`. */
static enum outcome read_key(struct reading reading, const int *fields, size_t count, uint64_t *key)
{
    enum outcome outcome = FOUND;
    for (size_t i = 0; i < count; i++) {
        char scratch[ROUTE_TEXT_BYTES];
        struct value value;
        const enum outcome of_part = read_source(reading, fields[i], scratch, &value);
        if (of_part == NOT_ASKED)
            return NOT_ASKED;
        if (of_part == UNKNOWN)
            outcome = UNKNOWN;
        else
            *key = key_add_value(*key, &value);
    }
    return outcome;
}

static enum outcome check_rule(struct reading reading, const struct lookup_rule *rule)
{
    enum outcome outcome = rule->types[reading.message->type] ? FOUND : NOT_ASKED;
    for (size_t i = 0; outcome != NOT_ASKED && i < rule->conditions.count; i++) {
        const struct lookup_condition *condition = &rule->conditions.items[i];
        uint64_t key = 0;
        const enum outcome of_field = read_key(reading, &condition->field, 1, &key);
        size_t at = 0;
        while (at < condition->allowed.count && condition->allowed.items[at] != key)
            at++;
        if (of_field != FOUND)
            outcome = of_field;
        else if (at == condition->allowed.count)
            outcome = NOT_ASKED;
    }
    return outcome;
}

static enum outcome read_learnt_key(struct reading reading, const struct lookup *lookup, const struct lookup_rule *rule,
                                    uint64_t *key)
{
    *key = lookup->settings->scope == SCOPE_SESSION ? reading.message->unit->scope : 0;
    const enum outcome outcome = check_rule(reading, rule);
    return outcome == FOUND ? read_key(reading, rule->key, rule->key_count, key) : outcome;
}

/* The same for a message and its copies, however their lines pack them. */
static uint64_t question_of(const struct lookup *lookup, const struct message *message, uint64_t key)
{
    const struct unit *unit = message->unit;
    uint64_t place = message->seq;
    if (unit->numbering != NUMBERING_MESSAGES)
        place = XXH3_64bits_withSeed(message->data, message->length, unit->first << 20 | (message->data - unit->data));
    return key_add_number(key_add_number(unit->scope + lookup->identity, place), key);
}

static enum outcome ask_learnt(struct reading reading, const struct lookup *lookup, struct value *value)
{
    const struct lookups *lookups = reading.lookups;
    const struct unit *unit = reading.message->unit;
    uint64_t key;
    const enum outcome outcome = read_learnt_key(reading, lookup, &lookup->asks, &key);
    if (outcome != FOUND)
        return outcome;
    /* A resend, or a copy that is very late, has no answer of its own. */
    const bool is_found =
        answer_log_find(&lookups->answers, question_of(lookup, reading.message, key), unit->answers_end, value)
            ? value->text.bytes != NULL
            : learnt_table_find(&lookup->learnt, key, unit->time_ns, value);
    return is_found ? FOUND : lookups->is_of_excerpt ? UNKNOWN : MISSED;
}

static enum outcome ask_subnet_or_range(struct reading reading, struct lookup *lookup, int field, struct value *value)
{
    const struct fixed_table *table = &lookup->settings->table;
    const bool is_source = field == FIRST_ROUTE_CODE + ROUTE_SRC_IP;
    if (table->match == MATCH_SUBNET && (is_source || field == FIRST_ROUTE_CODE + ROUTE_DST_IP)) {
        const struct message_route *route = reading.message->unit->route;
        return fixed_table_find_address(table, is_source ? &route->source : &route->destination, value) ? FOUND
                                                                                                        : MISSED;
    }
    struct value key;
    const enum outcome outcome = read_source(reading, field, lookup->scratch, &key);
    if (outcome != FOUND)
        return outcome;
    char scratch[VALUE_SCRATCH_BYTES];
    size_t length = 0;
    const char *text = value_spell(&key, scratch, &length);
    struct ip_endpoint address;
    uint64_t number;
    if (table->match == MATCH_SUBNET)
        return parse_bare_address(text, length, &address) && fixed_table_find_address(table, &address, value) ? FOUND
                                                                                                              : MISSED;
    return text_to_number(text, length, &number) && fixed_table_find(table, number, value) ? FOUND : MISSED;
}

static enum outcome ask(struct reading reading, struct lookup *lookup, struct value *value)
{
    const struct lookup_rule *asks = &lookup->asks;
    if (lookup->rules.count)
        return ask_learnt(reading, lookup, value);
    enum outcome outcome = check_rule(reading, asks);
    if (outcome != FOUND)
        return outcome;
    if (lookup->settings->copies_key)
        return read_source(reading, *asks->key, lookup->scratch, value);
    if (lookup->settings->table.match == MATCH_EXACT) {
        uint64_t key = 0;
        outcome = read_key(reading, asks->key, asks->key_count, &key);
        return outcome == FOUND && !fixed_table_find(&lookup->settings->table, key, value) ? MISSED : outcome;
    }
    outcome = NOT_ASKED;
    for (size_t i = 0; i < asks->key_count && outcome < UNKNOWN; i++)
        outcome = ask_subnet_or_range(reading, lookup, asks->key[i], value) ?: outcome;
    return outcome;
}

static enum outcome read_derived(struct reading reading, const struct derived_field *field, struct value *value)
{
    struct lookups *lookups = reading.lookups;
    if (field->own != NO_OWN_FIELD && lookups->own.field(lookups->codec, reading.message, field->own, value))
        return FOUND;
    enum outcome best = NOT_ASKED;
    const char *fallback = NULL;
    for (size_t i = 0; i < field->lookups.count && field->lookups.items[i] < reading.usable && best < UNKNOWN; i++) {
        const size_t index = field->lookups.items[i];
        struct lookup *lookup = &lookups->all.items[index];
        if (!lookup->asks.types[reading.message->type])
            continue;
        const enum outcome outcome = ask((struct reading){lookups, reading.message, index}, lookup, value);
        if (outcome == MISSED && !fallback)
            fallback = lookup->settings->fallback;
        best = outcome ?: best;
    }
    if (best == UNKNOWN)
        *value = value_text(LOOKUP_UNKNOWN, strlen(LOOKUP_UNKNOWN));
    if (best != MISSED || !fallback)
        return best;
    *value = value_text(fallback, strlen(fallback));
    return FOUND;
}

static size_t list_entries(struct reading reading, int field, struct message *entries);

static size_t list_rule_entries(struct reading reading, const struct lookup_rule *rule, struct message *entries)
{
    size_t count = 0;
    for (size_t i = 0; !count && rule->types[reading.message->type] && i < rule->key_count; i++)
        count = list_entries(reading, rule->key[i], entries);
    return count;
}

/* A derived field repeats as its key does. */
static size_t list_entries(struct reading reading, int field, struct message *entries)
{
    struct lookups *lookups = reading.lookups;
    if (field < FIRST_DERIVED_CODE)
        return field < FIRST_ROUTE_CODE ? lookups->own.entries(lookups->codec, reading.message, field, entries) : 0;
    const struct derived_field *derived = &lookups->fields.items[field - FIRST_DERIVED_CODE];
    size_t count = derived->own == NO_OWN_FIELD ? 0 : list_entries(reading, derived->own, entries);
    for (size_t i = 0; !count && i < derived->lookups.count && derived->lookups.items[i] < reading.usable; i++) {
        const size_t index = derived->lookups.items[i];
        count = list_rule_entries((struct reading){lookups, reading.message, index}, &lookups->all.items[index].asks,
                                  entries);
    }
    return count;
}

/* NOLINTEND(misc-no-recursion) */

/* Learning */

static struct reading read_with_all(struct lookups *lookups, const struct message *message)
{
    return (struct reading){lookups, message, lookups->all.count};
}

/* The message itself, or its entries if the rule's key repeats. */
static size_t find_subjects(struct reading reading, const struct lookup_rule *rule, const struct message **subjects)
{
    struct message *entries = reading.lookups->entries;
    const size_t count = entries ? list_rule_entries(reading, rule, entries) : 0;
    *subjects = count ? entries : reading.message;
    return count ?: rule->types[reading.message->type];
}

static void log_answer(struct reading reading, const struct lookup *lookup, struct unit *unit, uint64_t key,
                       const struct value *text)
{
    struct indexed_ring *answers = &reading.lookups->answers;
    answer_log_add(answers, question_of(lookup, reading.message, key), text, unit->time_ns);
    unit->answers_end = answers->head;
}

static void answer(struct reading reading, const struct lookup *lookup, struct unit *unit)
{
    struct lookups *lookups = reading.lookups;
    const int own = lookups->fields.items[lookup->field].own;
    struct value value;
    uint64_t key;
    if ((own == NO_OWN_FIELD || !lookups->own.field(lookups->codec, reading.message, own, &value)) &&
        read_learnt_key(reading, lookup, &lookup->asks, &key) == FOUND)
        log_answer(reading, lookup, unit, key,
                   learnt_table_find(&lookup->learnt, key, unit->time_ns, &value) ? &value : NULL);
}

static void apply_rule(struct reading reading, struct lookup *lookup, const struct lookup_rule *rule, struct unit *unit)
{
    struct lookups *lookups = reading.lookups;
    char scratch[ROUTE_TEXT_BYTES], digits[VALUE_SCRATCH_BYTES], copy[TEXT_WORD_MAX_BYTES];
    struct value value;
    uint64_t key;
    if (read_learnt_key(reading, lookup, rule, &key) != FOUND)
        return;
    size_t length = SIZE_MAX;
    const char *text = NULL;
    if (rule->value != NO_OWN_FIELD &&
        read_source(read_with_all(lookups, reading.message), rule->value, scratch, &value) == FOUND)
        text = value_spell(&value, digits, &length);
    /* A message that should have taught a value shows that the old one is out of date. With no `type`, none should. */
    if (!text || length > sizeof copy) {
        if (rule->value == NO_OWN_FIELD || !rule->types[0])
            learnt_table_remove(&lookup->learnt, key);
        return;
    }
    value = value_text(memcpy(copy, text, length), length);
    lookups->counters->lookup_evicted += learnt_table_put(&lookup->learnt, key, copy, length, unit->time_ns);
    if (!rule->has_own_key && rule->value != FIRST_DERIVED_CODE + (int)lookup->field)
        log_answer(reading, lookup, unit, key, &value);
}

static void learn(struct reading reading, struct lookup *lookup, struct unit *unit)
{
    const struct message *subjects;
    for (size_t i = 0, count = find_subjects(reading, &lookup->asks, &subjects); i < count; i++)
        answer((struct reading){reading.lookups, &subjects[i], reading.usable}, lookup, unit);
    for (const struct lookup_rule *rule = lookup->rules.items; rule < lookup->rules.items + lookup->rules.count; rule++)
        for (size_t i = 0, count = find_subjects(reading, rule, &subjects); i < count; i++)
            apply_rule((struct reading){reading.lookups, &subjects[i], reading.usable}, lookup, rule, unit);
}

static void count_misses(struct lookups *lookups, const struct message *message, size_t index)
{
    const struct derived_field *field = &lookups->fields.items[index];
    bool is_asked = false;
    for (size_t i = 0; i < field->lookups.count; i++)
        is_asked |= lookups->all.items[field->lookups.items[i]].asks.types[message->type];
    if (!is_asked)
        return;
    const size_t count = lookups->entries ? list_entries(read_with_all(lookups, message),
                                                         FIRST_DERIVED_CODE + (int)index, lookups->entries)
                                          : 0;
    for (size_t i = 0; i < (count ?: 1); i++) {
        struct value value;
        lookups->counters->lookup_misses +=
            read_derived(read_with_all(lookups, count ? &lookups->entries[i] : message), field, &value) == MISSED;
    }
}

void lookups_begin_unit(const struct lookups *lookups, struct unit *unit, uint64_t scope)
{
    unit->scope = scope;
    unit->answers_end = lookups->answers.head;
}

void lookups_take(struct lookups *lookups, struct unit *unit, size_t first, size_t end)
{
    for (const struct message *message = unit->messages + first; message < unit->messages + end; message++) {
        if (message->flags & (MESSAGE_RESENT | MESSAGE_UNKNOWN_TYPE))
            continue;
        for (size_t i = 0; i < lookups->all.count; i++)
            if (lookups->all.items[i].rules.count)
                learn((struct reading){lookups, message, i}, &lookups->all.items[i], unit);
        for (size_t i = 0; i < lookups->fields.count; i++)
            count_misses(lookups, message, i);
    }
}

/* The codec's functions */

static bool field(struct codec *codec, const struct message *message, int code, struct value *value)
{
    struct lookups *lookups = codec->lookups;
    if (code < FIRST_DERIVED_CODE)
        return lookups->own.field(codec, message, code, value);
    return read_derived(read_with_all(lookups, message), &lookups->fields.items[code - FIRST_DERIVED_CODE], value) >=
           UNKNOWN;
}

static int own_code(const struct lookups *lookups, int code)
{
    return code < FIRST_DERIVED_CODE ? code : lookups->fields.items[code - FIRST_DERIVED_CODE].own;
}

static void column(struct codec *codec, const struct message *const *messages, size_t count, int code,
                   struct field_column *out)
{
    const struct lookups *lookups = codec->lookups;
    const int own = own_code(lookups, code);
    if (own != NO_OWN_FIELD)
        lookups->own.column(codec, messages, count, own, out);
    for (size_t row = 0; own != code && row < count; row++)
        if (own == NO_OWN_FIELD || out->kinds[row] == WORD_ABSENT)
            codec_read_cell(codec, messages[row], code, out, row);
}

static bool time_field(struct codec *codec, const struct message *message, int code, int64_t near_ns, int64_t *time_ns)
{
    const int own = own_code(codec->lookups, code);
    return own != NO_OWN_FIELD && codec->lookups->own.time_field(codec, message, own, near_ns, time_ns);
}

static size_t entries(struct codec *codec, const struct message *message, int code, struct message *found)
{
    return list_entries(read_with_all(codec->lookups, message), code, found);
}

static void each_field(struct codec *codec, const struct message *message, field_visitor *visit, void *context)
{
    struct lookups *lookups = codec->lookups;
    lookups->own.each_field(codec, message, visit, context);
    for (size_t i = 0; i < lookups->fields.count && !(message->flags & MESSAGE_UNKNOWN_TYPE); i++) {
        const struct derived_field *derived = &lookups->fields.items[i];
        struct value value;
        if ((derived->own == NO_OWN_FIELD || !lookups->own.field(codec, message, derived->own, &value)) &&
            read_derived(read_with_all(lookups, message), derived, &value) == FOUND)
            visit(context, derived->name, &value);
    }
}

void lookups_connect_fields(struct codec *codec)
{
    codec->field = field;
    codec->column = codec->column ? column : NULL;
    codec->time_field = time_field;
    codec->entries = codec->entries ? entries : NULL;
    codec->each_field = each_field;
}
