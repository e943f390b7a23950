/* Moves records from a run's rings into datagrams. */
#pragma once

#include "tap/forwarder/encoder.h"

struct tally {
    uint64_t events, dropped;
};

/* Takes a bounded share from each ring, and returns how many slots that was. */
uint64_t drain_run(struct encoder *encoder, struct run *run, struct tally *tally);
/* Takes all that was written before the call, even from a program that goes on writing. */
void drain_run_fully(struct encoder *encoder, struct run *run, struct tally *tally);
/* The sender, and again the counts of threads that have dropped, in case the first report was lost. */
void drain_heartbeat(struct encoder *encoder, const struct run *run, uint8_t flags);
