-- Finding a few journeys without unpacking the rest.

-- Journey `n` of a chunk, and how it ranks.
CREATE TYPE hopstitch_private.pick AS (score bigint, time timestamptz, path_id bigint, part bigint, n integer);

CREATE FUNCTION hopstitch_private.picked(picks hopstitch_private.pick[]) RETURNS SETOF hopstitch.journeys
STABLE LANGUAGE plpgsql
SET search_path = hopstitch_private, pg_temp SET plan_cache_mode = force_custom_plan SET jit = off AS $$
DECLARE
    since timestamptz := (SELECT min(time) FROM unnest(picks));
    until timestamptz := (SELECT max(time) FROM unnest(picks));
BEGIN
    RETURN QUERY
    SELECT (j.journey).*
    FROM (SELECT time, path_id, part, array_agg(n) AS numbers, array_agg(ordinality) AS places
          FROM unnest(picks) WITH ORDINALITY GROUP BY 1, 2, 3) k,
    LATERAL (SELECT n, (time, time_ns, path, message_id, status, reason, total_ns, error_ns, coarse, dimensions,
                        first_own_step, steps, ids, times_ns, hops_ns, errors_ns, corrections_ns, origins, appliance,
                        fields, inferred, inferred_hops)::hopstitch.journeys AS journey
             FROM journeys
             WHERE time = k.time AND path_id = k.path_id AND part = k.part AND n = ANY (k.numbers)
               AND time BETWEEN since AND until
             LIMIT cardinality(k.numbers)) j
    ORDER BY k.places[array_position(k.numbers, j.n)];
END $$;

CREATE OR REPLACE FUNCTION hopstitch.journeys_at(path text, time_ns bigint, appliance text DEFAULT NULL)
RETURNS SETOF hopstitch.journeys STABLE SECURITY DEFINER LANGUAGE plpgsql
SET search_path = hopstitch_private, pg_temp SET plan_cache_mode = force_custom_plan SET jit = off AS $$
DECLARE
    picks pick[];
BEGIN
    picks := ARRAY(
        SELECT (time_ns, c.time, c.path_id, c.part, i - 1)::pick
        FROM opened c JOIN paths p ON p.id = c.path_id, unnest(array_positions(c.starts, time_ns % 1000000000)) i
        WHERE c.time = second_of(time_ns) AND time_ns BETWEEN c.first_ns AND c.last_ns AND p.name = path
          AND (journeys_at.appliance IS NULL OR c.appliance = journeys_at.appliance)
        ORDER BY c.width DESC, c.part, i);
    RETURN QUERY SELECT * FROM picked(picks);
END $$;

-- What list_journeys() wants of one stored path.
CREATE TYPE hopstitch_private.search AS (
    path_id bigint, appliance text, hop integer, from_step integer, to_step integer, since_ns bigint, until_ns bigint,
    filter hopstitch_private.value_filter, min_ns bigint, max_ns bigint, status smallint, slowest boolean,
    needs_hop boolean, max_rows integer,
    guide jsonb -- one of the values in the filter: its histograms bound the journeys that have them all
);

-- The best of `best` and of the journeys in `more`, which names chunks.
CREATE FUNCTION hopstitch_private.improve(s hopstitch_private.search, best hopstitch_private.pick[],
                                          more hopstitch_private.pick[]) RETURNS hopstitch_private.pick[]
STABLE LANGUAGE plpgsql AS $$
DECLARE
    times timestamptz[] := ARRAY(SELECT DISTINCT time FROM unnest(more));
    parts bigint[] := ARRAY(SELECT part FROM unnest(more));
    to_beat bigint := best[s.max_rows].score;
BEGIN
    RETURN ARRAY(
        SELECT (score, time, path_id, part, n)::pick
        FROM (SELECT * FROM unnest(best)
              UNION ALL
              SELECT r.score, c.time, c.path_id, c.part, n
              FROM chunks c,
                   LATERAL (SELECT c.starts || ''::bytea AS starts, c.offsets || ''::bytea AS offsets, c.variants[:],
                                   c.variant_numbers || ''::bytea AS numbers, c.statuses[:], c.first_own_steps[:]
                            OFFSET 0) o,
                   each_passing(s.filter, c.count, c.value_texts, c.value_places, c.groups) n,
                   LATERAL (SELECT c.first_ns - c.first_ns % 1000000000 + entry(o.starts, n) AS time_ns,
                                   variant_of(o.numbers, o.variants, n) AS variant,
                                   packed_offset(o.offsets, c.width, n, s.to_step)
                                   - packed_offset(o.offsets, c.width, n, s.from_step) AS latency_ns) l,
                   LATERAL (SELECT CASE WHEN s.slowest THEN latency_ns ELSE time_ns END AS score) r
              WHERE c.appliance = s.appliance AND c.time = ANY (times)
                AND c.path_id = s.path_id AND c.part = ANY (parts)
                AND (to_beat IS NULL OR r.score > to_beat) AND time_ns >= s.since_ns AND time_ns < s.until_ns
                AND (s.status IS NULL OR o.statuses[variant + 1] = s.status)
                AND (NOT s.needs_hop OR latency_ns BETWEEN s.min_ns AND s.max_ns
                                        AND o.first_own_steps[variant + 1] < s.to_step)) candidates
        ORDER BY score DESC, time DESC, part, n LIMIT s.max_rows);
