#include "correlate/stitch/joining.h"

#include "base/clock.h"
#include "correlate/stitch/parked_events.h"

enum { CHAINS_AHEAD = 32, MOST_EXTRA_BRANCHES = 1 << 18, MOST_PARKED = 1 << 21 };

/* An event with no journey holds up its step for this long, which covers clocks that differ. Then it is parked. */
#define HOLD_UP_NS (100 * NS_PER_MS)
/* One that has to make room after this long has had its chance, and is no loss of ours. */
#define FAIR_WAIT_NS (10 * NS_PER_S)

static void see_stray(struct stitcher *stitcher, size_t step, const struct event *event)
{
    const struct path_settings *path = stitcher->path;
    const uint64_t key = id_key(event->id, event_id_kind(event));
    stitcher->steps[step].strays++;
    if (step == 0)
        offset_finder_see_given(&stitcher->offsets, 0, key, event->time_ns);
    else if (!step_is_inferred(&path->steps[step])) /* whose IDs come again and again, and so show no offset */
        offset_finder_see_stray(&stitcher->offsets, stitcher->steps[step].part, step, key, event->time_ns);
    if (step_becomes(&path->steps[step]))
        offset_finder_see_given(&stitcher->offsets, path->id_at_step[step],
                                id_key(event->more[0], event_link_kind(event)), event->time_ns);
}

static void note_loss(struct stitcher *stitcher, size_t step, int64_t begin_ns, int64_t end_ns)
{
    struct loss *loss = &stitcher->steps[step].loss;
    if (!loss->reason)
        *loss = (struct loss){begin_ns, end_ns, UINT64_MAX, REASON_OWN_DROP};
    loss->begin_ns = min_ns(loss->begin_ns, begin_ns);
    loss->end_ns = max_ns(loss->end_ns, end_ns);
}

void stitcher_drop_event(struct stitcher *stitcher, size_t step, const struct event *event, uint64_t *counter)
{
    note_loss(stitcher, step, event->time_ns, event->time_ns);
    ++*counter;
    see_stray(stitcher, step, event);
}

/* A mark's journey finds it again by its ID, among the odd marks. Its time may be wrong, so it places no loss. */
void stitcher_drop_late(struct stitcher *stitcher, size_t step, const struct event *event)
{
    if (origin_table_get(stitcher->open.like.origins, event->origin)->software) {
        stitcher->counters.late++;
        see_stray(stitcher, step, event);
    } else {
        stitcher->counters.missed++;
        stitcher_drop_event(stitcher, step, event, &stitcher->counters.late);
    }
}

void stitcher_send_stub(const struct stitcher *stitcher, size_t step, uint32_t branch, uint16_t seen,
                        const struct event *event, const uint8_t *text, const struct post *post)
{
    if (stitcher->path->id_at_step[step] >= stitcher->joined_parts)
        return;
    const struct path_part *part = &stitcher->open.parts[stitcher->path->id_at_step[step]];
    const int64_t start_ns = entry_start_ns(part, part_entry(part, branch));
    const enum word_kind kind = event_link_kind(event);
    const uint64_t flags = kind | (kind == WORD_LONG_TEXT ? EVENT_HAS_TEXT : 0);
    const uint64_t words[] = {event->time_ns, (event->details & ~(uint64_t)UINT16_MAX) | flags, event->more[0],
                              [EVENT_WORDS + STUB_START] = start_ns,
                              [EVENT_WORDS + STUB_HOME] = (uint64_t)seen << STUB_SEEN_SHIFT |
                                                          (uint64_t)post->shard << STUB_SHARD_SHIFT | branch};
    struct mail *mail = post->outgoing;
    struct event *stub = mail_add(mail, &mail->stubs[id_shard(id_key(event->more[0], kind), post->shard_count)],
                                  stitcher->first_route + step, branch, (const struct event *)words, COUNT_OF(words));
    if (kind == WORD_LONG_TEXT)
        event_move_text(stub, (const struct event *)words, &(struct event_layout){0}, text, &mail->text);
}

/* Its siblings' rows will follow its own. */
static void flag_fan_out(struct open_journeys *open, size_t part, struct journey_entry *entry)
{
    for (; part; part--)
        entry = ring_at(&open->parts[part - 1].ring, entry_lineage(&open->parts[part], entry)->parent);
    entry->flags |= ENTRY_FANS_OUT;
    open->branches++;
}

