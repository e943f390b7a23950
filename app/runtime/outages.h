/* Tells of sources that are down: the alert `source_down`, and a row of `gaps`. */
#pragma once

#include "store/store.h"

/* Starts as `{0}`. */
struct outages {
    struct outage told[MAX_SOURCES];
};

/* With each health. */
void outages_report(struct outages *outages, const struct health *health, struct store *store, struct alerts *alerts);