END $$;

-- Takes chunks from `queue`, highest possible score first, until no other can matter.
CREATE FUNCTION hopstitch_private.improve_from(s hopstitch_private.search, best hopstitch_private.pick[],
                                               queue refcursor) RETURNS hopstitch_private.pick[]
STABLE LANGUAGE plpgsql AS $$
DECLARE
    chunk hopstitch_private.pick;
    more hopstitch_private.pick[];
    appetite integer := 4;
BEGIN
    LOOP
        more := '{}';
        WHILE cardinality(more) < appetite LOOP
            FETCH queue INTO chunk;
            EXIT WHEN NOT FOUND OR chunk.score <= best[s.max_rows].score;
            more := more || chunk;
        END LOOP;
        EXIT WHEN more = '{}';
        best := improve(s, best, more);
        appetite := least(2 * appetite, 512);
    END LOOP;
    CLOSE queue;
    RETURN best;
END $$;

CREATE FUNCTION hopstitch_private.may_match(s hopstitch_private.search, first_ns bigint, last_ns bigint,
                                            statuses smallint[], lowest bigint[], highest bigint[]) RETURNS boolean
IMMUTABLE
RETURN last_ns >= (s).since_ns AND first_ns < (s).until_ns AND ((s).status IS NULL OR (s).status = ANY (statuses))
       AND (NOT (s).needs_hop OR greatest(lowest[(s).hop], (s).min_ns) <= least(highest[(s).hop], (s).max_ns));

CREATE FUNCTION hopstitch_private.newest(s hopstitch_private.search, best hopstitch_private.pick[])
RETURNS hopstitch_private.pick[] STABLE LANGUAGE plpgsql AS $$
DECLARE
    queue refcursor;
BEGIN
    OPEN queue NO SCROLL FOR
        SELECT last_ns, time, path_id, part, 0 FROM chunks
        WHERE appliance = s.appliance AND path_id = s.path_id
          AND time BETWEEN second_of(s.since_ns) AND second_of(s.until_ns)
          AND may_match(s, first_ns, last_ns, statuses, lowest, highest)
        ORDER BY time DESC, last_ns DESC;
    RETURN improve_from(s, best, queue);
END $$;

-- A rare status is looked for only in the minutes that counted it.
CREATE FUNCTION hopstitch_private.newest_with_status(s hopstitch_private.search, best hopstitch_private.pick[])
RETURNS hopstitch_private.pick[] STABLE LANGUAGE plpgsql AS $$
DECLARE
    minute_ns bigint;
    narrowed hopstitch_private.search := s;
BEGIN
    FOR minute_ns IN
        SELECT DISTINCT hopstitch.to_ns(round_down(time, '1 min'))
        FROM cover(s.path_id, '{0}', false, second_of(s.since_ns), second_of(s.until_ns) + '1 s', 60)
        WHERE counts[s.status + 1] > 0 ORDER BY 1 DESC
    LOOP
        narrowed.since_ns := greatest(s.since_ns, minute_ns);
        narrowed.until_ns := least(s.until_ns, minute_ns + 60000000000);
        EXIT WHEN narrowed.until_ns <= best[s.max_rows].score;
        best := newest(narrowed, best);
    END LOOP;
    RETURN best;
END $$;

-- In each second of the minute, a latency that no journey with the filter's first value exceeds. Null where none has
-- that value.
CREATE FUNCTION hopstitch_private.second_bounds(s hopstitch_private.search, minute timestamptz, minute_bound bigint)
RETURNS TABLE (second timestamptz, bound bigint) STABLE LANGUAGE plpgsql AS $$
DECLARE
    text_wanted text := (s.filter).texts[1];
    key integer := text_key(convert_to(coalesce(text_wanted, ''), 'UTF8'));
    stored_hop integer := (SELECT CASE WHEN cardinality(steps) = 2 THEN 1 ELSE s.hop END FROM paths
                           WHERE id = s.path_id);
BEGIN
    RETURN QUERY
    SELECT each_second, CASE WHEN known THEN found_ns ELSE minute_bound END
    FROM generate_series(minute, minute + '59 s', '1 s') each_second
    LEFT JOIN (SELECT time, every(value_texts IS NOT NULL) AS known,
                      max(entry(value_maxes, array_position(value_texts, text_wanted) - 1))
                          FILTER (WHERE slice = key % slices) AS found_ns
               FROM second_histograms
               WHERE appliance = s.appliance AND path_id = s.path_id AND grouped AND hop IN (0, stored_hop, s.hop)
                 AND time >= minute AND time < minute + '1 min'
                 AND coalesce(dimension = (s.filter).dimensions[1], true)
               GROUP BY time) h ON h.time = each_second;
END $$;

