-- The private tables. IDs of paths, groups and origins are hashes of their contents, made by the collector, so that a
-- batch can be built while the database is away.

CREATE SCHEMA hopstitch;
COMMENT ON SCHEMA hopstitch IS 'Hop latencies: the stable views and functions';

CREATE TABLE hopstitch_private.appliances (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text NOT NULL UNIQUE,
    seconds_from timestamptz,       -- retention has dropped those histograms up to here
    minutes_from timestamptz
);

-- A path whose steps or dimensions change gets another row. Hop n is from step n to step n + 1, and the total is last.
CREATE TABLE hopstitch_private.paths (
    id bigint PRIMARY KEY,
    appliance text NOT NULL,
    name text NOT NULL,
    steps text[] NOT NULL,
    hops text[] NOT NULL,
    id_at_step integer[] NOT NULL, -- which of a journey's IDs it has there, from 1
    dimensions text[] NOT NULL,
    streams text[] NOT NULL,       -- of each step
    first_time timestamptz,
    last_time timestamptz
);

CREATE TABLE hopstitch_private.groups (
    id bigint PRIMARY KEY,
    path_id bigint NOT NULL,
    dimensions jsonb NOT NULL
);
CREATE INDEX ON hopstitch_private.groups (path_id);

CREATE TABLE hopstitch_private.origins (
    id bigint PRIMARY KEY,
    origin jsonb NOT NULL
);

-- Up to 1,024 journeys of one path that started in one second and got equally far. Arrays have no nulls, and each
-- journey's entries lie together, so any entry is found without a search.
CREATE TABLE hopstitch_private.chunks (
    time timestamptz NOT NULL,
    path_id bigint NOT NULL,
    part bigint NOT NULL,           -- names the row
    first_ns bigint NOT NULL,       -- the earliest and latest start
    last_ns bigint NOT NULL,
    count integer NOT NULL,
    width integer NOT NULL,         -- the last step seen
    id_width integer NOT NULL,
    appliance text NOT NULL,
    lowest bigint[] NOT NULL,       -- by hop; above `highest` where no journey has the hop
    highest bigint[] NOT NULL,
    -- The few variants that the journeys come in.
    statuses smallint[] NOT NULL,
    reasons smallint[] NOT NULL,
    first_own_steps smallint[] NOT NULL,
    origins bigint[] NOT NULL,      -- `width` each
    errors bigint[] NOT NULL,       -- `width` each: of each hop, then of the total. Negative: none
    coarse boolean[] NOT NULL,      -- likewise
    -- The journeys.
    id_keys integer[] NOT NULL,     -- id_key() of every ID, each once
    variants smallint[],            -- from 0; null if there is only one
    starts bytea NOT NULL,          -- these three are read by unpack(). Ns into the second
    offsets bytea NOT NULL,         -- `width` - 1 each: ns since the start; the least bigint for a step not seen
    ids bytea NOT NULL,             -- `id_width` each: see id_text()
    id_texts bytea NOT NULL,
    groups bigint[],
    corrections integer[]           -- `width` each
) PARTITION BY LIST (appliance);
CREATE INDEX ON hopstitch_private.chunks (time, path_id);
CREATE INDEX ON hopstitch_private.chunks USING gin (id_keys) WITH (gin_pending_list_limit = 128);

-- Rows with the same time, hop and group add up. Buckets are those of base/histogram.h.
-- Hop 0 counts outcomes in place of latencies: bucket n is status n, and bucket 16 + n is reason n.
CREATE TABLE hopstitch_private.second_histograms (
    time timestamptz NOT NULL,
    path_id bigint NOT NULL,
    part bigint NOT NULL,           -- shared by the rows that were made together
    group_id bigint NOT NULL,       -- 0: every journey
    count bigint NOT NULL,
    min_ns bigint NOT NULL,
    max_ns bigint NOT NULL,
    sum_ns double precision NOT NULL,
    error_ns bigint,
    hop smallint NOT NULL,
    grouped boolean NOT NULL,
    coarse boolean NOT NULL,
    appliance text NOT NULL,
    quantiles bigint[] NOT NULL,    -- p50 to p99.99, so that a row which needs no merging needs no unpacking
    buckets smallint[] NOT NULL,
    counts bigint[] NOT NULL
) PARTITION BY LIST (appliance);
CREATE INDEX ON hopstitch_private.second_histograms (path_id, grouped, time, hop);

-- The default method is several times slower, but not every server is built with lz4.
DO $$
DECLARE
    target record;
BEGIN
    FOR target IN
        SELECT attrelid::regclass AS name, attname FROM pg_attribute
        WHERE attrelid IN ('hopstitch_private.chunks'::regclass, 'hopstitch_private.second_histograms'::regclass)
          AND attlen = -1
    LOOP
        EXECUTE format('ALTER TABLE %s ALTER %I SET COMPRESSION lz4', target.name, target.attname);
    END LOOP;
EXCEPTION WHEN feature_not_supported THEN
END $$;

CREATE TABLE hopstitch_private.minute_histograms (LIKE hopstitch_private.second_histograms INCLUDING ALL)
    PARTITION BY LIST (appliance);
