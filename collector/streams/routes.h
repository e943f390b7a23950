/* The steps that want one stream's messages, by message type, and the writing of their events. */
#pragma once

#include "collector/streams/step_matcher.h"

struct route {
    struct step_matcher *matcher;
    uint8_t path, step, shortcut;
};

/* What to do with a message of one type, if that needs no matcher. */
struct quick_route {
    uint8_t path, step;
    uint8_t events;       /* 0 or 1 */
    uint8_t mask, wanted; /* it applies if the message's flags, masked, are as wanted */
    uint8_t id_offset;    /* in the message */
} __attribute__((aligned(8)));

struct routes {
    ARRAY_OF(struct route) steps, by_type;
    size_t most_slots; /* that one message can take */
    uint32_t first_of_type[MAX_WANTED_TYPES + 2];
    struct quick_route quick[MAX_WANTED_TYPES + 1];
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
    const struct message *message = unit->messages;
    const int64_t unit_ns = unit->time_ns;
    union event_slot *slot = batch->slots.items + batch->slots.count;
    unsigned all_flags = 0;
    for (uint32_t i = 0; i < count; i++, message++) {
        const struct quick_route *route = &routes->quick[message->type];
        const unsigned flags = message->flags;
        const int64_t time_ns = are_marks ? message->time_ns : unit_ns;
        all_flags |= flags;
        slot->event.time_ns = time_ns;
        slot->event.id = *(const uint64_t *)((const char *)message + route->id_offset);
        slot->event.link = 0;
        slot->event.message = i;
        slot->event.origin = are_marks ? message->origin : origin;
        slot->event.path = route->path;
        slot->event.step = route->step;
        slot->event.flags = time_ns < watermark_ns ? EVENT_LATE : 0;
        if (LIKELY((flags & route->mask) == route->wanted)) {
            slot += route->events;
        } else {
            batch->slots.count = slot - batch->slots.items;
            routes_write_slowly(routes, message, watermark_ns, batch);
            slot = batch->slots.items + batch->slots.count;
        }
    }
    batch->slots.count = slot - batch->slots.items;
    return all_flags;
}
