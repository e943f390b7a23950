/* A path's `objectives`, which the report holds it to. */
#pragma once

#include "base/settings.h"

enum { MAX_OBJECTIVES = 32 };

enum objective_metric { OBJECTIVE_PERCENTILE, OBJECTIVE_MAX, OBJECTIVE_LOST };

struct objective {
    const char *metric_name;
    enum objective_metric metric;
    uint32_t spared_millionths; /* the share of samples that may be slower than the limit, or be lost */
    size_t hop;                 /* the last is the total */
    int64_t limit_ns;
    int64_t min_samples;
};

struct objective_list {
    size_t count;
    struct objective items[MAX_OBJECTIVES];
};

/* `list` may be NULL. `steps` are its path's. */
int objective_list_read(const struct node *list, const struct node *steps, struct objective_list *objectives,
                        struct error *err);
