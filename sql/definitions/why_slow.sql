-- Why was it slow? The analysis of analyze/tail, over stored journeys. docs/why-slow.md defines every figure.

CREATE TYPE hopstitch_private.tail_journey AS (
    start_ns bigint,
    total_ns bigint,
    dimensions jsonb,
    weight double precision, -- how many journeys it stands for
    typical boolean,         -- these alone are a uniform sample
    offsets bigint[]         -- of each step from the first; null where it was not seen
);

CREATE TYPE hopstitch_private.tail_span AS (kind text, begin_ns bigint, end_ns bigint);

-- All that a report is made from, so that a hub can make one from those of its shards.
CREATE TYPE hopstitch_private.tail_sample AS (
    path hopstitch_private.paths, -- its latest form
    journeys hopstitch_private.tail_journey[],
    incidents hopstitch_private.tail_span[]
);

CREATE TYPE hopstitch_private.tail AS (
    threshold_ns bigint,
    mean_ns bigint,
    slow double precision,
    rest double precision,
    weight double precision  -- the largest of any journey
);

-- Journeys that reached the last step. Of more than twice `budget`, it reads the chunks that hold the slowest, up to
-- `budget` journeys, and as many again from chunks spread evenly over the period.
CREATE FUNCTION hopstitch_private.tail_journeys(path_ids bigint[], step_count integer, since timestamptz,
                                                until timestamptz, wanted jsonb, budget bigint)
