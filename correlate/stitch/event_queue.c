#include "correlate/stitch/event_queue.h"

#include <stdlib.h>

#include "base/lull.h"

/* Sparse traffic has many tiny slots, and they come back a second's worth at a time. */
enum { MOST_SPARE_SLOTS = 16, SMALL_SLOT_WORDS = 1024, MOST_TINY_SPARES = 256, TINY_SLOT_WORDS = 128 };

static void free_slot(struct time_slot *slot)
{
    free(slot->words.items);
    buffer_free(&slot->text);
    free(slot);
}

void event_queue_free(struct event_queue *queue)
{
    if (queue->first)
        free_slot(queue->first);
    for (struct time_slot *slot = queue->oldest, *next; slot; slot = next) {
        next = slot->next;
        free_slot(slot);
    }
    for (size_t i = 0; i < queue->overtaken.entries.count; i++)
        free_slot(queue->overtaken.entries.items[i].item);
    for (size_t i = 0; i < queue->spares.count; i++)
        free_slot(queue->spares.items[i]);
    free(queue->overtaken.entries.items);
    free(queue->spares.items);
    free(queue->recent);
}

void event_queue_shrink(struct event_queue *queue)
{
    while (queue->spares.count)
        free_slot(queue->spares.items[--queue->spares.count]);
    ARRAY_SHRINK(queue->spares);
    ARRAY_SHRINK(queue->overtaken.entries);
}

static struct time_slot **recent_place(const struct event_queue *queue, int64_t start_ns)
{
    /* Neighbours share a cache line, and clocks that are a round time apart seldom share a place. */
    const uint64_t number = (uint64_t)start_ns >> SLOT_BITS;
    return &queue->recent[(number + (number / RECENT_SLOTS * UINT64_C(0x9E3779B97F4A7C15) >> 32)) % RECENT_SLOTS];
}

static __attribute__((noinline)) struct time_slot *add_slot(struct event_queue *queue, int64_t start_ns)
{
    if (!queue->recent)
        queue->recent = must_calloc(RECENT_SLOTS, sizeof(void *));
    struct time_slot *slot =
        queue->spares.count ? queue->spares.items[--queue->spares.count] : must_calloc(1, sizeof *slot);
    slot->start_ns = start_ns;
    slot->next = NULL;
    if (queue->oldest && start_ns <= queue->newest->start_ns)
        heap_push(&queue->overtaken, (struct heap_entry){start_ns, queue->slots_made++, slot});
    else
        queue->newest = *(queue->oldest ? &queue->newest->next : &queue->oldest) = slot;
    if (queue->spares.count)
        __builtin_prefetch(queue->spares.items[queue->spares.count - 1]);
    return *recent_place(queue, start_ns) = slot;
}

static inline struct time_slot *find_slot(struct event_queue *queue, int64_t start_ns)
{
    struct time_slot *slot = LIKELY(queue->recent) ? *recent_place(queue, start_ns) : NULL;
    return LIKELY(slot && slot->start_ns == start_ns) ? slot : add_slot(queue, start_ns);
}

/* With room after them, so that whole events can be read from any. */
static inline uint64_t *append_words(struct time_slot *slot, const void *words, size_t count)
{
    ARRAY_RESERVE(slot->words, count + EVENT_SLACK_WORDS);
    slot->words.count += count;
    return memcpy(slot->words.items + slot->words.count - count, words, count * sizeof(uint64_t));
}

/* For events from `from` on, which came with `text` and have been copied to the slot's end. Counts the retracted. */
static size_t adopt_events(const struct event_queue *queue, struct time_slot *slot, const uint64_t *from,
                           uint64_t *copy, const uint8_t *text)
{
    const struct event_layout layout = queue->layout;
    size_t retracted = 0;
    /* Reading the copy would wait for its memory to come. */
    for (const uint64_t *end = slot->words.items + slot->words.count; copy < end;
         copy += layout.words, from += layout.words) {
        const struct event *event = (const struct event *)from;
        if (event->flags & EVENT_HAS_TEXT)
            event_move_text((struct event *)copy, event, &layout, text, &slot->text);
        retracted += !!(event->flags & EVENT_RETRACTED);
    }
    slot->has_retractions |= retracted;
    return retracted;
}

