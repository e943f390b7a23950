-- The parts of `hopstitch report`, as JSON. They read the public views alone, so a hub answers too. A null `owner`
-- means every appliance. Instants are strings, and a list that may be cut is {"total": N, "items": [...]}.

CREATE FUNCTION hopstitch_private.length_of(spans int8multirange) RETURNS bigint IMMUTABLE
RETURN (SELECT coalesce(sum(upper(s) - lower(s)), 0) FROM unnest(spans) s);

CREATE FUNCTION hopstitch_private.first_of(items json[], most bigint) RETURNS json STABLE
RETURN json_build_object('total', coalesce(cardinality(items), 0), 'items', coalesce(items[:most], '{}'));

-- What decides a report's scope. A hub's views lack what it has not attached, so that is an error.
CREATE FUNCTION hopstitch_private.report_database() RETURNS json LANGUAGE plpgsql
SET search_path = hopstitch, hopstitch_private, pg_temp AS $$
DECLARE
    is_hub boolean := to_regclass('hopstitch_private.shards') IS NOT NULL;
    kept record;
BEGIN
    IF is_hub THEN
        SELECT max((report).seconds_from) AS seconds_from, max((report).minutes_from) AS minutes_from,
               string_agg(format('shard %s: %s', (shard).name, trouble(shard, report, problem)), '; ')
                   FILTER (WHERE trouble(shard, report, problem) IS NOT NULL) AS trouble
        INTO kept FROM reports();
    ELSE
        SELECT seconds_from, minutes_from, NULL::text AS trouble INTO kept FROM hopstitch_shard.report();
    END IF;
    IF kept.trouble IS NOT NULL THEN
        RAISE connection_exception USING MESSAGE = kept.trouble;
    END IF;
    RETURN json_build_object(
        'hub', is_hub, 'seconds_from', to_ns(kept.seconds_from), 'minutes_from', to_ns(kept.minutes_from),
        'appliances', ARRAY(SELECT json_build_object('name', appliance, 'first', min(begin_ns), 'last', max(end_ns),
                                                     'settled', min(end_ns) FILTER (WHERE running))
                            FROM coverage GROUP BY appliance ORDER BY appliance COLLATE "C"),
        'paths', ARRAY(SELECT json_build_object('name', path, 'appliance', appliance, 'dimensions', dimensions,
                                                'first', to_ns(first_time), 'last', to_ns(last_time))
                       FROM hopstitch.paths ORDER BY path COLLATE "C"));
END $$;

-- The part of the period that each appliance's runs and captures cover. One that began later has no row.
CREATE FUNCTION hopstitch_private.covered(owner text, from_ns bigint, to_ns bigint)
RETURNS TABLE (appliance text, spans int8multirange) STABLE LANGUAGE sql AS $$
    SELECT c.appliance, range_agg(int8range(begin_ns, end_ns)) * int8multirange(int8range(from_ns, to_ns))
    FROM hopstitch.coverage c WHERE (owner IS NULL OR c.appliance = owner) AND begin_ns < to_ns GROUP BY 1
$$;

