/* One step's events, waiting to be taken in order of time. Most come in order; the stragglers go to a heap. */
#pragma once

#include "base/array.h"
#include "collector/streams/event_batch.h"
#include "correlate/groups.h"

struct waiting_event {
    int64_t time_ns;
    uint64_t id, link; /* a number, or a key in the id_pool */
    uint64_t details;  /* the origin, then the event's flags, then its dimension_set */
};

static inline uint64_t waiting_details(uint16_t origin, uint8_t flags, dimension_set dimensions)
{
    return origin | (uint64_t)flags << 16 | dimensions << 24;
}

static inline bool waiting_has(const struct waiting_event *event, enum event_flag flag)
{
    return event->details >> 16 & flag;
}

static inline dimension_set waiting_dimensions(const struct waiting_event *event)
{
    return event->details >> 24;
}

/* Events wait long enough to leave the cache. */
enum { PREFETCHED_EVENTS = 16 };

struct event_queue {
    struct waiting_event *ring;
    size_t mask, head, tail; /* events are added at the head */
    int64_t newest_ns;       /* in the ring */
    ARRAY_OF(struct waiting_event) heap;
};

void event_queue_init(struct event_queue *queue);
void event_queue_free(struct event_queue *queue);
void event_queue_insert(struct event_queue *queue, const struct waiting_event *event);
void event_queue_pop_straggler(struct event_queue *queue);

typedef bool event_test(const struct waiting_event *event, const void *context);
/* Takes out an event of exactly that time which passes the test. False if there is none. */
bool event_queue_remove(struct event_queue *queue, int64_t time_ns, event_test *test, const void *context,
                        struct waiting_event *removed);

static inline size_t event_queue_count(const struct event_queue *queue)
{
    return queue->head - queue->tail + queue->heap.count;
}

/* False if the event needs event_queue_insert. */
static inline bool event_queue_append(struct event_queue *queue, int64_t time_ns, uint64_t id, uint64_t link,
                                      uint64_t details)
{
    if (UNLIKELY(time_ns < queue->newest_ns || queue->head - queue->tail > queue->mask))
        return false;
    struct waiting_event *event = &queue->ring[queue->head++ & queue->mask];
    __builtin_prefetch(event + PREFETCHED_EVENTS, 1);
    event->time_ns = queue->newest_ns = time_ns;
    event->id = id;
    event->link = link;
    event->details = details;
    return true;
}

/* The event that comes a few after the earliest, or a stale one. For prefetching what it refers to. */
static inline const struct waiting_event *event_queue_peek_ahead(const struct event_queue *queue)
{
    __builtin_prefetch(&queue->ring[(queue->tail + PREFETCHED_EVENTS) & queue->mask]);
    return &queue->ring[(queue->tail + PREFETCHED_EVENTS / 4) & queue->mask];
}

/* The earliest, or NULL. */
static inline const struct waiting_event *event_queue_first(const struct event_queue *queue)
{
    const struct waiting_event *first = queue->head == queue->tail ? NULL : &queue->ring[queue->tail & queue->mask];
    if (UNLIKELY(queue->heap.count) && (!first || queue->heap.items->time_ns < first->time_ns))
        return queue->heap.items;
    return first;
}

static inline void event_queue_pop(struct event_queue *queue, const struct waiting_event *first)
{
    if (UNLIKELY(first == queue->heap.items))
        event_queue_pop_straggler(queue);
    else
        queue->tail++;
}
