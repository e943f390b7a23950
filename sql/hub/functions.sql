-- On a hub these take the place of the functions that read tables. Each shard does the work, and the hub joins the
-- answers. The other public functions build on them, and stay as they are.

-- The shards check the names.
CREATE OR REPLACE FUNCTION hopstitch_private.check_names(path text, hop text, dimensions jsonb, by text) RETURNS void
STABLE LANGUAGE plpgsql AS 'BEGIN END';

CREATE OR REPLACE FUNCTION hopstitch_private.stored_parts(path text, hop text, since timestamptz, until timestamptz,
                                                          step bigint, dimensions jsonb, by text, appliance text)
RETURNS TABLE ("time" timestamptz, hop_number smallint, hop_name text, from_step text, to_step text, total boolean,
               value text, coarse boolean, error_ns bigint, count bigint, min_ns bigint, max_ns bigint,
               sum_ns double precision, quantiles bigint[], buckets smallint[], counts bigint[],
               packed hopstitch_private.packed_values)
STABLE
BEGIN ATOMIC
    SELECT count(*)
    FROM hopstitch_private.ask('hopstitch_shard.check_dimension', jsonb_build_object('path', path, 'by', by), appliance)
    WHERE by IS NOT NULL;
    SELECT p.*, NULL::hopstitch_private.packed_values
    FROM hopstitch_private.ask('hopstitch_shard.merged_parts',
                               jsonb_build_object('path', path, 'hop', hop, 'since', since, 'until', until,
                                                  'step', step, 'dimensions', dimensions, 'by', by,
                                                  'appliance', appliance), appliance) r,
         CAST(r AS hopstitch_private.histogram_part) p;
END;

CREATE OR REPLACE FUNCTION hopstitch.search_journeys(fields jsonb DEFAULT NULL, id text DEFAULT NULL,
                                                     path text DEFAULT NULL, since_ns bigint DEFAULT NULL,
                                                     until_ns bigint DEFAULT NULL, max_rows integer DEFAULT NULL,
                                                     appliance text DEFAULT NULL)
RETURNS SETOF hopstitch.journeys STABLE SECURITY DEFINER SET search_path = hopstitch_private, pg_temp SET jit = off
BEGIN ATOMIC
    SELECT j.*
    FROM hopstitch_private.ask('hopstitch.search_journeys',
                               jsonb_build_object('fields', fields, 'id', id, 'path', path, 'since_ns', since_ns,
                                                  'until_ns', until_ns, 'max_rows', max_rows, 'appliance', appliance),
                               appliance) WITH ORDINALITY a(r, place),
         CAST(r AS hopstitch.journeys) j
    ORDER BY j.time_ns DESC, place LIMIT max_rows;
END;

CREATE OR REPLACE FUNCTION hopstitch.search_gaps(fields jsonb DEFAULT NULL, path text DEFAULT NULL,
                                                 since_ns bigint DEFAULT NULL, until_ns bigint DEFAULT NULL,
                                                 appliance text DEFAULT NULL)
RETURNS TABLE (cause text, of_path text, from_ns bigint, to_ns bigint, of_appliance text)
STABLE SECURITY DEFINER SET search_path = hopstitch_private, pg_temp SET jit = off
BEGIN ATOMIC
    SELECT g.*
    FROM hopstitch_private.ask('hopstitch.search_gaps',
                               jsonb_build_object('fields', fields, 'path', path, 'since_ns', since_ns,
                                                  'until_ns', until_ns, 'appliance', appliance), appliance) r,
         CAST(r AS hopstitch_private.search_gap) g
    ORDER BY 1, 2, 5;
END;

CREATE OR REPLACE FUNCTION hopstitch.journeys_at(path text, time_ns bigint, appliance text DEFAULT NULL)
RETURNS SETOF hopstitch.journeys STABLE SECURITY DEFINER SET search_path = hopstitch_private, pg_temp SET jit = off
BEGIN ATOMIC
    SELECT j.*
    FROM hopstitch_private.ask('hopstitch.journeys_at',
                               jsonb_build_object('path', path, 'time_ns', time_ns, 'appliance', appliance),
                               appliance) r,
         CAST(r AS hopstitch.journeys) j;
END;

CREATE OR REPLACE FUNCTION hopstitch.list_journeys(path text, hop text DEFAULT NULL, since_ns bigint DEFAULT NULL,
                                                   until_ns bigint DEFAULT NULL, dimensions jsonb DEFAULT NULL,
                                                   min_ns bigint DEFAULT NULL, max_ns bigint DEFAULT NULL,
                                                   status text DEFAULT NULL, sort text DEFAULT NULL,
                                                   max_rows integer DEFAULT NULL, appliance text DEFAULT NULL)
RETURNS SETOF hopstitch.journeys STABLE SECURITY DEFINER SET search_path = hopstitch_private, pg_temp SET jit = off
BEGIN ATOMIC
    SELECT j.*
    FROM hopstitch_private.ask('hopstitch.list_journeys',
                               jsonb_build_object('path', path, 'hop', hop, 'since_ns', since_ns, 'until_ns', until_ns,
                                                  'dimensions', dimensions, 'min_ns', min_ns, 'max_ns', max_ns,
                                                  'status', status, 'sort', sort, 'max_rows', max_rows,
                                                  'appliance', appliance), appliance) WITH ORDINALITY a(r, place),
         CAST(r AS hopstitch.journeys) j
    -- Journeys that never finished have no total, and so come newest first.
    ORDER BY CASE WHEN sort = 'newest' THEN j.time_ns
                  WHEN coalesce(hop, 'total') = 'total' THEN coalesce(j.total_ns, j.time_ns)
                  ELSE (SELECT j.hops_ns[s] FROM generate_subscripts(j.steps, 1) s
                        WHERE j.steps[s - 1] || '->' || j.steps[s] = hop) END DESC, j.time DESC, place
    LIMIT coalesce(max_rows, 100);
