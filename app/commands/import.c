#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

#include "app/commands/command.h"
#include "app/runtime/replay.h"
#include "base/json.h"
#include "store/store.h"

struct import {
    struct store *store;
    struct alerts *alerts;
    struct replay *replay;
    struct results_sink to_store, to_alerts;
    _Atomic bool stop;
};

/* The files are opened before the store, so that bad input makes no database. These four pass results on to it. */
static void pass_journeys(void *context, const struct journey_batch *batch)
{
    struct import *import = context;
    import->to_store.journeys(import->to_store.context, batch);
    import->to_alerts.journeys(import->to_alerts.context, batch);
}

static void pass_interval(void *context, const struct interval *interval)
{
    struct import *import = context;
    import->to_store.interval(import->to_store.context, interval);
    import->to_alerts.interval(import->to_alerts.context, interval);
}

static void pass_incident(void *context, const struct incident *incident)
{
    struct import *import = context;
    import->to_store.incident(import->to_store.context, incident);
    import->to_alerts.incident(import->to_alerts.context, incident);
}

static void pass_health(void *context, const struct health *health, int64_t settled_ns)
{
    struct import *import = context;
    import->to_store.health(import->to_store.context, health, settled_ns);
    import->to_alerts.health(import->to_alerts.context, health, settled_ns);
    /* Once anything is lost the import has failed, so there is no point in reading on. */
    struct store_status status;
    store_read_status(import->store, &status);
    import->stop = status.counters.batches_dropped > 0;
}

static void report(const struct store_counters *counters, bool as_json)
{
    if (!as_json) {
        printf("stored %" PRIu64 " journeys with %" PRIu64 " hops", counters->stored, counters->hops_stored);
        if (counters->already_stored)
            printf("; %" PRIu64 " journeys were in the database already", counters->already_stored);
        putchar('\n');
        return;
    }
    cJSON *json = cJSON_CreateObject();
    json_add_count(json, "journeys", counters->stored);
    json_add_count(json, "hops", counters->hops_stored);
    json_add_count(json, "already_stored", counters->already_stored);
    char *text = cJSON_PrintUnformatted(json);
    puts(text);
    free(text);
    cJSON_Delete(json);
}

static int store_replay(struct import *import, bool as_json, struct error *err)
{
    import->to_store = store_sink(import->store);
    import->to_alerts = alerts_sink(import->alerts);
    if (replay_run(import->replay, err))
        return -1;
    alerts_finish(import->alerts);
    alerts_stop(import->alerts);
    if (store_flush(import->store, err))
        return error_prefix(err, "run the same import again to store the rest");
    struct store_status status;
    store_read_status(import->store, &status);
    report(&status.counters, as_json);
    return 0;
}

/* Of two cores, the database needs one. */
static size_t cores_for_correlating(void)
{
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 && CPU_COUNT(&allowed) > 2 ? 0 : 1;
}

static int import_captures(const struct config *config, const struct command_line *line, bool as_json,
                           struct error *err)
{
    struct import import = {0};
    struct results_sink sink = {&import, pass_journeys, pass_interval, pass_incident, pass_health};
    struct replay_options replay = {.paths = (const char *const *)line->operands,
                                    .path_count = line->operand_count,
                                    .sinks = &sink,
                                    .sink_count = 1,
                                    .cores = cores_for_correlating(),
                                    .stop = &import.stop};
    struct store_options store = {&config->store, config->name, STORE_IMPORT, &config->streams, &config->paths};
    int failed = !(import.replay = replay_open(config, &replay, err)) || !(import.store = store_open(&store, err));
    if (!failed) {
        import.alerts = alerts_create(&config->alerts, NULL, store_alert_listener(import.store));
        failed = store_replay(&import, as_json, err);
        alerts_free(import.alerts);
    }
    struct error ignored;
    failed |= store_close(import.store, failed ? &ignored : err);
    replay_free(import.replay);
    return failed;
}

int command_import(int argc, char **argv)
{
    const char *config_path = NULL, *dsn = NULL, *data_dir = NULL;
    bool json = false;
    struct command_line line = {
        .usage = "import CAPTURE... -c CONFIG [--dsn DSN | --data-dir DIR]",
        .description =
            "Correlates captures and stores the journeys, histograms, feed health and alerts in PostgreSQL.\n"
            "What is there already is not stored again, so captures may overlap, and an import may be run again.",
        .options =
            (const struct command_option[]){
                {"config", 'c', "CONFIG", "the streams and paths", .value = &config_path},
                {"dsn", 0, "DSN", "the PostgreSQL database to use", .value = &dsn},
                {"data-dir", 0, "DIR", "use a private database in this directory", .value = &data_dir},
                {"json", 0, NULL, "print what was stored as JSON", .flag = &json},
                {0},
            },
    };
    command_line_read(&line, argc, argv);
    if (!line.operand_count)
        return command_misused(&line, "name at least one capture");
    if (!config_path)
        return command_misused(&line, "give a config with -c; 'hopstitch discover' writes one");
    struct error err;
    struct config *config = config_load(config_path, &err);
    if (!config)
        return command_failed(&err);
    int failed =
        store_settings_override(&config->store, dsn, data_dir, &err) || import_captures(config, &line, json, &err);
    config_free(config);
    return failed ? command_failed(&err) : EXIT_FINE;
}
