/* Proposes a path from each kind of order request to the venue's answer. */
#pragma once

#include "analyze/discover/session_key.h"
#include "analyze/discover/stream_plan.h"

enum { REQUEST_KINDS = 3 }; /* new, cancel, replace */

/* What the streams of one order protocol have shown. Starts zeroed. */
struct order_tally {
    uint64_t requests[REQUEST_KINDS], replies[REQUEST_KINDS];
    bool has_lists, has_exec_type_new; /* FIX */
    struct order_connections connections;
};

void order_tally_add(struct order_tally *tally, const struct sighting *sighting);
bool is_order_request(const struct sighting *sighting);
/* Both for a protocol that has had a request. */
const char *new_order_type(const struct candidate *candidate);
const char *order_id_field(const struct candidate *candidate);
/* Entries of `paths`, and of the `lookups` that they need, from a tally for each candidate. */
void round_trips_write(const struct order_tally *tallies, const struct stream_plan *plan, struct buffer *out,
                       struct buffer *lookups);
