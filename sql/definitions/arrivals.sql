-- The order in which journeys and orders became final, for `hopstitch export`. Their own times cannot tell: a second
-- may get more of them hours later. So each batch has a row in `arrivals`, which is numbered as it commits.

-- At COMMIT, so that the lock which keeps numbers in the order of commits never waits for a client.
CREATE FUNCTION hopstitch_private.number_arrivals() RETURNS trigger LANGUAGE plpgsql
SET search_path = hopstitch_private, pg_temp AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM arrivals WHERE id = NEW.id AND kind = NEW.kind AND number IS NULL) THEN
        RETURN NULL;
    END IF;
    PERFORM pg_advisory_xact_lock(hashtextextended('hopstitch arrivals', 0));
    WITH numbered AS (
        UPDATE arrivals a SET number = last + place
        FROM (SELECT id, kind, row_number() OVER (PARTITION BY kind ORDER BY id) AS place FROM arrivals
              WHERE number IS NULL AND NOT held) w
        JOIN arrival_counts USING (kind)
        WHERE a.id = w.id AND a.kind = w.kind AND a.number IS NULL
        RETURNING a.kind, a.number
    )
    UPDATE arrival_counts c SET last = n.last
    FROM (SELECT kind, max(number) AS last FROM numbered GROUP BY kind) n WHERE c.kind = n.kind;
    RETURN NULL;
END $$;

CREATE CONSTRAINT TRIGGER number_arrivals AFTER INSERT OR UPDATE OF held ON hopstitch_private.arrivals
INITIALLY DEFERRED FOR EACH ROW WHEN (NOT NEW.held) EXECUTE FUNCTION hopstitch_private.number_arrivals();

-- In a batch's transaction: tags the rows that follow. A batch of version 1 names one second of each hour.
CREATE FUNCTION hopstitch_private.begin_arrival(notes jsonb, run hopstitch_private.runs) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    tag bigint := set_config('hopstitch.arrival', nextval('arrival_ids')::text, true);
BEGIN
    INSERT INTO arrivals (id, kind, appliance, held, first_time, last_time)
    SELECT tag, kind, run.appliance, run.mode <> 'live',
           to_timestamp(min(CASE WHEN last IS NULL THEN second / 3600 * 3600 ELSE second END)),
           to_timestamp(max(coalesce(last, second / 3600 * 3600 + 3599)))
    FROM jsonb_to_recordset(notes -> 'partitions') p(kind text, second bigint, last bigint)
    WHERE kind IN ('chunks', 'order_parts') GROUP BY kind;
END $$;

-- A capture's rows are final once it has finished, since one that was cut short is taken out. Its tail is final once it
-- cannot be continued, or a later capture has passed it by.
CREATE FUNCTION hopstitch_private.release_arrivals(owner text) RETURNS void LANGUAGE sql AS $$
    UPDATE arrivals a SET held = false FROM captures c
    WHERE a.held AND a.number IS NULL AND a.appliance = owner AND c.id = abs(a.capture) AND c.finished
      AND (a.capture > 0 OR c.snapshot IS NULL
           OR EXISTS (SELECT FROM captures later WHERE later.appliance = owner AND later.last_ns > c.last_ns
                                                   AND later.finished AND are_related(c, later)))
$$;

-- After a capture's rows with these tags were deleted.
CREATE FUNCTION hopstitch_private.note_replaced(owner text, tags bigint[]) RETURNS void LANGUAGE sql AS $$
    INSERT INTO arrivals (kind, appliance, capture, first_time, last_time, cause, touches)
    SELECT kind, owner, NULL, min(first_time), max(last_time), 'replaced', min(number) FROM arrivals
    WHERE capture = ANY (tags) AND NOT held GROUP BY kind
$$;

CREATE FUNCTION hopstitch_private.note_dropped() RETURNS trigger LANGUAGE plpgsql
SET search_path = hopstitch_private, pg_temp AS $$
BEGIN
    INSERT INTO arrivals (kind, appliance, first_time, last_time, cause, touches)
    SELECT kind, OLD.appliance, greatest(min(first_time), OLD.since), least(max(last_time), OLD.until - '1 s'::interval),
           'dropped', max(coalesce(number, 9223372036854775807))
    FROM arrivals
    WHERE kind = OLD.kind AND appliance = OLD.appliance AND cause IS NULL AND first_time < OLD.until
      AND last_time >= OLD.since
    GROUP BY kind;
    DELETE FROM arrivals a
    WHERE kind = OLD.kind AND appliance = OLD.appliance AND cause IS NULL AND first_time < OLD.until
      AND last_time >= OLD.since
      AND NOT EXISTS (SELECT FROM partitions p WHERE p.kind = a.kind AND p.appliance = a.appliance
                                                 AND a.first_time < p.until AND a.last_time >= p.since);
    RETURN OLD;
