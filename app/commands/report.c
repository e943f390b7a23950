#include <string.h>
#include <unistd.h>

#include "app/commands/command.h"
#include "app/import/scratch_import.h"
#include "base/log.h"
#include "base/period_text.h"
#include "base/text.h"
#include "store/store.h"
#include "web/report/page.h"

#define QUERY_LIMIT_NS (3600 * NS_PER_S)

struct choices {
    const char *config, *dsn, *data_dir, *appliance, *output;
    const char *day, *from, *to, *zone, *clock_limit, *rows;
    bool all, json;
};

static int read_choices(const struct choices *choices, struct zone *zone, struct report_request *request,
                        struct error *err)
{
    const char *limit = choices->clock_limit, *rows = choices->rows;
    if (choices->zone && zone_load(choices->zone, zone, err))
        return error_prefix(err, "--timezone");
    request->zone = choices->zone ? zone : NULL;
    request->zone_name = choices->zone;
    if (limit && (!parse_duration(limit, &request->clock_limit_ns) || request->clock_limit_ns <= 0))
        return error_set(err, "--clock-limit must be a duration such as 100us, not '%.64s'", limit);
    if (rows && (!parse_integer(rows, &request->rows) || request->rows < 1 || request->rows > MAX_REPORT_ROWS))
        return error_set(err, "--rows must be 1 to %d, not '%.64s'", MAX_REPORT_ROWS, rows);
    if (choices->day || (!choices->from && !choices->to))
        return report_read_day(choices->day ?: "today", request, err) ? error_prefix(err, "--day") : 0;
    const struct period_text text = {choices->from, choices->to, request->zone, clock_utc_ns()};
    if (period_text_read(&text, &request->from_ns, &request->to_ns, err))
        return -1;
    if (!choices->from)
        request->from_ns = report_start_of_day(request->to_ns - 1, request->zone);
    return 0;
}

/* A capture's own time stands in for today, and for an end that was not given. */
static int fit_to_capture(const struct choices *choices, const cJSON *capture, struct report_request *request,
                          struct error *err)
{
    if (!capture)
        return error_set(err, "the capture has no packets to report on");
    const int64_t first_ns = figure_number(capture, "first"), last_ns = figure_number(capture, "last");
    struct period_text text = {choices->from, choices->to, request->zone, first_ns};
    if (choices->day)
        return 0;
    if (period_text_read(&text, &request->from_ns, &request->to_ns, err))
        return -1;
    /* The capture or the period may cross midnight. */
    text.usual_day_ns = choices->from ? first_ns + 86400 * NS_PER_S : last_ns - 1;
    if (request->to_ns <= first_ns && period_text_read(&text, &request->from_ns, &request->to_ns, err))
        return -1;
    request->from_ns = choices->from ? request->from_ns : first_ns;
    request->to_ns = choices->to ? request->to_ns : last_ns;
    if (request->from_ns < last_ns && request->to_ns > first_ns)
        return 0;
    return error_set(err, "the capture is outside the period: it runs from %s to %s",
                     format_local_instant(first_ns, request->zone).text,
                     format_local_instant(last_ns, request->zone).text);
}

/* A database that several share is reported on for the config's own appliance, and a hub for all. */
static int choose_appliance(const struct choices *choices, const char *own, const cJSON *database,
                            struct report_request *request, struct error *err)
{
    const char *wanted = choices->appliance ?: own;
    if (choices->all || (!choices->appliance && cJSON_IsTrue(figure(database, "hub"))))
        return 0;
    request->appliance = wanted;
    struct buffer names = {0};
    bool is_known = !choices->appliance && !figure(database, "appliances")->child;
    EACH_FIGURE(appliance, database, "appliances") {
        is_known |= strcmp(figure_text(appliance, "name"), wanted) == 0;
        buffer_printf(&names, "%s%s", names.length ? ", " : "", figure_text(appliance, "name"));
    }
    if (!is_known)
        error_set(err, "the database has nothing of the appliance '%.64s'; give --all, or --appliance with one of: %s",
                  wanted, buffer_text(&names));
    buffer_free(&names);
    return is_known ? 0 : -1;
}

static cJSON *gather(const struct config *config, const struct choices *choices, bool is_capture,
                     struct report_request *request, struct error *err)
{
    struct store *store = store_open_reader(&config->store, err);
    const struct report_scope scope = {.limit_ns = QUERY_LIMIT_NS};
    cJSON *database = NULL, *report = NULL;
    if (store && store_read_report_part(store, REPORT_DATABASE, &scope, &database, err) == QUERY_DONE &&
        (is_capture ? fit_to_capture(choices, figure(database, "appliances")->child, request, err)
                    : choose_appliance(choices, config->name, database, request, err)) == 0)
        report_gather(store, request, &report, err);
    cJSON_Delete(database);
    store_close(store, err);
    return report;
}

