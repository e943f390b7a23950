#include <stdio.h>
#include <xxhash.h>

#include "analyze/orders/orders_state.h"
#include "base/clock.h"
#include "correlate/feeds/findings.h"

/* Past these, the listener is told early, and messages do not wait. */
enum { MOST_LOG_BYTES = 16 << 20, MOST_WAITING = 1 << 22 };

uint16_t orders_find_stream(struct orders *orders, const char *name)
{
    for (size_t i = 0; i < orders->streams.count; i++)
        if (strcmp(orders->streams.items[i]->name, name) == 0)
            return i;
    struct order_stream *stream = *ARRAY_PUSH(orders->streams) = must_calloc(1, sizeof *stream);
    snprintf(stream->name, sizeof stream->name, "%s", name);
    stream->seed = XXH3_64bits(name, strlen(name));
    stream->lost_until_ns = TIME_NONE;
    return orders->streams.count - 1;
}

static struct order_stream *stream_of(const struct orders *orders, const struct order *order)
{
    return orders->streams.items[order->connection->stream];
}

const char *orders_stream_name(const struct orders *orders, const struct order *order)
{
    return stream_of(orders, order)->name;
}

const struct order_counters *orders_counters(const struct orders *orders, size_t stream)
{
    const uint16_t own = orders->of_config[stream];
    return own == NO_ORDER_STREAM ? NULL : &orders->streams.items[own]->counters;
}

void orders_add_loss(struct orders *orders, uint16_t stream, int64_t begin_ns, int64_t end_ns)
{
    struct order_loss *loss = must_calloc(1, sizeof *loss);
    *loss = (struct order_loss){end_ns, stream};
    heap_push(&orders->losses, (struct heap_entry){begin_ns, 0, loss});
}

void orders_follow(struct orders *orders, const struct stream_list *streams)
{
    for (size_t i = 0; i < MAX_STREAMS; i++)
        orders->of_config[i] = i < streams->count && streams->items[i].has_orders
                                   ? orders_find_stream(orders, streams->items[i].name)
                                   : NO_ORDER_STREAM;
    for (size_t own = 0; own < orders->streams.count; own++) {
        size_t index = 0;
        while (index < streams->count && orders->of_config[index] != own)
            index++;
        if (index == streams->count) /* nobody watches its open orders any more */
            orders_add_loss(orders, own, 0, 0);
    }
}

struct orders *orders_create(const struct stream_list *streams, struct order_limits limits,
                             struct order_listener listener)
{
    struct orders *orders = must_calloc(1, sizeof *orders);
    orders->listener = listener;
    connection_table_init(&orders->connections);
    order_keys_init(&orders->keys, limits);
    orders_follow(orders, streams);
    return orders;
}

void orders_free(struct orders *orders)
{
    if (!orders)
        return;
    for (size_t i = 0; i < orders->changed.count; i++)
        order_release(orders->changed.items[i]);
    order_keys_free(&orders->keys);
    connection_table_free(&orders->connections);
    waiting_free(&orders->waiting);
    for (size_t i = 0; i < orders->losses.entries.count; i++)
        free(orders->losses.entries.items[i].item);
    for (size_t i = 0; i < orders->streams.count; i++)
        free(orders->streams.items[i]);
    free(orders->losses.entries.items);
    free(orders->streams.items);
    free(orders->changed.items);
    free(orders->doubted.items);
    buffer_free(&orders->log);
    free(orders);
}

void orders_count(struct orders *orders, struct order *order, int sign)
{
    struct order_stream *stream = stream_of(orders, order);
    ((uint64_t *)&stream->counters)[order->outcome] += sign;
    stream->counters.incomplete += order_unseen(order) ? sign : 0;
    order_keys_count(&orders->keys, order, sign);
    if (order->sure_link) {
        if ((*order->sure_link = order->next_sure))
            order->next_sure->sure_link = order->sure_link;
        order->sure_link = NULL;
    } else if (sign > 0 && order->outcome == OUTCOME_OPEN && !order->unseen) {
        if ((order->next_sure = stream->sure))
            stream->sure->sure_link = &order->next_sure;
        order->sure_link = &stream->sure;
        stream->sure = order;
    }
}

/* Telling the listener */

static void note_change(struct orders *orders, struct order *order)
{
    if (!orders->listener.changed || order->is_changed)
        return;
    order->is_changed = true;
    order->references++;
    *ARRAY_PUSH(orders->changed) = order;
}

static struct order_entry *entry_at(const struct orders *orders, uint32_t place)
{
    return place ? (struct order_entry *)(orders->log.data + place - 1) : NULL;
}

static void log_message(struct orders *orders, struct order *order, const struct order_message *message,
                        enum order_role role)
{
    const uint32_t place = orders->log.length + 1;
    struct order_entry *entry = (struct order_entry *)buffer_extend(&orders->log, sizeof *entry + message->bytes);
    *entry = (struct order_entry){0, role, order->quantity, order_filled(order)};
    memcpy(entry->message, message, message->bytes);
    *(order->last_entry ? &entry_at(orders, order->last_entry)->next : &order->first_entry) = place;
    order->last_entry = place;
    note_change(orders, order);
}

const struct order_entry *orders_next_entry(const struct orders *orders, const struct order *order,
                                            const struct order_entry *entry)
{
    return entry_at(orders, entry ? entry->next : order->first_entry);
}

