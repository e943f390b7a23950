-- Journeys by their fields, their dimensions and the parts of their IDs.

-- As store/values/value_sieve.c wrote it. False if the chunk surely lacks one of the values that have these keys.
CREATE FUNCTION hopstitch_private.sieve_may_have(sieve bytea, keys integer[]) RETURNS boolean
IMMUTABLE PARALLEL SAFE LANGUAGE plpgsql AS $$
DECLARE
    key bigint;
    mixed bigint;
    bits bigint;
    word bytea;
BEGIN
    FOREACH key IN ARRAY coalesce(keys, '{}') LOOP
        mixed := (key * 2654435761) & 4294967295;
        bits := (1::bigint << (mixed >> 27)::integer) | (1::bigint << ((mixed >> 22) & 31)::integer)
                | (1::bigint << ((mixed >> 17) & 31)::integer) | (1::bigint << ((mixed >> 12) & 31)::integer);
        word := substr(sieve, (key % (length(sieve) / 4))::integer * 4 + 1, 4);
        IF word IS NULL OR bits <> (bits & ('x' || encode(word, 'hex'))::bit(32)::bigint) THEN
            RETURN false;
        END IF;
    END LOOP;
    RETURN true;
END $$;

-- The path's dimensions or fields that a search's name stands for: itself, or else STEP.NAME.
CREATE FUNCTION hopstitch_private.values_named(path hopstitch_private.paths, wanted text) RETURNS text[] STABLE
RETURN CASE WHEN wanted = ANY ((path).dimensions || (path).fields) THEN ARRAY[wanted]
            ELSE ARRAY(SELECT step || '.' || wanted FROM unnest((path).steps) step
                       WHERE step || '.' || wanted = ANY ((path).dimensions || (path).fields)) END;

CREATE FUNCTION hopstitch_private.has_values(path hopstitch_private.paths, wanted jsonb) RETURNS boolean STABLE
RETURN NOT EXISTS (SELECT FROM jsonb_object_keys(wanted) key WHERE hopstitch_private.values_named(path, key) = '{}');

CREATE FUNCTION hopstitch_private.check_search(wanted jsonb, path text) RETURNS void STABLE LANGUAGE plpgsql AS $$
DECLARE
    forms hopstitch_private.paths[] := ARRAY(SELECT p FROM paths p WHERE name = coalesce(path, name));
    wrong record;
BEGIN
    PERFORM check_names(path, NULL, NULL, NULL) WHERE path IS NOT NULL;
    IF jsonb_typeof(wanted) <> 'object' OR
       wanted @? 'strict $.* ? (@.type() != "string" && @.type() != "number")' THEN
        RAISE invalid_parameter_value USING MESSAGE = 'fields must be an object of texts, such as {"Symbol": "VOD"}';
    END IF;
    SELECT key INTO wrong FROM jsonb_object_keys(wanted) key
    WHERE NOT EXISTS (SELECT FROM unnest(forms) p WHERE values_named(p, key) <> '{}');
    IF FOUND THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('no journeys were stored with the field %L; `fields` and `by` have named: %s', wrong.key,
                             (SELECT coalesce(string_agg(DISTINCT known, ', '), 'none')
                              FROM unnest(forms) p, unnest(p.dimensions || p.fields) known));
    END IF;
    IF wanted <> '{}' AND NOT EXISTS (SELECT FROM unnest(forms) p WHERE has_values(p, wanted)) THEN
        RAISE invalid_parameter_value USING MESSAGE = 'no one path stores all of those fields';
    END IF;
    SELECT p.name, key, names INTO wrong FROM unnest(forms) p, jsonb_object_keys(wanted) key, values_named(p, key) names
    WHERE cardinality(names) > 1 AND has_values(p, wanted);
    -- A hub passes over a shard that objects to a name, but must not pass over this one's journeys.
    IF FOUND THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('%s has %s at several steps; ask for %s', wrong.name, wrong.key,
                             array_to_string(wrong.names, ' or '));
    END IF;
