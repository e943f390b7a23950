-- What a run's batches say of the time in which its appliance was blind.

-- Blind time since the last packet is one row, which stays open through any runs that see none.
CREATE FUNCTION hopstitch_private.begin_blind_time(last hopstitch_private.runs, why text, since_ns bigint) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    UPDATE gaps SET cause = CASE why WHEN 'crash' THEN why ELSE cause END, begin_ns = least(begin_ns, since_ns)
    WHERE end_ns IS NULL AND cause IN ('restart', 'crash')
      AND run IN (SELECT id FROM runs WHERE appliance = last.appliance);
    IF NOT FOUND AND since_ns IS NOT NULL THEN
        INSERT INTO gaps (run, cause, begin_ns) VALUES (last.id, why, since_ns);
    END IF;
END $$;

-- Before a live run takes its name. Those of that name or data directory that never ended, and are gone, have crashed.
CREATE FUNCTION hopstitch_private.note_start(new_run hopstitch_private.runs) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    dead hopstitch_private.runs;
BEGIN
    PERFORM begin_blind_time(r, 'restart', last_packet_ns) FROM runs r
    WHERE id = (SELECT run FROM appliances WHERE name = new_run.appliance) AND ended_ns IS NOT NULL;
    FOR dead IN
        SELECT * FROM runs
        WHERE mode = 'live' AND id <> new_run.id AND ended_ns IS NULL AND NOT crashed
          AND (appliance = new_run.appliance OR home = new_run.home AND (place_ns <> new_run.place_ns) IS NOT true)
        ORDER BY started_ns
    LOOP
        CONTINUE WHEN is_connected(dead.id);
        UPDATE runs SET crashed = true WHERE id = dead.id;
        UPDATE alerts
        SET alert = alert || jsonb_build_object('cause', 'stopped', 'resolved_ns',
                                                greatest(dead.settled_ns, (alert ->> 'fired_ns')::bigint))
        WHERE run = dead.id AND alert ->> 'resolved_ns' IS NULL;
        UPDATE gaps SET end_ns = greatest(begin_ns, dead.settled_ns) WHERE run = dead.id AND told AND end_ns IS NULL;
        -- If it had stored nothing yet, it may have held the open journeys of the run before it.
        IF dead.whole_ns IS NULL THEN
            SELECT CASE WHEN NOT crashed THEN least(whole_ns, dead.started_ns) END INTO dead.whole_ns FROM runs
            WHERE mode = 'live' AND appliance = dead.appliance AND started_ns < dead.started_ns
              AND (whole_ns IS NOT NULL OR crashed)
            ORDER BY started_ns DESC LIMIT 1;
        END IF;
        PERFORM begin_blind_time(dead, 'crash',
                                 least(dead.last_packet_ns, coalesce(dead.whole_ns, dead.settled_ns, dead.started_ns)));
    END LOOP;
END $$;

-- `known` is the run before the batch, and `given` after it.
CREATE FUNCTION hopstitch_private.note_gaps(notes jsonb, known hopstitch_private.runs, given hopstitch_private.runs)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF known.first_packet_ns IS NULL AND given.first_packet_ns IS NOT NULL THEN
        UPDATE gaps SET end_ns = greatest(begin_ns, given.first_packet_ns)
        WHERE end_ns IS NULL AND cause IN ('restart', 'crash')
          AND run IN (SELECT id FROM runs WHERE appliance = given.appliance);
    END IF;
    INSERT INTO gaps (run, told, cause, subject, begin_ns, end_ns, journeys, hops)
    SELECT DISTINCT ON (cause, subject, begin_ns) given.id, true, g.*
    FROM jsonb_array_elements(notes -> 'gaps') WITH ORDINALITY e(gap, i),
         jsonb_to_record(gap) g(cause text, subject text, begin_ns bigint, end_ns bigint, journeys bigint, hops bigint)
    ORDER BY cause, subject, begin_ns, i DESC
    ON CONFLICT (run, cause, coalesce(subject, ''), coalesce(begin_ns, 0)) WHERE told
    DO UPDATE SET end_ns = excluded.end_ns, journeys = excluded.journeys, hops = excluded.hops;
    IF given.ended_ns IS NOT NULL THEN
        UPDATE gaps SET end_ns = greatest(begin_ns, given.ended_ns) WHERE run = given.id AND told AND end_ns IS NULL;
    END IF;
END $$;

-- A start that failed before it captured is no run, however often a supervisor tries it.
CREATE FUNCTION hopstitch_private.forget_false_start(wanted bigint) RETURNS void LANGUAGE sql AS $$
    DELETE FROM hopstitch_private.runs
    WHERE id = wanted AND mode = 'live' AND ended_ns IS NOT NULL AND ledger IS NULL AND offered_journeys = 0
      AND NOT EXISTS (SELECT FROM hopstitch_private.gaps WHERE run = wanted AND told)
$$;
