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

/* A tap datagram that was no copy. Times are after `offset`. */
struct tap_receipt {
    uint64_t packet, run;
    int64_t heard_ns;          /* when it came, in event time */
    int64_t first_ns, last_ns; /* its earliest and latest marks, or TIME_NONE */
    int64_t sent_ns;           /* by its sender's clock, or TIME_NONE */
    int64_t lead_ns;           /* how far from the future its marks are, or 0 */
    uint16_t origin, stream;
    bool has_ended;  /* the process has */
    bool has_loss;   /* it shows that datagrams or marks before it are missing */
    bool is_damaged; /* some of its marks may not have been read */
};

/* Starts as `{0}`. */
struct findings {
    ARRAY_OF(struct incident) incidents;
    ARRAY_OF(struct loss) losses;
    ARRAY_OF(struct tap_receipt) receipts;
};

static inline void findings_clear(struct findings *findings)
{
    findings->incidents.count = findings->losses.count = findings->receipts.count = 0;
}

static inline void findings_free(struct findings *findings)
{
    free(findings->incidents.items);
    free(findings->losses.items);
    free(findings->receipts.items);
}
