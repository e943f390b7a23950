-- Runs after every upgrade. An owner who may not create roles does without this one until it has been made.
DO $$
BEGIN
    IF to_regrole('hopstitch_reader') IS NULL THEN
        BEGIN
            CREATE ROLE hopstitch_reader;
        EXCEPTION WHEN insufficient_privilege OR duplicate_object OR unique_violation THEN
        END;
    END IF;
    IF to_regrole('hopstitch_reader') IS NOT NULL THEN
        GRANT USAGE ON SCHEMA hopstitch, hopstitch_shard TO hopstitch_reader;
        GRANT SELECT ON ALL TABLES IN SCHEMA hopstitch TO hopstitch_reader;
    END IF;
END $$;
