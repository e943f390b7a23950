#include "store/ingest/writer.h"

#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "store/ingest/commit.h"
#include "store/server/migrations.h"
#include "store/wakeup.h"

#define CONNECT_NS (10 * NS_PER_S)
#define FIRST_CONNECT_NS (3 * NS_PER_S) /* if capture is waiting to begin */
#define MIGRATE_NS (3600 * NS_PER_S)
#define BATCH_NS (60 * NS_PER_S)
#define SLOW_NS (5 * NS_PER_S)      /* a batch that takes this long counts as the database being down */
#define PATIENCE_NS (20 * NS_PER_S) /* while the sink waits */
#define STOPPING_NS (10 * NS_PER_S) /* for each batch, once told to stop */
#define FIRST_PAUSE_NS (20 * NS_PER_MS)
#define LONGEST_PAUSE_NS NS_PER_S

/* The timeouts free the locks of a session whose client has vanished. */
const char writing_setup[] =
    "SET search_path = hopstitch_private; SET timezone = UTC; SET datestyle = ISO; SET statement_timeout = 0;"
    "SET jit = off; SET idle_in_transaction_session_timeout = '60s'; SET tcp_keepalives_idle = 10;"
    "SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 4;"
    "SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";

static const char disk_full[] = "53100";

struct writer {
    struct server *server;
    struct spool *spool;
    struct identity *identity;
    struct database database;
    pthread_t thread;
    bool has_thread;
    atomic_int_least64_t hurry_ns;
    atomic_bool schema_is_ready, met_full_disk;
    struct wakeup wakeup; /* guards the rest */
    bool stopping, lost;
    int64_t busy_since_ns, down_since_ns; /* 0 if not */
    struct error error, loss;
};

enum connection { CONNECTED, SERVER_AWAY, SERVER_UNFIT };

static enum connection connect_and_migrate(struct writer *writer, int64_t patience_ns, struct error *err)
{
    struct database *database = &writer->database;
    if (database->connection)
        return CONNECTED;
    if (server_revive(writer->server, err))
        return SERVER_AWAY;
    database_allow(database, patience_ns);
    if (database_connect(database, writing_setup, err)) {
        error_prefix(err, "cannot connect to PostgreSQL");
        return SERVER_AWAY;
    }
    database_allow(database, MIGRATE_NS);
    writer->schema_is_ready = migrations_apply(database, SCHEMA_STORE, err) == 0;
    if (writer->schema_is_ready && identity_announce(writer->identity, database, err) == 0)
        return CONNECTED;
    database_close(database);
    error_prefix(err, "cannot use the database");
    return database_may_recover(database) ? SERVER_AWAY : SERVER_UNFIT;
}

static struct receipt try_batch(struct writer *writer, const struct loan *loan, struct error *err)
{
    if (connect_and_migrate(writer, CONNECT_NS, err) != CONNECTED)
        return (struct receipt){.fate = FATE_FAILED};
    /* PostgreSQL crashes when its log cannot grow, and what is left is needed for dropping old data. */
    const struct disk *disk = server_disk(writer->server);
    if (disk && disk_free_bytes(disk) < disk_reserve_bytes(disk) / 2) {
        error_set(err, "the private PostgreSQL's disk is full");
        return (struct receipt){.fate = FATE_FAILED};
    }
    database_allow(&writer->database, BATCH_NS);
    struct receipt receipt = commit_batch(&writer->database, writer->identity, loan, err);
    if (receipt.fate == FATE_FAILED && strcmp(writer->database.state, disk_full) == 0)
        writer->met_full_disk = true;
    return receipt;
}

static void note_outcome(struct writer *writer, enum fate fate, const struct error *err)
{
    bool down = fate == FATE_FAILED || fate == FATE_IN_DOUBT;
    if (fate == FATE_REFUSED) {
        log_warning("PostgreSQL refused a batch, which is dropped: %s", err->text);
        writer->lost = true;
        writer->loss = *err;
    }
    if (down && !writer->down_since_ns)
        log_warning("cannot store for now: %s", err->text);
    if (!down && writer->down_since_ns)
        log_note("storing again");
    if (down)
        writer->error = *err;
    else if (writer->stopping)
        writer->hurry_ns = clock_steady_ns() + STOPPING_NS;
    writer->down_since_ns = !down ? 0 : writer->down_since_ns ?: writer->busy_since_ns;
    writer->busy_since_ns = 0;
}

/* Frees a sink that would otherwise wait for ever. */
static void drop_the_rest(struct writer *writer)
{
    struct loan loan;
    while (spool_borrow(writer->spool, &loan))
        spool_return(writer->spool, (struct receipt){.fate = FATE_REFUSED});
}

