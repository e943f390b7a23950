#include "store/reimport/catalog.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/stopping.h"
#include "store/ingest/writer.h"

#define ANSWER_NS (10 * NS_PER_S)
#define WORK_NS (3600 * NS_PER_S)
#define PATIENCE_NS (20 * NS_PER_S)
#define PAUSE_NS (100 * NS_PER_MS)

static int connect_for_long(struct catalog *catalog, struct error *err)
{
    if (catalog->database.connection)
        return 0;
    database_allow(&catalog->database, ANSWER_NS);
    if (database_connect(&catalog->database, writing_setup, err))
        return error_prefix(err, "cannot connect to PostgreSQL");
    /* A server that lacks the setting is refused later, by its version. */
    return database_run(&catalog->database,
                        PLAIN_STATEMENT("SELECT set_config(name, '0', false) FROM pg_settings"
                                        " WHERE name = 'idle_session_timeout'; SET bytea_output = hex"),
                        err);
}

/* Every statement here may be repeated. A broken connection loses the turn, which own_capture() then finds out. */
static PGresult *ask(struct catalog *catalog, const struct statement *statement, struct error *err)
{
    for (int64_t give_up_ns = 0;; clock_sleep_ns(PAUSE_NS)) {
        PGresult *rows = NULL;
        if (connect_for_long(catalog, err) == 0) {
            database_allow(&catalog->database, WORK_NS);
            rows = database_query(&catalog->database, statement, err);
        }
        give_up_ns = give_up_ns ?: clock_steady_ns() + PATIENCE_NS;
        if (rows || catalog->database.connection || clock_steady_ns() > give_up_ns)
            return rows;
    }
}

static int tell(struct catalog *catalog, const struct statement *statement, struct error *err)
{
    PGresult *rows = ask(catalog, statement, err);
    PQclear(rows);
    return rows ? 0 : -1;
}

static int64_t number_at(const PGresult *rows, int row, int column)
{
    return strtoll(PQgetvalue(rows, row, column), NULL, 10);
}

static bool is_true_at(const PGresult *rows, int row, int column)
{
    return PQgetvalue(rows, row, column)[0] == 't';
}

#define NUMBER(number) format_digits((int64_t)(number)).text

int catalog_take_turn(struct catalog *catalog, const char *dsn, const char *appliance, struct error *err)
{
    static const char sql[] = "SELECT pg_try_advisory_lock(hashtextextended('hopstitch captures of ' || $1, 0))";
    *catalog = (struct catalog){{.dsn = dsn}, appliance};
    if (connect_for_long(catalog, err))
        return -1;
    for (bool has_waited = false;; has_waited = true) {
        PGresult *rows = ask(catalog, STATEMENT(sql, appliance), err);
        if (!rows)
            return error_prefix(err, "cannot use the database");
        const bool is_taken = is_true_at(rows, 0, 0);
        PQclear(rows);
        if (is_taken)
            return 0;
        if (!has_waited)
            log_note("waiting for another import or replay of '%s' to end, so that what they share counts once",
                     appliance);
        clock_sleep_ns(PAUSE_NS);
        if (stop_is_pending())
            return error_set(err, "stopped while waiting; nothing was stored");
    }
}

int catalog_open(struct catalog *catalog, uint64_t run, struct error *err)
{
    catalog->run = run;
    PGresult *rows = ask(catalog, STATEMENT("SELECT open_capture($1, $2)", NUMBER(run), catalog->appliance), err);
    if (!rows)
        return error_prefix(err, "cannot use the database");
    if (number_at(rows, 0, 0))
        log_note("an earlier import or replay of '%s' was cut short. What it had stored is taken out, so that it can "
                 "be run again",
                 catalog->appliance);
    PQclear(rows);
    catalog->is_open = true;
    return 0;
}

int catalog_finish(struct catalog *catalog, struct error *err)
{
    if (!catalog->is_open)
        return 0;
    if (tell(catalog, STATEMENT("SELECT finish_capture($1, $2)", NUMBER(catalog->run), catalog->is_repeat ? "t" : "f"),
             err))
        return -1;
    catalog->is_open = false;
    database_close(&catalog->database);
    return 0;
}

void catalog_close(struct catalog *catalog)
{
    /* Otherwise the next import does it. */
    database_allow(&catalog->database, ANSWER_NS);
    if (catalog->is_open && catalog->database.connection)
        database_run(&catalog->database, STATEMENT("SELECT remove_capture($1)", NUMBER(catalog->run)),
                     &(struct error){0});
    catalog->is_open = false;
    database_close(&catalog->database);
}

static int list_files(struct catalog *catalog, const char *ids, struct stored_captures *stored, struct error *err)
{
    PGresult *rows = ask(catalog,
                         STATEMENT("SELECT capture, number, first_ns, last_ns, bias_ns, first_hash FROM capture_files"
                                   " WHERE capture = ANY (string_to_array($1, ' ')::bigint[]) ORDER BY first_ns",
                                   ids),
                         err);
    for (int row = 0; row < PQntuples(rows); row++)
        *ARRAY_PUSH(stored->files) =
            (struct capture_file){number_at(rows, row, 0), (int)number_at(rows, row, 1), number_at(rows, row, 2),
                                  number_at(rows, row, 3), number_at(rows, row, 4),      number_at(rows, row, 5)};
    PQclear(rows);
    return rows ? 0 : -1;
}

