#include "correlate/stitch/stitcher.h"

#include "base/clock.h"
#include "correlate/stitch/compaction.h"
#include "correlate/stitch/joining.h"
#include "correlate/stitch/parked_events.h"

/*
 * A pass closes no more than this, so a jump in time closes its journeys in little memory. As many may be open beyond
 * `max_open` while they have timed out and only wait for the other shards.
 */
enum { CLOSED_A_PASS = 1 << 10, OPENED_A_PASS = 1 << 15, MOST_OVERDUE = 8 * OPENED_A_PASS };

struct stitcher *stitcher_create(const struct journey_batch *like, const struct event_layout *layouts,
                                 uint32_t first_route, size_t shard_count, struct slot_sorter *sorter)
{
    const struct path_settings *path = like->path;
    struct stitcher *stitcher = must_calloc(1, sizeof *stitcher + path->step_count * sizeof *stitcher->steps);
    stitcher->path = path;
    stitcher->first_route = first_route;
    stitcher->max_open = (path->max_open + shard_count - 1) / shard_count;
    stitcher->given_limit = stitcher->max_open + stitcher->max_open / 2;
    stitcher->joined_parts = path->id_at_step[path->step_count - 2] + 1;
    open_journeys_init(&stitcher->open, like, layouts);
    offset_finder_init(&stitcher->offsets, path);
    for (size_t i = 0; i < path->step_count; i++) {
        /* Of a step's events for one journey the earliest counts, which needs no order unless it gives a new ID. */
        stitcher->steps[i].queue = (struct event_queue){layouts[i], i == 0 || step_becomes(&path->steps[i]), sorter};
        stitcher->steps[i].overdue = (struct event_queue){layouts[i], true, sorter};
        parked_events_init(&stitcher->steps[i].parked, &layouts[i]);
        if (step_is_inferred(&path->steps[i]))
            latest_entries_init(&stitcher->steps[i].latest);
        stitcher->steps[i].part = i ? path->id_at_step[i - 1] : 0;
    }
    stitcher->stubs = must_calloc(stitcher->joined_parts, sizeof *stitcher->stubs);
    for (size_t i = 1; i < stitcher->joined_parts; i++) {
        struct stubs *stubs = &stitcher->stubs[i];
        const size_t step = stitcher->open.parts[i].first_step;
        stubs->queue = (struct event_queue){{EVENT_WORDS + STUB_MORE_WORDS}, true, sorter};
        stubs->part =
            (struct path_part){.first_step = step, step + 1, sizeof(struct journey_entry) + sizeof(struct step_cell)};
        ring_init(&stubs->part.ring, stubs->part.start_at + sizeof(struct lineage));
    }
    for (size_t i = 0; i < path->step_count; i++)
        stitcher->stubs[stitcher->steps[i].part].steps |= 1U << i;
    return stitcher;
}

void stitcher_free(struct stitcher *stitcher)
{
    for (size_t i = 0; i < stitcher->path->step_count; i++) {
        event_queue_free(&stitcher->steps[i].queue);
        event_queue_free(&stitcher->steps[i].overdue);
        ring_free(&stitcher->steps[i].parked);
        if (step_is_inferred(&stitcher->path->steps[i]))
            latest_entries_free(&stitcher->steps[i].latest);
    }
    for (size_t i = 1; i < stitcher->joined_parts; i++) {
        event_queue_free(&stitcher->stubs[i].queue);
        ring_free(&stitcher->stubs[i].part.ring);
    }
    open_journeys_free(&stitcher->open);
    offset_finder_free(&stitcher->offsets);
    free(stitcher->retried.items);
    free(stitcher->stubs);
    free(stitcher);
}

/* False if it is too late even so. A journey cannot be opened out of turn. */
static bool add_late(struct stitcher *stitcher, size_t index, const struct event *event, const uint8_t *text)
{
    struct step_state *step = &stitcher->steps[index];
    struct event_queue *queue = event->time_ns < stitcher->horizon_ns ? &step->overdue : &step->queue;
    if (!index || queue->count >= MAX_WAITING / 2 ||
        event->time_ns < stitcher->horizon_ns - stitcher->path->timeout_ns - late_tolerance_ns(stitcher->path))
        return false;
    uint64_t words[MAX_EVENT_WORDS];
    struct event *copy = memcpy(words, event, queue->layout.words * sizeof *words);
    copy->flags = (copy->flags & ~EVENT_LATE) | EVENT_OVERDUE;
    event_queue_add(queue, copy, text);
    return true;
}

