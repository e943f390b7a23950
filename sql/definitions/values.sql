-- The values of dimensions that a chunk's journeys have. A chunk from before schema 11 has `groups` for them.

CREATE FUNCTION hopstitch_private.value_text(texts bytea, place bigint) RETURNS text STABLE PARALLEL SAFE
RETURN CASE WHEN place > 0
            THEN convert_from(substr(texts, place::integer,
                                     position('\xff'::bytea IN substr(texts, place::integer, 1021)) - 1), 'UTF8') END;

-- Of journey `n` (from 0) among `count`. `places` is unpacked.
CREATE FUNCTION hopstitch_private.dimensions_at(names text[], texts bytea, places bigint[], count integer, n integer)
RETURNS jsonb STABLE PARALLEL SAFE
RETURN CASE WHEN places IS NOT NULL
            THEN jsonb_object(names, (ARRAY[hopstitch_private.value_text(texts, places[n + 1]),
                                            hopstitch_private.value_text(texts, places[count + n + 1]),
                                            hopstitch_private.value_text(texts, places[2 * count + n + 1]),
                                            hopstitch_private.value_text(texts, places[3 * count + n + 1])
                                      ])[1:cardinality(names)]) END;

-- The values that journeys of one stored path must have.
CREATE TYPE hopstitch_private.value_filter AS (
    dimensions integer[], -- by number. Null if every journey will do
    texts text[],
    groups bigint[],
    possible boolean
);

CREATE FUNCTION hopstitch_private.filter_for(path hopstitch_private.paths, wanted jsonb)
RETURNS hopstitch_private.value_filter STABLE
BEGIN ATOMIC
    SELECT array_agg(number), array_agg(value #>> '{}'),
           ARRAY(SELECT id FROM hopstitch_private.groups g
                 WHERE wanted <> '{}' AND g.path_id = (path).id AND g.dimensions @> wanted),
           coalesce(every(number IS NOT NULL AND jsonb_typeof(value) IN ('string', 'null')), true)
    FROM jsonb_each(wanted), array_position((path).dimensions, key) number;
END;

-- Which of a chunk's journeys pass, counted from 0. Most chunks are ruled out by their texts alone.
CREATE FUNCTION hopstitch_private.passing(filter hopstitch_private.value_filter, count integer, value_texts bytea,
                                          value_places bytea, groups bigint[]) RETURNS integer[]
STABLE PARALLEL SAFE LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    wanted bigint[];
    passed integer[];
BEGIN
    IF value_places IS NULL THEN
        RETURN ARRAY(SELECT n::integer - 1 FROM unnest(groups) WITH ORDINALITY g(id, n) WHERE id = ANY (filter.groups));
    END IF;
    FOR i IN 1 .. cardinality(filter.dimensions) LOOP
        wanted[i] := coalesce(position('\xff' || convert_to(filter.texts[i], 'UTF8') || '\xff' IN value_texts) + 1, 0);
        IF wanted[i] = 1 THEN
            RETURN '{}';
        END IF;
    END LOOP;
    value_places := value_places || ''::bytea;
    passed := hopstitch_private.positions(value_places, (filter.dimensions[1] - 1) * count, count, wanted[1]);
    FOR i IN 2 .. cardinality(filter.dimensions) LOOP
        passed := ARRAY(SELECT n FROM unnest(passed) n
                        WHERE hopstitch_private.entry(value_places, (filter.dimensions[i] - 1) * count + n)
                              = wanted[i]);
    END LOOP;
    RETURN passed;
END $$;

-- A row for each journey that passes, counted from 0.
CREATE FUNCTION hopstitch_private.each_passing(filter hopstitch_private.value_filter, count integer, value_texts bytea,
                                               value_places bytea, groups bigint[]) RETURNS SETOF integer
STABLE PARALLEL SAFE
BEGIN ATOMIC
    SELECT generate_series(0, count - 1) WHERE (filter).dimensions IS NULL
    UNION ALL
    SELECT unnest(hopstitch_private.passing(filter, count, value_texts, value_places, groups))
    WHERE (filter).dimensions IS NOT NULL;
END;
