/* Every stream's sequences: tells fresh numbers from copies, and restarts from resends. */
#pragma once

#include "base/slot_table.h"
#include "correlate/feeds/run.h"

enum { MAX_SEQUENCES = 16384 };

/* When numbers go back, only what follows shows whether they started again or some were sent again. */
enum other_run { NO_OTHER_RUN, OTHER_IS_UNDECIDED, OTHER_IS_ENDED, OTHER_IS_RESEND };

struct sequence {
    struct feed *feed;
    struct run current, other;
    enum other_run other_is;
    bool watched;      /* in the list for sweeping */
    uint64_t activity; /* as it was at `looked_ns` */
};

struct verdicts {
    ARRAY_OF(struct verdict) list;
};

struct sequences {
    struct slot_table slots;
    struct sequence *all;
    ARRAY_OF(uint32_t) watched;
    int64_t looked_ns; /* for idle ones */
};

void sequences_init(struct sequences *sequences);
void sequences_free(struct sequences *sequences);

struct sequence *sequences_add(struct sequences *sequences, uint64_t key, struct feed *feed,
                               const struct numbers *numbers);
/* No more numbers will come. Once no copy can either, a new sequence may take its place. Takes an unknown key. */
void sequences_retire(struct sequences *sequences, uint64_t key, int64_t now_ns);
/* Takes that back. */
void sequences_keep(struct sequences *sequences, uint64_t key);
/* Replaces the verdicts by those on `numbers`. */
void sequence_take(struct sequences *sequences, struct sequence *sequence, const struct numbers *numbers,
                   struct verdicts *verdicts);
void sequences_sweep(struct sequences *sequences, int64_t now_ns);
/* At the end of input, or of a clock: gives up every gap. */
void sequences_settle(struct sequences *sequences, int64_t now_ns);

static inline struct sequence *sequences_find(struct sequences *sequences, uint64_t key)
{
    int slot = slot_table_find(&sequences->slots, key);
    return slot == NO_SLOT ? NULL : &sequences->all[slot];
}

static inline bool sequence_is_next(const struct sequence *sequence, const struct numbers *numbers)
{
    return numbers->first == sequence->current.next && !sequence->other_is;
}

/* Takes the numbers if they simply go on, and so are all fresh. */
static inline bool sequence_take_quickly(struct sequence *sequence, const struct numbers *numbers)
{
    if (!sequence_is_next(sequence, numbers) || sequence->feed->settings->has_lines)
        return false;
    run_append(&sequence->current, sequence->feed, numbers);
    return true;
}
