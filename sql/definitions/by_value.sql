-- Histograms of some of a path's journeys, or for each value of a dimension. One dimension is answered by its own
-- histograms, and several by the stored journeys. `hops` of {0} asks for the counts of journeys.

-- The columns of a stored row that has the histograms of many values.
CREATE TYPE hopstitch_private.packed_values AS (
    texts text[], sums double precision[], counts bytea, mins bytea, maxes bytea, errors bytea, coarse bytea,
    ends bytea, buckets bytea, bucket_counts bytea
);

-- A histogram of one stored path. Or, if it has `packed`, those of many values: a program unpacks them far faster.
CREATE TYPE hopstitch_private.path_part AS (
    time timestamptz, hop smallint, value text, coarse boolean, error_ns bigint, count bigint, min_ns bigint,
    max_ns bigint, sum_ns double precision, quantiles bigint[], buckets smallint[], counts bigint[],
    packed hopstitch_private.packed_values
);

-- Every value's histogram, or with `only_at` that of the one at this position, counted from 1.
CREATE FUNCTION hopstitch_private.unpack_values(packed hopstitch_private.packed_values, only_at integer)
RETURNS TABLE (value text, coarse boolean, error_ns bigint, count bigint, min_ns bigint, max_ns bigint,
               sum_ns double precision, quantiles bigint[], buckets smallint[], counts bigint[])
STABLE PARALLEL SAFE
BEGIN ATOMIC
    SELECT v.value, hopstitch_private.entry(o.coarse, v.i) = 1, nullif(hopstitch_private.entry(o.errors, v.i), -1),
           hopstitch_private.entry(o.counts, v.i), hopstitch_private.entry(o.mins, v.i),
           hopstitch_private.entry(o.maxes, v.i), o.sums[v.i + 1], NULL::bigint[],
           ARRAY(SELECT (o.least_bucket
                         + ((get_byte(o.buckets, at) | (get_byte(o.buckets, at + 1) << 8)) & o.mask))::smallint
                 FROM (SELECT generate_series(9 + v.first * o.size, 9 + v.last * o.size, o.size)) s(at)),
           ARRAY(SELECT CASE WHEN o.small_counts THEN o.least_count + get_byte(o.bucket_counts, 9 + n)
                             ELSE hopstitch_private.entry(o.bucket_counts, n) END
                 FROM (SELECT generate_series(v.first, v.last)) s(n))
    FROM (SELECT *, get_byte(buckets, 0) AS size, (1 << 8 * get_byte(buckets, 0)) - 1 AS mask,
                 hopstitch_private.bigint_at(buckets, 1)::integer AS least_bucket,
                 get_byte(bucket_counts, 0) = 1 AS small_counts,
                 hopstitch_private.bigint_at(bucket_counts, 1) AS least_count
          FROM (SELECT (packed).sums[:] AS sums, (packed).counts || ''::bytea AS counts,
                       (packed).mins || ''::bytea AS mins, (packed).maxes || ''::bytea AS maxes,
                       (packed).errors || ''::bytea AS errors, (packed).coarse || ''::bytea AS coarse,
                       (packed).ends || ''::bytea AS ends, (packed).buckets || ''::bytea AS buckets,
                       (packed).bucket_counts || ''::bytea AS bucket_counts
                WHERE (packed).texts IS NOT NULL OFFSET 0) plain OFFSET 0) o,
         LATERAL (SELECT value, n::integer - 1 AS i,
                         CASE WHEN n = 1 THEN 0 ELSE hopstitch_private.entry(o.ends, n::integer - 2)::integer END
                             AS first,
                         hopstitch_private.entry(o.ends, n::integer - 1)::integer - 1 AS last
                  FROM unnest((packed).texts) WITH ORDINALITY t(value, n)
                  WHERE only_at IS NULL OR n = only_at OFFSET 0) v;
END;