RETURNS hopstitch_private.tail_journey[] STABLE LANGUAGE plpgsql
SET search_path = hopstitch_private, pg_temp SET plan_cache_mode = force_custom_plan AS $$
BEGIN
    RETURN ARRAY(
        WITH ranked AS MATERIALIZED (
            SELECT tableoid AS partition, ctid AS place, time, appliance, path_id, count,
                   row_number() OVER slowest AS position, sum(count) OVER slowest <= budget AS is_slowest
            FROM chunks WHERE path_id = ANY (path_ids) AND width = step_count AND time >= since AND time < until
            WINDOW slowest AS (ORDER BY highest[step_count] DESC, first_ns ROWS UNBOUNDED PRECEDING)
        ), others AS MATERIALIZED (
            SELECT sum(count)::float8 AS population, min(position) - 1 AS skipped FROM ranked WHERE NOT is_slowest
        ), drawn AS MATERIALIZED (
            -- Multiples of 2^32 over the golden ratio spread the draws evenly, and fall in step with no periodic load.
            SELECT ranked.* FROM others, ranked
            WHERE NOT is_slowest AND (position - skipped) * 2654435769 & 4294967295 < budget * 4294967296 / population
        ), scale AS MATERIALIZED (
            SELECT coalesce((SELECT population FROM others) / sum(count), 1) AS weight FROM drawn
        ), chosen AS (
            SELECT partition, place, time, appliance, path_id, is_slowest FROM ranked WHERE is_slowest
            UNION ALL
            SELECT partition, place, time, appliance, path_id, is_slowest FROM drawn
        ), forms AS MATERIALIZED (
            SELECT id, dimensions, filter_for(p, wanted) AS filter FROM paths p WHERE id = ANY (path_ids)
        )
        SELECT (c.second_ns + c.starts[n + 1], c.offsets[(n + 1) * (step_count - 1)],
                coalesce(dimensions_at(f.dimensions, c.value_texts, c.value_places, c.count, n), g.dimensions),
                CASE WHEN is_slowest THEN 1 ELSE scale.weight END,
                NOT is_slowest OR (hashint8(c.starts[n + 1] # c.second_ns) & 16777215) * scale.weight < 16777216,
                0::bigint || array_replace(c.offsets[n * (step_count - 1) + 1 : (n + 1) * (step_count - 1)],
                                           (-9223372036854775808)::bigint, NULL))::tail_journey
        FROM scale CROSS JOIN chosen JOIN forms f ON f.id = chosen.path_id
        CROSS JOIN LATERAL (
            SELECT first_ns - first_ns % 1000000000 AS second_ns, count, unpack(starts) AS starts,
                   unpack(offsets) AS offsets, groups[:], value_texts || ''::bytea AS value_texts,
                   unpack(value_places) AS value_places, passed
            FROM chunks k,
                 LATERAL (SELECT ARRAY(SELECT * FROM each_passing(f.filter, count, value_texts, value_places, groups))
                          OFFSET 0) p(passed)
            WHERE k.appliance = chosen.appliance AND k.time = chosen.time AND k.tableoid = partition
              AND k.ctid = place AND k.time >= since AND k.time < until AND passed <> '{}' OFFSET 0) c
        CROSS JOIN unnest(c.passed) n
        LEFT JOIN groups g ON g.id = c.groups[n + 1]
        WHERE (f.filter).possible);
END $$;

CREATE FUNCTION hopstitch_private.surprise(seen double precision, expected double precision) RETURNS double precision
IMMUTABLE
RETURN CASE WHEN seen > 0 AND expected > 0 THEN seen * ln(seen / expected) ELSE 0 END;

-- How strongly a trait goes with being slow, or 0 if it should not be named. `scale` is how many slow journeys with
-- the trait each one that was read stands for.
CREATE FUNCTION hopstitch_private.tail_evidence(tail hopstitch_private.tail, slow double precision,
                                                seen_rest double precision, scale double precision)
RETURNS double precision IMMUTABLE LANGUAGE plpgsql SET search_path = hopstitch_private, pg_temp AS $$
DECLARE
    rest float8 := least(tail.rest, seen_rest + 3 * sqrt((tail.weight - 1) * (seen_rest + tail.weight)));
    having_it float8 := slow + rest;
    lacking float8 := tail.slow + tail.rest - having_it;
    rate float8 := tail.slow / (tail.slow + tail.rest);
    evidence float8 := surprise(slow, having_it * rate) + surprise(rest, having_it * (1 - rate))
                       + surprise(tail.slow - slow, lacking * rate) + surprise(tail.rest - rest, lacking * (1 - rate));
BEGIN
    RETURN CASE WHEN slow >= 5 * scale AND slow * lacking >= 2 * (tail.slow - slow) * having_it
                     AND evidence >= 16 * scale THEN evidence / scale ELSE 0 END;
END $$;

CREATE FUNCTION hopstitch_private.share(part double precision, whole double precision) RETURNS numeric IMMUTABLE
RETURN CASE WHEN part > 0 THEN trim_scale(round((part / whole)::numeric, 4)) ELSE 0 END;

CREATE FUNCTION hopstitch_private.tail_tally(tail hopstitch_private.tail, slow double precision, rest double precision)
RETURNS jsonb STABLE
RETURN jsonb_build_object('slow', round(slow::numeric), 'rest', round(rest::numeric),
                          'slow_share', hopstitch_private.share(slow, tail.slow),
                          'rest_share', hopstitch_private.share(rest, tail.rest));

-- The slow journeys' excess, summed for each set of values and hop. Hop 0 is what passed around unseen steps.
CREATE FUNCTION hopstitch_private.tail_excess(slow hopstitch_private.tail_journey[], median_ns bigint,
                                              hop_medians bigint[])
RETURNS TABLE (dimensions jsonb, hop integer, excess_ns double precision) STABLE
BEGIN ATOMIC
    SELECT j.dimensions, e.hop, sum(j.weight * e.excess_ns)
    FROM unnest(slow) j,
         LATERAL (WITH hops AS (SELECT h, j.offsets[h + 1] - j.offsets[h] - hop_medians[h] AS ns
                                FROM generate_subscripts(hop_medians, 1) h)
                  SELECT h, coalesce(ns, 0)::float8 FROM hops
                  UNION ALL
                  SELECT 0, CASE WHEN bool_or(ns IS NULL) THEN j.total_ns - median_ns - coalesce(sum(ns), 0) ELSE 0 END
                  FROM hops) e(hop, excess_ns)
    GROUP BY 1, 2;
END;

CREATE FUNCTION hopstitch_private.tail_hops(tail hopstitch_private.tail, slow hopstitch_private.tail_journey[],
                                            median_ns bigint, hop_medians bigint[], steps text[])
RETURNS jsonb STABLE
BEGIN ATOMIC
    WITH sums AS (
        SELECT hop, sum(excess_ns) AS ns FROM hopstitch_private.tail_excess(slow, median_ns, hop_medians) GROUP BY 1
    ), shares AS (
        SELECT hop, jsonb_build_object('excess_ns', round((ns / (tail).slow)::numeric),
                                       'share', hopstitch_private.share(ns, sum(greatest(ns, 0)) OVER ())) AS excess
        FROM sums
    )
    SELECT jsonb_build_object(
        'hops', jsonb_agg(excess || jsonb_build_object('from', steps[hop], 'to', steps[hop + 1],
                                                       'median_ns', hop_medians[hop]) ORDER BY hop)
                FILTER (WHERE hop > 0),
        'unattributed', (SELECT excess FROM shares WHERE hop = 0))
    FROM shares;
END;

CREATE FUNCTION hopstitch_private.tail_dimensions(tail hopstitch_private.tail,
                                                  journeys hopstitch_private.tail_journey[],
                                                  slow hopstitch_private.tail_journey[], median_ns bigint,
                                                  hop_medians bigint[], path hopstitch_private.paths)
RETURNS jsonb STABLE
BEGIN ATOMIC
    -- A few severe stalls would be lost among the tail's ordinary journeys, so its core above the mean is tested too.
    WITH core AS (
        SELECT ((tail).mean_ns, NULL, sum(weight), (tail).slow + (tail).rest - sum(weight), (tail).weight)
               ::hopstitch_private.tail AS core
        FROM unnest(slow) WHERE total_ns >= (tail).mean_ns
    ), by_group AS (
        SELECT dimensions, total_ns >= (tail).threshold_ns AS is_slow, total_ns >= (tail).mean_ns AS in_core,
               sum(weight) AS count, sum(weight * weight) AS squares, sum(weight * (total_ns - median_ns)) AS over_ns
        FROM unnest(journeys) GROUP BY 1, 2, 3
    ), by_value AS (
        SELECT d.key AS name, d.value, sum(count) AS count,
               sum(count) FILTER (WHERE is_slow) AS slow_count, sum(squares) FILTER (WHERE is_slow) AS slow_squares,
               sum(count) FILTER (WHERE in_core) AS core_count, sum(squares) FILTER (WHERE in_core) AS core_squares,
               sum(over_ns) FILTER (WHERE is_slow) AS over_ns
        FROM by_group, jsonb_each_text(by_group.dimensions) d
        WHERE d.value IS NOT NULL GROUP BY 1, 2 HAVING bool_or(is_slow)
    ), named AS (
        SELECT *, row_number() OVER (ORDER BY evidence DESC, array_position((path).dimensions, name), value COLLATE "C")
                  AS place
        FROM by_value, core,
             greatest(hopstitch_private.tail_evidence(tail, slow_count, count - slow_count, slow_squares / slow_count),
                      hopstitch_private.tail_evidence(core, core_count, count - core_count, core_squares / core_count))
                 evidence
        WHERE evidence > 0
    ), excess AS MATERIALIZED (
        SELECT * FROM hopstitch_private.tail_excess(slow, median_ns, hop_medians)
    )
    SELECT coalesce(jsonb_agg(
        hopstitch_private.tail_tally(tail, slow_count, count - slow_count) || jsonb_build_object(
            'name', name, 'value', value,
            'excess_share', hopstitch_private.share(over_ns, (SELECT sum(over_ns) FROM by_group WHERE is_slow)),
            'hop', (SELECT CASE WHEN hop > 0 AND sum(excess_ns) > 0
                                THEN jsonb_build_object('from', (path).steps[hop], 'to', (path).steps[hop + 1]) END
                    FROM excess WHERE excess.dimensions ->> name = value
                    GROUP BY hop ORDER BY sum(excess_ns) DESC, hop LIMIT 1))
        ORDER BY place), '[]')
    FROM named WHERE place <= 10;
END;

CREATE FUNCTION hopstitch_private.tail_kinds() RETURNS text[] IMMUTABLE
RETURN '{microburst,feed_gap,retransmission,zero_window}'::text[];

-- A long journey meets more by mere chance, so each of the rest is watched for as long as a slow one takes.
CREATE FUNCTION hopstitch_private.tail_incident(tail hopstitch_private.tail, journeys hopstitch_private.tail_journey[],
                                                wanted_kind text, incidents hopstitch_private.tail_span[])
RETURNS jsonb STABLE LANGUAGE plpgsql SET search_path = hopstitch_private, pg_temp AS $$
DECLARE
    begins bigint[];
    ends bigint[]; -- the latest of any incident up to each
    slow float8 := 0;
    rest float8 := 0;
    scale float8;
BEGIN
    SELECT array_agg(begin_ns ORDER BY begin_ns), array_agg(end_ns ORDER BY begin_ns) INTO begins, ends
    FROM (SELECT begin_ns, max(greatest(begin_ns, end_ns)) OVER (ORDER BY begin_ns) AS end_ns
          FROM unnest(incidents) WHERE kind = wanted_kind) spans;
    IF begins IS NOT NULL THEN
        SELECT coalesce(sum(weight) FILTER (WHERE is_slow), 0), coalesce(sum(weight) FILTER (WHERE NOT is_slow), 0),
               sum(weight * weight) FILTER (WHERE is_slow) / sum(weight) FILTER (WHERE is_slow)
        INTO slow, rest, scale
        FROM (SELECT *, total_ns >= tail.threshold_ns AS is_slow FROM unnest(journeys)) j
        WHERE ends[width_bucket(start_ns + greatest(0, CASE WHEN is_slow THEN total_ns ELSE tail.mean_ns END), begins)]
              >= start_ns;
    END IF;
    RETURN tail_tally(tail, slow, rest)
           || jsonb_build_object('kind', wanted_kind, 'over_represented', tail_evidence(tail, slow, rest, scale) > 0);
END $$;

CREATE FUNCTION hopstitch_private.tail_report(sample hopstitch_private.tail_sample)
RETURNS jsonb STABLE LANGUAGE plpgsql SET search_path = hopstitch_private, pg_temp AS $$
DECLARE
    journeys tail_journey[] := sample.journeys;
    path paths := sample.path;
    whole float8;
    heaviest float8;
    marks bigint[]; -- the totals at the median, at the slowest 1% and at the slowest 0.1%
    hop_medians bigint[];
    slow tail_journey[];
    tail tail;
    tails jsonb := '[]';
BEGIN
    SELECT round(sum(weight)), max(weight) INTO whole, heaviest FROM unnest(journeys);
    SELECT ARRAY[max(total_ns) FILTER (WHERE rank >= floor(whole / 2) + 1),
                 max(total_ns) FILTER (WHERE rank >= ceil(whole / 100)),
                 max(total_ns) FILTER (WHERE rank >= ceil(whole / 1000))] INTO marks
    FROM (SELECT total_ns, sum(weight) OVER (ORDER BY total_ns DESC ROWS UNBOUNDED PRECEDING) AS rank
          FROM unnest(journeys)) ranked;
    hop_medians := ARRAY(SELECT (SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY offsets[h + 1] - offsets[h])
                                 FROM unnest(journeys) WHERE typical)
                         FROM generate_series(1, cardinality(path.steps) - 1) h ORDER BY h);
    slow := journeys;
    FOR i IN 2 .. 3 LOOP
        SELECT array_agg(j), min(total_ns), round((sum(weight * total_ns) / sum(weight))::numeric), sum(weight),
               whole - sum(weight), heaviest
        INTO slow, tail.threshold_ns, tail.mean_ns, tail.slow, tail.rest, tail.weight
        FROM unnest(slow) j WHERE total_ns >= marks[i] AND total_ns > marks[1];
        EXIT WHEN slow IS NULL;
        tails := tails || (tail_hops(tail, slow, marks[1], hop_medians, path.steps) || jsonb_build_object(
            'percent', CASE i WHEN 2 THEN 1 ELSE 0.1 END, 'journeys', round(tail.slow::numeric),
            'threshold_ns', tail.threshold_ns, 'mean_ns', tail.mean_ns, 'excess_ns', tail.mean_ns - marks[1],
            'dimensions', tail_dimensions(tail, journeys, slow, marks[1], hop_medians, path),
            'incidents', (SELECT jsonb_agg(tail_incident(tail, journeys, kind, sample.incidents) ORDER BY n)
                          FROM unnest(tail_kinds()) WITH ORDINALITY k(kind, n))));
    END LOOP;
    RETURN jsonb_build_object('journeys', coalesce(whole, 0)::bigint, 'median_ns', marks[1],
                              'sampled', coalesce(heaviest > 1, false), 'tails', tails);
END $$;

CREATE FUNCTION hopstitch_private.sample_tail(path text, since timestamptz, until timestamptz, dimensions jsonb,
                                              appliance text)
RETURNS hopstitch_private.tail_sample STABLE LANGUAGE plpgsql
SET search_path = hopstitch_private, pg_temp SET plan_cache_mode = force_custom_plan AS $$
DECLARE
    candidates paths[];
    newest paths;
    path_ids bigint[];
    budget bigint;
    total bigint;
BEGIN
    PERFORM check_names(path, NULL, dimensions, NULL);
    candidates := ARRAY(SELECT p FROM paths p
                        WHERE p.name = path AND (sample_tail.appliance IS NULL OR p.appliance = sample_tail.appliance)
                          AND p.last_time + interval '1 s' > coalesce(since, '-infinity')
                          AND p.first_time < coalesce(until, 'infinity') ORDER BY p.last_time DESC, p.id);
    newest := candidates[1];
    SELECT array_agg(id), greatest(round_down(since, '1 s'), min(first_time)),
           least(until, max(last_time) + interval '1 s')
    INTO path_ids, since, until FROM unnest(candidates) WHERE steps = newest.steps;
    -- A period that must be sampled anyway is sampled more lightly, so that a day costs little more than minutes do.
    total := (SELECT sum(count) FROM histogram_parts(path, 'total', since, until, 0, NULL, NULL, appliance));
    budget := CASE WHEN total > 65536 AND coalesce(dimensions, '{}') = '{}' THEN 12288 ELSE 32768 END;
    IF dimensions <> '{}' THEN
        -- The fewer journeys match, the more must be read.
        budget := budget * least(32, total / greatest(1, (
            SELECT min((SELECT coalesce(sum(count), 0)
                        FROM histogram_parts(path, 'total', since, until, 0, jsonb_build_object(d.key, d.value), NULL,
                                             appliance)))
            FROM jsonb_each(dimensions) d)));
    END IF;
    RETURN (newest, tail_journeys(path_ids, cardinality(newest.steps), since, until, dimensions, budget),
            ARRAY(SELECT (kind, begin_ns, end_ns)::tail_span FROM incidents i
                  WHERE kind = ANY (tail_kinds()) AND time >= since - interval '1 h' AND time < until + interval '1 h'
                    AND EXISTS (SELECT FROM paths p WHERE p.id = ANY (path_ids) AND p.appliance = i.appliance
                                                      AND (i.stream IS NULL OR i.stream = ANY (
                                                          string_to_array(array_to_string(p.streams, ' '), ' '))))));
END $$;

CREATE OR REPLACE FUNCTION hopstitch.why_slow(path text, since timestamptz DEFAULT NULL, until timestamptz DEFAULT NULL,
                                              dimensions jsonb DEFAULT NULL, appliance text DEFAULT NULL)
RETURNS jsonb STABLE SECURITY DEFINER
SET search_path = hopstitch_private, pg_temp SET jit = off SET work_mem = '64MB'
RETURN hopstitch_private.tail_report(hopstitch_private.sample_tail(path, since, until, dimensions, appliance));
COMMENT ON FUNCTION hopstitch.why_slow IS 'What sets the slowest 1% and 0.1% of a path''s journeys apart';
