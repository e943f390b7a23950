#include "correlate/stitcher.h"

#include <stdio.h>

enum {
    MAX_WAITING = (1 << 22) - 1, /* events of one step */
    SLICE = 256,                 /* first-step events taken before the other steps catch up, which keeps chains short */
};

static void start_clock(struct stitcher *stitcher)
{
    stitcher->watermark_ns = 0;
    for (size_t i = 0; i < stitcher->path->step_count; i++)
        stitcher->steps[i].done_ns = stitcher->steps[i].queue.floor_ns = 0;
}

/* A time that a message carries is on its sender's clock, of which nothing is known. */
static uint16_t own_time_origin(const struct step_match *match, const struct stream_list *streams,
                                struct origin_table *origins)
{
    char clock[2 * NAME_BYTES];
    snprintf(clock, sizeof clock, "%s.%s", streams->items[match->stream].name, match->time->text);
    struct origin origin = {.error_ns = ERROR_UNKNOWN};
    struct value name = value_text(clock, strlen(clock));
    origin_set_name(origin.clock, &name);
    return origin_table_add(origins, &origin);
}

struct stitcher *stitcher_create(size_t path_index, const struct path_settings *path, const struct stream_list *streams,
                                 struct origin_table *origins)
{
    struct stitcher *stitcher = must_calloc(1, sizeof *stitcher);
    stitcher->path = path;
    open_journeys_init(&stitcher->open, path_index, path, origins);
    for (size_t i = 0; i < path->step_count; i++) {
        event_queue_init(&stitcher->steps[i].queue);
        if (path->steps[i].match.time)
            stitcher->steps[i].own_time_origin = own_time_origin(&path->steps[i].match, streams, origins);
    }
    return stitcher;
}

void stitcher_free(struct stitcher *stitcher)
{
    if (!stitcher)
        return;
    for (size_t i = 0; i < stitcher->path->step_count; i++)
        event_queue_free(&stitcher->steps[i].queue);
    open_journeys_free(&stitcher->open);
    free(stitcher);
}

static uint64_t keep_id(struct stitcher *stitcher, uint64_t id, bool is_text, const uint8_t *text)
{
    return is_text ? id_pool_add(&stitcher->open.ids, text + text_ref_offset(id), text_ref_length(id)) : id;
}

static inline void release_ids(struct stitcher *stitcher, const struct event *event, unsigned which)
{
    if ((event->flags & (which & EVENT_TEXT_ID)))
        id_pool_remove(&stitcher->open.ids, event->id);
    if ((event->flags & (which & EVENT_TEXT_LINK)))
        id_pool_remove(&stitcher->open.ids, event->link);
}

static uint64_t id_digest_of(const struct event *event)
{
    return id_digest(event->id, (event->flags & EVENT_TEXT_ID));
}

static void see_stray(struct stitcher *stitcher, size_t step, const struct event *event)
{
    const struct path_settings *path = stitcher->path;
    stitcher->steps[step].strays++;
    if (step == 0)
        offset_finder_see_given(&stitcher->offsets, 0, id_digest_of(event), event->time_ns);
    else
        offset_finder_see_stray(&stitcher->offsets, path->id_at_step[step - 1], step, id_digest_of(event),
                                event->time_ns);
    if (step_becomes(&path->steps[step]))
        offset_finder_see_given(&stitcher->offsets, path->id_at_step[step],
                                id_digest(event->link, (event->flags & EVENT_TEXT_LINK)), event->time_ns);
    release_ids(stitcher, event, EVENT_TEXT_ID | EVENT_TEXT_LINK);
}

/* The journey that it belonged to must not blame the customer. */
static void drop_event(struct stitcher *stitcher, size_t step, const struct event *event, uint64_t *counter)
{
    struct loss *loss = &stitcher->steps[step].loss;
    if (!loss->reason)
        *loss = (struct loss){event->time_ns, event->time_ns, REASON_OWN_DROP, ORIGIN_UNKNOWN,
                              stitcher->path->steps[step].match.stream};
    loss->begin_ns = min_ns(loss->begin_ns, event->time_ns);
    loss->end_ns = max_ns(loss->end_ns, event->time_ns);
    ++*counter;
    see_stray(stitcher, step, event);
}

