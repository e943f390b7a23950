/* One agent's sequences: tells fresh numbers from copies, and restarts from resends. */
#pragma once

#include "base/slot_table.h"
#include "correlate/feeds/run.h"

enum { MAX_SEQUENCES = 1 << 17 };

/* When numbers go back, only what follows shows whether they started again or some were sent again. */
enum other_run { NO_OTHER_RUN, OTHER_IS_UNDECIDED, OTHER_IS_ENDED, OTHER_IS_RESEND };

/* That of one session, unit or tap run on one channel. */
struct sequence {
    struct channel *channel;
    uint64_t session, channel_serial;
    bool *used_lately; /* its slot's */
    int64_t sweep_ns;  /* until then a sweep would find nothing to do, as long as all comes in order */
    enum other_run other_is;
    bool watched; /* in the list for sweeping */
    struct run current, other;
    struct feed *feed;
    uint64_t activity; /* as it was at `looked_ns` */
};

struct sequences {
    struct slot_table slots;
    ARRAY_OF(struct sequence *) all; /* by slot */
    ARRAY_OF(struct sequence *) watched;
    int64_t looked_ns, idle_ns; /* for idle ones */
};

void sequences_init(struct sequences *sequences, int64_t lateness_ns);
void sequences_free(struct sequences *sequences);
/* As sequence_take, for a sequence that has yet to be found, or made. Returns it, or NULL if none is needed. */
struct sequence *sequences_take(struct sequences *sequences, struct channel *channel, uint64_t session,
                                const struct numbers *numbers, verdict_list *verdicts);
/* No more numbers will come. Once no copy can either, a new sequence may take its place. Takes an unknown key. */
void sequences_retire(struct sequences *sequences, uint64_t key, int64_t now_ns);
/* Takes that back. */
void sequences_keep(struct sequences *sequences, uint64_t key);
/* The two channels have proved to be one, which is `to` from now on. */
void sequences_move(struct sequences *sequences, struct channel *from, struct channel *to);
/* The run that numbers belong to when they are neither copies nor simply next. NULL if they tell nothing. */
struct run *sequence_choose_run(struct sequence *sequence, const struct numbers *numbers, struct seen_number *seen);
void sequences_sweep(struct sequences *sequences, int64_t now_ns);
/* At the end of input, or of a clock: gives up every gap. */
void sequences_settle(struct sequences *sequences, int64_t now_ns);

/* Saves the channel's sequence in that slot. With NO_SLOT, loads one as that of `session`. */
void sequences_carry_one(struct sequences *sequences, int slot, struct channel *channel, uint64_t session,
                         struct snapshot *snapshot);

static inline uint64_t sequence_key(const struct channel *channel, uint64_t session)
{
    return channel->serial * UINT64_C(0xBF58476D1CE4E5B9) + session;
}

static inline struct sequence *sequences_find(struct sequences *sequences, uint64_t key)
{
    int slot = slot_table_find(&sequences->slots, key);
    return slot == NO_SLOT ? NULL : sequences->all.items[slot];
}

/* `seen` is the current run's, for the first of the numbers. Adds verdicts that end at numbers. */
static inline void sequence_take(struct sequences *sequences, struct sequence *sequence, const struct numbers *numbers,
                                 struct seen_number *seen, verdict_list *verdicts)
{
    struct run *run = &sequence->current;
    sequence->sweep_ns = TIME_NONE;
    if (UNLIKELY(!seen->line_bits && (numbers->first != run->next || sequence->other_is)) &&
        !(run = sequence_choose_run(sequence, numbers, seen)))
        return;
    run_take(run, sequence->channel, numbers, seen, verdicts);
    if (UNLIKELY(run == &sequence->other && sequence->other_is == OTHER_IS_RESEND))
        run_forget_gaps(run);
    if (!sequence->watched && UNLIKELY(sequence->channel->expected_bits || run->may_have_gaps || sequence->other_is)) {
        *ARRAY_PUSH(sequences->watched) = sequence;
        sequence->watched = true;
    }
}
