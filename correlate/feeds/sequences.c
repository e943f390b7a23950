#include "correlate/feeds/sequences.h"

#include "base/clock.h"

/* Further ahead than this is another sequence, not a gap. */
#define LONGEST_GAP (UINT64_C(1) << 31)
/* How far before a run's first number others may still turn up. */
#define LONGEST_HEAD 65536
#define SHORT_HEAD 64
/* A gap may be filled for this long, or for `lateness` if that is longer. */
#define FILL_PATIENCE_NS (2 * NS_PER_S)
/* How long after a restart the old numbers may still prove it to have been a resend. */
#define ENDED_RUN_LIFE_NS (60 * NS_PER_S)
/* After so long a silence, and twice `lateness`, no copy can still come. */
#define IDLE_NS (10 * NS_PER_S)

void sequences_init(struct sequences *sequences, int64_t lateness_ns)
{
    *sequences = (struct sequences){.idle_ns = IDLE_NS + 2 * lateness_ns};
    slot_table_init(&sequences->slots, MAX_SEQUENCES);
}

void sequences_free(struct sequences *sequences)
{
    for (size_t i = 0; i < sequences->all.count; i++) {
        run_free(&sequences->all.items[i]->current);
        run_free(&sequences->all.items[i]->other);
        free(sequences->all.items[i]);
    }
    slot_table_free(&sequences->slots);
    free(sequences->all.items);
    free(sequences->watched.items);
}

/* A sequence can outlast its channel. What it has left to count then goes to the stream alone. */
static struct channel *channel_of(struct sequence *sequence)
{
    if (sequence->channel->serial != sequence->channel_serial) {
        sequence->channel = &sequence->feed->unnamed;
        sequence->channel_serial = sequence->channel->serial;
    }
    return sequence->channel;
}

static void count_restart(struct sequence *sequence)
{
    if (sequence->other_is != OTHER_IS_UNDECIDED)
        return;
    const struct run *run = &sequence->current;
    sequence->other_is = OTHER_IS_ENDED;
    CHANNEL_COUNT(sequence->channel, restarts, 1);
    channel_report(sequence->channel, (struct incident){INCIDENT_RESTART, 0, EVERY_LINE, run->began_ns, run->began_ns,
                                                        TIME_NONE, run->lowest, 1});
}

static void drop_other(struct sequence *sequence)
{
    count_restart(sequence);
    if (sequence->other_is == OTHER_IS_ENDED) {
        run_end_lines(&sequence->other, sequence->channel, sequence->other.last_ns + 1);
        run_sweep(&sequence->other, sequence->channel, INT64_MAX, INT64_MAX);
    }
    run_free(&sequence->other);
    sequence->other_is = NO_OTHER_RUN;
}

static void settle(struct sequence *sequence, int64_t now_ns)
{
    struct channel *channel = channel_of(sequence);
    sequence->sweep_ns = TIME_NONE;
    drop_other(sequence);
    if (now_ns != TIME_NONE)
        run_end_lines(&sequence->current, channel, now_ns - channel->feed->context->lateness_ns);
    run_sweep(&sequence->current, channel, INT64_MAX, INT64_MAX);
}

static struct sequence *add_sequence(struct sequences *sequences, struct channel *channel, uint64_t session,
                                     const struct numbers *numbers)
{
    const uint64_t key = sequence_key(channel, session);
    bool reused = false;
    int slot = slot_table_reclaim(&sequences->slots, key, sequences->looked_ns);
    if (slot == NO_SLOT)
        slot = slot_table_claim(&sequences->slots, key, &reused);
    if ((size_t)slot == sequences->all.count)
        *ARRAY_PUSH(sequences->all) = must_calloc(1, sizeof(struct sequence));
    struct sequence *sequence = sequences->all.items[slot];
    if (sequence->feed) {
        if (sequence->channel->sequence == sequence)
            sequence->channel->sequence = NULL;
        settle(sequence, TIME_NONE);
        sequence->feed->counters.evicted_sequences += reused;
    }
    sequence->feed = channel->feed;
    sequence->channel = channel;
    sequence->channel_serial = channel->serial;
    sequence->session = session;
    sequence->used_lately = &sequences->slots.slots[slot].used_lately;
    run_begin(&sequence->current, numbers);
    return sequence;
}

