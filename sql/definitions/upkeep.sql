-- Roll-ups and retention, which the collector calls on a connection of their own.

-- How far the appliance's live run has come, if it has one. Its latest data may be further on, if its clock was.
CREATE FUNCTION hopstitch_private.present_of(wanted_appliance text) RETURNS timestamptz STABLE LANGUAGE sql AS $$
    SELECT hopstitch_private.second_of(min(settled_ns)) FROM hopstitch_private.runs
    WHERE appliance = wanted_appliance AND mode = 'live' AND ended_ns IS NULL AND NOT crashed
      AND written BETWEEN now() - interval '1 min' AND now() + interval '1 min'
$$;

-- A capture's tail is not summed for a while, since the next file is likely to replace it.
CREATE FUNCTION hopstitch_private.may_roll_up(waiting hopstitch_private.unrolled) RETURNS boolean STABLE
RETURN ((waiting).capture < 0 AND (waiting).added > now() - interval '1 h') IS NOT true;

-- The minutes, or with a span of 60 the hours, that are over or have gone quiet. Once a capture has `ended`, also
-- the unfinished ones with many parts: a few cost a reader little more than their sum would.
-- Late journeys add to a live run's old minutes each second. Those that have been summed before are summed again only
-- once a minute, and hours once an hour, or their tables would have as many rows as that of the seconds.
CREATE FUNCTION hopstitch_private.due_roll_ups(wanted_appliance text, from_span integer, ended boolean)
RETURNS TABLE (path_id bigint, second bigint, steps integer, dimensions integer) LANGUAGE sql AS $$
    SELECT p.id, extract(epoch FROM w.start)::bigint, cardinality(p.steps), cardinality(p.dimensions)
    FROM (SELECT from_span * interval '60 s' AS width, present_of(wanted_appliance) AS present OFFSET 0) given,
         (SELECT path_id, round_down(time, from_span * interval '60 s') AS start, min(added) AS first_added,
                 max(added) AS added, count(*) AS parts
          FROM unrolled u WHERE span = from_span AND may_roll_up(u) GROUP BY 1, 2) w
    JOIN paths p ON p.id = w.path_id
    WHERE p.appliance = wanted_appliance
      AND (ended AND w.parts > 4 OR w.added NOT BETWEEN now() - width AND now() + '1 min'
           OR least(p.last_time, present) > w.start + width + '2 s'
              AND (ended OR present IS NULL OR w.first_added < now() - width
                   OR NOT EXISTS (SELECT FROM minute_histograms WHERE from_span = 1 AND appliance = wanted_appliance
                                    AND path_id = p.id AND NOT grouped AND time = w.start
                                  UNION ALL
                                  SELECT FROM hour_histograms WHERE from_span = 60 AND appliance = wanted_appliance
                                    AND path_id = p.id AND NOT grouped AND time = w.start)))
    ORDER BY w.start
$$;

-- Sums one path's waiting seconds of one minute, or minutes of one hour, into the next coarser table. The caller does
-- the same for the histograms by value, from `parts` into `new_part`, in this transaction.
CREATE FUNCTION hopstitch_private.roll_up_one(wanted_path bigint, from_span integer, start timestamptz,
                                              OUT new_part bigint, OUT parts bigint[])
LANGUAGE plpgsql SET jit = off SET work_mem = '64MB' AS $$
DECLARE
    path hopstitch_private.paths := (SELECT p FROM paths p WHERE id = wanted_path);
    source text := CASE from_span WHEN 1 THEN 'second_histograms' ELSE 'minute_histograms' END;
    target text := CASE from_span WHEN 1 THEN 'minute_histograms' ELSE 'hour_histograms' END;
    stop timestamptz := start + from_span * interval '60 s';
