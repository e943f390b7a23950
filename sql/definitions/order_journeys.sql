-- Ties between journeys and orders, and what latency costs. A step and an order's message are the same event if they
-- have the same stream and time. One segment can carry several orders, so the step's ID decides between them.

-- How well a step's ID names an order: 4 for one of its IDs, 2 for its symbol, 1 for an end of its session.
CREATE FUNCTION hopstitch_private.likeness(parts text[], ids text[], symbol text, session text) RETURNS integer
IMMUTABLE PARALLEL SAFE
RETURN 4 * (ids && parts)::integer + 2 * coalesce(symbol = ANY (parts), false)::integer
       + (string_to_array(session, '>') && parts)::integer;

-- An ID may hold a | of its own, so the whole counts as a part.
CREATE FUNCTION hopstitch_private.id_parts(id text) RETURNS text[] IMMUTABLE PARALLEL SAFE
RETURN coalesce(string_to_array(id, '|') || id, '{}');

-- A step whose ID names no order may still be a sending. One whose ID names another order is not.
CREATE FUNCTION hopstitch_private.names_an_order(parts text[], owner text, instant bigint) RETURNS boolean STABLE
RETURN EXISTS (SELECT FROM hopstitch_private.order_parts
               WHERE ids && parts COLLATE "C" AND appliance = owner AND instant BETWEEN first_ns AND last_ns);

CREATE OR REPLACE FUNCTION hopstitch.journey_orders(path text, ids text[], times_ns bigint[],
                                                    appliance text DEFAULT NULL)
RETURNS SETOF hopstitch.orders STABLE SECURITY DEFINER LANGUAGE plpgsql
SET search_path = hopstitch_private, pg_temp SET jit = off AS $$
BEGIN
    RETURN QUERY
    WITH steps AS MATERIALIZED (
        SELECT DISTINCT p.appliance AS owner, string_to_array(s.streams, ' ') AS streams, s.instant,
               id_parts(s.id) AS parts
        FROM paths p, unnest(p.streams, journey_orders.ids, times_ns) s(streams, id, instant)
        WHERE p.name = path AND p.appliance = coalesce(journey_orders.appliance, p.appliance) AND s.instant IS NOT NULL
    ), ranked AS (
        SELECT s.*, c.*, max(c.score) OVER step AS best,
               min(c.order_key) OVER step = max(c.order_key) OVER step AS alone
        FROM steps s,
             LATERAL (SELECT o.time, o.order_key, likeness(s.parts, o.ids, o.symbol, o.session) AS score
                      FROM (SELECT * FROM order_parts f WHERE f.time = second_of(s.instant) AND f.first_ns = s.instant
                            UNION ALL
                            SELECT * FROM order_parts f WHERE f.ids && s.parts COLLATE "C") o
                      WHERE o.appliance = s.owner AND o.stream = ANY (s.streams)
                        AND strpos(E'\n' || o.history, E'\n' || (s.instant - o.first_ns) || E'\t') > 0 OFFSET 0) c
        WINDOW step AS (PARTITION BY s.owner, s.instant, s.parts)
    )
    SELECT o.*
    FROM (SELECT DISTINCT r.owner, r.time, r.order_key FROM ranked r
          WHERE score = best AND (score >= 2 OR alone AND NOT names_an_order(parts, owner, instant))) k,
         LATERAL (SELECT * FROM hopstitch.orders f
                  WHERE f.appliance = k.owner AND f.time = k.time AND f.order_key = k.order_key OFFSET 0) o
    ORDER BY o.time_ns, o.order_key;
END $$;

-- `timeout_ns` is how long before one of the order's messages its journey may have started.
CREATE OR REPLACE FUNCTION hopstitch.order_journeys(order_key bigint, timeout_ns bigint DEFAULT NULL,
                                                    appliance text DEFAULT NULL)
RETURNS SETOF hopstitch.journeys STABLE SECURITY DEFINER LANGUAGE plpgsql
SET search_path = hopstitch_private, pg_temp SET jit = off AS $$
DECLARE
    picks pick[];
BEGIN
    picks := ARRAY(
        SELECT DISTINCT (c.start_ns, c.time, c.path_id, c.part, c.n)::pick
        FROM (SELECT DISTINCT h.appliance, h.stream, h.time_ns
              FROM hopstitch.order_history(order_key, order_journeys.appliance) h) m
        JOIN paths p ON p.appliance = m.appliance,
        unnest(p.streams) WITH ORDINALITY s(streams, step),
        LATERAL (SELECT k.time, k.path_id, k.part, n, t.start_ns
                 FROM chunks k,
                      LATERAL (SELECT k.starts || ''::bytea AS starts, k.offsets || ''::bytea AS offsets OFFSET 0) a,
                      generate_series(0, k.count - 1) n,
                      LATERAL (SELECT k.first_ns - k.first_ns % 1000000000 + entry(a.starts, n) AS start_ns) t
                 WHERE k.appliance = p.appliance AND k.path_id = p.id AND k.width >= s.step
                   AND k.time BETWEEN second_of(m.time_ns - coalesce(timeout_ns, 60000000000))
                                  AND second_of(m.time_ns) + interval '1 s'
                   AND m.time_ns BETWEEN k.first_ns + (SELECT sum(least(l, 0)) FROM unnest(k.lowest) l)
                                     AND k.last_ns + (SELECT sum(greatest(h, 0)) FROM unnest(k.highest) h)
                   AND t.start_ns + packed_offset(a.offsets, k.width, n, s.step::integer) = m.time_ns OFFSET 0) c
        WHERE m.stream = ANY (string_to_array(s.streams, ' ')) ORDER BY 1);
    RETURN QUERY
    SELECT * FROM picked(picks) j
    WHERE order_journeys.order_key IN (SELECT o.order_key
                                       FROM hopstitch.journey_orders(j.path, j.ids, j.times_ns, j.appliance) o);