struct sequence *sequences_take(struct sequences *sequences, struct channel *channel, uint64_t session,
                                const struct numbers *numbers, verdict_list *verdicts)
{
    struct sequence *sequence = sequences_find(sequences, sequence_key(channel, session));
    if (!sequence && !numbers->end)
        return NULL;
    sequence = sequence ?: add_sequence(sequences, channel, session, numbers);
    struct seen_number seen;
    run_look(&sequence->current, channel->feed, numbers, numbers->first, &seen);
    sequence_take(sequences, sequence, numbers, &seen, verdicts);
    return sequence;
}

void sequences_retire(struct sequences *sequences, uint64_t key, int64_t now_ns)
{
    int slot = slot_table_find(&sequences->slots, key);
    if (slot != NO_SLOT)
        slot_table_retire(&sequences->slots, slot, now_ns + sequences->idle_ns);
}

void sequences_keep(struct sequences *sequences, uint64_t key)
{
    int slot = slot_table_find(&sequences->slots, key);
    if (slot != NO_SLOT)
        slot_table_keep(&sequences->slots, slot);
}

/* Each of the two lines was taken for the whole channel. The later to begin goes on, and the other's gaps end there. */
static void keep_younger(struct sequence *kept, struct sequence *ended)
{
    if (ended->current.began_ns > kept->current.began_ns) {
        const struct run younger = ended->current;
        ended->current = kept->current;
        kept->current = younger;
    }
    run_fill_from(&ended->current, kept->current.lowest);
    for (size_t i = 0; i < MAX_LINES; i++) {
        /* From here on, the run that goes on counts each line's gaps. The other knows how far its own lines came. */
        struct run_line *theirs = &ended->current.lines[i], *ours = &kept->current.lines[i];
        if (!theirs->receipts.end) {
            theirs->gaps.open.count = 0;
        } else if (!ours->receipts.end) {
            const struct run_line line = *ours;
            *ours = *theirs;
            *theirs = line;
            theirs->gaps.open.count = 0;
        }
    }
    kept->current.next = ended->current.next > kept->current.next ? ended->current.next : kept->current.next;
    kept->current.may_have_gaps = true;
    kept->sweep_ns = TIME_NONE;
    settle(ended, TIME_NONE);
    run_begin(&ended->current, &(struct numbers){0});
}

void sequences_move(struct sequences *sequences, struct channel *from, struct channel *to)
{
    for (size_t slot = 0; slot < sequences->all.count; slot++) {
        struct sequence *sequence = sequences->all.items[slot];
        if (sequence->channel != from || sequence->channel_serial != from->serial)
            continue;
        sequence->channel = to;
        sequence->channel_serial = to->serial;
        struct sequence *twin = sequences_find(sequences, sequence_key(to, sequence->session));
        if (twin) {
            keep_younger(twin, sequence);
            sequence->channel_serial = 0;
        } else {
            slot_table_rekey(&sequences->slots, (int)slot, sequence_key(to, sequence->session));
        }
    }
}

static void swap_runs(struct sequence *sequence)
{
    struct run other = sequence->other;
    sequence->other = sequence->current;
    sequence->current = other;
}

static struct run *begin_run(struct sequence *sequence, const struct numbers *numbers)
{
    /* While old numbers are being sent again in pieces, the run that they interrupt must not be lost. */
    bool another_piece = sequence->other_is == OTHER_IS_UNDECIDED && numbers->first > 1 &&
                         numbers->first < sequence->other.next && sequence->current.lowest > 1;
    if (another_piece) {
        CHANNEL_COUNT(sequence->channel, resends, 1);
    } else {
        drop_other(sequence);
        swap_runs(sequence);
    }
    run_begin(&sequence->current, numbers);
    sequence->other_is = OTHER_IS_UNDECIDED;
    return &sequence->current;
}

