/* A path's waiting events and open journeys, in a snapshot. A journey is saved as the events that made it. */
#include "correlate/stitch/joining.h"
#include "correlate/stitch/parked_events.h"
#include "correlate/stitch/saved_values.h"

enum { CARRIED_FLAGS = ENTRY_SWEPT | ENTRY_GIVEN };

struct carrier {
    struct snapshot *snapshot;
    struct stitcher *const *stitchers;
    const struct post *posts;
    size_t count;
    const struct event_layout *layouts;
    struct saved_values saved;
    uint32_t saved_held[MAX_STEPS]; /* a step's streams may have gained or lost a field since */
    int64_t last_ns;                /* times are saved as differences */
    size_t step;
    struct buffer text; /* of the event that was loaded last */
};

union event_room {
    struct event event;
    uint64_t words[MAX_EVENT_WORDS];
};

static void save_text(struct snapshot *snapshot, const uint8_t *stored)
{
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): only loading comes with no text */
    snapshot_bytes(snapshot, (uint8_t *)stored, 1 + (size_t)*stored);
}

static uint32_t load_text(struct carrier *carrier)
{
    uint8_t length = 0, text[TEXT_WORD_MAX_BYTES];
    snapshot_bytes(carrier->snapshot, &length, 1);
    snapshot_bytes(carrier->snapshot, text, length);
    return text_word_store(&carrier->text, text, length);
}

/* An ID or a value. Long text has its place in the low half, which a loaded one gets anew. */
static uint64_t carry_word(struct carrier *carrier, uint64_t word, bool is_id, enum word_kind kind, const uint8_t *text)
{
    struct snapshot *snapshot = carrier->snapshot;
    SNAPSHOT(snapshot, word);
    if (is_id ? kind != WORD_LONG_TEXT : !text_word_is_long(word))
        return word;
    if (snapshot->is_loading)
        return word >> 32 << 32 | load_text(carrier);
    save_text(snapshot, text + (uint32_t)word);
    return word;
}

static void carry_values(struct carrier *carrier, size_t step, text_word *values, const uint8_t *text)
{
    const struct event_layout *layout = &carrier->layouts[step];
    for (size_t i = 0; carrier->snapshot->is_loading && i < layout->value_count; i++)
        values[i] = TEXT_WORD_NONE;
    for (uint32_t saved = carrier->saved_held[step]; saved; saved &= saved - 1) {
        const int place = carrier->saved.places[__builtin_ctz(saved)];
        text_word dropped = TEXT_WORD_NONE, *value = &dropped;
        if (place >= 0 && layout->held >> place & 1)
            value = values + __builtin_popcount(layout->held & ((1U << place) - 1));
        *value = carry_word(carrier, *value, false, WORD_NUMBER, text);
    }
}

/* A cell's event has no ID of its own, and 0 for it. */
static void carry_event(struct carrier *carrier, size_t step, struct event *event, const uint8_t *text)
{
    struct snapshot *snapshot = carrier->snapshot;
    const struct event_layout *layout = &carrier->layouts[step];
    carrier->text.length = 0;
    const uint64_t later_ns = snapshot_number(snapshot, event->time_ns - carrier->last_ns);
    event->time_ns = carrier->last_ns = (int64_t)((uint64_t)carrier->last_ns + later_ns);
    if ((uint64_t)event->time_ns >= TIME_LIMIT) {
        snapshot->failed = true;
        event->time_ns = carrier->last_ns = 0;
    }
    SNAPSHOT(snapshot, event->flags);
    event->origin = snapshot_bounded(snapshot, event->origin, MAX_ORIGINS - 1);
    SNAPSHOT(snapshot, event->order);
    event->id = carry_word(carrier, event->id, true, event_id_kind(event), text);
    if (layout->has_link)
        event->more[0] = carry_word(carrier, event->more[0], true, event_link_kind(event), text);
    else
        event->flags &= ~(EVENT_KIND_MASK << EVENT_LINK_SHIFT);
    carry_values(carrier, step, event->more + layout->has_link, text);
    if (snapshot->is_loading)
        event->flags = (event->flags & ~EVENT_HAS_TEXT) | (carrier->text.length ? EVENT_HAS_TEXT : 0);
}

