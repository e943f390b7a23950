#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "app/commands/command.h"
#include "base/buffer.h"
#include "base/clock.h"
#include "base/log.h"
#include "store/database.h"
#include "store/query/printing.h"
#include "store/server/server.h"

#define CONNECT_NS (10 * NS_PER_S)

/* The check ends a long query once Ctrl-C has ended its client. */
static const char setup[] = "SET search_path = hopstitch, public; SET timezone = UTC; SET jit = off;"
                            "SET client_connection_check_interval = '1s'";

static int fail_with(const PGresult *result, struct error *err)
{
    const char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY) ?: PQresultErrorMessage(result);
    const char *hint = PQresultErrorField(result, PG_DIAG_MESSAGE_HINT);
    return error_set(err, "%.*s%s%s", (int)strcspn(message, "\n"), message, hint ? ". " : "", hint ?: "");
}

/* Takes over the result. */
static int show_result(struct printer *printer, PGresult *result, struct error *err)
{
    ExecStatusType status = PQresultStatus(result);
    int failed = 0;
    if (status == PGRES_SINGLE_TUPLE) {
        printer_add_row(printer, result);
        return ferror(stdout) ? error_set(err, "cannot write the results: %m") : 0;
    }
    if (status == PGRES_TUPLES_OK)
        printer_finish(printer, result);
    else if (status == PGRES_COMMAND_OK)
        log_note("%s", PQcmdStatus(result));
    else if (status == PGRES_COPY_IN || status == PGRES_COPY_OUT)
        failed = error_set(err, "COPY needs the interactive prompt; --csv prints any query as CSV");
    else if (status != PGRES_EMPTY_QUERY)
        failed = fail_with(result, err);
    PQclear(result);
    return failed;
}

static int run_query(PGconn *connection, const char *query, enum print_format format, struct error *err)
{
    if (PQsetnonblocking(connection, 0) || !PQsendQuery(connection, query) || !PQsetSingleRowMode(connection))
        return error_set(err, "%.*s", (int)strcspn(PQerrorMessage(connection), "\n"), PQerrorMessage(connection));
    struct printer printer = {.format = format};
    int failed = 0;
    for (PGresult *result; !failed && (result = PQgetResult(connection));)
        failed = show_result(&printer, result, err);
    printer_discard(&printer);
    return failed;
}

static int run_input(PGconn *connection, enum print_format format, struct error *err)
{
    struct buffer query = {0};
    char piece[4096];
    for (size_t length; (length = fread(piece, 1, sizeof piece, stdin));)
        buffer_append(&query, piece, length);
    int result = run_query(connection, buffer_text(&query), format, err);
    buffer_free(&query);
    return result;
}

static void carry_on(int signal_number)
{
    (void)signal_number;
}

/* Every user can read a program's arguments, so the password goes in its environment. psql asks for a key's. */
static void hide_password(const char *dsn, struct buffer *rest)
{
    PQconninfoOption *options = PQconninfoParse(dsn, NULL);
    if (!options) /* the bare name of a database */
        buffer_printf(rest, "%s", dsn);
    for (const PQconninfoOption *option = options; option && option->keyword; option++) {
        if (option->val && strcmp(option->keyword, "password") == 0) {
            setenv("PGPASSWORD", option->val, 1);
        } else if (option->val && strcmp(option->keyword, "sslpassword") != 0) {
            buffer_printf(rest, "%s='", option->keyword);
            for (const char *letter = option->val; *letter; letter++)
                buffer_printf(rest, "%s%c", strchr("'\\", *letter) ? "\\" : "", *letter);
            buffer_printf(rest, "' ");
        }
    }
    PQconninfoFree(options);
}

static int run_prompt(const struct server *server, struct error *err)
{
    struct buffer dsn = {0};
    hide_password(server_dsn(server), &dsn);
    const char *words[] = {"psql", "-d", buffer_text(&dsn), NULL};
    setenv("PGOPTIONS", "-c search_path=hopstitch,public -c timezone=UTC -c jit=off", 1);
    pid_t child;
    server_share(server);
    signal(SIGINT, carry_on); /* Ctrl-C is for psql, which would not inherit a handler */
    int failure = posix_spawnp(&child, words[0], NULL, NULL, (char *const *)words, environ);
    buffer_free(&dsn);
    if ((errno = failure))
        return error_set(err, "cannot run psql: %m; install postgresql-client, or give a query");
    while (waitpid(child, NULL, 0) < 0 && errno == EINTR)
        continue;
    return 0;
}

static int ask(const struct store_settings *settings, const char *query, enum print_format format, struct error *err)
{
    struct server *server = server_open(settings, SERVER_EXISTING, err);
    if (!server)
        return -1;
    struct database database = {.dsn = server_dsn(server)};
    database_allow(&database, CONNECT_NS);
    int result;
    if (database_connect(&database, setup, err))
        result = error_prefix(err, "cannot connect to PostgreSQL");
    else if (query)
        result = run_query(database.connection, query, format, err);
    else if (isatty(STDIN_FILENO))
        result = run_prompt(server, err);
    else
        result = run_input(database.connection, format, err);
    database_close(&database);
    server_close(server);
    return result;
}

int command_sql(int argc, char **argv)
{
    const char *config = NULL, *dsn = NULL, *data_dir = NULL;
    bool json = false, csv = false;
    struct command_line line = {
        .usage = "sql [--dsn DSN | --data-dir DIR] [QUERY]",
        .description =
            "Runs a query on what was stored, with the schema hopstitch on the search path. With no QUERY it\n"
            "reads one from standard input or, on a terminal, opens psql. Try:\n\n"
            "  hopstitch sql \"SELECT path, p.* FROM paths, percentiles(path) p\"",
        .options =
            (const struct command_option[]){
                {"config", 'c', "CONFIG", "use the database that this config names", .value = &config},
                {"dsn", 0, "DSN", "the PostgreSQL database to use", .value = &dsn},
                {"data-dir", 0, "DIR", "use the private database in this directory", .value = &data_dir},
                {"json", 0, NULL, "print each row as a line of JSON", .flag = &json},
                {"csv", 0, NULL, "print CSV", .flag = &csv},
                {0},
            },
    };
    command_line_read(&line, argc, argv);
    if (line.operand_count > 1)
        return command_misused(&line, "the query must be one argument: put it in quotes");
    if (json && csv)
        return command_misused(&line, "give --json or --csv, not both");
    struct error err;
    struct store_settings settings;
    struct node *root = config ? document_load(config, &err) : NULL;
    enum print_format format = json ? PRINT_JSON : csv ? PRINT_CSV : PRINT_TABLE;
    int failed = (config && !root) || store_settings_read(root, &settings, &err) ||
                 store_settings_override(&settings, dsn, data_dir, &err) ||
                 ask(&settings, line.operands[0], format, &err);
    document_free(root);
    return failed ? command_failed(&err) : EXIT_FINE;
}
