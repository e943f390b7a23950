/*
 * Finds which destinations of a stream's plain `lines` are one channel. Until that is known, copies are told by their
 * bytes, which is right whichever way it turns out, and each destination's numbers wait. Once its channel is settled
 * they go through its sequences, in the order in which they came, so gaps and leads are counted as if it had been
 * known.
 */
#pragma once

#include "collector/protocols/codec.h"
#include "correlate/feeds/channels.h"
#include "correlate/feeds/sequences.h"

struct waiting_numbers {
    uint64_t packet, session;
    struct numbers numbers;
};

struct pairing {
    struct channels *channels;
    struct sequences *sequences;
    ARRAY_OF(struct channel *) watched; /* those that are not settled, or have votes */
    verdict_list verdicts;
};

void pairing_free(struct pairing *pairing);
/* For a new destination. Returns its channel, which is another's if another line has the same address. */
struct channel *pairing_begin(struct pairing *pairing, struct channel *channel, const struct arrival *arrival);
/*
 * For a datagram that has been split, of a channel that is pairing. A destination that begins mid-sequence may be where
 * one line of another channel has moved to. Returns its channel, which is that one if this datagram proves it.
 */
struct channel *pairing_look_around(struct pairing *pairing, struct channel *channel, uint64_t session,
                                    const struct numbers *numbers);
/* For a channel that is not settled. */
void pairing_hold(struct pairing *pairing, struct channel *channel, const struct waiting_numbers *numbers);
/* A datagram of `channel` was a copy of one that only `other` brought, on `line`. */
void pairing_vote(struct pairing *pairing, struct channel *channel, struct channel *other, size_t line,
                  int64_t time_ns);
/* Pairs or settles the channels that have waited long enough. */
void pairing_sweep(struct pairing *pairing, int64_t now_ns);
/* At the end of input, or of a clock. */
void pairing_settle_all(struct pairing *pairing);

/* Of a datagram with messages. Its header is left out, since each line's sender may put its own time there. */
static inline uint64_t pairing_hash(const struct unit *unit, uint64_t seed)
{
    return XXH3_64bits_withSeed(unit->messages->data, unit->data + unit->length - unit->messages->data, seed);
}
