/* Proposes a path from each order back to the last tick of its symbol, for a capture that has no marks. */
#pragma once

#include "analyze/discover/sighting.h"
#include "analyze/discover/stream_plan.h"

struct last_ticks;

struct last_ticks *last_ticks_create(void);
void last_ticks_free(struct last_ticks *ticks);
/* For the messages of feeds and of order protocols, in order of time. */
void last_ticks_add(struct last_ticks *ticks, const struct sighting *sighting);
/* Entries of `paths`: one for each feed protocol and order protocol whose symbols meet. */
void last_ticks_write(const struct last_ticks *ticks, const struct stream_plan *plan, struct buffer *out);
/* The same as comments, for a feed whose security IDs cannot be read without its schema. */
void last_ticks_write_hints(const struct last_ticks *ticks, const struct stream_plan *plan, struct buffer *out);
