#include "app/import/import_once.h"

#include <inttypes.h>
#include <sched.h>

#include "base/json.h"
#include "base/stopping.h"
#include "base/text.h"

struct import {
    struct store *store;
    struct alerts *alerts;
    struct importer *importer;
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

static void pass_orders(void *context, const struct order_round *round)
{
    struct import *import = context;
    import->to_store.orders(import->to_store.context, round);
}

static void pass_health(void *context, const struct health *health, int64_t settled_ns)
{
    struct import *import = context;
    import->to_store.health(import->to_store.context, health, settled_ns);
    import->to_alerts.health(import->to_alerts.context, health, settled_ns);
    if (store_has_failed(import->store) || stop_is_pending())
        import->stop = true;
}

static void report_as_text(const struct import_request *request, const struct store_counters *counters, uint64_t passed)
{
    struct buffer line = {0};
    if (request->names_its_file) {
        text_append_printable(&line, request->paths[0], strlen(request->paths[0]));
        buffer_printf(&line, ": ");
    }
    buffer_printf(&line, "stored %" PRIu64 " journeys with %" PRIu64 " hops", counters->stored, counters->hops_stored);
    if (counters->already_stored)
        buffer_printf(&line, "; %" PRIu64 " journeys were in the database already", counters->already_stored);
    if (passed && !request->names_its_file)
        buffer_printf(&line, "; %" PRIu64 " packets had been imported before", passed);
    puts(buffer_text(&line));
    buffer_free(&line);
}

static void report_as_json(const struct import_request *request, const struct store_counters *counters, uint64_t passed)
{
    cJSON *json = cJSON_CreateObject();
    if (request->names_its_file)
        json_add_text(json, "file", request->paths[0]);
    json_add_count(json, "journeys", counters->stored);
    json_add_count(json, "hops", counters->hops_stored);
    json_add_count(json, "already_stored", counters->already_stored);
    json_add_count(json, "known_packets", passed);
    char *text = cJSON_PrintUnformatted(json);
    text_write_json(stdout, text, strlen(text));
    putchar('\n');
    free(text);
    cJSON_Delete(json);
}

static int store_all(struct import *import, const struct import_request *request, struct error *err)
{
    import->to_store = store_sink(import->store);
    import->to_alerts = alerts_sink(import->alerts);
    if (importer_run(import->importer, import->store, import->alerts, err))
        return -1;
    alerts_stop(import->alerts);
    if (store_flush(import->store, err))
        return -1;
    if (request->is_quiet)
        return 0;
    struct store_status status;
    store_read_status(import->store, &status);
    (request->as_json ? report_as_json : report_as_text)(request, &status.counters,
                                                         importer_passed_packets(import->importer));
    fflush(stdout);
    return 0;
}

/* Of two cores, the database needs one. */
static size_t cores_for_correlating(void)
{
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 && CPU_COUNT(&allowed) > 2 ? 0 : 1;
}

int import_once(struct import_request *request, struct error *err)
{
    const struct config *config = request->config;
    struct import import = {0};
    struct results_sink sink = {&import,       pass_journeys, pass_interval,
                                pass_incident, pass_health,   .orders = pass_orders};
    struct replay_options replay = {.paths = request->paths,
                                    .path_count = request->path_count,
                                    .sinks = &sink,
                                    .sink_count = 1,
                                    .cores = cores_for_correlating(),
                                    .stop = &import.stop,
                                    .warnings = request->warnings};
    struct store_options store = {&config->store, config->name, STORE_IMPORT, &config->streams, &config->paths};
    int failed = !(import.importer = importer_open(config, &replay, &request->choices, err)) ||
                 !(import.store = store_open(&store, err));
    if (!failed) {
        import.alerts = alerts_create(&config->alerts, NULL, store_alert_listener(import.store));
        failed = store_all(&import, request, err);
        alerts_free(import.alerts);
        request->refused_path =
            store_has_refused(import.store) ? request->paths[0] : importer_refused_path(import.importer);
    }
    if (failed && import.store)
        store_give_up(import.store);
    struct error ignored;
    failed |= store_close(import.store, failed ? &ignored : err);
    importer_free(import.importer);
    return failed ? -1 : 0;
}