/* After a failure. False to give up. */
static bool pause_to_retry(struct writer *writer, unsigned *failures_while_stopping)
{
    /* The first may have been a connection that died long ago. */
    if (writer->stopping)
        return ++*failures_while_stopping < 2;
    int64_t down_ns = clock_steady_ns() - writer->down_since_ns;
    if (down_ns > PATIENCE_NS && spool_is_blocking(writer->spool)) {
        writer->lost = true;
        writer->loss = writer->error;
        return false;
    }
    wakeup_wait_until(&writer->wakeup, clock_steady_ns() + max_ns(FIRST_PAUSE_NS, min_ns(down_ns, LONGEST_PAUSE_NS)));
    return true;
}

static void *write_batches(void *context)
{
    struct writer *writer = context;
    struct loan loan;
    unsigned failures_while_stopping = 0;
    for (bool going = true; going && spool_borrow(writer->spool, &loan);) {
        struct error err = {""};
        wakeup_lock(&writer->wakeup);
        writer->busy_since_ns = clock_steady_ns();
        wakeup_unlock(&writer->wakeup);
        struct receipt receipt = try_batch(writer, &loan, &err);
        wakeup_lock(&writer->wakeup);
        note_outcome(writer, receipt.fate, &err);
        wakeup_unlock(&writer->wakeup);
        spool_return(writer->spool, receipt);
        wakeup_lock(&writer->wakeup);
        going = !writer->down_since_ns || pause_to_retry(writer, &failures_while_stopping);
        wakeup_unlock(&writer->wakeup);
    }
    if (spool_is_blocking(writer->spool))
        drop_the_rest(writer);
    return NULL;
}

/* What waiting cannot mend is an error now, while somebody is looking. */
static int connect_at_start(struct writer *writer, bool may_wait, struct error *err)
{
    enum connection outcome = connect_and_migrate(writer, may_wait ? FIRST_CONNECT_NS : CONNECT_NS, err);
    if (outcome == CONNECTED)
        return 0;
    if (!may_wait || outcome == SERVER_UNFIT ||
        (!writer->database.timed_out && database_dsn_is_malformed(writer->database.dsn)))
        return -1;
    writer->busy_since_ns = clock_steady_ns();
    note_outcome(writer, FATE_FAILED, err);
    return 0;
}

struct writer *writer_open(struct server *server, struct spool *spool, struct identity *identity, bool may_wait,
                           struct error *err)
{
    struct writer *writer = must_calloc(1, sizeof *writer);
    *writer = (struct writer){.server = server,
                              .spool = spool,
                              .identity = identity,
                              .database = {.dsn = server_dsn(server), .hurry_ns = &writer->hurry_ns},
                              .hurry_ns = INT64_MAX,
                              .wakeup = WAKEUP_INIT};
    if (connect_at_start(writer, may_wait, err) == 0)
        return writer;
    free(writer);
    return NULL;
}

int writer_start(struct writer *writer, struct error *err)
{
    int failure = pthread_create(&writer->thread, NULL, write_batches, writer);
    if (failure)
        return error_set(err, "cannot start a thread: %s", strerror(failure));
    pthread_setname_np(writer->thread, "store-writer");
    writer->has_thread = true;
    return 0;
}

void writer_stop(struct writer *writer)
{
    if (!writer)
        return;
    wakeup_lock(&writer->wakeup);
    writer->stopping = true;
    writer->hurry_ns = clock_steady_ns() + STOPPING_NS;
    wakeup_tell_and_unlock(&writer->wakeup);
    spool_end(writer->spool);
    if (writer->has_thread)
        pthread_join(writer->thread, NULL);
    database_close(&writer->database);
    free(writer);
}

bool writer_is_up(struct writer *writer, struct error *why)
{
    wakeup_lock(&writer->wakeup);
    bool slow = writer->busy_since_ns && clock_steady_ns() - writer->busy_since_ns > SLOW_NS;
    bool down = writer->down_since_ns != 0;
    error_set(why, "%s", down ? writer->error.text : slow ? "the server is not answering" : "");
    wakeup_unlock(&writer->wakeup);
    return !down && !slow;
}

bool writer_schema_is_ready(const struct writer *writer)
{
    return writer->schema_is_ready;
}

bool writer_has_met_full_disk(struct writer *writer)
{
    return atomic_exchange(&writer->met_full_disk, false);
}

bool writer_has_lost(struct writer *writer, struct error *why)
{
    wakeup_lock(&writer->wakeup);
    bool lost = writer->lost;
    if (lost)
        *why = writer->loss;
    wakeup_unlock(&writer->wakeup);
    return lost;
}