END $$;

CREATE TRIGGER note_dropped AFTER DELETE ON hopstitch_private.partitions FOR EACH ROW
WHEN (OLD.kind IN ('chunks', 'order_parts')) EXECUTE FUNCTION hopstitch_private.note_dropped();

-- The rest is what store/export/follower.c calls. Its `scope` is JSON for this type.
CREATE TYPE hopstitch_private.export_scope AS (kind text, appliance text, path text, since_ns bigint, until_ns bigint);

CREATE FUNCTION hopstitch_private.is_in_scope(a hopstitch_private.arrivals, s hopstitch_private.export_scope)
RETURNS boolean STABLE
RETURN (a).kind = (s).kind AND (a).appliance = coalesce((s).appliance, (a).appliance)
       AND (a).last_time >= hopstitch_private.second_of((s).since_ns)
       AND (a).first_time <= hopstitch_private.second_of((s).until_ns - 1);

-- The first arrival in scope from `wanted` on. With none it gives the last of all, and `is_new` is false.
CREATE FUNCTION hopstitch_shard.next_arrival(scope jsonb, seen bigint, seen_stamp bigint, wanted bigint,
                                             OUT next_number bigint, OUT next_stamp bigint, OUT is_new boolean,
                                             OUT last_number bigint)
STABLE SECURITY DEFINER SET search_path = hopstitch_private, pg_temp SET plan_cache_mode = force_custom_plan
LANGUAGE plpgsql AS $$
DECLARE
    s export_scope := jsonb_populate_record(NULL::export_scope, scope);
BEGIN
    last_number := (SELECT last FROM arrival_counts WHERE kind = s.kind);
    IF to_regclass('hopstitch_private.shards') IS NOT NULL THEN
        RAISE feature_not_supported USING MESSAGE = 'a hub has no cursor; follow the database of each shard';
    ELSIF seen > last_number
          OR EXISTS (SELECT FROM arrivals WHERE kind = s.kind AND number = seen AND stamp <> seen_stamp) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'the cursor is of another database, or this one was restored from a backup that is older than '
                      'the cursor; begin again, with --from';
    END IF;
    SELECT number, stamp INTO next_number, next_stamp FROM arrivals a
    WHERE kind = s.kind AND number >= wanted AND cause IS NULL AND is_in_scope(a, s) ORDER BY number LIMIT 1;
    is_new := FOUND;
    IF NOT is_new THEN
        next_number := last_number;
        next_stamp := coalesce((SELECT stamp FROM arrivals WHERE kind = s.kind AND number = last_number), 0);
    END IF;
END $$;

-- What has happened since the arrival `known`, to an export that wanted those from `wanted` on and has come to
-- `reached`. Ask after reading rows: a partition is out of sight for a while before it is dropped. The last row has no
-- cause, and gives the next `known`.
CREATE FUNCTION hopstitch_shard.export_troubles(scope jsonb, known bigint, wanted bigint, reached bigint)
RETURNS TABLE (cause text, appliance text, since_ns bigint, until_ns bigint, last_number bigint)
STABLE SECURITY DEFINER SET search_path = hopstitch_private, pg_temp SET jit = off
BEGIN ATOMIC
    SELECT cause, owner, hopstitch.to_ns(min(first_time)), hopstitch.to_ns(max(last_time)) + 1000000000, max(last)
    FROM jsonb_populate_record(NULL::hopstitch_private.export_scope, scope) s,
         LATERAL (SELECT a.cause, a.appliance, a.first_time, a.last_time, NULL::bigint FROM hopstitch_private.arrivals a
                  WHERE a.kind = s.kind AND a.cause IS NOT NULL AND a.number > known
                    AND hopstitch_private.is_in_scope(a, s)
                    AND CASE a.cause WHEN 'dropped' THEN a.touches >= wanted ELSE a.touches <= reached END
                  UNION ALL
                  SELECT 'dropped', p.appliance, p.since, p.until - '1 s'::interval, NULL
                  FROM hopstitch_private.arrivals a JOIN hopstitch_private.partitions p USING (kind, appliance)
                  WHERE a.kind = s.kind AND a.number = reached AND reached >= wanted AND a.cause IS NULL
                    AND hopstitch_private.is_in_scope(a, s) AND a.first_time < p.until AND a.last_time >= p.since
                    AND NOT EXISTS (SELECT FROM pg_inherits WHERE inhrelid = to_regclass(p.name)
                                                              AND NOT inhdetachpending)
                  UNION ALL
                  SELECT NULL, NULL, NULL, NULL, c.last FROM hopstitch_private.arrival_counts c
                  WHERE c.kind = s.kind) t(cause, owner, first_time, last_time, last)
    GROUP BY cause, owner ORDER BY cause NULLS LAST, owner;
