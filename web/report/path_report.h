/* One path's part of a report. */
#pragma once

#include "web/report/figures.h"

/* A report while it is being gathered. After one failure, no further query is made. */
struct gathering {
    struct store *store;
    struct report_scope scope;
    cJSON *database;
    enum query_outcome outcome;
    struct error *err;
};

/* An empty object after a failure. */
cJSON *gather_part(struct gathering *gathering, enum report_part part);
/* Whether a row of the database's `appliances` or `paths` is in the report's scope. */
bool gathering_includes(const struct gathering *gathering, const char *appliance);
void path_report_add(struct gathering *gathering, const struct path_settings *path, cJSON *paths);
