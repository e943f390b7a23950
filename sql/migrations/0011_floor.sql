-- Channels, and dimensions with any number of values.

CREATE SCHEMA IF NOT EXISTS hopstitch_shard;
COMMENT ON SCHEMA hopstitch_shard IS 'For a hub of the same release; may change in any release';

COMMENT ON COLUMN hopstitch_private.paths.streams IS 'Of each step. The names of a list are joined by spaces';

ALTER TABLE hopstitch_private.incidents ADD channel text, ADD incidents bigint NOT NULL DEFAULT 1;

-- Each chunk has its own values, so they go when it does. `groups` is no longer written, here or in the histograms.
ALTER TABLE hopstitch_private.chunks
    ADD variant_numbers bytea,      -- in place of `variants`: a byte for each journey
    ADD value_texts bytea,          -- each value once, with the byte 0xFF before and after it
    ADD value_places bytea,         -- packed, `count` for each dimension: where in those its value begins, or 0
    ADD hop_counts integer[];       -- how many of the journeys have each hop as their own

-- A path whose `fields` change gets another row.
ALTER TABLE hopstitch_private.paths
    ADD fields text[] NOT NULL DEFAULT '{}',
    ADD thinned_from timestamptz,   -- the first and last second in which `keep` could leave journeys out
    ADD thinned_to timestamptz,
    ADD inferred_hops text[] NOT NULL DEFAULT '{}'; -- those of `hops` that have a link by `match: last_before`

ALTER TABLE hopstitch_private.chunks
    ADD field_texts bytea,          -- as `value_texts` and `value_places`
    ADD field_places bytea,
    ADD field_sieve bytea,          -- see store/values/value_sieve.h
    ADD keyed_by_parts boolean;     -- `id_keys` has each part of an ID. Null: it has whole IDs
CREATE INDEX ON hopstitch_private.chunks (path_id, time)
WHERE keyed_by_parts IS NULL AND position('|'::bytea IN id_texts) > 0;

ALTER TABLE hopstitch_private.appliances ADD journeys_from timestamptz; -- retention has dropped journeys up to here
UPDATE hopstitch_private.appliances a SET journeys_from = kept.since
FROM (SELECT appliance, min(since) AS since FROM hopstitch_private.partitions WHERE kind = 'chunks' GROUP BY 1) kept
WHERE kept.appliance = a.name
  AND kept.since > (SELECT min(first_time) FROM hopstitch_private.paths WHERE appliance = a.name);

-- A row with a `dimension` has a histogram for each of some of its values, in place of the columns for a single one.
-- A path of two steps has none for its total. A second whose histograms would only repeat its stored journeys has a
-- row with hop 0 instead, which names their chunks. Hop -1 counts each value's journeys: see store/values/outcomes.h.
DO $$
DECLARE
    name text;
BEGIN
    FOREACH name IN ARRAY '{second_histograms, minute_histograms, hour_histograms}'::text[] LOOP
        EXECUTE format('ALTER TABLE hopstitch_private.%I', name) || $changes$
            ALTER group_id DROP NOT NULL, ALTER count DROP NOT NULL, ALTER min_ns DROP NOT NULL,
            ALTER max_ns DROP NOT NULL, ALTER sum_ns DROP NOT NULL, ALTER coarse DROP NOT NULL,
            ALTER quantiles DROP NOT NULL, ALTER buckets DROP NOT NULL, ALTER counts DROP NOT NULL,
            ADD dimension smallint,     -- from 1
            ADD chunk_parts bigint[],
            ADD slice integer,          -- the row has the values whose text_key() leaves this remainder
            ADD slices integer,
            ADD value_texts text[],
            ADD value_sums double precision[],
            ADD value_counts bytea,     -- these are packed, with an entry for each value
            ADD value_mins bytea,
            ADD value_maxes bytea,
            ADD value_errors bytea,     -- negative: none
            ADD value_coarse bytea,
            ADD value_ends bytea,       -- where its part of the last two ends
            ADD value_buckets bytea,
            ADD bucket_counts bytea
        $changes$;
    END LOOP;
END $$;

-- No journey that starts later has the origin, so that retention can tell when it is no longer needed.
ALTER TABLE hopstitch_private.origins ADD used_until timestamptz;
UPDATE hopstitch_private.origins
SET used_until = coalesce((SELECT max(until) FROM hopstitch_private.partitions WHERE kind = 'chunks'), now());
CREATE INDEX ON hopstitch_private.origins (used_until);

ALTER TABLE hopstitch_private.runs
    ADD place_ns bigint,            -- when its copy of the data directory was made
    ADD admitted timestamptz NOT NULL DEFAULT now(),
    ADD whole_ns bigint,            -- no journey that started before this was still open
    ADD first_packet_ns bigint,
    ADD last_packet_ns bigint;
UPDATE hopstitch_private.runs SET last_packet_ns = least(settled_ns, ended_ns) WHERE mode = 'live';

