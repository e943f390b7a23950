/* Reads a stored row of histograms by value, one value at a time. */
#pragma once

#include <libpq-fe.h>

#include "store/values/value_histograms.h"

/* What a result must have side by side, in binary. */
#define PACKED_VALUES_COLUMNS                                                                                 \
    "value_texts, value_sums, value_counts, value_mins, value_maxes, value_errors, value_coarse, value_ends," \
    " value_buckets, bucket_counts"

enum { PACKED_VALUES_COLUMN_COUNT = 10 };

/* It points into the result. */
struct packed_values {
    size_t count, entries;        /* of the whole row */
    const char *buckets, *counts; /* for packed_at */

    /* Of the value in hand. `first` and `entries` are its part of those two. */
    const char *text; /* unterminated; NULL for no value */
    size_t length;
    struct value_totals totals;

    const char *fields[PACKED_VALUES_COLUMN_COUNT], *next_text;
    size_t done;
};

struct packed_values packed_values_open(const PGresult *rows, int row, int first_column);
/* False after the last. */
bool packed_values_next(struct packed_values *values);