void stitcher_add(struct stitcher *stitcher, const union event_slot *slot, const uint8_t *text)
{
    const struct event *event = &slot->event;
    const size_t index = event_step(event);
    struct step_state *step = &stitcher->steps[index];
    if (event->flags & EVENT_WITHOUT_ID) {
        stitcher->counters.without_id++;
        return;
    }
    dimension_set values = 0;
    for (size_t i = 0; event->flags & EVENT_HAS_DIMENSIONS && i < stitcher->path->dimension_count; i++) {
        uint64_t ref = slot[1].dimensions[i];
        if (ref != NO_TEXT)
            values |= group_table_value(stitcher->open.groups, i, text + text_ref_offset(ref), text_ref_length(ref));
    }
    struct event waiting;
    waiting.time_ns = event->time_ns;
    waiting.id = keep_id(stitcher, event->id, event->flags & EVENT_TEXT_ID, text);
    waiting.link = keep_id(stitcher, event->link, event->flags & EVENT_TEXT_LINK, text);
    waiting.details = (event->flags & EVENT_OWN_TIME ? step->own_time_origin : event->origin) |
                      (uint64_t)event->flags << EVENT_FLAGS_SHIFT | values << WAITING_DIMENSIONS_SHIFT;
    bool is_late = event->flags & EVENT_LATE || event->time_ns < stitcher->watermark_ns;
    if (is_late || event_queue_count(&step->queue) >= MAX_WAITING) {
        step->left++;
        drop_event(stitcher, index, &waiting, is_late ? &stitcher->counters.late : &stitcher->counters.evicted);
    } else if (!event_queue_append(&step->queue, &waiting)) {
        event_queue_insert(&step->queue, &waiting);
    }
}

struct original {
    const struct id_pool *ids;
    uint64_t id;
    bool is_text;
};

static bool is_original(const struct event *event, const void *context)
{
    const struct original *wanted = context;
    return (event->flags & EVENT_TEXT_ID) == wanted->is_text &&
           (wanted->is_text ? id_pool_same(wanted->ids, event->id, wanted->id) : event->id == wanted->id);
}

void stitcher_retime(struct stitcher *stitcher, const struct event *copy, const uint8_t *text, int64_t from_ns)
{
    if (copy->time_ns < stitcher->watermark_ns)
        return;
    bool is_text = copy->flags & EVENT_TEXT_ID;
    struct original wanted = {&stitcher->open.ids, keep_id(stitcher, copy->id, is_text, text), is_text};
    struct event_queue *queue = &stitcher->steps[event_step(copy)].queue;
    struct event event;
    if (event_queue_remove(queue, from_ns, is_original, &wanted, &event)) {
        event.time_ns = copy->time_ns;
        event.origin = copy->origin;
        event_queue_insert(queue, &event);
    }
    if (is_text)
        id_pool_remove(&stitcher->open.ids, wanted.id);
}

static inline void record(const struct legs *legs, struct leg *leg, size_t step, const struct event *event)
{
    leg->times_ns[step - legs->first_step] = event->time_ns;
    leg_origins(legs, leg)[step - legs->first_step] = event->origin;
    if (UNLIKELY(event->flags & EVENT_HAS_DIMENSIONS))
        leg_add_dimensions(leg, waiting_dimensions(event), step);
}

static inline __attribute__((always_inline)) struct leg *add_leg(struct stitcher *stitcher, size_t part, size_t step,
                                                                 const struct event *event)
{
    struct legs *legs = &stitcher->open.parts[part];
    uint64_t id = part ? event->link : event->id;
    bool is_text = (event->flags & (part ? EVENT_TEXT_LINK : EVENT_TEXT_ID));
    struct leg *leg = legs_add(legs, id, is_text);
    record(legs, leg, step, event);
    if (UNLIKELY(offset_finder_wants(&stitcher->offsets, part, event->time_ns)))
        offset_finder_see_given(&stitcher->offsets, part, id_digest(id, is_text), event->time_ns);
    return leg;
}

static void add_child(struct stitcher *stitcher, size_t step, uint32_t parent_number, const struct event *event)
{
    size_t part = stitcher->path->id_at_step[step];
    struct legs *children = &stitcher->open.parts[part], *parents = children - 1;
    struct leg *parent = legs_at(parents, parent_number);
    uint32_t number = children->head;
    struct leg_family *family = leg_family(children, add_leg(stitcher, part, step, event));
    *family = (struct leg_family){leg_start_ns(parents, parent), parent_number, number};
    if (parent->details & LEG_HAS_CHILD) {
        struct leg_family *last = leg_family(children, legs_at(children, parent->last_child));
        family->next_sibling = last->next_sibling;
        last->next_sibling = number;
        stitcher->open.branches++;
    }
    parent->last_child = number;
    parent->details |= LEG_HAS_CHILD;
}

