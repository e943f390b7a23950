-- Captures that are imported over what is, or once was, stored.

-- An import can bring back a partition that retention dropped, without the rows that the coarser tables still count.
ALTER TABLE hopstitch_private.partitions ADD whole boolean NOT NULL DEFAULT true;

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

CREATE OR REPLACE FUNCTION hopstitch_private.finest_width(appliance text, instant timestamptz) RETURNS interval STABLE
RETURN (SELECT CASE WHEN bool_or(kind = 'second_histograms') THEN interval '1 s'
                    WHEN bool_or(kind = 'minute_histograms') THEN interval '1 min' ELSE interval '1 h' END
        FROM hopstitch_private.partitions p
        WHERE kind IN ('second_histograms', 'minute_histograms') AND whole AND p.appliance = finest_width.appliance
          AND since <= instant AND instant < until);

-- Of two captures that give the same alert, the one that followed it further is kept.
CREATE FUNCTION hopstitch_private.skip_row() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';

CREATE TRIGGER keep_the_longer BEFORE UPDATE ON hopstitch_private.alerts FOR EACH ROW
WHEN (OLD.run <> NEW.run AND OLD.alert ->> 'resolved_ns' IS NOT NULL
      AND ((NEW.alert ->> 'resolved_ns')::bigint >= (OLD.alert ->> 'resolved_ns')::bigint) IS NOT true)
EXECUTE FUNCTION hopstitch_private.skip_row();

-- Until this version, an alert that fired at the end of an imported capture fired for ever.
UPDATE hopstitch_private.alerts a
SET alert = alert || jsonb_build_object('cause', 'stopped',
                                        'resolved_ns', greatest(r.settled_ns, (alert ->> 'fired_ns')::bigint))
FROM hopstitch_private.runs r
WHERE r.id = a.run AND r.mode = 'import' AND r.ended_ns IS NOT NULL AND alert ->> 'resolved_ns' IS NULL;
