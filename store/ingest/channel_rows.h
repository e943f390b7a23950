/* What changed in each channel from one health to the next, as rows of `channel_changes`. */
#pragma once

#include "base/array.h"
#include "correlate/results/health.h"
#include "store/ingest/draft.h"

/* Starts as `{0}`. */
struct channel_rows {
    /* Both by stream and then by name. In `changes`, counters and sums are less what they were the time before. */
    ARRAY_OF(struct channel_health) latest, changes;
    size_t written; /* of `changes` */
};

void channel_rows_take(struct channel_rows *rows, const struct health *health);
/* After that, for each stream in turn. Appends nothing if none of its channels changed. */
void channel_rows_write(struct channel_rows *rows, const struct run *run, const struct stream_list *streams,
                        size_t stream, int64_t second, struct buffer *out);
void channel_rows_free(struct channel_rows *rows);
