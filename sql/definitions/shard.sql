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
    minutes_from timestamptz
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
                (SELECT min(settled_ns) FROM latest WHERE heard), p.*, a.*)::shard_report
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
    SELECT hopstitch_private.check_names(path, hop, dimensions, NULL);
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
