#include "store/query/pool.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "base/units.h"
#include "store/database.h"
#include "store/wakeup.h"

enum { PREPARED_STATEMENTS = 64 };
#define DEFAULT_LIMIT_NS (10 * NS_PER_S)
#define CANCEL_GRACE_NS (250 * NS_PER_MS) /* for the server to report its own timeout */

/* Generic plans would lock every partition. */
static const char setup[] =
    "SET search_path = hopstitch; SET timezone = UTC; SET datestyle = ISO; SET jit = off;"
    "SET default_transaction_read_only = on; SET plan_cache_mode = force_custom_plan; SET extra_float_digits = 3";

struct seat {
    struct database database;
    bool taken;
    size_t prepared_count;
    char *prepared[PREPARED_STATEMENTS];
};

struct pool {
    struct wakeup wakeup;
    struct seat seats[QUERY_CONNECTIONS];
};

struct pool *pool_create(const char *dsn)
{
    struct pool *pool = must_calloc(1, sizeof *pool);
    pool->wakeup = WAKEUP_INIT;
    for (size_t i = 0; i < QUERY_CONNECTIONS; i++)
        pool->seats[i].database.dsn = dsn;
    return pool;
}

static void forget_statements(struct seat *seat)
{
    while (seat->prepared_count)
        free(seat->prepared[--seat->prepared_count]);
}

void pool_free(struct pool *pool)
{
    for (size_t i = 0; pool && i < QUERY_CONNECTIONS; i++) {
        forget_statements(&pool->seats[i]);
        database_close(&pool->seats[i].database);
    }
    free(pool);
}

static struct seat *take_seat(struct pool *pool, int64_t deadline_ns)
{
    struct seat *seat = NULL;
    wakeup_lock(&pool->wakeup);
    do {
        for (size_t i = 0; i < QUERY_CONNECTIONS && !seat; i++)
            seat = pool->seats[i].taken ? NULL : &pool->seats[i];
    } while (!seat && wakeup_wait_until(&pool->wakeup, deadline_ns));
    if (seat)
        seat->taken = true;
    wakeup_unlock(&pool->wakeup);
    return seat;
}

/* Past the limit, the unnamed statement is prepared each time. */
static int prepare(struct seat *seat, const struct query *query, struct short_text *name, struct error *err)
{
    size_t index = 0;
    while (index < seat->prepared_count && strcmp(seat->prepared[index], query->sql) != 0)
        index++;
    *name = (struct short_text){""};
    if (index < PREPARED_STATEMENTS)
        snprintf(name->text, sizeof name->text, "query%zu", index);
    if (index < seat->prepared_count)
        return 0;
    int sent = PQsendPrepare(seat->database.connection, name->text, query->sql, (int)query->parameter_count, NULL);
    PGresult *result = database_finish(&seat->database, sent, err);
    if (!result)
        return -1;
    PQclear(result);
    if (index < PREPARED_STATEMENTS)
        seat->prepared[seat->prepared_count++] = must_strdup(query->sql);
    return 0;
}

static enum query_outcome run_query(struct seat *seat, const struct query *query, int64_t deadline_ns, PGresult **rows,
                                    struct error *err)
{
    static const char query_canceled[] = "57014", connection_exception[] = "08", not_in_prerequisite_state[] = "55000";
    static const char invalid_parameter_value[] = "22023"; /* such as a name that nothing was stored under */
    struct database *database = &seat->database;
    if (!database->connection)
        forget_statements(seat);
    database->deadline_ns = deadline_ns + CANCEL_GRACE_NS;
    if (database_connect(database, setup, err))
        return QUERY_DOWN;
    char limit[64];
    struct short_text name;
    snprintf(limit, sizeof limit, "SET statement_timeout = %" PRId64,
             max_ns(1, min_ns((deadline_ns - clock_steady_ns()) / NS_PER_MS, INT32_MAX)));
    if (database_run(database, PLAIN_STATEMENT(limit), err) == 0 && prepare(seat, query, &name, err) == 0)
        *rows = database_finish(database,
                                PQsendQueryPrepared(database->connection, name.text, (int)query->parameter_count,
                                                    query->parameters, NULL, NULL, query->binary),
                                err);
    if (*rows)
        return QUERY_DONE;
    if (database->timed_out || strcmp(database->state, query_canceled) == 0)
        return QUERY_TIMEOUT;
    if (!database->connection)
        return QUERY_DOWN;
    if (strcmp(database->state, not_in_prerequisite_state) == 0 ||
        strcmp(database->state, invalid_parameter_value) == 0)
        return QUERY_UNANSWERABLE;
    return strncmp(database->state, connection_exception, 2) == 0 ? QUERY_SHARD_DOWN : QUERY_FAILED;
}

static enum query_outcome give_up_waiting(int64_t limit_ns, struct error *err)
{
    error_set(err, "all %d database connections stayed busy for most of %s", QUERY_CONNECTIONS,
              format_duration(limit_ns).text);
    return QUERY_BUSY;
}

enum query_outcome pool_query(struct pool *pool, const struct query *query, PGresult **rows, struct error *err)
{
    int64_t limit_ns = query->limit_ns ?: DEFAULT_LIMIT_NS, deadline_ns = clock_steady_ns() + limit_ns;
    *rows = NULL;
    struct seat *seat = take_seat(pool, deadline_ns);
    if (!seat)
        return give_up_waiting(limit_ns, err);
    bool mostly_waited = deadline_ns - clock_steady_ns() < limit_ns / 2;
    /* An idle connection may have died with a server that is back by now. */
    bool was_connected = seat->database.connection != NULL;
    enum query_outcome outcome = run_query(seat, query, deadline_ns, rows, err);
    if (outcome == QUERY_DOWN && was_connected)
        outcome = run_query(seat, query, deadline_ns, rows, err);
    if (outcome == QUERY_TIMEOUT)
        error_set(err, "the query took longer than %s", format_duration(limit_ns).text);
    wakeup_lock(&pool->wakeup);
    seat->taken = false;
    wakeup_tell_and_unlock(&pool->wakeup);
    /* It was not too slow, but began too late. */
    return outcome == QUERY_TIMEOUT && mostly_waited ? give_up_waiting(limit_ns, err) : outcome;
}
