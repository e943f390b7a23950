#include "analyze/state/tap_losses.h"

#include <xxhash.h>

#include "base/memory.h"

enum { REMEMBERED = 16384, AWAITED = 64 };

struct tap_run {
    uint64_t latest;
    uint64_t awaited; /* bit n: the datagram n before the latest has not come */
};

void tap_losses_init(struct tap_losses *losses)
{
    *losses = (struct tap_losses){.thread_drops = must_calloc(REMEMBERED, sizeof *losses->thread_drops),
                                  .runs = must_calloc(REMEMBERED, sizeof *losses->runs)};
    slot_table_init(&losses->thread_slots, REMEMBERED);
    slot_table_init(&losses->run_slots, REMEMBERED);
}

void tap_losses_free(struct tap_losses *losses)
{
    slot_table_free(&losses->thread_slots);
    slot_table_free(&losses->run_slots);
    free(losses->thread_drops);
    free(losses->runs);
}

static void see_thread(struct tap_losses *losses, const struct tap_report *report)
{
    uint64_t key = XXH3_64bits_withSeed(&report->tid, sizeof report->tid, report->run);
    int slot = slot_table_find(&losses->thread_slots, key);
    if (slot == NO_SLOT) {
        slot = slot_table_claim(&losses->thread_slots, key, &(bool){false});
        losses->thread_drops[slot] = 0;
    }
    if (report->dropped > losses->thread_drops[slot]) {
        losses->ring_drops += report->dropped - losses->thread_drops[slot];
        losses->thread_drops[slot] = report->dropped;
    }
}

static void see_sequence(struct tap_losses *losses, struct tap_run *run, uint64_t sequence)
{
    if (sequence > run->latest) {
        uint64_t step = sequence - run->latest;
        losses->lost_datagrams += step - 1;
        run->awaited =
            (step < AWAITED ? run->awaited << step | ((UINT64_C(1) << step) - 1) : UINT64_MAX) & ~UINT64_C(1);
        run->latest = sequence;
    } else if (run->latest - sequence < AWAITED) {
        uint64_t bit = UINT64_C(1) << (run->latest - sequence);
        losses->lost_datagrams -= (run->awaited & bit) != 0;
        run->awaited &= ~bit;
    }
}

void tap_losses_see(struct tap_losses *losses, uint64_t sequence, struct tap_findings findings)
{
    if (!findings.report_count)
        return;
    int slot = slot_table_find(&losses->run_slots, findings.reports->run);
    if (slot == NO_SLOT) {
        slot = slot_table_claim(&losses->run_slots, findings.reports->run, &(bool){false});
        losses->runs[slot] = (struct tap_run){sequence};
    }
    see_sequence(losses, &losses->runs[slot], sequence);
    for (size_t i = 0; i < findings.report_count; i++)
        if (findings.reports[i].dropped)
            see_thread(losses, &findings.reports[i]);
}
