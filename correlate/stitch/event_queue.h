/*
 * Records that start with a time, waiting until none can come before them. Each is appended to the slot of its
 * millisecond, and whole slots are taken in order, so the work is linear in any order of arrival.
 */
#pragma once

#include "base/clock.h"
#include "base/heap.h"
#include "collector/decode/event.h"
#include "correlate/stitch/slot_sorter.h"

enum { RECENT_SLOTS = 512 };

struct time_slot {
    int64_t start_ns;
    struct time_slot *next; /* in the queue's list */
    ARRAY_OF(uint64_t) words;
    size_t taken; /* words, for whoever takes it */
    struct buffer text;
    bool has_retractions;
};

struct event_queue {
    struct event_layout layout; /* with fewer than EVENT_WORDS, its records are no events */
    bool needs_order;           /* within a slot too: by time, and then by the events' `order` */
    struct slot_sorter *sorter;
    size_t count;                                /* of records */
    uint64_t retractions, unmatched_retractions; /* since the start */
    struct time_slot *first;                     /* the one being taken, or NULL */
    struct time_slot *oldest, *newest;           /* a list of those that were made in order of time, as most are */
    struct heap overtaken;                       /* the others */
    uint64_t slots_made;
    struct time_slot **recent; /* by a hash of the time. One that is not found here is made again, and joined later */
    ARRAY_OF(struct time_slot *) spares;
};

void event_queue_free(struct event_queue *queue);
/* Frees the room that it is not using. */
void event_queue_shrink(struct event_queue *queue);
/*
 * Adds the records from `record` on, and returns the first that it did not: `end`, one from before `floor_ns`, or one
 * that has any of the `refused` flags. A retracted event takes its twin out of the slot when that is taken.
 */
const uint64_t *event_queue_add_run(struct event_queue *queue, const uint64_t *record, const uint64_t *end,
                                    int64_t floor_ns, uint16_t refused, const uint8_t *text);
void event_queue_add(struct event_queue *queue, const struct event *event, const uint8_t *text);
/* The earliest slot, if all of it is before `before_ns`. It stays the first until event_queue_pop. */
struct time_slot *event_queue_first(struct event_queue *queue, int64_t before_ns);
void event_queue_pop(struct event_queue *queue);
/* Shows each record that has not been taken, with its text. Those of one slot come in the order that they have there.
 */
void event_queue_each(const struct event_queue *queue, void (*show)(void *, const uint64_t *, const uint8_t *),
                      void *context);

static inline int64_t slot_start_ns(int64_t time_ns)
{
    return time_ns & -(INT64_C(1) << SLOT_BITS);
}

/* The start of the earliest slot after `first`, or INT64_MAX. */
static inline int64_t event_queue_next_ns(const struct event_queue *queue)
{
    return min_ns(queue->oldest ? queue->oldest->start_ns : INT64_MAX, heap_least_key(&queue->overtaken));
}

/* The start of the earliest slot, or INT64_MAX. */
static inline int64_t event_queue_earliest_ns(const struct event_queue *queue)
{
    return queue->first ? queue->first->start_ns : event_queue_next_ns(queue);
}