static int compare_ages(const void *a, const void *b)
{
    const int64_t a_ns = (*(struct order *const *)a)->first_ns, b_ns = (*(struct order *const *)b)->first_ns;
    return (a_ns > b_ns) - (a_ns < b_ns);
}

void orders_flush(struct orders *orders)
{
    if (!orders->changed.count)
        return;
    qsort((void *)orders->changed.items, orders->changed.count, sizeof(void *), compare_ages);
    orders->listener.changed(orders->listener.context, orders, orders->changed.items, orders->changed.count);
    for (size_t i = 0; i < orders->changed.count; i++) {
        struct order *order = orders->changed.items[i];
        order->is_changed = false;
        order->first_entry = order->last_entry = 0;
        order_release(order);
    }
    orders->changed.count = orders->log.length = 0;
}

/* Taking messages */

static void set_unseen(struct orders *orders, struct order *order, enum order_unseen unseen)
{
    orders_count(orders, order, -1);
    order->unseen = unseen;
    orders_count(orders, order, 1);
    note_change(orders, order);
}

static void take_losses(struct orders *orders, int64_t until_ns)
{
    while (UNLIKELY(heap_least_key(&orders->losses) < until_ns)) {
        struct order_loss *loss = heap_pop(&orders->losses).item;
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the heap gives each once. */
        struct order_stream *stream = orders->streams.items[loss->stream];
        stream->lost_until_ns = max_ns(stream->lost_until_ns, loss->end_ns);
        while (stream->sure)
            set_unseen(orders, stream->sure, UNSEEN_POSSIBLY);
        free(loss);
    }
}

static struct order *begin_order(const struct order_match *match)
{
    const struct order_message *message = match->message;
    struct order *order = must_realloc(NULL, 1, sizeof *order);
    order_init(order, message);
    const uint64_t identity[] = {match->id_key, match->connection->key, message->time_ns, message->seq,
                                 message->content};
    /* Positive, and always so large that JSON has it as a string. */
    order->key = XXH3_64bits(identity, sizeof identity) >> 2 | UINT64_C(1) << 62;
    return order;
}

static void take_message(struct orders *orders, const struct order_message *message)
{
    struct order_stream *stream = orders->streams.items[message->stream];
    struct order_connection *connection = connection_table_find(&orders->connections, message, stream->seed);
    if (message->role == ORDER_LOGIN)
        return;
    connection->venue_ns = max_ns(connection->venue_ns, message->venue_ns);
    struct order_match match = {message, connection, &orders->doubted};
    const enum match_kind kind = match_find(&match, &orders->keys, &orders->connections);
    while (UNLIKELY(orders->doubted.count)) {
        struct order *doubted = orders->doubted.items[--orders->doubted.count];
        if (!match.order && !doubted->unseen)
            set_unseen(orders, doubted, UNSEEN_POSSIBLY);
    }
    if (UNLIKELY(kind > MATCH_FIRST)) {
        ++*(kind == MATCH_RESEND ? &stream->counters.resends : &stream->counters.unmatched);
        return;
    }
    if (kind == MATCH_FIRST)
        match.order = begin_order(&match);
    else
        orders_count(orders, match.order, -1);
    struct order *order = match.order;
    if (order->connection != connection) {
        connection->references++;
        order_connection_release(order->connection);
        order->connection = connection;
    }
    if (UNLIKELY(message->time_ns <= stream->lost_until_ns) && !order->unseen)
        order->unseen = UNSEEN_POSSIBLY;
    const enum order_role role = order_apply(order, message, match_add_keys(&match, &orders->keys));
    orders_count(orders, order, 1);
    stream->counters.messages++;
    if (orders->listener.changed)
        log_message(orders, order, message, role);
    for (struct order *oldest; UNLIKELY(oldest = order_keys_trim(&orders->keys));) {
        stream_of(orders, oldest)->counters.forgotten++;
        set_unseen(orders, oldest, UNSEEN_FORGOTTEN);
    }
    if (UNLIKELY(orders->log.length > MOST_LOG_BYTES))
        orders_flush(orders);
}

static void add_losses(struct orders *orders, const struct loss *loss)
{
    const bool is_of_all = loss->stream == EVERY_STREAM;
    for (size_t i = 0; i < orders->streams.count; i++)
        if (is_of_all || orders->of_config[loss->stream] == i)
            orders_add_loss(orders, i, loss->begin_ns, loss->end_ns);
}

void orders_take(struct orders *orders, const struct order_round *round)
{
    for (size_t i = 0; i < round->list_count; i++)
        waiting_add(&orders->waiting, round->lists[i]->data, round->lists[i]->length, orders->of_config);
    for (size_t i = 0; i < round->loss_count; i++)
        add_losses(orders, &round->losses[i]);
    const int64_t before_ns = waiting_count(&orders->waiting) > MOST_WAITING ? INT64_MAX : round->settled_ns;
    for (const struct order_message *message; (message = waiting_take(&orders->waiting, before_ns));) {
        take_losses(orders, message->time_ns);
        take_message(orders, message);
    }
    take_losses(orders, before_ns);
    if (round->ends_clock)
        for (size_t i = 0; i < orders->streams.count; i++)
            orders->streams.items[i]->lost_until_ns = TIME_NONE;
}
