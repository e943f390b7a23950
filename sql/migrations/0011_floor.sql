-- Channels, and dimensions with any number of values.

CREATE SCHEMA IF NOT EXISTS hopstitch_shard;
COMMENT ON SCHEMA hopstitch_shard IS 'For a hub of the same release; may change in any release';

COMMENT ON COLUMN hopstitch_private.paths.streams IS 'Of each step. The names of a list are joined by spaces';

ALTER TABLE hopstitch_private.incidents ADD channel text, ADD incidents bigint NOT NULL DEFAULT 1;

-- By how much the counters of a stream's channels changed, on one line or after arbitration. Rows add up. Each array
-- has an entry for each of `channels`, which are those that changed, or is null if all would be 0.
CREATE TABLE hopstitch_private.channel_changes (
    time timestamptz NOT NULL,
    run bigint NOT NULL,
    span integer NOT NULL,          -- seconds: 1, and after roll-ups 60 or 3600
    line_number smallint NOT NULL,  -- from 1; 0 after arbitration
    appliance text NOT NULL,
    stream text NOT NULL,
    line text,
    channels text[] NOT NULL,
    packets bigint[],
    gaps bigint[],
    missing bigint[],
    -- After arbitration.
    messages bigint[],
    copies bigint[],
    filled_gaps bigint[],
    restarts bigint[],
    resends bigint[],
    stale_periods bigint[],
    own_missing bigint[],
    last_ns bigint[],               -- not a change, and 0 if there is none
    -- On a line.
    addresses text[],
    first bigint[],
    lead_counts bigint[],
    lead_sums bigint[],
    lead_mins bigint[],             -- these two are not changes, and mean nothing where the count is 0
    lead_maxes bigint[]
) PARTITION BY LIST (appliance);
CREATE INDEX ON hopstitch_private.channel_changes (stream, time);
CREATE INDEX ON hopstitch_private.channel_changes (run, span, time);
INSERT INTO hopstitch_private.partitioned VALUES ('channel_changes', '24 hours', 'seconds', 2);

DO $$
DECLARE
    target record;
BEGIN
    FOR target IN
        SELECT attrelid::regclass AS name, attname FROM pg_attribute
        WHERE attrelid IN (SELECT ('hopstitch_private.' || name)::regclass FROM hopstitch_private.partitioned)
          AND attlen = -1 AND attcompression = ''
    LOOP
        EXECUTE format('ALTER TABLE %s ALTER %I SET COMPRESSION lz4', target.name, target.attname);
    END LOOP;
EXCEPTION WHEN feature_not_supported THEN
END $$;

DO $$
DECLARE
    known record;
BEGIN
    FOR known IN SELECT 'channel_changes_' || id AS child, name FROM hopstitch_private.appliances LOOP
        EXECUTE format('CREATE TABLE hopstitch_private.%I PARTITION OF hopstitch_private.channel_changes
                        FOR VALUES IN (%L) PARTITION BY RANGE (time)', known.child, known.name);
    END LOOP;
END $$;
