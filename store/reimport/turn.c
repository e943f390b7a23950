#include "store/reimport/turn.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/units.h"
#include "store/ingest/writer.h"

#define ANSWER_NS (10 * NS_PER_S)
#define PAUSE_NS (100 * NS_PER_MS)

static const char try_sql[] =
    "SELECT clock_timestamp() WHERE pg_try_advisory_lock(hashtextextended('hopstitch captures of ' || $1, 0))";
static const char intruder_sql[] =
    "SELECT FROM runs WHERE appliance = $1 AND id <> $2 AND mode <> 'live' AND written > $3 LIMIT 1";

static bool is_told_to_stop(void)
{
    sigset_t pending;
    return sigpending(&pending) == 0 && (sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM));
}

static int try_to_take(struct turn *turn, struct error *err)
{
    database_allow(&turn->database, ANSWER_NS);
    PGresult *rows = database_query(&turn->database, STATEMENT(try_sql, turn->appliance), err);
    if (!rows)
        return error_prefix(err, "cannot use the database");
    if (PQntuples(rows))
        turn->since = must_strdup(PQgetvalue(rows, 0, 0));
    PQclear(rows);
    return 0;
}

static int connect_for_long(struct turn *turn, struct error *err)
{
    database_allow(&turn->database, ANSWER_NS);
    if (database_connect(&turn->database, writing_setup, err))
        return error_prefix(err, "cannot connect to PostgreSQL");
    /* A server that lacks the setting is refused later, by its version. */
    return database_run(
        &turn->database,
        PLAIN_STATEMENT("SELECT set_config(name, '0', false) FROM pg_settings WHERE name = 'idle_session_timeout'"),
        err);
}

int turn_take(struct turn *turn, const char *dsn, const char *appliance, struct error *err)
{
    *turn = (struct turn){{.dsn = dsn}, appliance};
    if (connect_for_long(turn, err) || try_to_take(turn, err))
        return -1;
    if (!turn->since)
        log_note("waiting for another import or replay of '%s' to end, so that what they share counts once", appliance);
    while (!turn->since) {
        clock_sleep_ns(PAUSE_NS);
        if (is_told_to_stop())
            return error_set(err, "stopped while waiting; nothing was stored");
        if (try_to_take(turn, err))
            return -1;
    }
    return 0;
}

static bool was_intruded_on(struct turn *turn, uint64_t run)
{
    struct error ignored;
    struct short_text id;
    snprintf(id.text, sizeof id.text, "%" PRIu64, run);
    database_allow(&turn->database, ANSWER_NS);
    if (database_run(&turn->database, PLAIN_STATEMENT("SELECT"), &ignored) == 0 || connect_for_long(turn, &ignored))
        return false;
    PGresult *rows =
        database_query(&turn->database, STATEMENT(intruder_sql, turn->appliance, id.text, turn->since), &ignored);
    bool found = PQntuples(rows) > 0;
    PQclear(rows);
    return found;
}

void turn_end(struct turn *turn, uint64_t run)
{
    if (turn->since && was_intruded_on(turn, run))
        log_warning("the connection to the database broke, and another import or replay of '%s' ran beside this one. "
                    "Journeys that both have may count twice",
                    turn->appliance);
    turn_free(turn);
}

void turn_free(struct turn *turn)
{
    database_close(&turn->database);
    free(turn->since);
    turn->since = NULL;
}
