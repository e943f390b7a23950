/*
 * Tells copies by their bytes, where no sequence can: datagrams that have no number, and messages on lines whose
 * destinations have not been paired yet. It remembers them for all of `lateness`.
 */
#pragma once

#include "base/indexed_ring.h"
#include "correlate/feeds/feed.h"
#include "correlate/feeds/verdict.h"

enum { MAX_CONTENTS = 1 << 23 };

struct seen_content {
    struct ring_link link;
    uint8_t winner; /* the line of its time */
    bool is_ambiguous;
    uint16_t share;
    int64_t time_ns;
    int64_t latest_ns;                   /* when the last of the other lines brought it */
    struct channel *channels[MAX_LINES]; /* that brought it on each line, or NULL */
};

struct contents {
    struct indexed_ring ring; /* of seen_content */
};

struct content {
    uint64_t hash; /* of nothing that a new config changes, such as an index */
    int64_t time_ns;
    int64_t repeat_ns; /* the same bytes on the same line are a copy only within this time */
    struct channel *channel;
    uint8_t line;
    uint16_t share; /* its destination's agent_share, if it is of no channel */
};

void contents_init(struct contents *contents);
void contents_free(struct contents *contents);
/*
 * Gives a verdict, all but its `end`. Returns true if the copy is evidence that its channel and the original's are
 * one: no other destination of either's line has brought the same bytes.
 */
bool contents_take(struct contents *contents, const struct content *content, struct copy_verdict *verdict);
/* Forgets what can have no more copies. With TIME_NONE, all. */
void contents_expire(struct contents *contents, int64_t now_ns, int64_t lateness_ns);
