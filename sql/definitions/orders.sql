-- Orders and their histories. An order has a row in order_parts for each second in which it changed. Rows are only
-- added, so taking out an import's leaves each order as it stood before.

CREATE FUNCTION hopstitch_private.side_name(side text) RETURNS text IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN side IN ('1', 'B') THEN 'buy' WHEN side IN ('2', 'S') THEN 'sell'
            WHEN side IN ('5', '6', 'T', 'E') THEN 'sell_short' ELSE side END;

-- Where batches were dropped, and with them any rows of orders.
CREATE VIEW hopstitch_private.dropping AS
SELECT run, end_ns FROM hopstitch_private.gaps WHERE cause IN ('spool_full', 'spool_damaged', 'refused');

-- How each order stood after each of those seconds.
CREATE VIEW hopstitch_private.order_states AS
SELECT time, first_ns AS time_ns, order_key, stream, session, first_id AS order_id,
       coalesce(last_id, first_id) AS last_id, venue_id, parent, symbol, hopstitch_private.side_name(side) AS side,
       price::numeric, quantity::numeric, filled::numeric, average_price::numeric, outcome, reason,
       CASE WHEN was_sent THEN first_ns END AS sent_ns,
       CASE WHEN was_sent THEN answered_ns - first_ns END AS ack_ns,
       CASE WHEN was_sent THEN first_fill_ns - first_ns END AS first_fill_ns,
       last_ns, ended_ns, (version / 8)::integer AS messages, fills, replaces,
       u.unseen IS NULL AS complete, u.unseen,
       ARRAY(SELECT id FROM hopstitch_private.order_parts p, unnest(p.ids) WITH ORDINALITY i(id, place)
             WHERE p.appliance = o.appliance AND p.time = o.time AND p.order_key = o.order_key
               AND p.version <= o.version
             GROUP BY id ORDER BY min(ARRAY[p.version, place])) COLLATE "default" AS ids,
       appliance, version, run, arrival
FROM hopstitch_private.order_parts o,
     LATERAL (SELECT CASE
         -- A crash takes the open orders with it.
         WHEN outcome = 'open' AND run IN (SELECT own.id FROM hopstitch_private.runs own
                                           JOIN hopstitch_private.runs later USING (appliance)
                                           WHERE own.mode = 'live' AND later.crashed
                                             AND later.started_ns >= own.started_ns) THEN 'forgotten'
         WHEN o.unseen <> 'possibly' OR run NOT IN (SELECT run FROM hopstitch_private.dropping)
             THEN o.unseen
         WHEN version / 8 > (SELECT sum(cardinality(string_to_array(history, E'\n')))
                             FROM hopstitch_private.order_parts p
                             WHERE p.appliance = o.appliance AND p.time = o.time AND p.order_key = o.order_key
                               AND p.version <= o.version)
             THEN 'messages'
         WHEN outcome = 'open' AND EXISTS (SELECT FROM hopstitch_private.dropping d
                                           WHERE d.run = o.run AND (d.end_ns < o.last_ns) IS NOT true) THEN 'possibly'
         ELSE o.unseen END AS unseen) u;

-- OFFSET 0 keeps the search for a later row to one probe of one partition, whatever period the query has.
CREATE OR REPLACE VIEW hopstitch.orders AS
SELECT time, time_ns, order_key, stream, session, order_id, last_id, venue_id, parent, symbol, side, price, quantity,
       filled, average_price, outcome, reason, sent_ns, ack_ns, first_fill_ns, last_ns, ended_ns, messages, fills,
       replaces, complete, unseen, ids, appliance
FROM hopstitch_private.order_states o
WHERE NOT EXISTS (SELECT FROM hopstitch_private.order_parts later
                  WHERE later.appliance = o.appliance AND later.time = o.time AND later.order_key = o.order_key
                    AND (later.version, later.run) > (o.version, o.run) OFFSET 0);
COMMENT ON VIEW hopstitch.orders IS 'A row for each order, through its replaces';

-- Two runs that read the same packets have the same messages, which count once.
CREATE OR REPLACE VIEW hopstitch.order_messages AS
SELECT DISTINCT ON (appliance, time, order_key, stream, number)
       time, order_key, (version / 8 - cardinality(lines) + place)::integer AS number,
       first_ns + c[1]::bigint AS time_ns, c[2] AS role, c[2] IN ('new', 'replace', 'cancel') AS from_client,
       c[3] AS type, c[4] AS id, c[5] AS previous_id, c[6] AS execution_id, trim_scale(c[7]::numeric) AS quantity,
       trim_scale(c[8]::numeric) AS price, trim_scale(c[9]::numeric) AS order_quantity,
       trim_scale(c[10]::numeric) AS filled, c[11] AS reason, c[12]::numeric AS seq, c[13] AS connection, stream,
       appliance
FROM hopstitch_private.order_parts, string_to_array(history, E'\n') lines,
     unnest(lines) WITH ORDINALITY l(line, place), string_to_array(line, E'\t', '') c;
COMMENT ON VIEW hopstitch.order_messages IS 'A row for each message of each order';

CREATE OR REPLACE FUNCTION hopstitch.find_orders(id text, max_rows integer DEFAULT NULL, appliance text DEFAULT NULL)
RETURNS SETOF hopstitch.orders STABLE SECURITY DEFINER SET search_path = hopstitch_private, pg_temp SET jit = off
BEGIN ATOMIC
    SELECT o.*
    FROM (SELECT DISTINCT p.first_ns, p.appliance, p.time, p.order_key FROM hopstitch_private.order_parts p
          WHERE (p.ids @> ARRAY[id] OR p.parent = id) AND p.appliance = coalesce(find_orders.appliance, p.appliance)
          ORDER BY p.first_ns DESC, p.order_key LIMIT max_rows) k,
         LATERAL (SELECT * FROM hopstitch.orders f
                  WHERE f.appliance = k.appliance AND f.time = k.time AND f.order_key = k.order_key OFFSET 0) o
    ORDER BY k.first_ns DESC, k.order_key;
END;

CREATE OR REPLACE FUNCTION hopstitch.order_history(order_key bigint, appliance text DEFAULT NULL)
RETURNS SETOF hopstitch.order_messages STABLE SECURITY DEFINER SET search_path = hopstitch_private, pg_temp
SET jit = off
BEGIN ATOMIC
    SELECT m.* FROM hopstitch.order_messages m
    WHERE m.order_key = order_history.order_key AND m.appliance = coalesce(order_history.appliance, m.appliance)
    ORDER BY m.appliance, m.number;
END;
