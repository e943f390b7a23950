#include "correlate/stitch/joining.h"

#include "base/clock.h"

enum { CHAINS_AHEAD = 32, MOST_EXTRA_BRANCHES = 1 << 18 };

static void see_stray(struct stitcher *stitcher, size_t step, const struct event *event)
{
    const struct path_settings *path = stitcher->path;
    const uint64_t key = id_key(event->id, event_id_kind(event));
    stitcher->steps[step].strays++;
    if (step == 0)
        offset_finder_see_given(&stitcher->offsets, 0, key, event->time_ns);
    else
        offset_finder_see_stray(&stitcher->offsets, stitcher->steps[step].part, step, key, event->time_ns);
    if (step_becomes(&path->steps[step]))
        offset_finder_see_given(&stitcher->offsets, path->id_at_step[step],
                                id_key(event->more[0], event_link_kind(event)), event->time_ns);
}

void stitcher_drop_event(struct stitcher *stitcher, size_t step, const struct event *event, uint64_t *counter)
{
    struct loss *loss = &stitcher->steps[step].loss;
    if (!loss->reason)
        *loss = (struct loss){event->time_ns, event->time_ns, UINT64_MAX, REASON_OWN_DROP};
    loss->begin_ns = min_ns(loss->begin_ns, event->time_ns);
    loss->end_ns = max_ns(loss->end_ns, event->time_ns);
    ++*counter;
    see_stray(stitcher, step, event);
}

static __attribute__((noinline)) void move_values(struct step_cell *cell, size_t count, const uint8_t *text,
                                                  struct buffer *to)
{
    for (size_t i = 0; i < count; i++)
        if (text_word_is_long(cell->values[i]))
            cell->values[i] = event_move_word(cell->values[i], text, to);
}

/* Events with no long text come with NULL for `text`. Their loops are compiled apart, and so test no flags for it. */
static inline uint64_t key_of(uint64_t id, enum word_kind kind, const uint8_t *text)
{
    return text ? id_key(id, kind) : id;
}

static inline void fill_cell(struct step_cell *cell, const struct event *event, const struct event_layout layout,
                             const uint8_t *text, const struct indexed_ring *ring, uint32_t number)
{
    cell->time_ns = event->time_ns;
    cell->details = event->details;
    for (size_t i = 0; i < layout.value_count; i++)
        cell->values[i] = event->more[layout.has_link + i];
    if (text && event->flags & EVENT_HAS_TEXT && layout.value_count)
        move_values(cell, layout.value_count, text, &ring_block_of(ring, number)->text);
}

/* For an entry that has been linked. */
static inline void begin_entry(struct journey_entry *entry, const struct indexed_ring *ring, uint32_t number,
                               uint64_t id, enum word_kind kind, size_t step, const uint8_t *text)
{
    entry->kind = kind;
    entry->flags = 0;
    entry->seen = 1U << step;
    if (text && kind == WORD_LONG_TEXT)
        entry->text_at = text_word_store_again(&ring_block_of(ring, number)->text, text + (uint32_t)id);
}

static inline bool has_id(const struct journey_entry *entry, const struct indexed_ring *ring, uint32_t number,
                          uint64_t id, enum word_kind kind, const uint8_t *text)
{
    return entry->link.key == key_of(id, kind, text) && entry->kind == kind &&
           (!text || kind != WORD_LONG_TEXT ||
            same_stored_text(ring_block_of(ring, number)->text.data + entry->text_at, text + (uint32_t)id));
}

static void send_stub(const struct stitcher *stitcher, size_t step, uint32_t branch, int64_t start_ns,
                      const struct event *event, const uint8_t *text, const struct post *post)
{
    const enum word_kind kind = event_link_kind(event);
    const uint64_t flags = kind | (kind == WORD_LONG_TEXT ? EVENT_HAS_TEXT : 0);
    const uint64_t words[] = {event->time_ns, (event->details & ~(uint64_t)UINT16_MAX) | flags, event->more[0],
                              [EVENT_WORDS + STUB_START] = start_ns,
                              [EVENT_WORDS + STUB_HOME] = (uint64_t)post->shard << 32 | branch};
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

static void add_branch(struct stitcher *stitcher, size_t step, uint32_t parent_number, const struct event *event,
                       const uint8_t *text, const struct post *post)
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
    if (part < stitcher->joined_parts)
        send_stub(stitcher, step, number, lineage->start_ns, event, text, post);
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
}

