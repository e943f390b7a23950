/* What one target has been told, and what it has still to be told. The courier locks it. Starts as all zeroes. */
#pragma once

#include "analyze/alerts/alert.h"

enum { OUTBOX_CAPACITY = 256 };

struct outbox {
    struct alert *firing; /* the latest copy of each that the target knows of, or is about to */
    size_t firing_count;
    struct alert queue[OUTBOX_CAPACITY];
    uint64_t head, tail;
};

/* Queues the alert if it is news. Returns whether the oldest message had to make room. */
bool outbox_offer(struct outbox *outbox, const struct alert *alert);
bool outbox_knows(const struct outbox *outbox, const struct alert *alert);
/* For a target that has moved: queues those that are firing again, but for `except_id` and those still queued. */
void outbox_repeat_firing(struct outbox *outbox, uint64_t except_id);
bool outbox_take(struct outbox *outbox, struct alert *alert);
/* Undoes the latest outbox_take, unless the queue has filled since. */
void outbox_put_back(struct outbox *outbox, const struct alert *alert);
/* `carried`, unless NULL, has been taken, but is not delivered yet. */
void outbox_save(struct outbox *outbox, const struct alert *carried, struct snapshot *snapshot);
/* Queues what was saved, and then the end of each alert that was firing. Returns how many found no room. */
size_t outbox_load(struct outbox *outbox, struct snapshot *snapshot, int64_t stopped_ns);
void outbox_free(struct outbox *outbox);

static inline size_t outbox_length(const struct outbox *outbox)
{
    return outbox->tail - outbox->head;
}