const uint64_t *event_queue_add_run(struct event_queue *queue, const uint64_t *record, const uint64_t *end,
                                    int64_t floor_ns, uint16_t refused, const uint8_t *text)
{
    const size_t words = queue->layout.words;
    while (record < end && (int64_t)record[0] >= floor_ns && !(record[1] & refused)) {
        const uint64_t *first = record, time_ns = record[0];
        uint64_t flags = 0;
        do {
            flags |= record[1];
            record += words;
        } while (record < end && (record[0] ^ time_ns) < 1 << SLOT_BITS && !(record[1] & refused));
        struct time_slot *slot = find_slot(queue, slot_start_ns((int64_t)time_ns));
        uint64_t *added = append_words(slot, first, record - first);
        queue->count += (uint32_t)(record - first) / (uint32_t)words;
        if (flags & (EVENT_HAS_TEXT | EVENT_RETRACTED) && words >= EVENT_WORDS)
            queue->retractions += adopt_events(queue, slot, first, added, text);
    }
    return record;
}

void event_queue_add(struct event_queue *queue, const struct event *event, const uint8_t *text)
{
    const uint64_t *record = (const uint64_t *)event;
    event_queue_add_run(queue, record, record + queue->layout.words, TIME_NONE, 0, text);
}

static void recycle(struct event_queue *queue, struct time_slot *slot)
{
    /* One that a burst made large is not kept for the quiet times after it. */
    if (queue->spares.count >= (slot->words.capacity <= TINY_SLOT_WORDS ? MOST_TINY_SPARES : MOST_SPARE_SLOTS) ||
        slot->words.capacity > SMALL_SLOT_WORDS + 16 * slot->words.count) {
        free_slot(slot);
        return;
    }
    slot->words.count = slot->taken = slot->text.length = 0;
    slot->has_retractions = false;
    *ARRAY_PUSH(queue->spares) = slot;
}

static struct time_slot *pop_slot(struct event_queue *queue)
{
    struct time_slot *slot = queue->oldest;
    if (slot && slot->start_ns <= heap_least_key(&queue->overtaken))
        queue->oldest = slot->next;
    else
        slot = heap_pop(&queue->overtaken).item;
    struct time_slot **recent = recent_place(queue, slot->start_ns);
    *recent = *recent == slot ? NULL : *recent;
    return slot;
}

static void join_slots(struct event_queue *queue, struct time_slot *slot, struct time_slot *other)
{
    uint64_t *record = append_words(slot, other->words.items, other->words.count);
    if (other->text.length || other->has_retractions)
        adopt_events(queue, slot, other->words.items, record, other->text.data);
    recycle(queue, other);
}

static bool is_twin(const struct event *retracted, const struct event *event, const uint8_t *text)
{
    const uint16_t compared = EVENT_KIND_MASK | EVENT_KIND_MASK << EVENT_LINK_SHIFT | EVENT_RETRACTED | EVENT_LATE;
    return (event->flags & compared) == (retracted->flags & compared & ~EVENT_RETRACTED) &&
           same_id(event_id_kind(event), event->id, text, retracted->id, text) &&
           (!event_link_kind(event) || same_id(event_link_kind(event), event->more[0], text, retracted->more[0], text));
}

static bool same_values(const struct event_layout *layout, const struct event *a, const struct event *b,
                        const uint8_t *text)
{
    for (size_t i = layout->has_link; i < (size_t)layout->has_link + layout->value_count; i++)
        if (a->more[i] != b->more[i] && !(text_word_is_long(a->more[i]) && text_word_is_long(b->more[i]) &&
                                          same_stored_text(text + (uint32_t)a->more[i], text + (uint32_t)b->more[i])))
            return false;
    return true;
}

