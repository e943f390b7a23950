-- Percentiles from the stored histograms.

CREATE FUNCTION hopstitch_private.bucket_middle(bucket integer) RETURNS bigint IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN abs(bucket) < 256 THEN bucket
            ELSE (bucket / abs(bucket)) * ((2 * (abs(bucket) % 128) + 257)::bigint << (abs(bucket) / 128 - 2)) END;

CREATE FUNCTION hopstitch_private.round_down(instant timestamptz, width interval) RETURNS timestamptz
IMMUTABLE PARALLEL SAFE
RETURN date_bin(width, instant, timestamptz 'epoch');

CREATE FUNCTION hopstitch_private.round_up(instant timestamptz, width interval) RETURNS timestamptz STABLE PARALLEL SAFE
RETURN date_bin(width, instant + (width - interval '1 microsecond'), timestamptz 'epoch');

-- The stored paths of that name, each with the hop's number in it. A null `hop` gives every hop and the total.
CREATE FUNCTION hopstitch_private.hops_named(path text, hop text, appliance text)
RETURNS TABLE (path_id bigint, number smallint, name text, from_step text, to_step text, total boolean)
STABLE ROWS 5
BEGIN ATOMIC
    SELECT p.id, h.number::smallint, h.name, p.steps[CASE WHEN h.name = 'total' THEN 1 ELSE h.number END],
           p.steps[least(h.number + 1, cardinality(p.steps))], h.name = 'total'
    FROM hopstitch_private.paths p, unnest(p.hops) WITH ORDINALITY h(name, number)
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

-- Histograms that add up to what was asked for, in no order.
CREATE FUNCTION hopstitch_private.histogram_parts(path text, hop text, since timestamptz, until timestamptz,
                                                  step bigint, dimensions jsonb, by text, appliance text)
RETURNS TABLE ("time" timestamptz, hop_number smallint, hop_name text, from_step text, to_step text, total boolean,
               value text, coarse boolean, error_ns bigint, count bigint, min_ns bigint, max_ns bigint,
               sum_ns double precision, quantiles bigint[], buckets smallint[], counts bigint[])
STABLE
BEGIN ATOMIC
    WITH named AS MATERIALIZED (SELECT * FROM hopstitch_private.hops_named(path, hop, appliance))
    SELECT c.time, h.number, h.name, h.from_step, h.to_step, h.total, g.dimensions ->> by, c.coarse, c.error_ns,
           c.count, c.min_ns, c.max_ns, c.sum_ns, c.quantiles, c.buckets, c.counts
    FROM (SELECT path_id, array_agg(number) AS hops FROM named GROUP BY path_id) p
    CROSS JOIN hopstitch_private.cover(p.path_id, p.hops, by IS NOT NULL OR coalesce(dimensions <> '{}', false),
                                       since, until, step) c
    JOIN named h ON h.path_id = c.path_id AND h.number = c.hop
    LEFT JOIN hopstitch_private.groups g ON g.id = c.group_id
    WHERE coalesce(g.dimensions, '{}') @> coalesce(histogram_parts.dimensions, '{}');
END;

CREATE FUNCTION hopstitch_private.bucket_seconds(bucket interval) RETURNS bigint IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN
    IF extract(epoch FROM bucket) < 1 OR extract(epoch FROM bucket) % 1 <> 0
       OR date_trunc('month', bucket) <> interval '0' THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('a bucket must be a whole number of seconds, minutes, hours or days, not %L', bucket);
    END IF;
    RETURN coalesce(extract(epoch FROM bucket), 0);
END $$;

-- Nearest rank, as histogram_quantile() has it.
CREATE FUNCTION hopstitch_private.quantile(fraction numeric, count bigint, min_ns bigint, max_ns bigint,
                                           buckets smallint[], ranks bigint[]) RETURNS bigint IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN ceil(fraction * count) <= 1 THEN min_ns
            WHEN ceil(fraction * count) >= count THEN max_ns
            ELSE greatest(min_ns, least(max_ns, hopstitch_private.bucket_middle(
                     buckets[width_bucket(ceil(fraction * count)::bigint - 1, ranks) + 1]))) END;

CREATE FUNCTION hopstitch_private.quantiles(count bigint, min_ns bigint, max_ns bigint, buckets smallint[],
                                            ranks bigint[]) RETURNS bigint[] IMMUTABLE PARALLEL SAFE