static inline void prefetch_ids(const struct stitcher *stitcher, const struct event_queue *queue, size_t tail)
{
    const struct event *soon = event_queue_at(queue, tail + PREFETCHED_EVENTS / 4);
    if (soon->flags & EVENT_TEXT_ID)
        __builtin_prefetch(id_pool_entry(&stitcher->open.ids, soon->id));
    if (soon->flags & EVENT_TEXT_LINK)
        __builtin_prefetch(id_pool_entry(&stitcher->open.ids, soon->link));
}

/*
 * Opens journeys for the ring's plain events before `before_ns`, to the end of a block of legs, and returns how many.
 * This and join_plain work on copies of the tables, which the compiler can keep in registers.
 */
static inline __attribute__((always_inline)) size_t open_plain(struct legs *first, const struct event_queue queue,
                                                               int64_t before_ns, size_t step_count)
{
    struct legs legs = *first;
    legs.step_count = step_count;
    size_t most = -legs.head % LEG_BLOCK, count = 0;
    most = most < queue.head - queue.tail ? most : queue.head - queue.tail;
    for (char *leg = most ? (char *)legs_at(&legs, legs.head) : NULL; count < most; count++, leg += legs.leg_bytes) {
        const struct event *event = event_queue_at(&queue, queue.tail + count);
        if (event->time_ns >= before_ns || event->flags)
            break;
        __builtin_prefetch(event + PREFETCHED_EVENTS);
        legs_begin(&legs, (struct leg *)leg, legs.head + count, event->id, false);
        ((struct leg *)leg)->times_ns[0] = event->time_ns;
        leg_origins(&legs, (struct leg *)leg)[0] = event->origin;
    }
    first->head += count;
    return count;
}

/* Returns how far it came, which is `horizon_ns` unless a whole slice was taken. */
static __attribute__((noinline)) int64_t open_slice(struct stitcher *stitcher, int64_t horizon_ns)
{
    struct step_state *state = &stitcher->steps[0];
    struct event_queue *queue = &state->queue;
    struct legs *first = &stitcher->open.parts[0];
    const bool becomes = step_becomes(&stitcher->path->steps[0]);
    const uint64_t most_left = state->left + SLICE;
    for (int64_t before_ns; (before_ns = event_queue_line_up(queue, horizon_ns)) != TIME_NONE;) {
        const struct event *event = event_queue_at(queue, queue->tail);
        if (state->left >= most_left)
            return event->time_ns;
        size_t count = 0;
        if (!becomes && !event->flags && !offset_finder_wants(&stitcher->offsets, 0, event->time_ns))
            count = first->step_count == 2 ? open_plain(first, *queue, before_ns, 2)
                                           : open_plain(first, *queue, before_ns, first->step_count);
        if (!count) {
            count = 1;
            prefetch_ids(stitcher, queue, queue->tail);
            add_leg(stitcher, 0, 0, event);
            if (becomes)
                add_child(stitcher, 0, first->head - 1, event);
        }
        queue->tail += count;
        state->left += count;
    }
    return horizon_ns;
}

/* Of the legs with the event's ID whose journey started within the timeout: the last at or before it, or else the
 * first. */
static inline struct leg *find_leg(const struct stitcher *stitcher, const struct legs *legs, const struct event *event,
                                   uint32_t *found_number)
{
    const int64_t timeout_ns = stitcher->path->timeout_ns, time_ns = event->time_ns;
    const bool is_text = (event->flags & EVENT_TEXT_ID);
    struct leg *found = NULL;
    uint32_t newer = legs->head - legs->tail;
    for (uint32_t number = *legs_chain(legs, event->id, is_text); number - legs->tail < newer;) {
        struct leg *leg = legs_at(legs, number);
        if (leg_has_id(leg, &stitcher->open.ids, event->id, is_text) &&
            llabs(time_ns - leg_start_ns(legs, leg)) <= timeout_ns) {
            found = leg;
            *found_number = number;
            if (LIKELY(leg->times_ns[0] <= time_ns))
                break;
        } else if (leg->times_ns[0] < time_ns - 2 * timeout_ns) {
            break;
        }
        newer = number - legs->tail;
        number = leg->older;
    }
    return found;
}

