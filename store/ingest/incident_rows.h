/* Incidents, as rows of the table of that name. */
#pragma once

#include "base/incident.h"
#include "base/slot_table.h"
#include "store/ingest/draft.h"

/* How often a capture has lately given each row, so that equal incidents are not taken for one. Starts as `{0}`. */
struct incident_rows {
    struct slot_table digests;
    uint32_t *repeats;
};

void incident_rows_add(struct incident_rows *rows, struct draft *draft, const struct incident *incident);
void incident_rows_free(struct incident_rows *rows);
