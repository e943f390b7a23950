-- What a name has stored of a period, so that a capture can leave it out. See store/reimport/stored_ranges.h.

CREATE TYPE hopstitch_private.stored_range AS (
    since_ns bigint, until_ns bigint, -- both included
    count bigint,                     -- of journeys
    first_hop_ns double precision,    -- their sum
    capture bigint
);

-- The starts of the journeys that histograms count. Seconds stored by schema 10 or earlier do not say when their first
-- and last began, but their chunks may.
CREATE FUNCTION hopstitch_private.counted_ranges(path hopstitch_private.paths, low timestamptz, high timestamptz)
RETURNS SETOF hopstitch_private.stored_range LANGUAGE sql AS $$
    SELECT coalesce(nullif(since_ns, 0), c.first_ns, hopstitch.to_ns(time)),
           coalesce(CASE WHEN since_ns > 0 THEN until_ns END, c.last_ns, hopstitch.to_ns(time + s.width) - 1),
           count, first_hop_ns, capture
    FROM (SELECT time, width, abs(capture) AS capture, min(min_ns) FILTER (WHERE hop = 0) AS since_ns,
                 max(max_ns) FILTER (WHERE hop = 0) AS until_ns, sum(count) FILTER (WHERE hop = 0)::bigint AS count,
                 sum(sum_ns) FILTER (WHERE hop = 1) AS first_hop_ns
          FROM (SELECT *, interval '1 s' AS width FROM second_histograms WHERE time >= low
                UNION ALL
                SELECT *, '1 min' FROM minute_histograms
                WHERE time >= round_down(low, '1 min') AND finest_width(appliance, time) = '1 min'
                UNION ALL
                SELECT *, '1 h' FROM hour_histograms
                WHERE time >= round_down(low, '1 h') AND finest_width(appliance, time) = '1 h') h
          WHERE appliance = path.appliance AND path_id = path.id AND NOT grouped AND hop <= 1 AND time < high
          GROUP BY 1, 2, 3) s,
         LATERAL (SELECT CASE WHEN sum(k.count) >= s.count THEN min(first_ns) END AS first_ns,
                         CASE WHEN sum(k.count) >= s.count THEN max(last_ns) END AS last_ns
                  FROM chunks k WHERE since_ns = 0 AND s.width = '1 s' AND k.time = s.time
                                  AND appliance = path.appliance AND path_id = path.id) c
$$;

CREATE FUNCTION hopstitch_private.ranges_of(what text, owner text, subject text, low timestamptz, high timestamptz)
RETURNS SETOF hopstitch_private.stored_range LANGUAGE plpgsql SET plan_cache_mode = force_custom_plan AS $$
BEGIN
    CASE what
    WHEN 'counted' THEN
        RETURN QUERY SELECT r.* FROM paths p, counted_ranges(p, low, high) r WHERE appliance = owner AND name = subject;
    WHEN 'kept' THEN
        RETURN QUERY SELECT min(first_ns), max(last_ns), sum(count)::bigint, NULL::float8, abs(capture) FROM chunks
                     WHERE appliance = owner AND time >= low AND time < high
                       AND path_id IN (SELECT id FROM paths WHERE appliance = owner AND name = subject)
                     GROUP BY time, abs(capture);
    WHEN 'orders' THEN
        RETURN QUERY SELECT min(first_ns), max(first_ns), 0::bigint, NULL::float8, abs(capture) FROM order_parts
                     WHERE appliance = owner AND time >= low AND time < high AND stream = subject
                     GROUP BY time, abs(capture);
    ELSE
        RETURN QUERY
        SELECT DISTINCT hopstitch.to_ns(time), hopstitch.to_ns(time) + 999999999, 0::bigint, NULL::float8, abs(capture)
        FROM (SELECT appliance, time, stream, capture FROM feed_seconds WHERE what <> 'clocks'
              UNION ALL
              SELECT appliance, time, stream, capture FROM incidents WHERE what = 'incidents'
              UNION ALL
              SELECT appliance, time, NULL, capture FROM clock_seconds WHERE what = 'clocks' AND host IS NOT NULL) s
        WHERE appliance = owner AND time >= low AND time < high AND (subject = '' OR stream = subject);
    END CASE;
END $$;

-- Of others than the capture `own_id`. Unrelated captures, and those up to `apart_until_ns`, share nothing with it.
-- A range `is_compared` if it is of a capture whose packets are known.
CREATE FUNCTION hopstitch_private.stored_ranges(own_id bigint, kind text, subject text, first_second bigint,
                                                end_second bigint, apart_until_ns bigint, timeout_ns bigint)
RETURNS TABLE (since_ns bigint, until_ns bigint, count bigint, first_hop_ns double precision, is_compared boolean)
STABLE LANGUAGE sql SET search_path = hopstitch_private, pg_temp SET jit = off AS $$
    SELECT r.since_ns, r.until_ns, r.count, r.first_hop_ns, are_related(c, own) IS true
    FROM captures own
    CROSS JOIN ranges_of(kind, own.appliance, subject, to_timestamp(first_second), to_timestamp(end_second)) r
    LEFT JOIN captures c ON c.id = r.capture AND c.last_ns IS NOT NULL AND own.paths IS NOT NULL
    WHERE own.id = own_id AND r.capture IS DISTINCT FROM own_id
      AND (c.id IS NULL OR are_related(c, own) AND c.last_ns > apart_until_ns)
    UNION ALL
    -- What an appliance that is running has yet to store.
    SELECT *, 0, NULL, false
    FROM (SELECT greatest(r.started_ns, r.settled_ns - timeout_ns), hopstitch.to_ns(r.written + '1 min')
          FROM captures own JOIN runs r USING (appliance)
          WHERE own.id = own_id AND mode = 'live' AND ended_ns IS NULL AND NOT crashed) live(since_ns, until_ns)
    WHERE since_ns < end_second * 1000000000 AND until_ns >= first_second * 1000000000
    ORDER BY 1
$$;

-- The first and last second of anything that the name has stored, or is about to.
CREATE FUNCTION hopstitch_private.stored_period(owner text, OUT first_second bigint, OUT last_second bigint)
STABLE LANGUAGE sql SET search_path = hopstitch_private, pg_temp AS $$
    SELECT floor(extract(epoch FROM min(first))), ceil(extract(epoch FROM max(last)))
    FROM (SELECT min(first_time), max(last_time) FROM paths WHERE appliance = owner
          UNION ALL
          SELECT min(time), max(time) FROM feed_seconds WHERE appliance = owner
          UNION ALL
          SELECT min(time), max(time) FROM incidents WHERE appliance = owner
          UNION ALL
          SELECT hopstitch.to_time(started_ns), written + '1 min' FROM runs
          WHERE appliance = owner AND mode = 'live' AND ended_ns IS NULL AND NOT crashed) p(first, last)
$$;

-- Whether any of the paths has journeys in those seconds that no capture with known packets gave.
CREATE FUNCTION hopstitch_private.has_uncompared(owner text, wanted jsonb, first_second bigint, last_second bigint)
RETURNS boolean STABLE LANGUAGE sql AS $$
    SELECT EXISTS (SELECT FROM second_histograms h
                   WHERE appliance = owner AND NOT grouped AND hop = 0
                     AND path_id IN (SELECT id FROM paths WHERE appliance = owner AND wanted ? name)
                     AND time BETWEEN to_timestamp(first_second) AND to_timestamp(last_second)
                     AND NOT EXISTS (SELECT FROM captures WHERE id = abs(h.capture) AND last_ns IS NOT NULL))
$$;