/* Among the events from `first` to `end`, starting at `from`. One with other values will do if none has the same. */
static uint64_t *find_twin(const struct event_queue *queue, const struct event *retracted, uint64_t *first,
                           const uint64_t *end, uint64_t *from, const uint8_t *text)
{
    uint64_t *other = from, *found = NULL;
    do {
        if (is_twin(retracted, (const struct event *)other, text)) {
            if (same_values(&queue->layout, retracted, (const struct event *)other, text))
                return other;
            found = found ?: other;
        }
        other = other + queue->layout.words < end ? other + queue->layout.words : first;
    } while (other != from);
    return found;
}

/* Of events that all have one time. A twin is flagged as late, which no event in a slot otherwise is. */
static void flag_twins(struct event_queue *queue, uint64_t *first, const uint64_t *end, const uint8_t *text)
{
    /* Retractions mostly come in their twins' order, so each search goes on from the last. */
    uint64_t *from = first;
    for (const uint64_t *record = first; record < end; record += queue->layout.words) {
        if (!(((const struct event *)record)->flags & EVENT_RETRACTED))
            continue;
        uint64_t *twin = find_twin(queue, (const struct event *)record, first, end, from, text);
        if (twin)
            ((struct event *)(from = twin))->flags |= EVENT_LATE;
        queue->unmatched_retractions += !twin;
    }
}

static void apply_retractions(struct event_queue *queue, struct time_slot *slot)
{
    const size_t words = queue->layout.words;
    uint64_t *kept = slot->words.items, *end = kept + slot->words.count;
    for (uint64_t *record = kept, *tie_end; record < end;) {
        uint16_t flags = 0;
        for (tie_end = record; tie_end < end && *tie_end == *record; tie_end += words)
            flags |= ((struct event *)tie_end)->flags;
        if (flags & EVENT_RETRACTED)
            flag_twins(queue, record, tie_end, slot->text.data);
        for (; record < tie_end; record += words) {
            const bool goes = ((struct event *)record)->flags & (EVENT_RETRACTED | EVENT_LATE);
            for (size_t i = 0; i < words; i++)
                kept[i] = record[i];
            kept += goes ? 0 : words;
            queue->count -= goes;
        }
    }
    slot->words.count = kept - slot->words.items;
}

struct time_slot *event_queue_first(struct event_queue *queue, int64_t before_ns)
{
    if (event_queue_earliest_ns(queue) >= slot_start_ns(before_ns))
        return NULL;
    if (queue->first)
        return queue->first;
    struct time_slot *slot = queue->first = pop_slot(queue);
    while (event_queue_next_ns(queue) == slot->start_ns)
        join_slots(queue, slot, pop_slot(queue));
    /* Slots wait long enough to leave the cache. */
    if (queue->oldest) {
        __builtin_prefetch(queue->oldest->next);
        prefetch_bytes(queue->oldest->words.items, queue->oldest->words.count * sizeof(uint64_t));
        prefetch_bytes(queue->oldest->text.data, queue->oldest->text.length);
    }
    if (queue->needs_order || slot->has_retractions)
        slot_sort(queue->sorter, slot->words.items, slot->words.count, queue->layout.words);
    if (slot->has_retractions)
        apply_retractions(queue, slot);
    return slot;
}

void event_queue_pop(struct event_queue *queue)
{
    queue->count -= queue->first->words.count / queue->layout.words;
    recycle(queue, queue->first);
    queue->first = NULL;
}

static void show_slot(const struct event_queue *queue, const struct time_slot *slot,
                      void (*show)(void *, const uint64_t *, const uint8_t *), void *context)
{
    for (size_t at = slot->taken; at < slot->words.count; at += queue->layout.words)
        show(context, slot->words.items + at, slot->text.data);
}

void event_queue_each(const struct event_queue *queue, void (*show)(void *, const uint64_t *, const uint8_t *),
                      void *context)
{
    if (queue->first)
        show_slot(queue, queue->first, show, context);
    for (const struct time_slot *slot = queue->oldest; slot; slot = slot->next)
        show_slot(queue, slot, show, context);
    for (size_t i = 0; i < queue->overtaken.entries.count; i++)
        show_slot(queue, queue->overtaken.entries.items[i].item, show, context);
}
