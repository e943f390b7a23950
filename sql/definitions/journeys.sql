-- Journeys and hops, unpacked from their chunks.

CREATE OR REPLACE FUNCTION hopstitch.to_time(ns bigint) RETURNS timestamptz IMMUTABLE STRICT PARALLEL SAFE
RETURN timezone('UTC', timestamp 'epoch' + ns / 1000000000 * interval '1 second'
                       + ns % 1000000000 / 1000 * interval '1 microsecond');

CREATE OR REPLACE FUNCTION hopstitch.to_ns("time" timestamptz) RETURNS bigint IMMUTABLE STRICT PARALLEL SAFE
RETURN (extract(epoch FROM timezone('UTC', "time")) * 1000000000)::bigint;

CREATE FUNCTION hopstitch_private.second_of(ns bigint) RETURNS timestamptz IMMUTABLE PARALLEL SAFE
RETURN to_timestamp(ns / 1000000000);

CREATE FUNCTION hopstitch_private.status_name(status integer) RETURNS text IMMUTABLE PARALLEL SAFE
RETURN ('{complete,partial,filtered,lost}'::text[])[status + 1];

CREATE FUNCTION hopstitch_private.reason_name(reason integer) RETURNS text IMMUTABLE PARALLEL SAFE
RETURN ('{tap_ring_full,tap_datagram_lost,feed_gap,mirror_loss,own_drop,no_reply,capture_ended,clock_fault}'
        ::text[])[reason];

-- An ID is a number from 0 up, -1 if absent, or else the negated 1024 * position + length of its text.
CREATE FUNCTION hopstitch_private.id_text(id bigint, texts bytea) RETURNS text STABLE PARALLEL SAFE
RETURN CASE WHEN id >= 0 THEN id::text
            WHEN id < -1 THEN convert_from(substr(texts, (-id >> 10)::integer, (-id & 1023)::integer), 'UTF8') END;

-- Of all but the last three bytes. IDs that count up share a key, which keeps the index tiny.
CREATE FUNCTION hopstitch_private.id_key(id text) RETURNS integer STABLE PARALLEL SAFE
RETURN hopstitch_private.text_key(substr(convert_to(id, 'UTF8'), 1, greatest(octet_length(id) - 3, 0)));

-- Nanoseconds from the start of journey `n` (from 0) to `step` (from 1), or null if that was not seen.
CREATE FUNCTION hopstitch_private.step_offset(offsets bigint[], width integer, n integer, step integer) RETURNS bigint
IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN step = 1 THEN 0
            WHEN step <= width THEN nullif(offsets[n * (width - 1) + step - 1], (-9223372036854775808)::bigint) END;

-- The same, from a plain copy that is still packed.
CREATE FUNCTION hopstitch_private.packed_offset(offsets bytea, width integer, n integer, step integer) RETURNS bigint
IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN step = 1 THEN 0
            WHEN step <= width THEN nullif(hopstitch_private.entry(offsets, n * (width - 1) + step - 2),
                                           (-9223372036854775808)::bigint) END;

-- From 0. A chunk has `numbers`, or from before schema 11 `variants`, or with a single variant neither.
CREATE FUNCTION hopstitch_private.variant_of(numbers bytea, variants smallint[], n integer) RETURNS integer
IMMUTABLE PARALLEL SAFE
RETURN coalesce(get_byte(numbers, n), variants[n + 1], 0);

-- A subscript would decompress its whole array each time, so this makes one plain copy for each chunk. The planner
-- leaves out the copies that a query does not use.
CREATE VIEW hopstitch_private.opened AS
SELECT c.appliance, c.time, c.path_id, c.part, c.first_ns, c.last_ns, c.width, c.id_width, c.id_keys, c.capture,
       a.*
