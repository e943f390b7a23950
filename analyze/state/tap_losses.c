#include "analyze/state/tap_losses.h"

#include <xxhash.h>

#include "base/memory.h"

enum { REMEMBERED = 16384 };

struct tap_run {
    uint64_t lowest, highest;
    uint64_t missing; /* between them */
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
    losses->lost_datagrams -= run->missing;
    if (sequence > run->highest) {
        run->missing += sequence - run->highest - 1;
        run->highest = sequence;
    } else if (sequence < run->lowest) {
        run->missing += run->lowest - sequence - 1;
        run->lowest = sequence;
    } else if (run->missing) {
        run->missing--;
    }
    losses->lost_datagrams += run->missing;
}

void tap_losses_see(struct tap_losses *losses, uint64_t sequence, struct tap_findings findings)
{
    if (!findings.report_count)
        return;
    int slot = slot_table_find(&losses->run_slots, findings.reports->run);
    if (slot == NO_SLOT) {
        slot = slot_table_claim(&losses->run_slots, findings.reports->run, &(bool){false});
        losses->runs[slot] = (struct tap_run){sequence, sequence};
    }
    see_sequence(losses, &losses->runs[slot], sequence);
    for (size_t i = 0; i < findings.report_count; i++)
        if (findings.reports[i].dropped)
            see_thread(losses, &findings.reports[i]);
}