uint32_t stitcher_link_branch(struct stitcher *stitcher, size_t step, uint32_t parent_number, const struct event *event,
                              const uint8_t *text)
{
    const size_t part = stitcher->path->id_at_step[step];
    struct path_part *children = &stitcher->open.parts[part], *parents = children - 1;
    struct journey_entry *parent = ring_at(&parents->ring, parent_number);
    const uint32_t number = children->ring.head;
    const enum word_kind kind = event_link_kind(event);
    struct journey_entry *child = ring_add(&children->ring, id_key(event->more[0], kind));
    begin_entry(child, &children->ring, number, event->more[0], kind, step, text);
    fill_cell(entry_cell(child, sizeof *child), event, stitcher->open.layouts[step], text, &children->ring, number);
    struct lineage *lineage = entry_lineage(children, child);
    *lineage = (struct lineage){entry_start_ns(parents, parent), parent_number, {number}};
    if (parent->flags & ENTRY_HAS_CHILD) {
        struct lineage *last = entry_lineage(children, ring_at(&children->ring, parent->last_child));
        lineage->next_sibling = last->next_sibling;
        last->next_sibling = number;
        flag_fan_out(&stitcher->open, part - 1, parent);
    }
    parent->last_child = number;
    parent->flags |= ENTRY_HAS_CHILD;
    child->flags = parent->flags & ENTRY_SWEPT;
    return number;
}

static void add_branch(struct stitcher *stitcher, size_t step, uint32_t parent_number, const struct event *event,
                       const uint8_t *text, const struct post *post)
{
    const size_t part = stitcher->path->id_at_step[step];
    const uint32_t number = stitcher_link_branch(stitcher, step, parent_number, event, text);
    stitcher_send_stub(stitcher, step, number, 0, event, text, post);
    if (UNLIKELY(part_entry(&stitcher->open.parts[part], number)->flags & ENTRY_SWEPT))
        open_journeys_see_change(&stitcher->open, part, number);
}

static void see_given(struct stitcher *stitcher, size_t part, const struct time_slot *slot, size_t words)
{
    for (size_t at = 0; at < slot->words.count && offset_finder_wants(&stitcher->offsets, part, slot->start_ns);
         at += words) {
        const struct event *event = (const struct event *)(slot->words.items + at);
        offset_finder_see_given(&stitcher->offsets, part, id_key(event->id, event_id_kind(event)), event->time_ns);
    }
}

/* An entry for each of the slot's events, with its first cell. */
static inline __attribute__((always_inline)) void link_entries(struct indexed_ring *shared, size_t step,
                                                               const struct time_slot *slot,
                                                               const struct event_layout layout, const uint8_t *text)
{
    for (size_t at = 0; at < slot->words.count && at < (size_t)CHAINS_AHEAD * layout.words; at += layout.words) {
        const struct event *event = (const struct event *)(slot->words.items + at);
        __builtin_prefetch(ring_chain(shared, key_of(event->id, event_id_kind(event), text)), 1);
    }
    for (const uint64_t *words = slot->words.items, *end = words + slot->words.count; words < end;) {
        const uint32_t last = shared->head + ring_make_room(shared);
        /* The compiler can keep a copy in registers. */
        const struct indexed_ring ring = *shared;
        uint32_t number = ring.head;
        for (uint8_t *place = ring_at(&ring, number); number != last && words < end;
             number++, place += ring.record_bytes, words += layout.words) {
            const struct event *event = (const struct event *)words;
            struct journey_entry *entry = (struct journey_entry *)place;
            const enum word_kind kind = event_id_kind(event);
            const uint64_t *later = words + CHAINS_AHEAD * layout.words;
            if (!text && LIKELY(later < end))
                __builtin_prefetch(ring_chain(&ring, ((const struct event *)later)->id), 1);
            ring_link_record(&ring, &entry->link, number, key_of(event->id, kind, text));
            begin_entry(entry, shared, number, event->id, kind, step, text);
            fill_cell(entry_cell(entry, sizeof *entry), event, layout, text, shared, number);
        }
        shared->head = number;
    }
}