FROM hopstitch_private.chunks c,
     LATERAL (SELECT c.first_ns - c.first_ns % 1000000000 AS second_ns, c.count,
                     hopstitch_private.unpack(c.starts) AS starts, hopstitch_private.unpack(c.offsets) AS offsets,
                     hopstitch_private.unpack(c.ids) AS ids, c.id_texts || ''::bytea AS id_texts,
                     c.variants[:] AS variants, c.groups[:] AS groups, c.statuses[:] AS statuses,
                     c.reasons[:] AS reasons, c.first_own_steps[:] AS first_own_steps, c.origins[:] AS origins,
                     c.errors[:] AS errors, c.coarse[:] AS coarse, c.corrections[:] AS corrections,
                     c.variant_numbers || ''::bytea AS variant_numbers, c.value_texts || ''::bytea AS value_texts,
                     hopstitch_private.unpack(c.value_places) AS value_places,
                     c.field_texts || ''::bytea AS field_texts,
                     hopstitch_private.unpack(c.field_places) AS field_places
              OFFSET 0) a;

-- A row for each journey, with its chunk's arrays.
CREATE VIEW hopstitch_private.unpacked AS
SELECT o.*, n, second_ns + starts[n + 1] AS time_ns,
       hopstitch_private.variant_of(variant_numbers, variants, n) AS variant, groups[n + 1] AS group_id
FROM hopstitch_private.opened o, generate_series(0, o.count - 1) n;

CREATE VIEW hopstitch_private.journeys AS
SELECT u.time, u.time_ns, p.name AS path,
       hopstitch_private.id_text(u.ids[n * id_width + 1], id_texts) AS message_id,
       hopstitch_private.status_name(statuses[variant + 1]) AS status,
       hopstitch_private.reason_name(reasons[variant + 1]) AS reason,
       hopstitch_private.step_offset(offsets, width, n, cardinality(p.steps)) AS total_ns,
       nullif(errors[(variant + 1) * width], -1) AS error_ns,
       u.coarse[(variant + 1) * width] AS coarse,
       coalesce(hopstitch_private.dimensions_at(p.dimensions, value_texts, value_places, count, n), g.dimensions, '{}')
           AS dimensions,
       first_own_steps[variant + 1]::integer AS first_own_step,
       p.steps,
       ARRAY(SELECT CASE WHEN hopstitch_private.step_offset(offsets, width, n, s) IS NOT NULL
                         THEN hopstitch_private.id_text(u.ids[n * id_width + p.id_at_step[s]], id_texts) END
             FROM generate_subscripts(p.steps, 1) s) AS ids,
       ARRAY(SELECT u.time_ns + hopstitch_private.step_offset(offsets, width, n, s)
             FROM generate_subscripts(p.steps, 1) s) AS times_ns,
       ARRAY(SELECT CASE WHEN s > 1 THEN hopstitch_private.step_offset(offsets, width, n, s)
                                         - hopstitch_private.step_offset(offsets, width, n, s - 1) END
             FROM generate_subscripts(p.steps, 1) s) AS hops_ns,
       ARRAY(SELECT CASE WHEN s BETWEEN 2 AND width THEN nullif(errors[variant * width + s - 1], -1) END
             FROM generate_subscripts(p.steps, 1) s) AS errors_ns,
       ARRAY(SELECT CASE WHEN hopstitch_private.step_offset(offsets, width, n, s) IS NOT NULL
                         THEN coalesce(corrections[n * width + s], 0)::bigint END
             FROM generate_subscripts(p.steps, 1) s) AS corrections_ns,
       to_jsonb(ARRAY(SELECT (SELECT o.origin FROM hopstitch_private.origins o
                              WHERE s <= width AND o.id = u.origins[variant * width + s])
                      FROM generate_subscripts(p.steps, 1) s)) AS origins,
       CASE WHEN field_places IS NULL THEN '{}'
            ELSE jsonb_object(p.fields, ARRAY(SELECT hopstitch_private.value_text(field_texts, field_places[i])
                                              FROM generate_series(n + 1, cardinality(field_places), count) i))
       END AS fields,
       -- A journey that lacks the first such link has no later one.
       hopstitch_private.step_offset(offsets, width, n, array_position(p.hops, p.inferred_hops[1]) + 1)
           IS NOT NULL AS inferred,
       p.inferred_hops,
       u.appliance, u.path_id, u.part, u.n
