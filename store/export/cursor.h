/* A place in the order in which rows became final: see sql/definitions/arrivals.sql. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

enum export_kind { EXPORT_JOURNEYS, EXPORT_ORDERS };

enum { CURSOR_VERSION = 1, CURSOR_BYTES = 128 };

/* All zeroes is before the first row. */
struct export_cursor {
    int64_t arrival, stamp; /* the stamp tells one database's arrival from another's */
    int64_t known;          /* the last arrival of all, up to which troubles have been told */
    int64_t second, key, n; /* the row within the arrival */
};

int export_cursor_read(const char *text, enum export_kind kind, struct export_cursor *cursor, struct error *err);
/* All of its text but `second`, `key` and `n`. Those follow in hexadecimal, each after a dot. */
void export_cursor_prefix(const struct export_cursor *cursor, enum export_kind kind, char text[CURSOR_BYTES]);