static bool has_child_with_link(const struct stitcher *stitcher, const struct legs *children, uint32_t parent_number,
                                const struct event *event)
{
    const bool is_text = (event->flags & EVENT_TEXT_LINK);
    uint32_t newer = children->head - children->tail;
    for (uint32_t number = *legs_chain(children, event->link, is_text); number - children->tail < newer;) {
        const struct leg *leg = legs_at(children, number);
        if (leg_family(children, leg)->parent == parent_number &&
            leg_has_id(leg, &stitcher->open.ids, event->link, is_text))
            return true;
        newer = number - children->tail;
        number = leg->older;
    }
    return false;
}

static void branch(struct stitcher *stitcher, size_t step, const struct leg *parent, uint32_t parent_number,
                   const struct event *event)
{
    const struct legs *children = &stitcher->open.parts[stitcher->path->id_at_step[step]];
    bool repeated = parent->details & LEG_HAS_CHILD && (!stitcher->path->steps[step].fanout ||
                                                        has_child_with_link(stitcher, children, parent_number, event));
    if (repeated) {
        stitcher->counters.duplicates++;
        release_ids(stitcher, event, EVENT_TEXT_LINK);
    } else if (open_journeys_count(&stitcher->open) >= 2 * (uint64_t)stitcher->path->max_open + SLICE) {
        drop_event(stitcher, step, event, &stitcher->counters.evicted);
        return;
    } else {
        add_child(stitcher, step, parent_number, event);
    }
    release_ids(stitcher, event, EVENT_TEXT_ID);
}

/* Joins the ring's plain events before `before_ns` for as long as each finds its journey at once. Returns how many. */
static __attribute__((noinline)) size_t join_plain(const struct legs *first, const struct event_queue *waiting,
                                                   int64_t before_ns, size_t step, uint64_t timeout_ns)
{
    const struct legs legs = *first;
    const struct event_queue queue = *waiting;
    const uint32_t open = legs_count(&legs);
    size_t tail = queue.tail;
    for (; tail != queue.head; tail++) {
        const struct event *event = event_queue_at(&queue, tail);
        uint32_t number = *legs_chain(&legs, event->id, false);
        if (event->time_ns >= before_ns || event->flags || number - legs.tail >= open)
            break;
        __builtin_prefetch(event + PREFETCHED_EVENTS);
        struct leg *leg = legs_at(&legs, number);
        if (!leg_has_id(leg, NULL, event->id, false) || (uint64_t)(event->time_ns - leg->times_ns[0]) > timeout_ns ||
            leg->times_ns[step] != TIME_NONE)
            break;
        leg->times_ns[step] = event->time_ns;
        leg_origins(&legs, leg)[step] = event->origin;
    }
    return tail - queue.tail;
}

/* False if the event must wait for journeys that have yet to get their IDs, which all have up to `given_ns`. */
static inline bool take_event(struct stitcher *stitcher, size_t step, const struct legs *legs,
                              const struct event *event, int64_t given_ns)
{
    uint32_t number = 0;
    struct leg *leg = find_leg(stitcher, legs, event, &number);
    if (LIKELY(leg) && step_becomes(&stitcher->path->steps[step])) {
        branch(stitcher, step, leg, number, event);
    } else if (LIKELY(leg)) {
        if (LIKELY(leg->times_ns[step - legs->first_step] == TIME_NONE))
            record(legs, leg, step, event);
        else
            stitcher->counters.duplicates++;
        release_ids(stitcher, event, EVENT_TEXT_ID);
    } else if (event->time_ns < given_ns - (legs->first_step ? 2 : 1) * stitcher->path->timeout_ns) {
        /* A journey that it could join would have started within the timeout, and got the ID within another. */
        stitcher->counters.orphans++;
        see_stray(stitcher, step, event);
    } else if (event_queue_count(&stitcher->steps[step].queue) > MAX_WAITING / 2) {
        drop_event(stitcher, step, event, &stitcher->counters.evicted);
    } else {
        return false;
    }
    return true;
}

