/* The table in a JSON answer, as CSV (RFC 4180) that a spreadsheet will not run. */
#pragma once

#include <cJSON.h>

#include "base/buffer.h"

struct csv_table {
    const char *rows;    /* the answer's array; NULL if it has no table */
    const char *last;    /* an object of the answer that gives one more row, or NULL */
    const char *explode; /* an array in each row that gives a line for each of its items, or NULL */
};

/* Nested values get columns such as `latency.p99_ns`; items of an array go by their `name`, or else by position. */
void csv_write(struct buffer *out, const cJSON *answer, const struct csv_table *table);
