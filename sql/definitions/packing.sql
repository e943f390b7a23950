-- Reading what store/ingest/rows.c has packed.

-- Numbers that the server can take in without parsing each. Little-endian: a byte with the size of an entry (1 to 4,
-- or 8), an 8-byte base, entries to add to the base, and three spare bytes.
CREATE FUNCTION hopstitch_private.integer_at(bytes bytea, at integer) RETURNS integer IMMUTABLE PARALLEL SAFE
RETURN get_byte(bytes, at) | (get_byte(bytes, at + 1) << 8) | (get_byte(bytes, at + 2) << 16)
       | (get_byte(bytes, at + 3) << 24);

CREATE FUNCTION hopstitch_private.bigint_at(bytes bytea, at integer) RETURNS bigint IMMUTABLE PARALLEL SAFE
RETURN (hopstitch_private.integer_at(bytes, at) & 4294967295)
       | (hopstitch_private.integer_at(bytes, at + 4)::bigint << 32);

CREATE FUNCTION hopstitch_private.unpack_plain(bytes bytea) RETURNS bigint[] IMMUTABLE STRICT PARALLEL SAFE
BEGIN ATOMIC
    SELECT CASE WHEN size = 8
                THEN ARRAY(SELECT hopstitch_private.bigint_at(bytes, at)
                           FROM (SELECT generate_series(9, last, 8)) s(at))
                ELSE ARRAY(SELECT base + (hopstitch_private.integer_at(bytes, at) & mask)
                           FROM (SELECT generate_series(9, last, size)) s(at)) END
    FROM (SELECT get_byte(bytes, 0) AS size, hopstitch_private.bigint_at(bytes, 1) AS base, length(bytes) - 4 AS last,
                 (1::bigint << (8 * get_byte(bytes, 0))) - 1 AS mask OFFSET 0) header;
END;

-- The copy is decompressed once, and not for each byte.
CREATE FUNCTION hopstitch_private.unpack(packed bytea) RETURNS bigint[] IMMUTABLE PARALLEL SAFE
RETURN hopstitch_private.unpack_plain(packed || ''::bytea);

-- Entry `n`, from 0, of a plain copy.
CREATE FUNCTION hopstitch_private.entry(bytes bytea, n integer) RETURNS bigint IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN get_byte(bytes, 0) = 8 THEN hopstitch_private.bigint_at(bytes, 9 + 8 * n)
            ELSE hopstitch_private.bigint_at(bytes, 1)
                 + (hopstitch_private.integer_at(bytes, 9 + n * get_byte(bytes, 0))
                    & ((1::bigint << (8 * get_byte(bytes, 0))) - 1)) END;

-- Which of `count` entries from `first` on equal `wanted`, counted from there. Searches their bytes, and unpacks none.
CREATE FUNCTION hopstitch_private.positions(bytes bytea, first integer, count integer, wanted bigint) RETURNS integer[]
IMMUTABLE PARALLEL SAFE LANGUAGE plpgsql AS $$
DECLARE
    size integer := get_byte(bytes, 0);
    rest bytea := substr(bytes, 10 + first * size, count * size);
    needle bytea := '';
    at integer := 0;
    skip integer;
    matches integer[] := '{}';
BEGIN
    wanted := wanted - hopstitch_private.bigint_at(bytes, 1);
    IF size < 8 AND wanted >> (8 * size) <> 0 THEN
        RETURN matches;
    END IF;
    FOR i IN 0 .. size - 1 LOOP
        needle := needle || substr(int8send(wanted), 8 - i, 1);
    END LOOP;
    LOOP
        skip := position(needle IN substr(rest, at + 1));
        EXIT WHEN skip = 0;
        at := at + skip;
        IF (at - 1) % size = 0 THEN
            matches := matches || (at - 1) / size;
        END IF;
    END LOOP;
    RETURN matches;
END $$;

-- FNV-1a, without its lowest bit.
CREATE FUNCTION hopstitch_private.text_key(bytes bytea) RETURNS integer IMMUTABLE STRICT PARALLEL SAFE
LANGUAGE plpgsql AS $$
DECLARE
    hash bigint := 2166136261;
BEGIN
    FOR i IN 0 .. length(bytes) - 1 LOOP
        hash := ((hash # get_byte(bytes, i)) * 16777619) & 4294967295;
    END LOOP;
    RETURN hash >> 1;
END $$;
