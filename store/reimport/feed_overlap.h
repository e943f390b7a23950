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

struct stream_overlap {
    bool has_stored;
    struct feed_changes stored;
    /* The channels of a row that had nothing new, in case more of its second follows. */
    int64_t passed_second;
    struct buffer passed_channels;
};

/* Starts as `{0}`. */
struct feed_overlap {
    const struct stream_list *settings;
    struct second_range ever, seen; /* where there were rows at the start; what `stored` is the only second of */
    struct stream_overlap *streams;
    ARRAY_OF(struct waiting_row) waiting;
    size_t waiting_bytes; /* of their channels */
};

void feed_overlap_init(struct feed_overlap *overlap, struct lookup *lookup, const struct stream_list *streams);
void feed_overlap_free(struct feed_overlap *overlap);

/*
 * Takes over the row, unless the stream has none for that second: then it returns false, and this one can go on. May
 * wait for the database.
 */
bool feed_overlap_hold(struct feed_overlap *overlap, struct lookup *lookup, const struct feed_row *row);
/*
 * Once the capture `shares` journeys with what is stored, adds what the waiting rows have beyond the stored ones.
 * Until then, adds whole those that are long before `settled_ns`.
 */
void feed_overlap_release(struct feed_overlap *overlap, struct draft *draft, bool shares, int64_t settled_ns);
