#include "store/database.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"

enum { POLL_MS = 50, COPY_PIECE = 256 * 1024 };

/* libpq's messages run over several lines, of which the first says what happened. */
static int set_first_line(struct error *err, const char *message)
{
    return error_set(err, "%.*s", (int)strcspn(message, "\n"), message);
}

static const char connection_failure[] = "08006";

static int lose(struct database *database, struct error *err)
{
    snprintf(database->state, sizeof database->state, "%s", connection_failure);
    if (database->timed_out)
        error_set(err, "the server did not answer in time");
    else
        set_first_line(err, PQerrorMessage(database->connection));
    database_close(database);
    return -1;
}

static bool wait_until_ready(struct database *database, short events)
{
    for (;;) {
        int64_t deadline_ns = min_ns(database->deadline_ns, database->hurry_ns ? *database->hurry_ns : INT64_MAX);
        int64_t left_ns = deadline_ns - clock_steady_ns();
        database->timed_out = left_ns <= 0;
        if (database->timed_out || PQsocket(database->connection) < 0)
            return false;
        struct pollfd socket = {PQsocket(database->connection), events, 0};
        if (poll(&socket, 1, (int)min_ns(left_ns / NS_PER_MS + 1, POLL_MS)) > 0)
            return true;
    }
}

static bool flush(struct database *database)
{
    int status;
    while ((status = PQflush(database->connection)) == 1)
        if (!wait_until_ready(database, POLLIN | POLLOUT) || !PQconsumeInput(database->connection))
            return false;
    return status == 0;
}

static bool wait_for_result(struct database *database)
{
    while (PQisBusy(database->connection))
        if (!wait_until_ready(database, POLLIN) || !PQconsumeInput(database->connection))
            return false;
    return true;
}

static void ignore_notice(void *context, const char *message)
{
    (void)context;
    (void)message;
}

void database_allow(struct database *database, int64_t duration_ns)
{
    database->deadline_ns = clock_steady_ns() + duration_ns;
}

int database_connect(struct database *database, const char *setup, struct error *err)
{
    if (database->connection)
        return 0;
    /* The DSN overrides what comes before it. Keepalives find a peer that vanished while we wait. */
    const char *keys[] = {
        "fallback_application_name", "keepalives_idle", "tcp_user_timeout", "dbname", "client_encoding", NULL};
    const char *values[] = {"hopstitch", "10", "30000", database->dsn, "UTF8", NULL};
    database->timed_out = false;
    database->state[0] = '\0';
    database->connection = PQconnectStartParams(keys, values, 1);
    if (PQstatus(database->connection) == CONNECTION_BAD)
        return lose(database, err);
    PQsetNoticeProcessor(database->connection, ignore_notice, NULL);
    for (PostgresPollingStatusType next = PGRES_POLLING_WRITING; next != PGRES_POLLING_OK;
         next = PQconnectPoll(database->connection))
        if (next == PGRES_POLLING_FAILED ||
            !wait_until_ready(database, next == PGRES_POLLING_READING ? POLLIN : POLLOUT))
            return lose(database, err);
    if (PQsetnonblocking(database->connection, 1))
        return lose(database, err);
    if (database_run(database, PLAIN_STATEMENT(setup), err) == 0)
        return 0;
    database_close(database);
    return -1;
}

bool database_dsn_is_malformed(const char *dsn)
{
    const char *keys[] = {"dbname", "connect_timeout", NULL}, *values[] = {dsn, "2", NULL};
    return PQpingParams(keys, values, 1) == PQPING_NO_ATTEMPT;
}

bool database_may_recover(const struct database *database)
{
    /* The connection, a standby, a deadlock, resources, a shutdown and the server's own system. */
    static const char *const passing[] = {"08", "25006", "40", "53", "57", "58"};
    for (size_t i = 0; i < COUNT_OF(passing); i++)
        if (strncmp(database->state, passing[i], strlen(passing[i])) == 0)
            return true;
    return false;
}

void database_close(struct database *database)
{
    PQfinish(database->connection);
    database->connection = NULL;
}

static PGresult *refuse(struct database *database, PGresult *result, struct error *err)
{
    const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    const char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    const char *severity = PQresultErrorField(result, PG_DIAG_SEVERITY_NONLOCALIZED);
    snprintf(database->state, sizeof database->state, "%s", state ? state : connection_failure);
    set_first_line(err, message ? message : PQresultErrorMessage(result));
    if (!severity || strcmp(severity, "ERROR") != 0 || PQstatus(database->connection) != CONNECTION_OK)
        database_close(database);
    PQclear(result);
    return NULL;
}

PGresult *database_finish(struct database *database, int sent, struct error *err)
{
    database->timed_out = false;
    database->state[0] = '\0';
    PGresult *last = NULL;
    bool alive = sent == 1 && flush(database);
    while (alive && (alive = wait_for_result(database))) {
        PGresult *next = PQgetResult(database->connection);
        if (!next)
            break;
        bool keep_failure = last && PQresultStatus(last) == PGRES_FATAL_ERROR;
        PQclear(keep_failure ? next : last);
        last = keep_failure ? last : next;
        if (PQresultStatus(last) == PGRES_COPY_IN)
            break;
    }
    if (last && PQresultStatus(last) == PGRES_FATAL_ERROR) {
        refuse(database, last, err);
        if (!alive)
            database_close(database);
        return NULL;
    }
    if (alive && last)
        return last;
    PQclear(last);
    lose(database, err);
    return NULL;
}

PGresult *database_query(struct database *database, const struct statement *statement, struct error *err)
{
    int sent = statement->parameter_count
                   ? PQsendQueryParams(database->connection, statement->sql, (int)statement->parameter_count, NULL,
                                       statement->parameters, NULL, NULL, 0)
                   : PQsendQuery(database->connection, statement->sql);
    return database_finish(database, sent, err);
}

static int discard(PGresult *result)
{
    int status = result ? 0 : -1;
    PQclear(result);
    return status;
}

int database_run(struct database *database, const struct statement *statement, struct error *err)
{
    return discard(database_query(database, statement, err));
}

int database_copy_begin(struct database *database, const char *table, const char *columns, struct error *err)
{
    static const char header[19] = "PGCOPY\n\377\r\n";
    char sql[1024];
    snprintf(sql, sizeof sql, "COPY %s %s FROM STDIN (FORMAT binary)", table, columns);
    if (database_run(database, PLAIN_STATEMENT(sql), err))
        return -1;
    return database_copy_rows(database, header, sizeof header, err);
}

int database_copy_rows(struct database *database, const void *rows, size_t length, struct error *err)
{
    /* libpq would buffer without limit, so each piece is sent before the next is given. */
    for (size_t done = 0; done < length; done += COPY_PIECE) {
        int piece = (int)min_ns((int64_t)(length - done), COPY_PIECE);
        if (PQputCopyData(database->connection, (const char *)rows + done, piece) != 1 || !flush(database))
            return lose(database, err);
    }
    return 0;
}

int database_copy_end(struct database *database, struct error *err)
{
    if (database_copy_rows(database, "\377\377", 2, err))
        return -1;
    return discard(database_finish(database, PQputCopyEnd(database->connection, NULL), err));
}

struct short_text format_digits(int64_t number)
{
    struct short_text digits;
    snprintf(digits.text, sizeof digits.text, "%" PRId64, number);
    return digits;
}
