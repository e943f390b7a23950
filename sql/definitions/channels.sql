-- The health of each channel, and of each of its lines.

CREATE TYPE hopstitch_private.channel_figures AS (
    stream text, channel text, packets bigint, messages bigint, copies bigint, gaps bigint, missing bigint,
    filled_gaps bigint, restarts bigint, resends bigint, stale_periods bigint, own_missing bigint, last_ns bigint,
    since timestamptz, until timestamptz, appliance text
);

CREATE TYPE hopstitch_private.channel_line_figures AS (
    stream text, channel text, line text, address text, packets bigint, first bigint, gaps bigint, missing bigint,
    lead_count bigint, lead_min_ns bigint, lead_mean_ns bigint, lead_max_ns bigint, since timestamptz,
    until timestamptz, appliance text
);

-- For each stream, the period widened so that it cuts no stored row.
CREATE FUNCTION hopstitch_private.channel_periods(of_stream text, low timestamptz, high timestamptz, of_appliance text)
RETURNS TABLE (appliance text, stream text, since timestamptz, until timestamptz) STABLE LANGUAGE plpgsql
SET plan_cache_mode = force_custom_plan AS $$
BEGIN
    low := round_down(low, '1 s');
    high := round_up(high, '1 s');
    RETURN QUERY
    SELECT c.appliance, c.stream, least(low, min(c.time)), greatest(high, max(c.time + c.span * interval '1 s'))
    FROM channel_changes c
    WHERE (of_stream IS NULL OR c.stream = of_stream) AND (of_appliance IS NULL OR c.appliance = of_appliance)
      AND (low < high) IS NOT false
      AND (low IS NULL OR c.time >= round_down(low, '1 h') AND c.time + c.span * interval '1 s' > low)
      AND (high IS NULL OR c.time < high)
    GROUP BY 1, 2;
END $$;

CREATE FUNCTION hopstitch_private.sum_channels(stream text, since timestamptz, until timestamptz, appliance text)
RETURNS SETOF hopstitch_private.channel_figures STABLE
BEGIN ATOMIC
    SELECT p.stream, s.*, p.since, p.until, p.appliance
    FROM hopstitch_private.channel_periods(stream, since, until, appliance) p,
         LATERAL (SELECT channel, coalesce(sum(packets), 0), coalesce(sum(messages), 0), coalesce(sum(copies), 0),
                         coalesce(sum(gaps), 0), coalesce(sum(missing), 0), coalesce(sum(filled_gaps), 0),
                         coalesce(sum(restarts), 0), coalesce(sum(resends), 0), coalesce(sum(stale_periods), 0),
                         coalesce(sum(own_missing), 0), nullif(max(last_ns), 0)
                  FROM (SELECT unnest(channels) AS channel, unnest(packets) AS packets, unnest(messages) AS messages,
                               unnest(copies) AS copies, unnest(gaps) AS gaps, unnest(missing) AS missing,
                               unnest(filled_gaps) AS filled_gaps, unnest(restarts) AS restarts,
                               unnest(resends) AS resends, unnest(stale_periods) AS stale_periods,
                               unnest(own_missing) AS own_missing, unnest(last_ns) AS last_ns
                        FROM hopstitch_private.channel_changes c
                        WHERE c.appliance = p.appliance AND c.stream = p.stream AND line_number = 0
                          AND time >= p.since AND time < p.until) e
                  GROUP BY channel) s(channel, packets, messages, copies, gaps, missing, filled_gaps, restarts, resends,
                                      stale_periods, own_missing, last_ns);
END;

CREATE FUNCTION hopstitch_private.sum_channel_lines(stream text, since timestamptz, until timestamptz, appliance text)
RETURNS SETOF hopstitch_private.channel_line_figures STABLE
BEGIN ATOMIC
    SELECT p.stream, s.*, p.since, p.until, p.appliance
    FROM hopstitch_private.channel_periods(stream, since, until, appliance) p,
         LATERAL (SELECT channel, line, nullif(address, ''), coalesce(sum(packets), 0), coalesce(sum(first), 0),
                         coalesce(sum(gaps), 0), coalesce(sum(missing), 0), coalesce(sum(leads), 0),
                         min(lead_min) FILTER (WHERE leads <> 0), coalesce(sum(lead_sum), 0) / nullif(sum(leads), 0),
                         max(lead_max) FILTER (WHERE leads <> 0)
                  FROM (SELECT line, unnest(channels) AS channel, unnest(addresses) AS address,
                               unnest(packets) AS packets, unnest(first) AS first, unnest(gaps) AS gaps,
                               unnest(missing) AS missing, unnest(lead_counts) AS leads, unnest(lead_sums) AS lead_sum,
                               unnest(lead_mins) AS lead_min, unnest(lead_maxes) AS lead_max
                        FROM hopstitch_private.channel_changes c
                        WHERE c.appliance = p.appliance AND c.stream = p.stream AND line_number > 0
                          AND time >= p.since AND time < p.until) e
                  GROUP BY channel, line, address) s(channel, line, address, packets, first, gaps, missing, lead_count,
                                                     lead_min_ns, lead_mean_ns, lead_max_ns);
END;

CREATE OR REPLACE FUNCTION hopstitch.channel_health(stream text DEFAULT NULL, since timestamptz DEFAULT NULL,
                                                    until timestamptz DEFAULT NULL, appliance text DEFAULT NULL)
RETURNS TABLE (stream text, channel text, packets bigint, messages bigint, copies bigint, gaps bigint, missing bigint,
               filled_gaps bigint, restarts bigint, resends bigint, stale_periods bigint, own_missing bigint,
               last_ns bigint, since timestamptz, until timestamptz, appliance text)