void stitcher_open_stubs(struct stitcher *stitcher, size_t index, const struct time_slot *slot)
{
    struct path_part *part = &stitcher->stubs[index].part;
    const struct event_layout layout = stitcher->stubs[index].queue.layout;
    uint32_t number = part->ring.head;
    open_entries(&part->ring, part->first_step, slot, layout);
    see_given(stitcher, index, slot, layout.words);
    for (size_t at = 0; at < slot->words.count; at += layout.words) {
        const uint64_t *more = ((const struct event *)(slot->words.items + at))->more;
        *entry_lineage(part, ring_at(&part->ring, number++)) =
            (struct lineage){(int64_t)more[STUB_START], (uint32_t)more[STUB_HOME], {more[STUB_HOME] >> 32}};
    }
}

/*
 * Of the entries with the event's ID whose journey started within the timeout: the last to get it at or before the
 * event, or else the first.
 */
static inline __attribute__((always_inline)) struct journey_entry *find_entry(const struct path_part *part,
                                                                              const struct event *event,
                                                                              const uint8_t *text, int64_t timeout_ns,
                                                                              uint32_t *number)
{
    const enum word_kind kind = event_id_kind(event);
    struct journey_entry *found = NULL;
    struct ring_walk walk = ring_walk(&part->ring, key_of(event->id, kind, text));
    for (struct journey_entry *entry; (entry = ring_walk_on(&part->ring, &walk));) {
        if (LIKELY(has_id(entry, &part->ring, walk.number, event->id, kind, text) &&
                   (uint64_t)(event->time_ns - entry_start_ns(part, entry) + timeout_ns) <= 2 * (uint64_t)timeout_ns)) {
            found = entry;
            *number = walk.number;
            if (LIKELY(entry_time_ns(entry) <= event->time_ns))
                break;
        } else if (entry_time_ns(entry) < event->time_ns - 2 * timeout_ns) {
            break;
        }
    }
    return found;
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
    if (parent->flags & ENTRY_HAS_CHILD &&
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
}

void stitcher_take_match(struct stitcher *stitcher, size_t step, uint32_t number, const struct event *event,
                         const uint8_t *text, const struct post *post)
{
    const struct indexed_ring *ring = &stitcher->open.parts[stitcher->steps[step].part].ring;
    struct journey_entry *entry = ring_has(ring, number) ? ring_at(ring, number) : NULL;
    if (LIKELY(entry && !(entry->flags & ENTRY_CLOSED))) {
        join(stitcher, step, stitcher->open.layouts[step], stitcher->open.cell_at[step], ring, entry, number, event,
             text, post);
        return;
    }
    /* Its journey was closed early. */
    stitcher->counters.orphans++;
    stitcher->steps[step].strays++;
}

static __attribute__((noinline)) void send_home(const struct stitcher *stitcher, size_t step,
                                                const struct lineage *stub, const struct event *event,
                                                const uint8_t *text, const struct post *post)
{
    const struct event_layout *layout = &stitcher->open.layouts[step];
    struct mail *mail = post->outgoing;
    struct event *sent =
        mail_add(mail, &mail->matches[stub->home], stitcher->first_route + step, stub->parent, event, layout->words);
    if (event->flags & EVENT_HAS_TEXT)
        event_move_text(sent, event, layout, text, &mail->text);
}

/* False if the event must wait for entries that have yet to be made, as all have been before `given_ns`. */
static __attribute__((noinline)) bool give_up(struct stitcher *stitcher, size_t step, const struct event *event,
                                              int64_t given_ns)
{
    /* A journey that it could join would have started within the timeout, and got the ID within another. */
    if (event->time_ns < given_ns - (stitcher->steps[step].part ? 2 : 1) * stitcher->path->timeout_ns) {
        stitcher->counters.orphans++;
        see_stray(stitcher, step, event);
    } else if (stitcher->steps[step].queue.count > MAX_WAITING / 2) {
        stitcher_drop_event(stitcher, step, event, &stitcher->counters.evicted);
    } else {
        return false;
    }
    return true;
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
        struct journey_entry *entry = find_entry(&part, event, text, timeout_ns, &number);
        if (LIKELY(entry) && is_home)
            join(stitcher, step, layout, cell_at, &shared->ring, entry, number, event, text, post);
        else if (LIKELY(entry))
            send_home(stitcher, step, entry_lineage(&part, entry), event, text, post);
        else if (!give_up(stitcher, step, event, given_ns))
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
    for (struct time_slot *slot; (slot = event_queue_first(&state->queue, given_ns)); event_queue_pop(&state->queue))
        if (state->part ? !take_slot(stitcher, step, &stitcher->stubs[state->part].part, false, slot, slot->text.data,
                                     given_ns, post)
                        : !take_at_home(stitcher, step, slot, given_ns, post))
            break;
    return min_ns(given_ns, event_queue_earliest_ns(&state->queue));
}
