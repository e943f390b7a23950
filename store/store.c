#include "store/store.h"

#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/log.h"
#include "base/memory.h"
#include "store/ingest/intake.h"
#include "store/ingest/writer.h"
#include "store/query/pool.h"
#include "store/reimport/catalog.h"
#include "store/server/data_dir.h"
#include "store/server/hub.h"
#include "store/server/upkeep.h"
#include "store/wakeup.h"

/* A finished journey is sealed within one tick, and by the next it is committed or on its way to disk. */
#define TICK_NS (250 * NS_PER_MS)
#define OPENING_NS (10 * NS_PER_S)
#define FLUSH_PATIENCE_NS (20 * NS_PER_S)

struct store {
    struct store_options options;
    struct run run;
    struct home home;
    struct identity *identity;
    struct server *server;
    struct catalog catalog;
    struct spool *spool;
    struct intake *intake;
    struct writer *writer;
    struct upkeep *upkeep;
    struct pool *pool;
    pthread_t ticker;
    bool ticking;
    struct wakeup wakeup;
    bool stopping, has_given_up;
};

static void *tick(void *context)
{
    struct store *store = context;
    bool was_failing = false;
    wakeup_lock(&store->wakeup);
    for (int64_t next_ns = clock_steady_ns() + TICK_NS; !store->stopping;) {
        if (wakeup_wait_until(&store->wakeup, next_ns))
            continue;
        wakeup_unlock(&store->wakeup);
        int64_t now_ns = clock_steady_ns();
        next_ns = now_ns + TICK_NS;
        intake_seal(store->intake, store->run.from_capture ? SEAL_FINISHED : SEAL_ALL);
        struct error err;
        /* The server needs the reserve's worth to start and to take the spool. */
        const struct disk *disk = server_disk(store->server);
        if (disk)
            spool_set_room(store->spool, disk_free_bytes(disk) - disk_reserve_bytes(disk));
        bool failing = !store->run.from_capture && spool_save(store->spool, now_ns - TICK_NS / 2, &err);
        if (failing && !was_failing)
            log_warning("%s", err.text);
        was_failing = failing;
        wakeup_lock(&store->wakeup);
    }
    wakeup_unlock(&store->wakeup);
    return NULL;
}

static int open_spool(struct store *store, struct error *err)
{
    const struct store_settings *settings = store->options.settings;
    int folder = -1;
    if (store->options.mode != STORE_IMPORT) {
        int data_dir = data_dir_open(settings->data_dir, err);
        if (data_dir < 0)
            return -1;
        int failed = data_dir_lock(data_dir, settings->data_dir, &store->home, err);
        if (!failed && store->options.mode == STORE_LIVE) {
            store->run.home = store->home.id;
            store->run.place_ns = store->home.place_ns;
            /* A private server is part of its data directory, so its data has no other owner. */
            store->run.is_unnamed = store->options.is_unnamed && settings->dsn;
            folder = data_dir_open_spool(data_dir, settings->data_dir, err);
        }
        close(data_dir);
        if (failed || (store->options.mode == STORE_LIVE && folder < 0))
            return -1;
    } else {
        store->home = data_dir_read_home(settings->data_dir);
    }
    store->spool = spool_open(folder, settings->spool_size, err);
    return store->spool ? 0 : error_prefix(err, "cannot use the spool %s/spool", settings->data_dir);
}

static int start_threads(struct store *store, struct error *err)
{
    if (writer_start(store->writer, err))
        return -1;
    if (store->run.from_capture &&
        (catalog_open(&store->catalog, store->run.id, err) || intake_look_back(store->intake, store->pool, err)))
        return -1;
    /* The first batch names the run and its paths, which queries expect to find. */
    uint64_t first = intake_seal(store->intake, SEAL_ALL);
    int64_t give_up_ns = clock_steady_ns() + OPENING_NS;
    while (writer_is_up(store->writer, err) && clock_steady_ns() < give_up_ns &&
           !spool_wait_for(store->spool, store->run.id, first, clock_steady_ns() + TICK_NS))
        continue;
    store->upkeep = upkeep_start(store->server, store->writer, &store->options, store->identity, err);
    if (!store->upkeep || store->options.mode == STORE_IMPORT)
        return store->upkeep ? 0 : -1;
    int failure = pthread_create(&store->ticker, NULL, tick, store);
    if (failure)
        return error_set(err, "cannot start a thread: %s", strerror(failure));
    pthread_setname_np(store->ticker, "store-spool");
    store->ticking = true;
    return 0;
}

