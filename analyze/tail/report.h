/* What is gathered for one path, and the report on it. docs/why-slow.md defines every figure. */
#pragma once

#include "analyze/tail/sample.h"
#include "analyze/tail/spans.h"
#include "correlate/results/results.h"

enum { TAIL_INCIDENT_KINDS = 4 };

static inline enum incident_kind tail_incident_kind(size_t index)
{
    static const enum incident_kind kinds[TAIL_INCIDENT_KINDS] = {INCIDENT_MICROBURST, INCIDENT_FEED_GAP,
                                                                  INCIDENT_RETRANSMISSION, INCIDENT_ZERO_WINDOW};
    return kinds[index];
}

struct tail_path {
    const struct path_settings *settings;
    struct stream_set streams; /* of all its steps */
    struct tail_sample sample;
    struct spans incidents[TAIL_INCIDENT_KINDS];
};

/* The incidents must have been settled. */
cJSON *tail_report(const struct tail_path *path);
