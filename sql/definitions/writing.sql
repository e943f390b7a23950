-- What the collector calls around the rows that it copies in. Its search path is hopstitch_private.

-- Statistics on the arrays would help no query, and take minutes to gather.
CREATE FUNCTION hopstitch_private.skip_statistics(target regclass) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    changes text := (SELECT string_agg(format('ALTER %I SET STATISTICS 0', attname), ', ') FROM pg_attribute
                     WHERE attrelid = target AND attlen = -1 AND atttypid <> 'text'::regtype AND NOT attisdropped);
BEGIN
    IF changes IS NOT NULL THEN
        EXECUTE format('ALTER TABLE ONLY %s %s', target, changes);
    END IF;
END $$;
SELECT hopstitch_private.skip_statistics(relid)
FROM hopstitch_private.partitioned, pg_partition_tree(('hopstitch_private.' || name)::regclass);

-- Partitions are made apart and then attached: CREATE TABLE ... PARTITION OF would wait for every running query.
CREATE FUNCTION hopstitch_private.ensure_appliance(wanted text) RETURNS integer LANGUAGE plpgsql AS $$
DECLARE
    number integer;
    kind text;
    child text;
BEGIN
    INSERT INTO appliances (name) SELECT wanted EXCEPT SELECT name FROM appliances
    ON CONFLICT DO NOTHING RETURNING id INTO number;
    IF NOT FOUND THEN
        RETURN (SELECT id FROM appliances WHERE name = wanted);
    END IF;
    FOR kind IN SELECT name FROM partitioned ORDER BY name LOOP
        child := kind || '_' || number;
        EXECUTE format('CREATE TABLE %I (LIKE %I INCLUDING ALL) PARTITION BY RANGE (time)', child, kind);
        PERFORM skip_statistics(child::regclass);
        EXECUTE format('ALTER TABLE %I ATTACH PARTITION %I FOR VALUES IN (%L)', kind, child, wanted);
    END LOOP;
    RETURN number;
END $$;

-- Gives the end of the partition that has the instant. It spans its table's width, less what others have of that.
CREATE FUNCTION hopstitch_private.ensure_partition(wanted_kind text, wanted_appliance text, instant timestamptz)
RETURNS timestamptz LANGUAGE plpgsql AS $$
DECLARE
    width interval := (SELECT width FROM partitioned WHERE name = wanted_kind);
    start timestamptz := round_down(instant, width);
    stop timestamptz;
    parent text;
    child text;
BEGIN
    UPDATE partitions SET written = now()
    WHERE kind = wanted_kind AND appliance = wanted_appliance AND since BETWEEN start AND instant AND instant < until
    RETURNING until INTO stop;
    IF FOUND THEN
        RETURN stop;
    END IF;
    SELECT greatest(start, max(until) FILTER (WHERE until <= instant)),
           least(start + width, min(since) FILTER (WHERE since > instant))
    INTO start, stop FROM partitions WHERE kind = wanted_kind AND appliance = wanted_appliance AND since >= start;
    parent := wanted_kind || '_' || ensure_appliance(wanted_appliance);
    child := parent || to_char(timezone('UTC', start), '_YYYYMMDD_HH24MISS');
    INSERT INTO partitions VALUES (child, parent, wanted_kind, wanted_appliance, start, stop) ON CONFLICT DO NOTHING;
    IF FOUND THEN
        EXECUTE format('CREATE TABLE %I (LIKE %I INCLUDING ALL)', child, wanted_kind);
        PERFORM skip_statistics(child::regclass);
        EXECUTE format('ALTER TABLE %I ATTACH PARTITION %I FOR VALUES FROM (%L) TO (%L)', parent, child, start, stop);
    END IF;
    RETURN stop;
END $$;

-- An import can bring back a partition that retention dropped, without the rows that the coarser tables still count.
CREATE FUNCTION hopstitch_private.note_if_whole() RETURNS trigger LANGUAGE plpgsql
SET search_path = hopstitch_private, pg_temp AS $$
DECLARE
    path_ids bigint[] := ARRAY(SELECT id FROM paths
                               WHERE appliance = NEW.appliance AND first_time < NEW.until AND last_time >= NEW.since);
BEGIN
    IF path_ids <> '{}' THEN
        NEW.whole := NOT EXISTS (
            SELECT FROM (SELECT appliance, path_id, grouped, time FROM hour_histograms
                         UNION ALL
                         SELECT appliance, path_id, grouped, time FROM minute_histograms) h
            WHERE appliance = NEW.appliance AND path_id = ANY (path_ids) AND NOT grouped
              AND time >= NEW.since AND time < NEW.until);
    END IF;
    RETURN NEW;
