/* Of a capture's feed health, incidents and clocks, what the name has not stored. For the sink's thread alone. */
#pragma once

#include "base/incident.h"
#include "store/ingest/feed_rows.h"
#include "store/reimport/stored_ranges.h"

struct stream_overlap {
    struct stored_ranges seconds, incidents, orders;
    /* Of the latest second that was stored in part: what is stored beyond our rows so far, and those rows' channels. */
    int64_t edge_second;
    struct feed_changes stored;
    struct buffer passed_channels;
};

/* Starts as `{0}`. */
struct feed_overlap {
    size_t stream_count;
    struct stream_overlap *streams;
    struct stored_ranges any_incidents, clocks;
};

enum feed_verdict {
    FEED_ROW_NEW,
    FEED_ROW_STORED,
    FEED_ROW_AT_EDGE, /* the stored results begin or end in its second */
};

void feed_overlap_init(struct feed_overlap *overlap, const struct stream_list *streams);
void feed_overlap_free(struct feed_overlap *overlap);

/* These three may wait for the database. */
enum feed_verdict feed_overlap_judge(struct feed_overlap *overlap, struct lookup *lookup, const struct feed_row *row);
bool feed_overlap_has_incident(struct feed_overlap *overlap, struct lookup *lookup, const struct incident *incident);
bool feed_overlap_has_clocks(struct feed_overlap *overlap, struct lookup *lookup, int64_t time_ns);

/* After FEED_ROW_AT_EDGE: adds what the row has beyond the stored counts, and takes over its channels. */
void feed_overlap_add_excess(struct feed_overlap *overlap, struct draft *draft, struct feed_row *row);
/* By the time of its first message. */
bool feed_overlap_has_order(struct feed_overlap *overlap, struct lookup *lookup, const char *stream_name,
                            int64_t first_ns, bool was_sent);
