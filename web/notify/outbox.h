/* What one target has been told, and what it has still to be told. The courier locks it. Starts as all zeroes. */
#pragma once

#include "analyze/alerts/alert.h"
#include "base/array.h"

/* The second bounds the alerts that wait within notices. */
enum { OUTBOX_CAPACITY = 256, MOST_QUEUED_ALERTS = 65536 };
/* More values of one rule than this, firing or ending together, are a storm. */
enum { MOST_TOLD_SINGLY = 3 };

/* One notification: an alert, or a storm's with the worst first. Whoever holds it frees `alerts`. */
struct notice {
    struct alert *alerts;
    size_t count;
    size_t firing; /* for a storm: how many of its rule's values the target then knows to be firing */
};

struct known_alert {
    uint64_t id;
    bool is_held;
    struct alert *latest;
};

struct outbox {
    ARRAY_OF(struct known_alert) firing; /* those that the target knows of, or is about to, by their ID */
    ARRAY_OF(struct alert *) held;       /* news of values, until it is known how much came together */
    struct notice queue[OUTBOX_CAPACITY];
    uint64_t head, tail;
    size_t queued_alerts;
};

/* Those that give a size_t return how many old notices had to make room. */

/* Queues the alert if it is news. One of a rule with `by` is held until outbox_flush. */
size_t outbox_offer(struct outbox *outbox, const struct alert *alert);
size_t outbox_flush(struct outbox *outbox);
/* Queues the end of all that the target knows to be firing. */
size_t outbox_end_firing(struct outbox *outbox, enum alert_cause cause, int64_t now_ns);
bool outbox_knows(const struct outbox *outbox, const struct alert *alert);
/* For a target that has moved: queues those that are firing again, but for those still queued or `carried`. */
size_t outbox_repeat_firing(struct outbox *outbox, const struct notice *carried);
bool outbox_take(struct outbox *outbox, struct notice *notice);
/* Undoes the latest outbox_take, or frees the notice if the queue has filled since. */
void outbox_put_back(struct outbox *outbox, struct notice notice);
/* `carried`, unless NULL, has been taken, but is not delivered yet. */
void outbox_save(struct outbox *outbox, const struct notice *carried, struct snapshot *snapshot);
/* Queues what was saved, and then the end of each alert that was firing. */
size_t outbox_load(struct outbox *outbox, struct snapshot *snapshot, int64_t stopped_ns);
void outbox_free(struct outbox *outbox);

static inline size_t outbox_length(const struct outbox *outbox)
{
    return outbox->tail - outbox->head;
}
