/* What the appliance's health says of each subject of a rule that is not on a path. */
#pragma once

#include "analyze/alerts/rules.h"
#include "base/array.h"
#include "correlate/results/health.h"

struct period {
    int64_t begin_ns, end_ns;
};

struct reading {
    char subject[SUBJECT_BYTES];
    size_t stream;       /* for a rule on streams */
    uint64_t total;      /* of what the rule counts, or of clock faults, since the start */
    int64_t heard_ns;    /* when a stream or sender was last heard, or TIME_NONE */
    int64_t limit_ns;    /* for how long it may be silent */
    struct period pause; /* a sender's latest silence that has ended */
    bool exited;         /* a sender that is not missed */
    bool faulty;         /* a clock, now */
};

typedef ARRAY_OF(struct reading) reading_list;

/* Replaces what the list held. Each subject comes once. */
void readings_take(const struct alert_rule *rule, const struct health *health, reading_list *readings);
