-- Imports and replays: what each has stored, and taking that out again. A capture's rows have its ID in their column
-- `capture`. Those of its tail, which the capture that continues it replaces, have the negated ID.

-- Captures that share a path's name or a whole stream continue one another, and must not overlap.
CREATE FUNCTION hopstitch_private.are_related(a hopstitch_private.captures, b hopstitch_private.captures)
RETURNS boolean STABLE
RETURN (a).appliance = (b).appliance
       AND ((a).paths ?| ARRAY(SELECT jsonb_object_keys((b).paths))
            OR EXISTS (SELECT FROM jsonb_each((a).streams) WHERE (b).streams -> key = value));

-- The related captures that reach past `since_ns`, and the last before it; oldest first. `paths` and `streams` are
-- those of the config that asks.
CREATE FUNCTION hopstitch_private.related_captures(owner text, paths jsonb, streams jsonb, since_ns bigint)
RETURNS TABLE (id bigint, follows bigint, last_ns bigint, silence_ns bigint, has_snapshot boolean, intact boolean,
               has_our_paths boolean, has_only_ours boolean, changed_path text) LANGUAGE sql AS $$
    WITH related AS NOT MATERIALIZED (
        SELECT c.* FROM captures c
        WHERE c.appliance = owner AND finished
          AND are_related(c, jsonb_populate_record(NULL::captures, jsonb_build_object('appliance', owner, 'paths', $2,
                                                                                      'streams', $3)))
    )
    SELECT id, follows, last_ns, silence_ns, snapshot IS NOT NULL, intact,
           r.paths ?& ARRAY(SELECT jsonb_object_keys($2)),
           $2 ?& ARRAY(SELECT jsonb_object_keys(r.paths)) AND $3 ?& ARRAY(SELECT jsonb_object_keys(r.streams)),
           (SELECT min(key) FROM jsonb_each(r.paths) WHERE value -> 'definition' <> $2 -> key -> 'definition')
    FROM related r
    WHERE last_ns >= coalesce((SELECT max(last_ns) FROM related WHERE last_ns < since_ns), since_ns)
    ORDER BY last_ns, snapshot IS NOT NULL, id
$$;

-- Whether the seconds of that hour, and the journeys that stand in for their values, are all still there.
CREATE FUNCTION hopstitch_private.can_roll_up_again(path hopstitch_private.paths, hour timestamptz) RETURNS boolean
LANGUAGE sql AS $$
    WITH totals AS (
        SELECT level, sum(count) AS count
        FROM (SELECT 1 AS level, * FROM second_histograms h
              WHERE NOT EXISTS (SELECT FROM unrolled u
                                WHERE u.path_id = h.path_id AND span = 1 AND u.time = h.time AND u.part = h.part)
              UNION ALL SELECT 2, * FROM minute_histograms
              UNION ALL SELECT 3, * FROM hour_histograms) levels
        WHERE appliance = path.appliance AND path_id = path.id AND NOT grouped AND hop = 0 AND time >= hour
          AND time < hour + '1 h'
        GROUP BY level
    )
    SELECT (SELECT max(count) <= coalesce(max(count) FILTER (WHERE level = 1), 0) FROM totals) AND NOT EXISTS (
        SELECT time, unnest(chunk_parts) FROM second_histograms
        WHERE appliance = path.appliance AND path_id = path.id AND grouped AND hop = 0 AND time >= hour
          AND time < hour + '1 h'
        EXCEPT
        SELECT time, part FROM chunks
        WHERE appliance = path.appliance AND path_id = path.id AND time >= hour AND time < hour + '1 h')
$$;

-- Deletes the journeys and histograms that have one of the `tags`, but for the `spared` paths. Hours whose sums include
-- them are summed afresh. False, with nothing deleted, if that can no longer be done.
CREATE FUNCTION hopstitch_private.remove_journeys(owner text, tags bigint[], spared text[]) RETURNS boolean
LANGUAGE plpgsql SET plan_cache_mode = force_custom_plan AS $$
DECLARE
    low timestamptz := (SELECT since FROM captures WHERE id = abs(tags[1]));
    high timestamptz := (SELECT until FROM captures WHERE id = abs(tags[1]));
    path_ids bigint[] := ARRAY(SELECT id FROM paths WHERE appliance = owner AND name <> ALL (spared) ORDER BY id);
    rolled_paths bigint[];
    rolled_hours timestamptz[];
    rolled record;
