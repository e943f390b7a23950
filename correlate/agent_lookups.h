/* The packet path of a stream that has look-ups: they see each message once, and in the order sent. */
#pragma once

#include "correlate/agent_state.h"

/* For a frame that has been split. `is_fresh` unless it is a copy or has no time. */
void agent_look_up_frame(struct agent_stream *stream, const struct reassembly *from, struct unit *unit, bool is_fresh);
/*
 * For a datagram that has been split and judged. Returns false if it can be shown and added to the batch as usual.
 * Otherwise that is done when its turn comes, the unit is no longer valid, and `fresh` has how many of its
 * messages are no copies.
 */
bool agent_look_up_datagram(struct agent *agent, struct agent_stream *stream, const struct datagram *datagram,
                            size_t *fresh);
/* For one with no time, which is only shown. */
void agent_look_up_untimed(const struct agent_stream *stream, struct unit *unit);
/* At a checkpoint: stops waiting for the gaps before datagrams that are from before then. */
void agent_give_up_gaps(struct agent *agent, int64_t before_ns);
/* For the agent that has all of the stream, if its look-ups learn. Takes sections of its own. */
void agent_carry_lookups(struct agent *agent, size_t stream, struct snapshot *snapshot);
