/* The tracker in a snapshot. An order or a connection is saved where it is first needed, and later by its number. */
#include "analyze/orders/orders_state.h"
#include "base/clock.h"

struct carrying {
    struct orders *orders;
    struct snapshot *snapshot;
    ARRAY_OF(uint16_t) streams; /* the index that each has now */
    ARRAY_OF(struct order_connection *) connections;
    ARRAY_OF(struct order *) known;
    int64_t last_ns; /* of the messages that wait */
};

static void carry_word(struct snapshot *snapshot, void *word)
{
    snapshot_bytes(snapshot, word, sizeof(uint64_t));
}

static uint16_t carry_stream_index(struct carrying *carrying, uint16_t stream)
{
    return carrying->streams.items[snapshot_bounded(carrying->snapshot, stream, carrying->streams.count - 1)];
}

static void carry_streams(struct carrying *carrying)
{
    struct orders *orders = carrying->orders;
    struct snapshot *snapshot = carrying->snapshot;
    SNAPSHOT_LENGTH(snapshot, carrying->streams, NO_ORDER_STREAM / 2);
    for (size_t i = 0; i < carrying->streams.count; i++) {
        char name[NAME_BYTES] = "";
        if (!snapshot->is_loading)
            memcpy(name, orders->streams.items[i]->name, sizeof name);
        snapshot_text(snapshot, name, sizeof name);
        const uint16_t own = carrying->streams.items[i] = orders_find_stream(orders, name);
        snapshot_time_or(snapshot, &orders->streams.items[own]->lost_until_ns, TIME_NONE);
    }
}

/* Loading gives a reference to the carrying, which is given up at its end. */
static struct order_connection *carry_connection(struct carrying *carrying, struct order_connection *connection)
{
    struct snapshot *snapshot = carrying->snapshot;
    const size_t number =
        snapshot_bounded(snapshot, connection ? connection->saved_as : 0, carrying->connections.count);
    if (number)
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the number is at most the count. */
        return carrying->connections.items[number - 1];
    const size_t length =
        snapshot_bounded(snapshot, connection ? connection->name_length : 0, 2 * ORDER_TEXT_BYTES + 1);
    connection = connection ?: must_calloc(1, sizeof *connection + length);
    *ARRAY_PUSH(carrying->connections) = connection;
    connection->saved_as = carrying->connections.count;
    connection->references++;
    snapshot_bytes(snapshot, connection->name, connection->name_length = length);
    carry_word(snapshot, &connection->key);
    carry_word(snapshot, &connection->session);
    carry_word(snapshot, &connection->hosts);
    snapshot_time(snapshot, &connection->first_ns);
    snapshot_time(snapshot, &connection->last_ns);
    snapshot_time_or(snapshot, &connection->venue_ns, TIME_NONE);
    SNAPSHOT(snapshot, connection->login_seq);
    endpoint_carry(&connection->client, snapshot);
    endpoint_carry(&connection->venue, snapshot);
    connection->stream = carry_stream_index(carrying, connection->stream);
    SNAPSHOT(snapshot, connection->is_named);
    return connection;
}

static void carry_names(struct snapshot *snapshot, struct order *order)
{
    for (size_t name = 0; name < NAMES; name++) {
        char text[ORDER_TEXT_BYTES];
        memcpy(text, order_name(order, name), order->lengths[name]);
        const size_t length = snapshot_bounded(snapshot, order->lengths[name], ORDER_TEXT_BYTES);
        snapshot_bytes(snapshot, text, length);
        order_set_name(order, name, text, length);
    }
}