BEGIN
    PERFORM pg_advisory_xact_lock(id) FROM unnest(path_ids) id;
    SELECT array_agg(path_id), array_agg(hour) INTO rolled_paths, rolled_hours
    FROM (SELECT DISTINCT path_id, round_down(time, '1 h') AS hour FROM second_histograms h
          WHERE appliance = owner AND capture = ANY (tags) AND path_id = ANY (path_ids) AND hop = 0 AND NOT grouped
            AND time BETWEEN low AND high
            AND NOT EXISTS (SELECT FROM unrolled u
                            WHERE u.path_id = h.path_id AND span = 1 AND u.time = h.time AND u.part = h.part)) r;
    IF EXISTS (SELECT FROM unnest(rolled_paths, rolled_hours) r(id, hour) JOIN paths p USING (id)
               WHERE NOT can_roll_up_again(p, hour)) THEN
        RETURN false;
    END IF;
    DELETE FROM unrolled WHERE capture = ANY (tags) AND path_id = ANY (path_ids);
    DELETE FROM second_histograms
    WHERE appliance = owner AND capture = ANY (tags) AND path_id = ANY (path_ids) AND time BETWEEN low AND high;
    DELETE FROM chunks
    WHERE appliance = owner AND capture = ANY (tags) AND path_id = ANY (path_ids) AND time BETWEEN low AND high;
    FOR rolled IN SELECT *, hour + '1 h' AS until FROM unnest(rolled_paths, rolled_hours) r(id, hour) LOOP
        DELETE FROM minute_histograms
        WHERE appliance = owner AND path_id = rolled.id AND time >= rolled.hour AND time < rolled.until;
        DELETE FROM hour_histograms WHERE appliance = owner AND path_id = rolled.id AND time = rolled.hour;
        DELETE FROM unrolled WHERE path_id = rolled.id AND time >= rolled.hour AND time < rolled.until;
        INSERT INTO unrolled (time, path_id, part, capture)
        SELECT time, path_id, part, capture FROM second_histograms
        WHERE appliance = owner AND path_id = rolled.id AND NOT grouped AND hop = 0 AND time >= rolled.hour
          AND time < rolled.until;
    END LOOP;
    RETURN true;
END $$;

-- The rest of what has one of the `tags`. With `only_streams`, other streams' rows stay.
CREATE FUNCTION hopstitch_private.remove_health(owner text, tags bigint[], only_streams text[]) RETURNS void
LANGUAGE sql AS $$
    DELETE FROM feed_seconds
    WHERE appliance = owner AND capture = ANY (tags) AND (stream = ANY (only_streams)) IS NOT false;
    DELETE FROM incidents
    WHERE appliance = owner AND capture = ANY (tags) AND (stream = ANY (only_streams)) IS NOT false;
    DELETE FROM channel_changes
    WHERE appliance = owner AND run = abs(tags[1]) AND coalesce(capture, run) = ANY (tags)
      AND (stream = ANY (only_streams)) IS NOT false;
    DELETE FROM order_parts
    WHERE appliance = owner AND capture = ANY (tags) AND (stream = ANY (only_streams)) IS NOT false;
    DELETE FROM clock_seconds WHERE appliance = owner AND capture = ANY (tags);
    DELETE FROM alerts WHERE appliance = owner AND capture = ANY (tags);
$$;

-- With its run. False, with nothing deleted, if retention has taken part of it.
CREATE FUNCTION hopstitch_private.remove_capture(wanted bigint) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    gone hopstitch_private.captures;
BEGIN
    SELECT * INTO gone FROM captures WHERE id = wanted FOR UPDATE;
    IF NOT FOUND THEN
        RETURN true;
    ELSIF NOT gone.intact OR NOT remove_journeys(gone.appliance, ARRAY[wanted, -wanted], '{}') THEN
        RETURN false;
    END IF;
    PERFORM remove_health(gone.appliance, ARRAY[wanted, -wanted], NULL);
    PERFORM note_replaced(gone.appliance, ARRAY[wanted, -wanted]);
    DELETE FROM arrivals WHERE held AND capture IN (wanted, -wanted);
    DELETE FROM runs WHERE id = wanted;
    DELETE FROM captures WHERE id = wanted;
    RETURN true;
END $$;

-- The caller has the name's turn, so any other capture that is unfinished was cut short. It goes, so that it can be
-- run again. Returns how many of those had stored journeys.
CREATE FUNCTION hopstitch_private.open_capture(new_id bigint, owner text) RETURNS integer LANGUAGE plpgsql AS $$
DECLARE
    cut record;
    removed integer := 0;