static void resume_other(struct sequence *sequence)
{
    CHANNEL_COUNT(sequence->channel, resends, sequence->other_is == OTHER_IS_UNDECIDED);
    swap_runs(sequence);
    sequence->other_is = OTHER_IS_RESEND;
}

/*
 * Whether numbers before the run's first were merely overtaken by it. 0 and 1 are where restarts go, unless the run
 * began near them.
 */
static bool precedes(const struct run *run, const struct numbers *numbers, int64_t lateness_ns)
{
    return numbers->first < run->lowest && run->lowest - numbers->first <= LONGEST_HEAD &&
           numbers->time_ns - run->began_ns <= lateness_ns && (numbers->first > 1 || run->lowest <= SHORT_HEAD);
}

static struct run *choose_other(struct sequence *sequence, const struct numbers *numbers, bool current_awaits)
{
    struct run *current = &sequence->current, *other = &sequence->other;
    struct seen_number seen;
    run_look(other, sequence->feed, numbers, numbers->first, &seen);
    if (seen.line_bits)
        return other;
    if (sequence->other_is == OTHER_IS_RESEND)
        return !current_awaits && numbers->first == other->next ? other : NULL;
    /* Old numbers that began mid-sequence and have caught up were sent again. */
    if (sequence->other_is == OTHER_IS_UNDECIDED && numbers->first == other->next && current->lowest > 1) {
        resume_other(sequence);
        return current;
    }
    if (!run_awaits(other, numbers->first) || (current_awaits && numbers->first <= current->next))
        return NULL;
    /* A slower line may still be bringing the end of the old run. */
    bool line_is_behind = sequence->channel->expected_bits && !current->lines[numbers->line].begun;
    if (numbers->first < other->next)
        return line_is_behind ? other : NULL;
    if (current_awaits && numbers->first - current->next <= numbers->first - other->next)
        return NULL;
    if (numbers->first - other->next > LONGEST_GAP)
        return NULL;
    if (line_is_behind && llabs(numbers->time_ns - current->began_ns) <= sequence->feed->context->lateness_ns)
        return other;
    resume_other(sequence);
    return current;
}

static struct run *choose_run(struct sequence *sequence, const struct numbers *numbers)
{
    struct run *current = &sequence->current;
    const int64_t lateness_ns = sequence->feed->context->lateness_ns;
    if (sequence->feed->settings->is_tap)
        return current;
    const bool awaits = run_awaits(current, numbers->first);
    struct run *chosen = sequence->other_is ? choose_other(sequence, numbers, awaits) : NULL;
    if (chosen)
        return chosen;
    if (awaits ? numbers->first < current->next || numbers->first - current->next <= LONGEST_GAP
               : precedes(current, numbers, lateness_ns))
        return current;
    if (run_line_lags(current, sequence->channel, numbers->line, numbers->first))
        return current;
    /* Some feeds' heartbeats carry 0 for "no number", and a slower line's may be out of date. */
    if (numbers->first == numbers->end && (!numbers->first || numbers->time_ns - current->last_ns <= lateness_ns))
        return NULL;
    return begin_run(sequence, numbers);
}

struct run *sequence_choose_run(struct sequence *sequence, const struct numbers *numbers, struct seen_number *seen)
{
    struct run *run = choose_run(sequence, numbers);
    if (run)
        run_look(run, sequence->feed, numbers, numbers->first, seen);
    return run;
}