-- Where causes overlap, the time goes to the first of them, so that it counts once.
CREATE FUNCTION hopstitch_private.report_blind(owner text, from_ns bigint, to_ns bigint, most bigint) RETURNS json
LANGUAGE sql SET search_path = hopstitch, hopstitch_private, pg_temp AS $$
    WITH period AS (SELECT int8multirange(int8range(from_ns, to_ns)) AS whole),
    seen AS MATERIALIZED (SELECT * FROM covered(owner, from_ns, to_ns)),
    causes AS MATERIALIZED (
        SELECT appliance, cause, min(rank) AS rank, range_agg(span) * (SELECT whole FROM period) AS spans
        FROM (SELECT appliance, concat_ws(' ', cause, subject) AS cause, 1 AS rank,
                     int8range(begin_ns, greatest(begin_ns, coalesce(end_ns, to_ns))) AS span
              FROM hopstitch.gaps WHERE begin_ns < to_ns AND (owner IS NULL OR appliance = owner)
              UNION ALL
              SELECT appliance, 'not_running', 2, unnest(whole - spans) FROM seen, period
              UNION ALL
              SELECT NULL, 'not_running', 2, unnest(whole) FROM period WHERE NOT EXISTS (SELECT FROM seen)
              UNION ALL
              SELECT appliance, 'own_drop', 3, int8range(begin_ns, greatest(begin_ns + 1, end_ns))
              FROM hopstitch.incidents
              WHERE kind = 'own_drop' AND end_ns >= from_ns AND time < to_time(to_ns)
                AND (owner IS NULL OR appliance = owner)) each_cause
        GROUP BY 1, 2
    ), own AS MATERIALIZED (
        SELECT appliance, cause,
               spans - coalesce((SELECT range_agg(s) FROM causes o, unnest(o.spans) s
                                 WHERE o.appliance = c.appliance AND (o.rank, o.cause) < (c.rank, c.cause)),
                                '{}') AS spans
        FROM causes c
    )
    SELECT json_build_object(
        'blind_ns', (SELECT length_of(range_agg(s)) FROM own, unnest(spans) s),
        'first_seen', (SELECT min(lower(spans))::text FROM seen),
        'last_seen', (SELECT max(upper(spans))::text FROM seen),
        'causes', ARRAY(SELECT json_build_object('appliance', appliance, 'cause', cause, 'blind_ns', length_of(spans),
                                                 'periods', (SELECT count(*) FROM unnest(spans)))
                        FROM own WHERE NOT isempty(spans) ORDER BY length_of(spans) DESC, appliance, cause),
        'periods', first_of(ARRAY(SELECT json_build_object('appliance', appliance, 'cause', cause,
                                                           'from', lower(s)::text, 'to', upper(s)::text,
                                                           'length_ns', upper(s) - lower(s))
                                  FROM own, unnest(spans) s
                                  ORDER BY upper(s) - lower(s) DESC, lower(s), appliance), most),
        'dropped_journeys', (SELECT coalesce(sum(journeys), 0) FROM hopstitch.gaps
                             WHERE (owner IS NULL OR appliance = owner) AND coalesce(begin_ns, end_ns) < to_ns
                               AND coalesce(end_ns, to_ns) > from_ns))
$$;

-- A reason is counted for lost and partial journeys together, so in each step `lost` is known only within bounds:
-- `lost_at_least` leaves out all that measuring may have missed, and `lost_at_most` what the input's end cut off.
CREATE FUNCTION hopstitch_private.report_outcomes(owner text, from_ns bigint, to_ns bigint, most bigint, step_ns bigint,
                                                  wanted text) RETURNS json
LANGUAGE sql SET search_path = hopstitch, hopstitch_private, pg_temp AS $$
    WITH counts AS MATERIALIZED (
        SELECT * FROM count_journeys(path => wanted, since => to_time(from_ns), until => to_time(to_ns),
                                     bucket => step_ns / 1000000000 * interval '1 s', appliance => owner)
    ), steps AS MATERIALIZED (
        SELECT time, complete, partial, filtered, lost, complete + partial + lost - cut_off AS judged,
               greatest(lost - cut_off - unseen, 0) AS at_least, lost - greatest(cut_off - partial, 0) AS at_most
        FROM (SELECT time, coalesce(sum(count) FILTER (WHERE status = 'complete'), 0) AS complete,
                     coalesce(sum(count) FILTER (WHERE status = 'partial'), 0) AS partial,
                     coalesce(sum(count) FILTER (WHERE status = 'filtered'), 0) AS filtered,
                     coalesce(sum(count) FILTER (WHERE status = 'lost'), 0) AS lost,
                     coalesce(sum(count) FILTER (WHERE reason = 'capture_ended'), 0) AS cut_off,
                     coalesce(sum(count) FILTER (WHERE reason NOT IN ('capture_ended', 'no_reply', 'feed_gap')), 0)
                         AS unseen
              FROM counts GROUP BY time) sums
    )
    SELECT json_build_object(
        'complete', coalesce(sum(complete), 0), 'partial', coalesce(sum(partial), 0),
        'filtered', coalesce(sum(filtered), 0), 'lost', coalesce(sum(lost), 0), 'judged', coalesce(sum(judged), 0),
        'lost_at_least', coalesce(sum(at_least), 0), 'lost_at_most', coalesce(sum(at_most), 0),
        'reasons', ARRAY(SELECT json_build_object('reason', reason, 'count', sum(count)) FROM counts
                         WHERE reason IS NOT NULL GROUP BY reason ORDER BY sum(count) DESC, reason),
        'most_lost', first_of(ARRAY(SELECT json_build_object('time', to_ns(time)::text, 'judged', judged,
                                                             'lost', at_most)
                                    FROM steps WHERE at_most > 0 ORDER BY at_most DESC, time), most))
    FROM steps
$$;

