/* Query results on standard output, row by row, so that any number fit in memory. */
#pragma once

#include <libpq-fe.h>

enum print_format { PRINT_TABLE, PRINT_JSON, PRINT_CSV };

/* These two need no printer, and make no table. Only CSV has a header. */
void print_header(enum print_format format, const PGresult *columns);
void print_row(enum print_format format, const PGresult *rows, int index);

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