static int write_report(const cJSON *report, const struct choices *choices, const struct report_request *request,
                        struct error *err)
{
    struct buffer bytes = {0};
    if (choices->json) {
        char *text = cJSON_PrintUnformatted(report);
        text_append_printable_json(&bytes, text, strlen(text));
        buffer_append(&bytes, "\n", 1);
        free(text);
    } else {
        report_write_page(&bytes, report, request);
    }
    FILE *out = choices->output ? fopen(choices->output, "we") : stdout;
    bool failed = !out || fwrite(bytes.data, 1, bytes.length, out) != bytes.length;
    failed |= out && out != stdout && fclose(out);
    if (failed)
        error_set(err, "cannot write %s: %m", choices->output ?: "the report");
    buffer_free(&bytes);
    return failed ? -1 : 0;
}

static int tell_unmet(const cJSON *report)
{
    int status = EXIT_FINE;
    EACH_FIGURE(path, report, "paths")
        EACH_FIGURE(objective, path, "objectives") {
            const char *verdict = figure_text(objective, "verdict"), *hop = figure_text(objective, "hop");
            if (strcmp(verdict, "met") == 0)
                continue;
            log_note("objective not met: %s, %s%s%s: %s", figure_text(path, "name"), figure_text(objective, "metric"),
                     hop[0] ? " of " : "", hop, verdict);
            status = EXIT_GATE_FAILED;
        }
    return status;
}

static int run_report(const struct command_line *line, const struct choices *choices, struct config *config)
{
    struct zone zone = {0};
    struct report_request request = {.streams = &config->streams,
                                     .paths = &config->paths,
                                     .rows = USUAL_REPORT_ROWS,
                                     .clock_limit_ns = USUAL_CLOCK_LIMIT_NS,
                                     .query_limit_ns = QUERY_LIMIT_NS};
    struct scratch_import scratch = {0};
    struct error err;
    cJSON *report = NULL;
    if (read_choices(choices, &zone, &request, &err) == 0 &&
        (line->operand_count
             ? scratch_import_begin(&scratch, config, (const char *const *)line->operands, line->operand_count, &err)
             : store_settings_override(&config->store, choices->dsn, choices->data_dir, &err)) == 0)
        report = gather(config, choices, line->operand_count, &request, &err);
    scratch_import_end(&scratch);
    const int status =
        report && write_report(report, choices, &request, &err) == 0 ? tell_unmet(report) : command_failed(&err);
    cJSON_Delete(report);
    return status;
}

static const char *find_misuse(const struct command_line *line, const struct choices *choices)
{
    bool overwrites = command_would_overwrite(choices->output, choices->config);
    for (size_t i = 0; i < line->operand_count; i++)
        overwrites |= command_would_overwrite(choices->output, line->operands[i]);
    if (!choices->config)
        return "give a config with -c; it has the paths and their objectives";
    if (line->operand_count && (choices->dsn || choices->data_dir || choices->appliance || choices->all))
        return "captures take none of --dsn, --data-dir, --appliance and --all";
    if (choices->day && (choices->from || choices->to))
        return "give --day, or --from and --to, but not both";
    if (choices->all && choices->appliance)
        return "give --all or --appliance, not both";
    if (!choices->output && !choices->json && isatty(STDOUT_FILENO))
        return "name the page with -o, such as -o report.html";
    return overwrites ? "-o names one of the inputs" : NULL;
}

int command_report(int argc, char **argv)
{
    struct choices choices = {0};
    struct command_line line = {
        .usage = "report -c CONFIG [CAPTURE]... [OPTION]...",
        .description =
            "Writes one HTML page on a day or a period: each path against its objectives, the worst values and\n"
            "moments, feed health, alerts, clocks and blind time. It reads the captures, or else the database.\n"
            "By default the period is all of the captures, or today. Exits with 1 unless every objective is met.",
        .options =
            (const struct command_option[]){
                {"config", 'c', "CONFIG", "the paths, their objectives and the database", &choices.config},
                {"output", 'o', "FILE", "write it here, and not to standard output", &choices.output},
                {"day", 0, "DAY", "today, yesterday, or a date such as 2026-05-28", &choices.day},
                {"from", 0, "TIME", "such as 09:30, 2026-05-28 or '2026-05-28 09:30'", &choices.from},
                {"to", 0, "TIME", "likewise; a date includes its whole day", &choices.to},
                {"timezone", 0, "ZONE", "such as America/New_York; by default the local one", &choices.zone},
                {"clock-limit", 0, "DURATION", "what clocks are held to; 100us by default", &choices.clock_limit},
                {"rows", 0, "COUNT", "the most in each list of the worst; 10 by default", &choices.rows},
                {"dsn", 0, "DSN", "the PostgreSQL database to use", &choices.dsn},
                {"data-dir", 0, "DIR", "use the private database in this directory", &choices.data_dir},
                {"appliance", 0, "NAME", "by default the config's own, or all of a hub's", &choices.appliance},
                {"all", 0, NULL, "every appliance in the database together", .flag = &choices.all},
                {"json", 0, NULL, "write the figures as JSON", .flag = &choices.json},
                {0},
            },
    };
    command_line_read(&line, argc, argv);
    const char *misuse = find_misuse(&line, &choices);
    if (misuse)
        return command_misused(&line, "%s", misuse);
    struct error err;
    struct config *config = config_load(choices.config, &err);
    if (!config)
        return command_failed(&err);
    const int status = run_report(&line, &choices, config);
    config_free(config);
    return status;
}
