/* The steps that want one stream's messages, by message type, and the writing of their events. */
#pragma once

#include "collector/decode/step_matcher.h"

struct route {
    struct step_matcher *matcher;
    uint16_t number; /* its event_route */
    uint8_t shortcut;
};

struct routes {
    ARRAY_OF(struct route) steps, by_type;
    uint8_t quick_id;  /* the message flag of the number that routes_write takes as the ID */
    size_t most_slots; /* that one message can take */
    uint32_t first_of_type[MAX_WANTED_TYPES + 2];
    struct skim_rule quick[MAX_WANTED_TYPES + 1]; /* for the types that need no matcher */
    bool needs_matchers;                          /* for some type */
};

/* Takes the matcher over. */
void routes_add(struct routes *routes, struct step_matcher *matcher, size_t path, size_t step);
void routes_free(struct routes *routes);
/* Writes the events of a message that its quick route does not apply to. The first is begun in the batch's next slot.
 */
void routes_write_slowly(const struct routes *routes, const struct message *message, int64_t watermark_ns,
                         struct event_batch *batch);

/*
 * Writes the unit's events, and returns all its messages' flags together. Marks have their own times and origins; other
 * messages take the unit's time and `origin`.
 *
 * Which types are wanted is as good as random, so every message is written, and only a wanted one is kept. Here and
 * elsewhere on the packet path, members are set one by one: a struct built on the stack stalls the load that copies it.
 */
static inline __attribute__((always_inline)) unsigned routes_write(const struct routes *routes, const struct unit *unit,
                                                                   bool are_marks, uint16_t origin,
                                                                   int64_t watermark_ns, struct event_batch *batch)
{
    const uint32_t count = unit->count;
    ARRAY_RESERVE(batch->slots, count * routes->most_slots + 1);
    const uint64_t late = (uint64_t)EVENT_LATE << EVENT_FLAGS_SHIFT;
    const int64_t unit_ns = unit->time_ns;
    uint64_t details = are_marks ? 0 : origin | (unit_ns < watermark_ns ? late : 0);
    union event_slot *slot = batch->slots.items + batch->slots.count;
    uint8_t all_flags = 0;
    for (const struct message *message = unit->messages, *end = message + count; message < end; message++) {
        const struct skim_rule *route = &routes->quick[message->type];
        const uint8_t flags = message->flags;
        all_flags |= flags;
        slot->event.time_ns = are_marks ? message->time_ns : unit_ns;
        slot->event.id = are_marks ? message->numeric_id : message->seq;
        slot->event.details = details | route->tag | (are_marks ? message->origin : 0);
        details += UINT64_C(1) << EVENT_MESSAGE_SHIFT;
        if (LIKELY((flags & route->mask) == route->wanted && (!are_marks || message->time_ns >= watermark_ns))) {
            slot = (union event_slot *)((char *)slot + route->bytes);
        } else {
            batch->slots.count = slot - batch->slots.items;
            routes_write_slowly(routes, message, watermark_ns, batch);
            slot = batch->slots.items + batch->slots.count;
        }
    }
    batch->slots.count = slot - batch->slots.items;
    return all_flags;
}
