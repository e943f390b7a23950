#include "analyze/orders/connections.h"

#include <string.h>
#include <xxhash.h>

#include "base/clock.h"

void connection_table_init(struct connection_table *connections)
{
    ring_init(&connections->ring, sizeof(struct connection_place));
}

static struct order_connection *connection_at(const struct connection_table *connections, uint32_t number)
{
    return ((struct connection_place *)ring_at(&connections->ring, number))->connection;
}

void order_connection_release(struct order_connection *connection)
{
    if (connection && !--connection->references)
        free(connection);
}

void connection_table_free(struct connection_table *connections)
{
    for (uint32_t number = connections->ring.tail; number != connections->ring.head; number++)
        order_connection_release(connection_at(connections, number));
    ring_free(&connections->ring);
}

static struct order_connection *find_newest(const struct connection_table *connections, uint64_t key)
{
    struct ring_walk walk = ring_walk(&connections->ring, key);
    for (const struct connection_place *place; (place = ring_walk_on(&connections->ring, &walk));)
        if (place->link.key == key)
            return place->connection;
    return NULL;
}

static void put_at_head(struct connection_table *connections, struct order_connection *connection)
{
    ((struct connection_place *)ring_add(&connections->ring, connection->key))->connection = connection;
}

/* One that has been used since the next was made gets another turn, so that a storm of logins costs it nothing. */
void connection_table_add(struct connection_table *connections, struct order_connection *connection)
{
    enum { MOST_SPARED = 64 };
    struct indexed_ring *ring = &connections->ring;
    connection->references++;
    put_at_head(connections, connection);
    for (size_t spared = 0; ring_count(ring) > MAX_ORDER_CONNECTIONS;) {
        struct order_connection *oldest = connection_at(connections, ring->tail);
        const bool stays = spared++ < MOST_SPARED && oldest->references > 1 &&
                           find_newest(connections, oldest->key) == oldest &&
                           !connection_precedes(oldest, connection_at(connections, ring->tail + ring_count(ring) / 2));
        ring_remove_oldest(ring, 1);
        if (stays)
            put_at_head(connections, oldest);
        else
            order_connection_release(oldest);
    }
}

static inline uint64_t hash_text(const struct order_message *message, enum order_text text, uint64_t seed)
{
    return XXH3_64bits_withSeed(order_message_text(message, text), message->lengths[text], seed);
}

static size_t spell_name(const struct order_message *message, enum order_text client, enum order_text venue, char *name)
{
    size_t length = message->lengths[client];
    if (!length) {
        length = endpoint_spell_address(&message->client, name);
        name[length++] = '>';
        return length + endpoint_spell(&message->venue, name + length);
    }
    memcpy(name, order_message_text(message, client), length);
    const enum order_text rest = message->lengths[venue] ? venue : ORDER_SUB_ID;
    if (message->lengths[rest])
        name[length++] = rest == venue ? '>' : '/';
    memcpy(name + length, order_message_text(message, rest), message->lengths[rest]);
    return length + message->lengths[rest];
}

struct order_connection *connection_table_find(struct connection_table *connections,
                                               const struct order_message *message, uint64_t seed)
{
    _Static_assert(offsetof(struct order_message, venue) ==
                       offsetof(struct order_message, client) + sizeof message->client,
                   "both ends are hashed at once");
    const bool is_clients = order_role_is_clients(message->role), is_login = message->role == ORDER_LOGIN;
    const enum order_text client = is_clients ? ORDER_SENDER : ORDER_TARGET;
    const enum order_text venue = is_clients ? ORDER_TARGET : ORDER_SENDER;
    uint64_t key = XXH3_64bits_withSeed((const char *)message + offsetof(struct order_message, client),
                                        2 * sizeof message->client, seed);
    /* A login that names only the client does so for messages that name nobody. */
    if (message->lengths[venue])
        key = hash_text(message, venue, hash_text(message, client, key));
    struct order_connection *connection = is_login ? NULL : find_newest(connections, key);
    if (LIKELY(connection)) {
        connection->last_ns = max_ns(connection->last_ns, message->time_ns);
        return connection;
    }
    char name[2 * ORDER_TEXT_BYTES + 2];
    const size_t length = spell_name(message, client, venue, name);
    struct ip_endpoint hosts[2] = {message->client, message->venue};
    hosts[0].port = 0;
    connection = must_calloc(1, sizeof *connection + length);
    *connection = (struct order_connection){key,
                                            XXH3_64bits_withSeed(name, length, seed),
                                            XXH3_64bits_withSeed(hosts, sizeof hosts, seed),
                                            message->time_ns,
                                            message->time_ns,
                                            TIME_NONE,
                                            is_login ? message->seq : 0,
                                            message->client,
                                            message->venue,
                                            .stream = message->stream,
                                            .is_named = message->lengths[client],
                                            .name_length = length};
    memcpy(connection->name, name, length);
    connection_table_add(connections, connection);
    return connection;
}

void connection_table_look_back(const struct connection_table *connections, struct order_connection *connection)
{
    if (connection->has_looked_back)
        return;
    connection->has_looked_back = true;
    connection->replayed_ns = TIME_NONE;
    int64_t later_began_ns = INT64_MAX;
    for (uint32_t number = connections->ring.head; number-- != connections->ring.tail;) {
        const struct order_connection *other = connection_at(connections, number);
        if (other->hosts != connection->hosts)
            continue;
        connection->has_rivals |= other->last_ns > later_began_ns;
        later_began_ns = min_ns(later_began_ns, other->first_ns);
        if (other == connection || !connection_precedes(other, connection))
            continue;
        if (other->session == connection->session && connection->is_named)
            connection->replayed_ns = max_ns(connection->replayed_ns, other->venue_ns);
        size_t known = 0;
        while (known < connection->earlier_count && connection->earlier[known] != other->session)
            known++;
        if (other->is_named != connection->is_named && known == connection->earlier_count &&
            known < MAX_EARLIER_SESSIONS)
            connection->earlier[connection->earlier_count++] = other->session;
    }
}
