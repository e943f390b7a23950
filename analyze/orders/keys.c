#include "analyze/orders/keys.h"

#include "analyze/orders/connections.h"

void order_keys_init(struct order_keys *keys, struct order_limits limits)
{
    *keys = (struct order_keys){.limits = limits};
    ring_init(&keys->ring, sizeof(struct order_key));
}

void order_release(struct order *order)
{
    if (--order->references)
        return;
    order_connection_release(order->connection);
    order_free_text(order);
    free(order);
}

void order_keys_free(struct order_keys *keys)
{
    for (uint32_t number = keys->ring.tail; number != keys->ring.head; number++)
        order_release(((struct order_key *)ring_at(&keys->ring, number))->order);
    ring_free(&keys->ring);
}

struct order_key *order_keys_add(struct order_keys *keys, uint64_t key, struct order *order)
{
    struct order_key *added = ring_add(&keys->ring, key);
    added->number = order->key_count++;
    added->order = order;
    added->terms = (struct order_terms){0};
    added->stands_for = 0;
    order->references++;
    order->touched = ++keys->added;
    return added;
}

struct order_key *order_keys_find(const struct order_keys *keys, uint64_t key, const struct order *order)
{
    struct order_key *found = NULL;
    struct ring_walk walk = ring_walk(&keys->ring, key);
    for (struct order_key *next; (next = ring_walk_on(&keys->ring, &walk));)
        if (next->link.key == key && next->order == order && (!found || next->number > found->number))
            found = next;
    return found;
}

void order_keys_count(struct order_keys *keys, const struct order *order, int sign)
{
    if (!order_is_followed(order))
        return;
    keys->open_orders += sign;
    keys->open_keys += sign * (order->key_count < KEYS_OF_OPEN_ORDER ? order->key_count : KEYS_OF_OPEN_ORDER);
}

/* Its first few are its first ID and the venue's. One that has only just ended may still get a late fill, or a bust. */
static bool is_kept(const struct order_keys *keys, const struct order_key *key)
{
    enum { FIRST_KEYS = 4 };
    const struct order *order = key->order;
    return (key->number < FIRST_KEYS || order->key_count - key->number <= KEYS_OF_OPEN_ORDER - FIRST_KEYS) &&
           (order_is_followed(order) || keys->added - order->touched < keys->limits.other_keys / 4);
}

struct order *order_keys_trim(struct order_keys *keys)
{
    enum { MOST_STEPS = 32 }; /* well above the keys that one message adds */
    struct indexed_ring *ring = &keys->ring;
    const struct order_limits *limits = &keys->limits;
    const bool is_full = keys->open_orders > limits->open_orders || keys->open_keys > limits->open_keys;
    for (size_t step = 0; is_full || (step < MOST_STEPS && ring_count(ring) > keys->open_keys + limits->other_keys);
         step++) {
        const struct order_key oldest = *(struct order_key *)ring_at(ring, ring->tail);
        if (is_full && order_is_followed(oldest.order) &&
            (step >= MOST_STEPS || keys->added - oldest.order->touched > keys->open_keys / 4))
            return oldest.order;
        ring_remove_oldest(ring, 1);
        if (is_kept(keys, &oldest)) {
            struct order_key *again = ring_add(ring, oldest.link.key);
            const struct ring_link link = again->link;
            *again = oldest;
            again->link = link;
        } else {
            oldest.order->has_lost_keys = true;
            order_release(oldest.order);
        }
    }
    return NULL;
}
