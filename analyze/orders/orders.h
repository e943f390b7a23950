/* Follows every order of the streams that have `orders: true`. One thread at a time: that of the engine's sinks. */
#pragma once

#include <cJSON.h>

#include "analyze/orders/connections.h"
#include "analyze/orders/keys.h"
#include "correlate/results/results.h"

/* The first five are by order_outcome. */
#define ORDER_COUNTERS(X)                                                                   \
    X(open, "Orders that have not ended")                                                   \
    X(filled, "Orders filled in full")                                                      \
    X(cancelled, "Orders cancelled, whatever had been filled")                              \
    X(rejected, "Orders rejected")                                                          \
    X(expired, "Orders expired")                                                            \
    X(incomplete, "Orders, of any outcome, of which we may not have seen every message")    \
    X(forgotten, "Open orders that were no longer followed, because their room was needed") \
    X(messages, "Messages that belong to an order")                                         \
    X(resends, "Messages left out because they had been counted")                           \
    X(unmatched, "Rejects and status reports of no order that we know")
DECLARE_COUNTERS(order, ORDER_COUNTERS)

/* A message in an order's history. */
struct order_entry {
    uint32_t next; /* the tracker's */
    uint8_t role;
    double quantity, filled; /* the order's, after it */
    uint64_t message[];
};

static inline const struct order_message *order_entry_message(const struct order_entry *entry)
{
    return (const struct order_message *)entry->message;
}

struct orders;

/* Hears of each order that has changed, about once a second, oldest first. May be `{0}`. */
struct order_listener {
    void *context;
    void (*changed)(void *context, const struct orders *orders, struct order *const *changed, size_t count);
};

struct orders *orders_create(const struct stream_list *streams, struct order_limits limits,
                             struct order_listener listener);
/* Takes NULL. */
void orders_free(struct orders *orders);
/* For a reload. Streams are found by name. */
void orders_follow(struct orders *orders, const struct stream_list *streams);
void orders_take(struct orders *orders, const struct order_round *round);
/* Tells the listener now. */
void orders_flush(struct orders *orders);
/* After a flush. Takes a section of its own, and loads into a new tracker with any config. */
void orders_carry(struct orders *orders, struct snapshot *snapshot);

/* For the listener: the messages that the order has had since it was last told of. Pass NULL for the first. */
const struct order_entry *orders_next_entry(const struct orders *orders, const struct order *order,
                                            const struct order_entry *entry);
const char *orders_stream_name(const struct orders *orders, const struct order *order);
/* Of a stream of the config, or NULL if it has no `orders`. */
const struct order_counters *orders_counters(const struct orders *orders, size_t stream);