END $$;

-- What a search wants of one stored path.
CREATE TYPE hopstitch_private.path_search AS (
    dimensions hopstitch_private.value_filter,
    fields hopstitch_private.value_filter,
    keys integer[] -- of the fields' values
);

CREATE FUNCTION hopstitch_private.search_for(path hopstitch_private.paths, wanted jsonb)
RETURNS hopstitch_private.path_search STABLE
BEGIN ATOMIC
    SELECT hopstitch_private.filter_for(path, jsonb_object_agg(name, value) FILTER (WHERE field IS NULL)),
           (array_agg(field) FILTER (WHERE field IS NOT NULL), array_agg(value) FILTER (WHERE field IS NOT NULL), '{}',
            true)::hopstitch_private.value_filter,
           coalesce(array_agg(hopstitch_private.text_key(convert_to(value, 'UTF8'))) FILTER (WHERE field IS NOT NULL),
                    '{}')
    FROM jsonb_each_text(wanted), unnest(hopstitch_private.values_named(path, key)) name,
         array_position((path).fields, name) field;
END;

-- Which of a chunk's journeys, counted from 0, had an ID of which `id` is the whole, or one or more parts in a row.
CREATE FUNCTION hopstitch_private.having_id(id text, id_width integer, ids bytea, id_texts bytea) RETURNS integer[]
STABLE LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    number bigint := CASE WHEN id ~ '^(0|[1-9][0-9]{0,18})$'
                          THEN CASE WHEN id::numeric <= 9223372036854775807 THEN id::bigint END END;
    texts bytea := id_texts || ''::bytea;
    in_texts boolean := position(convert_to(id, 'UTF8') IN texts) > 0;
    entries bigint[] := CASE WHEN in_texts OR number IS NOT NULL THEN unpack(ids) END;
BEGIN
    RETURN ARRAY(SELECT (i - 1) / id_width FROM unnest(array_positions(entries, number)) i
                 UNION
                 SELECT (i::integer - 1) / id_width FROM unnest(entries) WITH ORDINALITY e(entry, i)
                 WHERE in_texts AND entry < -1 AND strpos('|' || id_text(entry, texts) || '|', '|' || id || '|') > 0);
END $$;

-- The chunks that may have what is wanted, newest second first. `searches` go with `path_ids`.
CREATE FUNCTION hopstitch_private.candidates(path_ids bigint[], searches hopstitch_private.path_search[], id text,
                                             since timestamptz, until timestamptz) RETURNS refcursor
STABLE LANGUAGE plpgsql AS $$
DECLARE
    keys integer[] := ARRAY(SELECT id_key(piece) FROM string_to_table(id, '|') piece);
    wanted bytea := convert_to(id, 'UTF8');
    queue refcursor;
BEGIN
    -- The first is read in the order of its index, and so only as far as is needed.
    IF id IS NULL THEN
        OPEN queue NO SCROLL FOR
            SELECT time, path_id, part, count, starts, value_texts, value_places, groups, field_texts, field_places
            FROM chunks
            WHERE (since IS NULL OR time >= since) AND (until IS NULL OR time <= until) AND path_id = ANY (path_ids)
              AND sieve_may_have(field_sieve, searches[array_position(path_ids, path_id)].keys)
            ORDER BY time DESC;
    ELSE
        -- Earlier releases indexed whole IDs only, so their chunks with compound IDs are all read.
        OPEN queue NO SCROLL FOR
            SELECT * FROM (SELECT time, path_id, part, count, starts, value_texts, value_places, groups, field_texts,
                                  field_places, id_width, ids, id_texts
                           FROM chunks
                           WHERE (since IS NULL OR time >= since) AND (until IS NULL OR time <= until)
                             AND (id_keys @> keys OR keyed_by_parts IS NULL AND position('|'::bytea IN id_texts) > 0
                                                     AND position(wanted IN id_texts) > 0)
                           OFFSET 0) c
            WHERE path_id = ANY (path_ids) ORDER BY time DESC;
    END IF;
    RETURN queue;