END;

CREATE OR REPLACE FUNCTION hopstitch.find_orders(id text, max_rows integer DEFAULT NULL, appliance text DEFAULT NULL)
RETURNS SETOF hopstitch.orders STABLE SECURITY DEFINER SET search_path = hopstitch_private, pg_temp SET jit = off
BEGIN ATOMIC
    SELECT o.*
    FROM hopstitch_private.ask('hopstitch.find_orders',
                               jsonb_build_object('id', id, 'max_rows', max_rows, 'appliance', appliance), appliance) r,
         CAST(r AS hopstitch.orders) o
    ORDER BY o.time_ns DESC, o.order_key LIMIT max_rows;
END;

CREATE OR REPLACE FUNCTION hopstitch.journey_orders(path text, ids text[], times_ns bigint[],
                                                    appliance text DEFAULT NULL)
RETURNS SETOF hopstitch.orders STABLE SECURITY DEFINER SET search_path = hopstitch_private, pg_temp SET jit = off
BEGIN ATOMIC
    SELECT o.*
    FROM hopstitch_private.ask('hopstitch.journey_orders',
                               jsonb_build_object('path', path, 'ids', ids::text, 'times_ns', times_ns::text,
                                                  'appliance', appliance), appliance) r,
         CAST(r AS hopstitch.orders) o;
END;

CREATE OR REPLACE FUNCTION hopstitch.order_journeys(order_key bigint, timeout_ns bigint DEFAULT NULL,
                                                    appliance text DEFAULT NULL)
RETURNS SETOF hopstitch.journeys STABLE SECURITY DEFINER SET search_path = hopstitch_private, pg_temp SET jit = off
BEGIN ATOMIC
    SELECT j.*
    FROM hopstitch_private.ask('hopstitch.order_journeys',
                               jsonb_build_object('order_key', order_key, 'timeout_ns', timeout_ns,
                                                  'appliance', appliance), appliance) r,
         CAST(r AS hopstitch.journeys) j;
END;

CREATE OR REPLACE FUNCTION hopstitch_private.sum_costs(path text, hop text, since timestamptz, until timestamptz,
                                                       wanted jsonb, edges_ns bigint[], owner text)
RETURNS SETOF hopstitch_private.cost_band STABLE
BEGIN ATOMIC
    SELECT b.*
    FROM hopstitch_private.ask('hopstitch.latency_cost',
                               jsonb_build_object('path', path, 'hop', hop, 'since', since, 'until', until,
                                                  'dimensions', wanted, 'edges_ns', edges_ns::text,
                                                  'appliance', owner), owner) r,
         CAST(r AS hopstitch_private.cost_band) b;
END;

-- Each shard's typical journeys are thinned to the rate of the sparsest, so that together they are a uniform sample.
CREATE OR REPLACE FUNCTION hopstitch_private.sample_tail(path text, since timestamptz, until timestamptz,
                                                         dimensions jsonb, appliance text)
RETURNS hopstitch_private.tail_sample STABLE
BEGIN ATOMIC
    WITH samples AS MATERIALIZED (
        SELECT s.*, (SELECT max(weight) FROM unnest(s.journeys)) AS scale
        FROM hopstitch_private.ask('hopstitch_shard.tail_sample',
                                   jsonb_build_object('path', path, 'since', since, 'until', until,
                                                      'dimensions', dimensions, 'appliance', appliance), appliance) r,
             CAST(r AS hopstitch_private.tail_sample) s
    ), newest AS (
        SELECT s.path FROM samples s ORDER BY (s.path).last_time DESC NULLS LAST, (s.path).id LIMIT 1
    ), alike AS (
        SELECT s.*, max(scale) OVER () AS sparsest FROM samples s, newest WHERE (s.path).steps = (newest.path).steps
    )
    SELECT ((SELECT newest.path FROM newest),
            ARRAY(SELECT (start_ns, total_ns, j.dimensions, weight,
                          typical AND (hashint8extended(start_ns, 1) & 16777215) * sparsest < 16777216 * scale,
                          offsets)::hopstitch_private.tail_journey FROM alike, unnest(journeys) j),
            ARRAY(SELECT unnest(incidents) FROM alike))::hopstitch_private.tail_sample;
END;

CREATE OR REPLACE FUNCTION hopstitch_private.sum_channels(stream text, since timestamptz, until timestamptz,
                                                          appliance text)
RETURNS SETOF hopstitch_private.channel_figures STABLE
BEGIN ATOMIC
    SELECT c.*
    FROM hopstitch_private.ask('hopstitch.channel_health',
                               jsonb_build_object('stream', stream, 'since', since, 'until', until,
                                                  'appliance', appliance), appliance) r,
         CAST(r AS hopstitch_private.channel_figures) c;
END;

CREATE OR REPLACE FUNCTION hopstitch_private.sum_channel_lines(stream text, since timestamptz, until timestamptz,
                                                               appliance text)
RETURNS SETOF hopstitch_private.channel_line_figures STABLE
BEGIN ATOMIC
    SELECT c.*
    FROM hopstitch_private.ask('hopstitch.channel_line_health',
                               jsonb_build_object('stream', stream, 'since', since, 'until', until,
                                                  'appliance', appliance), appliance) r,
         CAST(r AS hopstitch_private.channel_line_figures) c;
END;