static __attribute__((noinline)) void take_step(struct stitcher *stitcher, size_t step)
{
    const struct legs *legs = &stitcher->open.parts[stitcher->path->id_at_step[step - 1]];
    const int64_t given_ns = stitcher->steps[legs->first_step].done_ns;
    const bool may_be_plain = legs->is_first && !step_becomes(&stitcher->path->steps[step]);
    struct step_state *state = &stitcher->steps[step];
    struct event_queue *queue = &state->queue;
    state->done_ns = given_ns;
    for (int64_t before_ns; (before_ns = event_queue_line_up(queue, given_ns)) != TIME_NONE;) {
        for (const struct event *event;
             queue->tail != queue->head && (event = event_queue_at(queue, queue->tail))->time_ns < before_ns;) {
            size_t count = may_be_plain && !event->flags
                               ? join_plain(legs, queue, before_ns, step, stitcher->path->timeout_ns)
                               : 0;
            if (!count) {
                count = 1;
                prefetch_ids(stitcher, queue, queue->tail);
                if (!take_event(stitcher, step, legs, event, given_ns)) {
                    state->done_ns = event->time_ns;
                    return;
                }
            }
            queue->tail += count;
            state->left += count;
        }
    }
}

/* Journeys that started before this can get no more events. */
static int64_t expired_before_ns(const struct stitcher *stitcher)
{
    int64_t done_ns = INT64_MAX;
    for (size_t i = 0; i < stitcher->path->step_count; i++)
        done_ns = min_ns(done_ns, stitcher->steps[i].done_ns);
    return done_ns - stitcher->path->timeout_ns;
}

static void limit_open(struct stitcher *stitcher, struct finished *finished)
{
    struct open_journeys *open = &stitcher->open;
    for (uint64_t count; (count = open_journeys_count(open)) > (uint64_t)stitcher->path->max_open;) {
        bool early = open_journeys_oldest_ns(open) >= expired_before_ns(stitcher);
        open_journeys_close(open, INT64_MAX, 1, early ? REASON_OWN_DROP : REASON_NONE, finished);
        stitcher->counters.closed_early += early ? count - open_journeys_count(open) : 0;
    }
}

void stitcher_advance(struct stitcher *stitcher, int64_t watermark_ns, size_t most, struct finished *finished,
                      struct findings *findings)
{
    stitcher->watermark_ns = max_ns(stitcher->watermark_ns, watermark_ns);
    struct step_state *steps = stitcher->steps;
    for (size_t step = 0; step < stitcher->path->step_count; step++)
        steps[step].queue.floor_ns = max_ns(steps[step].queue.floor_ns, stitcher->watermark_ns);
    do {
        steps[0].done_ns = open_slice(stitcher, stitcher->watermark_ns);
        for (size_t step = 1; step < stitcher->path->step_count; step++)
            take_step(stitcher, step);
        most -= open_journeys_close(&stitcher->open, expired_before_ns(stitcher), most, REASON_NONE, finished);
        limit_open(stitcher, finished);
    } while (most && steps[0].done_ns < stitcher->watermark_ns);

    for (size_t step = 0; step < stitcher->path->step_count; step++) {
        if (steps[step].loss.reason)
            *ARRAY_PUSH(findings->losses) = steps[step].loss;
        steps[step].loss.reason = REASON_NONE;
    }
}

void stitcher_start_afresh(struct stitcher *stitcher, struct finished *finished, struct findings *findings)
{
    stitcher_advance(stitcher, INT64_MAX, SIZE_MAX, finished, findings);
    start_clock(stitcher);
    /* A batch is in order of time, so the new clock's journeys begin another. */
    finished_add_batch(finished, &stitcher->open.like);
}

int64_t stitcher_settled_ns(const struct stitcher *stitcher)
{
    return min_ns(open_journeys_oldest_ns(&stitcher->open), stitcher->steps[0].done_ns);
}

void stitcher_read(const struct stitcher *stitcher, struct path_health *health)
{
    struct path_counters *counters = &health->counters;
    *counters = stitcher->counters;
    health->waiting = 0;
    health->dimensions_seen = group_table_dimensions_seen(stitcher->open.groups);
    health->open = open_journeys_count(&stitcher->open);
    for (size_t i = 0; i < stitcher->path->step_count; i++) {
        const struct step_state *step = &stitcher->steps[i];
        const struct offset_vote *vote = &stitcher->offsets.votes[i];
        size_t waiting = event_queue_count(&step->queue);
        uint16_t origin = event_queue_at(&step->queue, step->queue.head - 1)->origin;
        health->steps[i] =
            (struct step_health){step->left + waiting, origin, step->strays, vote->margin ? vote->offset_ns : 0};
        health->waiting += waiting;
        counters->events += step->left + waiting;
        counters->joined += step->left - step->strays;
    }
    counters->joined -= counters->duplicates;
}