/* For one that has no ID, is late or ahead, or finds the queue full. */
static void add_refused(struct stitcher *stitcher, size_t index, const struct event *event, const uint8_t *text)
{
    struct step_state *step = &stitcher->steps[index];
    const bool is_late = event->flags & EVENT_LATE || event->time_ns < stitcher->horizon_ns;
    if (event->flags & EVENT_WITHOUT_ID) {
        stitcher->counters.without_id += !(event->flags & (EVENT_RETRACTED | EVENT_REPLACING));
    } else if (!(event->flags & EVENT_RETRACTED)) {
        step->events++;
        if (is_late && add_late(stitcher, index, event, text))
            return;
        step->left++;
        if (is_late)
            stitcher_drop_late(stitcher, index, event);
        else if (event->flags & EVENT_AHEAD)
            stitcher_count_orphan(stitcher, index, event);
        else
            stitcher_drop_event(stitcher, index, event, &stitcher->counters.evicted);
    } else if (!is_late) {
        step->events++;
        event_queue_add(&step->queue, event, text);
    }
}

void stitcher_add(struct stitcher *stitcher, size_t index, const uint64_t *events, const uint64_t *end,
                  const uint8_t *text)
{
    struct step_state *step = &stitcher->steps[index];
    const size_t words = step->queue.layout.words;
    const struct event *last = (const struct event *)(end - words);
    if (slot_start_ns(last->time_ns) != step->latest_ns || !step->events) {
        step->latest_ns = slot_start_ns(last->time_ns);
        step->origin = *origin_table_get(stitcher->open.like.origins, last->origin);
    }
    while (events < end) {
        const size_t count = step->queue.count, room = count < MAX_WAITING ? (MAX_WAITING - count) * words : 0;
        const uint16_t refused =
            EVENT_WITHOUT_ID | EVENT_LATE | (count < MAX_WAITING / 4 ? EVENT_FAR_AHEAD : EVENT_AHEAD);
        events = event_queue_add_run(&step->queue, events, (size_t)(end - events) < room ? end : events + room,
                                     stitcher->horizon_ns, refused, text);
        step->events += step->queue.count - count;
        if (events < end) {
            add_refused(stitcher, index, (const struct event *)events, text);
            events += words;
        }
    }
}

/* Every event before this is in its journey. */
static int64_t applied_before_ns(const struct stitcher *stitcher)
{
    int64_t applied_ns = INT64_MAX;
    for (size_t i = 0; i < stitcher->path->step_count; i++)
        applied_ns = min_ns(applied_ns, stitcher->steps[i].progress.applied_ns);
    return applied_ns;
}

/* Journeys that started before this can get no more events. */
static int64_t expired_before_ns(const struct stitcher *stitcher)
{
    return applied_before_ns(stitcher) - stitcher->path->timeout_ns;
}

/* Takes the steps that join one part, as far as its entries have been made. Returns how far the slowest has come. */
static int64_t take_steps(struct stitcher *stitcher, size_t part, int64_t given_ns, const struct post *post)
{
    int64_t slowest_ns = given_ns;
    for (size_t index = stitcher->open.parts[part].first_step + 1;
         index < stitcher->path->step_count && stitcher->steps[index].part == part; index++) {
        struct step_progress *progress = &stitcher->steps[index].progress;
        progress->matched_ns = stitcher_take_step(stitcher, index, given_ns, post);
        progress->applied_ns = part ? progress->applied_ns : progress->matched_ns;
        slowest_ns = min_ns(slowest_ns, progress->matched_ns);
    }
    return slowest_ns;
}

/* `compacted` is what the steps that join the part look in. */
static void see_compaction(struct stitcher *stitcher, size_t part, const struct path_part *compacted,
                           int64_t forgotten_ns)
{
    stitcher->forgotten_ns = max_ns(stitcher->forgotten_ns, forgotten_ns);
    for (size_t i = 1; i < stitcher->path->step_count; i++)
        if (step_is_inferred(&stitcher->path->steps[i]) && stitcher->steps[i].part == part)
            latest_entries_reset(&stitcher->steps[i].latest, compacted);
}

