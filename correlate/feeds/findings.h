/* What arbitration finds: incidents for the record, and losses that may explain incomplete journeys. */
#pragma once

#include "base/array.h"
#include "base/incident.h"
#include "correlate/stitch/journey.h"

/* Events of `stream` may be missing between these times. */
struct loss {
    int64_t begin_ns, end_ns;
    enum journey_reason reason;
    uint16_t origin; /* any of the tapped process that lost them, or ORIGIN_UNKNOWN */
    uint16_t stream; /* or EVERY_STREAM */
};

/* A copy that carries an earlier time than the event that was passed on. */
struct retiming {
    size_t slot; /* the copy's, in its batch */
    int64_t from_ns;
};

struct findings {
    ARRAY_OF(struct incident) incidents;
    ARRAY_OF(struct loss) losses;
    ARRAY_OF(struct retiming) retimings;
};
