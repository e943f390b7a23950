#include "correlate/feeds/sequences.h"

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

void sequences_init(struct sequences *sequences)
{
    *sequences = (struct sequences){.all = must_calloc(MAX_SEQUENCES, sizeof *sequences->all)};
    slot_table_init(&sequences->slots, MAX_SEQUENCES);
}

void sequences_free(struct sequences *sequences)
{
    for (size_t i = 0; i < sequences->slots.count; i++) {
        run_free(&sequences->all[i].current);
        run_free(&sequences->all[i].other);
    }
    slot_table_free(&sequences->slots);
    free(sequences->all);
    free(sequences->watched.items);
}

static int64_t patience_ns(const struct feed *feed)
{
    return max_ns(FILL_PATIENCE_NS, feed->context->lateness_ns);
}

static void count_restart(struct sequence *sequence)
{
    if (sequence->other_is != OTHER_IS_UNDECIDED)
        return;
    const struct run *run = &sequence->current;
    sequence->other_is = OTHER_IS_ENDED;
    sequence->feed->counters.restarts++;
    feed_report(sequence->feed, (struct incident){INCIDENT_RESTART, 0, EVERY_LINE, run->began_ns, run->began_ns,
                                                  TIME_NONE, run->lowest, 1});
}

static void drop_other(struct sequence *sequence)
{
    count_restart(sequence);
    if (sequence->other_is == OTHER_IS_ENDED && sequence->feed->settings->has_lines)
        run_end_lines(&sequence->other, sequence->feed, sequence->other.last_ns + 1);
    if (sequence->other_is == OTHER_IS_ENDED)
        run_sweep(&sequence->other, sequence->feed, INT64_MAX, INT64_MAX);
    run_free(&sequence->other);
    sequence->other_is = NO_OTHER_RUN;
}

static void settle(struct sequence *sequence, int64_t now_ns)
{
    struct feed *feed = sequence->feed;
    drop_other(sequence);
    if (feed->settings->has_lines && now_ns != TIME_NONE)
        run_end_lines(&sequence->current, feed, now_ns - feed->context->lateness_ns);
    run_sweep(&sequence->current, feed, INT64_MAX, INT64_MAX);
}

struct sequence *sequences_add(struct sequences *sequences, uint64_t key, struct feed *feed,
                               const struct numbers *numbers)
{
    bool reused = false;
    int slot = slot_table_reclaim(&sequences->slots, key, sequences->looked_ns);
    struct sequence *sequence =
        &sequences->all[slot == NO_SLOT ? slot_table_claim(&sequences->slots, key, &reused) : slot];
    if (sequence->feed) {
        settle(sequence, TIME_NONE);
        sequence->feed->counters.evicted_sequences += reused;
    }
    sequence->feed = feed;
    run_begin(&sequence->current, numbers);
    return sequence;
}

static int64_t idle_ns(const struct sequences *sequences)
{
    return IDLE_NS + 2 * sequences->all[0].feed->context->lateness_ns;
}

void sequences_retire(struct sequences *sequences, uint64_t key, int64_t now_ns)
{
    int slot = slot_table_find(&sequences->slots, key);
    if (slot != NO_SLOT)
        slot_table_retire(&sequences->slots, slot, now_ns + idle_ns(sequences));
}

void sequences_keep(struct sequences *sequences, uint64_t key)
{
    int slot = slot_table_find(&sequences->slots, key);
    if (slot != NO_SLOT)
        slot_table_keep(&sequences->slots, slot);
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
        sequence->feed->counters.resends++;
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
    sequence->feed->counters.resends += sequence->other_is == OTHER_IS_UNDECIDED;
    swap_runs(sequence);
    sequence->other_is = OTHER_IS_RESEND;
}

static bool is_copy(enum fate fate)
{
    return fate == FATE_COPY || fate == FATE_EARLIER_COPY;
}

/* Whether numbers before the run's first were merely overtaken by it. 0 and 1 are where restarts go, unless the run
 * began near them. */
static bool precedes(const struct run *run, const struct numbers *numbers, int64_t lateness_ns)
{
    return numbers->first < run->lowest && run->lowest - numbers->first <= LONGEST_HEAD &&
           numbers->time_ns - run->began_ns <= lateness_ns && (numbers->first > 1 || run->lowest <= SHORT_HEAD);
}

static struct run *choose_other(struct sequence *sequence, const struct numbers *numbers, enum fate in_current)
{
    struct run *current = &sequence->current, *other = &sequence->other;
    enum fate fate = run_peek(other, numbers, sequence->feed->context->lateness_ns);
    if (is_copy(fate))
        return other;
    if (sequence->other_is == OTHER_IS_RESEND)
        return in_current == FATE_UNKNOWN && numbers->first == other->next ? other : NULL;
    /* Old numbers that began mid-sequence and have caught up were sent again. */
    if (sequence->other_is == OTHER_IS_UNDECIDED && numbers->first == other->next && current->lowest > 1) {
        resume_other(sequence);
        return current;
    }
    if (fate != FATE_FRESH || (in_current == FATE_FRESH && numbers->first <= current->next))
        return NULL;
    /* A slower line may still be bringing the end of the old run. */
    bool line_is_behind = sequence->feed->settings->has_lines && !current->lines[numbers->line].begun;
    if (numbers->first < other->next)
        return line_is_behind ? other : NULL;
    if (in_current == FATE_FRESH && numbers->first - current->next <= numbers->first - other->next)
        return NULL;
    if (numbers->first - other->next > LONGEST_GAP)
        return NULL;
    if (line_is_behind && llabs(numbers->time_ns - current->began_ns) <= sequence->feed->context->lateness_ns)
        return other;
    resume_other(sequence);
    return current;
}

