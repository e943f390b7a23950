-- A hub stores nothing. Its views read tables whose partitions are the shards' views, through postgres_fdw. That cannot
-- call a function, so functions go to the same foreign servers through dblink.
-- The files of this folder run when a database becomes a hub, and again after every upgrade of one.

CREATE EXTENSION IF NOT EXISTS postgres_fdw SCHEMA hopstitch_private;
CREATE EXTENSION IF NOT EXISTS dblink SCHEMA hopstitch_private;

-- The name is also that of the foreign server, which PostgreSQL's own errors give.
CREATE TABLE IF NOT EXISTS hopstitch_private.shards (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text NOT NULL UNIQUE,
    address text NOT NULL,
    appliances text[] NOT NULL DEFAULT '{}'
);

CREATE FUNCTION hopstitch_private.shared_views() RETURNS SETOF text STABLE LANGUAGE sql AS $$
    SELECT viewname::text FROM pg_views WHERE schemaname = 'hopstitch' AND viewname <> 'shards'
$$;

DO $$
DECLARE
    name text;
BEGIN
    FOR name IN SELECT hopstitch_private.shared_views() LOOP
        EXECUTE format('DROP TABLE IF EXISTS hopstitch_private.%I', 'all_' || name);
        EXECUTE format('CREATE TABLE hopstitch_private.%I (LIKE hopstitch.%I) PARTITION BY LIST (appliance)',
                       'all_' || name, name);
        EXECUTE format('CREATE OR REPLACE VIEW hopstitch.%I AS SELECT * FROM hopstitch_private.%I', name,
                       'all_' || name);
    END LOOP;
    -- With this, the shards do the sums of a query that groups by appliance.
    EXECUTE format('ALTER DATABASE %I SET enable_partitionwise_aggregate = on', current_database());
END $$;

CREATE FUNCTION hopstitch_private.attach_views(shard hopstitch_private.shards) RETURNS void
LANGUAGE plpgsql SET search_path = hopstitch_private, pg_temp AS $$
DECLARE
    view text;
BEGIN
    FOR view IN SELECT shared_views() LOOP
        EXECUTE format('CREATE FOREIGN TABLE %I PARTITION OF %I FOR VALUES IN (%s) SERVER %I
                        OPTIONS (schema_name ''hopstitch'', table_name %L)', view || '_of_' || shard.id,
                       'all_' || view, (SELECT string_agg(quote_literal(a), ', ') FROM unnest(shard.appliances) a),
                       shard.name, view);
    END LOOP;
END $$;
SELECT hopstitch_private.attach_views(s) FROM hopstitch_private.shards s;

-- Each session keeps a connection to each shard.
CREATE FUNCTION hopstitch_private.link(shard hopstitch_private.shards) RETURNS text IMMUTABLE
RETURN 'hopstitch ' || (shard).id::text;

CREATE FUNCTION hopstitch_private.hang_up(shard hopstitch_private.shards) RETURNS void LANGUAGE sql AS $$
    SELECT dblink_disconnect(link(shard)) WHERE link(shard) = ANY (dblink_get_connections())
$$;