BEGIN
    new_part := uuid_hash_extended(gen_random_uuid(), 0);
    PERFORM pg_advisory_xact_lock(wanted_path); -- against remove_journeys()
    WITH taken AS (DELETE FROM unrolled u
                   WHERE path_id = path.id AND span = from_span AND time >= start AND time < stop AND may_roll_up(u)
                   RETURNING part)
    SELECT array_agg(part) INTO parts FROM taken;
    IF parts IS NULL THEN
        RETURN;
    END IF;
    EXECUTE format($merge$
        INSERT INTO %I
        SELECT $3, $2, $6, group_id, count, min_ns, max_ns, sum_ns, error_ns, hop, group_id <> 0, coarse, $1,
               quantiles(count, min_ns, max_ns, buckets, ranks), buckets, counts
        FROM (SELECT hop, group_id, sum(count)::bigint AS count, min(min_ns) AS min_ns, max(max_ns) AS max_ns,
                     sum(sum_ns) AS sum_ns, CASE WHEN every(error_ns IS NOT NULL) THEN max(error_ns) END AS error_ns,
                     bool_or(coarse) AS coarse, array_agg((buckets, counts)::bars) AS parts
              FROM %I
              WHERE appliance = $1 AND path_id = $2 AND grouped IN (false, true) AND time >= $3 AND time < $4
                AND part = ANY ($5) AND dimension IS NULL
              GROUP BY hop, group_id) totals,
             add_up(parts)
        $merge$, target, source) USING path.appliance, path.id, start, stop, parts, new_part;
    IF from_span = 1 THEN
        INSERT INTO unrolled VALUES (start, path.id, new_part, 60);
    END IF;
END $$;

-- Here and below, a null appliance means all.
CREATE FUNCTION hopstitch_private.stored_bytes(wanted_appliance text) RETURNS bigint LANGUAGE sql AS $$
    SELECT coalesce(sum(pg_total_relation_size(to_regclass(name))), 0) FROM hopstitch_private.partitions
    WHERE appliance = coalesce(wanted_appliance, appliance)
$$;

-- A partition is in use if the live run has come to it; or, with none, if its table was last written there.
-- It must be STABLE: with a later snapshot than its caller's, a new partition would look detached, and be dropped.
CREATE FUNCTION hopstitch_private.weighed_partitions(wanted_appliance text)
RETURNS TABLE (part hopstitch_private.partitions, bytes bigint, in_use boolean) STABLE LANGUAGE sql AS $$
    SELECT p, coalesce(pg_total_relation_size(to_regclass(p.name)), 0),
           coalesce(until > present AND since < present + '1 min',
                    written = max(written) OVER (PARTITION BY appliance, kind) AND written > now() - interval '1 h')
    FROM (SELECT name AS appliance, hopstitch_private.present_of(name) AS present FROM hopstitch_private.appliances
          WHERE name = coalesce(wanted_appliance, name) OFFSET 0) a
    JOIN hopstitch_private.partitions p USING (appliance)
$$;

-- The next partition to drop, if any. `ages` has seconds for each retention setting, or is null. Age counts from the
-- last write as well as from the data's own time, so that an old capture stays for a while after its import.
-- For size, those in use are spared, and so are minutes and hours up to `spared_bytes`. Journeys go first, but keep a
-- quarter of the size against seconds.
CREATE FUNCTION hopstitch_private.next_to_drop(wanted_appliance text, ages jsonb, size_limit bigint,
                                               spared_bytes bigint)
RETURNS TABLE (name text, parent text, attached boolean, detaching boolean) LANGUAGE sql AS $$
    SELECT p.name, p.parent, i.inhrelid IS NOT NULL, coalesce(i.inhdetachpending, false)
    FROM (SELECT (part).*, in_use, worth, retention, sum(bytes) OVER () AS all_bytes,
                 sum(bytes) OVER (PARTITION BY least(worth, 3)) AS level_bytes
          FROM hopstitch_private.weighed_partitions(wanted_appliance)
          JOIN hopstitch_private.partitioned k ON k.name = (part).kind) p
    LEFT JOIN pg_inherits i ON i.inhrelid = to_regclass(p.name)
    CROSS JOIN LATERAL (SELECT (greatest(p.until, p.written) + (ages ->> retention)::float8 * interval '1 s' < now()
                                OR i.inhdetachpending IS NOT false) IS true AS due) d
    WHERE (due OR NOT in_use AND all_bytes > size_limit AND (worth < 3 OR level_bytes > spared_bytes))
      AND NOT EXISTS (SELECT FROM hopstitch_private.unrolled u JOIN hopstitch_private.paths a ON a.id = u.path_id
                      WHERE a.appliance = p.appliance AND u.time >= p.since AND u.time < p.until
                        AND (p.kind = CASE u.span WHEN 1 THEN 'second_histograms' ELSE 'minute_histograms' END
                             OR p.kind = 'chunks' AND u.span = 1 AND a.dimensions <> '{}'))
    ORDER BY due DESC, CASE WHEN worth = 1 AND level_bytes < size_limit / 4 THEN 2.5 ELSE worth END, p.since LIMIT 1
