-- Which name a live run stores under. A data directory is known by its `home`, which a copy of it shares, and its
-- `place_ns`, which a copy of its files does not. Each name has one holder at a time.

-- A run's writer holds this lock for as long as it is connected.
CREATE FUNCTION hopstitch_private.show_life(run bigint) RETURNS void LANGUAGE sql
AS 'SELECT pg_advisory_lock_shared(run)';

CREATE FUNCTION hopstitch_private.is_connected(run bigint) RETURNS boolean LANGUAGE sql
AS 'SELECT NOT pg_try_advisory_xact_lock(run)';

-- The name that the data directory was given in place of `wanted`, or else that.
CREATE FUNCTION hopstitch_private.name_of(wanted text, of_home bigint) RETURNS text STABLE LANGUAGE sql AS $$
    SELECT coalesce((SELECT min(name) FROM hopstitch_private.appliances WHERE in_place_of = wanted AND home = of_home),
                    wanted)
$$;

-- A name of its own for a run that cannot have `taken`. A copy of the holder's directory gets a new home as well.
CREATE FUNCTION hopstitch_private.set_apart(given hopstitch_private.runs, taken hopstitch_private.appliances)
RETURNS hopstitch_private.runs LANGUAGE plpgsql AS $$
DECLARE
    wanted text := coalesce(taken.in_place_of, taken.name);
BEGIN
    given.home := CASE WHEN given.home = taken.home THEN given.id ELSE given.home END;
    given.appliance := left(wanted, 54) || '-' || right(to_hex(given.home), 8);
    PERFORM ensure_appliance(given.appliance);
    UPDATE appliances SET in_place_of = wanted WHERE name = given.appliance;
    RETURN given;
END $$;

CREATE FUNCTION hopstitch_private.hold_name(given hopstitch_private.runs) RETURNS void LANGUAGE sql AS $$
    UPDATE hopstitch_private.appliances SET home = given.home, place_ns = given.place_ns, run = given.id
    WHERE name = given.appliance
$$;

-- For a run that is storing, and finds that another has taken its name: as when that started while this one could not
-- reach the database. The original keeps the name against a copy, and otherwise the one that came first.
CREATE FUNCTION hopstitch_private.settle_dispute(known hopstitch_private.runs) RETURNS hopstitch_private.runs
LANGUAGE plpgsql AS $$
DECLARE
    taken hopstitch_private.appliances := (SELECT a FROM appliances a WHERE name = known.appliance);
BEGIN
    IF taken.run <> known.id AND (CASE WHEN taken.home = known.home AND taken.place_ns <> known.place_ns
                                       THEN taken.place_ns < known.place_ns
                                       ELSE (SELECT admitted FROM runs WHERE id = taken.run) < known.admitted END) THEN
        known := set_apart(known, taken);
        UPDATE alerts SET appliance = known.appliance WHERE appliance = taken.name AND run = known.id;
    END IF;
    UPDATE runs SET appliance = known.appliance, home = known.home, crashed = false WHERE id = known.id;
    DELETE FROM gaps WHERE run = known.id AND cause = 'crash';
    PERFORM hold_name(known);
    RETURN known;
END $$;

-- The name for a live batch, in the spool of the data directory where `own_run` is running now. `new_home` is set if
-- that directory has been given one.
--
-- A connection can outlive its process, so a holder counts as running only once it has stored a further batch. Until
-- then `name` is null: ask again with the `holders_batch` that was given, or with -1 after a dead one's would be gone.
CREATE FUNCTION hopstitch_private.admit(notes jsonb, own_run bigint, own_home bigint, own_place_ns bigint,
                                        seen_batch bigint, OUT name text, OUT is_other boolean, OUT new_home bigint,
                                        OUT holders_batch bigint)
LANGUAGE plpgsql AS $$
#variable_conflict use_column
DECLARE
    given hopstitch_private.runs := jsonb_populate_record(NULL::runs, notes -> 'run');
    known hopstitch_private.runs := (SELECT r FROM runs r WHERE id = given.id);
    taken hopstitch_private.appliances;
BEGIN
    IF known.id IS NULL OR known.id = own_run AND (known.crashed OR NOT EXISTS (SELECT FROM appliances
                                                                                WHERE run = own_run)) THEN
        PERFORM pg_advisory_xact_lock(hashtextextended('hopstitch names', 0));
        known := (SELECT r FROM runs r WHERE id = given.id);
        IF known.id = own_run THEN
            known := settle_dispute(known);
        END IF;
    END IF;
    IF known.id IS NULL THEN
        given.home := CASE WHEN given.place_ns = own_place_ns THEN own_home ELSE given.home END;
        given.appliance := name_of(given.appliance, given.home);
        PERFORM ensure_appliance(given.appliance);
        taken := (SELECT a FROM appliances a WHERE a.name = given.appliance);
        IF given.place_ns IS NULL OR taken.home = given.home AND given.place_ns < taken.place_ns THEN
            NULL; -- a batch of version 1, or the original is back
        ELSIF taken.home <> given.home AND (notes -> 'run' ->> 'unnamed')::boolean
              OR taken.home = given.home AND taken.place_ns <> given.place_ns
                 AND EXISTS (SELECT FROM runs WHERE appliance = taken.name AND home = given.home
                                                AND place_ns = given.place_ns) THEN
            given := set_apart(given, taken); -- a stranger, or a copy that stood in until the original came back
        ELSE
            holders_batch := (SELECT last_batch FROM runs
                              WHERE id = taken.run AND ended_ns IS NULL AND is_connected(taken.run));
            IF holders_batch > seen_batch THEN
                given := set_apart(given, taken);
            ELSIF holders_batch IS NOT NULL THEN
                RETURN;
            END IF;
        END IF;
        INSERT INTO runs (id, appliance, mode, home, place_ns, started_ns)
        VALUES (given.id, given.appliance, given.mode, given.home, given.place_ns, given.started_ns);
        PERFORM note_start(given);
        PERFORM hold_name(given);
        known := given;
    END IF;
    admit.name := known.appliance;
    is_other := known.appliance <> notes -> 'run' ->> 'appliance';
    new_home := CASE WHEN known.home = known.id AND known.place_ns = own_place_ns THEN known.home END;
END $$;