FROM hopstitch_private.unpacked u
JOIN hopstitch_private.paths p ON p.id = u.path_id
LEFT JOIN hopstitch_private.groups g ON g.id = u.group_id;

CREATE OR REPLACE VIEW hopstitch.journeys AS
SELECT time, time_ns, path, message_id, status, reason, total_ns, error_ns, coarse, dimensions, first_own_step, steps,
       ids, times_ns, hops_ns, errors_ns, corrections_ns, origins, appliance, fields, inferred, inferred_hops
FROM hopstitch_private.journeys;
COMMENT ON VIEW hopstitch.journeys IS 'A row for each stored journey';

CREATE OR REPLACE VIEW hopstitch.hop_latencies AS
SELECT u.time, u.time_ns, p.name AS path,
       hopstitch_private.id_text(u.ids[n * id_width + 1], id_texts) AS message_id,
       p.steps[h] AS from_step, p.steps[h + 1] AS to_step, t.to_offset - t.from_offset AS latency_ns,
       p.hops[h] AS hop, u.time_ns + t.from_offset AS from_ns, u.time_ns + t.to_offset AS to_ns,
       hopstitch_private.id_text(u.ids[n * id_width + p.id_at_step[h + 1]], id_texts) AS step_id,
       hopstitch_private.status_name(statuses[variant + 1]) AS status,
       nullif(errors[variant * width + h], -1) AS error_ns,
       u.coarse[variant * width + h] AS coarse,
       coalesce(corrections[n * width + h + 1]::bigint - corrections[n * width + h], 0) AS correction_ns,
       coalesce(hopstitch_private.dimensions_at(p.dimensions, value_texts, value_places, count, n), g.dimensions, '{}')
           AS dimensions,
       a.origin ->> 'host' AS from_host, a.origin ->> 'process' AS from_process, a.origin ->> 'thread' AS from_thread,
       b.origin ->> 'host' AS to_host, b.origin ->> 'process' AS to_process, b.origin ->> 'thread' AS to_thread,
       u.appliance, p.hops[h] = ANY (p.inferred_hops) AS inferred
FROM (SELECT o.*, n, h, second_ns + starts[n + 1] AS time_ns,
             hopstitch_private.variant_of(variant_numbers, variants, n) AS variant, groups[n + 1] AS group_id
      FROM hopstitch_private.opened o, generate_series(0, o.count * (o.width - 1) - 1) i,
           LATERAL (SELECT i / (o.width - 1) AS n, i % (o.width - 1) + 1 AS h) place) u
JOIN hopstitch_private.paths p ON p.id = u.path_id
CROSS JOIN LATERAL (SELECT hopstitch_private.step_offset(offsets, width, n, h) AS from_offset,
                           hopstitch_private.step_offset(offsets, width, n, h + 1) AS to_offset) t
LEFT JOIN hopstitch_private.groups g ON g.id = u.group_id
LEFT JOIN hopstitch_private.origins a ON a.id = u.origins[variant * width + h]
LEFT JOIN hopstitch_private.origins b ON b.id = u.origins[variant * width + h + 1]
-- Hops that a fan-out sibling has already given are left out.
WHERE t.to_offset - t.from_offset IS NOT NULL AND h >= first_own_steps[variant + 1];
COMMENT ON VIEW hopstitch.hop_latencies IS 'A row for each hop of each stored journey, without totals';

CREATE OR REPLACE VIEW hopstitch.paths AS
SELECT name AS path, steps, hops, dimensions, first_time, last_time, appliance,
       to_jsonb(ARRAY(SELECT to_jsonb(string_to_array(s, ' ')) FROM unnest(streams) s)) AS streams, fields,
       inferred_hops
FROM hopstitch_private.paths;
COMMENT ON VIEW hopstitch.paths IS 'A row for each path, and another whenever its steps, dimensions or fields changed';
