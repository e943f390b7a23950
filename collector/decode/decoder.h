/* Packets to messages: peels layers, picks streams, reassembles TCP and runs each stream's codec. One thread. */
#pragma once

#include "base/origin.h"
#include "collector/decode/step_matcher.h"
#include "collector/decode/stream_settings.h"

/* One datagram or TCP frame, as it is decoded. */
struct decoded {
    size_t stream, line;
    struct codec *codec;
    const struct unit *unit;
    /* The numbers (from 0, in the order fed) of the first and last packets that carried any of its bytes. */
    uint64_t first_packet, last_packet;
    uint64_t flow; /* the same for all that goes in one direction between two ports; see decoder_flow_of */
};

/* Sees copies of datagrams too. A wire message's time is the unit's; a tap mark's is its own. Both include `offset`. */
typedef void unit_visitor(void *context, const struct decoded *decoded);

struct decoder;

struct decoder *decoder_create(const struct stream_list *streams, int64_t lateness_ns, struct origin_table *origins,
                               struct error *err);
void decoder_free(struct decoder *decoder);
/* Before the first packet. */
void decoder_set_visitor(struct decoder *decoder, unit_visitor *visit, void *context);
/* The visitor also sees a TCP frame again when a copy of it comes later with an earlier time. */
void decoder_show_earlier_copies(struct decoder *decoder);
struct codec *decoder_codec(const struct decoder *decoder, size_t stream);

/* For packets that follow each other in memory, as in a file: fetches later ones while it decodes. */
void decoder_read_ahead(struct decoder *decoder);
void decoder_feed(struct decoder *decoder, const struct packet *packets, size_t count);
/* At the end of input: gives up on TCP holes. */
void decoder_finish(struct decoder *decoder);

uint64_t decoder_flow_of(const struct layers *layers);
const struct decoding_totals *decoder_totals(struct decoder *decoder);
/* How far event time has come, or TIME_NONE. */
int64_t decoder_progress_ns(const struct decoder *decoder);

/* For correlation. */

/* Before the first packet. Returns the step's step_matcher_dimensions, or -1. */
int decoder_add_step(struct decoder *decoder, size_t path, size_t step, const struct step_match *match,
                     struct error *err);
/* Events go to this batch from now on. The one before, if any, is complete. */
void decoder_switch_batch(struct decoder *decoder, struct event_batch *batch);

/* For live capture. */

/* Names a source's clock and its error, and notices the packets that it has dropped. Call it often. */
void decoder_see_source(struct decoder *decoder, size_t source, const struct source_status *status, int64_t steady_ns);
/* Another agent has just found drops. A port counts those of all its queues together, so they may be this one's. */
void decoder_see_others_drop(struct decoder *decoder);
/* Lets event time follow the steady clock while no packet advances it. */
void decoder_pass_time(struct decoder *decoder, int64_t steady_ns);
/* Drops the events of the current batch, and counts them. */
void decoder_shed(struct decoder *decoder);
