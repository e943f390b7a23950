/* Packets to events with all their fields: decoded, put in time order, and rid of copies. One thread. */
#pragma once

#include "analyze/state/history.h"
#include "correlate/decoder.h"

struct messages;

/* It adds to `missed` what the traffic lacks, and what comes too late. */
struct messages *messages_create(const struct stream_list *streams, int64_t lateness_ns, struct missed *missed,
                                 struct error *err);
void messages_free(struct messages *messages);

/* From any thread: a decoder for a reloaded config. Unless it is given to messages_switch, the caller frees it. */
struct decoder *messages_prepare(struct messages *messages, const struct stream_list *streams, int64_t lateness_ns,
                                 struct error *err);
/* Goes on with that decoder, from where the old one is. What waits for its turn stays. */
void messages_switch(struct messages *messages, struct decoder *decoder, const struct stream_list *streams,
                     int64_t lateness_ns);

/* To be fed and finished by the caller. */
struct decoder *messages_decoder(struct messages *messages);
/* After decoder_finish: nothing is held back any longer. */
void messages_end(struct messages *messages);
/* The next event whose turn has come, packed. It lasts until the next call. */
bool messages_take(struct messages *messages, struct series_entry *event);
/*
 * Once messages_take has returned false: no event before this time is still to come. TIME_NONE at first. When the clock
 * is set back, events keep their own times, while this creeps on until they have caught up.
 */
int64_t messages_settled_ns(const struct messages *messages);
/* What the taps lost, and what was left out because later events had already been taken. */
struct loss_counters messages_losses(const struct messages *messages);