CREATE TABLE hopstitch_private.hour_histograms (LIKE hopstitch_private.second_histograms INCLUDING ALL)
    PARTITION BY LIST (appliance);

-- Parts that the next coarser table does not include yet. Readers add them, so answers never wait for a roll-up.
CREATE TABLE hopstitch_private.unrolled (
    time timestamptz NOT NULL,
    path_id bigint NOT NULL,
    part bigint NOT NULL,
    span integer NOT NULL DEFAULT 1, -- seconds: 1 or 60
    added timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON hopstitch_private.unrolled (path_id, span, time);

CREATE TABLE hopstitch_private.feed_seconds (
    time timestamptz NOT NULL,
    appliance text NOT NULL,
    stream text NOT NULL,
    stale boolean NOT NULL,
    counters jsonb NOT NULL,        -- those that rose, by how much
    lines jsonb NOT NULL,
    peaks jsonb NOT NULL
) PARTITION BY LIST (appliance);
CREATE INDEX ON hopstitch_private.feed_seconds (time);

CREATE TABLE hopstitch_private.clock_seconds (
    time timestamptz NOT NULL,
    time_ns bigint NOT NULL,
    low_ns bigint,
    high_ns bigint,
    correction_ns bigint NOT NULL,
    fault boolean NOT NULL,
    appliance text NOT NULL,
    host text NOT NULL
) PARTITION BY LIST (appliance);
CREATE INDEX ON hopstitch_private.clock_seconds (time);

CREATE TABLE hopstitch_private.incidents (
    time timestamptz NOT NULL,
    begin_ns bigint NOT NULL,
    end_ns bigint NOT NULL,
    filled_ns bigint,
    first bigint NOT NULL,          -- both unsigned
    count bigint NOT NULL,
    appliance text NOT NULL,
    kind text NOT NULL,
    stream text,
    line text
) PARTITION BY LIST (appliance);
CREATE INDEX ON hopstitch_private.incidents (time);
CREATE INDEX ON hopstitch_private.incidents (end_ns);

CREATE TABLE hopstitch_private.alerts (
    appliance text NOT NULL,
    id bigint NOT NULL,
    run bigint NOT NULL,
    time timestamptz NOT NULL,
    written timestamptz NOT NULL DEFAULT now(),
    alert jsonb NOT NULL,
    PRIMARY KEY (appliance, id)
);
CREATE INDEX ON hopstitch_private.alerts (time);

CREATE TABLE hopstitch_private.runs (
    id bigint PRIMARY KEY,
    appliance text NOT NULL,
    mode text NOT NULL,
    home bigint,                    -- the data directory that it locked
    started_ns bigint NOT NULL,
    ended_ns bigint,
    crashed boolean NOT NULL DEFAULT false,
    written timestamptz NOT NULL DEFAULT now(),
    last_batch bigint NOT NULL DEFAULT 0,
    offered_journeys bigint NOT NULL DEFAULT 0, -- up to that batch, stored or not
    offered_hops bigint NOT NULL DEFAULT 0,
    settled_ns bigint,              -- later batches hold no journey that started before this
    journeys bigint NOT NULL DEFAULT 0,
    hops bigint NOT NULL DEFAULT 0,
    ledger jsonb,
    leads jsonb
);

CREATE TABLE hopstitch_private.gaps (
    run bigint NOT NULL REFERENCES hopstitch_private.runs ON DELETE CASCADE,
    cause text NOT NULL,
    begin_ns bigint,
    end_ns bigint,
    journeys bigint,
    hops bigint
);

-- Hashes of what captures have given, so that the same is not stored twice.
CREATE TABLE hopstitch_private.digests (
    digest bigint PRIMARY KEY,
    time timestamptz NOT NULL,
    is_chunk boolean NOT NULL,
    appliance text NOT NULL
);

-- Each of these tables is partitioned by appliance, then by time.
CREATE TABLE hopstitch_private.partitioned (
    name text PRIMARY KEY,
    width interval NOT NULL,
    retention text NOT NULL,        -- the setting that gives its age
    worth integer NOT NULL          -- at the size limit, the lowest goes first
);
INSERT INTO hopstitch_private.partitioned VALUES
    ('chunks', '1 hour', 'journeys', 1),
    ('second_histograms', '1 hour', 'seconds', 2),
    ('feed_seconds', '24 hours', 'seconds', 2),
    ('clock_seconds', '24 hours', 'seconds', 2),
    ('incidents', '24 hours', 'seconds', 2),
    ('minute_histograms', '24 hours', 'minutes', 3),
    ('hour_histograms', '720 hours', 'hours', 4);

CREATE TABLE hopstitch_private.partitions (
    name text PRIMARY KEY,
    parent text NOT NULL,
    kind text NOT NULL REFERENCES hopstitch_private.partitioned,
    appliance text NOT NULL,
    since timestamptz NOT NULL,
    until timestamptz NOT NULL,
    written timestamptz NOT NULL DEFAULT now(),
    UNIQUE (kind, appliance, since)
);