int catalog_list(struct catalog *catalog, const struct config_hashes *config, int64_t since_ns,
                 struct stored_captures *stored, struct error *err)
{
    PGresult *rows = ask(catalog, STATEMENT("SELECT last_second FROM stored_period($1)", catalog->appliance), err);
    if (!rows)
        return -1;
    stored->last_ns = PQgetisnull(rows, 0, 0) ? TIME_NONE : (number_at(rows, 0, 0) + 1) * NS_PER_S;
    PQclear(rows);
    rows = ask(catalog,
               STATEMENT("SELECT * FROM related_captures($1, $2, $3, $4)", catalog->appliance, config->paths,
                         config->streams, NUMBER(since_ns)),
               err);
    struct buffer ids = {0};
    for (int row = 0; row < PQntuples(rows); row++) {
        struct stored_capture *capture = ARRAY_PUSH(stored->captures);
        *capture = (struct stored_capture){number_at(rows, row, 0),  number_at(rows, row, 1),  number_at(rows, row, 2),
                                           number_at(rows, row, 3),  is_true_at(rows, row, 4), is_true_at(rows, row, 5),
                                           is_true_at(rows, row, 6), is_true_at(rows, row, 7)};
        snprintf(capture->changed_path, sizeof capture->changed_path, "%s", PQgetvalue(rows, row, 8));
        buffer_printf(&ids, "%s%" PRIu64, row ? " " : "", capture->id);
    }
    const int failed = !rows || list_files(catalog, buffer_text(&ids), stored, err);
    PQclear(rows);
    buffer_free(&ids);
    return failed ? -1 : 0;
}

void stored_captures_free(struct stored_captures *stored)
{
    free(stored->captures.items);
    free(stored->files.items);
    *stored = (struct stored_captures){0};
}

/* No row, or a null, gives no bytes. */
static int read_bytes(struct catalog *catalog, const struct statement *statement, struct buffer *bytes,
                      struct error *err)
{
    PGresult *rows = ask(catalog, statement, err);
    size_t length = 0;
    uint8_t *plain = PQntuples(rows) ? PQunescapeBytea((const uint8_t *)PQgetvalue(rows, 0, 0), &length) : NULL;
    if (plain)
        buffer_append(bytes, plain, length);
    PQfreemem(plain);
    PQclear(rows);
    return rows ? 0 : -1;
}

static const char *spell_bytes(const struct buffer *bytes, struct buffer *text)
{
    buffer_append(text, "\\x", 2);
    uint8_t *digits = buffer_extend(text, 2 * bytes->length);
    for (size_t i = 0; i < bytes->length; i++) {
        digits[2 * i] = "0123456789abcdef"[bytes->data[i] >> 4];
        digits[2 * i + 1] = "0123456789abcdef"[bytes->data[i] & 15];
    }
    return buffer_text(text);
}

int catalog_read_samples(struct catalog *catalog, const struct capture_file *file, struct buffer *samples,
                         struct error *err)
{
    return read_bytes(catalog,
                      STATEMENT("SELECT samples FROM capture_files WHERE capture = $1 AND number = $2",
                                NUMBER(file->capture), NUMBER(file->number)),
                      samples, err);
}

int catalog_read_snapshot(struct catalog *catalog, uint64_t capture, struct buffer *packed, struct error *err)
{
    return read_bytes(catalog, STATEMENT("SELECT snapshot FROM captures WHERE id = $1", NUMBER(capture)), packed, err);
}

int catalog_has_uncompared(struct catalog *catalog, const struct config_hashes *config, int64_t since_ns,
                           int64_t until_ns, bool *answer, struct error *err)
{
    PGresult *rows = ask(catalog,
                         STATEMENT("SELECT has_uncompared($1, $2, $3, $4)", catalog->appliance, config->paths,
                                   NUMBER(since_ns / NS_PER_S), NUMBER(until_ns / NS_PER_S)),
                         err);
    *answer = rows && is_true_at(rows, 0, 0);
    PQclear(rows);
    return rows ? 0 : -1;
}

int catalog_begin(struct catalog *catalog, const struct config_hashes *config, const uint64_t *replaced, size_t count,
                  uint64_t *follows, bool is_blind, struct error *err)
{
    struct buffer ids = {0};
    for (size_t i = 0; i < count; i++)
        buffer_printf(&ids, "%s%" PRIu64, i ? " " : "", replaced[i]);
    PGresult *rows = ask(catalog,
                         STATEMENT("SELECT begin_capture($1, $2, $3, string_to_array($4, ' ')::bigint[], $5, $6)",
                                   NUMBER(catalog->run), config->paths, config->streams, buffer_text(&ids),
                                   NUMBER(*follows), is_blind ? "t" : "f"),
                         err);
    *follows = rows && is_true_at(rows, 0, 0) ? *follows : 0;
    PQclear(rows);
    buffer_free(&ids);
    return rows ? 0 : -1;
}

int catalog_add_file(struct catalog *catalog, const struct capture_file *file, const struct buffer *samples,
                     int64_t silence_ns, struct error *err)
{
    static const char sql[] = "WITH own AS (UPDATE captures SET silence_ns = $8 WHERE id = $1)"
                              " INSERT INTO capture_files SELECT id, $2, $3, $4, $5, $6, $7 FROM captures WHERE id = $1"
                              " ON CONFLICT DO NOTHING";
    struct buffer text = {0};
    const int failed = tell(catalog,
                            STATEMENT(sql, NUMBER(catalog->run), NUMBER(file->number), NUMBER(file->first_ns),
                                      NUMBER(file->last_ns), NUMBER(file->bias_ns), NUMBER(file->first_hash),
                                      spell_bytes(samples, &text), NUMBER(silence_ns)),
                            err);
    buffer_free(&text);
    return failed;
}

int catalog_begin_tail(struct catalog *catalog, const struct buffer *snapshot, struct error *err)
{
    struct buffer text = {0};
    const int failed =
        tell(catalog, STATEMENT("SELECT begin_tail($1, $2)", NUMBER(catalog->run), spell_bytes(snapshot, &text)), err);
    buffer_free(&text);
    return failed;
}
