/* What changed between two sides: each path's cost is split into how often it is called and how long a call takes. */
#pragma once

#include "analyze/calls/path_table.h"

enum cause {
    NEW_CALLS,
    EXTRA_CALLS,
    FEWER_CALLS,
    REMOVED_CALLS,
    MORE_INSTRUCTIONS,
    FEWER_INSTRUCTIONS,
    SLOWER,
    FASTER
};

struct change {
    uint32_t path;
    enum cause cause;
    bool real;              /* beyond the noise */
    struct difference cost; /* nanoseconds for each invocation; of new or extra calls, with all that they call */
};

/* One path by itself, for each invocation. */
struct path_summary {
    double rates[SIDES], self_ns[SIDES], instructions[SIDES];
    double real_delta_ns;  /* its own part in the real changes */
    double margin_ns;      /* of the change in self_ns */
    uint32_t count_change; /* the change that holds its extra calls, plus one */
};

struct changes {
    ARRAY_OF(struct change) list; /* the largest first */
    struct path_summary *paths;
    struct difference total;
    bool has_hidden_work;
    double noise;      /* with one run on a side: the share by which a path may differ for no reason */
    double verdict_ns; /* the part of the total's change that is beyond the noise */
};

void changes_find(struct changes *changes, const struct path_table *table);
void changes_free(struct changes *changes);
