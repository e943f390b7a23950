#include "app/runtime/services.h"

#include "app/runtime/restart.h"
#include "app/runtime/serving.h"
#include "correlate/decoder.h"

/* After this long, a stream or step that has seen nothing is worth a warning. */
#define SETTLING_NS (60 * NS_PER_S)
/* How long a reload waits for running requests. The last is well within systemd's watchdog. */
#define FIRST_PATIENCE_NS (250 * NS_PER_MS)
#define LAST_PATIENCE_NS (16 * NS_PER_S)

static void pin_alert(const struct services *services, const struct alert *alert)
{
    evidence_pin(services->evidence, alert->since_ns, alert->fired_ns);
    /* The very worst last, since newer pins push out older ones. */
    for (size_t i = alert->worst.count; i--;) {
        const struct worst_journey *journey = &alert->worst.items[i];
        /* A pin that is too long loses its beginning, so a long journey gets one for each end. */
        const int64_t middle_ns = min_ns(journey->start_ns + NS_PER_S, journey->end_ns);
        evidence_pin(services->evidence, journey->start_ns, middle_ns);
        if (middle_ns < journey->end_ns)
            evidence_pin(services->evidence, max_ns(middle_ns, journey->end_ns - NS_PER_S), journey->end_ns);
    }
}

/* A storm's worst come first. Pins for all of it would only push out those, and every older one. */
static bool deserves_pins(struct services *services, const struct alert *alert)
{
    enum { MOST_PINNED_VALUES = 32 };
    return alert->kind == ALERT_RULE && (!alert->dimension[0] || services->pinned_values++ < MOST_PINNED_VALUES);
}

static void end_alert_changes(void *context)
{
    struct services *services = context;
    services->pinned_values = 0;
    if (services->notifier)
        notifier_flush(services->notifier);
}

static void tell_of_alert(void *context, enum alert_change change, const struct alert *alert)
{
    struct services *services = context;
    services->store_listener.changed(services->store_listener.context, change, alert);
    if (services->notifier)
        notifier_send(services->notifier, alert);
    if (change == CHANGE_FIRED && deserves_pins(services, alert))
        pin_alert(services, alert);
}

static void note_time(void *context, const struct health *health, int64_t settled_ns __attribute__((unused)))
{
    struct services *services = context;
    services->time_ns = health->time_ns;
    outages_report(&services->outages, health, services->store, services->alerts);
    if (services->started_ns)
        warnings_print(&services->warnings, health, clock_steady_ns() - services->started_ns > SETTLING_NS);
}

static int open_evidence(struct services *services, bool replay, size_t recorder_count, struct error *err)
{
    const struct config *config = services->config;
    if (!config->evidence.enabled)
        return 0;
    struct evidence_options options = {.settings = &config->evidence,
                                       .data_directory = config->store.data_dir,
                                       .streams = &config->streams,
                                       .lateness_ns = config->lateness_ns,
                                       .recorder_count = recorder_count,
                                       .wait_for_disk = replay};
    return (services->evidence = evidence_open(&options, err)) ? 0 : -1;
}

static int open_state(struct services *services, bool replay, size_t intake_count, struct error *err)
{
    const struct config *config = services->config;
    const struct state_settings *settings = &config->state;
    if (!settings->providers)
        return 0;
    struct live_state_options options = {
        settings, &config->streams, config->lateness_ns, config->store.data_dir, intake_count, replay};
    if (!(services->state = live_state_open(&options, err)))
        return -1;
    alerts_watch_state(services->alerts, live_state_histories(services->state));
    if (!settings->zmq)
        return 0;
    char *secret_key = settings->curve_secret_key ? node_file_path(settings->curve_secret_key) : NULL;
    char *clients = settings->curve_clients ? node_file_path(settings->curve_clients) : NULL;
    services->zeromq = zeromq_start(&(struct zeromq_settings){settings->zmq, secret_key, clients},
                                    live_state_histories(services->state), err);
    free(secret_key);
    free(clients);
    return services->zeromq ? 0 : -1;
}

static void report_state_failures(struct services *services, int64_t time_ns)
{
    for (size_t i = 0; services->state && i <= MAX_PROVIDERS; i++) {
        const char *failure = live_state_failure(services->state, i);
        char name[NAME_BYTES];
        snprintf(name, sizeof name, "state_provider_%zu_stopped", i + 1);
        if (failure)
            alerts_raise(services->alerts, i < MAX_PROVIDERS ? name : "state_history_failing", failure, time_ns);
    }
}

static size_t list_sinks(struct services *services, struct forwarder *forwarder, struct results_sink *sinks)
{
    struct results_sink *sink = sinks;
    if (forwarder)
        *sink++ = forwarder_sink(forwarder);
    *sink++ = store_sink(services->store);
    *sink++ = alerts_sink(services->alerts);
    *sink++ = web_sink(services->web);
    *sink++ = value_metrics_sink(services->value_metrics);
    *sink++ = (struct results_sink){.context = services, .health = note_time};
    if (services->evidence)
        *sink++ = evidence_sink(services->evidence);
    return sink - sinks;
}