END $$;

CREATE FUNCTION hopstitch_private.in_both(a integer[], b integer[]) RETURNS integer[] IMMUTABLE LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    IF a IS NULL THEN
        RETURN b;
    END IF;
    RETURN ARRAY(SELECT unnest(a) INTERSECT SELECT unnest(b));
END $$;

CREATE FUNCTION hopstitch_private.picks_among(passed integer[], "time" timestamptz, path_id bigint, part bigint,
                                              starts bytea, since_ns bigint, until_ns bigint, max_rows integer)
RETURNS hopstitch_private.pick[] STABLE LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    second_ns bigint := hopstitch.to_ns("time");
BEGIN
    starts := starts || ''::bytea;
    RETURN ARRAY(SELECT (time_ns, "time", path_id, part, n)::pick
                 FROM unnest(passed) n, LATERAL (SELECT second_ns + entry(starts, n) AS time_ns) t
                 WHERE (time_ns < since_ns OR time_ns >= until_ns) IS NOT true ORDER BY 1 DESC LIMIT max_rows);
END $$;

CREATE OR REPLACE FUNCTION hopstitch.search_journeys(fields jsonb DEFAULT NULL, id text DEFAULT NULL,
                                                     path text DEFAULT NULL, since_ns bigint DEFAULT NULL,
                                                     until_ns bigint DEFAULT NULL, max_rows integer DEFAULT NULL,
                                                     appliance text DEFAULT NULL)
RETURNS SETOF hopstitch.journeys STABLE SECURITY DEFINER LANGUAGE plpgsql
SET search_path = hopstitch_private, pg_temp SET plan_cache_mode = force_custom_plan SET jit = off
SET enable_seqscan = off AS $$
DECLARE
    path_ids bigint[];
    searches path_search[];
    s path_search;
    queue refcursor;
    c record;
    passed integer[];
    one pick;
    picks pick[] := '{}';
    reached timestamptz;
BEGIN
    IF fields <> '{}' OR path IS NOT NULL THEN
        PERFORM check_search(fields, path);
    END IF;
    SELECT array_agg(p.id),
           array_agg(CASE WHEN search_journeys.fields <> '{}' THEN search_for(p, search_journeys.fields) END)
    INTO path_ids, searches FROM paths p
    WHERE p.name = coalesce(path, p.name) AND p.appliance = coalesce(search_journeys.appliance, p.appliance)
      AND (search_journeys.fields IS NULL OR has_values(p, search_journeys.fields));
    IF path_ids IS NULL OR id = '' THEN
        RETURN;
    END IF;
    queue := candidates(path_ids, searches, id, second_of(since_ns), second_of(until_ns));
    LOOP
        FETCH queue INTO c;
        EXIT WHEN NOT FOUND OR c.time < reached AND cardinality(picks) >= max_rows;
        reached := c.time;
        s := searches[array_position(path_ids, c.path_id)];
        passed := NULL;
        IF (s.fields).dimensions IS NOT NULL THEN
            passed := passing(s.fields, c.count, c.field_texts, c.field_places, NULL);
        END IF;
        IF (s.dimensions).dimensions IS NOT NULL AND passed IS DISTINCT FROM '{}' THEN
            passed := in_both(passed, passing(s.dimensions, c.count, c.value_texts, c.value_places, c.groups));
        END IF;
        IF id IS NOT NULL AND passed IS DISTINCT FROM '{}' THEN
            passed := in_both(passed, having_id(id, c.id_width, c.ids, c.id_texts));
        END IF;
        CONTINUE WHEN passed = '{}';
        IF passed IS NULL THEN
            passed := ARRAY(SELECT generate_series(0, c.count - 1));
        END IF;
        FOREACH one IN ARRAY picks_among(passed, c.time, c.path_id, c.part, c.starts, since_ns, until_ns, max_rows) LOOP
            picks := picks || one;
        END LOOP;
    END LOOP;
    CLOSE queue;
    picks := ARRAY(SELECT k FROM unnest(picks) k ORDER BY 1 DESC LIMIT max_rows);
    RETURN QUERY SELECT * FROM picked(picks);
