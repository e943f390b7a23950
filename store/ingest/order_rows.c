#include "store/ingest/order_rows.h"

#include <math.h>

#include "base/text.h"
#include "collector/decode/route_fields.h"
#include "store/ingest/rows.h"

enum { ORDER_COLUMNS = 31, VERSIONS_PER_MESSAGE = 8 };

static void row_wire_text(struct buffer *out, const char *text, size_t length)
{
    if (!length) {
        row_null(out);
        return;
    }
    row_field(out, 0);
    const size_t start = out->length;
    text_append_utf8(out, text, length);
    store_be32(out->data + start - 4, out->length - start);
}

static void row_number(struct buffer *out, double number)
{
    if (isfinite(number))
        row_double(out, number);
    else
        row_null(out);
}

static void row_time(struct buffer *out, int64_t time_ns)
{
    row_bigint_if(out, time_ns != TIME_NONE, time_ns);
}

static bool same_text(const struct order_message *a, enum order_text a_text, const struct order_message *b,
                      enum order_text b_text)
{
    return a->lengths[a_text] == b->lengths[b_text] &&
           memcmp(order_message_text(a, a_text), order_message_text(b, b_text), a->lengths[a_text]) == 0;
}

/* Most repeats are left out. */
static void add_ids(struct buffer *out, const struct orders *orders, const struct order *order)
{
    const size_t start = row_array_begin(out, ELEMENT_TEXT, 0);
    uint32_t count = 0;
    const struct order_message *with_id = NULL, *with_venue_id = NULL;
    for (const struct order_entry *entry = NULL; (entry = orders_next_entry(orders, order, entry));) {
        const struct order_message *message = order_entry_message(entry);
        static const enum order_text texts[] = {ORDER_PREVIOUS_ID, ORDER_ID, ORDER_VENUE_ID};
        for (size_t i = 0; i < COUNT_OF(texts); i++) {
            const enum order_text text = texts[i], like = text == ORDER_VENUE_ID ? text : ORDER_ID;
            const struct order_message *last = text == ORDER_VENUE_ID ? with_venue_id : with_id;
            if (!message->lengths[text] || (last && same_text(last, like, message, text)) ||
                (text == ORDER_VENUE_ID && entry->role >= ORDER_REPLACE_REJECTED))
                continue;
            row_wire_text(out, order_message_text(message, text), message->lengths[text]);
            count++;
        }
        with_id = message->lengths[ORDER_ID] ? message : with_id;
        with_venue_id = message->lengths[ORDER_VENUE_ID] ? message : with_venue_id;
    }
    store_be32(out->data + start + 12, count);
    row_array_end(out, start);
}

static void add_cell(struct buffer *out, const char *text, size_t length)
{
    size_t start = 0;
    for (size_t at = 0; at < length; at++) {
        if (text[at] != '\t' && text[at] != '\n')
            continue;
        text_append_utf8(out, text + start, at - start);
        buffer_printf(out, "\\x%02x", text[at]);
        start = at + 1;
    }
    text_append_utf8(out, text + start, length - start);
    *buffer_extend(out, 1) = '\t';
}

static void add_count_cell(struct buffer *out, bool is_known, uint64_t count)
{
    char digits[DECIMAL_BYTES];
    buffer_append(out, digits, is_known ? text_from_number(digits, count) : 0);
    *buffer_extend(out, 1) = '\t';
}

static void add_number_cell(struct buffer *out, double number)
{
    enum { QUICK_DECIMALS = 4, QUICK_SCALE = 10000 };
    const bool is_small = number >= 0 && number < 1e11;
    if (!isfinite(number) || (is_small && number == floor(number))) {
        add_count_cell(out, is_small, is_small ? (uint64_t)number : 0);
    } else if (is_small && round(number * QUICK_SCALE) / QUICK_SCALE == number) {
        add_count_cell(out, true, (uint64_t)round(number * QUICK_SCALE));
        out->length--;
        buffer_append(out, (char[]){'e', '-', '0' + QUICK_DECIMALS, '\t'}, 4);
    } else {
        buffer_printf(out, "%.15g\t", number);
    }
}

static void add_text_cell(struct buffer *out, const struct order_message *message, enum order_text text)
{
    add_cell(out, order_message_text(message, text), message->lengths[text]);
}