int services_open(struct services *services, const struct config *config, bool replay, size_t recorder_count,
                  struct error *err)
{
    services->config = config;
    services->time_ns = TIME_NONE;
    services->started_ns = replay ? 0 : clock_steady_ns();
    const char *data_dir = config->store.data_dir;
    struct store_options store = {.settings = &config->store,
                                  .name = config->name,
                                  .mode = replay ? STORE_REPLAY : STORE_LIVE,
                                  .streams = &config->streams,
                                  .paths = &config->paths,
                                  .is_unnamed = !node_get(config->root, "name")};
    if (!(services->web = web_create(&config->web, data_dir, err)) || !(services->store = store_open(&store, err)))
        return -1;
    if (store_is_new_clone(services->store))
        restart_disown(services);
    if (!(services->silences = silences_open(data_dir, err)) || open_evidence(services, replay, recorder_count, err) ||
        !(services->notifier = notifier_start(&config->notify, store_name(services->store), web_url(services->web),
                                              replay ? NULL : data_dir, err)))
        return -1;
    services->store_listener = store_alert_listener(services->store);
    services->alerts = alerts_create(
        &config->alerts, services->silences,
        (struct alert_listener){services, tell_of_alert, services->store_listener.id_seed, end_alert_changes});
    if (!replay)
        alerts_go_live(services->alerts);
    if (open_state(services, replay, recorder_count, err))
        return -1;
    services->value_metrics = value_metrics_create(&config->metrics);
    struct web_content content = {.name = config->name,
                                  .replay = replay,
                                  .data_dir = data_dir,
                                  .streams = &config->streams,
                                  .paths = &config->paths,
                                  .store = services->store,
                                  .alerts = services->alerts,
                                  .silences = services->silences,
                                  .notifier = services->notifier,
                                  .value_metrics = services->value_metrics,
                                  .evidence = services->evidence,
                                  .histories = live_state_histories(services->state)};
    if (web_start(services->web, &content, err))
        return -1;
    if (!replay && config->forward.count &&
        !(services->forwarder = forwarder_open(&config->forward, store_name(services->store), err)))
        return -1;
    services->sink_count = list_sinks(services, services->forwarder, services->sinks);
    return 0;
}

void services_check(struct services *services)
{
    int64_t time_ns = services->time_ns;
    time_ns = time_ns == TIME_NONE ? clock_utc_ns() : time_ns;
    store_report_conditions(services->store, services->alerts, time_ns);
    report_state_failures(services, time_ns);
}

int services_prepare(struct services *services, const struct config *next, struct prepared_services *prepared,
                     struct error *err)
{
    if (!(prepared->notifier = notifier_prepare(services->notifier, &next->notify, err)) ||
        (next->forward.count &&
         !(prepared->forwarder = forwarder_open(&next->forward, store_name(services->store), err))) ||
        (services->state &&
         !(prepared->state_decoder = live_state_prepare(services->state, &next->streams, next->lateness_ns, err))))
        return -1;
    prepared->sink_count = list_sinks(services, prepared->forwarder, prepared->sinks);
    return 0;
}

int services_hold(struct services *services, struct error *err)
{
    if (services->evidence)
        evidence_hold_pins(services->evidence);
    /* Between tries, the requests that a slow one has held up are answered. */
    for (int64_t patience_ns = FIRST_PATIENCE_NS; patience_ns <= LAST_PATIENCE_NS; patience_ns *= 2) {
        serving_show_life();
        if (web_hold_requests(services->web, patience_ns))
            return 0;
    }
    if (services->evidence)
        evidence_release_pins(services->evidence);
    return error_set(err, "a request to the dashboard has been running for half a minute; try again once it has ended");
}

/* Those that know of an alert already are not told again. */
static void tell_new_targets(struct services *services)
{
    size_t count;
    struct alert *firing = alerts_list(services->alerts, 0, &count);
    while (count--)
        notifier_send(services->notifier, &firing[count]);
    notifier_flush(services->notifier);
    free(firing);
}

void services_follow(struct services *services, struct prepared_services *prepared, const struct config *next,
                     const struct config_change *change)
{
    store_follow(services->store, change);
    alerts_reload(services->alerts, &next->alerts, change->health);
    notifier_take_targets(services->notifier, prepared->notifier, services->time_ns);
    tell_new_targets(services);
    warnings_follow(&services->warnings, change);
    services->started_ns = clock_steady_ns();
    forwarder_close(services->forwarder);
    services->forwarder = prepared->forwarder;
    prepared->forwarder = NULL;
    if (services->state)
        live_state_follow(services->state, prepared->state_decoder, change->streams, change->lateness_ns);
    prepared->state_decoder = NULL;
    if (services->evidence) {
        evidence_follow(services->evidence, change);
        evidence_release_pins(services->evidence);
    }
    value_metrics_follow(services->value_metrics, &next->metrics);
    web_follow(services->web, change);
    web_let_requests_in(services->web);
}

void prepared_services_free(struct prepared_services *prepared)
{
    notifier_stop(prepared->notifier);
    forwarder_close(prepared->forwarder);
    decoder_free(prepared->state_decoder);
}

int services_close(struct services *services, struct error *err)
{
    forwarder_close(services->forwarder);
    if (services->web)
        web_stop(services->web);
    if (services->alerts)
        alerts_stop(services->alerts);
    zeromq_stop(services->zeromq);
    live_state_close(services->state);
    notifier_stop(services->notifier);
    evidence_close(services->evidence);
    int status = store_close(services->store, err);
    if (services->alerts)
        alerts_free(services->alerts);
    value_metrics_free(services->value_metrics);
    if (services->silences)
        silences_free(services->silences);
    return status;
}
