/* One step's events, waiting to be taken in order of time. Most come in order; the stragglers go to a heap. */
#pragma once

#include "base/array.h"
#include "collector/decode/event_batch.h"
#include "correlate/stitch/groups.h"

/*
 * While an event waits, its text IDs are keys in the id_pool, and with EVENT_HAS_DIMENSIONS its dimension_set takes the
 * place of its route and message.
 */
enum { WAITING_DIMENSIONS_SHIFT = 24 };

static inline dimension_set waiting_dimensions(const struct event *event)
{
    return event->details >> WAITING_DIMENSIONS_SHIFT;
}

/* Events wait long enough to leave the cache. */
enum { PREFETCHED_EVENTS = 16 };

struct event_queue {
    struct event *ring;
    size_t mask, head, tail; /* events are added at the head */
    int64_t floor_ns;        /* no earlier than the ring's newest: an event before it cannot just be appended */
    ARRAY_OF(struct event) heap;
};

void event_queue_init(struct event_queue *queue);
void event_queue_free(struct event_queue *queue);
void event_queue_insert(struct event_queue *queue, const struct event *event);
/*
 * Makes the earliest event the ring's first. Returns a time, no later than `before_ns`, such that the ring's events
 * before it come next; or TIME_NONE if no event is before `before_ns`.
 */
int64_t event_queue_line_up(struct event_queue *queue, int64_t before_ns);

typedef bool event_test(const struct event *event, const void *context);
/* Takes out an event of exactly that time which passes the test. False if there is none. */
bool event_queue_remove(struct event_queue *queue, int64_t time_ns, event_test *test, const void *context,
                        struct event *removed);

static inline size_t event_queue_count(const struct event_queue *queue)
{
    return queue->head - queue->tail + queue->heap.count;
}

static inline struct event *event_queue_at(const struct event_queue *queue, size_t index)
{
    return &queue->ring[index & queue->mask];
}

/* False if the event needs event_queue_insert. */
static inline bool event_queue_append(struct event_queue *queue, const struct event *event)
{
    size_t head = queue->head;
    if (UNLIKELY(event->time_ns < queue->floor_ns || head - queue->tail >= queue->mask))
        return false;
    struct event *place = event_queue_at(queue, head);
    __builtin_prefetch(place + PREFETCHED_EVENTS, 1);
    queue->head = head + 1;
    queue->floor_ns = event->time_ns;
    *place = *event;
    return true;
}
