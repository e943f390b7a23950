/*
 * The connections that orders go over, and the sessions that they belong to. A session is named by every message, as in
 * FIX, or by its connection's login. With neither, it is known by its hosts.
 */
#pragma once

#include "base/indexed_ring.h"
#include "collector/orders/order_message.h"

enum { MAX_ORDER_CONNECTIONS = 1 << 16, MAX_EARLIER_SESSIONS = 8 };

struct order_connection {
    uint64_t key;     /* of its stream, its ends, and the names in its messages */
    uint64_t session; /* a hash. Its IDs are looked up under this */
    uint64_t hosts;   /* likewise, of all but the client's port */
    int64_t first_ns, last_ns;
    int64_t venue_ns;   /* the latest of the venue's own times, or TIME_NONE */
    uint64_t login_seq; /* or 0 */
    struct ip_endpoint client, venue;
    uint32_t references, saved_as;
    uint16_t stream;
    bool is_named;

    /* Set by connection_table_look_back. */
    bool has_looked_back;
    bool has_rivals;     /* its hosts have had connections side by side, so they alone do not tell the session */
    int64_t replayed_ns; /* the session's earlier connections brought the venue's messages up to this time of its own */
    size_t earlier_count;
    uint64_t earlier[MAX_EARLIER_SESSIONS]; /* other sessions that this may be, where we missed a login */

    uint16_t name_length;
    char name[];
};

struct connection_place {
    struct ring_link link;
    struct order_connection *connection;
};

struct connection_table {
    struct indexed_ring ring; /* of connection_places */
};

void connection_table_init(struct connection_table *connections);
void connection_table_free(struct connection_table *connections);
/* Makes it, if it is new or this is a login. `seed` stands for the stream. */
struct order_connection *connection_table_find(struct connection_table *connections,
                                               const struct order_message *message, uint64_t seed);
/* Takes a reference. The oldest may go. */
void connection_table_add(struct connection_table *connections, struct order_connection *connection);
void connection_table_look_back(const struct connection_table *connections, struct order_connection *connection);
void order_connection_release(struct order_connection *connection);

/* Whether `later` can have taken over from it. Two that are in use side by side are different sessions. */
static inline bool connection_precedes(const struct order_connection *connection, const struct order_connection *later)
{
    return connection->last_ns <= later->first_ns;
}