static void advance_stubs(struct stitcher *stitcher, size_t part, const struct post *post)
{
    struct stubs *stubs = &stitcher->stubs[part];
    struct indexed_ring *ring = &stubs->part.ring;
    const int64_t given_ns = post_progress(post, stitcher->first_route + stubs->part.first_step).applied_ns;
    for (int64_t opened_ns = TIME_NONE; opened_ns < given_ns;) {
        struct time_slot *slot = event_queue_first(&stubs->queue, given_ns);
        if (slot) {
            stitcher_open_stubs(stitcher, part, slot, post);
            event_queue_pop(&stubs->queue);
        }
        opened_ns = min_ns(given_ns, event_queue_earliest_ns(&stubs->queue));
        const int64_t expired_ns = take_steps(stitcher, part, opened_ns, post) - stitcher->path->timeout_ns;
        /* Those of journeys that were closed early are bounded too. */
        uint32_t count = 0;
        while (count < ring_count(ring) &&
               (entry_start_ns(&stubs->part, ring_at(ring, ring->tail + count)) < expired_ns ||
                ring_count(ring) - count - stubs->done > 4 * stitcher->max_open + MOST_OVERDUE))
            stubs->done -= stub_is_done(stubs, ring_at(ring, ring->tail + count++));
        part_remove_oldest(&stubs->part, count);
    }
    /* They outlast the journeys that their homes remember, even where IDs are not spread evenly. */
    if (stubs->done > 3 * stitcher->max_open + MOST_OVERDUE) {
        see_compaction(stitcher, part, &stubs->part,
                       compact_stubs(&stubs->part, stubs->steps, stitcher->max_open + MOST_OVERDUE / 2));
        stubs->done -= stitcher->max_open + MOST_OVERDUE / 2;
    }
}

/* The oldest of the journeys that have been given are forgotten first. Only an open one before them needs a move. */
static void limit_given(struct stitcher *stitcher, struct journey_outlets *outlets)
{
    struct open_journeys *open = &stitcher->open;
    const uint64_t given = open->given;
    while (open->given > stitcher->max_open && open_journeys_is_given(open, open->parts->ring.tail))
        open_journeys_close(open, INT64_MAX, 1, REASON_NONE, outlets);
    if (open->given > stitcher->given_limit) {
        see_compaction(stitcher, 0, open->parts, compact_journeys(open, stitcher->max_open));
        stitcher->given_limit =
            (open->given > stitcher->max_open ? open->given : stitcher->max_open) + stitcher->max_open / 2;
    }
    stitcher->counters.forgotten += given - open->given;
}

static void limit_open(struct stitcher *stitcher, struct journey_outlets *outlets)
{
    struct open_journeys *open = &stitcher->open;
    const int64_t timed_out_ns = stitcher->steps[0].progress.applied_ns - stitcher->path->timeout_ns;
    for (uint64_t count; (count = open_journeys_count(open)) > stitcher->max_open;) {
        const int64_t oldest_ns = open_journeys_start_ns(open, 0);
        if (oldest_ns < timed_out_ns && count <= stitcher->max_open + MOST_OVERDUE)
            return;
        const bool early = oldest_ns >= expired_before_ns(stitcher);
        open_journeys_close(open, INT64_MAX, 1, early ? REASON_OWN_DROP : REASON_NONE, outlets);
        stitcher->counters.closed_early += early ? count - open_journeys_count(open) : 0;
    }
}

/* Returns how many of the `most` it has used. */
static size_t give_journeys(struct stitcher *stitcher, size_t most, struct journey_outlets *outlets)
{
    struct open_journeys *open = &stitcher->open;
    const int64_t applied_ns = applied_before_ns(stitcher);
    size_t count = 0;
    if (stitcher->is_hurrying || path_finishes_early(stitcher->path))
        count = open_journeys_sweep(open, applied_ns, stitcher->is_hurrying ? 0 : PROMPT_NS, most, &outlets->in_order);
    if (count == most)
        return count;
    open_journeys_give_due(open, applied_ns, &outlets->late);
    count += open_journeys_close(open, applied_ns - stitcher->path->timeout_ns, most - count, REASON_NONE, outlets);
    if (UNLIKELY(open->given > stitcher->max_open))
        limit_given(stitcher, outlets);
    limit_open(stitcher, outlets);
    return count;
}

/* A slot at a time, so that chains stay short and entries in the cache. Returns false if it stopped to rest. */
static bool advance_journeys(struct stitcher *stitcher, const struct stitching *stitching)
{
    struct step_state *first = &stitcher->steps[0];
    const uint64_t most_left = first->left + OPENED_A_PASS;
    size_t closable = CLOSED_A_PASS;
    do {
        struct time_slot *slot = event_queue_first(&first->queue, stitcher->horizon_ns);
        if (slot) {
            stitcher_open_journeys(stitcher, slot, stitching->post);
            event_queue_pop(&first->queue);
        }
        const int64_t opened_ns = min_ns(stitcher->horizon_ns, event_queue_earliest_ns(&first->queue));
        first->progress = (struct step_progress){opened_ns, opened_ns};
        take_steps(stitcher, 0, opened_ns, stitching->post);
        closable -= give_journeys(stitcher, closable, stitching->outlets);
    } while (closable && first->left < most_left && first->progress.applied_ns < stitcher->horizon_ns);
    return closable && first->progress.applied_ns == stitcher->horizon_ns;
}

