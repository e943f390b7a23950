-- What a hub asks of a shard, beside the public views and functions. sql/hub/ has the hub's side.

CREATE TYPE hopstitch_private.shard_report AS (
    version integer,
    is_hub boolean,
    appliances text[],
    silent text[],              -- those that have captured live, and are storing nothing now
    settled_ns bigint,          -- the others have stored all that started before this
    first_time timestamptz,
    last_time timestamptz,
    seconds_from timestamptz,
    minutes_from timestamptz,
    first_run bigint            -- that stored a journey. A copy of the database has the same
);

CREATE FUNCTION hopstitch_shard.report() RETURNS hopstitch_private.shard_report
STABLE SECURITY DEFINER SET search_path = hopstitch_private, pg_temp LANGUAGE plpgsql AS $$
BEGIN
    RETURN (
        WITH latest AS (
            SELECT DISTINCT ON (appliance) appliance, settled_ns,
                   ended_ns IS NULL AND written BETWEEN now() - interval '15 s' AND now() + interval '15 s' AS heard
            FROM runs WHERE mode = 'live' ORDER BY appliance, written > now() + interval '15 s', written DESC
        )
        SELECT ((SELECT max(number) FROM migrations), to_regclass('hopstitch_private.shards') IS NOT NULL,
                ARRAY(SELECT name FROM appliances ORDER BY 1),
                ARRAY(SELECT appliance FROM latest WHERE NOT heard ORDER BY 1),
                (SELECT min(settled_ns) FROM latest WHERE heard), p.*, a.*,
                (SELECT id FROM runs WHERE journeys > 0 ORDER BY started_ns, id LIMIT 1))::shard_report
        FROM (SELECT min(first_time), max(last_time) FROM paths) p,
             (SELECT max(seconds_from), max(minutes_from) FROM appliances) a);
END $$;

CREATE FUNCTION hopstitch_shard.check_dimension(path text, by text) RETURNS boolean
STABLE SECURITY DEFINER SET search_path = hopstitch_private, pg_temp
BEGIN ATOMIC
    SELECT true FROM hopstitch_private.check_names(path, NULL, NULL, by);
END;

-- A row of histogram_parts().
CREATE TYPE hopstitch_private.histogram_part AS (
    time timestamptz, hop_number smallint, hop_name text, from_step text, to_step text, total boolean, value text,
    coarse boolean, error_ns bigint, count bigint, min_ns bigint, max_ns bigint, sum_ns double precision,
    quantiles bigint[], buckets smallint[], counts bigint[]
);

-- histogram_parts(), merged into one for each step of time, hop and value. `by` is not checked: another shard's form of
-- the path may have it.
CREATE FUNCTION hopstitch_shard.merged_parts(path text, hop text, since timestamptz, until timestamptz, step bigint,
                                             dimensions jsonb, by text, appliance text)
RETURNS SETOF hopstitch_private.histogram_part
STABLE SECURITY DEFINER SET search_path = hopstitch_private, pg_temp SET jit = off SET work_mem = '64MB'
BEGIN ATOMIC
    SELECT hopstitch_private.check_names(path, nullif(hop, '(outcomes)'), dimensions, NULL);
    SELECT time, hop_number, hop_name, from_step, to_step, total, value, coarse, error_ns, count, min_ns, max_ns,
           sum_ns, hopstitch_private.quantiles(count, min_ns, max_ns, s.buckets, s.ranks), s.buckets, s.counts
    FROM (SELECT min(time) AS time, max(hop_number) AS hop_number, hop_name, min(from_step) AS from_step,
                 min(to_step) AS to_step, bool_or(total) AS total, value, bool_or(coarse) AS coarse,
                 CASE WHEN every(error_ns IS NOT NULL) THEN max(error_ns) END AS error_ns, sum(count)::bigint AS count,
                 min(min_ns) AS min_ns, max(max_ns) AS max_ns, sum(sum_ns) AS sum_ns,
                 array_agg((buckets, counts)::hopstitch_private.bars) AS parts
          FROM hopstitch_private.histogram_parts(path, hop, since, until, step, dimensions, by, appliance)
          GROUP BY hopstitch_private.round_down(time, nullif(step, 0) * interval '1 s'), hop_name, value) cells,
         hopstitch_private.add_up(cells.parts) s;
END;

CREATE FUNCTION hopstitch_shard.tail_sample(path text, since timestamptz, until timestamptz, dimensions jsonb,
                                            appliance text) RETURNS hopstitch_private.tail_sample
STABLE SECURITY DEFINER SET search_path = hopstitch_private, pg_temp SET jit = off SET work_mem = '64MB'
RETURN hopstitch_private.sample_tail(path, since, until, dimensions, appliance);

-- For the shard's owner, when another shard has an appliance of the same name. The column is replaced by one with a
-- default, so no row of the large tables is written again.
CREATE PROCEDURE hopstitch_shard.rename_appliance(old_name text, new_name text)
SET search_path = hopstitch_private, pg_temp LANGUAGE plpgsql AS $$
DECLARE
    known hopstitch_private.appliances := (SELECT a FROM appliances a WHERE name = old_name);
    target text;
BEGIN
    PERFORM pg_advisory_xact_lock(hashtextextended('hopstitch names', 0));
    IF known.id IS NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = format('there is no appliance %L', old_name);
    ELSIF (new_name ~ '^[A-Za-z0-9_.-]{1,63}$') IS NOT true OR new_name IN (SELECT name FROM appliances) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('%L is taken, or is not up to 63 letters, digits, _, . and -', new_name);
    ELSIF is_connected(known.run) THEN
        RAISE object_in_use USING MESSAGE = format('%s is running; stop it first', old_name);
    END IF;
    FOR target IN SELECT name FROM partitioned ORDER BY name LOOP
        EXECUTE format('ALTER TABLE %1$I DETACH PARTITION %2$I;
                        ALTER TABLE %2$I DROP appliance;
                        ALTER TABLE %2$I ADD appliance text NOT NULL DEFAULT %3$L;
                        ALTER TABLE %1$I ATTACH PARTITION %2$I FOR VALUES IN (%3$L)',
                       target, target || '_' || known.id, new_name);
    END LOOP;
    FOR target IN
        SELECT relname FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
        WHERE relnamespace = 'hopstitch_private'::regnamespace AND relkind = 'r' AND NOT relispartition
          AND attname = 'appliance'
    LOOP
        EXECUTE format('UPDATE %I SET appliance = $2 WHERE appliance = $1', target) USING old_name, new_name;
    END LOOP;
    UPDATE appliances SET name = new_name, in_place_of = coalesce(in_place_of, old_name) WHERE id = known.id;
END $$;
