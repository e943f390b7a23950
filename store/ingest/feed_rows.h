/* One second of one stream, as a row of `feed_seconds`. */
#pragma once

#include "correlate/results/health.h"
#include "store/ingest/draft.h"

/* Nothing but counters. One can fall, as `missing` does when a gap is filled, so they are read as signed. */
struct feed_changes {
    struct stream_counters decoding;
    struct feed_counters feed;
    struct line_counters lines[MAX_LINES];
};

struct feed_row {
    int64_t second;
    size_t stream;
    bool stale;
    struct feed_changes changes;
    struct burst_peak peaks[BURST_WINDOWS];
    struct buffer channels; /* rows of `channel_changes`, which are stored together with it */
};

/* False if the stream had nothing to tell. */
bool feed_row_make(struct feed_row *row, int64_t second, size_t stream, const struct stream_health *now,
                   const struct stream_health *before);
/* Frees its channels. */
void feed_row_add(struct draft *draft, struct feed_row *row);
/*
 * Adds only what goes beyond `stored`. If that is any packet, its channels take the place of the stored ones, and are
 * freed.
 */
void feed_row_add_excess(struct draft *draft, struct feed_row *row, const struct feed_changes *stored);

/* Adds the JSON of a stored row to `sum`. */
void feed_changes_read(struct feed_changes *sum, const char *counters, const char *lines);
/* What is left of each counter of `ours` without `theirs`: never past zero, and never more than it was. */
struct feed_changes feed_changes_less(const struct feed_changes *ours, const struct feed_changes *theirs);