END;

-- The earliest instant of what imports have stored, and is not final yet.
CREATE FUNCTION hopstitch_shard.held_since(scope jsonb) RETURNS bigint
STABLE SECURITY DEFINER SET search_path = hopstitch_private, pg_temp
RETURN (SELECT hopstitch.to_ns(min(first_time))
        FROM jsonb_populate_record(NULL::hopstitch_private.export_scope, scope) s, hopstitch_private.arrivals a
        WHERE a.held AND a.number IS NULL AND hopstitch_private.is_in_scope(a, s));

-- Makes the public view's row from the private one's, `r`.
CREATE FUNCTION hopstitch_private.public_row(view regclass) RETURNS text STABLE
RETURN (SELECT format('ROW(%s)::%s', string_agg(format('r.%I', attname), ', ' ORDER BY attnum), view)
        FROM pg_attribute WHERE attrelid = view AND attnum > 0);

-- Both give one arrival's rows that come after a place in it, in a fixed order.
CREATE FUNCTION hopstitch_shard.arrived_journeys(scope jsonb, arrival bigint, after_second bigint, after_key bigint,
                                                 after_n bigint, max_rows integer)
RETURNS TABLE (second bigint, key bigint, n bigint, item hopstitch.journeys)
STABLE SECURITY DEFINER SET search_path = hopstitch_private, pg_temp SET jit = off LANGUAGE plpgsql AS $$
DECLARE
    s export_scope := jsonb_populate_record(NULL::export_scope, scope);
    a arrivals := (SELECT a FROM arrivals a WHERE kind = 'chunks' AND number = arrived_journeys.arrival);
BEGIN
    RETURN QUERY EXECUTE format($rows$
        SELECT extract(epoch FROM c.time)::bigint, c.part, r.n::bigint, %s
        FROM (SELECT DISTINCT time, part, path_id FROM chunks
              WHERE appliance = $1 AND arrival = $2 AND time BETWEEN $3 AND $4 AND (time, part) >= ($5, $6)
                AND last_ns >= $8 AND first_ns < $9
                AND ($10 IS NULL OR path_id IN (SELECT id FROM paths WHERE name = $10))
              ORDER BY time, part OFFSET 0) c,
             LATERAL (SELECT * FROM journeys j
                      WHERE j.appliance = $1 AND j.time BETWEEN $3 AND $4 AND j.time = c.time AND j.path_id = c.path_id
                        AND j.part = c.part AND (c.time, c.part, j.n) > ($5, $6, $7)
                        AND j.time_ns >= $8 AND j.time_ns < $9
                      ORDER BY j.n OFFSET 0) r
        LIMIT $11
        $rows$, public_row('hopstitch.journeys'))
    USING a.appliance, a.id, a.first_time, a.last_time, to_timestamp(after_second), after_key, after_n, s.since_ns,
          s.until_ns, s.path, max_rows;
END $$;

-- Two runs that read the same packets have the same states of an order, which count once.
CREATE FUNCTION hopstitch_shard.arrived_orders(scope jsonb, arrival bigint, after_second bigint, after_key bigint,
                                               after_n bigint, max_rows integer)
RETURNS TABLE (second bigint, key bigint, n bigint, item hopstitch.orders)
STABLE SECURITY DEFINER SET search_path = hopstitch_private, pg_temp SET jit = off LANGUAGE plpgsql AS $$
DECLARE
    s export_scope := jsonb_populate_record(NULL::export_scope, scope);
    a arrivals := (SELECT a FROM arrivals a WHERE kind = 'order_parts' AND number = arrived_orders.arrival);
BEGIN
    RETURN QUERY EXECUTE format($rows$
        SELECT extract(epoch FROM r.time)::bigint, r.order_key, r.version, %s FROM order_states r
        WHERE appliance = $1 AND arrival = $2 AND time BETWEEN $3 AND $4 AND (time, order_key, version) > ($5, $6, $7)
          AND time_ns >= $8 AND time_ns < $9
          AND NOT EXISTS (SELECT FROM order_parts e
                          WHERE e.appliance = $1 AND e.time BETWEEN $3 AND $4 AND e.time = r.time
                            AND e.order_key = r.order_key AND e.version >= r.version AND e.arrival < $2 OFFSET 0)
        ORDER BY r.time, r.order_key, r.version LIMIT $10
        $rows$, public_row('hopstitch.orders'))
    USING a.appliance, a.id, a.first_time, a.last_time, to_timestamp(after_second), after_key, after_n, s.since_ns,
          s.until_ns, max_rows;
END $$;
