#include <stdio.h>
#include <stdlib.h>

#include "collector/decode/matcher_state.h"
#include "collector/lookups/lookups.h"

int step_match_read_streams(struct step_match *match, const struct node *root, struct error *err)
{
    const struct node *names = node_get(match->node, "stream");
    for (size_t i = 0; i < node_item_count(names); i++) {
        int stream = settings_find_named(node_get(root, "streams"), node_item(names, i), err);
        if (stream < 0)
            return -1;
        if (stream_set_has(&match->streams, stream))
            return node_error(node_item(names, i), err, "'%.80s' is listed twice", node_item(names, i)->text);
        stream_set_add(&match->streams, stream);
    }
    return 0;
}

static int find_field(struct step_matcher *matcher, const char *name, struct error *cause)
{
    int field = matcher->codec->want_field(matcher->codec, name, cause);
    if (field >= 0)
        return field;
    enum route_field of_route = route_field_find(name);
    matcher->reads_routes |= of_route != ROUTE_FIELDS;
    return of_route == ROUTE_FIELDS ? NO_FIELD : FIRST_ROUTE_FIELD - (int)of_route;
}

/* `name` is the node's text, or its key. */
static int want_field(struct step_matcher *matcher, const struct node *node, const char *name, int *field,
                      struct error *err)
{
    struct error cause;
    *field = find_field(matcher, name, &cause);
    return *field == NO_FIELD ? node_error(node, err, "%s", cause.text) : 0;
}

static int want_fields(struct step_matcher *matcher, const struct node *names, struct field_list *list,
                       struct error *err)
{
    for (; list->count < node_item_count(names); list->count++) {
        const struct node *name = node_item(names, list->count);
        if (want_field(matcher, name, name->text, &list->fields[list->count], err))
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
        matcher->types[type] = 1;
    }
    return 0;
}

static int want_conditions(struct step_matcher *matcher, const struct node *where, struct error *err)
{
    for (size_t i = 0; where && i < where->count; i++) {
        const struct node *values = &where->items[i];
        struct condition *condition = ARRAY_PUSH(matcher->conditions);
        *condition = (struct condition){0};
        if (want_field(matcher, values, values->key, &condition->field, err))
            return -1;
        const bool may_not_know = lookups_may_not_know(matcher->codec->lookups, condition->field);
        if (allowed_values_read(&condition->allowed, values, may_not_know ? LOOKUP_UNKNOWN : NULL, err))
            return -1;
    }
    return 0;
}

/* A time that a message carries is on its sender's clock, of which nothing is known. */
static int want_time(struct step_matcher *matcher, const struct node *time, const struct stream_settings *stream,
                     struct origin_table *origins, struct error *err)
{
    if (!time)
        return 0;
    if (want_field(matcher, time, time->text, &matcher->time_field, err))
        return -1;
    if (matcher->time_field < 0)
        return node_error(time, err, "'%.80s' holds no time", time->text);
    char clock[2 * NAME_BYTES];
    snprintf(clock, sizeof clock, "%s.%s", stream->name, time->text);
    matcher->origins = origins;
    matcher->time_details.error_ns = ERROR_UNKNOWN;
    struct value name = value_text(clock, strlen(clock));
    origin_set_name(matcher->time_details.clock, &name);
    return 0;
}

/* A value is a field of any step that has it, or `STEP.FIELD`. */
static void want_values(struct step_matcher *matcher, const struct step_match *match)
{
    const struct node *step = node_get(match->node, "name");
    size_t length = step ? strlen(step->text) : 0;
    for (size_t i = 0; i < MAX_PATH_VALUES; i++) {
        const char *name = step_match_value(match, i) ? step_match_value(match, i)->text : NULL;
        if (name && length && strncmp(name, step->text, length) == 0 && name[length] == '.')
            name += length + 1;
        struct error unknown_here;
        matcher->values[i] = name ? find_field(matcher, name, &unknown_here) : NO_FIELD;
    }
}

struct step_matcher *step_matcher_create(const struct step_match *match, const struct stream_settings *stream,
                                         struct codec *codec, struct origin_table *origins, struct error *err)
{
    struct step_matcher *matcher = must_calloc(1, sizeof *matcher);
    *matcher = (struct step_matcher){codec, stream->is_tap, .time_field = NO_FIELD};
    if (want_types(matcher, match->type, err) || want_conditions(matcher, match->where, err) ||
        want_fields(matcher, match->id, &matcher->id, err) ||
        want_fields(matcher, match->becomes, &matcher->becomes, err) ||
        want_time(matcher, match->time, stream, origins, err)) {
        if (node_item_count(node_get(match->node, "stream")) > 1)
            error_prefix(err, "stream %s", stream->name);
        step_matcher_free(matcher);
        return NULL;
    }
    want_values(matcher, match);
    matcher->route =
        (struct event_route){.list_count = 1, .layout = event_layout_of(match->becomes, step_matcher_values(matcher))};
    return matcher;
}

void step_matcher_free(struct step_matcher *matcher)
{
    if (!matcher)
        return;
    for (size_t i = 0; i < matcher->conditions.count; i++)
        allowed_values_free(&matcher->conditions.items[i].allowed);
    free(matcher->conditions.items);
    free(matcher);
}

unsigned step_matcher_values(const struct step_matcher *matcher)
{
    unsigned bits = 0;
    for (size_t i = 0; i < MAX_PATH_VALUES; i++)
        bits |= (unsigned)(matcher->values[i] != NO_FIELD) << i;
    return bits;
}

bool step_matcher_is_unsure(const struct step_matcher *matcher, const struct message *message)
{
    for (size_t i = 0; i < matcher->conditions.count; i++) {
        const int field = matcher->conditions.items[i].field;
        struct value value;
        if (lookups_may_not_know(matcher->codec->lookups, field) &&
            matcher->codec->field(matcher->codec, message, field, &value) && value.kind == VALUE_TEXT &&
            memmem(value.text.bytes, value.text.length, LOOKUP_UNKNOWN, strlen(LOOKUP_UNKNOWN)))
            return true;
    }
    return false;
}

bool step_matcher_reads_routes(const struct step_matcher *matcher)
{
    return matcher->reads_routes;
}

void step_matcher_set_route(struct step_matcher *matcher, const struct event_route *route)
{
    matcher->route = *route;
}

const struct event_route *step_matcher_route(const struct step_matcher *matcher)
{
    return &matcher->route;
}