-- A name belongs to the data directory of its latest live run: see definitions/identity.sql.
ALTER TABLE hopstitch_private.appliances
    ADD in_place_of text,           -- the config's name, if another appliance had that
    ADD home bigint,
    ADD place_ns bigint,
    ADD run bigint;
UPDATE hopstitch_private.appliances a
SET (home, run) = (SELECT home, id FROM hopstitch_private.runs WHERE appliance = a.name AND mode = 'live'
                   ORDER BY written DESC LIMIT 1);

ALTER TABLE hopstitch_private.gaps
    ADD subject text,
    ADD told boolean NOT NULL DEFAULT false; -- by the collector. What it lost was never offered to the store
CREATE UNIQUE INDEX ON hopstitch_private.gaps (run, cause, coalesce(subject, ''), coalesce(begin_ns, 0)) WHERE told;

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

COMMENT ON COLUMN hopstitch_private.second_histograms.min_ns IS 'For hop 0: the first start, and max_ns the last; or 0';

-- count_journeys() gains a column, which takes a new function. Users' views hold on to the old one, under another name.
DO $$
BEGIN
    DROP FUNCTION IF EXISTS hopstitch.count_journeys(text, timestamptz, timestamptz, interval, text);
EXCEPTION WHEN dependent_objects_still_exist THEN
    CREATE OR REPLACE FUNCTION hopstitch.count_journeys(path text, since timestamptz DEFAULT NULL,
                                                        until timestamptz DEFAULT NULL, bucket interval DEFAULT NULL,
                                                        appliance text DEFAULT NULL)
    RETURNS TABLE ("time" timestamptz, status text, reason text, count bigint) STABLE LANGUAGE plpgsql AS $old$
    BEGIN
        RETURN QUERY SELECT c.time, c.status, c.reason, c.count FROM hopstitch.count_journeys($1, $2, $3, $4, $5) c;
    END $old$;
    ALTER FUNCTION hopstitch.count_journeys RENAME TO count_all_journeys;
END $$;

-- Imports and replays: see definitions/captures.sql.
DROP TABLE hopstitch_private.digests;

CREATE TABLE hopstitch_private.captures (
    id bigint PRIMARY KEY,          -- that of its run
    appliance text NOT NULL,
    opened timestamptz NOT NULL DEFAULT clock_timestamp(),
    finished boolean NOT NULL DEFAULT false,
    intact boolean NOT NULL DEFAULT true, -- retention has dropped none of its journeys or seconds
    paths jsonb,                    -- by name: hashes of its `definition`, and of the `shape` of its open journeys
    streams jsonb,                  -- by name: a hash of its definition
    follows bigint,                 -- the capture that it continued
    since timestamptz,              -- the first and last second of its journeys
    until timestamptz,
    last_ns bigint,                 -- of its packets; null if those are not known
    silence_ns bigint,              -- the longest between two of them
    has_tail boolean NOT NULL DEFAULT false,
    snapshot bytea,                 -- from before the tail, until it is continued: see base/snapshot.h
    paused_ledger jsonb
);
CREATE INDEX ON hopstitch_private.captures (appliance, last_ns);
CREATE INDEX ON hopstitch_private.captures (appliance) WHERE NOT finished OR snapshot IS NOT NULL;
ALTER TABLE hopstitch_private.captures ALTER snapshot SET STORAGE EXTERNAL;

-- The part of each file that a capture read.
CREATE TABLE hopstitch_private.capture_files (
    capture bigint REFERENCES hopstitch_private.captures ON DELETE CASCADE,
    number integer,
    first_ns bigint NOT NULL,       -- as the file has them
    last_ns bigint NOT NULL,
    bias_ns bigint NOT NULL,        -- added to those, it gives about the events' time
    first_hash bigint NOT NULL,
    samples bytea NOT NULL,         -- see app/import/samples.h
    PRIMARY KEY (capture, number)
);

DO $$
DECLARE
    name text;
BEGIN
    FOREACH name IN ARRAY '{chunks, second_histograms, minute_histograms, hour_histograms, unrolled, feed_seconds,
                            channel_changes, clock_seconds, incidents, alerts}'::text[] LOOP
        EXECUTE format($add$ALTER TABLE hopstitch_private.%I
                            ADD capture bigint DEFAULT nullif(current_setting('hopstitch.capture', true), '')::bigint
                       $add$, name);
    END LOOP;
    FOREACH name IN ARRAY '{chunks, second_histograms, feed_seconds, clock_seconds, incidents, alerts}'::text[] LOOP
        EXECUTE format('CREATE INDEX ON hopstitch_private.%I (capture) WHERE capture IS NOT NULL', name);
    END LOOP;
END $$;

