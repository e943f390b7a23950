/* The marks that never reached the providers: those dropped at a full ring, and those in datagrams that were lost. */
#pragma once

#include "base/slot_table.h"
#include "collector/decode/tap_codec.h"

struct tap_losses {
    uint64_t ring_drops;
    uint64_t lost_datagrams; /* it goes down again when one was only overtaken */

    struct slot_table thread_slots, run_slots;
    uint64_t *thread_drops;
    struct tap_run *runs;
};

void tap_losses_init(struct tap_losses *losses);
void tap_losses_free(struct tap_losses *losses);
/* For a datagram that is no copy. */
void tap_losses_see(struct tap_losses *losses, uint64_t sequence, struct tap_findings findings);
