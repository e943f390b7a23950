#include <inttypes.h>

#include "collector/lookups/key.h"
#include "collector/lookups/lookups_state.h"

/* The number of fields if there is none of that name. */
static size_t find_derived(const struct lookups *lookups, const char *name)
{
    size_t index = 0;
    while (index < lookups->fields.count && strcmp(lookups->fields.items[index].name, name) != 0)
        index++;
    return index;
}

static int want_field(struct codec *codec, const char *name, struct error *err)
{
    const struct lookups *lookups = codec->lookups;
    const size_t index = find_derived(lookups, name);
    if (index < lookups->fields.count)
        return FIRST_DERIVED_CODE + (int)index;
    const int field = lookups->own.want_field(codec, name, err);
    for (size_t i = 0; field < 0 && i < lookups->fields.count; i++) {
        const struct error cause = *err;
        error_set(err, "%s%s %s", cause.text, i ? "," : "; from look-ups:", lookups->fields.items[i].name);
    }
    return field;
}

/* Only the first `usable` look-ups count, so that none depends on itself. */
static int want_source(struct lookups *lookups, const struct node *node, const char *name, size_t usable, int *field,
                       struct error *err)
{
    struct error cause;
    if ((*field = want_field(lookups->codec, name, &cause)) < 0) {
        if (route_field_find(name) == ROUTE_FIELDS)
            return node_error(node, err, "%s", cause.text);
        *field = FIRST_ROUTE_CODE + (int)route_field_find(name);
        lookups->reads_routes = true;
    }
    if (*field < FIRST_DERIVED_CODE)
        return 0;
    const struct derived_field *derived = &lookups->fields.items[*field - FIRST_DERIVED_CODE];
    if (derived->own == NO_OWN_FIELD && derived->lookups.items[0] >= usable)
        return node_error(node, err, "'%.80s' must come from a look-up that is listed before this one", name);
    return 0;
}

static int want_condition(struct lookups *lookups, const struct node *values, size_t usable,
                          struct lookup_condition *condition, struct error *err)
{
    *condition = (struct lookup_condition){0};
    for (size_t i = 0; i < node_item_count(values) && node_item(values, i)->kind == NODE_TEXT; i++)
        *ARRAY_PUSH(condition->allowed) =
            key_add_text(0, node_item(values, i)->text, strlen(node_item(values, i)->text));
    if (!condition->allowed.count || condition->allowed.count < node_item_count(values))
        return node_error(values, err, "must be a value or a list of values");
    return want_source(lookups, values, values->key, usable, &condition->field, err);
}

static int want_rule(struct lookups *lookups, const struct lookup_rule_settings *settings, size_t usable,
                     struct lookup_rule *rule, struct error *err)
{
    *rule = (struct lookup_rule){.value = NO_OWN_FIELD};
    memset(rule->types, !settings->type, sizeof rule->types);
    for (size_t i = 0; i < node_item_count(settings->type); i++) {
        struct error cause;
        const int type = lookups->codec->want_type(lookups->codec, node_item(settings->type, i)->text, &cause);
        if (type < 0)
            return node_error(node_item(settings->type, i), err, "%s", cause.text);
        rule->types[type] = true;
    }
    for (size_t i = 0; settings->where && i < settings->where->count; i++)
        if (want_condition(lookups, &settings->where->items[i], usable, ARRAY_PUSH(rule->conditions), err))
            return -1;
    for (; rule->key_count < node_item_count(settings->key); rule->key_count++) {
        const struct node *name = node_item(settings->key, rule->key_count);
        if (want_source(lookups, name, name->text, usable, &rule->key[rule->key_count], err))
            return -1;
    }
    const struct node *value = settings->value ? node_item(settings->value, 0) : NULL;
    return value ? want_source(lookups, value, value->text, lookups->all.count, &rule->value, err) : 0;
}

static int want_lookup(struct lookups *lookups, size_t index, struct error *err)
{
    struct lookup *lookup = &lookups->all.items[index];
    const struct lookup_settings *settings = lookup->settings;
    if (want_rule(lookups, &(struct lookup_rule_settings){settings->type, settings->where, settings->key}, index,
                  &lookup->asks, err))
        return -1;
    for (size_t i = 0; i < settings->rules.count; i++) {
        struct lookup_rule_settings of_rule = settings->rules.items[i];
        of_rule.key = of_rule.key ?: settings->key;
        if (want_rule(lookups, &of_rule, index, ARRAY_PUSH(lookup->rules), err))
            return -1;
        lookup->rules.items[i].has_own_key = of_rule.key != settings->key;
    }
    return 0;
}