END $$;

CREATE TRIGGER note_if_whole BEFORE INSERT ON hopstitch_private.partitions FOR EACH ROW
WHEN (NEW.kind IN ('second_histograms', 'minute_histograms')) EXECUTE FUNCTION hopstitch_private.note_if_whole();

-- A batch of version 1 names one second of each hour, and no `last`.
CREATE FUNCTION hopstitch_private.prepare_batch(notes jsonb) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    owner text := notes -> 'run' ->> 'appliance';
    wanted record;
BEGIN
    PERFORM ensure_appliance(owner);
    FOR wanted IN
        SELECT kind, to_timestamp(CASE WHEN last IS NULL THEN second / 3600 * 3600 ELSE second END) AS instant,
               to_timestamp(coalesce(last, second / 3600 * 3600 + 3599)) AS last
        FROM jsonb_to_recordset(notes -> 'partitions') p(kind text, second bigint, last bigint) ORDER BY 1, 2
    LOOP
        WHILE wanted.instant <= wanted.last LOOP
            wanted.instant := ensure_partition(wanted.kind, owner, wanted.instant);
        END LOOP;
    END LOOP;
END $$;

-- Of two captures that give the same alert, the one that followed it further is kept. A live run's stays as it is,
-- or it would go when the capture is taken out.
CREATE FUNCTION hopstitch_private.skip_row() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';

CREATE TRIGGER keep_the_longer BEFORE UPDATE ON hopstitch_private.alerts FOR EACH ROW
WHEN (OLD.run <> NEW.run
      AND (OLD.capture IS NULL AND NEW.capture IS NOT NULL
           OR OLD.alert ->> 'resolved_ns' IS NOT NULL
              AND ((NEW.alert ->> 'resolved_ns')::bigint > (OLD.alert ->> 'resolved_ns')::bigint) IS NOT true))
EXECUTE FUNCTION hopstitch_private.skip_row();

-- A capture's alert may be stored already, from a live run, whose IDs are its own.
CREATE FUNCTION hopstitch_private.alert_id(given jsonb, by_run hopstitch_private.runs) RETURNS bigint STABLE
LANGUAGE sql AS $$
    SELECT coalesce(min(id), (given ->> 'id')::bigint) FROM hopstitch_private.alerts
    WHERE by_run.mode <> 'live' AND appliance = by_run.appliance
      AND time = hopstitch_private.second_of((given ->> 'fired_ns')::bigint)
      AND coalesce(alert ->> 'subject', '') = coalesce(given ->> 'subject', '')
      AND (alert ->> 'fired_ns', alert ->> 'name', alert ->> 'kind')
          = (given ->> 'fired_ns', given ->> 'name', given ->> 'kind')
$$;

CREATE FUNCTION hopstitch_private.note_definitions(notes jsonb, run hopstitch_private.runs) RETURNS void
LANGUAGE sql AS $$
    INSERT INTO hopstitch_private.paths AS old
    SELECT id, run.appliance, name, steps, hops, id_at_step, dimensions, streams,
           to_timestamp(first), to_timestamp(last), coalesce(fields, '{}'),
           CASE WHEN thinned THEN to_timestamp(first) END, CASE WHEN thinned THEN to_timestamp(last) END,
           coalesce(inferred_hops, '{}')
    FROM jsonb_to_recordset(notes -> 'paths') p(id bigint, name text, steps text[], hops text[], id_at_step integer[],
                                                dimensions text[], streams text[], first bigint, last bigint,
                                                fields text[], thinned boolean, inferred_hops text[])
    ORDER BY id
    ON CONFLICT (id) DO UPDATE SET first_time = least(old.first_time, excluded.first_time),
                                   last_time = greatest(old.last_time, excluded.last_time),
                                   thinned_from = least(old.thinned_from, excluded.thinned_from),
                                   thinned_to = greatest(old.thinned_to, excluded.thinned_to)
    WHERE old.first_time IS NULL OR excluded.first_time < old.first_time OR excluded.last_time > old.last_time
       OR excluded.thinned_from IS NOT NULL;

    -- Only batches of version 1 have any.
    INSERT INTO hopstitch_private.groups
    SELECT * FROM jsonb_populate_recordset(NULL::hopstitch_private.groups, notes -> 'groups') ORDER BY id
    ON CONFLICT DO NOTHING;

    INSERT INTO hopstitch_private.origins AS old
    SELECT DISTINCT ON (id) id, origin,
           (SELECT hopstitch_private.round_up(to_timestamp(max(last) + 1), '1 h')
            FROM jsonb_to_recordset(notes -> 'paths') p(last bigint))
    FROM jsonb_to_recordset(notes -> 'origins') o(id bigint, origin jsonb) ORDER BY id
    ON CONFLICT (id) DO UPDATE SET used_until = excluded.used_until WHERE excluded.used_until > old.used_until;

    INSERT INTO hopstitch_private.alerts (appliance, id, run, time, alert)
    SELECT DISTINCT ON (2) run.appliance, hopstitch_private.alert_id(a, run), run.id,
           hopstitch_private.second_of((a ->> 'fired_ns')::bigint), a
    FROM jsonb_array_elements(notes -> 'alerts') WITH ORDINALITY e(a, i) ORDER BY 2, i DESC
    ON CONFLICT (appliance, id) DO UPDATE SET alert = excluded.alert, run = excluded.run, written = now(),
                                              capture = excluded.capture;
