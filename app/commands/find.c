#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "app/commands/command.h"
#include "app/reports/found_journeys.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/period_text.h"
#include "base/text.h"
#include "store/database.h"
#include "store/query/search.h"
#include "store/server/server.h"

#define CONNECT_NS (10 * NS_PER_S)
#define SEARCH_NS (3600 * NS_PER_S)

enum { USUAL_LIMIT = 100, MAX_LIMIT = 100000 };

static const char setup[] = "SET search_path = hopstitch; SET client_connection_check_interval = '1s'";

struct search {
    const char *parameters[SEARCH_PARAMETERS];
    struct period_text period;
    struct short_text since, until, rows;
    int64_t limit;
    bool json;
};

/* Times of day are on the last day that has journeys, so that they work on an old capture as they do live. */
static int settle_period(struct database *database, struct search *search, struct error *err)
{
    struct period_text *period = &search->period;
    if (!period->from && !period->to)
        return 0;
    PGresult *last = database_query(
        database, STATEMENT(SEARCH_LAST_SECOND, search->parameters[SEARCH_APPLIANCE], search->parameters[SEARCH_PATH]),
        err);
    if (!last)
        return -1;
    period->usual_day_ns = strtoll(PQgetvalue(last, 0, 0), NULL, 10);
    PQclear(last);
    int64_t from_ns, to_ns;
    if (period_text_read(period, &from_ns, &to_ns, err))
        return -1;
    search->since = format_digits(from_ns);
    search->until = format_digits(to_ns);
    search->parameters[SEARCH_SINCE] = period->from ? search->since.text : NULL;
    search->parameters[SEARCH_UNTIL] = period->to ? search->until.text : NULL;
    log_note("searching from %s to %s", period->from ? format_local_instant(from_ns, period->zone).text : "the start",
             period->to ? format_local_instant(to_ns, period->zone).text : "the end");
    return 0;
}

static void report(const struct search *search, const PGresult *journeys, const PGresult *gaps)
{
    const int count = (int)min_ns(PQntuples(journeys), search->limit);
    if (search->json)
        found_journeys_print_json(journeys, count);
    else if (count)
        found_journeys_print(journeys, count, search->period.zone);
    fflush(stdout);
    if (!count)
        log_note("no stored journey matches");
    if (count < PQntuples(journeys))
        log_note("the list is cut: these are the newest %d; raise --limit, or narrow the search", count);
    found_journeys_note_gaps(gaps, search->period.zone);
}

static int run_search(struct database *database, struct search *search, struct error *err)
{
    database_allow(database, CONNECT_NS);
    if (database_connect(database, setup, err))
        return error_prefix(err, "cannot connect to PostgreSQL");
    database_allow(database, SEARCH_NS);
    if (settle_period(database, search, err))
        return -1;
    search->rows = format_digits(search->limit + 1);
    search->parameters[SEARCH_ROWS] = search->rows.text;
    /* First, so that what was not unfinished then is there to be found. */
    PGresult *gaps = database_query(database, &(struct statement){SEARCH_GAPS, SEARCH_ID, search->parameters}, err);
    const struct statement finding = {SEARCH_JOURNEYS_AS_JSON, SEARCH_PARAMETERS, search->parameters};
    PGresult *journeys = gaps ? database_query(database, &finding, err) : NULL;
    const int result = journeys ? 0 : -1;
    if (journeys)
        report(search, journeys, gaps);
    PQclear(journeys);
    PQclear(gaps);
    return result;
}

static int search_store(const struct store_settings *settings, struct search *search, struct error *err)
{
    struct server *server = server_open(settings, SERVER_EXISTING, err);
    if (!server)
        return -1;
    struct database database = {.dsn = server_dsn(server)};
    const int result = run_search(&database, search, err);
    if (result && strcmp(database.state, "42883") == 0)
        error_set(err, "the database is empty, or of an earlier release; 'hopstitch run' or 'import' upgrades it");
    database_close(&database);
    server_close(server);
    return result;
}