RETURN ARRAY[hopstitch_private.quantile(0.5, count, min_ns, max_ns, buckets, ranks),
             hopstitch_private.quantile(0.9, count, min_ns, max_ns, buckets, ranks),
             hopstitch_private.quantile(0.99, count, min_ns, max_ns, buckets, ranks),
             hopstitch_private.quantile(0.999, count, min_ns, max_ns, buckets, ranks),
             hopstitch_private.quantile(0.9999, count, min_ns, max_ns, buckets, ranks)];

CREATE TYPE hopstitch_private.bars AS (buckets smallint[], counts bigint[]);

-- Doubles add counts exactly up to 2^53, and far faster than the numeric that bigints would be summed in.
CREATE FUNCTION hopstitch_private.add_up(parts hopstitch_private.bars[], OUT buckets smallint[], OUT counts bigint[],
                                         OUT ranks bigint[])
IMMUTABLE STRICT LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    SELECT array_agg(b), array_agg(n), array_agg(rank) INTO buckets, counts, ranks
    FROM (SELECT b, sum(n)::bigint AS n, sum(sum(n)) OVER (ORDER BY b ROWS UNBOUNDED PRECEDING)::bigint AS rank
          FROM (SELECT unnest(p.buckets) AS b, unnest(p.counts)::float8 AS n FROM unnest(parts) p) entries
          GROUP BY b ORDER BY b) sums;
END $$;

-- One histogram for each bucket of time, hop and value; `ranks` counts up to and including each of `buckets`.
-- Without `with_buckets`, those two are left null where the stored quantiles already give the answer.
CREATE FUNCTION hopstitch_private.merged(path text, hop text, since timestamptz, until timestamptz, bucket interval,
                                         dimensions jsonb, by text, appliance text, with_buckets boolean)
RETURNS TABLE ("time" timestamptz, hop_number smallint, hop_name text, value text, coarse boolean, error_ns bigint,
               count bigint, min_ns bigint, max_ns bigint, sum_ns double precision, quantiles bigint[],
               buckets smallint[], ranks bigint[])
STABLE
BEGIN ATOMIC
    SELECT hopstitch_private.check_names(path, hop, dimensions, by), hopstitch_private.bucket_seconds(bucket);
    SELECT coalesce(time, since), hop_number, hop_name, value, coarse, error_ns, count, min_ns, max_ns, sum_ns,
           CASE WHEN s.ranks IS NULL THEN quantiles
                ELSE hopstitch_private.quantiles(count, min_ns, max_ns, s.buckets, s.ranks) END, s.buckets, s.ranks
    FROM (SELECT hopstitch_private.round_down(time, bucket) AS time, max(hop_number) AS hop_number, hop_name, value,
                 bool_or(coarse) AS coarse, CASE WHEN every(error_ns IS NOT NULL) THEN max(error_ns) END AS error_ns,
                 sum(count)::bigint AS count, min(min_ns) AS min_ns, max(max_ns) AS max_ns, sum(sum_ns) AS sum_ns,
                 min(quantiles) AS quantiles, array_agg((buckets, counts)::hopstitch_private.bars)
                     FILTER (WHERE with_buckets OR company > 1) AS parts
          FROM (SELECT *, count(*) OVER (PARTITION BY hopstitch_private.round_down(time, bucket), hop_name, value)
                              AS company
                FROM hopstitch_private.histogram_parts(path, hop, since, until,
                                                       hopstitch_private.bucket_seconds(bucket), dimensions, by,
                                                       appliance)) p
          GROUP BY 1, hop_name, value) cells
    LEFT JOIN LATERAL hopstitch_private.add_up(cells.parts) s ON true;
END;

CREATE OR REPLACE FUNCTION hopstitch.percentiles(path text, hop text DEFAULT NULL, since timestamptz DEFAULT NULL,
                                                 until timestamptz DEFAULT NULL, bucket interval DEFAULT NULL,
                                                 dimensions jsonb DEFAULT NULL, by text DEFAULT NULL,
                                                 appliance text DEFAULT NULL)
RETURNS TABLE ("time" timestamptz, hop text, value text, count bigint, min_ns bigint, mean_ns bigint, p50_ns bigint,
               p90_ns bigint, p99_ns bigint, p999_ns bigint, p9999_ns bigint, max_ns bigint, coarse boolean,
               error_ns bigint)
