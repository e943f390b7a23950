/* Tells whether a message is an event of a step, and reads its IDs. */
#pragma once

#include "base/limits.h"
#include "collector/decode/event_batch.h"
#include "collector/decode/stream_set.h"
#include "collector/protocols/codec.h"

/* As written in the config. Each node but `node` and `id` may be NULL. */
struct step_match {
    const struct node *node;
    size_t stream;
    struct stream_set streams;
    const struct node *type, *where, *id, *becomes;
    const struct node *time;       /* a field whose time stands in for the capture's */
    const struct node *dimensions; /* the path's `by` */
};

struct step_matcher;

struct step_matcher *step_matcher_create(const struct step_match *match, struct codec *codec, struct error *err);
void step_matcher_free(struct step_matcher *matcher);

struct step_sighting {
    int64_t time_ns;
    size_t id_length, link_length;
    char id[MAX_ID_BYTES], link[MAX_ID_BYTES]; /* `link` is the ID that the journey becomes */
};

/* Off the packet path. `time_ns` is the message's own. */
bool step_matcher_test(const struct step_matcher *matcher, const struct message *message, int64_t time_ns,
                       struct step_sighting *sighting);

/* For the packet path, which picks messages by their type code before it asks for the rest. */

bool step_matcher_takes_type(const struct step_matcher *matcher, uint8_t type);
/* A bit for each of the path's dimensions that this step's messages may hold. */
unsigned step_matcher_dimensions(const struct step_matcher *matcher);
/* MESSAGE_HAS_SEQ or MESSAGE_HAS_NUMERIC_ID if that number is all that the step reads of a message; otherwise 0. */
uint8_t step_matcher_shortcut(const struct step_matcher *matcher);
/* False unless the message meets `where`. Gives the event its IDs, and the slot after it the dimensions. */
bool step_matcher_complete(const struct step_matcher *matcher, const struct message *message, struct event *event,
                           struct buffer *text);