/* Returns the fields as JSON, for the caller to free; or NULL. */
static char *read_operands(const struct command_line *line, const char **id, struct error *err)
{
    cJSON *fields = cJSON_CreateObject();
    int failed = 0;
    for (char **word = line->operands; *word && !failed; word++) {
        if (strchr(*word, '='))
            failed = search_add_condition(fields, *word, err);
        else if (*id)
            failed = error_set(err, "give one ID at most; join the parts of one by |, in quotes");
        else
            *id = *word;
    }
    char *json = failed ? NULL : cJSON_PrintUnformatted(fields);
    cJSON_Delete(fields);
    return json;
}

int command_find(int argc, char **argv)
{
    const char *config = NULL, *dsn = NULL, *data_dir = NULL, *id = NULL, *zone_name = NULL, *limit = NULL;
    struct search search = {.limit = USUAL_LIMIT};
    struct command_line line = {
        .usage = "find [ID] [FIELD=VALUE]... [--from TIME] [--to TIME]",
        .description =
            "Lists the stored journeys, newest first, that had the ID, or that part of one, at any step, and have\n"
            "all the values among their path's `fields` and `by`. A TIME is a time of day on the last day that has\n"
            "journeys, a date, both, RFC 3339, or UTC nanoseconds. Try:\n\n"
            "  hopstitch find Account=A1 Symbol=VOD --from 09:30 --to 09:35",
        .options =
            (const struct command_option[]){
                {"config", 'c', "CONFIG", "use the database that this config names", .value = &config},
                {"dsn", 0, "DSN", "the PostgreSQL database to use", .value = &dsn},
                {"data-dir", 0, "DIR", "use the private database in this directory", .value = &data_dir},
                {"from", 0, "TIME", "only journeys that started then or later", .value = &search.period.from},
                {"to", 0, "TIME", "only those that started before then", .value = &search.period.to},
                {"timezone", 0, "ZONE", "such as Europe/London; by default the local one", .value = &zone_name},
                {"path", 0, "PATH", "only this path", .value = &search.parameters[SEARCH_PATH]},
                {"appliance", 0, "NAME", "only this appliance", .value = &search.parameters[SEARCH_APPLIANCE]},
                {"id", 0, "ID", "for an ID that has a = in it", .value = &id},
                {"limit", 0, "COUNT", "list at most so many; 100 by default", .value = &limit},
                {"json", 0, NULL, "print each journey as a line of JSON", .flag = &search.json},
                {0},
            },
    };
    command_line_read(&line, argc, argv);
    if (limit && (!parse_integer(limit, &search.limit) || search.limit < 1 || search.limit > MAX_LIMIT))
        return command_misused(&line, "--limit must be from 1 to %d", MAX_LIMIT);
    if (!line.operand_count && !id && !search.period.from && !search.period.to)
        return command_misused(&line, "give an ID, FIELD=VALUE or a period");
    struct error err;
    char *fields = read_operands(&line, &id, &err);
    if (!fields)
        return command_misused(&line, "%s", err.text);
    struct buffer stored_id = {0};
    text_append_utf8(&stored_id, id ?: "", id ? strlen(id) : 0);
    search.parameters[SEARCH_FIELDS] = fields;
    search.parameters[SEARCH_ID] = id ? buffer_text(&stored_id) : NULL;
    struct zone zone = {0};
    search.period.zone = zone_name ? &zone : NULL;
    struct store_settings settings;
    struct node *root = config ? document_load(config, &err) : NULL;
    int failed = (config && !root) || (zone_name && zone_load(zone_name, &zone, &err)) ||
                 store_settings_read(root, &settings, &err) ||
                 store_settings_override(&settings, dsn, data_dir, &err) || search_store(&settings, &search, &err);
    document_free(root);
    buffer_free(&stored_id);
    free(fields);
    return failed ? command_failed(&err) : EXIT_FINE;
}
