-- Captures that are imported over what is, or once was, stored.

-- An import can bring back a partition that retention dropped, without the rows that the coarser tables still count.
ALTER TABLE hopstitch_private.partitions ADD whole boolean NOT NULL DEFAULT true;

-- Until this version, an alert that fired at the end of an imported capture fired for ever.
UPDATE hopstitch_private.alerts a
SET alert = alert || jsonb_build_object('cause', 'stopped',
                                        'resolved_ns', greatest(r.settled_ns, (alert ->> 'fired_ns')::bigint))
FROM hopstitch_private.runs r
WHERE r.id = a.run AND r.mode = 'import' AND r.ended_ns IS NOT NULL AND alert ->> 'resolved_ns' IS NULL;
