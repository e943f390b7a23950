-- Histograms of some of a path's journeys, or for each value of a dimension. One dimension is answered by its own
-- histograms, and several by the stored journeys.

-- A histogram of one stored path.
CREATE TYPE hopstitch_private.path_part AS (
    time timestamptz, hop smallint, value text, coarse boolean, error_ns bigint, count bigint, min_ns bigint,
    max_ns bigint, sum_ns double precision, quantiles bigint[], buckets smallint[], counts bigint[]
);

-- From the journeys of those chunks that pass the filter, for each value of the dimension `by_number`.
CREATE FUNCTION hopstitch_private.journey_parts(path hopstitch_private.paths, hops smallint[], times timestamptz[],
                                                parts bigint[], step bigint, filter hopstitch_private.value_filter,
                                                by_number integer)
RETURNS SETOF hopstitch_private.path_part STABLE LANGUAGE plpgsql
SET search_path = hopstitch_private, pg_temp SET plan_cache_mode = force_custom_plan SET work_mem = '64MB' AS $$
DECLARE
    total integer := cardinality(path.steps);
    first_step integer := least((SELECT min(h) + 1 FROM unnest(hops) h), total);
BEGIN
    RETURN QUERY
    SELECT min(first_time), hop, value, bool_or(coarse), CASE WHEN min(least_error) >= 0 THEN max(error_ns) END,
           sum(count)::bigint, min(min_ns), max(max_ns), sum(sum_ns), NULL::bigint[],
           array_agg(bucket ORDER BY bucket), array_agg(count ORDER BY bucket)
    FROM (SELECT round_down(time, nullif(step, 0) * interval '1 s') AS period, hop, value,
                 bucket_of(latency_ns)::smallint AS bucket, min(time) AS first_time, bool_or(coarse) AS coarse,
                 min(error_ns) AS least_error, max(error_ns) AS error_ns, count(*) AS count, min(latency_ns) AS min_ns,
                 max(latency_ns) AS max_ns, sum(latency_ns::float8) AS sum_ns
          FROM (SELECT c.time, h.hop, value_text(o.texts, j.place) COLLATE "C" AS value,
                       o.coarse[j.variant * c.width + h.hop] AS coarse,
                       o.errors[j.variant * c.width + h.hop] AS error_ns,
                       packed_offset(o.offsets, c.width, j.n, h.to_step)
                           - packed_offset(o.offsets, c.width, j.n, h.from_step) AS latency_ns
                FROM chunks c,
                     LATERAL (SELECT c.offsets || ''::bytea AS offsets, c.value_places || ''::bytea AS places,
                                     c.value_texts || ''::bytea AS texts, c.variant_numbers || ''::bytea AS numbers,
                                     c.first_own_steps[:], c.errors[:], c.coarse[:], passed
                              FROM (SELECT ARRAY(SELECT * FROM each_passing(filter, c.count, c.value_texts,
                                                                            c.value_places, NULL)) AS passed OFFSET 0) p
                              WHERE passed <> '{}' OFFSET 0) o,
                     LATERAL (SELECT n, variant_of(o.numbers, NULL, n) AS variant,
                                     entry(o.places, (by_number - 1) * c.count + n) AS place
                              FROM unnest(o.passed) n OFFSET 0) j,
                     (SELECT h AS hop, CASE WHEN h = total THEN 1 ELSE h END AS from_step,
                             least(h + 1, total) AS to_step FROM unnest(hops) h OFFSET 0) h
                WHERE c.appliance = path.appliance AND c.path_id = path.id AND c.time = ANY (times)
                  AND c.part = ANY (parts) AND c.width >= first_step AND h.to_step <= c.width
                  AND o.first_own_steps[j.variant + 1] < h.to_step
                OFFSET 0) samples
          WHERE latency_ns IS NOT NULL GROUP BY 1, 2, 3, 4) bars
    GROUP BY period, hop, value;
END $$;

-- The chunks that stand in for the dimension's histograms of some seconds, and the span of those that are gone.
CREATE FUNCTION hopstitch_private.referred_chunks(path hopstitch_private.paths, of_dimension integer, since timestamptz,
                                                  until timestamptz, step bigint, OUT times timestamptz[],
                                                  OUT parts bigint[], OUT first_gone timestamptz,
                                                  OUT last_gone timestamptz)
STABLE LANGUAGE plpgsql SET search_path = hopstitch_private, pg_temp SET plan_cache_mode = force_custom_plan AS $$
DECLARE
    each_time timestamptz[];