-- How an order stood after a second in which it changed, and that second's messages: see definitions/orders.sql.
CREATE TABLE hopstitch_private.order_parts (
    time timestamptz NOT NULL,      -- the second of the order's first message, so that all its rows go together
    order_key bigint NOT NULL,
    version bigint NOT NULL,        -- eight times its messages so far, plus how far we doubt that those are all
    run bigint NOT NULL,
    batch bigint NOT NULL,
    first_ns bigint NOT NULL,
    last_ns bigint NOT NULL,
    answered_ns bigint,
    first_fill_ns bigint,
    ended_ns bigint,
    quantity double precision,
    price double precision,
    filled double precision,
    average_price double precision,
    capture bigint DEFAULT nullif(current_setting('hopstitch.capture', true), '')::bigint,
    fills integer NOT NULL,
    replaces integer NOT NULL,
    was_sent boolean NOT NULL,
    appliance text NOT NULL,
    outcome text NOT NULL,
    unseen text,
    stream text NOT NULL,
    session text NOT NULL,
    first_id text,
    last_id text,                   -- null until it has been replaced
    venue_id text,
    symbol text,
    side text,
    parent text,
    reason text,
    ids text[] COLLATE "C" NOT NULL, -- those in `history`
    history text NOT NULL           -- a line for each message, with tabs between its values
) PARTITION BY LIST (appliance);
CREATE INDEX ON hopstitch_private.order_parts (order_key, version);
CREATE INDEX ON hopstitch_private.order_parts (time);
CREATE INDEX ON hopstitch_private.order_parts USING gin (ids);
CREATE INDEX ON hopstitch_private.order_parts (parent) WHERE parent IS NOT NULL;
CREATE INDEX ON hopstitch_private.order_parts (capture) WHERE capture IS NOT NULL;
INSERT INTO hopstitch_private.partitioned VALUES ('order_parts', '1 hour', 'journeys', 1);

DO $$
DECLARE
    known record;
BEGIN
    FOR known IN SELECT 'order_parts_' || id AS child, name FROM hopstitch_private.appliances LOOP
        EXECUTE format('CREATE TABLE hopstitch_private.%I PARTITION OF hopstitch_private.order_parts
                        FOR VALUES IN (%L) PARTITION BY RANGE (time)', known.child, known.name);
    END LOOP;
END $$;

-- A rule by value fires thousands of alerts in one second, and an import looks each one up.
CREATE INDEX ON hopstitch_private.alerts (time, coalesce(alert ->> 'subject', ''));

-- A row with no host has every clock of its second: see store/ingest/clock_errors.h.
ALTER TABLE hopstitch_private.clock_seconds
    ALTER host DROP NOT NULL, ALTER correction_ns DROP NOT NULL, ALTER fault DROP NOT NULL, ADD errors jsonb;

-- What each batch brought, and what was taken away again: see definitions/arrivals.sql.
CREATE SEQUENCE hopstitch_private.arrival_ids;
CREATE TABLE hopstitch_private.arrivals (
    id bigint NOT NULL DEFAULT nextval('hopstitch_private.arrival_ids'), -- its rows' `arrival`; 0 before schema 11
    number bigint,                  -- within its kind, in the order of commits; null while it is held
    capture bigint DEFAULT nullif(current_setting('hopstitch.capture', true), '')::bigint,
    first_time timestamptz NOT NULL,
    last_time timestamptz NOT NULL,
    stamp integer NOT NULL DEFAULT floor(random() * 2147483647),
    held boolean NOT NULL DEFAULT false,
    kind text NOT NULL,             -- chunks or order_parts
    appliance text NOT NULL,
    cause text,                     -- if it brought nothing, and stands for rows that were dropped or replaced
    touches bigint                  -- the last arrival that had dropped ones, or the first that had replaced ones
);
CREATE INDEX ON hopstitch_private.arrivals (kind, number) WHERE number IS NOT NULL;
CREATE INDEX ON hopstitch_private.arrivals (kind, number) WHERE cause IS NOT NULL;
CREATE INDEX ON hopstitch_private.arrivals (id) WHERE number IS NULL;
CREATE INDEX ON hopstitch_private.arrivals (capture) WHERE capture IS NOT NULL;
INSERT INTO hopstitch_private.arrivals (id, number, first_time, last_time, kind, appliance)
SELECT 0, row_number() OVER (ORDER BY since, appliance), since, until - interval '1 s', kind, appliance
FROM hopstitch_private.partitions WHERE kind = 'chunks';

CREATE TABLE hopstitch_private.arrival_counts (kind text PRIMARY KEY, last bigint NOT NULL);
INSERT INTO hopstitch_private.arrival_counts
VALUES ('chunks', (SELECT count(*) FROM hopstitch_private.arrivals)), ('order_parts', 0);

DO $$
DECLARE
    name text;
BEGIN
    FOREACH name IN ARRAY '{chunks, order_parts}'::text[] LOOP
        EXECUTE format($add$ALTER TABLE hopstitch_private.%1$I ADD arrival bigint NOT NULL
                            DEFAULT coalesce(nullif(current_setting('hopstitch.arrival', true), '')::bigint, 0);
                            CREATE INDEX ON hopstitch_private.%1$I (arrival)
                       $add$, name);
    END LOOP;
END $$;
