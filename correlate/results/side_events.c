#include "correlate/results/side_events.h"

#include <stdlib.h>

/* An original is in the same round if its copy came soon after it, and then is near. */
enum { MOST_SEARCHED = 256 };

typedef ARRAY_OF(struct side_event) side_list;

static struct side_event *find_original(side_list *shown, const struct side_event *retracted)
{
    const struct event *wanted = retracted->event;
    for (size_t i = shown->count; i-- > 0 && shown->count - i <= MOST_SEARCHED;) {
        const struct event *event = shown->items[i].event;
        if (shown->items[i].step == retracted->step && event->time_ns == wanted->time_ns &&
            !(event->flags & EVENT_RETRACTED) && event_id_kind(event) == event_id_kind(wanted) &&
            same_id(event_id_kind(event), event->id, retracted->text, wanted->id, retracted->text))
            return &shown->items[i];
    }
    return NULL;
}

void side_events_show(struct event_list *list, const uint8_t *text, const struct routes *routes,
                      const struct origin_table *origins, side_event_visitor *show, void *context)
{
    side_list shown = {0};
    /* For each step, the originals of the retractions whose replacements have yet to come, or SIZE_MAX. */
    struct {
        ARRAY_OF(size_t) originals;
        size_t next;
    } awaited[MAX_STEPS] = {0};
    for (size_t at = 0; at < list->words.count;) {
        const uint32_t route = event_run_route(list->words.items[at]);
        const size_t end = at + 1 + event_run_words(list->words.items[at]), step = route - routes->first_side;
        for (at++; at < end; at += routes->layouts[route].words) {
            struct event *event = (struct event *)(list->words.items + at);
            const struct side_event side = {step, event, &routes->layouts[route], text, origins};
            if (event->flags & EVENT_WITHOUT_ID)
                continue;
            if (event->flags & EVENT_RETRACTED) {
                const struct side_event *original = find_original(&shown, &side);
                *ARRAY_PUSH(awaited[step].originals) = original ? (size_t)(original - shown.items) : SIZE_MAX;
                if (original)
                    ((struct event *)original->event)->flags |= EVENT_RETRACTED;
            } else if (!(event->flags & EVENT_REPLACING)) {
                *ARRAY_PUSH(shown) = side;
            } else if (awaited[step].next < awaited[step].originals.count) {
                const size_t original = awaited[step].originals.items[awaited[step].next++];
                if (original < shown.count)
                    shown.items[original] = side;
            }
        }
    }
    for (size_t i = 0; i < shown.count; i++)
        show(context, &shown.items[i]);
    for (size_t i = 0; i < MAX_STEPS; i++)
        free(awaited[i].originals.items);
    free(shown.items);
}