CREATE FUNCTION hopstitch_private.report_feeds(owner text, from_ns bigint, to_ns bigint, most bigint) RETURNS json
LANGUAGE sql SET search_path = hopstitch, hopstitch_private, pg_temp AS $$
    WITH channels AS MATERIALIZED (SELECT * FROM channel_health(NULL, to_time(from_ns), to_time(to_ns), owner))
    SELECT json_build_object(
        'streams', ARRAY(
            SELECT row_to_json(s)
            FROM (SELECT appliance, stream, sum(messages) AS messages, sum(gaps) AS gaps, sum(missing) AS missing,
                         sum(coalesce((counters -> 'own_missing')::bigint, 0)) AS own_missing,
                         sum(restarts) AS restarts, count(DISTINCT time) FILTER (WHERE stale) AS stale_seconds,
                         sum(tcp_retransmissions) AS tcp_retransmissions, sum(tcp_resets) AS tcp_resets,
                         sum(tcp_mirror_lost_bytes) AS tcp_mirror_lost_bytes
                  FROM feed_health
                  WHERE time >= to_time(from_ns) AND time < to_time(to_ns) AND (owner IS NULL OR appliance = owner)
                  GROUP BY 1, 2 ORDER BY 2, 1) s),
        'lines', ARRAY(
            SELECT row_to_json(l)
            FROM (SELECT appliance, stream, line, sum(first) AS first,
                         sum(sum(first)) OVER (PARTITION BY appliance, stream) AS of_numbers, sum(gaps) AS gaps,
                         sum(missing) AS missing
                  FROM line_health
                  WHERE time >= to_time(from_ns) AND time < to_time(to_ns) AND (owner IS NULL OR appliance = owner)
                  GROUP BY 1, 2, 3 ORDER BY 2, 1, 3) l),
        'channel_count', (SELECT count(*) FROM channels),
        'channels_from', (SELECT to_ns(min(since))::text FROM channels),
        'channels_to', (SELECT to_ns(max(until))::text FROM channels),
        'troubled_channels', first_of(ARRAY(
            SELECT row_to_json(c)
            FROM (SELECT appliance, stream, channel, messages, gaps, missing, own_missing, restarts, stale_periods
                  FROM channels WHERE gaps + missing + own_missing + restarts + stale_periods > 0
                  ORDER BY missing DESC, gaps DESC, stale_periods DESC, restarts DESC, stream, channel, appliance) c),
            most))
$$;

-- An alert fires after its window, which may be the period's last, so it counts from when its trouble began.
CREATE FUNCTION hopstitch_private.report_alerts(owner text, from_ns bigint, to_ns bigint, most bigint) RETURNS json
LANGUAGE sql SET search_path = hopstitch, hopstitch_private, pg_temp AS $$
    WITH firings AS MATERIALIZED (
        SELECT appliance, name, kind, severity, subject, summary, fired_ns, resolved_ns, silenced,
               array_position('{critical,warning,info}', severity) AS rank,
               int8range(greatest(fired_ns, from_ns), greatest(fired_ns, from_ns, least(resolved_ns, to_ns))) AS span
        FROM hopstitch.alerts
        WHERE least(since_ns, fired_ns) < to_ns
          AND (resolved_ns IS NULL OR resolved_ns > from_ns OR fired_ns >= from_ns)
          AND (owner IS NULL OR appliance = owner)
    )
    SELECT json_build_object(
        'rules', ARRAY(SELECT json_build_object('name', name, 'kind', kind, 'severity', severity, 'firings', count(*),
                                                'subjects', count(DISTINCT subject),
                                                'firing_ns', length_of(range_agg(span)))
                       FROM firings GROUP BY rank, severity, name, kind ORDER BY rank, count(*) DESC, name, kind),
        'firings', first_of(ARRAY(
            SELECT json_build_object('appliance', appliance, 'name', name, 'severity', severity, 'subject', subject,
                                     'summary', summary, 'silenced', silenced, 'from', fired_ns::text,
                                     'to', resolved_ns::text)
            FROM firings
            ORDER BY rank, coalesce(upper(span) - lower(span), 0) DESC, fired_ns, name, subject, appliance), most))
$$;

