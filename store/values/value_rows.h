/* Histograms by value, as rows of the tables of histograms. sql/migrations/0011_floor.sql describes them. */
#pragma once

#include "store/values/value_histograms.h"
#include "store/values/value_table.h"

#define VALUE_ROW_COLUMNS                                                                                            \
    "(time, path_id, part, hop, grouped, appliance, dimension, chunk_parts, slice, slices, value_texts, value_sums," \
    " value_counts, value_mins, value_maxes, value_errors, value_coarse, value_ends, value_buckets, bucket_counts)"

/* What the rows of one dimension share. */
struct value_rows {
    int64_t second;
    uint64_t path_id, part;
    const char *appliance;
    size_t dimension;
};

/* How many hops have rows. A path of two steps needs none for its total. */
static inline size_t value_rows_hops(size_t step_count)
{
    return step_count == 2 ? 1 : step_count;
}

void value_rows_write(const struct value_rows *rows, size_t hop, const struct value_table *table,
                      struct value_histograms *histograms, struct buffer *out);
/* In place of those of every hop: a row that names the chunks in which the journeys are. */
void value_rows_refer(const struct value_rows *rows, const int64_t *chunk_parts, size_t count, struct buffer *out);
