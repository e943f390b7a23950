/*
 * Finds the fields that tell one protocol's order sessions apart. `connection` always does, but an answer can come on
 * a later connection than its order, so it is the last resort.
 */
#pragma once

#include "analyze/discover/sighting.h"
#include "base/array.h"
#include "base/buffer.h"
#include "base/slot_table.h"

enum { MAX_NOTED_CONNECTIONS = 1 << 17 };

enum order_role { ORDER_OTHER, ORDER_REQUEST, ORDER_REPLY };

/* Starts as `{0}`. */
struct order_connections {
    struct slot_table slots;
    ARRAY_OF(struct order_connection) list;
    unsigned unsteady; /* a bit for each field that is missing, changes on a connection or is not echoed */
    bool overflowed;
};

/* A bit for each field; 0 for `connection`. */
typedef unsigned session_key;

void order_connections_add(struct order_connections *connections, const struct sighting *sighting,
                           enum order_role role);
void order_connections_free(struct order_connections *connections);
session_key session_key_choose(const struct order_connections *connections, bool is_fix);
/* With both CompIDs, if there is room: sessions share sequence numbers far more often than they do order IDs. */
session_key session_key_with_comp_ids(session_key key);
/* A step's `id`: the key's fields, and then the order's own. */
void session_key_write(session_key key, enum order_role role, const char *order_id, struct buffer *out);
