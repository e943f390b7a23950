-- Percentiles and counts from the stored histograms.

-- Histograms that add up to what was asked for, in no order. Some may be packed: see path_part.
CREATE FUNCTION hopstitch_private.stored_parts(path text, hop text, since timestamptz, until timestamptz,
                                               step bigint, dimensions jsonb, by text, appliance text)
RETURNS TABLE ("time" timestamptz, hop_number smallint, hop_name text, from_step text, to_step text, total boolean,
               value text, coarse boolean, error_ns bigint, count bigint, min_ns bigint, max_ns bigint,
               sum_ns double precision, quantiles bigint[], buckets smallint[], counts bigint[],
               packed hopstitch_private.packed_values)
STABLE
BEGIN ATOMIC
    WITH named AS MATERIALIZED (SELECT * FROM hopstitch_private.hops_named(path, hop, appliance))
    SELECT c.time, h.number, h.name, h.from_step, h.to_step, h.total, c.value, c.coarse, c.error_ns,
           c.count, c.min_ns, c.max_ns, c.sum_ns, c.quantiles, c.buckets, c.counts, c.packed
    FROM (SELECT path_id, array_agg(number) AS hops FROM named GROUP BY path_id) p
    CROSS JOIN hopstitch_private.path_parts(p.path_id, p.hops, since, until, step, dimensions, by) c
    JOIN named h ON h.path_id = p.path_id AND h.number = c.hop;
END;

-- The same, with none packed.
CREATE FUNCTION hopstitch_private.histogram_parts(path text, hop text, since timestamptz, until timestamptz,
                                                  step bigint, dimensions jsonb, by text, appliance text)
RETURNS TABLE ("time" timestamptz, hop_number smallint, hop_name text, from_step text, to_step text, total boolean,
               value text, coarse boolean, error_ns bigint, count bigint, min_ns bigint, max_ns bigint,
               sum_ns double precision, quantiles bigint[], buckets smallint[], counts bigint[])
STABLE
BEGIN ATOMIC
    SELECT s.time, s.hop_number, s.hop_name, s.from_step, s.to_step, s.total, h.*
    FROM hopstitch_private.stored_parts(path, hop, since, until, step, dimensions, by, appliance) s,
         LATERAL (SELECT s.value, s.coarse, s.error_ns, s.count, s.min_ns, s.max_ns, s.sum_ns, s.quantiles, s.buckets,
                         s.counts WHERE s.count IS NOT NULL
                  UNION ALL
                  SELECT * FROM hopstitch_private.unpack_values(s.packed, NULL) WHERE s.count IS NULL) h;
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
                     FILTER (WHERE with_buckets OR company > 1 OR quantiles IS NULL) AS parts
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
                                                    appliance text DEFAULT NULL, by text DEFAULT NULL,
                                                    dimensions jsonb DEFAULT NULL)
RETURNS TABLE ("time" timestamptz, status text, reason text, count bigint, value text)
STABLE SECURITY DEFINER SET search_path = hopstitch_private, pg_temp SET jit = off SET work_mem = '64MB'
BEGIN ATOMIC
    SELECT hopstitch_private.check_names(path, NULL, dimensions, by), hopstitch_private.bucket_seconds(bucket);
    SELECT coalesce(hopstitch_private.round_down(c.time, bucket), since), hopstitch_private.status_name(e.b),
           hopstitch_private.reason_name(e.b - 16), sum(e.n)::bigint, c.value
    FROM hopstitch_private.histogram_parts(path, '(outcomes)', since, until, hopstitch_private.bucket_seconds(bucket),
                                           dimensions, by, appliance) c,
         unnest(c.buckets, c.counts) e(b, n)
    WHERE e.n > 0 AND e.b <> 8 -- see store/values/outcomes.h
    GROUP BY 1, c.value, e.b ORDER BY 1, c.value, e.b;
END;

CREATE OR REPLACE VIEW hopstitch.journey_counts AS
SELECT time, path, complete, partial, filtered, lost,
       (SELECT coalesce(jsonb_object_agg(hopstitch_private.reason_name(b - 16), n), '{}')
        FROM (SELECT b, sum(n) AS n FROM unnest(parts) part, unnest(part.buckets, part.counts) e(b, n)
              WHERE b > 16 GROUP BY b) sums) AS reasons,
       appliance
FROM (SELECT h.time, p.name AS path, h.appliance, sum(counts[1])::bigint AS complete, sum(counts[2])::bigint AS partial,
             sum(counts[3])::bigint AS filtered, sum(counts[4])::bigint AS lost,
             array_agg((buckets, counts)::hopstitch_private.bars) AS parts
      FROM hopstitch_private.second_histograms h JOIN hopstitch_private.paths p ON p.id = h.path_id
      WHERE NOT h.grouped AND h.hop = 0 GROUP BY 1, 2, 3) seconds;
COMMENT ON VIEW hopstitch.journey_counts IS 'A row for each path and second, counting journeys whether stored or not';