-- A clock is judged in each whole second that was covered. Bounds that have crossed prove only that it moved. A claim
-- that a proof contradicts counts for nothing, and a second with no row is unknown.
CREATE FUNCTION hopstitch_private.report_clocks(owner text, from_ns bigint, to_ns bigint, most bigint, limit_ns bigint)
RETURNS json LANGUAGE sql SET search_path = hopstitch, hopstitch_private, pg_temp SET work_mem = '64MB' AS $$
    WITH states AS MATERIALIZED (
        SELECT appliance, kind, name,
               CASE WHEN at_least > limit_ns THEN 'proven_outside' WHEN at_most <= limit_ns THEN 'proven_within'
                    WHEN claimed_ns > limit_ns THEN 'claimed_outside'
                    WHEN claimed_ns >= at_least THEN 'claimed_within' END AS state,
               max(claimed_ns) AS claimed_ns, max(at_least) AS at_least, max(at_most) AS at_most,
               range_agg(int8range(second_ns, second_ns + 1000000000)) AS spans
        FROM (SELECT appliance, to_ns(time) AS second_ns, errors FROM clock_errors
              WHERE time >= to_time(from_ns) AND time < to_time(to_ns) AND (owner IS NULL OR appliance = owner)
              OFFSET 0) seconds,
             jsonb_to_recordset(errors) e(kind text, name text, claimed_ns bigint, low_ns bigint, high_ns bigint),
             LATERAL (SELECT greatest(low_ns, -high_ns, 0) AS at_least,
                             CASE WHEN low_ns <= high_ns
                                  THEN greatest(-low_ns, high_ns) END AS at_most) proof
        GROUP BY 1, 2, 3, 4
    ), watched AS MATERIALIZED (
        SELECT appliance, range_agg(int8range(lower(s) + (1000000000 - lower(s) % 1000000000) % 1000000000,
                                              upper(s) - upper(s) % 1000000000)) AS spans
        FROM covered(owner, from_ns, to_ns), unnest(spans) s WHERE upper(s) - lower(s) >= 1000000000 GROUP BY 1
    ), sums AS MATERIALIZED (
        SELECT appliance, kind, name, max(claimed_ns) AS claimed_ns, nullif(max(at_least), 0) AS at_least,
               max(at_most) AS at_most,
               coalesce((array_agg(spans) FILTER (WHERE state = 'proven_outside'))[1], '{}') AS proven_outside,
               coalesce((array_agg(spans) FILTER (WHERE state = 'claimed_outside'))[1], '{}') AS claimed_outside,
               coalesce((array_agg(spans) FILTER (WHERE state = 'proven_within'))[1], '{}') AS proven_within,
               coalesce((array_agg(spans) FILTER (WHERE state = 'claimed_within'))[1], '{}') AS claimed_within
        FROM states GROUP BY 1, 2, 3
    ), judged AS MATERIALIZED (
        -- A second that was stored in two parts takes the worse.
        SELECT appliance, kind, name, claimed_ns, at_least, at_most, proven_outside,
               claimed_outside - proven_outside AS claimed_outside,
               proven_within - claimed_outside - proven_outside AS proven_within,
               claimed_within - proven_within - claimed_outside - proven_outside AS claimed_within,
               coalesce(spans, '{}') - claimed_within - proven_within - claimed_outside - proven_outside AS unknown
        FROM sums LEFT JOIN watched USING (appliance)
    )
    SELECT json_build_object(
        'limit_ns', limit_ns,
        'items', ARRAY(
            SELECT json_build_object('appliance', appliance, 'kind', kind, 'name', name, 'claimed_ns', claimed_ns,
                                     'proven_at_most_ns', at_most, 'proven_at_least_ns', at_least,
                                     'proven_within_ns', length_of(proven_within),
                                     'claimed_within_ns', length_of(claimed_within),
                                     'claimed_outside_ns', length_of(claimed_outside),
                                     'proven_outside_ns', length_of(proven_outside), 'unknown_ns', length_of(unknown))
            FROM judged ORDER BY length_of(proven_outside) DESC, length_of(claimed_outside) DESC, kind,
                                 name COLLATE "C", appliance),
        'periods', first_of(ARRAY(
            SELECT json_build_object('appliance', appliance, 'kind', kind, 'name', name, 'state', state,
                                     'from', lower(s)::text, 'to', upper(s)::text, 'length_ns', upper(s) - lower(s))
            FROM judged, LATERAL (VALUES (1, 'proven_outside', proven_outside), (2, 'claimed_outside', claimed_outside),
                                         (3, 'unknown', unknown)) v(rank, state, spans), unnest(spans) s
            ORDER BY rank, upper(s) - lower(s) DESC, lower(s), kind, name COLLATE "C", appliance), most))
$$;