static size_t shard_of(const struct carrier *carrier, const struct event *event)
{
    return id_shard(id_key(event->id, event_id_kind(event)), carrier->count);
}

static void save_waiting_event(void *context, const uint64_t *record, const uint8_t *text)
{
    struct carrier *carrier = context;
    union event_room copy;
    memcpy(copy.words, record, carrier->layouts[carrier->step].words * sizeof *record);
    carry_event(carrier, carrier->step, &copy.event, text);
}

static void save_waiting(struct carrier *carrier, const struct step_state *step)
{
    for (uint32_t number = step->parked.tail; number != step->parked.head; number++) {
        const struct parked_event *parked = ring_at(&step->parked, number);
        if (!parked->has_joined)
            save_waiting_event(carrier, parked->words, ring_block_of(&step->parked, number)->text.data);
    }
    event_queue_each(&step->queue, save_waiting_event, carrier);
}

/* Those that were parked are tried again, and parked again. */
static void carry_waiting(struct carrier *carrier, size_t step)
{
    struct snapshot *snapshot = carrier->snapshot;
    carrier->step = step;
    for (size_t i = 0; !snapshot->is_loading && i < carrier->count; i++)
        save_waiting(carrier, &carrier->stitchers[i]->steps[step]);
    while (snapshot->is_loading && snapshot_has_more(snapshot)) {
        union event_room room = {0};
        carry_event(carrier, step, &room.event, NULL);
        room.event.flags &= ~EVENT_WITHOUT_ID;
        struct step_state *state = &carrier->stitchers[shard_of(carrier, &room.event)]->steps[step];
        event_queue_add(&state->queue, &room.event, carrier->text.data);
        state->events++;
    }
}

/* The first cell of a journey has the ID as an event's own, and that of a branch has it as a link. */
static void save_cell(struct carrier *carrier, const struct open_journeys *open, size_t part, uint32_t number,
                      size_t step)
{
    const struct journey_entry *entry = part_entry(&open->parts[part], number);
    const struct step_cell *cell = entry_cell(entry, open->cell_at[step]);
    const struct event_layout *layout = &open->layouts[step];
    union event_room room = {0};
    room.event.time_ns = cell->time_ns;
    room.event.details = cell->details;
    room.event.flags = 0;
    memcpy(room.event.more + layout->has_link, cell->values, layout->value_count * sizeof *cell->values);
    if (step == open->parts[part].first_step) {
        room.event.flags = entry->kind << (part ? EVENT_LINK_SHIFT : 0);
        *(part ? room.event.more : &room.event.id) =
            entry->kind == WORD_LONG_TEXT ? entry->link.key << 32 | entry->text_at : entry->link.key;
    }
    carry_event(carrier, step, &room.event, ring_block_of(&open->parts[part].ring, number)->text.data);
}

/* Its steps and flags, its cells, and then each child behind a 1. */
/* NOLINTNEXTLINE(misc-no-recursion): no deeper than the path has steps */
static void save_entry(struct carrier *carrier, const struct open_journeys *open, size_t index, uint32_t number)
{
    const struct path_part *part = &open->parts[index];
    const struct journey_entry *entry = part_entry(part, number);
    snapshot_number(carrier->snapshot, entry->seen);
    snapshot_number(carrier->snapshot, entry->flags & CARRIED_FLAGS);
    for (size_t step = part->first_step; step < part->end_step; step++)
        if (entry->seen >> step & 1)
            save_cell(carrier, open, index, number, step);
    for (uint32_t child = entry->last_child, more = entry->flags & ENTRY_HAS_CHILD; more;
         more = child != entry->last_child) {
        child = entry_lineage(part + 1, part_entry(part + 1, child))->next_sibling;
        snapshot_number(carrier->snapshot, 1);
        save_entry(carrier, open, index + 1, child);
    }
    snapshot_number(carrier->snapshot, 0);
}

