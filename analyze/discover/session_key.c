#include "analyze/discover/session_key.h"

#include <string.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/limits.h"

/* The most wanted first: those that the protocol gives stay the same when a session moves to another host. */
enum { FIRM, VENUE, FIRM_SUB, VENUE_SUB, FIRM_LOCATION, VENUE_LOCATION, CLIENT_IP, SERVER_IP, SERVER_PORT, KEY_FIELDS };

enum { HEADER_FIELDS = CLIENT_IP, BY_ADDRESS = 1 << CLIENT_IP | 1 << SERVER_IP | 1 << SERVER_PORT };

static const struct {
    const char *in_request, *in_reply;
} key_fields[KEY_FIELDS] = {
    {"SenderCompID", "TargetCompID"},
    {"TargetCompID", "SenderCompID"},
    {"SenderSubID", "TargetSubID"},
    {"TargetSubID", "SenderSubID"},
    {"SenderLocationID", "TargetLocationID"},
    {"TargetLocationID", "SenderLocationID"},
    {"src_ip", "dst_ip"},
    {"dst_ip", "src_ip"},
    {"dst_port", "src_port"},
};

struct order_connection {
    int64_t first_ns;            /* of any message */
    int64_t last_ns;             /* of a request or a reply; TIME_NONE if it has had neither */
    uint64_t values[KEY_FIELDS]; /* hashes; 0 for none */
};

static const char *field_name(size_t field, enum order_role role)
{
    return role == ORDER_REQUEST ? key_fields[field].in_request : key_fields[field].in_reply;
}

struct header {
    enum order_role role;
    uint64_t values[KEY_FIELDS];
};

static void note_header_field(void *context, const char *name, const struct value *value)
{
    struct header *header = context;
    for (size_t i = 0; i < HEADER_FIELDS && value->kind == VALUE_TEXT; i++)
        if (*name == *field_name(i, header->role) && strcmp(name, field_name(i, header->role)) == 0)
            header->values[i] = XXH3_64bits(value->text.bytes, value->text.length) | 1;
}

static struct header read_header(const struct sighting *sighting, enum order_role role)
{
    const struct message_route *route = sighting->route;
    const struct ip_endpoint *client = role == ORDER_REQUEST ? &route->source : &route->destination;
    const struct ip_endpoint *server = role == ORDER_REQUEST ? &route->destination : &route->source;
    struct header header = {role,
                            {[CLIENT_IP] = XXH3_64bits(client->address, sizeof client->address) | 1,
                             [SERVER_IP] = XXH3_64bits(server->address, sizeof server->address) | 1,
                             [SERVER_PORT] = server->port + 1}};
    if (strcmp(sighting->candidate->protocol, "fix") == 0)
        sighting->codec->each_field(sighting->codec, sighting->message, note_header_field, &header);
    return header;
}

/* NULL if there is no room for it. */
static struct order_connection *connection_of(struct order_connections *connections, const struct sighting *sighting)
{
    const struct message_route *route = sighting->route;
    uint64_t key =
        XXH3_64bits(&route->source, sizeof route->source) + XXH3_64bits(&route->destination, sizeof route->destination);
    if (!connections->slots.capacity)
        slot_table_init(&connections->slots, MAX_NOTED_CONNECTIONS);
    int slot = slot_table_find(&connections->slots, key);
    if (slot == NO_SLOT && connections->list.count < MAX_NOTED_CONNECTIONS) {
        slot = slot_table_claim(&connections->slots, key, &(bool){false});
        *ARRAY_PUSH(connections->list) = (struct order_connection){sighting->time_ns, TIME_NONE};
    }
    connections->overflowed |= slot == NO_SLOT;
    return slot == NO_SLOT ? NULL : &connections->list.items[slot];
}

