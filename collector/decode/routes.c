#include "collector/decode/routes.h"

static struct skim_rule quick_route_for(const struct route *first, size_t count, uint8_t quick_id)
{
    if (!first || count > 1 || first->shortcut != quick_id)
        return (struct skim_rule){.wanted = count != 0};
    return (struct skim_rule){(uint64_t)first->number << EVENT_ROUTE_SHIFT, sizeof(union event_slot),
                              quick_id | MESSAGE_RESENT, quick_id};
}

void routes_add(struct routes *routes, struct step_matcher *matcher, size_t path, size_t step)
{
    *ARRAY_PUSH(routes->steps) = (struct route){matcher, event_route(path, step), step_matcher_shortcut(matcher)};
    routes->most_slots = 2 * routes->steps.count;
    routes->by_type.count = 0;
    routes->needs_matchers = false;
    for (size_t type = 0; type <= MAX_WANTED_TYPES; type++) {
        for (size_t i = 0; i < routes->steps.count; i++)
            if (step_matcher_takes_type(routes->steps.items[i].matcher, type))
                *ARRAY_PUSH(routes->by_type) = routes->steps.items[i];
        size_t first = routes->first_of_type[type], end = routes->first_of_type[type + 1] = routes->by_type.count;
        routes->quick[type] =
            quick_route_for(end > first ? &routes->by_type.items[first] : NULL, end - first, routes->quick_id);
        routes->needs_matchers |= end > first && !routes->quick[type].bytes;
    }
}

void routes_free(struct routes *routes)
{
    for (size_t i = 0; i < routes->steps.count; i++)
        step_matcher_free(routes->steps.items[i].matcher);
    free(routes->steps.items);
    free(routes->by_type.items);
}

void routes_write_slowly(const struct routes *routes, const struct message *message, int64_t watermark_ns,
                         struct event_batch *batch)
{
    const struct event *begun = &batch->slots.items[batch->slots.count].event;
    const int64_t time_ns = begun->time_ns;
    const uint16_t position = begun->message, origin = begun->origin;
    if (message->flags & MESSAGE_RESENT)
        return;
    for (uint32_t i = routes->first_of_type[message->type]; i < routes->first_of_type[message->type + 1]; i++) {
        const struct route *route = &routes->by_type.items[i];
        struct event *event = &batch->slots.items[batch->slots.count].event;
        event->time_ns = time_ns;
        event->id = route->shortcut == MESSAGE_HAS_SEQ ? message->seq : message->numeric_id;
        event->details =
            origin | (uint64_t)route->number << EVENT_ROUTE_SHIFT | (uint64_t)position << EVENT_MESSAGE_SHIFT;
        if (message->flags & route->shortcut || step_matcher_complete(route->matcher, message, event, &batch->text)) {
            event->flags |= event->time_ns < watermark_ns ? EVENT_LATE : 0;
            batch->slots.count += event_slots(event);
        }
    }
}