static void open_entries(struct indexed_ring *ring, size_t step, const struct time_slot *slot,
                         const struct event_layout layout)
{
    if (slot->text.length)
        link_entries(ring, step, slot, layout, slot->text.data);
    else
        link_entries(ring, step, slot, layout, NULL);
}

static void offer_to_parked(struct stitcher *stitcher, size_t part, uint32_t first, const struct post *post);

void stitcher_open_journeys(struct stitcher *stitcher, const struct time_slot *slot, const struct post *post)
{
    const struct event_layout layout = stitcher->open.layouts[0];
    struct indexed_ring *ring = &stitcher->open.parts->ring;
    const uint32_t first = ring->head;
    open_entries(ring, 0, slot, layout);
    see_given(stitcher, 0, slot, layout.words);
    stitcher->steps[0].left += ring->head - first;
    for (uint32_t i = 0; layout.has_link && i < ring->head - first; i++)
        add_branch(stitcher, 0, first + i, (const struct event *)(slot->words.items + i * layout.words),
                   slot->text.data, post);
    offer_to_parked(stitcher, 0, first, post);
}

void stitcher_open_stubs(struct stitcher *stitcher, size_t index, const struct time_slot *slot, const struct post *post)
{
    struct stubs *stubs = &stitcher->stubs[index];
    struct path_part *part = &stubs->part;
    const struct event_layout layout = stubs->queue.layout;
    const uint32_t first = part->ring.head;
    uint32_t number = first;
    open_entries(&part->ring, part->first_step, slot, layout);
    see_given(stitcher, index, slot, layout.words);
    for (size_t at = 0; at < slot->words.count; at += layout.words) {
        const uint64_t *more = ((const struct event *)(slot->words.items + at))->more;
        struct journey_entry *stub = part_entry(part, number++);
        *entry_lineage(part, stub) = (struct lineage){
            (int64_t)more[STUB_START], (uint32_t)more[STUB_HOME], {(uint16_t)(more[STUB_HOME] >> STUB_SHARD_SHIFT)}};
        stub->seen = more[STUB_HOME] >> STUB_SEEN_SHIFT;
        stubs->done += stub_is_done(stubs, stub);
    }
    offer_to_parked(stitcher, index, first, post);
}

static bool has_branch(const struct path_part *children, uint32_t parent_number, const struct event *event,
                       const uint8_t *text)
{
    const enum word_kind kind = event_link_kind(event);
    struct ring_walk walk = ring_walk(&children->ring, id_key(event->more[0], kind));
    for (const struct journey_entry *entry; (entry = ring_walk_on(&children->ring, &walk));)
        if (entry_lineage(children, entry)->parent == parent_number && !(entry->flags & ENTRY_CLOSED) &&
            has_id(entry, &children->ring, walk.number, event->more[0], kind, text))
            return true;
    return false;
}

/* A step with `becomes` takes its events in order of time, so the first for a parent is the earliest. */
static __attribute__((noinline)) void branch(struct stitcher *stitcher, size_t step, const struct journey_entry *parent,
                                             uint32_t parent_number, const struct event *event, const uint8_t *text,
                                             const struct post *post)
{
    const struct path_part *children = &stitcher->open.parts[stitcher->path->id_at_step[step]];
    if (parent->flags & ENTRY_HAS_CHILD && !step_is_inferred(&stitcher->path->steps[step]) &&
        (!stitcher->path->steps[step].fanout || has_branch(children, parent_number, event, text)))
        stitcher->counters.duplicates++;
    else if (parent->flags & ENTRY_HAS_CHILD && stitcher->open.branches >= 2 * stitcher->max_open + MOST_EXTRA_BRANCHES)
        stitcher_drop_event(stitcher, step, event, &stitcher->counters.evicted);
    else
        add_branch(stitcher, step, parent_number, event, text, post);
}

static inline bool is_before(const struct event *event, const struct step_cell *cell)
{
    return event->time_ns < cell->time_ns || (event->time_ns == cell->time_ns && event->order < cell->order);
}

