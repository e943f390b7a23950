#include "correlate/feeds/run.h"

#include "base/clock.h"

void run_begin(struct run *run, const struct numbers *numbers)
{
    run_free(run);
    *run = (struct run){.lowest = numbers->first,
                        .next = numbers->first,
                        .began_ns = numbers->time_ns,
                        .began_event_ns = numbers->from_ns,
                        .last_ns = numbers->from_ns,
                        .checkpoint = numbers->first,
                        .checkpoint_ns = numbers->from_ns,
                        .processes = UINT64_MAX};
}

void run_forget_receipts(struct run *run)
{
    for (size_t i = 0; i < MAX_LINES; i++)
        receipts_free(&run->lines[i].receipts);
}

void run_free(struct run *run)
{
    run_forget_receipts(run);
    free(run->gaps.open.items);
    for (size_t i = 0; i < MAX_LINES; i++)
        free(run->lines[i].gaps.open.items);
    *run = (struct run){0};
}

void run_forget_gaps(struct run *run)
{
    run->gaps.open.count = 0;
    for (size_t i = 0; i < MAX_LINES; i++) {
        run->lines[i].gaps.open.count = 0;
        run->lines[i].next = run->next;
    }
    run->checkpoint = run->lowest;
}

void run_fill_from(struct run *run, uint64_t number)
{
    size_t index = gaps_find(&run->gaps, number);
    if (index < run->gaps.open.count && run->gaps.open.items[index].first < number)
        run->gaps.open.items[index++].end = number;
    run->gaps.open.count = index;
}

static void announce(const struct run *run, const struct feed *feed, struct gap *gap)
{
    enum journey_reason reason = feed->settings->is_tap ? REASON_TAP_DATAGRAM_LOST : REASON_FEED_GAP;
    if (!gap->announced)
        *ARRAY_PUSH(feed->context->findings->losses) =
            (struct loss){gap->begin_ns, gap->end_ns, run->processes, reason, feed->index};
    gap->announced = true;
}

static void report_gap(const struct channel *channel, const struct gap *gap, uint8_t line, int64_t filled_ns)
{
    enum incident_kind kind = channel->feed->settings->is_tap ? INCIDENT_TAP_DATAGRAM_LOST : INCIDENT_FEED_GAP;
    channel_report(channel, (struct incident){kind, 0, line, gap->begin_ns, gap->end_ns, filled_ns, gap->first,
                                              gap->end - gap->first});
}

static void give_up(struct run *run, struct channel *channel, struct gap *gap, uint8_t line)
{
    uint64_t count = gap->end - gap->first;
    if (feed_dropped_between(channel->feed->context, gap->begin_ns, gap->end_ns)) {
        CHANNEL_COUNT(channel, own_missing, line == EVERY_LINE ? count : 0);
        return;
    }
    if (line == EVERY_LINE) {
        announce(run, channel->feed, gap);
        CHANNEL_COUNT(channel, gaps, 1);
        CHANNEL_COUNT(channel, missing, count);
        run->lost += count;
    } else {
        CHANNEL_LINE_COUNT(channel, line, gaps, !gap->announced);
        CHANNEL_LINE_COUNT(channel, line, missing, count);
    }
    report_gap(channel, gap, line, TIME_NONE);
}

static struct gaps *gaps_of(struct run *run, uint8_t line)
{
    return line == EVERY_LINE ? &run->gaps : &run->lines[line].gaps;
}

static void limit_gaps(struct run *run, struct channel *channel, uint8_t line)
{
    struct gaps *gaps = gaps_of(run, line);
    if (gaps->open.count < MAX_OPEN_GAPS)
        return;
    for (size_t i = 0; i < MAX_OPEN_GAPS / 4; i++)
        give_up(run, channel, &gaps->open.items[i], line);
    ARRAY_REMOVE(gaps->open, 0, MAX_OPEN_GAPS / 4);
}

