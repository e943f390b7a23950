-- Choosing the stored histograms that cover a period.

CREATE FUNCTION hopstitch_private.bucket_middle(bucket integer) RETURNS bigint IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN abs(bucket) < 256 THEN bucket
            ELSE (bucket / abs(bucket)) * ((2 * (abs(bucket) % 128) + 257)::bigint << (abs(bucket) / 128 - 2)) END;

-- As histogram_bucket() in base/histogram.h.
CREATE FUNCTION hopstitch_private.bucket_of(ns bigint) RETURNS bigint IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN abs(ns) < 256 THEN ns
            ELSE (ns / abs(ns)) * (128 * (57 - position(B'1' IN abs(ns)::bit(64)))
                                   + (abs(ns) >> (57 - position(B'1' IN abs(ns)::bit(64))))) END;

CREATE FUNCTION hopstitch_private.round_down(instant timestamptz, width interval) RETURNS timestamptz
IMMUTABLE PARALLEL SAFE
RETURN date_bin(width, instant, timestamptz 'epoch');

CREATE FUNCTION hopstitch_private.round_up(instant timestamptz, width interval) RETURNS timestamptz STABLE PARALLEL SAFE
RETURN date_bin(width, instant + (width - interval '1 microsecond'), timestamptz 'epoch');

-- The stored paths of that name, each with the hop's number in it. A null `hop` gives every hop and the total.
-- The hop '(outcomes)' stands for the counts of journeys, so that those are read and merged as latencies are.
CREATE FUNCTION hopstitch_private.hops_named(path text, hop text, appliance text)
RETURNS TABLE (path_id bigint, number smallint, name text, from_step text, to_step text, total boolean)
STABLE ROWS 5
BEGIN ATOMIC
    SELECT p.id, h.number::smallint, h.name, p.steps[CASE WHEN h.name = 'total' THEN 1 ELSE h.number END],
           p.steps[least(h.number + 1, cardinality(p.steps))], h.name = 'total'
    FROM hopstitch_private.paths p,
         LATERAL (SELECT * FROM unnest(p.hops) WITH ORDINALITY
                  UNION ALL SELECT hop, 0 WHERE hop = '(outcomes)') h(name, number)
    WHERE p.name = path AND (hop IS NULL OR h.name = hop)
      AND (hops_named.appliance IS NULL OR p.appliance = hops_named.appliance);
END;

-- A misspelt name must not look like a quiet period.
CREATE FUNCTION hopstitch_private.check_names(path text, hop text, dimensions jsonb, by text) RETURNS void
STABLE LANGUAGE plpgsql AS $$
DECLARE
    known text[];
    wrong text;
BEGIN
    known := ARRAY(SELECT DISTINCT name FROM hopstitch_private.paths);
    IF path IS NULL OR path <> ALL (known) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('there is no path %L; the paths are: %s', path, array_to_string(known, ', '));
    END IF;
    known := ARRAY(SELECT DISTINCT unnest(hops) FROM hopstitch_private.paths WHERE name = path);
    IF hop <> ALL (known) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('%s has no hop %L; its hops are: %s', path, hop, array_to_string(known, ', '));
    END IF;
    known := ARRAY(SELECT DISTINCT unnest(p.dimensions) FROM hopstitch_private.paths p WHERE name = path);
    SELECT key INTO wrong FROM (SELECT jsonb_object_keys(dimensions) UNION SELECT by) k(key)
    WHERE key IS NOT NULL AND key <> ALL (known);
    IF FOUND THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('%s has no dimension %L; it has: %s', path, wrong,
                             coalesce(nullif(array_to_string(known, ', '), ''), 'none'));
    END IF;
END $$;

CREATE FUNCTION hopstitch_private.finest_width(appliance text, instant timestamptz) RETURNS interval STABLE
RETURN (SELECT CASE WHEN bool_or(kind = 'second_histograms') THEN interval '1 s'
                    WHEN bool_or(kind = 'minute_histograms') THEN interval '1 min' ELSE interval '1 h' END
        FROM hopstitch_private.partitions p
        WHERE kind IN ('second_histograms', 'minute_histograms') AND whole AND p.appliance = finest_width.appliance
          AND since <= instant AND instant < until);

-- The fewest rows that cover the period with none crossing a multiple of `step` seconds (0: any): hours in the middle,
-- then minutes, then seconds at the edges.
CREATE FUNCTION hopstitch_private.cover(wanted_path bigint, hops smallint[], with_groups boolean, since timestamptz,
                                        until timestamptz, step bigint)
RETURNS SETOF hopstitch_private.second_histograms STABLE LANGUAGE plpgsql
SET search_path = hopstitch_private, pg_temp SET plan_cache_mode = force_custom_plan AS $$
DECLARE
    path hopstitch_private.paths := (SELECT p FROM paths p WHERE id = wanted_path);
    minutes_since timestamptz;
    minutes_until timestamptz;
    hours_since timestamptz;
    hours_until timestamptz;
    piece record;
    waiting record;
BEGIN
    -- Past either end of the data there is nothing to cut off, so whole hours will do there.
    since := CASE WHEN since > path.first_time THEN round_down(least(since, path.last_time + '1 s'), '1 s')
                  ELSE round_down(path.first_time, '1 h') END;
    until := CASE WHEN until <= path.last_time THEN round_up(greatest(until, path.first_time), '1 s')
                  ELSE round_down(path.last_time, '1 h') + '1 h' END;
    -- Where retention has taken the finer rows, an edge moves outwards to those that remain.
    SELECT round_down(since, finest_width(path.appliance, since)),
           round_up(until, finest_width(path.appliance, until - interval '1 s'))
    INTO since, until WHERE since < until;
    minutes_since := CASE WHEN step % 60 = 0 THEN least(round_up(since, '1 min'), until) ELSE until END;
    minutes_until := greatest(round_down(until, '1 min'), minutes_since);
    hours_since := CASE WHEN step % 3600 = 0 THEN least(round_up(since, '1 h'), minutes_until) ELSE minutes_until END;
    hours_until := greatest(round_down(until, '1 h'), hours_since);
    FOR piece IN
        SELECT * FROM (VALUES ('second_histograms', since, minutes_since), ('second_histograms', minutes_until, until),
                              ('minute_histograms', minutes_since, hours_since),
                              ('minute_histograms', hours_until, minutes_until),
                              ('hour_histograms', hours_since, hours_until)) v(source, low, high)
        WHERE low < high
    LOOP
        RETURN QUERY EXECUTE format('SELECT * FROM %I WHERE appliance = $1 AND path_id = $2 AND grouped = $3
                                     AND hop = ANY ($4) AND time >= $5 AND time < $6', piece.source)
            USING path.appliance, wanted_path, with_groups, hops, piece.low, piece.high;
    END LOOP;
    FOR waiting IN
        SELECT span, min(time) AS low, max(time) AS high, array_agg(part) AS parts FROM unrolled
        WHERE path_id = wanted_path AND (span = 1 AND time >= minutes_since AND time < minutes_until
                                         OR span = 60 AND time >= hours_since AND time < hours_until)
        GROUP BY span, round_down(time, '1 h')
    LOOP
        RETURN QUERY EXECUTE format('SELECT * FROM %I WHERE appliance = $1 AND path_id = $2 AND grouped = $3
                                     AND hop = ANY ($4) AND time BETWEEN $5 AND $6 AND part = ANY ($7)',
                                    CASE waiting.span WHEN 1 THEN 'second_histograms' ELSE 'minute_histograms' END)
            USING path.appliance, wanted_path, with_groups, hops, waiting.low, waiting.high, waiting.parts;
    END LOOP;
END $$;
