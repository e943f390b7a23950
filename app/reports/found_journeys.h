/* What `hopstitch find` prints. The rows are those of the statements in store/query/search.h. */
#pragma once

#include <libpq-fe.h>

#include "base/zone.h"

/* The first `count`, as a table with a column for each dimension and field. NULL is the local zone. */
void found_journeys_print(const PGresult *journeys, int count, const struct zone *zone);
void found_journeys_print_json(const PGresult *journeys, int count);
/* On standard error. */
void found_journeys_note_gaps(const PGresult *gaps, const struct zone *zone);