END $$;

-- A row of latency_cost().
CREATE TYPE hopstitch_private.cost_band AS (
    from_ns bigint, to_ns bigint, orders bigint, open bigint, unseen bigint, counted bigint, rejected bigint,
    quantity numeric, filled numeric, fill_ratio double precision, reject_rate double precision, unmatched bigint,
    error_ns bigint, coarse boolean, inferred boolean
);

-- Ratios from some of the journeys would pass for those of all. `keep: notable` stores every complete one.
CREATE FUNCTION hopstitch_private.check_all_stored(path text, since timestamptz, until timestamptz, owner text)
RETURNS void STABLE LANGUAGE plpgsql AS $$
DECLARE
    gap record;
BEGIN
    FOR gap IN SELECT * FROM hopstitch.search_gaps(NULL, path, hopstitch.to_ns(since), hopstitch.to_ns(until), owner)
               WHERE cause IN ('keep', 'retention')
    LOOP
        CONTINUE WHEN (SELECT coalesce(sum(c.count), 0)
                       FROM hopstitch.count_journeys(path, since, until, appliance => gap.of_appliance) c
                       WHERE c.status = 'complete')
                   <= (SELECT coalesce(sum(c.count), 0) FROM chunks c JOIN paths p ON p.id = c.path_id
                       WHERE p.name = path AND c.appliance = gap.of_appliance AND c.width = cardinality(p.steps)
                         AND c.time >= since AND c.time < until);
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('this needs every journey of %s that reached an order, and %s', path,
                             CASE gap.cause WHEN 'keep' THEN 'its `keep` stored only some in this period'
                             ELSE format('those before %s have passed their retention',
                                         hopstitch.to_time(gap.to_ns)) END);
    END LOOP;
END $$;

-- Leaves the ratios to latency_cost().
CREATE FUNCTION hopstitch_private.sum_costs(path text, hop text, since timestamptz, until timestamptz,
                                            wanted jsonb, edges_ns bigint[], owner text)
RETURNS SETOF hopstitch_private.cost_band STABLE LANGUAGE plpgsql SET plan_cache_mode = force_custom_plan AS $$
DECLARE
    longest_ns bigint;