CREATE FUNCTION hopstitch_private.call_anew(shard hopstitch_private.shards, query text) RETURNS void
LANGUAGE sql AS $$
    SELECT hang_up(shard);
    SELECT dblink_connect(link(shard), shard.name);
    SELECT dblink_exec(link(shard), 'SET datestyle = ISO; SET extra_float_digits = 3;
                                     SET client_connection_check_interval = 1000');
    SELECT dblink_send_query(link(shard), query);
$$;

-- Waits in a way that can be cancelled. A slow shard still takes new connections, and a frozen one does not.
CREATE FUNCTION hopstitch_private.await(shard hopstitch_private.shards) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
    began timestamptz := clock_timestamp();
    probed timestamptz := began;
    answer text[];
BEGIN
    WHILE dblink_is_busy(link(shard)) = 1 LOOP
        PERFORM pg_sleep(least(0.005, extract(epoch FROM clock_timestamp() - began) / 20 + 0.0001));
        IF clock_timestamp() > probed + interval '2 s' THEN
            PERFORM dblink_connect('hopstitch probe', shard.name), dblink_disconnect('hopstitch probe');
            probed := clock_timestamp();
        END IF;
    END LOOP;
    answer := ARRAY(SELECT r FROM dblink_get_result(link(shard)) t(r text));
    PERFORM FROM dblink_get_result(link(shard)) t(r text); -- the end of the results
    RETURN answer;
END $$;

-- Runs the query on all those shards at once. Each gives its rows as text, or the state and words of its error.
CREATE FUNCTION hopstitch_private.ask_each(asked hopstitch_private.shards[], query text)
RETURNS TABLE (shard hopstitch_private.shards, answer text[], state text, problem text)
LANGUAGE plpgsql SET search_path = hopstitch_private, pg_temp SET client_min_messages = warning AS $$
DECLARE
    sent integer[] := '{}';
    detail text;
BEGIN
    FOREACH shard IN ARRAY asked LOOP
        CONTINUE WHEN (link(shard) = ANY (dblink_get_connections())) IS NOT true;
        sent := sent || ARRAY(SELECT shard.id WHERE dblink_send_query(link(shard), query) = 1);
    END LOOP;
    FOREACH shard IN ARRAY asked LOOP
        -- A kept connection may have died with a server that is back by now.
        FOR attempt IN (shard.id <> ALL (sent))::integer .. 1 LOOP
            BEGIN
                PERFORM call_anew(shard, query) WHERE attempt = 1;
                SELECT await(shard), NULL, NULL INTO answer, state, problem;
                EXIT;
            EXCEPTION WHEN OTHERS THEN
                GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
                SELECT NULL, SQLSTATE, split_part(coalesce(nullif(detail, ''), SQLERRM), E'\n', 1)
                INTO answer, state, problem;
                PERFORM hang_up(shard);
                -- It cannot be reached, it objects to an argument, or its data cannot answer.
                EXIT WHEN state IN ('08001', '22023', '55000');
            END;
        END LOOP;
        RETURN NEXT;
    END LOOP;
EXCEPTION WHEN query_canceled THEN
    PERFORM hang_up(s) FROM unnest(asked) s;
    RAISE;
END $$;

-- The rows, as text, of a function with these named arguments, from every shard that may hold the appliance. A name
-- that only some shards know is no mistake, but a shard that does not answer fails the whole: a part would mislead.
CREATE FUNCTION hopstitch_private.ask(function text, arguments jsonb, appliance text) RETURNS SETOF text
LANGUAGE plpgsql SET search_path = hopstitch_private, pg_temp AS $$
DECLARE
    asked shards[] := coalesce((SELECT array_agg(s) FROM shards s WHERE appliance = ANY (appliances)),
                               (SELECT array_agg(s ORDER BY name) FROM shards s));
    query text := format('SELECT r::text FROM %s(%s) r', function,
                         (SELECT string_agg(format('%I => %L', key, value), ', ') FROM jsonb_each_text(arguments)));
    reply record;
    down text[];
    objections text[];
BEGIN
    IF asked IS NULL THEN
        RAISE connection_exception USING MESSAGE = 'this hub has no shards; add one with ''hopstitch shard add''';
    END IF;
    FOR reply IN SELECT * FROM ask_each(asked, query) LOOP
        IF reply.state = '22023' THEN
            objections := objections || reply.problem;
        ELSIF reply.state = '55000' THEN
            RAISE object_not_in_prerequisite_state USING
                MESSAGE = format('shard %s: %s', (reply.shard).name, reply.problem);
        ELSIF reply.state IS NOT NULL THEN
            down := down || format('shard %s is down: %s', (reply.shard).name, reply.problem);
        END IF;
        RETURN QUERY SELECT unnest(reply.answer);
    END LOOP;
    IF down IS NOT NULL THEN
        RAISE connection_exception USING MESSAGE = array_to_string(down, '; ');
    ELSIF cardinality(objections) = cardinality(asked) THEN
        RAISE invalid_parameter_value USING MESSAGE = objections[1];
    END IF;
END $$;

CREATE FUNCTION hopstitch_private.reports(only_name text DEFAULT NULL)
RETURNS TABLE (shard hopstitch_private.shards, report hopstitch_private.shard_report, problem text)
SECURITY DEFINER SET search_path = hopstitch_private, pg_temp LANGUAGE sql AS $$
    SELECT shard, CASE WHEN its = ours THEN answer[1]::shard_report END,
           CASE WHEN state = '3F000' THEN 'no appliance has stored anything there'
                WHEN its <> ours
                THEN format('its schema has version %s and the hub''s %s; upgrade the older', its, ours)
                ELSE problem END
    FROM ask_each(ARRAY(SELECT s FROM shards s WHERE name = coalesce(only_name, name) ORDER BY name),
                  'SELECT hopstitch_shard.report()::text'),
         (SELECT max(number) AS ours FROM migrations) m, CAST(substring(answer[1] FROM '[0-9]+') AS integer) its
$$;

CREATE FUNCTION hopstitch_private.trouble(shard hopstitch_private.shards,
                                          report hopstitch_private.shard_report, problem text)
RETURNS text STABLE
RETURN coalesce(problem, (SELECT 'add it again, to attach its new appliance ' || string_agg(a, ', ')
                          FROM unnest((report).appliances) a WHERE a <> ALL ((shard).appliances)));

CREATE OR REPLACE VIEW hopstitch.shards AS
SELECT (shard).name AS shard, problem IS NULL AS up, hopstitch_private.trouble(shard, report, problem) AS problem,
       (shard).appliances, (report).silent, (report).first_time, (report).last_time, (shard).address
FROM hopstitch_private.reports();
COMMENT ON VIEW hopstitch.shards IS 'A row for each shard of this hub, as it is now';

CREATE FUNCTION hopstitch_private.remove_shard(wanted text) RETURNS void
LANGUAGE plpgsql SET search_path = hopstitch_private, pg_temp AS $$
BEGIN
    DELETE FROM shards WHERE name = wanted;
    IF NOT FOUND THEN
        RAISE invalid_parameter_value USING MESSAGE = format('there is no shard %L', wanted);
    END IF;
    EXECUTE format('DROP SERVER %I CASCADE', wanted);
END $$;

CREATE FUNCTION hopstitch_private.options_clause(options jsonb) RETURNS text LANGUAGE sql AS $$
    SELECT 'OPTIONS (' || string_agg(format('%I %L', key, value), ', ') || ')' FROM jsonb_each_text(options)
$$;

-- `settings` has libpq's keywords. A shard of that name is replaced. Gives its appliances.
CREATE FUNCTION hopstitch_private.add_shard(wanted text, settings jsonb) RETURNS text[]
LANGUAGE plpgsql SET search_path = hopstitch_private, pg_temp AS $$
DECLARE
    defaults jsonb := '{"connect_timeout": 3, "keepalives_idle": 10, "tcp_user_timeout": 30000, "options": "-c jit=off",
                        "application_name": "hopstitch hub", "async_capable": true, "fetch_size": 10000,
                        "updatable": false, "truncatable": false}';
    login text[] := '{user, password, sslpassword}';
    added record;
    clash record;
