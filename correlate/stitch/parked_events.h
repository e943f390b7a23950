/* A step's events that found no journey, kept by their ID in case one starts within the timeout. Oldest first. */
#pragma once

#include "base/indexed_ring.h"
#include "collector/decode/event.h"

struct parked_event {
    struct ring_link link; /* its key is the id_key */
    bool has_joined;
    uint64_t words[]; /* the event, which goes with its block's text */
};

static inline void parked_events_init(struct indexed_ring *ring, const struct event_layout *layout)
{
    ring_init(ring, sizeof(struct parked_event) + layout->words * sizeof(uint64_t));
}

static inline const struct event *parked_event_of(const struct parked_event *parked)
{
    return (const struct event *)parked->words;
}

static inline void parked_events_add(struct indexed_ring *ring, const struct event_layout *layout,
                                     const struct event *event, const uint8_t *text)
{
    struct parked_event *parked = ring_add(ring, id_key(event->id, event_id_kind(event)));
    parked->has_joined = false;
    memcpy(parked->words, event, layout->words * sizeof(uint64_t));
    if (event->flags & EVENT_HAS_TEXT)
        event_move_text((struct event *)parked->words, event, layout, text, &ring_block_of(ring, ring->head - 1)->text);
}