$$;

-- False if the batch is stored already. Batches are numbered within their run and come in order; the lock on the run's
-- row waits for an earlier attempt whose connection was lost. Each batch knows the totals of those before it, so a
-- jump in the numbers tells exactly what was dropped.
CREATE FUNCTION hopstitch_private.begin_batch(notes jsonb, drop_cause text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    given hopstitch_private.runs := jsonb_populate_record(NULL::runs, notes -> 'run');
    known hopstitch_private.runs;
    before record;
BEGIN
    IF given.mode <> 'live' THEN
        PERFORM begin_capture_batch(given.id, notes);
    END IF;
    INSERT INTO runs (id, appliance, mode, home, started_ns)
    VALUES (given.id, given.appliance, given.mode, given.home, given.started_ns) ON CONFLICT DO NOTHING;
    SELECT * INTO known FROM runs WHERE id = given.id FOR UPDATE;
    IF known.last_batch >= given.last_batch THEN
        RETURN false;
    END IF;
    IF known.last_batch < given.last_batch - 1 THEN
        SELECT * INTO before
        FROM jsonb_to_record(notes -> 'before') b(journeys bigint, hops bigint, first_ns bigint, last_ns bigint);
        INSERT INTO gaps VALUES (given.id, drop_cause, greatest(least(known.settled_ns, known.whole_ns), before.first_ns),
                                 before.last_ns,
                                 before.journeys - known.offered_journeys, before.hops - known.offered_hops);
    END IF;
    UPDATE runs SET last_batch = given.last_batch, offered_journeys = given.offered_journeys,
                    offered_hops = given.offered_hops, settled_ns = given.settled_ns, ended_ns = given.ended_ns,
                    whole_ns = given.whole_ns, first_packet_ns = given.first_packet_ns,
                    last_packet_ns = given.last_packet_ns,
                    ledger = coalesce(given.ledger, ledger), leads = coalesce(given.leads, leads), written = now()
    WHERE id = given.id;
    PERFORM begin_arrival(notes, given);
    PERFORM note_definitions(notes, given);
    PERFORM note_gaps(notes, known, given);
    RETURN true;
END $$;

-- For a capture that had more of a stream's second than earlier runs stored. Its channels take the place of theirs,
-- unless those have been rolled up, and cannot be taken out again.
CREATE FUNCTION hopstitch_private.replace_channels(by_run bigint, of_stream text, second timestamptz) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    owner text := (SELECT appliance FROM runs WHERE id = by_run);
BEGIN
    DELETE FROM channel_changes
    WHERE appliance = owner AND stream = of_stream AND time = second AND span = 1 AND run <> by_run;
    IF NOT FOUND AND EXISTS (SELECT FROM channel_changes
                             WHERE appliance = owner AND stream = of_stream AND run <> by_run
                               AND time BETWEEN round_down(second, '1 h') AND second
                               AND time + span * interval '1 s' > second) THEN
        DELETE FROM channel_changes
        WHERE appliance = owner AND stream = of_stream AND time = second AND span = 1 AND run = by_run;
    END IF;
END $$;

-- `notes` are given for a capture only.
CREATE FUNCTION hopstitch_private.end_batch(run bigint, new_journeys bigint, new_hops bigint, notes jsonb) RETURNS void
LANGUAGE sql AS $$
    SELECT hopstitch_private.replace_channels(run, stream, to_timestamp(second))
    FROM jsonb_to_recordset(notes -> 'replaced_channels') r(stream text, second bigint);
    UPDATE hopstitch_private.runs SET journeys = journeys + new_journeys, hops = hops + new_hops WHERE id = run;
    SELECT hopstitch_private.forget_false_start(run)
$$;
