/*
 * Packets to messages on one thread, for what wants messages and no journeys: a receiver and an agent as the engine
 * has them, so that copies are the same here as there.
 */
#pragma once

#include "correlate/agent.h"

struct decoder;

/* It keeps `origins` from filling up, so that table must not be an engine's. */
struct decoder *decoder_create(const struct stream_list *streams, int64_t lateness_ns, struct origin_table *origins,
                               struct error *err);
/* Takes NULL. */
void decoder_free(struct decoder *decoder);
/* Before the first packet. Units are shown in the order of their packets. */
void decoder_set_visitor(struct decoder *decoder, unit_visitor *visit, void *context);
/* Before the first packet. They are shown when they are final. */
typedef void incident_visitor(void *context, const struct incident *incident);
void decoder_set_incident_visitor(struct decoder *decoder, incident_visitor *visit, void *context);
struct codec *decoder_codec(const struct decoder *decoder, size_t stream);

void decoder_feed(struct decoder *decoder, const struct packet *packets, size_t count);
/* Live: lets event time follow the steady clock while no packet advances it. */
void decoder_pass_time(struct decoder *decoder, int64_t steady_ns);
/* At the end of input: gives up on TCP holes. */
void decoder_finish(struct decoder *decoder);
/* How far event time has come, or TIME_NONE. No message that is not late is more than `lateness` before it. */
int64_t decoder_progress_ns(const struct decoder *decoder);
/* Between calls, in a section of the caller's. Loads into a new decoder, with any config. Origins are not carried. */
void decoder_carry(struct decoder *decoder, struct snapshot *snapshot);
/* After decoder_finish. */
void decoder_print_warnings(const struct decoder *decoder);

/* Whether the unit is a TCP frame that was shown before, and has come again with an earlier time. */
static inline bool decoded_is_frame_again(const struct decoded *decoded)
{
    return decoded->unit->flow && decoded->verdicts->kind == COPY_EARLIER;
}