BEGIN
    FOR cut IN
        SELECT id, since IS NOT NULL AS has_journeys FROM captures
        WHERE appliance = owner AND NOT finished AND id <> new_id FOR UPDATE
    LOOP
        IF remove_capture(cut.id) THEN
            removed := removed + cut.has_journeys::integer;
        ELSE
            UPDATE captures SET finished = true, last_ns = NULL, snapshot = NULL WHERE id = cut.id;
            DELETE FROM capture_files WHERE capture = cut.id;
            PERFORM release_arrivals(owner);
        END IF;
    END LOOP;
    INSERT INTO captures (id, appliance) VALUES (new_id, owner) ON CONFLICT DO NOTHING;
    RETURN removed;
END $$;

CREATE FUNCTION hopstitch_private.own_capture(wanted bigint) RETURNS hopstitch_private.captures LANGUAGE plpgsql AS $$
DECLARE
    own hopstitch_private.captures;
BEGIN
    SELECT * INTO own FROM captures WHERE id = wanted FOR UPDATE;
    IF NOT FOUND THEN
        RAISE integrity_constraint_violation USING
            MESSAGE = 'the connection to the database broke, and another import of this name has taken over';
    END IF;
    RETURN own;
END $$;

-- In a batch's transaction: tags the rows that follow.
CREATE FUNCTION hopstitch_private.begin_capture_batch(run bigint, notes jsonb) RETURNS void LANGUAGE sql AS $$
    SELECT set_config('hopstitch.capture', (CASE WHEN has_tail THEN -id ELSE id END)::text, true) FROM own_capture(run);
    UPDATE captures SET since = least(since, p.first), until = greatest(until, p.last)
    FROM (SELECT to_timestamp(min(first)) AS first, to_timestamp(max(last)) AS last
          FROM jsonb_to_recordset(notes -> 'paths') p(first bigint, last bigint)) p
    WHERE id = run AND p.first IS NOT NULL;
$$;

-- The open journeys of a path whose shape has changed are not taken over, so its part of the tail stays. So does
-- that of the streams, if the later capture `is_blind` to what came in between, and so follows them afresh.
CREATE FUNCTION hopstitch_private.remove_tail(earlier hopstitch_private.captures, later hopstitch_private.captures,
                                              is_blind boolean)
RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    spared text[] := ARRAY(SELECT key FROM jsonb_each(earlier.paths)
                           WHERE value -> 'shape' IS DISTINCT FROM later.paths -> key -> 'shape');
    gone record;
BEGIN
    SELECT count(*) AS journeys,
           coalesce(sum((SELECT count(*) FROM generate_series(greatest(first_own_steps[variant + 1], 1), width - 1) h
                         WHERE step_offset(offsets, width, n, h + 1) - step_offset(offsets, width, n, h) IS NOT NULL)),
                    0) AS hops
    INTO gone FROM unpacked u JOIN paths p ON p.id = u.path_id
    WHERE u.appliance = earlier.appliance AND u.capture = -earlier.id AND p.name <> ALL (spared)
      AND u.time BETWEEN earlier.since AND earlier.until;
    IF NOT remove_journeys(earlier.appliance, ARRAY[-earlier.id], spared) THEN
        RETURN false;
    END IF;
    PERFORM remove_health(earlier.appliance, ARRAY[-earlier.id],
                          ARRAY(SELECT jsonb_object_keys(later.streams) WHERE NOT is_blind));
    PERFORM note_replaced(earlier.appliance, ARRAY[-earlier.id]);
    UPDATE runs
    SET journeys = journeys - gone.journeys, offered_journeys = offered_journeys - gone.journeys,
        hops = hops - gone.hops, offered_hops = offered_hops - gone.hops,
        ledger = (SELECT jsonb_agg(account)
                  FROM (VALUES (earlier.paused_ledger, false), (ledger, true)) v(accounts, with_tail),
                       jsonb_array_elements(accounts) account
                  WHERE with_tail = CASE WHEN account ->> 'stage' IN ('events', 'journeys', 'matches')
                                         THEN split_part(account ->> 'subject', '/', 1) = ANY (spared)
                                         ELSE is_blind END)
    WHERE id = earlier.id;
    RETURN true;
END $$;

-- Before the first result: makes room, and tells whether the capture `follows` can be continued.
CREATE FUNCTION hopstitch_private.begin_capture(own_id bigint, new_paths jsonb, new_streams jsonb, replaced bigint[],
                                                earlier_id bigint, is_blind boolean)
RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    own hopstitch_private.captures := own_capture(own_id);
BEGIN
    IF NOT (SELECT coalesce(every(remove_capture(id)), true) FROM unnest(replaced) id) THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = 'retention has dropped part of the results that were to be replaced, so the rest has to stay';
    END IF;
    UPDATE captures SET paths = new_paths, streams = new_streams WHERE id = own_id RETURNING * INTO own;
    UPDATE captures SET follows = earlier_id
    WHERE id = own_id AND (SELECT remove_tail(c, own, is_blind) FROM captures c WHERE id = earlier_id);
    RETURN FOUND;
END $$;

-- Once all before the pause is committed.
CREATE FUNCTION hopstitch_private.begin_tail(own_id bigint, state bytea) RETURNS void LANGUAGE sql AS $$
    SELECT FROM own_capture(own_id);
    UPDATE captures SET has_tail = true, snapshot = state, paused_ledger = (SELECT ledger FROM runs WHERE id = own_id)
    WHERE id = own_id;
$$;

-- Two captures of one period may notice the same trouble at different moments. The alert that covers more stays.
CREATE FUNCTION hopstitch_private.remove_repeated_alerts(own hopstitch_private.captures) RETURNS void
LANGUAGE sql AS $$
    WITH spans AS NOT MATERIALIZED (
        SELECT id, run, time, alert ->> 'name' AS name, alert ->> 'kind' AS kind, alert ->> 'subject' AS subject,
               (alert ->> 'fired_ns')::bigint AS begin_ns, (alert ->> 'resolved_ns')::bigint AS end_ns,
               capture, capture IS NULL AS is_live
        FROM alerts WHERE appliance = own.appliance
    )
    DELETE FROM alerts
    WHERE appliance = own.appliance AND id IN (
        SELECT CASE WHEN NOT b.is_live AND a.end_ns - a.begin_ns > b.end_ns - b.begin_ns THEN b.id ELSE a.id END
        FROM spans a JOIN spans b USING (name, kind, subject)
        WHERE a.capture IN (own.id, -own.id) AND b.run <> own.id AND kind <> 'condition'
          AND (a.begin_ns = b.begin_ns OR a.begin_ns < coalesce(b.end_ns, a.begin_ns + 1)
                                          AND b.begin_ns < coalesce(a.end_ns, b.begin_ns + 1)))
$$;

-- Once all is committed. A capture that added nothing leaves no figures behind, since those would count it twice.
CREATE FUNCTION hopstitch_private.finish_capture(own_id bigint, is_repeat boolean) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    own hopstitch_private.captures := own_capture(own_id);
BEGIN
    PERFORM remove_repeated_alerts(own);
    IF is_repeat AND own.since IS NULL THEN
        UPDATE runs SET ledger = NULL, leads = NULL WHERE id = own_id;
        DELETE FROM capture_files WHERE capture = own_id;
    END IF;
    UPDATE captures
    SET finished = true, last_ns = (SELECT max(last_ns + bias_ns) FROM capture_files WHERE capture = own_id)
    WHERE id = own_id;
    UPDATE captures SET snapshot = NULL, paused_ledger = NULL
    WHERE id = own.follows OR id IN (SELECT id FROM captures
                                     WHERE appliance = own.appliance AND snapshot IS NOT NULL
                                       AND id IS DISTINCT FROM own.follows
                                     ORDER BY opened DESC OFFSET 16);
    PERFORM release_arrivals(own.appliance);
END $$;

-- Without its journeys and seconds a capture can neither be taken out nor continued. With its hours, it is forgotten.
CREATE FUNCTION hopstitch_private.age_captures() RETURNS trigger LANGUAGE plpgsql
SET search_path = hopstitch_private, pg_temp AS $$
BEGIN
    IF OLD.kind = 'hour_histograms' THEN
        DELETE FROM captures WHERE appliance = OLD.appliance AND finished AND until >= OLD.since AND until < OLD.until;
    ELSE
        UPDATE captures SET intact = false, snapshot = NULL, paused_ledger = NULL
        WHERE appliance = OLD.appliance AND intact AND since < OLD.until AND until >= OLD.since;
    END IF;
    RETURN OLD;
END $$;

CREATE TRIGGER age_captures AFTER DELETE ON hopstitch_private.partitions FOR EACH ROW
WHEN (OLD.kind IN ('chunks', 'second_histograms', 'hour_histograms')) EXECUTE FUNCTION hopstitch_private.age_captures();
