/* Proposes a path from each kind of order request to the venue's answer. */
#pragma once

#include "analyze/discover/stream_plan.h"

enum { REQUEST_KINDS = 3 }; /* new, cancel, replace */

/* What one order stream has shown. Starts zeroed. */
struct order_tally {
    uint64_t requests[REQUEST_KINDS], replies[REQUEST_KINDS];
    bool lacks_comp_ids, has_exec_type_new; /* FIX */
};

void order_tally_add(struct order_tally *tally, const struct planned_stream *stream, struct codec *codec,
                     const struct message *message, const char *type);
bool is_order_request(const struct planned_stream *stream, const char *type);
size_t round_trip_count(const struct order_tally *tally);
/* Entries of `paths`. With `qualify`, their names start with the stream's. */
void round_trips_write(const struct order_tally *tally, const struct planned_stream *stream, bool qualify,
                       struct buffer *out);
