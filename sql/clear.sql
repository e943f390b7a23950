-- Runs before an upgrade, and takes away every view, function and type, so that definitions/ can make them anew.
-- The public ones are only emptied, since users' own views and grants may depend on them.
DO $$
DECLARE
    command text;
BEGIN
    SET LOCAL check_function_bodies = off;
    FOR command IN
        SELECT format('CREATE OR REPLACE VIEW hopstitch.%I AS SELECT %s', relname,
                      string_agg(format('NULL::%s AS %I', format_type(atttypid, atttypmod), attname), ', '
                                 ORDER BY attnum))
        FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
        WHERE relnamespace = to_regnamespace('hopstitch') AND relkind = 'v' AND relname = ANY (
            '{journeys, hop_latencies, journey_counts, paths, feed_health, line_health, line_leads, feed_peaks,
              incidents, clocks, clock_errors, coverage, alerts, runs, ledger, matches, gaps, orders,
              order_messages, shards}')
        GROUP BY relname
        UNION ALL
        SELECT format('CREATE OR REPLACE FUNCTION hopstitch.%I(%s) RETURNS %s LANGUAGE sql AS ''''',
                      proname, pg_get_function_arguments(oid), pg_get_function_result(oid))
        FROM pg_proc p
        WHERE pronamespace = to_regnamespace('hopstitch') AND proname = ANY (
            '{percentiles, percentile, histogram, count_journeys, find_journeys, journeys_at, list_journeys, why_slow,
              journey_orders, order_journeys, latency_cost,
              find_orders, order_history, league, channel_health, channel_line_health, search_journeys, search_gaps}')
    LOOP
        EXECUTE command;
    END LOOP;
    SET LOCAL check_function_bodies = on;
    SET LOCAL client_min_messages = warning;
    FOR command IN
        SELECT format('DROP ROUTINE IF EXISTS %s.%I(%s) CASCADE', pronamespace::regnamespace, proname,
                      oidvectortypes(proargtypes))
        FROM pg_proc p
        WHERE pronamespace IN (to_regnamespace('hopstitch_private'), to_regnamespace('hopstitch_shard'))
          AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = p.tableoid AND objid = p.oid AND deptype = 'e')
        UNION ALL
        SELECT format('DROP %s IF EXISTS hopstitch_private.%I CASCADE',
                      CASE relkind WHEN 'v' THEN 'VIEW' ELSE 'TYPE' END, relname)
        FROM pg_class c
        WHERE relnamespace = to_regnamespace('hopstitch_private') AND relkind IN ('v', 'c')
          AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_type'::regclass AND objid = reltype
                                                  AND deptype = 'e')
    LOOP
        EXECUTE command;
    END LOOP;
END $$;
