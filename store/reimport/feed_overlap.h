/*
 * Feed health from a capture, for seconds that have some already. Counts cannot show whether they are of the same
 * packets, so such rows wait for the journeys to tell. For the sink's thread alone.
 */
#pragma once

#include "base/array.h"
#include "store/ingest/feed_rows.h"
#include "store/reimport/lookup.h"

struct waiting_row {
    struct feed_row row;
    struct feed_changes stored;
};

/* Starts as `{0}`. */
struct feed_overlap {
    struct second_range ever, seen; /* where there were rows at the start; what `stored` is the only second of */
    bool has_stored[MAX_STREAMS];
    struct feed_changes stored[MAX_STREAMS];
    ARRAY_OF(struct waiting_row) waiting;
};

void feed_overlap_init(struct feed_overlap *overlap, struct lookup *lookup);
void feed_overlap_free(struct feed_overlap *overlap);

/* False if the stream has no row for that second, and this one can go on. May wait for the database. */
bool feed_overlap_hold(struct feed_overlap *overlap, struct lookup *lookup, const struct stream_list *streams,
                       const struct feed_row *row);
/*
 * Once the capture `shares` journeys with what is stored, adds what the waiting rows have beyond the stored ones.
 * Until then, adds whole those that are long before `settled_ns`.
 */
void feed_overlap_release(struct feed_overlap *overlap, struct draft *draft, bool shares, int64_t settled_ns);
