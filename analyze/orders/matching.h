/* Finds the order that a message belongs to, tells whether it has been seen before, and notes its keys. */
#pragma once

#include "analyze/orders/connections.h"
#include "analyze/orders/keys.h"

enum match_kind {
    MATCH_FOUND,
    MATCH_FIRST,  /* the first that we see of its order */
    MATCH_RESEND, /* it has been counted */
    MATCH_NONE,   /* of no order that we know, and it says too little to begin one */
};

typedef ARRAY_OF(struct order *) order_list;

struct order_match {
    const struct order_message *message;
    struct order_connection *connection;
    order_list *doubted; /* gets the orders that it may belong to, where we cannot tell */
    /* Set by match_find. */
    struct order *order;
    struct order_key *request; /* the one that has the message's ID, or NULL */
    uint64_t id_key, answer_key;
};

enum match_kind match_find(struct order_match *match, const struct order_keys *keys,
                           const struct connection_table *connections);
/* Once `order` is set. Returns the terms for order_apply. */
struct order_terms *match_add_keys(struct order_match *match, struct order_keys *keys);
