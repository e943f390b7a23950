/* Statements that give orders as JSON. $1 is the appliance, or null for all. */
#pragma once

#define ORDER_COLUMNS                                                                                           \
    "order_key || '~' || appliance AS key, appliance, time_ns::text AS time, stream, session, order_id AS id, " \
    "last_id, venue_id, parent, symbol, side, price::text, quantity::text, filled::text, average_price::text, " \
    "outcome, reason, sent_ns::text AS sent, ack_ns, first_fill_ns, ended_ns::text AS ended, messages, fills, " \
    "replaces, unseen"

/* The total and one page of `rows`, which may use $2. ORDER_LIST_PARAMETERS names the others. */
#define SELECT_ORDER_LIST(rows)                                                                                  \
    "WITH found AS MATERIALIZED (SELECT order_key, appliance, time_ns, stream, session, order_id, last_id, "     \
    "venue_id, parent, symbol, side, price, quantity, filled, average_price, outcome, reason, sent_ns, ack_ns, " \
    "first_fill_ns, ended_ns, messages, fills, replaces, unseen, CASE $10::text WHEN 'ack' THEN ack_ns "         \
    "WHEN 'first_fill' THEN first_fill_ns WHEN 'quantity' THEN quantity WHEN 'filled' THEN filled "              \
    "WHEN 'time' THEN time_ns END AS figure, CASE WHEN $10 = 'symbol' THEN symbol END AS name FROM " rows " "    \
    "AND time > to_time($3::bigint) - interval '1 s' AND time <= to_time($4::bigint) AND time_ns >= $3 "         \
    "AND time_ns < $4 AND ($5::text IS NULL OR outcome = $5) AND ($6::text IS NULL OR stream = $6) "             \
    "AND ($7::text IS NULL OR session = $7) AND ($8::text IS NULL OR symbol = $8) AND ($9::text IS NULL OR "     \
    "strpos(lower(concat_ws(' ', order_id, last_id, venue_id, parent, symbol, session)), lower($9)) > 0)) "      \
    "SELECT json_build_object('total', (SELECT count(*) FROM found), 'orders', ARRAY(SELECT to_json(o) FROM "    \
    "(SELECT " ORDER_COLUMNS " FROM (SELECT * FROM found ORDER BY "                                              \
    "figure * CASE WHEN $11::boolean THEN -1 ELSE 1 END, CASE WHEN $11 THEN name END DESC NULLS LAST, name, "    \
    "time_ns DESC, order_key, appliance OFFSET $12::bigint LIMIT $13::bigint) page) o))"

#define ORDERS_OF_PERIOD SELECT_ORDER_LIST("orders WHERE $2::text IS NULL AND ($1::text IS NULL OR appliance = $1)")
#define ORDERS_WITH_ID SELECT_ORDER_LIST("find_orders($2, NULL, $1) WHERE true")

enum {
    ORDER_LIST_ID,
    ORDER_LIST_FROM,
    ORDER_LIST_TO,
    ORDER_LIST_OUTCOME,
    ORDER_LIST_STREAM,
    ORDER_LIST_SESSION,
    ORDER_LIST_SYMBOL,
    ORDER_LIST_SEARCH,
    ORDER_LIST_SORT,
    ORDER_LIST_DESCENDING,
    ORDER_LIST_OFFSET,
    ORDER_LIST_LIMIT,
    ORDER_LIST_PARAMETERS
};

/* When the database lacks what was captured, between the instants $2 and $3. */
#define STORAGE_GAPS                                                                                   \
    "SELECT json_build_object('cause', cause, 'from', from_ns::text, 'to', to_ns::text, 'appliance', " \
    "of_appliance) FROM search_gaps(since_ns => $2, until_ns => $3, appliance => $1) WHERE cause IN "  \
    "('retention', 'dropped')"

/* The order $2 of the appliance $3, with up to $4 messages. */
#define ONE_ORDER                                                                                                   \
    "SELECT json_build_object('order', (SELECT to_json(o) FROM (SELECT " ORDER_COLUMNS ") o), 'ids', ids, "         \
    "'messages', ARRAY(SELECT to_json(m) FROM (SELECT number, time_ns::text AS time, role, from_client, type, id, " \
    "previous_id, execution_id, quantity::text, price::text, order_quantity::text, filled::text, reason, "          \
    "seq::text, connection FROM order_history($2, $3) ORDER BY number LIMIT $4) m)) FROM orders "                   \
    "WHERE order_key = $2::bigint AND appliance = $3::text AND ($1::text IS NULL OR appliance = $1)"

/* Rows of the view `journeys`: those of the order $2 of the appliance $3, where no timeout is above $4. */
#define JOURNEYS_OF_ORDER "order_journeys($2, $4, coalesce($1, $3))"

/* Those of a journey of the path $2, whose steps as the API gives them are $3. */
#define ORDERS_OF_JOURNEY                                                       \
    "SELECT to_json(o) FROM (SELECT " ORDER_COLUMNS " FROM journey_orders($2, " \
    "ARRAY(SELECT s ->> 'id' FROM json_array_elements($3::json) s), "           \
    "ARRAY(SELECT (s ->> 'time')::bigint FROM json_array_elements($3::json) s), $1)) o"

/* Of the path $2 and its hop $3, between the instants $4 and $5, for the dimensions $6. */
#define LATENCY_COST "SELECT to_json(b) FROM latency_cost($2, $3, to_time($4), to_time($5), $6::jsonb, NULL, $1) b"
