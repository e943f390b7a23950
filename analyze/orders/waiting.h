/* Order messages that wait for `lateness` to pass, and then leave in order of time. Starts as `{0}`. */
#pragma once

#include "base/heap.h"
#include "collector/orders/order_message.h"

/* A copy of one list of messages. */
struct waiting_block {
    size_t waiting; /* of its messages */
    uint64_t messages[];
};

struct waiting_message {
    struct order_message *message;
    struct waiting_block *block;
    uint64_t arrival;
};

struct waiting {
    ARRAY_OF(struct waiting_message) in_order; /* most come so */
    size_t first;
    struct heap others; /* of waiting_messages, each allocated */
    uint64_t arrivals;
    struct waiting_block *spent;                /* by the message last taken */
    ARRAY_OF(struct order_message *) retracted; /* copies, whose twins are next */
};

/* `streams` has the number that each stream's messages are to get; or is NULL. */
void waiting_add(struct waiting *waiting, const void *messages, size_t bytes, const uint16_t *streams);
/* The earliest from before that time, or NULL. It lasts until the next call. */
const struct order_message *waiting_take(struct waiting *waiting, int64_t before_ns);
size_t waiting_count(const struct waiting *waiting);
void waiting_free(struct waiting *waiting);