void order_connections_add(struct order_connections *connections, const struct sighting *sighting, enum order_role role)
{
    struct order_connection *connection = connection_of(connections, sighting);
    if (!connection)
        return;
    connection->first_ns = min_ns(connection->first_ns, sighting->time_ns);
    if (role == ORDER_OTHER)
        return;
    struct header header = read_header(sighting, role);
    if (connection->last_ns == TIME_NONE)
        memcpy(connection->values, header.values, sizeof header.values);
    connection->last_ns = max_ns(connection->last_ns, sighting->time_ns);
    for (size_t i = 0; i < KEY_FIELDS; i++)
        connections->unsteady |= (!header.values[i] || header.values[i] != connection->values[i]) << i;
}

void order_connections_free(struct order_connections *connections)
{
    slot_table_free(&connections->slots);
    free(connections->list.items);
}

static uint64_t hash_fields(const struct order_connection *connection, unsigned fields)
{
    uint64_t values[KEY_FIELDS];
    for (size_t i = 0; i < KEY_FIELDS; i++)
        values[i] = fields >> i & 1 ? connection->values[i] : 0;
    return XXH3_64bits(values, sizeof values);
}

struct keyed {
    uint64_t key;
    const struct order_connection *connection;
};

static int compare_keyed(const void *one, const void *other)
{
    const struct keyed *a = one, *b = other;
    if (a->key != b->key)
        return a->key < b->key ? -1 : 1;
    return (a->connection->first_ns > b->connection->first_ns) - (a->connection->first_ns < b->connection->first_ns);
}

/* Connections are of different sessions if they are in use at once, or if their headers differ. */
static bool tells_apart(const struct order_connections *connections, session_key key)
{
    struct keyed *keyed = must_calloc(connections->list.count + 1, sizeof *keyed);
    size_t count = 0;
    for (size_t i = 0; i < connections->list.count; i++)
        if (connections->list.items[i].last_ns != TIME_NONE)
            keyed[count++] = (struct keyed){hash_fields(&connections->list.items[i], key), &connections->list.items[i]};
    qsort(keyed, count, sizeof *keyed, compare_keyed);
    unsigned header = ((1 << HEADER_FIELDS) - 1) & ~connections->unsteady;
    bool is_enough = true;
    for (size_t i = 1; is_enough && i < count; i++) {
        const struct order_connection *earlier = keyed[i - 1].connection, *later = keyed[i].connection;
        is_enough = keyed[i - 1].key != keyed[i].key ||
                    (earlier->last_ns < later->first_ns && hash_fields(earlier, header) == hash_fields(later, header));
    }
    free(keyed);
    return is_enough;
}

session_key session_key_choose(const struct order_connections *connections, bool is_fix)
{
    if (connections->overflowed)
        return 0;
    /* Even one session is keyed, since live traffic will have more than the capture. */
    bool has_firm = is_fix && !(connections->unsteady & 1 << FIRM);
    for (int size = 1; has_firm && size < MAX_ID_FIELDS; size++)
        for (session_key key = 1 << FIRM; key < 1 << KEY_FIELDS; key++)
            if (key & 1 << FIRM && __builtin_popcount(key) == size && !(key & connections->unsteady) &&
                tells_apart(connections, key))
                return key;
    return !(connections->unsteady & BY_ADDRESS) && tells_apart(connections, BY_ADDRESS) ? BY_ADDRESS : 0;
}

session_key session_key_with_comp_ids(session_key key)
{
    const session_key wider = key | 1 << FIRM | 1 << VENUE;
    return key && __builtin_popcount(wider) < MAX_ID_FIELDS ? wider : key;
}

void session_key_write(session_key key, enum order_role role, const char *order_id, struct buffer *out)
{
    buffer_printf(out, "[%s", key ? "" : "connection, ");
    for (size_t i = 0; i < KEY_FIELDS; i++)
        if (key >> i & 1)
            buffer_printf(out, "%s, ", field_name(i, role));
    buffer_printf(out, "%s]", order_id);
}
