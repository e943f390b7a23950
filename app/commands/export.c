#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "app/commands/command.h"
#include "app/reports/found_journeys.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/period_text.h"
#include "store/export/output_file.h"
#include "store/query/orders.h"
#include "store/query/search.h"
#include "store/server/server.h"

#define CONNECT_NS (10 * NS_PER_S)
#define STEP_NS (120 * NS_PER_S)

enum { IDLE_MS = 500, RETRY_MS = 2000 };

struct exporting {
    struct export_request request;
    struct period_text period;
    struct follower follower;
    bool has_cursor, follows;
    struct server *server;
    struct database database;
};

static int connect_database(struct exporting *exporting, struct error *err)
{
    database_allow(&exporting->database, CONNECT_NS);
    if (database_connect(&exporting->database, EXPORT_SETUP, err))
        return error_prefix(err, "cannot connect to PostgreSQL");
    database_allow(&exporting->database, STEP_NS);
    return 0;
}

static int note_gaps(struct exporting *exporting, struct error *err)
{
    const struct export_request *request = &exporting->request;
    const struct short_text since = format_digits(request->from_ns), until = format_digits(request->to_ns);
    const char *from = exporting->period.from ? since.text : NULL, *to = exporting->period.to ? until.text : NULL;
    PGresult *gaps = database_query(&exporting->database,
                                    request->kind == EXPORT_ORDERS
                                        ? STATEMENT(STORAGE_GAPS, request->appliance, from, to)
                                        : STATEMENT(SEARCH_GAPS, request->appliance, NULL, request->path, from, to),
                                    err);
    if (!gaps)
        return -1;
    found_journeys_note_gaps(gaps, request->zone);
    PQclear(gaps);
    return 0;
}

/* Fails if the reader goes away meanwhile. */
static int rest(int milliseconds, struct error *err)
{
    return poll(&(struct pollfd){.fd = STDOUT_FILENO}, 1, milliseconds) > 0 ? error_set(err, "the reader has gone") : 0;
}

static int follow(struct exporting *exporting, struct error *err)
{
    bool is_down = false, has_caught_up = false;
    for (;;) {
        exporting->database.state[0] = '\0';
        int result = connect_database(exporting, err) ?: follower_step(&exporting->follower, &exporting->database, err);
        if (result == FOLLOWER_CAUGHT_UP && !has_caught_up &&
            follower_note_held(&exporting->follower, &exporting->database, err))
            result = -1;
        has_caught_up |= result == FOLLOWER_CAUGHT_UP;
        if (result && !exporting->follows)
            return result < 0 ? -1 : 0;
        if (result < 0 && exporting->database.connection && !database_may_recover(&exporting->database))
            return -1;
        if (result < 0 && !is_down)
            log_warning("%s; trying again", err->text);
        else if (result >= 0 && is_down)
            log_note("the database is back");
        is_down = result < 0;
        if (result && rest(is_down ? RETRY_MS : IDLE_MS, err))
            return -1;
        if (is_down) {
            database_close(&exporting->database);
            server_revive(exporting->server, err);
        }
    }
}

static int run_export(struct exporting *exporting, struct error *err)
{
    struct export_request *request = &exporting->request;
    struct period_text *period = &exporting->period;
    if (connect_database(exporting, err) || export_check(&exporting->database, request, &period->usual_day_ns, err) ||
        period_text_read(period, &request->from_ns, &request->to_ns, err))
        return -1;
    if (period->from || period->to)
        log_note("exporting from %s to %s",
                 period->from ? format_local_instant(request->from_ns, period->zone).text : "the start",
                 period->to ? format_local_instant(request->to_ns, period->zone).text : "the end");
    if (!exporting->follower.cursor.arrival && note_gaps(exporting, err))
        return -1;
    return exporting->has_cursor ? follow(exporting, err) : export_view(&exporting->database, request, err);
}

static int export_store(const struct store_settings *settings, struct exporting *exporting, struct error *err)
{
    if (!(exporting->server = server_open(settings, SERVER_EXISTING, err)))
        return -1;
    exporting->database.dsn = server_dsn(exporting->server);
    signal(SIGPIPE, SIG_IGN);
    const int result = run_export(exporting, err);
    if (result && (strcmp(exporting->database.state, "42883") == 0 || strcmp(exporting->database.state, "42P01") == 0))
        error_set(err, "the database is empty, or of an earlier release; 'hopstitch run' or 'import' upgrades it");
    database_close(&exporting->database);
    server_close(exporting->server);
    return result;
}