static inline __attribute__((always_inline)) void join(struct stitcher *stitcher, size_t step,
                                                       const struct event_layout layout, size_t cell_at,
                                                       const struct indexed_ring *ring, struct journey_entry *entry,
                                                       uint32_t number, const struct event *event, const uint8_t *text,
                                                       const struct post *post)
{
    if (layout.has_link) {
        branch(stitcher, step, entry, number, event, text, post);
        return;
    }
    struct step_cell *cell = entry_cell(entry, cell_at);
    if (UNLIKELY(entry->seen >> step & 1)) {
        stitcher->counters.duplicates++;
        if (!is_before(event, cell))
            return;
    }
    entry->seen |= 1U << step;
    fill_cell(cell, event, layout, text, ring, number);
    if (UNLIKELY(entry->flags & ENTRY_SWEPT))
        open_journeys_see_change(&stitcher->open, stitcher->steps[step].part, number);
}

/* For `match: last_before`. An entry from before one that was forgotten may not be the last. */
static bool may_follow(const struct stitcher *stitcher, const struct path_part *part, const struct journey_entry *entry,
                       const struct event *event)
{
    const int64_t start_ns = entry_start_ns(part, entry);
    return entry_time_ns(entry) <= event->time_ns && event->time_ns - start_ns <= stitcher->path->timeout_ns &&
           min_ns(start_ns, entry_time_ns(entry)) > stitcher->forgotten_ns;
}

void stitcher_take_match(struct stitcher *stitcher, size_t step, uint32_t number, const struct event *event,
                         const uint8_t *text, const struct post *post)
{
    const struct path_part *part = &stitcher->open.parts[stitcher->steps[step].part];
    const struct indexed_ring *ring = &part->ring;
    struct journey_entry *entry = ring_has(ring, number) ? ring_at(ring, number) : NULL;
    /* A stub has its branch's first number. */
    if (UNLIKELY(part->moved) && (!entry || number - ring->tail < part->moved)) {
        entry = find_entry(part, event, text, stitcher->path->timeout_ns, &number);
        if (entry && step_is_inferred(&stitcher->path->steps[step]) && !may_follow(stitcher, part, entry, event))
            entry = NULL;
    }
    if (LIKELY(entry && !(entry->flags & ENTRY_CLOSED))) {
        join(stitcher, step, stitcher->open.layouts[step], stitcher->open.cell_at[step], ring, entry, number, event,
             text, post);
        return;
    }
    /* Its journey was closed early, or forgotten. */
    stitcher->counters.orphans++;
    stitcher->steps[step].strays++;
}

static __attribute__((noinline)) void send_home(struct stitcher *stitcher, size_t step, struct journey_entry *entry,
                                                const struct event *event, const uint8_t *text, const struct post *post)
{
    struct stubs *stubs = &stitcher->stubs[stitcher->steps[step].part];
    const struct lineage *stub = entry_lineage(&stubs->part, entry);
    stubs->done -= stub_is_done(stubs, entry);
    entry->seen |= 1U << step;
    stubs->done += stub_is_done(stubs, entry);
    const struct event_layout *layout = &stitcher->open.layouts[step];
    struct mail *mail = post->outgoing;
    struct event *sent =
        mail_add(mail, &mail->matches[stub->home], stitcher->first_route + step, stub->parent, event, layout->words);
    if (event->flags & EVENT_HAS_TEXT)
        event_move_text(sent, event, layout, text, &mail->text);
}

/* Its own journey may have closed, so it joins none that got the ID after it, nor one that only this shard still has.
 */
static struct journey_entry *find_entry_late(const struct stitcher *stitcher, const struct path_part *part,
                                             const struct event *event, const uint8_t *text, uint32_t *number)
{
    struct journey_entry *found = NULL;
    struct ring_walk walk = ring_walk(&part->ring, key_of(event->id, event_id_kind(event), text));
    for (struct journey_entry *entry; (entry = ring_walk_on(&part->ring, &walk));) {
        if (has_id(entry, &part->ring, walk.number, event->id, event_id_kind(event), text) &&
            entry_start_ns(part, entry) >= max_ns(stitcher->joinable_ns, event->time_ns - stitcher->path->timeout_ns) &&
            entry_time_ns(entry) <= event->time_ns + late_tolerance_ns(stitcher->path)) {
            found = entry;
            *number = walk.number;
            if (entry_time_ns(entry) <= event->time_ns)
                break;
        }
    }
    return found;
}

