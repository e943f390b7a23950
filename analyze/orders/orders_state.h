/* What orders.c and orders_carry.c share. */
#pragma once

#include "analyze/orders/matching.h"
#include "analyze/orders/orders.h"
#include "analyze/orders/waiting.h"

enum { NO_ORDER_STREAM = UINT16_MAX };

/* It outlives its place in the config, since its orders do. */
struct order_stream {
    char name[NAME_BYTES];
    uint64_t seed;
    struct order *sure;    /* the first of its open orders that no loss has touched */
    int64_t lost_until_ns; /* the end of the latest loss that has begun, or TIME_NONE */
    struct order_counters counters;
};

struct order_loss {
    int64_t end_ns;
    uint16_t stream;
};

struct orders {
    struct order_listener listener;
    ARRAY_OF(struct order_stream *) streams; /* messages and connections have these indexes */
    uint16_t of_config[MAX_STREAMS];         /* or NO_ORDER_STREAM */
    struct waiting waiting;
    struct heap losses; /* order_losses by their beginning, which wait as messages do */
    struct connection_table connections;
    struct order_keys keys;
    order_list changed, doubted;
    struct buffer log; /* of order_entries */
};

/* Adds it if it is new. */
uint16_t orders_find_stream(struct orders *orders, const char *name);
void orders_add_loss(struct orders *orders, uint16_t stream, int64_t begin_ns, int64_t end_ns);
/* Before and after an order changes: takes it out of all counts and lists, with -1, and puts it back. */
void orders_count(struct orders *orders, struct order *order, int sign);
