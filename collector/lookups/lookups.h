/*
 * One stream's derived fields. They take over its codec's functions for fields, so that whatever reads messages has
 * them, and a codec without look-ups is left as it is. They belong to the codec's thread, and are closed with it.
 */
#pragma once

#include "collector/decode/stream_settings.h"
#include "collector/stream_counters.h"

/* Stands for a value, or a part of an ID, that was learnt from packets which are not at hand. */
#define LOOKUP_UNKNOWN "\x01unknown"

/* Sets `codec->lookups` if the stream has any. After a failure the codec still has to be closed. */
int lookups_attach(struct codec *codec, const struct stream_list *streams, size_t stream,
                   struct stream_counters *counters, struct error *err);
bool lookups_learn(const struct lookups *lookups);
/* Whether units need their `route`. */
bool lookups_read_routes(const struct lookups *lookups);
/* For an excerpt of a capture: what has not been learnt reads as LOOKUP_UNKNOWN, and `each_field` leaves it out. */
void lookups_expect_excerpt(struct lookups *lookups);
/* Whether that code from `want_field` may read as LOOKUP_UNKNOWN. Takes NULL. */
bool lookups_may_not_know(const struct lookups *lookups, int field);

/* For every unit, before its fields are read. `scope` tells its channel's session, or its connection, from others. */
void lookups_begin_unit(const struct lookups *lookups, struct unit *unit, uint64_t scope);
/* Then for its messages from `first` to `end` that are no copies, in the order sent: answers them, and learns. */
void lookups_take(struct lookups *lookups, struct unit *unit, size_t first, size_t end);
/* No copy of a message from before then will be read any more. */
void lookups_forget_answers(struct lookups *lookups, int64_t before_ns);
/* Takes sections of its own. */
void lookups_carry(struct lookups *lookups, struct snapshot *snapshot);