static struct order *carry_order(struct carrying *carrying, struct order *order)
{
    struct snapshot *snapshot = carrying->snapshot;
    const size_t number = snapshot_bounded(snapshot, order ? order->saved_as : 0, carrying->known.count);
    if (number)
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the number is at most the count. */
        return carrying->known.items[number - 1];
    if (!order) {
        order = must_calloc(1, sizeof *order);
        order->text = order->own_text;
    }
    *ARRAY_PUSH(carrying->known) = order;
    order->saved_as = carrying->known.count;
    order->connection = carry_connection(carrying, order->connection);
    order->connection->references += snapshot->is_loading;
    carry_word(snapshot, &order->key);
    int64_t *times[] = {&order->answered_ns, &order->first_fill_ns, &order->ended_ns};
    snapshot_time(snapshot, &order->first_ns);
    snapshot_time(snapshot, &order->last_ns);
    for (size_t i = 0; i < COUNT_OF(times); i++)
        snapshot_time_or(snapshot, times[i], TIME_NONE);
    double *numbers[] = {&order->quantity,   &order->price,           &order->seen_filled,
                         &order->seen_value, &order->reported_filled, &order->withdrawn};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        carry_word(snapshot, numbers[i]);
    uint32_t *counts[] = {&order->messages, &order->fills, &order->replaces, &order->key_count, &order->touched};
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        SNAPSHOT(snapshot, *counts[i]);
    order->outcome = snapshot_bounded(snapshot, order->outcome, OUTCOMES - 1);
    order->ending = snapshot_bounded(snapshot, order->ending, OUTCOMES - 1);
    order->unseen = snapshot_bounded(snapshot, order->unseen, UNSEEN_FORGOTTEN);
    SNAPSHOT(snapshot, order->was_sent);
    SNAPSHOT(snapshot, order->has_later_request);
    SNAPSHOT(snapshot, order->has_lost_keys);
    carry_names(snapshot, order);
    if (snapshot->is_loading)
        orders_count(carrying->orders, order, 1);
    return order;
}

static void carry_connections(struct carrying *carrying)
{
    struct snapshot *snapshot = carrying->snapshot;
    struct connection_table *connections = &carrying->orders->connections;
    const size_t count = snapshot_count(snapshot, ring_count(&connections->ring), MAX_ORDER_CONNECTIONS);
    for (size_t i = 0; i < count && !snapshot->failed; i++)
        if (snapshot->is_loading)
            connection_table_add(connections, carry_connection(carrying, NULL));
        else
            carry_connection(
                carrying,
                ((struct connection_place *)ring_at(&connections->ring, connections->ring.tail + i))->connection);
}

static void carry_keys(struct carrying *carrying)
{
    struct snapshot *snapshot = carrying->snapshot;
    struct order_keys *keys = &carrying->orders->keys;
    SNAPSHOT(snapshot, keys->added);
    const size_t count = snapshot_count(snapshot, ring_count(&keys->ring), INT32_MAX);
    for (size_t i = 0; i < count && !snapshot->failed; i++) {
        struct order_key key = {0};
        if (!snapshot->is_loading)
            key = *(struct order_key *)ring_at(&keys->ring, keys->ring.tail + i);
        uint64_t hash = key.link.key;
        carry_word(snapshot, &hash);
        SNAPSHOT(snapshot, key.number);
        key.order = carry_order(carrying, key.order);
        carry_word(snapshot, &key.terms.quantity);
        carry_word(snapshot, &key.terms.price);
        SNAPSHOT(snapshot, key.terms.role);
        SNAPSHOT(snapshot, key.terms.is_settled);
        SNAPSHOT(snapshot, key.stands_for);
        if (!snapshot->is_loading)
            continue;
        struct order_key *added = ring_add(&keys->ring, hash);
        key.link = added->link;
        *added = key;
        key.order->references++;
    }
}

/* When loading, it has room for the longest texts. */
static void carry_message(struct carrying *carrying, struct order_message *message)
{
    struct snapshot *snapshot = carrying->snapshot;
    snapshot_time(snapshot, &message->time_ns);
    snapshot_time_or(snapshot, &message->venue_ns, TIME_NONE);
    SNAPSHOT(snapshot, message->seq);
    SNAPSHOT(snapshot, message->content);
    for (size_t i = 0; i < ORDER_NUMBERS; i++)
        carry_word(snapshot, &message->numbers[i]);
    endpoint_carry(&message->client, snapshot);
    endpoint_carry(&message->venue, snapshot);
    message->stream = carry_stream_index(carrying, message->stream);
    message->role = snapshot_bounded(snapshot, message->role, ORDER_ROLES - 1);
    SNAPSHOT(snapshot, message->flags);
    size_t used = 0;
    for (size_t i = 0; i < ORDER_TEXTS; used += message->lengths[i++]) {
        SNAPSHOT(snapshot, message->lengths[i]);
        message->starts[i] = snapshot->is_loading ? used : message->starts[i];
        snapshot_bytes(snapshot, message->texts + message->starts[i], message->lengths[i]);
    }
    message->bytes = order_message_bytes(used);
}