static __attribute__((noinline)) void open_gap(struct run *run, struct channel *channel, uint8_t line, struct gap gap)
{
    gap = (struct gap){gap.first, gap.end, min_ns(gap.begin_ns, gap.end_ns), max_ns(gap.begin_ns, gap.end_ns),
                       gap.announced};
    limit_gaps(run, channel, line);
    gaps_add(gaps_of(run, line), gap);
    run->may_have_gaps = true;
}

static uint64_t lesser(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static bool is_in_gap(const struct gaps *gaps, uint64_t number)
{
    const size_t index = gaps_find(gaps, number);
    return index < gaps->open.count && gaps->open.items[index].first <= number;
}

bool run_awaits(const struct run *run, uint64_t number)
{
    return number >= run->next || is_in_gap(&run->gaps, number);
}

bool run_line_lags(const struct run *run, const struct channel *channel, uint8_t line, uint64_t number)
{
    const struct run_line *own = &run->lines[line];
    /* 0 and 1 are where restarts go. */
    return channel->expected_bits && own->begun && number > 1 && number >= run->lowest && !run_awaits(run, number) &&
           (number >= own->next || is_in_gap(&own->gaps, number));
}

/* Notes that the datagram's line brought [first, end). */
static inline void add_receipt(struct run *run, const struct channel *channel, const struct numbers *numbers,
                               uint64_t first, uint64_t end)
{
    struct receipts *receipts = &run->lines[numbers->line].receipts;
    const bool is_whole = end - first == numbers->end - numbers->first;
    if (UNLIKELY(first < receipts->end)) {
        receipts_insert(receipts, &(struct receipt){first, numbers->time_ns, end - first, is_whole ? numbers->bytes : 0,
                                                    numbers->messages, numbers->fingerprint});
        return;
    }
    run_append_receipt(channel, receipts,
                       (struct receipt){first, numbers->time_ns, end - first, is_whole ? numbers->bytes : 0,
                                        numbers->messages, numbers->fingerprint});
}

static inline void measure_leads(struct channel *channel, const struct seen_number *seen, const struct numbers *numbers)
{
    /* Every lead is against the first line. */
    unsigned others = numbers->line ? seen->line_bits & 1 : seen->line_bits;
    for (; others; others &= others - 1) {
        const size_t other = __builtin_ctz(others);
        const int64_t ahead_ns = seen->times_ns[other] - numbers->time_ns;
        channel_measure_lead(channel, other + numbers->line, other ? -ahead_ns : ahead_ns);
    }
}

static inline void take_copy(struct run *run, struct channel *channel, const struct numbers *numbers,
                             const struct seen_number *seen, uint64_t first, struct copy_verdict *verdict)
{
    const uint8_t line = numbers->line;
    const bool is_new_line = !(seen->line_bits >> line & 1);
    const int64_t original_ns = seen->times_ns[seen->winner];
    if (LIKELY(is_new_line && first == numbers->first))
        measure_leads(channel, seen, numbers);
    if (numbers->time_ns < original_ns || (numbers->time_ns == original_ns && line < seen->winner)) {
        CHANNEL_LINE_COUNT(channel, seen->winner, first, first - verdict->end);
        CHANNEL_LINE_COUNT(channel, line, first, verdict->end - first);
    }
    if (LIKELY(is_new_line) || numbers->time_ns < seen->times_ns[line])
        add_receipt(run, channel, numbers, first, verdict->end);
    verdict->kind = numbers->time_ns < original_ns ? COPY_EARLIER : COPY_LATER;
    verdict->original_line = seen->winner;
    verdict->original_ns = original_ns;
    verdict->original_channel = channel;
}

static void fill_gap(struct run *run, struct channel *channel, size_t index, const struct numbers *numbers,
                     uint64_t first, uint64_t end)
{
    struct gap gap = run->gaps.open.items[index];
    bool closed = gaps_fill(&run->gaps, index, first, end);
    limit_gaps(run, channel, EVERY_LINE);
    /* Numbers stamped before the gap showed were only read out of order, and a tap's datagrams have no order. */
    if (!closed || numbers->time_ns <= gap.end_ns || channel->feed->settings->is_tap)
        return;
    CHANNEL_COUNT(channel, filled_gaps, 1);
    feed_measure(&channel->feed->time_to_fill, numbers->time_ns - gap.end_ns);
    report_gap(channel, &gap, EVERY_LINE, numbers->time_ns);
}

/* Numbers before `next` that no line brought lately: up to `end`, or to the border of a gap. Returns their end. */
static __attribute__((noinline)) uint64_t take_unseen(struct run *run, struct channel *channel,
                                                      const struct numbers *numbers, uint64_t first, uint64_t end)
{
    size_t index = gaps_find(&run->gaps, first);
    const struct gap *gap = index < run->gaps.open.count ? &run->gaps.open.items[index] : NULL;
    if (first < run->lowest) {
        end = lesser(end, run->lowest);
        if (end < run->lowest)
            open_gap(run, channel, EVERY_LINE, (struct gap){end, run->lowest, numbers->until_ns, run->began_event_ns});
        run->lowest = first;
    } else if (gap && gap->first <= first) {
        end = lesser(end, gap->end);
        fill_gap(run, channel, index, numbers, first, end);
    } else if (gap) {
        end = lesser(end, gap->first);
    }
    return end;
}

/* Its original is too old to be known, and so has no lead and no time to give. */
static __attribute__((noinline)) void take_lagging_copy(struct run *run, struct channel *channel,
                                                        const struct numbers *numbers, uint64_t first,
                                                        struct copy_verdict *verdict)
{
    *verdict = (struct copy_verdict){take_unseen(run, channel, numbers, first, verdict->end), COPY_LATER, numbers->line,
                                     numbers->time_ns, channel};
    add_receipt(run, channel, numbers, first, verdict->end);
}

/* The datagram does not just go on from the line's last. */
static __attribute__((noinline)) void see_line_jump(struct run *run, struct channel *channel,
                                                    const struct numbers *numbers)
{
    struct run_line *line = &run->lines[numbers->line];
    if (!line->begun && numbers->time_ns - run->began_ns > channel->feed->context->lateness_ns) {
        line->next = run->head_end > run->lowest ? run->head_end : run->lowest;
        line->last_ns = run->began_event_ns;
        line->begun = true;
    }
    /* Its first numbers may be read after later ones. */
    if (!line->begun || (numbers->first < line->lowest && numbers->time_ns <= line->began_ns)) {
        if (line->begun && numbers->end < line->lowest)
            open_gap(run, channel, numbers->line,
                     (struct gap){numbers->end, line->lowest, numbers->until_ns, line->began_ns});
        line->lowest = numbers->first;
        line->began_ns = numbers->time_ns;
    }
    if (line->begun && numbers->first > line->next)
        open_gap(run, channel, numbers->line,
                 (struct gap){line->next, numbers->first, line->last_ns, numbers->from_ns, line->absent});
    for (size_t i; numbers->first < lesser(line->next, numbers->end) &&
                   (i = gaps_find(&line->gaps, numbers->first)) < line->gaps.open.count &&
                   line->gaps.open.items[i].first < numbers->end;) {
        const struct gap *gap = &line->gaps.open.items[i];
        gaps_fill(&line->gaps, i, gap->first > numbers->first ? gap->first : numbers->first,
                  lesser(gap->end, numbers->end));
        limit_gaps(run, channel, numbers->line);
    }
    line->next = line->begun ? line->next : 0;
    line->begun = true;
}

static inline void see_line(struct run *run, struct channel *channel, const struct numbers *numbers)
{
    struct run_line *line = &run->lines[numbers->line];
    if (UNLIKELY(numbers->time_ns <= channel->feed->context->head_until_ns))
        run->head_end = run->next;
    if (UNLIKELY(numbers->first != line->next || !line->begun))
        see_line_jump(run, channel, numbers);
    if (LIKELY(numbers->end >= line->next)) {
        line->next = numbers->end;
        line->last_ns = numbers->until_ns;
    }
    line->absent = false;
}

void run_take(struct run *run, struct channel *channel, const struct numbers *numbers, struct seen_number *seen,
              verdict_list *verdicts)
{
    for (uint64_t first = numbers->first; first < numbers->end || first >= run->next;) {
        struct copy_verdict *verdict = ARRAY_PUSH(*verdicts);
        verdict->kind = COPY_NONE;
        if (first >= run->next) {
            if (UNLIKELY(first > run->next))
                open_gap(run, channel, EVERY_LINE, (struct gap){run->next, first, run->last_ns, numbers->from_ns});
            run->next = verdict->end = numbers->end;
            run->last_ns = numbers->until_ns;
        } else {
            verdict->end = lesser(numbers->end, lesser(run->next, seen->end));
            if (LIKELY(seen->line_bits))
                take_copy(run, channel, numbers, seen, first, verdict);
            else if (run_line_lags(run, channel, numbers->line, first))
                take_lagging_copy(run, channel, numbers, first, verdict);
            else
                verdict->end = take_unseen(run, channel, numbers, first, verdict->end);
        }
        if (verdict->kind == COPY_NONE && LIKELY(verdict->end > first)) {
            add_receipt(run, channel, numbers, first, verdict->end);
            CHANNEL_LINE_COUNT(channel, numbers->line, first, verdict->end - first);
        }
        if (LIKELY((first = verdict->end) == numbers->end))
            break;
        run_look(run, channel->feed, numbers, first, seen);
    }
    if (channel->expected_bits)
        see_line(run, channel, numbers);
    else
        run->lines[numbers->line].next = run->next;
}

static void sweep_gaps(struct run *run, struct channel *channel, uint8_t line, int64_t announce_ns, int64_t final_ns)
{
    struct gaps *gaps = gaps_of(run, line);
    size_t kept = 0;
    for (size_t i = 0; i < gaps->open.count; i++) {
        struct gap *gap = &gaps->open.items[i];
        if (line == EVERY_LINE && gap->end_ns < announce_ns)
            announce(run, channel->feed, gap);
        if (gap->end_ns < final_ns)
            give_up(run, channel, gap, line);
        else if (kept++ != i)
            gaps->open.items[kept - 1] = *gap;
    }
    gaps->open.count = kept;
    run->may_have_gaps |= kept > 0;
}

void run_sweep(struct run *run, struct channel *channel, int64_t announce_ns, int64_t final_ns)
{
    if (!run->may_have_gaps)
        return;
    run->may_have_gaps = false;
    sweep_gaps(run, channel, EVERY_LINE, announce_ns, final_ns);
    for (size_t line = 0; line < channel->feed->settings->line_count; line++)
        sweep_gaps(run, channel, line, announce_ns, final_ns);
}

int64_t run_next_sweep_ns(const struct run *run, int64_t announce_after_ns, int64_t final_after_ns)
{
    int64_t next_ns = INT64_MAX;
    for (size_t i = 0; i < run->gaps.open.count; i++) {
        const struct gap *gap = &run->gaps.open.items[i];
        next_ns = min_ns(next_ns, gap->end_ns + (gap->announced ? final_after_ns : announce_after_ns));
    }
    for (const struct run_line *line = run->lines; line < run->lines + MAX_LINES; line++)
        for (size_t i = 0; i < line->gaps.open.count; i++)
            next_ns = min_ns(next_ns, line->gaps.open.items[i].end_ns + final_after_ns);
    return next_ns;
}

void run_check_lines(struct run *run, struct channel *channel, int64_t now_ns)
{
    for (size_t i = 0; i < MAX_LINES; i++) {
        struct run_line *line = &run->lines[i];
        uint64_t next = line->begun ? line->next : run->lowest;
        if (!(channel->expected_bits >> i & 1) || next >= run->checkpoint)
            continue;
        int64_t last_ns = line->begun ? line->last_ns : run->began_event_ns;
        open_gap(run, channel, i, (struct gap){next, run->checkpoint, last_ns, run->checkpoint_ns, line->absent});
        line->next = run->checkpoint;
        line->last_ns = run->checkpoint_ns;
        line->begun = line->absent = true;
    }
    run->checkpoint = run->next;
    run->checkpoint_ns = now_ns;
}

void run_end_lines(struct run *run, struct channel *channel, int64_t before_ns)
{
    /* The numbers that are recent on every line that has them. */
    uint64_t old_end = 0, first_recent = run->next;
    for (size_t line = 0; line < MAX_LINES; line++) {
        const struct receipts *receipts = &run->lines[line].receipts;
        size_t old = receipts->all.count;
        while (old && receipts->all.items[old - 1].time_ns >= before_ns)
            old--;
        if (old && receipt_end(&receipts->all.items[old - 1]) > old_end)
            old_end = receipt_end(&receipts->all.items[old - 1]);
    }
    for (size_t line = 0; line < MAX_LINES; line++) {
        const struct receipts *receipts = &run->lines[line].receipts;
        size_t index = receipts_search(receipts, old_end);
        if (index < receipts->all.count)
            first_recent = lesser(first_recent, receipts->all.items[index].first);
    }
    run->checkpoint = first_recent > old_end ? first_recent : old_end;
    run->checkpoint_ns = before_ns;
    run_check_lines(run, channel, before_ns);
}

static void carry_gaps(struct gaps *gaps, struct snapshot *snapshot)
{
    SNAPSHOT_LENGTH(snapshot, gaps->open, 2 * MAX_OPEN_GAPS);
    for (size_t i = 0; i < gaps->open.count; i++) {
        struct gap *gap = &gaps->open.items[i];
        SNAPSHOT(snapshot, gap->first);
        SNAPSHOT(snapshot, gap->end);
        snapshot_time(snapshot, &gap->begin_ns);
        snapshot_time(snapshot, &gap->end_ns);
        SNAPSHOT(snapshot, gap->announced);
    }
}

static void carry_line(struct run_line *line, struct snapshot *snapshot)
{
    SNAPSHOT(snapshot, line->next);
    snapshot_time(snapshot, &line->last_ns);
    SNAPSHOT(snapshot, line->begun);
    SNAPSHOT(snapshot, line->absent);
    SNAPSHOT(snapshot, line->lowest);
    snapshot_time(snapshot, &line->began_ns);
    receipts_carry(&line->receipts, snapshot);
    carry_gaps(&line->gaps, snapshot);
}

void run_carry(struct run *run, struct snapshot *snapshot)
{
    SNAPSHOT(snapshot, run->lowest);
    SNAPSHOT(snapshot, run->next);
    SNAPSHOT(snapshot, run->head_end);
    snapshot_time(snapshot, &run->last_ns);
    snapshot_time(snapshot, &run->began_event_ns);
    snapshot_time(snapshot, &run->began_ns);
    SNAPSHOT(snapshot, run->may_have_gaps);
    SNAPSHOT(snapshot, run->checkpoint);
    snapshot_time(snapshot, &run->checkpoint_ns);
    SNAPSHOT(snapshot, run->processes);
    snapshot_total(snapshot, &run->lost);
    carry_gaps(&run->gaps, snapshot);
    for (size_t i = 0, count = snapshot_count(snapshot, MAX_LINES, MAX_LINES); i < count; i++)
        carry_line(&run->lines[i], snapshot);
}
