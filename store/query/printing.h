/* Query results on standard output, row by row, so that any number fit in memory. */
#pragma once

#include <libpq-fe.h>

enum print_format { PRINT_TABLE, PRINT_JSON, PRINT_CSV };

enum { MEASURED_ROWS = 1000 }; /* a table's columns are as wide as these need */

/* Starts with only `format` set. */
struct printer {
    enum print_format format;
    size_t row_count, held_count;
    PGresult *held[MEASURED_ROWS];
    size_t *widths;
};

/* Takes over a result of one row. */
void printer_add_row(struct printer *printer, PGresult *row);
/* `columns` describes the rows. The printer is then ready for another statement. */
void printer_finish(struct printer *printer, const PGresult *columns);
/* After a failure. */
void printer_discard(struct printer *printer);