STABLE SECURITY DEFINER SET search_path = hopstitch_private, pg_temp SET jit = off SET work_mem = '64MB'
BEGIN ATOMIC
    SELECT * FROM hopstitch_private.sum_channels(stream, since, until, appliance) c
    ORDER BY c.stream, c.channel, c.appliance;
END;

CREATE OR REPLACE FUNCTION hopstitch.channel_line_health(stream text DEFAULT NULL, since timestamptz DEFAULT NULL,
                                                         until timestamptz DEFAULT NULL, appliance text DEFAULT NULL)
RETURNS TABLE (stream text, channel text, line text, address text, packets bigint, first bigint, gaps bigint,
               missing bigint, lead_count bigint, lead_min_ns bigint, lead_mean_ns bigint, lead_max_ns bigint,
               since timestamptz, until timestamptz, appliance text)
STABLE SECURITY DEFINER SET search_path = hopstitch_private, pg_temp SET jit = off SET work_mem = '64MB'
BEGIN ATOMIC
    SELECT * FROM hopstitch_private.sum_channel_lines(stream, since, until, appliance) c
    ORDER BY c.stream, c.channel, c.line, c.appliance, c.address;
END;

CREATE FUNCTION hopstitch_private.unless_zero(numbers bigint[]) RETURNS bigint[] IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN 0 <> ANY (numbers) THEN numbers END;

-- Replaces one run's seconds of one minute, or minutes of one hour, with their sum.
CREATE FUNCTION hopstitch_private.merge_channel_changes(of_run hopstitch_private.runs, from_span integer,
                                                        start timestamptz, spared timestamptz) RETURNS void
LANGUAGE sql SET work_mem = '64MB' AS $$
    WITH taken AS (
        DELETE FROM channel_changes
        WHERE appliance = of_run.appliance AND run = of_run.id AND span = from_span AND time >= start
          AND time < start + from_span * interval '60 s' AND time IS DISTINCT FROM spared
        RETURNING *
    ), sums AS (
        SELECT stream, line_number, line, channel, address, sum(e.packets)::bigint AS packets,
               sum(e.gaps)::bigint AS gaps, sum(e.missing)::bigint AS missing, sum(e.messages)::bigint AS messages,
               sum(e.copies)::bigint AS copies, sum(e.filled_gaps)::bigint AS filled_gaps,
               sum(e.restarts)::bigint AS restarts, sum(e.resends)::bigint AS resends,
               sum(e.stale_periods)::bigint AS stale_periods, sum(e.own_missing)::bigint AS own_missing,
               max(e.last_ns) AS last_ns, sum(e.first)::bigint AS first, sum(leads)::bigint AS leads,
               sum(lead_sum)::bigint AS lead_sum, min(lead_min) FILTER (WHERE leads <> 0) AS lead_min,
               max(lead_max) FILTER (WHERE leads <> 0) AS lead_max
        FROM taken t,
             unnest(channels, addresses, t.packets, t.gaps, t.missing, t.messages, t.copies, t.filled_gaps, t.restarts,
                    t.resends, t.stale_periods, t.own_missing, t.last_ns, t.first, lead_counts, lead_sums, lead_mins,
                    lead_maxes)
                 e(channel, address, packets, gaps, missing, messages, copies, filled_gaps, restarts, resends,
                   stale_periods, own_missing, last_ns, first, leads, lead_sum, lead_min, lead_max)
        GROUP BY 1, 2, 3, 4, 5
    )
    INSERT INTO channel_changes
    SELECT start, of_run.id, from_span * 60, line_number, of_run.appliance, stream, line, array_agg(channel),
           unless_zero(array_agg(packets)), unless_zero(array_agg(gaps)), unless_zero(array_agg(missing)),
           unless_zero(array_agg(messages)), unless_zero(array_agg(copies)), unless_zero(array_agg(filled_gaps)),
           unless_zero(array_agg(restarts)), unless_zero(array_agg(resends)), unless_zero(array_agg(stale_periods)),
           unless_zero(array_agg(own_missing)), unless_zero(array_agg(last_ns)), array_agg(address),
           unless_zero(array_agg(first)), unless_zero(array_agg(leads)), unless_zero(array_agg(lead_sum)),
           array_agg(lead_min), array_agg(lead_max)
    FROM sums GROUP BY stream, line_number, line
$$;

-- A run keeps seconds for its last ten minutes, and minutes for its last day. Its first second stays too: like the
-- last, it is only part of a second, and a capture that has more of it takes its place.
CREATE PROCEDURE hopstitch_private.roll_up_channels(wanted_appliance text) LANGUAGE plpgsql AS $$
DECLARE
    recent hopstitch_private.runs;
    level record;
    spared timestamptz;
    start timestamptz;
BEGIN
    FOR recent IN SELECT * FROM runs WHERE appliance = wanted_appliance AND written > now() - interval '1 h' LOOP
        FOR level IN SELECT * FROM (VALUES (1, interval '10 min'), (60, interval '24 h')) v(span, age) LOOP
            spared := (SELECT min(time) FROM channel_changes
                       WHERE appliance = wanted_appliance AND run = recent.id AND span = 1 AND level.span = 1);
            FOR start IN
                SELECT DISTINCT round_down(time, level.span * interval '60 s') FROM channel_changes
                WHERE appliance = wanted_appliance AND run = recent.id AND span = level.span
                  AND time < round_down(second_of(recent.settled_ns) - level.age, level.span * interval '60 s')
                  AND time IS DISTINCT FROM spared
            LOOP
                PERFORM merge_channel_changes(recent, level.span, start, spared);
                COMMIT;
            END LOOP;
        END LOOP;
    END LOOP;
END $$;