static bool starts_before(const struct journey_entry *a, const struct journey_entry *b)
{
    const struct step_cell *first = entry_cell(a, sizeof *a), *second = entry_cell(b, sizeof *b);
    return first->time_ns < second->time_ns || (first->time_ns == second->time_ns && first->order < second->order);
}

/* In order of their start, whichever shard has them. */
static void save_journeys(struct carrier *carrier)
{
    uint32_t saved[MAX_SHARDS] = {0};
    for (;;) {
        const struct journey_entry *earliest = NULL;
        size_t shard = 0;
        for (size_t i = 0; i < carrier->count; i++) {
            const struct indexed_ring *ring = &carrier->stitchers[i]->open.parts->ring;
            if (saved[i] < ring_count(ring) &&
                (!earliest || starts_before(ring_at(ring, ring->tail + saved[i]), earliest))) {
                earliest = ring_at(ring, ring->tail + saved[i]);
                shard = i;
            }
        }
        if (!earliest)
            return;
        const struct open_journeys *open = &carrier->stitchers[shard]->open;
        save_entry(carrier, open, 0, open->parts->ring.tail + saved[shard]++);
    }
}

static uint32_t add_journey(struct open_journeys *open, const struct event *event, const uint8_t *text)
{
    struct indexed_ring *ring = &open->parts->ring;
    const uint32_t number = ring->head;
    struct journey_entry *entry = ring_add(ring, id_key(event->id, event_id_kind(event)));
    begin_entry(entry, ring, number, event->id, event_id_kind(event), 0, text);
    fill_cell(entry_cell(entry, sizeof *entry), event, open->layouts[0], text, ring, number);
    return number;
}

/* A journey finds its shard, and a branch is given its parent's. */
/* NOLINTNEXTLINE(misc-no-recursion): no deeper than the path has steps */
static void load_entry(struct carrier *carrier, size_t index, size_t shard, uint32_t parent)
{
    struct snapshot *snapshot = carrier->snapshot;
    const uint16_t seen = snapshot_number(snapshot, 0);
    const uint8_t flags = snapshot_number(snapshot, 0) & CARRIED_FLAGS;
    const size_t first_step = carrier->stitchers[0]->open.parts[index].first_step;
    union event_room room = {0};
    carry_event(carrier, first_step, &room.event, NULL);
    shard = index ? shard : shard_of(carrier, &room.event);
    struct stitcher *stitcher = carrier->stitchers[shard];
    struct open_journeys *open = &stitcher->open;
    const struct path_part *part = &open->parts[index];
    const uint32_t number = index ? stitcher_link_branch(stitcher, first_step, parent, &room.event, carrier->text.data)
                                  : add_journey(open, &room.event, carrier->text.data);
    struct journey_entry *entry = part_entry(part, number);
    entry->flags |= flags;
    if (index)
        stitcher_send_stub(stitcher, first_step, number, seen | (flags & ENTRY_GIVEN ? open->all_steps : 0),
                           &room.event, carrier->text.data, &carrier->posts[shard]);
    for (size_t step = first_step + 1; step < part->end_step; step++) {
        if (!(seen >> step & 1))
            continue;
        carry_event(carrier, step, &room.event, NULL);
        fill_cell(entry_cell(entry, open->cell_at[step]), &room.event, open->layouts[step], carrier->text.data,
                  &part->ring, number);
        entry->seen |= 1U << step;
    }
    while (snapshot_bounded(snapshot, 0, index + 1 < open->path->id_count))
        load_entry(carrier, index + 1, shard, number);
    open->given += flags & ENTRY_GIVEN && !(entry->flags & ENTRY_HAS_CHILD);
    if (!index && flags & ENTRY_SWEPT) {
        open->swept += open->swept + 1 == ring_count(&part->ring);
        open_journeys_see_change(open, 0, number);
    }
}