-- The histograms know each minute's maximum, so only the worst minutes' chunks are looked at.
CREATE FUNCTION hopstitch_private.slowest(s hopstitch_private.search, best hopstitch_private.pick[])
RETURNS hopstitch_private.pick[] STABLE LANGUAGE plpgsql AS $$
DECLARE
    since timestamptz := second_of(s.since_ns);
    until timestamptz := second_of(s.until_ns) + '1 s';
    worst record;
    queue refcursor;
BEGIN
    FOR worst IN
        SELECT array_agg(minute) AS minutes, array_agg(bound) AS bounds, max(bound) AS bound
        FROM (SELECT round_down(time, '1 min') AS minute, least(max(max_ns), s.max_ns) AS bound,
                     (row_number() OVER (ORDER BY max(max_ns) DESC) - 1) / s.max_rows AS round
              FROM path_parts(s.path_id, ARRAY[s.hop::smallint], since, until, 60, s.guide, NULL)
              WHERE max_ns >= s.min_ns AND min_ns <= s.max_ns
              GROUP BY 1) m
        GROUP BY round ORDER BY round
    LOOP
        EXIT WHEN worst.bound <= best[s.max_rows].score;
        OPEN queue NO SCROLL FOR
            SELECT least(c.highest[s.hop], m.bound, b.bound), c.time, c.path_id, c.part, 0
            FROM unnest(worst.minutes, worst.bounds) m(minute, bound),
                 LATERAL (SELECT m.minute, interval '1 min', m.bound WHERE s.guide IS NULL
                          UNION ALL
                          SELECT second, '1 s', bound FROM second_bounds(s, m.minute, m.bound)
                          WHERE s.guide IS NOT NULL AND bound IS NOT NULL) b(start, width, bound),
                 LATERAL (SELECT time, path_id, part, highest FROM chunks
                          WHERE appliance = s.appliance AND path_id = s.path_id AND time >= since AND time < until
                            AND time >= b.start AND time < b.start + b.width
                            AND may_match(s, first_ns, last_ns, statuses, lowest, highest)
                          OFFSET 0) c
            ORDER BY 1 DESC;
        best := improve_from(s, best, queue);
    END LOOP;
    RETURN best;
END $$;

CREATE OR REPLACE FUNCTION hopstitch.list_journeys(path text, hop text DEFAULT NULL, since_ns bigint DEFAULT NULL,
                                                   until_ns bigint DEFAULT NULL, dimensions jsonb DEFAULT NULL,
                                                   min_ns bigint DEFAULT NULL, max_ns bigint DEFAULT NULL,
                                                   status text DEFAULT NULL, sort text DEFAULT NULL,
                                                   max_rows integer DEFAULT NULL, appliance text DEFAULT NULL)
RETURNS SETOF hopstitch.journeys STABLE SECURITY DEFINER LANGUAGE plpgsql
SET search_path = hopstitch_private, pg_temp SET plan_cache_mode = force_custom_plan SET jit = off
SET enable_seqscan = off AS $$
DECLARE
    s search;
    named record;
    best pick[] := '{}';
BEGIN
    hop := coalesce(hop, 'total');
    PERFORM check_names(path, hop, dimensions, NULL);
    s.status := (SELECT i FROM generate_series(0, 3) i WHERE status_name(i) = status);
    s.max_rows := coalesce(max_rows, 100);
    IF status IS NOT NULL AND s.status IS NULL THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('status must be complete, partial, filtered or lost, not %L', status);
    ELSIF sort NOT IN ('slowest', 'newest') THEN
        RAISE invalid_parameter_value USING MESSAGE = format('sort must be slowest or newest, not %L', sort);
    ELSIF s.max_rows < 1 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'max_rows must be at least 1';
    END IF;
    -- Journeys that never finished have no total to be sorted by.
    s.slowest := sort IS DISTINCT FROM 'newest' AND (hop = 'total' AND status IN ('filtered', 'lost')) IS NOT TRUE;
    s.needs_hop := s.slowest OR hop <> 'total' OR min_ns IS NOT NULL OR max_ns IS NOT NULL;
    s.since_ns := greatest(since_ns, 0);
    s.until_ns := greatest(least(until_ns, 9223372036854775807), 0);
    s.min_ns := coalesce(min_ns, -9223372036854775807);
    s.max_ns := coalesce(max_ns, 9223372036854775807);
    s.guide := (SELECT jsonb_build_object(key, value) FROM jsonb_each(dimensions) LIMIT 1);
    FOR named IN SELECT h.*, p.appliance, p AS stored FROM hops_named(path, hop, list_journeys.appliance) h
                 JOIN paths p ON p.id = h.path_id
    LOOP
        s.path_id := named.path_id;
        s.appliance := named.appliance;
        s.hop := named.number;
        s.from_step := CASE WHEN named.total THEN 1 ELSE named.number END;
        s.to_step := CASE WHEN named.total THEN named.number ELSE named.number + 1 END;
        s.filter := filter_for(named.stored, dimensions);
        CONTINUE WHEN NOT (s.filter).possible;
        best := CASE WHEN s.slowest THEN slowest(s, best)
                     WHEN s.status IS NULL THEN newest(s, best) ELSE newest_with_status(s, best) END;
    END LOOP;
    RETURN QUERY SELECT * FROM picked(best);
END $$;