-- As journey_parts(), in the buckets of store/values/outcomes.h.
CREATE FUNCTION hopstitch_private.journey_outcomes(path hopstitch_private.paths, times timestamptz[], parts bigint[],
                                                   step bigint, filter hopstitch_private.value_filter,
                                                   by_number integer)
RETURNS SETOF hopstitch_private.path_part STABLE LANGUAGE plpgsql
SET search_path = hopstitch_private, pg_temp SET plan_cache_mode = force_custom_plan SET work_mem = '64MB' AS $$
BEGIN
    RETURN QUERY
    SELECT min(time), 0::smallint, value, false, 0::bigint, count(*), 0::bigint, 0::bigint, 0::float8, NULL::bigint[],
           array_remove(ARRAY[status, CASE WHEN status = 3 AND reason IN (5, 7) THEN 8 END,
                              nullif(reason, 0) + 16]::smallint[], NULL),
           array_fill(count(*), ARRAY[1 + (status = 3 AND reason IN (5, 7))::integer + (reason > 0)::integer]),
           NULL::packed_values
    FROM (SELECT c.time, value_text(o.texts, j.place) COLLATE "C" AS value, o.statuses[j.variant + 1] AS status,
                 o.reasons[j.variant + 1] AS reason
          FROM chunks c,
               LATERAL (SELECT c.value_places || ''::bytea AS places, c.value_texts || ''::bytea AS texts,
                               c.variant_numbers || ''::bytea AS numbers, c.statuses[:], c.reasons[:] OFFSET 0) o,
               LATERAL (SELECT variant_of(o.numbers, NULL, n) AS variant,
                               entry(o.places, (by_number - 1) * c.count + n) AS place
                        FROM each_passing(filter, c.count, o.texts, o.places, NULL) n OFFSET 0) j
          WHERE c.appliance = path.appliance AND c.path_id = path.id AND c.time = ANY (times) AND c.part = ANY (parts)
          OFFSET 0) journeys
    GROUP BY round_down(time, nullif(step, 0) * interval '1 s'), value, status, reason;
END $$;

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
    IF hops = '{0}' THEN
        RETURN QUERY SELECT * FROM journey_outcomes(path, times, parts, step, filter, by_number);
        RETURN;
    END IF;
    RETURN QUERY
    SELECT min(first_time), hop, value, bool_or(coarse), CASE WHEN min(least_error) >= 0 THEN max(error_ns) END,
           sum(count)::bigint, min(min_ns), max(max_ns), sum(sum_ns), NULL::bigint[],
           array_agg(bucket), array_agg(count), NULL::packed_values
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
          WHERE latency_ns IS NOT NULL GROUP BY 1, 2, 3, 4 ORDER BY 1, 2, 3, 4) bars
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
    filtered boolean := filter.dimensions IS NOT NULL;
    stored_as smallint := CASE WHEN hops = '{0}' THEN -1 WHEN cardinality(path.steps) = 2 THEN 1 END;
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
    WITH stored AS (
        SELECT c.time, h.hop, CASE WHEN filtered THEN array_position(value_texts, filter.texts[1]) END AS place,
               (value_texts, value_sums, value_counts, value_mins, value_maxes, value_errors, value_coarse, value_ends,
                value_buckets, bucket_counts)::packed_values AS packed
        FROM cover(path.id, CASE WHEN stored_as IS NULL THEN hops ELSE ARRAY[stored_as] END, true, since, until,
                   step) c,
             unnest(CASE WHEN stored_as IS NULL THEN ARRAY[c.hop] ELSE hops END) h(hop)
        WHERE dimension = wanted AND (NOT filtered OR slice = key % slices
                                                      AND array_position(value_texts, filter.texts[1]) IS NOT NULL)
    )
    SELECT time, hop, CASE WHEN by_number IS NOT NULL THEN value END, coarse, error_ns, count, min_ns, max_ns, sum_ns,
           quantiles, buckets, counts, NULL::packed_values
    FROM stored, unpack_values(packed, place) WHERE filtered
    UNION ALL
    SELECT time, hop, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, packed FROM stored WHERE NOT filtered;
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
          WHERE dimension IS NULL AND hop > 0 AND EXISTS (SELECT FROM groups WHERE path_id = path.id)
          UNION ALL
          SELECT hop, 0, coalesce(CASE WHEN hop = 0 THEN count ELSE hop_counts[hop] END, 0)
          FROM chunks, unnest(hops) hop
          WHERE appliance = path.appliance AND path_id = path.id AND time = ANY (times)) counts
    GROUP BY hop HAVING sum(stored) < sum(counted) ORDER BY hop LIMIT 1;
    IF FOUND THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE = format(
            'several dimensions together are answered from stored journeys, and those of %s have only %s of the %s '
            '%s in this period: the rest were not chosen by ''keep'', or have gone by retention or a '
            'loss. Ask about one dimension, or another period or hop',
            path.name, lacking.stored, lacking.counted,
            coalesce('latencies of ' || path.hops[lacking.hop], 'journeys'));
    END IF;
    parts := ARRAY(SELECT part FROM chunks WHERE appliance = path.appliance AND path_id = path.id AND time = ANY (times)
                                             AND hop_counts IS NOT NULL);
    RETURN QUERY SELECT * FROM journey_parts(path, hops, times, parts, step, filter, by_number);