/* For an event that is not taken in its turn. False if it has no journey. */
static bool try_joining(struct stitcher *stitcher, size_t step, const struct event *event, const uint8_t *text,
                        const struct post *post)
{
    const struct step_state *state = &stitcher->steps[step];
    struct path_part *part = state->part ? &stitcher->stubs[state->part].part : stitcher->open.parts;
    uint32_t number = 0;
    struct journey_entry *entry = event->flags & EVENT_OVERDUE
                                      ? find_entry_late(stitcher, part, event, text, &number)
                                      : find_entry(part, event, text, stitcher->path->timeout_ns, &number);
    if (entry && state->part)
        send_home(stitcher, step, entry, event, text, post);
    else if (entry)
        join(stitcher, step, state->queue.layout, stitcher->open.cell_at[step], &part->ring, entry, number, event, text,
             post);
    return entry;
}

static const struct path_part *part_joined_by(const struct stitcher *stitcher, size_t step)
{
    return stitcher->steps[step].part ? &stitcher->stubs[stitcher->steps[step].part].part : stitcher->open.parts;
}

/* An entry that came too late for its event is a loss of ours, so the results stage will not measure that hop. */
static void read_latest(struct stitcher *stitcher, size_t step, int64_t time_ns)
{
    const struct path_part *part = part_joined_by(stitcher, step);
    const int64_t missed_ns = latest_entries_read(&stitcher->steps[step].latest, part, time_ns);
    if (UNLIKELY(missed_ns != INT64_MAX))
        note_loss(stitcher, part->first_step, missed_ns, min_ns(time_ns, stitcher->steps[step].progress.matched_ns));
}

/* For `match: last_before`, once the entries up to the event's time have been read. It waits for nothing. */
static void follow_latest(struct stitcher *stitcher, size_t step, const struct event *event, const uint8_t *text,
                          bool is_overdue, const struct post *post)
{
    struct step_state *state = &stitcher->steps[step];
    const struct path_part *part = part_joined_by(stitcher, step);
    uint32_t number = 0;
    struct journey_entry *entry = latest_entries_find(&state->latest, part, event, text, &number);
    state->left++;
    if (is_overdue && (!entry || entry_start_ns(part, entry) < stitcher->joinable_ns)) {
        stitcher_drop_late(stitcher, step, event);
    } else if (!entry || !may_follow(stitcher, part, entry, event)) {
        state->unmatched++;
        stitcher_count_orphan(stitcher, step, event);
    } else if (state->part) {
        send_home(stitcher, step, entry, event, text, post);
    } else {
        branch(stitcher, step, entry, number, event, text, post);
    }
}

static int64_t take_inferred_step(struct stitcher *stitcher, size_t step, int64_t given_ns, const struct post *post)
{
    struct event_queue *queue = &stitcher->steps[step].queue;
    for (struct time_slot *slot; (slot = event_queue_first(queue, given_ns)); event_queue_pop(queue)) {
        for (size_t at = 0; at < slot->words.count; at += queue->layout.words) {
            const struct event *event = (const struct event *)(slot->words.items + at);
            read_latest(stitcher, step, event->time_ns);
            follow_latest(stitcher, step, event, slot->text.data, false, post);
        }
    }
    const int64_t taken_ns = min_ns(given_ns, event_queue_earliest_ns(queue));
    if (taken_ns > 0)
        read_latest(stitcher, step, taken_ns - 1);
    return taken_ns;
}

/* Behind a `becomes`, the event that gives it its ID may be as late as it is. So there it is parked. */
static void take_overdue(struct stitcher *stitcher, size_t step, const struct event *event, const uint8_t *text,
                         const struct post *post)
{
    struct step_state *state = &stitcher->steps[step];
    if (step_is_inferred(&stitcher->path->steps[step])) {
        /* The step may be behind the horizon, waiting for its entries. */
        if (event->time_ns >= state->progress.matched_ns)
            event_queue_add(&state->queue, event, text);
        else
            follow_latest(stitcher, step, event, text, true, post);
    } else if (try_joining(stitcher, step, event, text, post)) {
        state->left++;
    } else if (state->part && ring_count(&state->parked) < MOST_PARKED / 2) {
        parked_events_add(&state->parked, &state->queue.layout, event, text);
    } else {
        state->left++;
        stitcher_drop_late(stitcher, step, event);
    }
}