static void carry_totals(struct carrier *carrier)
{
    struct snapshot *snapshot = carrier->snapshot;
    const size_t count = snapshot_bounded(snapshot, carrier->count, MAX_SHARDS);
    for (size_t i = 0; i < count; i++) {
        struct stitcher *stitcher = carrier->stitchers[snapshot->is_loading ? 0 : i];
        snapshot_totals(snapshot, path_counter_set(), &stitcher->counters);
        for (struct step_state *step = stitcher->steps; step < stitcher->steps + stitcher->path->step_count; step++) {
            const uint64_t left = snapshot_number(snapshot, (int64_t)step->left);
            const uint64_t strays = snapshot_number(snapshot, (int64_t)step->strays);
            const uint64_t unmatched = snapshot_number(snapshot, (int64_t)step->unmatched);
            if (snapshot->is_loading && snapshot_keeps_totals(snapshot)) {
                step->events += left;
                step->left += left;
                step->strays += strays;
                step->unmatched += unmatched;
            }
        }
    }
}

/* Where the step's latest event was, for the path's diagram. */
static void carry_latest(struct carrier *carrier, size_t index)
{
    struct step_state *latest = &carrier->stitchers[0]->steps[index];
    for (size_t i = 1; i < carrier->count; i++)
        if (carrier->stitchers[i]->steps[index].latest_ns > latest->latest_ns)
            latest = &carrier->stitchers[i]->steps[index];
    SNAPSHOT(carrier->snapshot, latest->latest_ns);
    origin_carry(&latest->origin, carrier->snapshot);
    for (size_t i = 1; carrier->snapshot->is_loading && i < carrier->count; i++) {
        carrier->stitchers[i]->steps[index].latest_ns = latest->latest_ns;
        carrier->stitchers[i]->steps[index].origin = latest->origin;
    }
}

static void carry_head(struct carrier *carrier)
{
    struct snapshot *snapshot = carrier->snapshot;
    const struct stitcher *first = carrier->stitchers[0];
    const int64_t horizon_ns = snapshot_bounded(snapshot, max_ns(first->horizon_ns, first->restarted_ns), TIME_LIMIT);
    for (size_t i = 0; snapshot->is_loading && i < carrier->count; i++)
        *(snapshot->resumption == RESUME_RESTART ? &carrier->stitchers[i]->restarted_ns
                                                 : &carrier->stitchers[i]->horizon_ns) = horizon_ns;
    carrier->saved = saved_values_carry(first->path, snapshot);
    for (size_t step = 0; step < first->path->step_count; step++)
        carrier->saved_held[step] =
            snapshot_bounded(snapshot, carrier->layouts[step].held, (1U << carrier->saved.count) - 1);
    int64_t forgotten_ns = 0;
    for (size_t i = 0; i < carrier->count; i++)
        forgotten_ns = max_ns(forgotten_ns, carrier->stitchers[i]->forgotten_ns);
    snapshot_time(snapshot, &forgotten_ns);
    for (size_t i = 0; snapshot->is_loading && i < carrier->count; i++)
        carrier->stitchers[i]->forgotten_ns = forgotten_ns;
    carry_totals(carrier);
    for (size_t step = 0; step < first->path->step_count; step++)
        carry_latest(carrier, step);
}

void stitchers_carry(struct stitcher *const *stitchers, const struct post *posts, size_t count,
                     struct snapshot *snapshot)
{
    struct carrier carrier = {snapshot, stitchers, posts, count, stitchers[0]->open.layouts};
    struct snapshot_section around;
    if (!snapshot_begin(snapshot, &around, "head"))
        return;
    carry_head(&carrier);
    snapshot_end(snapshot, &around);
    if (snapshot_begin(snapshot, &around, "journeys")) {
        if (!snapshot->is_loading)
            save_journeys(&carrier);
        while (snapshot->is_loading && snapshot_has_more(snapshot))
            load_entry(&carrier, 0, 0, 0);
        snapshot_end(snapshot, &around);
    }
    for (size_t step = 0; step < stitchers[0]->path->step_count; step++) {
        if (snapshot_begin(snapshot, &around, "waiting %zu", step)) {
            carry_waiting(&carrier, step);
            snapshot_end(snapshot, &around);
        }
    }
    buffer_free(&carrier.text);
}