BEGIN
    PERFORM check_names(path, hop, wanted, NULL);
    since := date_trunc('second', coalesce(since, 'epoch'));
    until := date_trunc('second', coalesce(until, '2262-01-01') + interval '0.999999 s');
    PERFORM check_all_stored(path, since, until, owner);
    SELECT max(c.highest[c.width]) INTO longest_ns FROM chunks c JOIN paths p ON p.id = c.path_id
    WHERE p.name = path AND c.width = cardinality(p.steps) AND c.time >= since AND c.time < until;
    RETURN QUERY
    WITH ends AS MATERIALIZED (
        SELECT row_number() OVER () AS journey, u.appliance, string_to_array(p.streams[width], ' ') AS streams,
               u.time_ns + step_offset(offsets, width, n, width) AS instant,
               id_parts(id_text(u.ids[n * id_width + p.id_at_step[width]], id_texts)) AS parts, l.latency_ns,
               nullif(errors[variant * width + h.number], -1) AS error_ns,
               u.coarse[variant * width + h.number] AS coarse,
               h.total AND p.inferred_hops <> '{}' OR h.name = ANY (p.inferred_hops) AS inferred
        FROM hops_named(path, hop, owner) h JOIN paths p ON p.id = h.path_id
        CROSS JOIN LATERAL (SELECT * FROM unpacked a
                            WHERE a.appliance = p.appliance AND a.path_id = p.id AND a.width = cardinality(p.steps)
                              AND a.time >= since AND a.time < until OFFSET 0) u
        LEFT JOIN groups g ON g.id = u.group_id,
        LATERAL (SELECT step_offset(offsets, width, n, least(h.number + 1, width))
                        - step_offset(offsets, width, n, CASE WHEN h.total THEN 1 ELSE h.number END) AS latency_ns) l
        WHERE l.latency_ns IS NOT NULL
          AND (wanted IS NULL OR coalesce(dimensions_at(p.dimensions, value_texts, value_places, u.count, n),
                                          g.dimensions, '{}') @> wanted)
    ), sent AS (
        SELECT o.appliance, o.order_key, o.stream, o.sent_ns, o.order_id, o.symbol, o.session, o.outcome, o.complete,
               o.quantity, o.filled
        FROM hopstitch.orders o
        WHERE o.time >= since - interval '1 s' AND o.time <= until + greatest(longest_ns, 0) * interval '1 ms' / 1e6
          AND o.appliance = coalesce(owner, o.appliance) AND longest_ns IS NOT NULL
    ), pairs AS MATERIALIZED (
        -- The planner cannot guess how many rows either side has, and never runs a full join as a nested loop.
        SELECT e.*, o.order_key, o.outcome, o.complete, o.quantity, o.filled,
               likeness(e.parts, ARRAY[o.order_id], o.symbol, o.session) AS score
        FROM ends e FULL JOIN sent o ON o.appliance = e.appliance AND o.sent_ns = e.instant
                                        AND o.stream = ANY (e.streams)
    ), judged AS (
        SELECT *, CASE WHEN order_key IS NULL OR score < max(score) OVER own THEN false WHEN score >= 2 THEN true
                       ELSE count(*) OVER own = 1 AND NOT names_an_order(parts, appliance, instant) END AS tied
        FROM pairs WHERE journey IS NOT NULL WINDOW own AS (PARTITION BY journey)
    ), samples AS (
        -- An order that several journeys led to counts once, with the quickest.
        (SELECT DISTINCT ON (order_key, appliance) latency_ns, error_ns, coarse, inferred, outcome, complete,
                complete AND outcome <> 'open' AS counts, quantity, filled
         FROM judged WHERE tied ORDER BY order_key, appliance, score DESC, latency_ns)
        UNION ALL
        SELECT min(latency_ns), min(error_ns), every(coarse), every(inferred), NULL, NULL, NULL, NULL, NULL
        FROM judged GROUP BY journey HAVING NOT bool_or(tied)
    )
    SELECT edges_ns[band], edges_ns[band + 1], count(outcome), count(*) FILTER (WHERE complete AND NOT counts),
           count(*) FILTER (WHERE NOT complete), count(*) FILTER (WHERE counts),
           count(*) FILTER (WHERE counts AND outcome = 'rejected'), sum(quantity) FILTER (WHERE counts),
           sum(filled) FILTER (WHERE counts AND quantity IS NOT NULL), NULL::float8, NULL::float8,
           count(*) - count(outcome), CASE WHEN every(error_ns IS NOT NULL) THEN max(error_ns) END, bool_or(coarse),
           bool_or(inferred)
    FROM samples, width_bucket(latency_ns, edges_ns) band GROUP BY band;
END $$;

-- The usual bands are the same for every period and shard, so they compare and add up.
CREATE FUNCTION hopstitch_private.band_edges(given bigint[]) RETURNS bigint[] IMMUTABLE
RETURN CASE WHEN given IS NULL
            THEN 0::bigint || ARRAY(SELECT (step * 10 ^ power)::bigint FROM generate_series(0, 11) power,
                                           unnest('{10, 15, 20, 30, 50, 70}'::integer[]) step ORDER BY 1)
            ELSE ARRAY(SELECT DISTINCT edge FROM unnest(given) edge WHERE edge IS NOT NULL ORDER BY 1) END;

CREATE OR REPLACE FUNCTION hopstitch.latency_cost(path text, hop text DEFAULT NULL, since timestamptz DEFAULT NULL,
                                                  until timestamptz DEFAULT NULL, dimensions jsonb DEFAULT NULL,
                                                  edges_ns bigint[] DEFAULT NULL, appliance text DEFAULT NULL)
RETURNS TABLE (from_ns bigint, to_ns bigint, orders bigint, open bigint, unseen bigint, counted bigint, rejected bigint,
               quantity numeric, filled numeric, fill_ratio double precision, reject_rate double precision,
               unmatched bigint, error_ns bigint, coarse boolean, inferred boolean)
STABLE SECURITY DEFINER SET search_path = hopstitch_private, pg_temp SET jit = off SET work_mem = '64MB'
BEGIN ATOMIC
    SELECT b.from_ns, b.to_ns, sum(b.orders)::bigint, sum(b.open)::bigint, sum(b.unseen)::bigint,
           sum(b.counted)::bigint, sum(b.rejected)::bigint, coalesce(sum(b.quantity), 0), coalesce(sum(b.filled), 0),
           (coalesce(sum(b.filled), 0) / nullif(sum(b.quantity), 0))::float8,
           (sum(b.rejected) / nullif(sum(b.counted), 0))::float8, sum(b.unmatched)::bigint,
           CASE WHEN every(b.error_ns IS NOT NULL) THEN max(b.error_ns) END, bool_or(b.coarse), bool_or(b.inferred)
    FROM hopstitch_private.sum_costs(path, coalesce(hop, 'total'), since, until, dimensions,
                                     hopstitch_private.band_edges(edges_ns), appliance) b
    GROUP BY b.from_ns, b.to_ns ORDER BY b.from_ns NULLS FIRST;
END;
