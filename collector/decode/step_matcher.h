/* Turns one stream's messages into one step's events, a batch and a field at a time. It belongs to its codec's thread.
 */
#pragma once

#include "base/document.h"
#include "base/origin.h"
#include "collector/decode/event.h"
#include "collector/decode/route_fields.h"
#include "collector/decode/stream_set.h"
#include "collector/decode/stream_settings.h"
#include "collector/protocols/codec.h"

/* As written in the config. Each node but `node` and `id` may be NULL. */
struct step_match {
    const struct node *node;
    struct stream_set streams;
    const struct node *type, *where, *id, *becomes;
    const struct node *time;       /* a field whose time stands in for the capture's */
    const struct node *dimensions; /* the path's `by` */
    const struct node *fields;     /* the path's `fields` */
};

/* A path's values are its dimensions and then its fields. NULL past the last. */
static inline const struct node *step_match_value(const struct step_match *match, size_t index)
{
    const size_t dimensions = node_item_count(match->dimensions);
    if (index < dimensions)
        return node_item(match->dimensions, index);
    return index - dimensions < node_item_count(match->fields) ? node_item(match->fields, index - dimensions) : NULL;
}

/* Reads the `stream` of `match->node`: a name, or a list of them. `root` is the whole config. */
int step_match_read_streams(struct step_match *match, const struct node *root, struct error *err);

/* Where a step's events go: each to one of `list_count` lists of the output, by its ID. */
struct event_route {
    uint32_t number;
    size_t first_list, list_count;
    struct event_layout layout;
};

struct step_matcher;

/* Its events go to the first list, with all the values that it can give, until it is given a route. */
struct step_matcher *step_matcher_create(const struct step_match *match, const struct stream_settings *stream,
                                         struct codec *codec, struct origin_table *origins, struct error *err);
/* Takes NULL. */
void step_matcher_free(struct step_matcher *matcher);
/* A bit for each of the path's values that this stream's messages may hold. */
unsigned step_matcher_values(const struct step_matcher *matcher);
/* In an excerpt: whether the message has passed `where` only because a look-up does not know its value. */
bool step_matcher_is_unsure(const struct step_matcher *matcher, const struct message *message);
/* Whether the messages' units need their `route`. */
bool step_matcher_reads_routes(const struct step_matcher *matcher);
/* The layout has at least the matcher's own values. */
void step_matcher_set_route(struct step_matcher *matcher, const struct event_route *route);
const struct event_route *step_matcher_route(const struct step_matcher *matcher);
/* The messages' units have their `details`, which their events take, and their `watermark_ns`. */
void step_matcher_run(struct step_matcher *matcher, const struct message *messages, size_t count,
                      struct event_output *output);
