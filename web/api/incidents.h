/* Gaps, bursts, TCP trouble and drops, from the database or else from memory. */
#pragma once

#include "web/api/database.h"

struct incident_filter {
    int64_t from_ns, to_ns;
    const struct stream_set *streams; /* NULL: any. Incidents of every stream always pass */
    const char *kind;                 /* or NULL */
    const char *line, *channel;       /* NULL: any. Empty: those that are not of one */
    int64_t limit;
};

/*
 * Adds those that overlap the period, newest first. `total` counts them all, with a summarised one as the number that
 * it stands for. Returns as database_items, with DATABASE_AWAY for memory's.
 */
int incidents_read(struct request *request, const struct incident_filter *filter, cJSON *incidents, uint64_t *total);