/* As the field `connection` has it. */
static void add_connection_cell(struct buffer *out, const struct order_message *message)
{
    char scratch[ROUTE_TEXT_BYTES];
    const struct value value =
        route_field_read(&(struct message_route){message->client, message->venue}, ROUTE_CONNECTION, scratch);
    buffer_append(out, value.text.bytes, value.text.length);
}

/* A line for each message, as order_messages in sql/definitions/orders.sql reads them. */
static void add_history(struct buffer *out, const struct orders *orders, const struct order *order)
{
    row_field(out, 0);
    const size_t start = out->length;
    size_t connection_at = 0, connection_bytes = 0;
    const struct order_message *last = NULL;
    for (const struct order_entry *entry = NULL; (entry = orders_next_entry(orders, order, entry));) {
        const struct order_message *message = order_entry_message(entry);
        const bool is_trade = entry->role >= ORDER_FILL && entry->role <= ORDER_CORRECTION;
        const double *numbers = message->numbers;
        if (last)
            *buffer_extend(out, 1) = '\n';
        if (message->time_ns < order->first_ns)
            *buffer_extend(out, 1) = '-';
        add_count_cell(out, true, llabs(message->time_ns - order->first_ns));
        add_cell(out, order_role_names[entry->role], strlen(order_role_names[entry->role]));
        add_text_cell(out, message, ORDER_TYPE);
        add_text_cell(out, message, ORDER_ID);
        add_text_cell(out, message, ORDER_PREVIOUS_ID);
        add_text_cell(out, message, ORDER_EXECUTION_ID);
        add_number_cell(out, is_trade                          ? numbers[ORDER_FILL_QUANTITY]
                             : isnan(numbers[ORDER_DECREMENT]) ? numbers[ORDER_QUANTITY]
                                                               : numbers[ORDER_DECREMENT]);
        add_number_cell(out, numbers[is_trade ? ORDER_FILL_PRICE : ORDER_PRICE]);
        add_number_cell(out, entry->quantity);
        add_number_cell(out, entry->filled);
        add_text_cell(out, message, ORDER_REASON);
        add_count_cell(out, message->seq, message->seq);
        if (last && memcmp(&last->client, &message->client, sizeof last->client) == 0 &&
            memcmp(&last->venue, &message->venue, sizeof last->venue) == 0) {
            uint8_t *copy = buffer_extend(out, connection_bytes);
            memcpy(copy, out->data + connection_at, connection_bytes);
        } else {
            connection_at = out->length;
            add_connection_cell(out, message);
            connection_bytes = out->length - connection_at;
        }
        last = message;
    }
    store_be32(out->data + start - 4, out->length - start);
}

void order_rows_add(struct draft *draft, const struct orders *orders, const struct order *order)
{
    const struct record record = {.table = TABLE_ORDERS, .second = stored_second_of(order->first_ns)};
    struct buffer *out = draft_begin_record(draft);
    row_begin(out, ORDER_COLUMNS);
    row_second(out, record.second);
    row_text(out, draft->run.appliance);
    row_bigint(out, (int64_t)order->key);
    row_bigint(out, (int64_t)order->messages * VERSIONS_PER_MESSAGE + order->unseen);
    row_bigint(out, (int64_t)draft->run.id);
    row_bigint(out, (int64_t)draft->number);
    row_bigint(out, order->first_ns);
    row_bigint(out, order->last_ns);
    row_time(out, order->answered_ns);
    row_time(out, order->first_fill_ns);
    row_time(out, order->ended_ns);
    row_number(out, order->quantity);
    row_number(out, order->price);
    row_number(out, order_filled(order));
    row_number(out, order_average_price(order));
    row_integer(out, (int32_t)order->fills);
    row_integer(out, (int32_t)order->replaces);
    row_boolean(out, order->was_sent);
    row_text(out, order_outcome_name(order->outcome));
    row_text(out, order_unseen_name(order_unseen(order)));
    row_text(out, orders_stream_name(orders, order));
    row_wire_text(out, order->connection->name, order->connection->name_length);
    for (size_t name = 0; name < NAMES; name++)
        row_wire_text(out, order_name(order, name), order->lengths[name]);
    add_ids(out, orders, order);
    add_history(out, orders, order);
    draft_end_record(draft, record);
}
