/* Feed health, clocks, incidents and the ledger, as rows and notes. */
#pragma once

#include "base/incident.h"
#include "correlate/health.h"
#include "store/draft.h"

/* The previous health, since rows hold what changed. Starts as `{0}`. */
struct health_rows {
    bool started;
    int64_t time_ns;
    struct stream_health streams[MAX_STREAMS];
};

void health_rows_add(struct health_rows *previous, struct draft *draft, const struct health *health);
void health_rows_add_incident(struct draft *draft, const struct incident *incident);
