#include "correlate/stitch/joining.h"

/* First-step events taken before the other steps catch up, which keeps chains short. */
enum { SLICE = 256 };
/* Pays when IDs count up. */
enum { PREFETCHED_CHAINS = 48 };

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

void stitcher_drop_event(struct stitcher *stitcher, size_t step, const struct event *event, uint64_t *counter)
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
        __builtin_prefetch(legs_chain(&legs, event->id, false) + PREFETCHED_CHAINS, 1);
        legs_begin(&legs, (struct leg *)leg, legs.head + count, event->id, false);
        ((struct leg *)leg)->times_ns[0] = event->time_ns;
        leg_origins(&legs, (struct leg *)leg)[0] = event->origin;
    }
    first->head += count;
    return count;
}

int64_t stitcher_open_slice(struct stitcher *stitcher, int64_t horizon_ns)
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
        stitcher_drop_event(stitcher, step, event, &stitcher->counters.evicted);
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
        stitcher_drop_event(stitcher, step, event, &stitcher->counters.evicted);
    } else {
        return false;
    }
    return true;
}

void stitcher_take_step(struct stitcher *stitcher, size_t step)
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