static void add_lookup(struct lookups *lookups, const struct lookup_settings *settings)
{
    const size_t field = find_derived(lookups, settings->name);
    if (field == lookups->fields.count) {
        const int own = lookups->own.want_field(lookups->codec, settings->name, &(struct error){0});
        *ARRAY_PUSH(lookups->fields) = (struct derived_field){settings->name, own < 0 ? NO_OWN_FIELD : own};
    }
    *ARRAY_PUSH(lookups->fields.items[field].lookups) = lookups->all.count;
    uint64_t identity = settings->fingerprint;
    for (size_t i = 0; i < lookups->all.count; i++)
        identity += lookups->all.items[i].settings->fingerprint == settings->fingerprint;
    struct lookup *lookup = ARRAY_PUSH(lookups->all);
    *lookup = (struct lookup){settings, .field = field, .identity = identity};
    learnt_table_init(&lookup->learnt, settings->rules.count ? settings->limit : 0, settings->keep_ns);
    lookups->learns |= settings->rules.count > 0;
}

static void free_rule(struct lookup_rule *rule)
{
    for (size_t i = 0; i < rule->conditions.count; i++)
        free(rule->conditions.items[i].allowed.items);
    free(rule->conditions.items);
}

static void close_codec(struct codec *codec)
{
    struct lookups *lookups = codec->lookups;
    for (size_t index = 0; index < lookups->all.count; index++) {
        struct lookup *lookup = &lookups->all.items[index];
        free_rule(&lookup->asks);
        for (size_t i = 0; i < lookup->rules.count; i++)
            free_rule(&lookup->rules.items[i]);
        free(lookup->rules.items);
        learnt_table_free(&lookup->learnt);
    }
    for (size_t i = 0; i < lookups->fields.count; i++)
        free(lookups->fields.items[i].lookups.items);
    free(lookups->fields.items);
    free(lookups->all.items);
    free(lookups->entries);
    ring_free(&lookups->answers);
    lookups->own.close(codec);
    free(lookups);
}

static void take_over(struct codec *codec, struct stream_counters *counters)
{
    struct lookups *lookups = must_calloc(1, sizeof *lookups);
    *lookups = (struct lookups){codec, *codec, counters};
    answer_log_init(&lookups->answers);
    lookups->entries = codec->entries ? must_calloc(MAX_UNIT_MESSAGES, sizeof *lookups->entries) : NULL;
    codec->lookups = lookups;
    codec->want_field = want_field;
    codec->close = close_codec;
    lookups_connect_fields(codec);
}

int lookups_attach(struct codec *codec, const struct stream_list *streams, size_t stream,
                   struct stream_counters *counters, struct error *err)
{
    const struct stream_settings *of_stream = &streams->items[stream];
    for (size_t i = 0; streams->lookups && i < streams->lookups->count; i++) {
        const struct lookup_settings *settings = &streams->lookups->items[i];
        if (!stream_set_has(&settings->streams, stream))
            continue;
        if (of_stream->is_tap && settings->rules.count)
            return node_error(node_get(settings->node, "learn"), err,
                              "stream %s is a tap, whose look-ups cannot learn; give its marks the field",
                              of_stream->name);
        if (!codec->lookups)
            take_over(codec, counters);
        add_lookup(codec->lookups, settings);
    }
    for (size_t i = 0; codec->lookups && i < codec->lookups->all.count; i++)
        if (want_lookup(codec->lookups, i, err))
            return node_item_count(node_get(codec->lookups->all.items[i].settings->node, "stream")) > 1
                       ? error_prefix(err, "stream %s", of_stream->name)
                       : -1;
    codec->spans_connections |= codec->lookups && codec->lookups->learns;
    return 0;
}

bool lookups_learn(const struct lookups *lookups)
{
    return lookups->learns;
}

bool lookups_read_routes(const struct lookups *lookups)
{
    return lookups->reads_routes;
}

void lookups_expect_excerpt(struct lookups *lookups)
{
    lookups->is_of_excerpt = lookups->learns;
}

bool lookups_may_not_know(const struct lookups *lookups, int field)
{
    return lookups && lookups->is_of_excerpt && field >= FIRST_DERIVED_CODE;
}

void lookups_forget_answers(struct lookups *lookups, int64_t before_ns)
{
    answer_log_forget(&lookups->answers, before_ns);
}

void lookups_carry(struct lookups *lookups, struct snapshot *snapshot)
{
    struct snapshot_section around;
    for (size_t i = 0; i < lookups->all.count; i++) {
        struct lookup *lookup = &lookups->all.items[i];
        if (!lookup->rules.count || !snapshot_begin(snapshot, &around, "learnt %" PRIx64, lookup->identity))
            continue;
        lookups->counters->lookup_evicted += learnt_table_carry(&lookup->learnt, snapshot);
        snapshot_end(snapshot, &around);
    }
    if (snapshot_holds(snapshot, RESUME_NEXT_FILE) && snapshot_begin(snapshot, &around, "answers")) {
        answer_log_carry(&lookups->answers, snapshot);
        snapshot_end(snapshot, &around);
    }
}
