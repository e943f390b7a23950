#include <malloc.h>
#include <stdatomic.h>
#include <sys/prctl.h>

#include "app/commands/command.h"
#include "app/import/importer.h"
#include "app/runtime/cores.h"
#include "app/runtime/live_capture.h"
#include "app/runtime/reload.h"
#include "app/runtime/restart.h"
#include "app/runtime/services.h"
#include "app/runtime/serving.h"
#include "base/log.h"

struct appliance {
    const char *config_path;
    struct config *config;
    struct services services;
    struct live_capture *capture;
    struct importer *importer;
    struct import_choices choices;
    struct reloader reloader;
    bool notifies;
    atomic_bool stopping, failed;
    struct error failure; /* of the replay */
};

/* Until SIGINT or SIGTERM. */
static void serve(struct appliance *appliance)
{
    struct reloader *reloader = &appliance->reloader;
    *reloader = (struct reloader){appliance->config_path, appliance->config, &appliance->services, appliance->capture,
                                  appliance->notifies};
    reloader_listen(reloader);
    serving_begin(web_url(appliance->services.web));
    for (enum serving_turn turn; !appliance->failed && (turn = serving_wait(200 * NS_PER_MS)) != SERVING_STOP;) {
        if (turn == SERVING_RELOAD)
            reloader_reload(reloader);
        reloader_answer_command(reloader);
        services_check(&appliance->services);
        if (!appliance->capture || live_capture_is_turning(appliance->capture))
            serving_show_life();
    }
    serving_end();
    reloader_stop_listening(reloader);
    appliance->stopping = true;
}

static int run_live(struct appliance *appliance, struct error *err)
{
    const struct config *config = appliance->config;
    struct services *services = &appliance->services;
    if (!config->sources.count)
        return node_error(config->root, err, "'run' needs the key 'sources', or --replay with a capture");
    live_capture_warn_of_unused_cores(config);
    if (cores_step_aside(config, err) || services_open(services, config, false, live_capture_agent_count(config), err))
        return -1;
    struct snapshot snapshot = {0};
    restart_read(services, &snapshot);
    if (!(appliance->capture = live_capture_start(config, services->sinks, services->sink_count, services->evidence,
                                                  services->state, &snapshot, err))) {
        snapshot_free(&snapshot);
        return -1;
    }
    restart_finish(services, &snapshot, live_capture_engine(appliance->capture));
    serve(appliance);
    live_capture_stop(appliance->capture);
    restart_save(services, live_capture_engine(appliance->capture));
    return 0;
}

static void record_packets(void *recorder, const struct packet *packets, size_t count, int64_t progress_ns)
{
    if (count)
        recorder_add(recorder, packets, count, progress_ns);
    else
        recorder_finish(recorder);
}

static void *replay_to_end(void *context)
{
    struct appliance *appliance = context;
    struct services *services = &appliance->services;
    int status = importer_run(appliance->importer, services->store, services->alerts, &appliance->failure);
    appliance->failed = status || store_flush(services->store, &appliance->failure);
    web_replay_ended(services->web);
    if (!appliance->failed && !appliance->stopping)
        log_note("the replay is complete; the dashboard stays up until Ctrl-C");
    return NULL;
}

static int run_replay(struct appliance *appliance, const struct command_line *line, struct error *err)
{
    struct services *services = &appliance->services;
    if (services_open(services, appliance->config, true, 1, err))
        return -1;
    struct replay_options options = {.paths = (const char *const *)line->operands,
                                     .path_count = line->operand_count,
                                     .sinks = services->sinks,
                                     .sink_count = services->sink_count,
                                     .packets_decoded = services->evidence ? record_packets : NULL,
                                     .context = services->evidence ? evidence_recorder(services->evidence, 0) : NULL,
                                     .state = services->state,
                                     .stop = &appliance->stopping};
    pthread_t thread;
    if (!(appliance->importer = importer_open(appliance->config, &options, &appliance->choices, err)) ||
        thread_start(&thread, "replay", -1, replay_to_end, appliance, err))
        return -1;
    serve(appliance);
    pthread_join(thread, NULL);
    *err = appliance->failure;
    return appliance->failed ? -1 : 0;
}

/*
 * Left alone, glibc raises both thresholds to the largest block that has been freed. Each arena would then keep what a
 * burst's buffers or a search's tables needed, long after they were freed. The first is below the size of a histogram,
 * of which a reload frees hundreds.
 */
static void give_back_large_blocks(void)
{
    mallopt(M_MMAP_THRESHOLD, 64 << 10);
    mallopt(M_TRIM_THRESHOLD, 256 << 10);
}

int command_run(int argc, char **argv)
{
    static struct appliance appliance;
    const char *listen = NULL, *dsn = NULL, *data_dir = NULL;
    bool replay = false, notify = false, no_notify = false;
    struct command_line line = {
        "run -c CONFIG [--replay CAPTURE...] [OPTION]...",
        "Captures from the config's sources, correlates, stores in PostgreSQL, alerts, and serves the dashboard.\n"
        "SIGHUP or 'hopstitch reload' takes up a changed config. SIGINT or SIGTERM stores all that was received,\n"
        "and exits.",
        (const struct command_option[]){
            {"config", 'c', "CONFIG", "the sources, streams, paths and alerts", &appliance.config_path},
            {"replay", 0, NULL, "read the captures that follow, in place of the sources", NULL, &replay},
            {"replace", 0, NULL, "in a replay, take out the earlier imports of the same period", NULL,
             &appliance.choices.replaces},
            {"fill", 0, NULL, "in a replay, store only the seconds that have nothing yet", NULL,
             &appliance.choices.fills},
            {"notify", 0, NULL, "tell the config's notify targets of alerts, even in a replay", NULL, &notify},
            {"no-notify", 0, NULL, "tell them of none, even when live", NULL, &no_notify},
            {"listen", 0, "ADDR:PORT", "where to serve; 127.0.0.1:8642 by default", &listen},
            {"dsn", 0, "DSN", "a PostgreSQL to use, in place of a private one", &dsn},
            {"data-dir", 0, "DIR", "for the private PostgreSQL, the spool and the rolling capture", &data_dir},
            {NULL}}};
    command_line_read(&line, argc, argv);
    if (!appliance.config_path)
        return command_misused(&line, "name a config with -c");
    if (replay != (line.operand_count > 0))
        return command_misused(&line, replay ? "--replay needs a capture" : "captures need --replay before them");
    if (!replay && (appliance.choices.replaces || appliance.choices.fills))
        return command_misused(&line, "--replace and --fill need --replay");
    if (notify && no_notify)
        return command_misused(&line, "give --notify or --no-notify, not both");

    give_back_large_blocks();
    serving_hold_signals(true);
    prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0); /* ours stay, but PostgreSQL inherits none */
    struct error err;
    struct config *config = appliance.config = config_load(appliance.config_path, &err);
    appliance.notifies = replay ? notify : !no_notify;
    if (config && !appliance.notifies)
        notify_settings_free(&config->notify);
    bool failed = !config || config_check_streams(config, &err) ||
                  (listen && web_settings_listen(&config->web, listen, &err)) ||
                  store_settings_override(&config->store, dsn, data_dir, &err);
    if (!failed) {
        config_fit_disk(config);
        failed = replay ? run_replay(&appliance, &line, &err) : run_live(&appliance, &err);
    }
    int status = failed ? command_failed(&err) : EXIT_FINE;
    if (services_close(&appliance.services, &err))
        status = command_failed(&err);
    live_capture_free(appliance.capture);
    importer_free(appliance.importer);
    reloader_free(&appliance.reloader);
    config_free(config);
    return status;
}
