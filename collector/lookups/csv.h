/* Named columns of a CSV file, as a spreadsheet or a script has saved it. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

enum { MAX_CSV_COLUMNS = 8 }; /* that are asked for */

/* The cells are terminated, without their padding, and in the order asked for. The reader adds file and line to `err`.
 */
typedef int csv_row_visitor(void *context, const char *const *cells, size_t line, struct error *err);

struct csv_request {
    const char *file; /* for errors */
    const char *const *columns;
    size_t column_count;
    csv_row_visitor *visit;
    void *context;
};

/*
 * The header is the first row that has all the columns, which also settles the separator. Rows in which they are all
 * empty are skipped.
 */
int csv_read(const struct csv_request *request, const void *bytes, size_t length, struct error *err);