END $$;

CREATE OR REPLACE FUNCTION hopstitch.find_journeys(id text, max_rows integer DEFAULT NULL, appliance text DEFAULT NULL)
RETURNS SETOF hopstitch.journeys STABLE
BEGIN ATOMIC
    SELECT * FROM hopstitch.search_journeys(NULL, coalesce(id, ''), NULL, NULL, NULL, max_rows, appliance);
END;

-- A row of search_gaps().
CREATE TYPE hopstitch_private.search_gap AS (cause text, path text, since_ns bigint, until_ns bigint, appliance text);

-- Where search_journeys() with the same arguments may miss journeys. A null path stands for all of them.
CREATE OR REPLACE FUNCTION hopstitch.search_gaps(fields jsonb DEFAULT NULL, path text DEFAULT NULL,
                                                 since_ns bigint DEFAULT NULL, until_ns bigint DEFAULT NULL,
                                                 appliance text DEFAULT NULL)
RETURNS TABLE (cause text, of_path text, from_ns bigint, to_ns bigint, of_appliance text)
STABLE SECURITY DEFINER SET search_path = hopstitch_private, pg_temp SET jit = off
BEGIN ATOMIC
    WITH forms AS (
        SELECT p.*, hopstitch_private.has_values(p, search_gaps.fields) AS fits FROM hopstitch_private.paths p
        WHERE p.name = coalesce(search_gaps.path, p.name) AND p.appliance = coalesce(search_gaps.appliance, p.appliance)
    ), searched AS (
        SELECT * FROM forms WHERE name IN (SELECT name FROM forms WHERE fits) OR search_gaps.path IS NOT NULL
    ), periods (cause, name, begin_ns, end_ns, owner) AS (
        SELECT 'keep', name, hopstitch.to_ns(thinned_from), hopstitch.to_ns(thinned_to) + 1000000000, s.appliance
        FROM searched s WHERE fits AND thinned_from IS NOT NULL
        UNION ALL
        SELECT 'fields', name, hopstitch.to_ns(first_time), hopstitch.to_ns(last_time) + 1000000000, s.appliance
        FROM searched s WHERE NOT fits AND first_time IS NOT NULL
        UNION ALL
        SELECT 'retention', NULL, 0, hopstitch.to_ns(journeys_from), name FROM hopstitch_private.appliances
        WHERE journeys_from IS NOT NULL
        UNION ALL
        SELECT 'dropped', NULL, g.begin_ns, g.end_ns, r.appliance
        FROM hopstitch_private.gaps g JOIN hopstitch_private.runs r ON r.id = g.run WHERE g.journeys > 0
        UNION ALL
        SELECT 'unfinished', NULL, least(whole_ns, settled_ns), NULL, r.appliance FROM hopstitch_private.runs r
        WHERE mode = 'live' AND ended_ns IS NULL AND NOT crashed AND settled_ns IS NOT NULL
    )
    SELECT cause, name, greatest(min(begin_ns), since_ns), least(max(end_ns), until_ns), owner FROM periods
    -- An appliance without paths can still have orders.
    WHERE (owner IN (SELECT s.appliance FROM searched s)
           OR search_gaps.fields IS NULL AND search_gaps.path IS NULL
              AND owner = coalesce(search_gaps.appliance, owner))
      AND (begin_ns >= until_ns OR end_ns <= since_ns) IS NOT true
    GROUP BY cause, name, owner ORDER BY 1, 2, 5;
END;
