/* What the agents and shards find: incidents for the record, and losses that may explain incomplete journeys. */
#pragma once

#include <stdlib.h>

#include "base/array.h"
#include "base/incident.h"
#include "correlate/stitch/journey.h"

/* Events of `stream` may be missing between these times. */
struct loss {
    int64_t begin_ns, end_ns;
    uint64_t processes; /* the process_bit of the tapped process that lost them, or all ones */
    enum journey_reason reason;
    uint16_t stream; /* or EVERY_STREAM */
};

/* Starts as `{0}`. */
struct findings {
    ARRAY_OF(struct incident) incidents;
    ARRAY_OF(struct loss) losses;
};

static inline void findings_clear(struct findings *findings)
{
    findings->incidents.count = findings->losses.count = 0;
}

static inline void findings_free(struct findings *findings)
{
    free(findings->incidents.items);
    free(findings->losses.items);
}
