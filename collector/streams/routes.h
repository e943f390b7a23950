/* The steps that want one stream's messages, by message type, and the writing of their events. */
#pragma once

#include "collector/streams/step_matcher.h"

struct route {
    struct step_matcher *matcher;
    uint8_t path, step, shortcut;
};

struct routes {
    ARRAY_OF(struct route) steps, by_type;
    uint32_t first_of_type[MAX_WANTED_TYPES + 2];
    size_t most_slots; /* that one message can take */
};

/* Takes the matcher over. */
void routes_add(struct routes *routes, struct step_matcher *matcher, size_t path, size_t step);
void routes_free(struct routes *routes);

/* `wire` has the time and origin of a packet's messages, or is NULL for marks, which have their own. */
static inline void routes_write(const struct routes *routes, const struct unit *unit, const struct event *wire,
                                int64_t watermark_ns, struct event_batch *batch)
{
    ARRAY_RESERVE(batch->slots, unit->count * routes->most_slots);
    const struct route *by_type = routes->by_type.items;
    const struct message *messages = unit->messages;
    union event_slot *slots = batch->slots.items;
    size_t used = batch->slots.count;
    for (uint32_t i = 0, count = unit->count; i < count; i++) {
        const struct message *message = &messages[i];
        const uint32_t end = routes->first_of_type[message->type + 1];
        for (uint32_t r = routes->first_of_type[message->type]; r < end; r++) {
            int64_t time_ns = wire ? wire->time_ns : message->time_ns;
            struct event event = {.time_ns = time_ns,
                                  .id = by_type[r].shortcut == MESSAGE_HAS_SEQ ? message->seq : message->numeric_id,
                                  .message = i,
                                  .origin = wire ? wire->origin : message->origin,
                                  .path = by_type[r].path,
                                  .step = by_type[r].step,
                                  .flags = time_ns < watermark_ns ? EVENT_LATE : 0};
            if (LIKELY(message->flags & by_type[r].shortcut && !(message->flags & MESSAGE_RESENT))) {
                slots[used++].event = event;
            } else if (!(message->flags & MESSAGE_RESENT)) {
                batch->slots.count = used;
                step_matcher_write(by_type[r].matcher, message, event, watermark_ns, batch);
                used = batch->slots.count;
            }
        }
    }
    batch->slots.count = used;
}