/* NULL for a heartbeat that tells nothing. */
static struct run *choose_run(struct sequence *sequence, const struct numbers *numbers)
{
    struct run *current = &sequence->current;
    int64_t lateness_ns = sequence->feed->context->lateness_ns;
    enum fate fate = run_peek(current, numbers, lateness_ns);
    if (sequence->feed->settings->is_tap || is_copy(fate))
        return current;
    struct run *chosen = sequence->other_is ? choose_other(sequence, numbers, fate) : NULL;
    if (chosen)
        return chosen;
    if (fate == FATE_FRESH ? numbers->first < current->next || numbers->first - current->next <= LONGEST_GAP
                           : precedes(current, numbers, lateness_ns))
        return current;
    /* Some feeds' heartbeats carry 0 for "no number", and a slower line's may be out of date. */
    if (numbers->first == numbers->end && (!numbers->first || numbers->time_ns - current->last_ns <= lateness_ns))
        return NULL;
    return begin_run(sequence, numbers);
}

void sequence_take(struct sequences *sequences, struct sequence *sequence, const struct numbers *numbers,
                   struct verdicts *verdicts)
{
    verdicts->list.count = 0;
    struct run *run = choose_run(sequence, numbers);
    if (!run)
        return;
    struct numbers rest = *numbers;
    while (rest.first < rest.end || rest.first > run->next || (rest.first == run->next && !verdicts->list.count)) {
        struct verdict verdict = run_take(run, sequence->feed, &rest);
        *ARRAY_PUSH(verdicts->list) = verdict;
        rest.first = verdict.end;
    }
    if (sequence->feed->settings->has_lines)
        run_see_line(run, sequence->feed, numbers);
    if (run == &sequence->other && sequence->other_is == OTHER_IS_RESEND)
        run_forget_gaps(run);
    if (!sequence->watched)
        *ARRAY_PUSH(sequences->watched) = sequence - sequences->all;
    sequence->watched = true;
}

/* Returns whether it needs watching still. */
static bool sweep(struct sequence *sequence, int64_t now_ns)
{
    struct feed *feed = sequence->feed;
    struct run *current = &sequence->current;
    int64_t announce_ns = now_ns - feed->context->lateness_ns, final_ns = now_ns - patience_ns(feed);
    if (current->began_ns < final_ns)
        count_restart(sequence);
    if (sequence->other_is == OTHER_IS_UNDECIDED || sequence->other_is == OTHER_IS_ENDED)
        run_sweep(&sequence->other, feed, announce_ns, final_ns);
    bool resend_is_over = sequence->other_is == OTHER_IS_RESEND && sequence->other.last_ns < final_ns;
    if (resend_is_over ||
        (sequence->other_is == OTHER_IS_ENDED && current->last_ns - current->began_ns > ENDED_RUN_LIFE_NS))
        drop_other(sequence);
    if (feed->settings->has_lines)
        run_check_lines(current, feed, now_ns, max_ns(NS_PER_S, feed->context->lateness_ns));
    run_sweep(current, feed, announce_ns, final_ns);
    return feed->settings->has_lines || sequence->other_is || current->gaps.open.count;
}

/* Changes whenever the run takes numbers, whatever clock they were stamped by. */
static uint64_t activity_of(const struct run *run)
{
    return run->next + run->sightings.all.count + (uint64_t)run->last_ns;
}

/* Otherwise each sender that has ended would keep the room that its busiest moment needed. */
static void release_idle(struct sequences *sequences, int64_t now_ns)
{
    if (!sequences->slots.count)
        return;
    if (now_ns >= sequences->looked_ns && now_ns - sequences->looked_ns < idle_ns(sequences))
        return;
    sequences->looked_ns = now_ns;
    for (struct sequence *sequence = sequences->all; sequence < sequences->all + sequences->slots.count; sequence++) {
        if (sequence->activity == activity_of(&sequence->current) + activity_of(&sequence->other)) {
            sightings_free(&sequence->current.sightings);
            sightings_free(&sequence->other.sightings);
        }
        sequence->activity = activity_of(&sequence->current) + activity_of(&sequence->other);
    }
}

void sequences_sweep(struct sequences *sequences, int64_t now_ns)
{
    release_idle(sequences, now_ns);
    size_t kept = 0;
    for (size_t i = 0; i < sequences->watched.count; i++) {
        struct sequence *sequence = &sequences->all[sequences->watched.items[i]];
        if ((sequence->watched = sweep(sequence, now_ns)))
            sequences->watched.items[kept++] = sequences->watched.items[i];
    }
    sequences->watched.count = kept;
}

void sequences_settle(struct sequences *sequences, int64_t now_ns)
{
    for (size_t i = 0; i < sequences->slots.count; i++) {
        struct run *current = &sequences->all[i].current;
        settle(&sequences->all[i], now_ns);
        /* Their times are on a clock that has ended. */
        current->sightings.all.count = 0;
        current->checkpoint_ns = current->began_ns = 0;
        current->checkpoint = current->lowest;
    }
}