static int start(struct store *store, struct error *err)
{
    enum server_use use = store->run.from_capture ? SERVER_CREATED : SERVER_WHEN_READY;
    if (open_spool(store, err) || !(store->server = server_open(store->options.settings, use, err)))
        return -1;
    bool is_live = !store->run.from_capture;
    store->identity = identity_create(store->options.name, store->run.id, store->home, is_live);
    if (!(store->writer = writer_open(store->server, store->spool, store->identity, is_live, err)))
        return -1;
    if (!is_live)
        store->run.appliance = store->options.name = identity_name(store->identity);
    if (store->run.from_capture &&
        catalog_take_turn(&store->catalog, server_dsn(store->server), store->options.name, err))
        return -1;
    store->intake = intake_create(&store->run, &store->options, store->spool);
    store->pool = pool_create(server_dsn(store->server));
    /* Signals are for the caller's threads. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int result = start_threads(store, err);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return result;
}

static void stop_threads(struct store *store)
{
    upkeep_stop(store->upkeep);
    writer_stop(store->writer);
    wakeup_lock(&store->wakeup);
    store->stopping = true;
    wakeup_tell_and_unlock(&store->wakeup);
    if (store->ticking)
        pthread_join(store->ticker, NULL);
}

static void release(struct store *store)
{
    catalog_close(&store->catalog);
    pool_free(store->pool);
    intake_free(store->intake);
    server_close(store->server);
    spool_free(store->spool);
    identity_free(store->identity);
    if (store->home.lock >= 0)
        close(store->home.lock);
    free(store);
}

struct store *store_open(const struct store_options *options, struct error *err)
{
    static const char *const modes[] = {[STORE_LIVE] = "live", [STORE_REPLAY] = "replay", [STORE_IMPORT] = "import"};
    struct store *store = must_calloc(1, sizeof *store);
    *store = (struct store){
        .options = *options,
        .run = {new_id(), options->name, modes[options->mode], 0, options->mode != STORE_LIVE, clock_utc_ns()},
        .home.lock = -1,
        .wakeup = WAKEUP_INIT,
    };
    if (start(store, err) == 0)
        return store;
    stop_threads(store);
    release(store);
    return NULL;
}

struct store *store_open_hub(const struct store_settings *settings, struct error *err)
{
    struct store *store = must_calloc(1, sizeof *store);
    *store = (struct store){.home.lock = -1, .server = server_open(settings, SERVER_EXISTING, err)};
    struct database database = {0};
    if (store->server && hub_connect(&database, store->server, false, err) == 0)
        store->pool = pool_create(server_dsn(store->server));
    database_close(&database);
    if (store->pool)
        return store;
    release(store);
    return NULL;
}

struct store *store_open_reader(const struct store_settings *settings, struct error *err)
{
    struct server *server = server_open(settings, SERVER_EXISTING, err);
    if (!server)
        return NULL;
    struct store *store = must_calloc(1, sizeof *store);
    *store = (struct store){.home.lock = -1, .server = server, .pool = pool_create(server_dsn(server))};
    return store;
}

/* The spool is read first, so that nothing can have been stored without having been offered. */
static void read_progress(struct store *store, struct store_status *status)
{
    struct store_counters *counters = &status->counters;
    spool_read_status(store->spool, status);
    intake_read_counters(store->intake, counters);
    status->waiting =
        counters->offered + counters->recovered - counters->stored - counters->already_stored - counters->dropped;
}

/* A live store tells of its losses in `gaps`, and goes on. */
static bool has_lost_capture(struct store *store, struct error *why)
{
    return store->run.from_capture && (writer_has_lost(store->writer, why) || intake_has_failed(store->intake, why));
}

static int spool_the_rest(struct store *store, struct error *err)
{
    if (spool_save(store->spool, INT64_MAX, err))
        return error_prefix(err, "the database is away, and the last results are lost");
    struct store_status status;
    read_progress(store, &status);
    if (status.spool_bytes)
        log_note("the database is away: %" PRIu64 " journeys (%s) stay in %s/spool until the next start",
                 status.waiting, format_size(status.spool_bytes).text, store->options.settings->data_dir);
    return 0;
}

int store_close(struct store *store, struct error *err)
{
    if (!store)
        return 0;
    if (!store->writer) {
        release(store);
        return 0;
    }
    if (store->catalog.is_open)
        intake_end_capture(store->intake);
    intake_seal(store->intake, SEAL_LAST);
    bool lost = has_lost_capture(store, err);
    stop_threads(store);
    struct store_status status;
    read_progress(store, &status);
    int result = 0;
    if (!store->run.from_capture)
        result = spool_the_rest(store, err);
    else if (lost)
        result = error_prefix(err, "%s", store->catalog.is_open ? "nothing was stored" : "not everything was stored");
    else if (status.counters.batches_dropped || spool_has_records(store->spool))
        result = error_set(err, "not everything was stored: the database did not take the last results");
    else if (!store->has_given_up)
        result = catalog_finish(&store->catalog, err);
    release(store);
    return result;
}

struct results_sink store_sink(struct store *store)
{
    return intake_sink(store->intake);
}

struct alert_listener store_alert_listener(struct store *store)
{
    struct alert_listener listener = intake_alert_listener(store->intake);
    /* Live, even a clone with a database of its own has other IDs. A capture gives the same ones each time. */
    const char *name = store->run.appliance;
    listener.id_seed = store->run.from_capture ? XXH3_64bits(name, strlen(name)) : store->run.id;
    return listener;
}

void store_carry_orders(struct store *store, struct snapshot *snapshot)
{
    intake_carry_orders(store->intake, snapshot);
}

void store_follow(struct store *store, const struct config_change *change)
{
    store->options.streams = change->streams;
    store->options.paths = change->paths;
    intake_follow(store->intake, change);
    upkeep_set_paths(store->upkeep, change->paths);
}

static int commit_all(struct store *store, struct error *err)
{
    uint64_t latest = intake_seal(store->intake, SEAL_ALL);
    int64_t give_up_ns = clock_steady_ns() + FLUSH_PATIENCE_NS;
    while (!spool_wait_for(store->spool, store->run.id, latest, clock_steady_ns() + TICK_NS)) {
        if (writer_is_up(store->writer, err))
            give_up_ns = clock_steady_ns() + FLUSH_PATIENCE_NS;
        else if (clock_steady_ns() > give_up_ns)
            return error_prefix(err, "the database stays away");
    }
    return has_lost_capture(store, err) ? error_prefix(err, "nothing was stored") : 0;
}

int store_flush(struct store *store, struct error *err)
{
    if (store->catalog.is_open)
        intake_end_capture(store->intake);
    if (commit_all(store, err) || catalog_finish(&store->catalog, err))
        return -1;
    upkeep_catch_up(store->upkeep, store->run.from_capture);
    return 0;
}

const char *store_name(const struct store *store)
{
    return identity_name(store->identity);
}

bool store_is_new_clone(const struct store *store)
{
    return identity_is_new_clone(store->identity);
}

struct catalog *store_catalog(struct store *store)
{
    return &store->catalog;
}

void store_set_terms(struct store *store, const struct overlap_terms *terms)
{
    store->catalog.is_repeat = terms->is_repeat;
    intake_set_terms(store->intake, terms);
}

void store_snapshot(struct store *store, struct snapshot *snapshot)
{
    intake_snapshot(store->intake, snapshot);
}

void store_expect_pause(struct store *store)
{
    intake_set_pausing(store->intake, true);
}

int store_begin_tail(struct store *store, const struct buffer *snapshot, struct error *err)
{
    intake_set_pausing(store->intake, false);
    return commit_all(store, err) || catalog_begin_tail(&store->catalog, snapshot, err) ? -1 : 0;
}

void store_give_up(struct store *store)
{
    store->has_given_up = true;
}

bool store_has_refused(struct store *store)
{
    return intake_has_refused(store->intake);
}

bool store_has_failed(struct store *store)
{
    return has_lost_capture(store, &(struct error){0});
}

void store_note_gap(struct store *store, const struct gap *gap)
{
    intake_note_gap(store->intake, gap);
}

void store_read_status(struct store *store, struct store_status *status)
{
    read_progress(store, status);
    status->up = writer_is_up(store->writer, &status->error);
    upkeep_read_status(store->upkeep, status);
}

static void report_disk(const struct store_status *status, struct alerts *alerts, int64_t now_ns)
{
    struct error summary;
    if (status->allowed_bytes >= 0) {
        error_set(&summary,
                  "The database's disk has room for only %s of results, so the oldest go early; make room, or lower "
                  "store.retention.size",
                  format_size(status->allowed_bytes).text);
    } else if (status->disk_is_full) {
        error_set(&summary, "The database's disk is full");
    } else {
        alerts_clear(alerts, "disk_low", now_ns);
        return;
    }
    alerts_raise(alerts, "disk_low", summary.text, now_ns);
}

void store_report_conditions(struct store *store, struct alerts *alerts, int64_t now_ns)
{
    struct store_status status;
    store_read_status(store, &status);
    if (status.up) {
        alerts_clear(alerts, "database_down", now_ns);
    } else {
        error_prefix(&status.error, "Results are waiting for the database");
        alerts_raise(alerts, "database_down", status.error.text, now_ns);
    }
    if (status.dropping)
        alerts_raise(alerts, "spool_full", "Results that were waiting for the database are being dropped", now_ns);
    else
        alerts_clear(alerts, "spool_full", now_ns);
    report_disk(&status, alerts, now_ns);
}

enum query_outcome store_query(struct store *store, const struct query *query, PGresult **rows, struct error *err)
{
    enum query_outcome outcome = pool_query(store->pool, query, rows, err);
    /* A hub has no writer to look after its private server. */
    if (outcome == QUERY_DOWN && !store->writer)
        server_revive(store->server, &(struct error){0});
    return outcome;
}