/* A time of day would stand for another day when the export goes on tomorrow, and rows would be passed over. */
static bool lacks_a_date(const struct period_text *period)
{
    const char *ends[] = {period->from, period->to};
    bool has_any = false;
    for (size_t i = 0; i < 2; i++) {
        if (ends[i] && ends[i][strcspn(ends[i], "-:")] != ':') /* a - after a : is an offset's */
            return false;
        has_any |= ends[i] != NULL;
    }
    return has_any;
}

int command_export(int argc, char **argv)
{
    const char *config = NULL, *dsn = NULL, *data_dir = NULL, *zone_name = NULL, *cursor = NULL, *output = NULL;
    bool csv = false, json = false;
    struct exporting exporting = {.follower.request = &exporting.request};
    struct export_request *request = &exporting.request;
    struct command_line line = {
        .usage = "export journeys|orders [--from TIME] [--to TIME] [--follow] [--cursor CURSOR]",
        .description =
            "Prints the stored journeys or orders as JSON lines or CSV. With --follow, --cursor or --output, each\n"
            "row has a `cursor`, from which a later export goes on with nothing missed or repeated; an order then\n"
            "has a row for each second in which it changed. The exit status is 1 if retention overtook the cursor,\n"
            "or an import replaced rows that were exported. A TIME is as for `find`. Try:\n\n"
            "  hopstitch export journeys --path tick_to_trade --from 09:30 --to 09:35 --csv\n"
            "  hopstitch export orders --follow --output orders.jsonl",
        .options =
            (const struct command_option[]){
                {"config", 'c', "CONFIG", "use the database that this config names", .value = &config},
                {"dsn", 0, "DSN", "the PostgreSQL database to use", .value = &dsn},
                {"data-dir", 0, "DIR", "use the private database in this directory", .value = &data_dir},
                {"from", 0, "TIME", "only those that started then or later", .value = &exporting.period.from},
                {"to", 0, "TIME", "only those that started before then", .value = &exporting.period.to},
                {"timezone", 0, "ZONE", "such as Europe/London; by default the local one", .value = &zone_name},
                {"path", 0, "PATH", "only this path's journeys", .value = &request->path},
                {"appliance", 0, "NAME", "only this appliance", .value = &request->appliance},
                {"json", 0, NULL, "print each row as a line of JSON; the default", .flag = &json},
                {"csv", 0, NULL, "print CSV", .flag = &csv},
                {"follow", 0, NULL, "go on printing rows as they are stored", .flag = &exporting.follows},
                {"cursor", 0, "CURSOR", "begin after the row that had it, or at the 'start'", .value = &cursor},
                {"output", 'o', "FILE", "add to this file, beginning after its last row", .value = &output},
                {0},
            },
    };
    command_line_read(&line, argc, argv);
    const char *what = line.operand_count == 1 ? line.operands[0] : "";
    if (strcmp(what, "journeys") != 0 && strcmp(what, "orders") != 0)
        return command_misused(&line, "say what to export: journeys or orders");
    request->kind = what[0] == 'o' ? EXPORT_ORDERS : EXPORT_JOURNEYS;
    request->format = csv ? PRINT_CSV : PRINT_JSON;
    exporting.has_cursor = exporting.follows || cursor || output;
    if (json && csv)
        return command_misused(&line, "give --json or --csv, not both");
    if (request->path && request->kind == EXPORT_ORDERS)
        return command_misused(&line, "orders belong to no path");
    if (exporting.has_cursor && lacks_a_date(&exporting.period))
        return command_misused(&line, "an export that can go on tomorrow needs a date in --from or --to");
    struct error err;
    if (cursor && strcmp(cursor, "start") != 0 &&
        export_cursor_read(cursor, request->kind, &exporting.follower.cursor, &err))
        return command_misused(&line, "--cursor: %s", err.text);
    struct zone zone = {0};
    request->zone = exporting.period.zone = zone_name ? &zone : NULL;
    struct store_settings settings;
    struct node *root = config ? document_load(config, &err) : NULL;
    const bool failed =
        (config && !root) || (zone_name && zone_load(zone_name, &zone, &err)) ||
        store_settings_read(root, &settings, &err) || store_settings_override(&settings, dsn, data_dir, &err) ||
        (output && output_file_open(output, &exporting.follower, &err)) || export_store(&settings, &exporting, &err);
    document_free(root);
    if (failed)
        clearerr(stdout); /* or a failure to write would be told twice */
    return failed ? command_failed(&err) : exporting.follower.had_trouble ? EXIT_GATE_FAILED : EXIT_FINE;
}
