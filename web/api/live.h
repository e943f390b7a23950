/* The figures of the last seconds, which need no database. */
#pragma once

#include "web/history/recent.h"
#include "web/history/tally.h"
#include "web/server.h"

/* One path over the last LIVE_SECONDS whose journeys have all ended. Free it with live_window_free. */
struct live_window {
    int64_t duration_ns; /* shorter just after the start */
    uint64_t statuses[STATUSES];
    struct tally hops[MAX_STEPS];
};

struct live_window live_window_read(struct web *web, const struct glance *glance, size_t path_index);
void live_window_free(struct live_window *window);

/* The body of /api/v1/live. */
cJSON *live_describe(struct web *web);

/* From the first and last seconds that have journeys. What a wrong clock has left after `end_ns` is no part of it. */
void live_add_span(cJSON *live, int64_t first_ns, int64_t last_ns, int64_t end_ns);
