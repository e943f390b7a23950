#include <inttypes.h>

#include "analyze/alerts/alerts.h"
#include "analyze/orders/orders.h"
#include "analyze/tail/tail.h"
#include "app/commands/command.h"
#include "app/reports/journey_lines.h"
#include "app/reports/report_text.h"
#include "app/reports/summary_text.h"
#include "app/runtime/replay.h"
#include "base/json.h"
#include "base/units.h"

struct analysis {
    struct config *config;
    struct tail_analysis *tail;
    struct alerts *alerts;
    struct orders *orders;
    struct live_state *state;
    struct journey_lines journeys;
    struct replay *replay;
};

static void print_json(const struct analysis *analysis, const struct health *totals)
{
    cJSON *root = health_to_json(totals), *paths = cJSON_GetObjectItem(root, "paths");
    for (size_t i = 0; i < analysis->config->paths.count; i++)
        cJSON_AddItemToObject(cJSON_GetArrayItem(paths, (int)i), "tail", tail_analysis_json(analysis->tail, i));
    for (size_t i = 0; i < analysis->config->streams.count; i++) {
        const struct order_counters *orders = orders_counters(analysis->orders, i);
        if (orders)
            json_add_counters(
                json_add_object(cJSON_GetArrayItem(cJSON_GetObjectItem(root, "streams"), (int)i), "orders"),
                order_counter_set(), orders);
    }
    cJSON_AddItemToObject(root, "alerts", alerts_to_json(analysis->alerts, ALERT_HISTORY, ALL_VALUES));
    print_report_json(root);
    cJSON_Delete(root);
}

static void print_orders(const struct analysis *analysis)
{
    for (size_t i = 0; i < analysis->config->streams.count; i++) {
        const struct order_counters *orders = orders_counters(analysis->orders, i);
        if (!orders)
            continue;
        printf("\norders on %s:", analysis->config->streams.items[i].name);
        for (enum order_outcome outcome = 0; outcome < OUTCOMES; outcome++)
            printf("%s %" PRIu64 " %s", outcome ? "," : "", counter_value(orders, outcome),
                   order_outcome_name(outcome));
        if (orders->incomplete)
            printf("; of %" PRIu64 " we may not have seen every message", orders->incomplete);
        putchar('\n');
    }
}

static void print_tables(const struct analysis *analysis, const struct health *totals)
{
    struct buffer text = {0};
    print_streams(totals);
    print_orders(analysis);
    for (size_t i = 0; i < analysis->config->paths.count; i++) {
        print_path(totals, i);
        cJSON *report = tail_analysis_json(analysis->tail, i);
        text.length = 0;
        tail_describe(report, &text);
        fputs(buffer_text(&text), stdout);
        cJSON_Delete(report);
    }
    print_clocks(totals);
    text.length = 0;
    alerts_report(analysis->alerts, &text);
    printf("%s%s", text.length ? "\n" : "", buffer_text(&text));
    buffer_free(&text);
}

/* The providers run only if a rule needs them. */
static int open_state(struct analysis *analysis, struct error *err)
{
    const struct config *config = analysis->config;
    struct live_state_options options = {
        &config->state, &config->streams, config->lateness_ns, getenv("TMPDIR") ?: "/tmp", 1, true};
    for (size_t i = 0; i < config->alerts.count && !analysis->state; i++)
        if (config->alerts.items[i].metric == METRIC_ATTRIBUTE && !(analysis->state = live_state_open(&options, err)))
            return -1;
    alerts_watch_state(analysis->alerts, live_state_histories(analysis->state));
    return 0;
}

static void take_orders(void *orders, const struct order_round *round)
{
    orders_take(orders, round);
}

static int run_analysis(struct analysis *analysis, struct replay_options options, const char *journeys_path,
                        struct error *err)
{
    const struct config *config = analysis->config;
    analysis->tail = tail_analysis_create(&config->paths);
    analysis->alerts = alerts_create(&config->alerts, NULL, (struct alert_listener){0});
    analysis->orders = orders_create(&config->streams, ORDER_LIMITS, (struct order_listener){0});
    struct results_sink sinks[4] = {tail_analysis_sink(analysis->tail), {analysis->orders, .orders = take_orders}};
    if (open_state(analysis, err))
        return -1;
    options.state = analysis->state;
    options.sinks = sinks;
    options.sink_count = 2;
    options.final_health_only = !config->alerts.count;
    if (config->alerts.count)
        sinks[options.sink_count++] = alerts_sink(analysis->alerts);
    if (journeys_path)
        sinks[options.sink_count++] = journey_lines_sink(&analysis->journeys);
    if (command_would_overwrite(journeys_path, config->root->file))
        return error_set(err, "%s: --journeys would overwrite the config", journeys_path);
    for (size_t i = 0; i < options.path_count; i++)
        if (command_would_overwrite(journeys_path, options.paths[i]))
            return error_set(err, "%s: --journeys would overwrite this capture", journeys_path);
    if (!(analysis->replay = replay_open(config, &options, err)) ||
        (journeys_path && journey_lines_open(&analysis->journeys, journeys_path, err)) ||
        replay_run(analysis->replay, err))
        return -1;
    for (size_t i = 0; analysis->state && i <= MAX_PROVIDERS; i++)
        if (live_state_failure(analysis->state, i))
            return error_set(err, "the rules on attributes cannot be judged: %s",
                             live_state_failure(analysis->state, i));
    alerts_finish(analysis->alerts);
    return 0;
}

int command_analyze(int argc, char **argv)
{
    const char *config_path = NULL, *journeys_path = NULL, *cores_text = NULL;
    bool json = false;
    struct command_line line = {
        "analyze CAPTURE... -c CONFIG [OPTION]...",
        "Correlates pcap or pcapng files ('-' is standard input) and prints each stream's health and each path's "
        "hops.\n"
        "Needs no database. Exits with 1 if one of the config's alert rules fired.",
        (const struct command_option[]){
            {"config", 'c', "CONFIG", "the streams and paths; 'hopstitch discover' writes one", &config_path},
            {"json", 0, NULL, "print JSON in place of tables", NULL, &json},
            {"journeys", 0, "OUT.jsonl", "also write every journey, as a line of JSON", &journeys_path},
            {"cores", 0, "N", "use at most this many; the results are the same", &cores_text},
            {NULL}}};
    command_line_read(&line, argc, argv);
    int64_t cores = 0;
    if (!config_path || !line.operand_count)
        return command_misused(&line, config_path ? "name a capture" : "name a config with -c");
    if (cores_text && (!parse_integer(cores_text, &cores) || cores < 1))
        return command_misused(&line, "--cores must be 1 or more, got '%s'", cores_text);

    struct error err, closing;
    struct analysis analysis = {config_load(config_path, &err)};
    if (!analysis.config)
        return command_failed(&err);
    struct replay_options options = {(const char *const *)line.operands, line.operand_count, .cores = cores};
    int status = run_analysis(&analysis, options, journeys_path, &err) ? command_failed(&err) : EXIT_FINE;
    if (status == EXIT_FINE) {
        (json ? print_json : print_tables)(&analysis, replay_totals(analysis.replay));
        status = alerts_any_fired(analysis.alerts) ? EXIT_GATE_FAILED : EXIT_FINE;
    }
    if (journey_lines_close(&analysis.journeys, &closing))
        status = command_failed(&closing);
    alerts_free(analysis.alerts);
    orders_free(analysis.orders);
    live_state_close(analysis.state);
    tail_analysis_free(analysis.tail);
    replay_free(analysis.replay);
    config_free(analysis.config);
    return status;
}
