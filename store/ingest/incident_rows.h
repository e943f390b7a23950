/* Incidents, as rows of the table of that name. */
#pragma once

#include "base/incident.h"
#include "store/ingest/draft.h"

void incident_rows_add(struct draft *draft, const struct incident *incident);