/* Returns whether it needs watching still. */
static bool sweep(struct sequence *sequence, int64_t now_ns)
{
    struct channel *channel = channel_of(sequence);
    struct run *current = &sequence->current;
    const int64_t lateness_ns = channel->feed->context->lateness_ns;
    const int64_t announce_ns = now_ns - lateness_ns, final_ns = now_ns - max_ns(FILL_PATIENCE_NS, lateness_ns);
    if (sequence->other_is) {
        if (current->began_ns < final_ns)
            count_restart(sequence);
        if (sequence->other_is != OTHER_IS_RESEND)
            run_sweep(&sequence->other, channel, announce_ns, final_ns);
        if ((sequence->other_is == OTHER_IS_RESEND && sequence->other.last_ns < final_ns) ||
            (sequence->other_is == OTHER_IS_ENDED && current->last_ns - current->began_ns > ENDED_RUN_LIFE_NS))
            drop_other(sequence);
    }
    if (now_ns - current->checkpoint_ns >= max_ns(NS_PER_S, lateness_ns))
        run_check_lines(current, channel, now_ns);
    run_sweep(current, channel, announce_ns, final_ns);
    sequence->sweep_ns = sequence->other_is ? TIME_NONE
                                            : min_ns(current->checkpoint_ns + max_ns(NS_PER_S, lateness_ns),
                                                     run_next_sweep_ns(current, lateness_ns, now_ns - final_ns));
    return channel->expected_bits || sequence->other_is || current->may_have_gaps;
}

/* Changes whenever the run takes numbers, whatever clock they were stamped by. */
static uint64_t activity_of(const struct run *run)
{
    uint64_t activity = run->next + (uint64_t)run->last_ns;
    for (size_t i = 0; i < MAX_LINES; i++)
        activity += run->lines[i].receipts.all.count;
    return activity;
}

/* Otherwise each sender that has ended would keep the room that its busiest moment needed. */
static void release_idle(struct sequences *sequences, int64_t now_ns)
{
    if (now_ns >= sequences->looked_ns && now_ns - sequences->looked_ns < sequences->idle_ns)
        return;
    sequences->looked_ns = now_ns;
    for (size_t i = 0; i < sequences->all.count; i++) {
        struct sequence *sequence = sequences->all.items[i];
        if (sequence->activity == activity_of(&sequence->current) + activity_of(&sequence->other)) {
            run_forget_receipts(&sequence->current);
            run_forget_receipts(&sequence->other);
        }
        sequence->activity = activity_of(&sequence->current) + activity_of(&sequence->other);
    }
}

void sequences_sweep(struct sequences *sequences, int64_t now_ns)
{
    release_idle(sequences, now_ns);
    size_t kept = 0;
    for (size_t i = 0; i < sequences->watched.count; i++) {
        struct sequence *sequence = sequences->watched.items[i];
        if (now_ns < sequence->sweep_ns || (sequence->watched = sweep(sequence, now_ns)))
            sequences->watched.items[kept++] = sequence;
    }
    sequences->watched.count = kept;
}

void sequences_settle(struct sequences *sequences, int64_t now_ns)
{
    for (size_t i = 0; i < sequences->all.count; i++) {
        struct run *current = &sequences->all.items[i]->current;
        settle(sequences->all.items[i], now_ns);
        /* Their times are on a clock that has ended. */
        run_forget_receipts(current);
        current->checkpoint_ns = current->began_ns = 0;
        current->checkpoint = current->lowest;
    }
}

void sequences_carry_one(struct sequences *sequences, int slot, struct channel *channel, uint64_t session,
                         struct snapshot *snapshot)
{
    if (slot == NO_SLOT) {
        if ((snapshot->failed |= sequences_find(sequences, sequence_key(channel, session)) != NULL))
            return;
        add_sequence(sequences, channel, session, &(struct numbers){0});
        slot = slot_table_find(&sequences->slots, sequence_key(channel, session));
    }
    struct sequence *sequence = sequences->all.items[slot];
    slot_table_carry_slot(&sequences->slots, slot, snapshot);
    SNAPSHOT(snapshot, sequence->sweep_ns);
    SNAPSHOT(snapshot, sequence->activity);
    sequence->other_is = snapshot_bounded(snapshot, sequence->other_is, OTHER_IS_RESEND);
    run_carry(&sequence->current, snapshot);
    if (sequence->other_is)
        run_carry(&sequence->other, snapshot);
    if (snapshot_number(snapshot, channel->sequence == sequence) && channel != &channel->feed->unnamed)
        channel->sequence = sequence;
    if (snapshot_number(snapshot, sequence->watched) && !sequence->watched) {
        *ARRAY_PUSH(sequences->watched) = sequence;
        sequence->watched = true;
    }
}
