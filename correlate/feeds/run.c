#include "correlate/feeds/run.h"

void run_begin(struct run *run, const struct numbers *numbers)
{
    run_free(run);
    *run = (struct run){.lowest = numbers->first,
                        .next = numbers->first,
                        .began_ns = numbers->time_ns,
                        .began_event_ns = numbers->from_ns,
                        .last_ns = numbers->from_ns,
                        .began_on = numbers->line,
                        .checkpoint = numbers->first,
                        .checkpoint_ns = numbers->from_ns};
}

void run_free(struct run *run)
{
    sightings_free(&run->sightings);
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

static void announce(const struct run *run, struct feed *feed, struct gap *gap)
{
    enum journey_reason reason = feed->settings->is_tap ? REASON_TAP_DATAGRAM_LOST : REASON_FEED_GAP;
    if (!gap->announced)
        *ARRAY_PUSH(feed->context->findings->losses) =
            (struct loss){gap->begin_ns, gap->end_ns, reason, run->origin, feed->index};
    gap->announced = true;
}

static void report_gap(struct feed *feed, const struct gap *gap, uint8_t line, int64_t filled_ns)
{
    feed_report(feed,
                (struct incident){feed->settings->is_tap ? INCIDENT_TAP_DATAGRAM_LOST : INCIDENT_FEED_GAP, 0, line,
                                  gap->begin_ns, gap->end_ns, filled_ns, gap->first, gap->end - gap->first});
}

static void give_up(struct run *run, struct feed *feed, struct gap *gap, uint8_t line)
{
    uint64_t count = gap->end - gap->first;
    if (feed_dropped_between(feed, gap->begin_ns, gap->end_ns)) {
        feed->counters.own_missing += line == EVERY_LINE ? count : 0;
        return;
    }
    if (line == EVERY_LINE) {
        announce(run, feed, gap);
        feed->counters.gaps++;
        feed->counters.missing += count;
        run->lost += count;
    } else {
        feed->lines[line].gaps += !gap->announced;
        feed->lines[line].missing += count;
    }
    report_gap(feed, gap, line, TIME_NONE);
}

static struct gaps *gaps_of(struct run *run, uint8_t line)
{
    return line == EVERY_LINE ? &run->gaps : &run->lines[line].gaps;
}

static void limit_gaps(struct run *run, struct feed *feed, uint8_t line)
{
    struct gaps *gaps = gaps_of(run, line);
    if (gaps->open.count < MAX_OPEN_GAPS)
        return;
    for (size_t i = 0; i < MAX_OPEN_GAPS / 4; i++)
        give_up(run, feed, &gaps->open.items[i], line);
    ARRAY_REMOVE(gaps->open, 0, MAX_OPEN_GAPS / 4);
}

static void open_gap(struct run *run, struct feed *feed, uint8_t line, struct gap gap)
{
    gap = (struct gap){gap.first, gap.end, min_ns(gap.begin_ns, gap.end_ns), max_ns(gap.begin_ns, gap.end_ns),
                       gap.announced};
    limit_gaps(run, feed, line);
    gaps_add(gaps_of(run, line), gap);
}

static uint64_t lesser(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

enum fate run_peek(const struct run *run, const struct numbers *numbers, int64_t lateness_ns)
{
    size_t index = gaps_find(&run->gaps, numbers->first);
    if (numbers->first >= run->next ||
        (index < run->gaps.open.count && run->gaps.open.items[index].first <= numbers->first))
        return FATE_FRESH;
    index = sightings_find(&run->sightings, numbers->first);
    const struct sighting *seen = index < run->sightings.all.count ? &run->sightings.all.items[index] : NULL;
    if (!seen || seen->first > numbers->first || numbers->time_ns - seen->time_ns > lateness_ns)
        return FATE_UNKNOWN;
    return numbers->time_ns < seen->time_ns ? FATE_EARLIER_COPY : FATE_COPY;
}

static int32_t saturate(int64_t duration_ns)
{
    return (int32_t)min_ns(duration_ns, INT32_MAX);
}

static void measure_leads(struct feed *feed, const struct sighting *seen, const struct numbers *numbers)
{
    for (uint8_t other = 0; other < feed->settings->line_count; other++) {
        int64_t ahead_ns = seen->time_ns + seen->after_ns[other] - numbers->time_ns;
        if (seen->lines >> other & 1 && (other == 0 || numbers->line == 0))
            feed_measure(&feed->leads[other + numbers->line], other == 0 ? ahead_ns : -ahead_ns);
    }
}

static void see_copy(struct feed *feed, struct sighting *seen, const struct numbers *numbers)
{
    bool new_line = !(seen->lines >> numbers->line & 1);
    if (new_line && numbers->first == numbers->datagram_first)
        measure_leads(feed, seen, numbers);
    int64_t earlier_ns = seen->time_ns - numbers->time_ns;
    /* A tie goes to the line that is listed first, so that the order of arrival does not matter. */
    if (earlier_ns > 0 || (earlier_ns == 0 && numbers->line < seen->winner)) {
        feed->lines[seen->winner].first -= seen->count;
        feed->lines[numbers->line].first += seen->count;
        for (size_t i = 0; i < MAX_LINES; i++)
            seen->after_ns[i] = saturate(seen->after_ns[i] + earlier_ns);
        seen->winner = numbers->line;
        seen->time_ns = numbers->time_ns;
    }
    if (new_line || earlier_ns > 0)
        seen->after_ns[numbers->line] = saturate(numbers->time_ns - seen->time_ns);
    seen->lines |= 1U << numbers->line;
}

static void fill_gap(struct run *run, struct feed *feed, size_t index, const struct numbers *numbers, uint64_t end)
{
    struct gap gap = run->gaps.open.items[index];
    bool closed = gaps_fill(&run->gaps, index, numbers->first, end);
    limit_gaps(run, feed, EVERY_LINE);
    /* Numbers stamped before the gap showed were only read out of order, and a tap's datagrams have no order. */
    if (!closed || numbers->time_ns <= gap.end_ns || feed->settings->is_tap)
        return;
    feed->counters.filled_gaps++;
    feed_measure(&feed->time_to_fill, numbers->time_ns - gap.end_ns);
    report_gap(feed, &gap, EVERY_LINE, numbers->time_ns);
}

/* Numbers that are before `next` and in no sighting: up to `end`, or to the border of a gap. Returns their end. */
static uint64_t take_unseen(struct run *run, struct feed *feed, const struct numbers *numbers, uint64_t end)
{
    size_t index = gaps_find(&run->gaps, numbers->first);
    const struct gap *gap = index < run->gaps.open.count ? &run->gaps.open.items[index] : NULL;
    if (numbers->first < run->lowest) {
        end = lesser(end, run->lowest);
        if (end < run->lowest)
            open_gap(run, feed, EVERY_LINE, (struct gap){end, run->lowest, numbers->until_ns, run->began_event_ns});
        run->lowest = numbers->first;
    } else if (gap && gap->first <= numbers->first) {
        end = lesser(end, gap->end);
        fill_gap(run, feed, index, numbers, end);
    } else if (gap) {
        end = lesser(end, gap->first);
    }
    return end;
}

struct verdict run_take(struct run *run, struct feed *feed, const struct numbers *numbers)
{
    if (numbers->first >= run->next) {
        if (numbers->first > run->next)
            open_gap(run, feed, EVERY_LINE, (struct gap){run->next, numbers->first, run->last_ns, numbers->from_ns});
        run_append(run, feed, numbers);
        return (struct verdict){numbers->end, FATE_FRESH};
    }
    struct sightings *sightings = &run->sightings;
    if (sightings->all.count >= MAX_SIGHTINGS)
        sightings_trim(sightings, TIME_NONE);
    uint64_t end = lesser(numbers->end, run->next);
    size_t index = sightings_find(sightings, numbers->first);
    const struct sighting *next = index < sightings->all.count ? &sightings->all.items[index] : NULL;
    if (!next || next->first > numbers->first) {
        end = take_unseen(run, feed, numbers, next ? lesser(end, next->first) : end);
        ARRAY_INSERT(sightings->all, index);
    } else {
        end = lesser(end, next->first + next->count);
        index = sightings_isolate(sightings, index, numbers->first, end);
        int64_t original_ns = sightings->all.items[index].time_ns;
        if (numbers->time_ns - original_ns <= feed->context->lateness_ns) {
            see_copy(feed, &sightings->all.items[index], numbers);
            return (struct verdict){end, numbers->time_ns < original_ns ? FATE_EARLIER_COPY : FATE_COPY, original_ns};
        }
    }
    sighting_set(&sightings->all.items[index], numbers->first, end, numbers->time_ns, numbers->line);
    feed->lines[numbers->line].first += end - numbers->first;
    return (struct verdict){end, FATE_FRESH};
}

void run_see_line(struct run *run, struct feed *feed, const struct numbers *numbers)
{
    struct run_line *line = &run->lines[numbers->line];
    const struct feed_context *context = feed->context;
    if (context->first_ns == TIME_NONE || numbers->time_ns - context->first_ns <= context->lateness_ns)
        run->head_end = run->next;
    if (!line->begun && numbers->time_ns - run->began_ns > context->lateness_ns)
        *line = (struct run_line){line->gaps, run->head_end > run->lowest ? run->head_end : run->lowest,
                                  run->began_event_ns, .begun = true};
    if (line->begun && numbers->first > line->next)
        open_gap(run, feed, numbers->line,
                 (struct gap){line->next, numbers->first, line->last_ns, numbers->from_ns, line->absent});
    for (size_t i; numbers->first < lesser(line->next, numbers->end) &&
                   (i = gaps_find(&line->gaps, numbers->first)) < line->gaps.open.count &&
                   line->gaps.open.items[i].first < numbers->end;) {
        const struct gap *gap = &line->gaps.open.items[i];
        gaps_fill(&line->gaps, i, gap->first > numbers->first ? gap->first : numbers->first,
                  lesser(gap->end, numbers->end));
        limit_gaps(run, feed, numbers->line);
    }
    if (!line->begun || numbers->end >= line->next) {
        line->next = numbers->end;
        line->last_ns = numbers->until_ns;
    }
    line->begun = true;
    line->absent = false;
}

static void sweep_gaps(struct run *run, struct feed *feed, uint8_t line, int64_t announce_ns, int64_t final_ns)
{
    struct gaps *gaps = gaps_of(run, line);
    size_t kept = 0;
    for (struct gap *gap = gaps->open.items; gap < gaps->open.items + gaps->open.count; gap++) {
        if (line == EVERY_LINE && gap->end_ns < announce_ns)
            announce(run, feed, gap);
        if (gap->end_ns < final_ns)
            give_up(run, feed, gap, line);
        else
            gaps->open.items[kept++] = *gap;
    }
    gaps->open.count = kept;
}

void run_sweep(struct run *run, struct feed *feed, int64_t announce_ns, int64_t final_ns)
{
    sweep_gaps(run, feed, EVERY_LINE, announce_ns, final_ns);
    for (uint8_t line = 0; feed->settings->has_lines && line < feed->settings->line_count; line++)
        sweep_gaps(run, feed, line, announce_ns, final_ns);
}

void run_check_lines(struct run *run, struct feed *feed, int64_t now_ns, int64_t patience_ns)
{
    if (now_ns - run->checkpoint_ns < patience_ns)
        return;
    for (uint8_t i = 0; i < feed->settings->line_count; i++) {
        struct run_line *line = &run->lines[i];
        uint64_t next = line->begun ? line->next : run->lowest;
        if (next >= run->checkpoint)
            continue;
        int64_t last_ns = line->begun ? line->last_ns : run->began_event_ns;
        open_gap(run, feed, i, (struct gap){next, run->checkpoint, last_ns, run->checkpoint_ns, line->absent});
        line->next = run->checkpoint;
        line->last_ns = run->checkpoint_ns;
        line->begun = line->absent = true;
    }
    run->checkpoint = run->next;
    run->checkpoint_ns = now_ns;
}

void run_end_lines(struct run *run, struct feed *feed, int64_t before_ns)
{
    const struct sighting *seen = run->sightings.all.items;
    run->checkpoint = run->next;
    for (size_t i = run->sightings.all.count; i-- > 0 && seen[i].time_ns >= before_ns;)
        run->checkpoint = seen[i].first;
    run->checkpoint_ns = before_ns;
    run_check_lines(run, feed, before_ns, 0);
}