BEGIN
    LOCK shards IN EXCLUSIVE MODE;
    PERFORM remove_shard(name) FROM shards WHERE name = wanted;
    EXECUTE format('CREATE SERVER %I FOREIGN DATA WRAPPER postgres_fdw %s', wanted,
                   options_clause(defaults || (settings - login)));
    EXECUTE format('CREATE USER MAPPING FOR PUBLIC SERVER %I %s', wanted,
                   options_clause((SELECT jsonb_object_agg(key, value) FROM jsonb_each(settings)
                                   WHERE key = ANY (login))));
    INSERT INTO shards (name, address)
    SELECT wanted, coalesce(string_agg(key || '=' || (settings ->> key), ' '), '')
    FROM unnest('{service, host, hostaddr, port, dbname}'::text[]) key;
    SELECT (shard).id, (report).appliances, (report).first_run,
           coalesce(problem, CASE WHEN (report).is_hub THEN 'it is a hub itself'
                                  WHEN (report).appliances = '{}' THEN 'no appliance has stored anything there' END)
               AS problem
    INTO added FROM reports(wanted);
    IF added.problem IS NOT NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = added.problem;
    END IF;
    SELECT (shard).name INTO clash FROM reports() WHERE (shard).id <> added.id AND (report).first_run = added.first_run;
    IF FOUND THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('it is shard %s, or a copy of it, whose results would count twice; '
                             'give a clone an empty database', clash.name);
    END IF;
    SELECT s.name, a INTO clash FROM shards s, unnest(s.appliances) a WHERE a = ANY (added.appliances);
    IF FOUND THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('shard %s has an appliance named %s too; give this one a name of its own in its config, '
                             'and on its shard CALL hopstitch_shard.rename_appliance(%L, ''NAME'')',
                             clash.name, clash.a, clash.a);
    END IF;
    UPDATE shards SET appliances = added.appliances WHERE name = wanted;
    PERFORM attach_views(s) FROM shards s WHERE name = wanted;
    RETURN added.appliances;
END $$;