/* Returns whether another shard, or this one in its next pass, has anything new to go on. */
static bool publish_progress(const struct stitcher *stitcher, const struct post *post)
{
    const struct step_progress *before = post->incoming[post->shard]->progress + stitcher->first_route;
    bool is_news = false;
    for (size_t i = 0; i < stitcher->path->step_count; i++) {
        const struct step_progress *progress = &stitcher->steps[i].progress;
        const bool gives_stubs = i + 1 < stitcher->path->step_count && step_becomes(&stitcher->path->steps[i]);
        is_news |= (stitcher->steps[i].part && progress->matched_ns != before[i].matched_ns) ||
                   (gives_stubs && progress->applied_ns != before[i].applied_ns);
        post->outgoing->progress[stitcher->first_route + i] = *progress;
    }
    return is_news;
}

bool stitcher_advance(struct stitcher *stitcher, int64_t watermark_ns, const struct stitching *stitching)
{
    const struct post *post = stitching->post;
    /* If the clock was set back meanwhile, the carried journeys would hold up all that start now. */
    if (UNLIKELY(watermark_ns < stitcher->restarted_ns - NS_PER_S) && watermark_ns != TIME_NONE)
        open_journeys_close(&stitcher->open, INT64_MAX, SIZE_MAX, REASON_OWN_DROP, stitching->outlets);
    stitcher->restarted_ns = watermark_ns == TIME_NONE ? stitcher->restarted_ns : 0;
    stitcher->horizon_ns =
        max_ns(stitcher->horizon_ns, watermark_ns == INT64_MAX ? INT64_MAX : slot_start_ns(watermark_ns));
    stitcher->offsets.strays_are_few = true;
    for (size_t i = 0; i < stitcher->path->step_count; i++) {
        struct step_state *step = &stitcher->steps[i];
        stitcher->offsets.strays_are_few &= step->strays < step->left / 4;
        /* What had been matched by the last pass was in the mail that has just been taken. */
        if (step->part)
            step->progress.applied_ns = post_progress(post, stitcher->first_route + i).matched_ns;
    }
    for (size_t part = 1; part < stitcher->joined_parts; part++)
        advance_stubs(stitcher, part, post);
    const bool is_done = advance_journeys(stitcher, stitching);
    for (size_t i = 0; i < stitcher->path->step_count; i++) {
        struct loss *loss = &stitcher->steps[i].loss;
        if (UNLIKELY(loss->reason)) {
            EACH_STREAM(stream, &stitcher->path->steps[i].match.streams) {
                loss->stream = stream;
                *ARRAY_PUSH(stitching->findings->losses) = *loss;
            }
        }
        loss->reason = REASON_NONE;
    }
    return (stitcher->joined_parts > 1 && publish_progress(stitcher, post)) || !is_done;
}

void stitcher_start_afresh(struct stitcher *stitcher)
{
    stitcher->horizon_ns = stitcher->forgotten_ns = 0;
    for (size_t i = 0; i < stitcher->path->step_count; i++)
        stitcher->steps[i].progress = (struct step_progress){0};
}

int64_t stitcher_settled_ns(const struct stitcher *stitcher)
{
    const int64_t applied_ns = applied_before_ns(stitcher);
    const bool sweeps = path_finishes_early(stitcher->path) && applied_ns != INT64_MAX;
    return min_ns(open_journeys_start_ns(&stitcher->open, stitcher->open.swept),
                  sweeps ? max_ns(applied_ns - PROMPT_NS, 0) : stitcher->steps[0].progress.applied_ns);
}

void stitcher_read(struct stitcher *stitcher, struct path_health *health)
{
    struct path_counters *counters = &health->counters;
    counters_add(path_counter_set(), counters, &stitcher->counters);
    counters->joined -= stitcher->counters.duplicates;
    path_health_see_late(health, open_journeys_late_since_ns(&stitcher->open));
    health->open += open_journeys_count(&stitcher->open);
    for (size_t i = 0; i < stitcher->path->step_count; i++) {
        const struct step_state *step = &stitcher->steps[i];
        const struct offset_vote *vote = &stitcher->offsets.votes[i];
        /* A retraction is no event, and takes its twin with it. */
        const uint64_t events = step->events - 2 * step->queue.retractions + step->queue.unmatched_retractions;
        struct step_health *sum = &health->steps[i];
        if (events && (!sum->events || step->latest_ns > sum->latest_ns)) {
            sum->latest_ns = step->latest_ns;
            sum->origin = step->origin;
        }
        sum->events += events;
        sum->strays += step->strays;
        sum->matched += step->left - step->strays;
        sum->unmatched += step->unmatched;
        sum->stray_offset_ns = vote->margin ? vote->offset_ns : sum->stray_offset_ns;
        health->waiting += events - step->left;
        counters->events += events;
        counters->joined += step->left - step->strays;
    }
}
