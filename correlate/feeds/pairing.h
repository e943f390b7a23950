/*
 * Finds which destinations of a stream's plain `lines` are one channel. Until that is known, copies are told by their
 * bytes, which is right whichever way it turns out, and each destination's numbers wait. Once its channel is settled
 * they go through its sequences, in the order in which they came, so gaps and leads are counted as if it had been
 * known.
 */
#pragma once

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
/* For a channel that is not settled. */
void pairing_hold(struct pairing *pairing, struct channel *channel, const struct waiting_numbers *numbers);
/* A datagram of `channel` was a copy of one that only `other` brought, on `line`. */
void pairing_vote(struct pairing *pairing, struct channel *channel, struct channel *other, size_t line,
                  int64_t time_ns);
/* Pairs or settles the channels that have waited long enough. */
void pairing_sweep(struct pairing *pairing, int64_t now_ns);
/* At the end of input, or of a clock. */
void pairing_settle_all(struct pairing *pairing);