void stitcher_take_overdue(struct stitcher *stitcher, const struct post *post)
{
    stitcher->joinable_ns = stitcher->horizon_ns - stitcher->path->timeout_ns;
    for (size_t step = 1; step < stitcher->path->step_count; step++) {
        struct event_queue *queue = &stitcher->steps[step].overdue;
        for (struct time_slot *slot; queue->count && (slot = event_queue_first(queue, INT64_MAX));
             event_queue_pop(queue))
            for (size_t at = 0; at < slot->words.count; at += queue->layout.words)
                take_overdue(stitcher, step, (const struct event *)(slot->words.items + at), slot->text.data, post);
    }
}

/* A journey that it could join would have started within the timeout, and got the ID within another. */
static bool is_orphan(const struct stitcher *stitcher, size_t step, const struct event *event, int64_t given_ns)
{
    return event->time_ns < given_ns - (stitcher->steps[step].part ? 2 : 1) * stitcher->path->timeout_ns;
}

void stitcher_count_orphan(struct stitcher *stitcher, size_t step, const struct event *event)
{
    stitcher->counters.orphans++;
    see_stray(stitcher, step, event);
}

/* False if the event must wait in its queue for entries that have yet to be made, as all before `given_ns` have. */
static __attribute__((noinline)) bool set_aside(struct stitcher *stitcher, size_t step, const struct event *event,
                                                const uint8_t *text, int64_t given_ns, const struct post *post)
{
    struct step_state *state = &stitcher->steps[step];
    if (event->flags & EVENT_OVERDUE) {
        state->left--;
        take_overdue(stitcher, step, event, text, post);
        return true;
    }
    if (is_orphan(stitcher, step, event, given_ns) ||
        (event->flags & EVENT_AHEAD && ring_count(&state->parked) > MOST_PARKED / 2)) {
        stitcher_count_orphan(stitcher, step, event);
        return true;
    }
    if (event->time_ns >= given_ns - HOLD_UP_NS && !stitcher->is_hurrying && state->queue.count <= MAX_WAITING / 2)
        return false;
    parked_events_add(&state->parked, &state->queue.layout, event, text);
    state->left--;
    return true;
}

static void expire_parked(struct stitcher *stitcher, size_t step, int64_t given_ns)
{
    struct step_state *state = &stitcher->steps[step];
    for (struct indexed_ring *ring = &state->parked; ring_count(ring); ring_remove_oldest(ring, 1)) {
        const struct parked_event *parked = ring_at(ring, ring->tail);
        const struct event *event = parked_event_of(parked);
        const bool is_full = ring_count(ring) > MOST_PARKED;
        if (parked->has_joined)
            continue;
        if (event->flags & EVENT_OVERDUE && (is_full || is_orphan(stitcher, step, event, given_ns)))
            stitcher_drop_late(stitcher, step, event);
        else if (is_orphan(stitcher, step, event, given_ns) || (is_full && event->time_ns < given_ns - FAIR_WAIT_NS))
            stitcher_count_orphan(stitcher, step, event);
        else if (is_full)
            stitcher_drop_event(stitcher, step, event, &stitcher->counters.evicted);
        else
            return;
        state->left++;
    }
}

static void retry_parked(struct stitcher *stitcher, size_t step, uint32_t number, const struct post *post)
{
    struct step_state *state = &stitcher->steps[step];
    struct parked_event *parked = ring_at(&state->parked, number);
    parked->has_joined =
        try_joining(stitcher, step, parked_event_of(parked), ring_block_of(&state->parked, number)->text.data, post);
    state->left += parked->has_joined;
}

