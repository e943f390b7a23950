/* Feed health, clocks and the ledger, as rows and notes. */
#pragma once

#include "store/ingest/channel_rows.h"
#include "store/ingest/feed_rows.h"

/* The previous health, since rows hold what changed. Starts as `{0}`. */
struct health_rows {
    bool started;
    int64_t time_ns;
    int64_t second; /* that it told of */
    struct stream_health *streams;
    struct channel_rows channels;
    struct feed_row *feeds;
};

/* Puts a row in `feeds` for each stream that has something to tell, and returns how many. The caller takes them over.
 */
size_t health_rows_take_feeds(struct health_rows *previous, const struct run *run, const struct health *health);
/* All the rest of a health. */
void health_rows_add(struct draft *draft, const struct health *health, bool with_clocks);
/* After a reload: the next rows are of what has changed since this health, which may have other streams. */
void health_rows_count_from(struct health_rows *previous, const struct health *health);
/* What a crash would lose, and when a restart's blind time begins and ends. After the draft's `settled_ns` is set. */
void health_rows_note_watch(struct draft *draft, const struct health *health);
void health_rows_free(struct health_rows *previous);
