#include "store/server/migrations.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char begin_sql[] =
    "BEGIN; SELECT pg_advisory_xact_lock(hashtextextended('hopstitch migrations', 0));"
    "DO $$ BEGIN IF to_regnamespace('hopstitch_private') IS NULL THEN"
    "  CREATE SCHEMA hopstitch_private;"
    "  CREATE TABLE hopstitch_private.migrations"
    "    (number integer PRIMARY KEY, name text NOT NULL, applied timestamptz NOT NULL DEFAULT now());"
    "END IF; END $$;"
    "SELECT number FROM hopstitch_private.migrations";

static long number_of(const char *text)
{
    return strtol(text, NULL, 10);
}

static bool is_migration(const struct sql_file *file)
{
    return isdigit((unsigned char)file->name[0]);
}

static bool is_applied(const PGresult *applied, long number)
{
    for (int row = 0; row < PQntuples(applied); row++)
        if (number_of(PQgetvalue(applied, row, 0)) == number)
            return true;
    return false;
}

static int refuse_newer(const PGresult *applied, struct error *err)
{
    long known = 0, found = 0;
    for (const struct sql_file *file = sql_files; file->name; file++)
        known = number_of(file->name) > known ? number_of(file->name) : known;
    for (int row = 0; row < PQntuples(applied); row++)
        found = number_of(PQgetvalue(applied, row, 0)) > found ? number_of(PQgetvalue(applied, row, 0)) : found;
    if (found <= known)
        return 0;
    return error_set(err, "its schema has version %ld, newer than the %ld that this hopstitch knows; upgrade hopstitch",
                     found, known);
}

static int apply_file(struct database *database, const struct sql_file *file, struct error *err)
{
    if (database_run(database, PLAIN_STATEMENT(file->text), err))
        return error_prefix(err, "%s", file->name);
    if (!is_migration(file))
        return 0;
    return database_run(
        database,
        STATEMENT("INSERT INTO hopstitch_private.migrations VALUES (split_part($1, '_', 1)::integer, $1)", file->name),
        err);
}

static int is_true(struct database *database, const char *sql, bool *answer, struct error *err)
{
    PGresult *rows = database_query(database, PLAIN_STATEMENT(sql), err);
    if (!rows)
        return -1;
    *answer = PQgetvalue(rows, 0, 0)[0] == 't';
    PQclear(rows);
    return 0;
}

static int refuse_other_kind(struct database *database, const PGresult *applied, enum schema_kind kind, bool *is_hub,
                             struct error *err)
{
    bool has_data = false;
    if (is_true(database, "SELECT to_regclass('hopstitch_private.shards') IS NOT NULL", is_hub, err) ||
        (kind != SCHEMA_STORE && PQntuples(applied) &&
         is_true(database, "SELECT EXISTS (SELECT FROM hopstitch_private.appliances)", &has_data, err)))
        return -1;
    if (kind == SCHEMA_STORE && *is_hub)
        return error_set(err, "it is a hub, which stores nothing; name a shard's database, or use 'hopstitch hub'");
    if (has_data)
        return error_set(err, "an appliance stores its results there; a hub needs a database of its own");
    if (kind == SCHEMA_HUB && !*is_hub)
        return error_set(err, "it has no shards; attach one with 'hopstitch shard add'");
    return 0;
}

static int apply_missing(struct database *database, const PGresult *applied, enum schema_kind kind, struct error *err)
{
    bool is_hub = false;
    if (refuse_other_kind(database, applied, kind, &is_hub, err))
        return -1;
    bool upgrading = kind == SCHEMA_NEW_HUB && !is_hub;
    for (const struct sql_file *file = sql_files; file->name; file++)
        upgrading |= is_migration(file) && !is_applied(applied, number_of(file->name));
    for (const struct sql_file *file = sql_files; upgrading && file->name; file++) {
        bool wanted = is_migration(file) ? !is_applied(applied, number_of(file->name))
                                         : kind != SCHEMA_STORE || strcmp(file->folder, "hub") != 0;
        if (wanted && apply_file(database, file, err))
            return -1;
    }
    return 0;
}

int migrations_check_server(const struct database *database, struct error *err)
{
    const char *encoding = PQparameterStatus(database->connection, "server_encoding");
    if (PQserverVersion(database->connection) < 140000)
        return error_set(err, "it is PostgreSQL %d, and 14 or later is needed",
                         PQserverVersion(database->connection) / 10000);
    if (encoding && strcmp(encoding, "UTF8") != 0)
        return error_set(err, "its encoding is %s; create the database with ENCODING 'UTF8'", encoding);
    return 0;
}

int migrations_apply(struct database *database, enum schema_kind kind, struct error *err)
{
    if (migrations_check_server(database, err))
        return -1;
    PGresult *applied = database_query(database, PLAIN_STATEMENT(begin_sql), err);
    int failed = !applied || refuse_newer(applied, err) || apply_missing(database, applied, kind, err) ||
                 database_run(database, PLAIN_STATEMENT("COMMIT"), err);
    PQclear(applied);
    if (failed)
        database_close(database);
    return failed ? -1 : 0;
}