$$;

-- Ends each partition in use that has an eighth of the size, and begins another for the rest of its period. Cuts fall
-- where no row that sums others can lie across them.
CREATE PROCEDURE hopstitch_private.cut_large_partitions(wanted_appliance text, size_limit bigint) LANGUAGE plpgsql AS $$
DECLARE
    large hopstitch_private.partitions;
    cut timestamptz;
    finding text := 'SELECT round_up(max(time) + ''1 s'', $1) FROM %I';
    grain interval;
BEGIN
    FOR large IN
        SELECT (part).* FROM weighed_partitions(wanted_appliance) WHERE in_use AND bytes > greatest(size_limit / 8, 1e6)
    LOOP
        grain := CASE WHEN large.kind IN ('chunks', 'order_parts') THEN '1 s'
                      WHEN large.kind = 'second_histograms' THEN '1 min' ELSE '1 h' END;
        EXECUTE format(finding, large.name) INTO cut USING grain;
        CONTINUE WHEN (cut < large.until) IS NOT true;
        COMMIT;
        EXECUTE format('ALTER TABLE %I DETACH PARTITION %I', large.parent, large.name);
        EXECUTE format(finding, large.name) INTO cut USING grain; -- again, now that nothing can be written
        cut := least(cut, large.until);
        EXECUTE format('ALTER TABLE %I ATTACH PARTITION %I FOR VALUES FROM (%L) TO (%L)', large.parent, large.name,
                       large.since, cut);
        UPDATE partitions SET until = cut WHERE name = large.name;
        PERFORM ensure_partition(large.kind, large.appliance, cut) WHERE cut < large.until;
        COMMIT;
    END LOOP;
END $$;

-- After DETACH ... CONCURRENTLY, which cannot run in a function.
CREATE FUNCTION hopstitch_private.drop_detached(wanted text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    gone hopstitch_private.partitions;
BEGIN
    DELETE FROM partitions WHERE name = wanted RETURNING * INTO gone;
    EXECUTE format('DROP TABLE IF EXISTS %I', wanted);
    UPDATE appliances
    SET journeys_from = greatest(journeys_from, CASE gone.kind WHEN 'chunks' THEN gone.until END),
        seconds_from = greatest(seconds_from, CASE gone.kind WHEN 'second_histograms' THEN gone.until END),
        minutes_from = greatest(minutes_from, CASE gone.kind WHEN 'minute_histograms' THEN gone.until END)
    WHERE name = gone.appliance AND gone.since <= now(); -- one from a clock that ran ahead says nothing of the present
    IF gone.kind = 'chunks' THEN
        DELETE FROM origins
        WHERE used_until <= coalesce((SELECT min(since) FROM partitions WHERE kind = 'chunks'), gone.until);
    END IF;
    IF gone.kind = 'hour_histograms' THEN
        UPDATE paths SET first_time = gone.until
        WHERE appliance = gone.appliance AND first_time >= gone.since AND first_time < gone.until
          AND last_time >= gone.until;
    END IF;
END $$;

-- Alerts and runs stay as long as the hours do.
CREATE FUNCTION hopstitch_private.forget_history(wanted_appliance text, ages jsonb) RETURNS void LANGUAGE sql AS $$
    DELETE FROM hopstitch_private.alerts
    WHERE appliance = wanted_appliance AND alert ->> 'resolved_ns' IS NOT NULL
      AND written + (ages ->> 'hours')::float8 * interval '1 s' < now();
    DELETE FROM hopstitch_private.captures
    WHERE appliance = wanted_appliance AND finished AND opened + (ages ->> 'hours')::float8 * interval '1 s' < now();
    DELETE FROM hopstitch_private.runs
    WHERE appliance = wanted_appliance AND (ended_ns IS NOT NULL OR crashed)
      AND written + (ages ->> 'hours')::float8 * interval '1 s' < now();
$$;