BEGIN
    SELECT array_agg(DISTINCT time), array_agg(time), array_agg(chunk_part) INTO times, each_time, parts
    FROM (SELECT time, unnest(chunk_parts) AS chunk_part FROM cover(path.id, '{0}', true, since, until, step)
          WHERE dimension = of_dimension) referred;
    SELECT min(time), max(time) INTO first_gone, last_gone
    FROM (SELECT * FROM unnest(each_time, parts) r(time, part)
          EXCEPT
          SELECT time, part FROM chunks
          WHERE appliance = path.appliance AND path_id = path.id AND time = ANY (times)) gone;
END $$;

CREATE FUNCTION hopstitch_private.one_dimension_parts(path hopstitch_private.paths, hops smallint[], since timestamptz,
                                                      until timestamptz, step bigint,
                                                      filter hopstitch_private.value_filter, by_number integer)
RETURNS SETOF hopstitch_private.path_part STABLE LANGUAGE plpgsql
SET search_path = hopstitch_private, pg_temp SET plan_cache_mode = force_custom_plan AS $$
DECLARE
    wanted integer := coalesce(by_number, filter.dimensions[1]);
    key integer := text_key(convert_to(coalesce(filter.texts[1], ''), 'UTF8'));
    two_steps boolean := cardinality(path.steps) = 2;
    referred record := referred_chunks(path, wanted, since, until, step);
BEGIN
    -- As where retention has taken the seconds, an edge moves outwards to what remains.
    IF referred.first_gone IS NOT NULL AND step % 60 = 0 THEN
        IF referred.first_gone < round_up(since, '1 min') THEN
            since := round_down(since, '1 min');
        END IF;
        IF referred.last_gone >= round_down(until, '1 min') THEN
            until := round_up(until, '1 min');
        END IF;
        referred := referred_chunks(path, wanted, since, until, step);
    END IF;
    IF referred.first_gone IS NOT NULL THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE = format(
            '%s has too many values of %s for a histogram of each second, and its journeys of %s are no longer stored; '
            'ask for buckets of whole minutes', path.name, path.dimensions[wanted], referred.first_gone);
    END IF;
    IF referred.parts IS NOT NULL THEN
        RETURN QUERY SELECT * FROM journey_parts(path, hops, referred.times, referred.parts, step, filter, by_number);
    END IF;
    RETURN QUERY
    SELECT c.time, h.hop, CASE WHEN by_number IS NOT NULL THEN v.value END, entry(o.coarse, v.i) = 1,
           nullif(entry(o.errors, v.i), -1), entry(o.counts, v.i), entry(o.mins, v.i), entry(o.maxes, v.i),
           o.sums[v.i + 1], NULL::bigint[],
           ARRAY(SELECT (o.least_bucket
                         + ((get_byte(o.buckets, at) | (get_byte(o.buckets, at + 1) << 8)) & o.mask))::smallint
                 FROM (SELECT generate_series(9 + v.first * o.size, 9 + v.last * o.size, o.size)) s(at)),
           ARRAY(SELECT CASE WHEN o.small_counts THEN o.least_count + get_byte(o.bucket_counts, 9 + n)
                             ELSE entry(o.bucket_counts, n) END
                 FROM (SELECT generate_series(v.first, v.last)) s(n))
    FROM cover(path.id, CASE WHEN two_steps THEN '{1}' ELSE hops END, true, since, until, step) c,
         LATERAL (SELECT *, get_byte(buckets, 0) AS size, (1 << 8 * get_byte(buckets, 0)) - 1 AS mask,
                         bigint_at(buckets, 1)::integer AS least_bucket, get_byte(bucket_counts, 0) = 1 AS small_counts,
                         bigint_at(bucket_counts, 1) AS least_count
                  FROM (SELECT c.value_sums[:] AS sums, c.value_counts || ''::bytea AS counts,
                               c.value_mins || ''::bytea AS mins, c.value_maxes || ''::bytea AS maxes,
                               c.value_errors || ''::bytea AS errors, c.value_coarse || ''::bytea AS coarse,
                               c.value_ends || ''::bytea AS ends, c.value_buckets || ''::bytea AS buckets,
                               c.bucket_counts || ''::bytea AS bucket_counts
                        WHERE filter.dimensions IS NULL OR array_position(c.value_texts, filter.texts[1]) IS NOT NULL
                        OFFSET 0) plain OFFSET 0) o,
         LATERAL (SELECT value, n::integer - 1 AS i,
                         CASE WHEN n = 1 THEN 0 ELSE entry(o.ends, n::integer - 2)::integer END AS first,
                         entry(o.ends, n::integer - 1)::integer - 1 AS last
                  FROM unnest(c.value_texts) WITH ORDINALITY t(value, n)
                  WHERE filter.dimensions IS NULL OR value IS NOT DISTINCT FROM filter.texts[1] OFFSET 0) v,
         unnest(CASE WHEN two_steps THEN hops ELSE ARRAY[c.hop] END) h(hop)
    WHERE c.dimension = wanted AND (filter.dimensions IS NULL OR c.slice = key % c.slices);