STABLE SECURITY DEFINER SET search_path = hopstitch_private, pg_temp SET jit = off SET work_mem = '64MB'
BEGIN ATOMIC
    SELECT time, hop_name, value, count, min_ns, (sum_ns / count)::bigint,
           quantiles[1], quantiles[2], quantiles[3], quantiles[4], quantiles[5], max_ns, coarse, error_ns
    FROM hopstitch_private.merged(path, hop, since, until, bucket, dimensions, by, appliance, false)
    ORDER BY time, hop_number, hop_name, value;
END;

CREATE OR REPLACE FUNCTION hopstitch.percentile(fraction numeric, path text, hop text DEFAULT NULL,
                                                since timestamptz DEFAULT NULL, until timestamptz DEFAULT NULL,
                                                dimensions jsonb DEFAULT NULL, appliance text DEFAULT NULL)
RETURNS bigint
STABLE SECURITY DEFINER SET search_path = hopstitch_private, pg_temp SET jit = off LANGUAGE plpgsql AS $$
BEGIN
    IF fraction IS NULL OR fraction NOT BETWEEN 0 AND 1 THEN
        RAISE invalid_parameter_value USING MESSAGE = format('the fraction must be from 0 to 1, not %L', fraction);
    END IF;
    RETURN (SELECT quantile(fraction, count, min_ns, max_ns, buckets, ranks)
            FROM merged(path, coalesce(hop, 'total'), since, until, NULL, dimensions, NULL, appliance, true));
END $$;

CREATE OR REPLACE FUNCTION hopstitch.histogram(path text, hop text DEFAULT NULL, since timestamptz DEFAULT NULL,
                                               until timestamptz DEFAULT NULL, bucket interval DEFAULT NULL,
                                               dimensions jsonb DEFAULT NULL, by text DEFAULT NULL,
                                               appliance text DEFAULT NULL)
RETURNS TABLE ("time" timestamptz, hop text, value text, latency_ns bigint, count bigint)
STABLE SECURITY DEFINER SET search_path = hopstitch_private, pg_temp SET jit = off SET work_mem = '64MB'
BEGIN ATOMIC
    SELECT time, hop_name, value, greatest(min_ns, least(max_ns, hopstitch_private.bucket_middle(buckets[i]))),
           ranks[i] - coalesce(ranks[i - 1], 0)
    FROM hopstitch_private.merged(path, hop, since, until, bucket, dimensions, by, appliance, true),
         generate_subscripts(buckets, 1) i
    ORDER BY time, hop_number, hop_name, value, i;
END;

CREATE OR REPLACE FUNCTION hopstitch.count_journeys(path text, since timestamptz DEFAULT NULL,
                                                    until timestamptz DEFAULT NULL, bucket interval DEFAULT NULL,
                                                    appliance text DEFAULT NULL)
RETURNS TABLE ("time" timestamptz, status text, reason text, count bigint)
STABLE SECURITY DEFINER SET search_path = hopstitch_private, pg_temp SET jit = off
BEGIN ATOMIC
    SELECT hopstitch_private.check_names(path, NULL, NULL, NULL);
    SELECT coalesce(hopstitch_private.round_down(c.time, bucket), since), hopstitch_private.status_name(e.b),
           hopstitch_private.reason_name(e.b - 16), sum(e.n)::bigint
    FROM hopstitch_private.paths p,
         hopstitch_private.cover(p.id, '{0}', false, since, until, hopstitch_private.bucket_seconds(bucket)) c,
         unnest(c.buckets, c.counts) e(b, n)
    WHERE p.name = path AND (count_journeys.appliance IS NULL OR p.appliance = count_journeys.appliance) AND e.n > 0
    GROUP BY 1, e.b ORDER BY 1, e.b;
END;

CREATE OR REPLACE VIEW hopstitch.journey_counts AS
SELECT h.time, p.name AS path, counts[1] AS complete, counts[2] AS partial, counts[3] AS filtered, counts[4] AS lost,
       (SELECT coalesce(jsonb_object_agg(hopstitch_private.reason_name(b - 16), n), '{}')
        FROM unnest(buckets, counts) e(b, n) WHERE b > 16) AS reasons,
       h.appliance
FROM hopstitch_private.second_histograms h JOIN hopstitch_private.paths p ON p.id = h.path_id
WHERE NOT h.grouped AND h.hop = 0;
COMMENT ON VIEW hopstitch.journey_counts IS 'A row for each path and second, counting journeys whether stored or not';