/* Saving takes them all out, in their order, and puts them back. */
static void carry_waiting(struct carrying *carrying)
{
    struct snapshot *snapshot = carrying->snapshot;
    struct waiting *waiting = &carrying->orders->waiting;
    struct buffer list = {0};
    buffer_grow(&list, MOST_ORDER_MESSAGE_BYTES);
    size_t count = 0;
    for (const struct order_message *message; (message = waiting_take(waiting, INT64_MAX)); count++)
        buffer_append(&list, message, message->bytes);
    count = snapshot_count(snapshot, count, INT32_MAX);
    for (size_t i = 0, at = 0; i < count && !snapshot->failed; i++) {
        if (snapshot->is_loading)
            memset(buffer_extend(&list, MOST_ORDER_MESSAGE_BYTES), 0, sizeof(struct order_message));
        struct order_message *message = (struct order_message *)(list.data + at);
        carry_message(carrying, message);
        carrying->last_ns = max_ns(carrying->last_ns, message->time_ns);
        at += message->bytes;
        list.length = snapshot->is_loading ? at : list.length;
    }
    waiting_add(waiting, list.data, snapshot->failed ? 0 : list.length, NULL);
    buffer_free(&list);
}

static void carry_losses(struct carrying *carrying)
{
    struct snapshot *snapshot = carrying->snapshot;
    struct orders *orders = carrying->orders;
    const size_t count = snapshot_count(snapshot, orders->losses.entries.count, INT32_MAX);
    for (size_t i = 0; i < count && !snapshot->failed; i++) {
        int64_t begin_ns = snapshot->is_loading ? 0 : orders->losses.entries.items[i].key;
        struct order_loss loss = {0};
        if (!snapshot->is_loading)
            loss = *(struct order_loss *)orders->losses.entries.items[i].item;
        snapshot_time(snapshot, &begin_ns);
        snapshot_time(snapshot, &loss.end_ns);
        loss.stream = carry_stream_index(carrying, loss.stream);
        if (snapshot->is_loading)
            orders_add_loss(orders, loss.stream, begin_ns, loss.end_ns);
    }
}

void orders_carry(struct orders *orders, struct snapshot *snapshot)
{
    struct snapshot_section around;
    if (!orders->streams.count || !snapshot_begin(snapshot, &around, "orders 1"))
        return;
    struct carrying carrying = {orders, snapshot};
    while (!snapshot->is_loading && carrying.streams.count < orders->streams.count)
        *ARRAY_PUSH(carrying.streams) = 0;
    carry_streams(&carrying);
    if (carrying.streams.count) {
        carry_connections(&carrying);
        carry_keys(&carrying);
        carry_waiting(&carrying);
        carry_losses(&carrying);
    }
    for (size_t i = 0; !snapshot_holds(snapshot, RESUME_NEXT_FILE) && i < carrying.streams.count; i++)
        orders_add_loss(orders, carrying.streams.items[i], carrying.last_ns, carrying.last_ns);
    snapshot_end(snapshot, &around);
    for (size_t i = 0; i < carrying.known.count; i++)
        carrying.known.items[i]->saved_as = 0;
    for (size_t i = 0; i < carrying.connections.count; i++) {
        carrying.connections.items[i]->saved_as = 0;
        order_connection_release(carrying.connections.items[i]);
    }
    free(carrying.streams.items);
    free(carrying.connections.items);
    free(carrying.known.items);
}