END $$;

-- Before schema 11, journeys were not counted by value.
CREATE FUNCTION hopstitch_private.check_counted_by_value(path hopstitch_private.paths, since timestamptz,
                                                         until timestamptz, step bigint) RETURNS void
STABLE LANGUAGE plpgsql SET search_path = hopstitch_private, pg_temp AS $$
BEGIN
    IF (SELECT sum(count) FROM cover(path.id, '{0}', false, since, until, step))
       > (SELECT coalesce(sum(coalesce(count, (SELECT sum(n) FROM unnest(unpack((packed).counts)) n))), 0)
          FROM one_dimension_parts(path, '{0}', since, until, step, filter_for(path, NULL), 1)) THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE = format(
            'some of this period of %s was stored by an earlier release, which did not count journeys by value; '
            'ask about the time since the upgrade', path.name);
    END IF;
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
    ELSIF involved = 0 AND hops = '{0}' AND by_name IS NOT NULL THEN
        -- Of the counts of all journeys, only capture_ended tells which of the lost ones are not to be judged.
        RETURN QUERY
        SELECT time, hop, NULL, coarse, error_ns, count, min_ns, max_ns, sum_ns, quantiles, buckets || 8::smallint,
               counts || coalesce(counts[array_position(buckets, 23::smallint)], 0), NULL::packed_values
        FROM cover(path.id, hops, false, since, until, step);
        RETURN;
    ELSIF involved = 0 THEN
        RETURN QUERY
        SELECT time, hop, NULL, coarse, error_ns, count, min_ns, max_ns, sum_ns, quantiles, buckets, counts,
               NULL::packed_values
        FROM cover(path.id, hops, false, since, until, step);
        RETURN;
    END IF;
    -- Before schema 11, each combination of values had its own histograms.
    IF hops = '{0}' AND EXISTS (SELECT FROM groups WHERE path_id = path.id) THEN
        PERFORM check_counted_by_value(path, since, until, step);
    ELSIF EXISTS (SELECT FROM groups WHERE path_id = path.id) THEN
        RETURN QUERY
        SELECT time, hop, g.dimensions ->> by_name, coarse, error_ns, count, min_ns, max_ns, sum_ns, quantiles, buckets,
               counts, NULL::packed_values
        FROM cover(path.id, hops, true, since, until, step) c JOIN groups g ON g.id = c.group_id
        WHERE g.dimensions @> coalesce(wanted, '{}');
    END IF;
    IF involved = 1 THEN
        RETURN QUERY SELECT * FROM one_dimension_parts(path, hops, since, until, step, filter, by_number);
    ELSE
        RETURN QUERY SELECT * FROM several_dimensions_parts(path, hops, since, until, step, filter, by_number);
    END IF;
END $$;