END $$;

-- Fails unless the stored journeys have every hop that the histograms count.
CREATE FUNCTION hopstitch_private.several_dimensions_parts(path hopstitch_private.paths, hops smallint[],
                                                           since timestamptz, until timestamptz, step bigint,
                                                           filter hopstitch_private.value_filter, by_number integer)
RETURNS SETOF hopstitch_private.path_part STABLE LANGUAGE plpgsql
SET search_path = hopstitch_private, pg_temp SET plan_cache_mode = force_custom_plan AS $$
DECLARE
    low timestamptz := coalesce(round_down(since, '1 s'), '-infinity');
    high timestamptz := coalesce(round_up(until, '1 s'), 'infinity');
    -- Journeys count once their second is over, as they do in histograms.
    times timestamptz[] := ARRAY(SELECT DISTINCT time FROM second_histograms
                                 WHERE appliance = path.appliance AND path_id = path.id AND grouped AND dimension = 1
                                   AND time >= low AND time < high);
    parts bigint[];
    lacking record;
BEGIN
    SELECT hop, sum(counted) AS counted, sum(stored) AS stored INTO lacking
    FROM (SELECT hop, count AS counted, 0 AS stored FROM cover(path.id, hops, false, since, until, step)
          UNION ALL
          SELECT hop, 0, count FROM cover(path.id, hops, true, since, until, step)
          WHERE dimension IS NULL AND EXISTS (SELECT FROM groups WHERE path_id = path.id)
          UNION ALL
          SELECT hop, 0, coalesce(hop_counts[hop], 0) FROM chunks, unnest(hops) hop
          WHERE appliance = path.appliance AND path_id = path.id AND time = ANY (times)) counts
    GROUP BY hop HAVING sum(stored) < sum(counted) ORDER BY hop LIMIT 1;
    IF FOUND THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE = format(
            'several dimensions together are answered from stored journeys, and those of %s have only %s of the %s '
            'latencies of %s in this period: the rest were not chosen by ''keep'', or have gone by retention or a '
            'loss. Ask about one dimension, or another period or hop',
            path.name, lacking.stored, lacking.counted, path.hops[lacking.hop]);
    END IF;
    parts := ARRAY(SELECT part FROM chunks WHERE appliance = path.appliance AND path_id = path.id AND time = ANY (times)
                                             AND hop_counts IS NOT NULL);
    RETURN QUERY SELECT * FROM journey_parts(path, hops, times, parts, step, filter, by_number);
END $$;

-- Histograms of one stored path that add up to what was asked for. A path that lacks `by_name` has no value of it.
CREATE FUNCTION hopstitch_private.path_parts(wanted_path bigint, hops smallint[], since timestamptz, until timestamptz,
                                             step bigint, wanted jsonb, by_name text)
RETURNS SETOF hopstitch_private.path_part STABLE LANGUAGE plpgsql SET search_path = hopstitch_private, pg_temp AS $$
DECLARE
    path paths := (SELECT p FROM paths p WHERE id = wanted_path);
    filter value_filter := filter_for(path, wanted);
    by_number integer := array_position(path.dimensions, by_name);
    involved integer := (SELECT count(DISTINCT d) FROM unnest(filter.dimensions || by_number) d);
BEGIN
    IF NOT filter.possible THEN
        RETURN;
    ELSIF involved = 0 THEN
        RETURN QUERY SELECT time, hop, NULL, coarse, error_ns, count, min_ns, max_ns, sum_ns, quantiles, buckets, counts
                     FROM cover(path.id, hops, false, since, until, step);
        RETURN;
    END IF;
    -- Before schema 11, each combination of values had its own histograms.
    IF EXISTS (SELECT FROM groups WHERE path_id = path.id) THEN
        RETURN QUERY
        SELECT time, hop, g.dimensions ->> by_name, coarse, error_ns, count, min_ns, max_ns, sum_ns, quantiles, buckets,
               counts
        FROM cover(path.id, hops, true, since, until, step) c JOIN groups g ON g.id = c.group_id
        WHERE g.dimensions @> coalesce(wanted, '{}');
    END IF;
    IF involved = 1 THEN
        RETURN QUERY SELECT * FROM one_dimension_parts(path, hops, since, until, step, filter, by_number);
    ELSE
        RETURN QUERY SELECT * FROM several_dimensions_parts(path, hops, since, until, step, filter, by_number);
    END IF;
END $$;
