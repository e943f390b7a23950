/* Feed health, clocks, incidents and the ledger, as rows and notes. */
#pragma once

#include "base/incident.h"
#include "store/ingest/feed_rows.h"

/* The previous health, since rows hold what changed. Starts as `{0}`. */
struct health_rows {
    bool started;
    int64_t time_ns;
    struct stream_health streams[MAX_STREAMS];
};

/* A row for each stream that has something to tell. Returns how many. */
size_t health_rows_take_feeds(struct health_rows *previous, const struct health *health,
                              struct feed_row rows[MAX_STREAMS]);
/* All the rest of a health. */
void health_rows_add(struct draft *draft, const struct health *health);
void health_rows_add_incident(struct draft *draft, const struct incident *incident);