/* The parked events that have a new entry's ID try again, oldest first. */
static __attribute__((noinline)) void offer_entry(struct stitcher *stitcher, size_t step, struct path_part *part,
                                                  const struct journey_entry *entry, const struct post *post)
{
    const struct indexed_ring *ring = &stitcher->steps[step].parked;
    const int64_t earliest_ns = slot_start_ns(entry_start_ns(part, entry) - stitcher->path->timeout_ns);
    stitcher->retried.count = 0;
    struct ring_walk walk = ring_walk(ring, entry->link.key);
    for (const struct parked_event *parked; (parked = ring_walk_on(ring, &walk));) {
        const struct event *event = parked_event_of(parked);
        const bool has_key = parked->link.key == entry->link.key && event_id_kind(event) == entry->kind;
        /* Those before one that has joined were offered the same entry. Long IDs may only share their hash. */
        if (!(event->flags & EVENT_OVERDUE) &&
            (event->time_ns < earliest_ns || (has_key && parked->has_joined && entry->kind != WORD_LONG_TEXT)))
            break;
        if (has_key && !parked->has_joined)
            *ARRAY_PUSH(stitcher->retried) = walk.number;
    }
    for (size_t i = stitcher->retried.count; i--;)
        retry_parked(stitcher, step, stitcher->retried.items[i], post);
}

static void offer_to_parked(struct stitcher *stitcher, size_t index, uint32_t first, const struct post *post)
{
    struct path_part *part = index ? &stitcher->stubs[index].part : stitcher->open.parts;
    for (size_t step = part->first_step + 1; step < stitcher->path->step_count && stitcher->steps[step].part == index;
         step++) {
        const struct indexed_ring parked = stitcher->steps[step].parked;
        for (uint32_t number = first; ring_count(&parked) && number != part->ring.head; number++)
            if (UNLIKELY(ring_has(&parked, *ring_chain(&parked, part_entry(part, number)->link.key))))
                offer_entry(stitcher, step, part, part_entry(part, number), post);
    }
}

/* Returns whether it took all of the slot. */
static inline __attribute__((always_inline)) bool take_slot(struct stitcher *stitcher, size_t step,
                                                            const struct path_part *shared, bool is_home,
                                                            struct time_slot *slot, const uint8_t *text,
                                                            int64_t given_ns, const struct post *post)
{
    const struct path_part part = *shared;
    const struct event_layout layout = stitcher->open.layouts[step];
    const size_t cell_at = stitcher->open.cell_at[step];
    const int64_t timeout_ns = stitcher->path->timeout_ns;
    const uint64_t *first = slot->words.items + slot->taken, *end = slot->words.items + slot->words.count,
                   *words = first;
    for (; words < end; words += layout.words) {
        const struct event *event = (const struct event *)words;
        uint32_t number = 0;
        struct journey_entry *entry =
            LIKELY(!(event->flags & EVENT_OVERDUE)) ? find_entry(&part, event, text, timeout_ns, &number) : NULL;
        if (LIKELY(entry) && is_home)
            join(stitcher, step, layout, cell_at, &shared->ring, entry, number, event, text, post);
        else if (LIKELY(entry))
            send_home(stitcher, step, entry, event, text, post);
        else if (!set_aside(stitcher, step, event, text, given_ns, post))
            break;
    }
    stitcher->steps[step].left += (words - first) / layout.words;
    slot->taken = words - slot->words.items;
    return words == end;
}

static __attribute__((noinline)) bool take_at_home(struct stitcher *stitcher, size_t step, struct time_slot *slot,
                                                   int64_t given_ns, const struct post *post)
{
    const struct path_part *part = stitcher->open.parts;
    return slot->text.length ? take_slot(stitcher, step, part, true, slot, slot->text.data, given_ns, post)
                             : take_slot(stitcher, step, part, true, slot, NULL, given_ns, post);
}

int64_t stitcher_take_step(struct stitcher *stitcher, size_t step, int64_t given_ns, const struct post *post)
{
    struct step_state *state = &stitcher->steps[step];
    if (step_is_inferred(&stitcher->path->steps[step]))
        return take_inferred_step(stitcher, step, given_ns, post);
    for (struct time_slot *slot; (slot = event_queue_first(&state->queue, given_ns)); event_queue_pop(&state->queue))
        if (state->part ? !take_slot(stitcher, step, &stitcher->stubs[state->part].part, false, slot, slot->text.data,
                                     given_ns, post)
                        : !take_at_home(stitcher, step, slot, given_ns, post))
            break;
    expire_parked(stitcher, step, given_ns);
    return min_ns(given_ns, event_queue_earliest_ns(&state->queue));
}
