-- League tables. web/api/league.c ranks by the same rules.

-- With fewer, a percentile would be no more than the largest sample, or chance.
CREATE FUNCTION hopstitch_private.least_samples(fraction numeric) RETURNS bigint IMMUTABLE
RETURN CASE WHEN fraction IN (0, 1) THEN 1 ELSE greatest(10, ceil(1 / least(fraction, 1 - fraction))) END;

CREATE FUNCTION hopstitch_private.percentile_by_value(path text, by text, fraction numeric, hop text, since timestamptz,
                                                      until timestamptz, dimensions jsonb, appliance text)
RETURNS TABLE (value text, count bigint, latency_ns bigint) STABLE
BEGIN ATOMIC
    SELECT value, count, hopstitch_private.quantile(fraction, count, min_ns, max_ns, buckets, ranks)
    FROM hopstitch_private.merged(path, hop, since, until, NULL, dimensions, by, appliance, true);
END;

-- The buckets are those of store/values/outcomes.h.
CREATE FUNCTION hopstitch_private.loss_by_value(path text, by text, since timestamptz, until timestamptz,
                                                dimensions jsonb, appliance text)
RETURNS TABLE (value text, journeys bigint, lost bigint) STABLE
BEGIN ATOMIC
    SELECT value, (due - unjudged)::bigint, (lost - unjudged)::bigint
    FROM (SELECT value, sum(n * (b IN (0, 1, 3))::integer) AS due, sum(n * (b = 3)::integer) AS lost,
                 sum(n * (b = 8)::integer) AS unjudged
          FROM hopstitch_private.histogram_parts(path, '(outcomes)', since, until, 0, dimensions, by, appliance),
               unnest(buckets, counts) e(b, n)
          GROUP BY value) sums;
END;

CREATE OR REPLACE FUNCTION hopstitch.league(path text, by text, rank text DEFAULT NULL, fraction numeric DEFAULT NULL,
                                            hop text DEFAULT NULL, since timestamptz DEFAULT NULL,
                                            until timestamptz DEFAULT NULL, dimensions jsonb DEFAULT NULL,
                                            before_since timestamptz DEFAULT NULL,
                                            before_until timestamptz DEFAULT NULL, appliance text DEFAULT NULL)
RETURNS TABLE (place bigint, value text, enough boolean, count bigint, latency_ns bigint, journeys bigint, lost bigint,
               loss double precision, before_count bigint, before_ns bigint, change double precision)
STABLE SECURITY DEFINER SET search_path = hopstitch_private, pg_temp SET jit = off SET work_mem = '64MB'
LANGUAGE plpgsql AS $$
DECLARE
    needed bigint;
BEGIN
    SELECT coalesce(rank, 'latency'), coalesce(fraction, 0.99), coalesce(hop, 'total') INTO rank, fraction, hop;
    IF "by" IS NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = 'by must name the dimension whose values are ranked';
    ELSIF rank NOT IN ('latency', 'loss', 'change') THEN
        RAISE invalid_parameter_value USING MESSAGE = format('rank must be latency, loss or change, not %L', rank);
    ELSIF fraction NOT BETWEEN 0 AND 1 THEN
        RAISE invalid_parameter_value USING MESSAGE = format('the fraction must be from 0 to 1, not %L', fraction);
    ELSIF rank = 'change' AND before_since IS NULL AND before_until IS NULL THEN
        IF since IS NULL THEN
            RAISE invalid_parameter_value USING
                MESSAGE = 'a change needs a period before: give since, or before_since and before_until';
        END IF;
        before_until := round_down(since, '1 s');
        before_since := to_timestamp(2 * extract(epoch FROM before_until) - extract(epoch FROM round_up(
            coalesce(until, (SELECT max(p.last_time) + '1 s' FROM hopstitch.paths p WHERE p.path = league.path)),
            '1 s')));
    END IF;
    needed := least_samples(fraction);
    RETURN QUERY
    WITH found (name, n, ns, due, gone, old_n, old_ns) AS (
        SELECT v.*, NULL::bigint, NULL::bigint, NULL::bigint, NULL::bigint
        FROM percentile_by_value(path, "by", fraction, hop, since, until, dimensions, appliance) v
        UNION ALL
        SELECT v.value, 0, NULL, v.journeys, v.lost, NULL, NULL
        FROM loss_by_value(path, "by", since, until, dimensions, appliance) v WHERE rank = 'loss'
        UNION ALL
        SELECT v.value, NULL, NULL, NULL, NULL, v.count, v.latency_ns
        FROM percentile_by_value(path, "by", fraction, hop, before_since, coalesce(before_until, since), dimensions,
                                 appliance) v WHERE rank = 'change'
    ), joined AS (
        SELECT name, max(n) AS n, max(ns) AS ns, max(due) AS due, max(gone) AS gone,
               max(gone)::float8 / nullif(max(due), 0) AS share,
               CASE WHEN rank = 'change' THEN coalesce(max(old_n), 0) END AS old_n, max(old_ns) AS old_ns,
               CASE WHEN max(old_ns) > 0 THEN max(ns)::float8 / max(old_ns) - 1 END AS growth
        FROM found GROUP BY name HAVING max(n) IS NOT NULL
    ), judged AS (
        SELECT *, CASE rank WHEN 'latency' THEN ns WHEN 'loss' THEN share ELSE growth END AS figure,
               CASE rank WHEN 'latency' THEN n >= needed WHEN 'loss' THEN due >= 10
                         ELSE least(n, old_n) >= needed AND growth IS NOT NULL END IS true AS ranked
        FROM joined
    )
    SELECT CASE WHEN ranked THEN row_number() OVER worst_first END, name, ranked, n, ns, due, gone, share, old_n,
           old_ns, growth
    FROM judged WINDOW worst_first AS (ORDER BY ranked DESC, figure DESC NULLS LAST, name COLLATE "C" NULLS FIRST)
    ORDER BY row_number() OVER worst_first;
END $$;
