/*
 * All that an order is found by, and all that tells a resend: its IDs, its requests' numbers, and its answers. Keys are
 * 64-bit hashes. An open order keeps its latest keys; all others last until newer ones need their room.
 */
#pragma once

#include "analyze/orders/order.h"
#include "base/indexed_ring.h"

struct order_limits {
    uint32_t open_orders, open_keys; /* past either, the open order that has been quiet longest is forgotten */
    uint32_t other_keys;
};

#define ORDER_LIMITS ((struct order_limits){1 << 22, 1 << 24, 1 << 20})

enum { KEYS_OF_OPEN_ORDER = 256 };

struct order_key {
    struct ring_link link;
    uint32_t number; /* among its order's */
    struct order *order;
    struct order_terms terms; /* of an ID, or of a fill */
    uint64_t stands_for;      /* the key of a numbered request's ID, or of a corrected fill; or 0 */
};

struct order_keys {
    struct indexed_ring ring;
    struct order_limits limits;
    uint32_t added; /* it wraps */
    uint32_t open_orders, open_keys;
};

void order_keys_init(struct order_keys *keys, struct order_limits limits);
void order_keys_free(struct order_keys *keys);
/* Keys stay where they are until order_keys_trim. */
struct order_key *order_keys_add(struct order_keys *keys, uint64_t key, struct order *order);
/* The order's latest with that key, or NULL. */
struct order_key *order_keys_find(const struct order_keys *keys, uint64_t key, const struct order *order);
/* Before and after an order changes: takes it out of the counts, with -1, and puts it back. */
void order_keys_count(struct order_keys *keys, const struct order *order, int sign);
/* Makes room. Returns an open order that has to be forgotten, or NULL. */
struct order *order_keys_trim(struct order_keys *keys);
void order_release(struct order *order);

static inline bool order_is_followed(const struct order *order)
{
    return order->outcome == OUTCOME_OPEN && order->unseen != UNSEEN_FORGOTTEN;
}
