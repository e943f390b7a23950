#include "store/server/upkeep.h"

#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "store/database.h"
#include "store/ingest/writer.h"
#include "store/server/retention.h"
#include "store/server/roll_up.h"
#include "store/wakeup.h"

#define ROUND_NS NS_PER_S
#define RETENTION_NS (10 * NS_PER_S)
#define CONNECT_NS (10 * NS_PER_S)
#define WORK_NS (600 * NS_PER_S)

struct upkeep {
    struct store_options options;
    struct retention retention;
    struct server *server;
    struct writer *writer;
    const struct identity *identity;
    const char *name; /* for this round */
    struct database database;
    pthread_t thread;
    atomic_int_least64_t hurry_ns; /* 0 once it is to stop */
    struct error last_error;
    struct wakeup wakeup; /* guards the rest */
    struct buffer path_names;
    bool stopping, capture_ended;
    bool began_full;          /* the round in hand, which may since have given up the reserve */
    struct error unreachable; /* empty if it is not */
    uint64_t asked, answered;
    int64_t database_bytes, allowed_bytes, first_ns, last_ns, seconds_from_ns, minutes_from_ns;
    uint64_t partitions_dropped;
};

static int64_t number_at(const PGresult *rows, int column, int64_t if_null)
{
    return PQgetisnull(rows, 0, column) ? if_null : strtoll(PQgetvalue(rows, 0, column), NULL, 10);
}

static int measure(struct upkeep *upkeep, bool with_size, struct error *err)
{
    wakeup_lock(&upkeep->wakeup);
    char *path_names = must_strdup(buffer_text(&upkeep->path_names));
    wakeup_unlock(&upkeep->wakeup);
    PGresult *rows =
        database_query(&upkeep->database,
                       STATEMENT("SELECT hopstitch.to_ns(min(first_time)), hopstitch.to_ns(max(last_time)),"
                                 "       CASE WHEN $3 THEN stored_bytes($1) END,"
                                 "       (SELECT hopstitch.to_ns(seconds_from) FROM appliances WHERE name = $1),"
                                 "       (SELECT hopstitch.to_ns(minutes_from) FROM appliances WHERE name = $1)"
                                 " FROM paths WHERE appliance = $1 AND name = ANY (string_to_array($2, ' '))",
                                 upkeep->name, path_names, with_size ? "t" : "f"),
                       err);
    free(path_names);
    if (!rows)
        return -1;
    wakeup_lock(&upkeep->wakeup);
    upkeep->first_ns = number_at(rows, 0, TIME_NONE);
    upkeep->last_ns = number_at(rows, 1, TIME_NONE);
    upkeep->database_bytes = number_at(rows, 2, upkeep->database_bytes);
    if (upkeep->options.mode == STORE_LIVE) { /* a capture brings its own seconds, however old */
        upkeep->seconds_from_ns = number_at(rows, 3, TIME_NONE);
        upkeep->minutes_from_ns = number_at(rows, 4, TIME_NONE);
    }
    wakeup_unlock(&upkeep->wakeup);
    PQclear(rows);
    return 0;
}

/* The rounds also watch the database while the writer has nothing to write. */
static int reconnect(struct upkeep *upkeep, struct error *err)
{
    int failed = server_revive(upkeep->server, err);
    database_allow(&upkeep->database, CONNECT_NS);
    if (!failed && database_connect(&upkeep->database, writing_setup, err))
        failed = error_prefix(err, "cannot connect to PostgreSQL");
    wakeup_lock(&upkeep->wakeup);
    upkeep->unreachable = failed ? *err : (struct error){""};
    wakeup_unlock(&upkeep->wakeup);
    return failed;
}

static int do_round(struct upkeep *upkeep, bool thorough, bool capture_ended, struct error *err)
{
    struct database *database = &upkeep->database;
    struct retention *retention = &upkeep->retention;
    const bool retains = upkeep->options.mode != STORE_IMPORT || upkeep->options.applies_retention;
    if (retention->disk && retains)
        disk_use_reserve(retention->disk);
    if (!upkeep->hurry_ns || !writer_schema_is_ready(upkeep->writer))
        return 0;
    if (!database->connection && reconnect(upkeep, err))
        return -1;
    database_allow(database, WORK_NS);
    if (retention->disk && retains && retention_make_room(retention, database, thorough, err))
        return -1;
    if (retention->disk)
        disk_keep_reserve(retention->disk);
    /* Until then the name, and so the data that retention would drop, may be another appliance's. */
    if (!identity_is_confirmed(upkeep->identity))
        return 0;
    upkeep->name = identity_name(upkeep->identity);
    if (!retention->disk && retains && writer_has_met_full_disk(upkeep->writer) &&
        retention_back_off(retention, database, upkeep->name, err))
        return -1;
    /* What is not rolled up cannot be dropped, so a full disk does not wait for the minute to end. */
    const bool is_over = thorough && (retention->was_over || upkeep->database_bytes > retention->size_bytes);
    if (roll_up(database, upkeep->name, capture_ended || disk_is_full(retention->disk) || is_over, err))
        return -1;
    if (thorough && database_run(database, STATEMENT("CALL roll_up_channels($1)", upkeep->name), err))
        return -1;
    if (thorough && retains && retention_apply(retention, database, upkeep->name, err))
        return -1;
    return measure(upkeep, thorough, err);
}

/* That the database is away is the writer's news. */
static void note_failure(struct upkeep *upkeep, const struct error *err)
{
    if (upkeep->database.connection && strcmp(err->text, upkeep->last_error.text) != 0)
        log_warning("roll-ups or retention failed, and will be tried again: %s", err->text);
    upkeep->last_error = *err;
    database_close(&upkeep->database);
}

static void *keep_up(void *context)
{
    struct upkeep *upkeep = context;
    int64_t next_round_ns = upkeep->options.mode == STORE_IMPORT ? clock_steady_ns() + RETENTION_NS : 0;
    int64_t next_thorough_ns = 0;
    wakeup_lock(&upkeep->wakeup);
    while (!upkeep->stopping) {
        if (upkeep->asked == upkeep->answered && wakeup_wait_until(&upkeep->wakeup, next_round_ns))
            continue;
        uint64_t asked = upkeep->asked;
        bool thorough = asked != upkeep->answered || clock_steady_ns() >= next_thorough_ns;
        bool capture_ended = upkeep->capture_ended;
        upkeep->capture_ended = false;
        upkeep->began_full = disk_is_full(upkeep->retention.disk);
        wakeup_unlock(&upkeep->wakeup);
        struct error err;
        /* The first failure may be that of a connection which died while idle. */
        for (int attempt = 0; attempt < 2 && do_round(upkeep, thorough, capture_ended, &err); attempt++)
            note_failure(upkeep, &err);
        next_round_ns = clock_steady_ns() + ROUND_NS;
        next_thorough_ns = thorough && upkeep->name ? clock_steady_ns() + RETENTION_NS : next_thorough_ns;
        wakeup_lock(&upkeep->wakeup);
        upkeep->partitions_dropped = upkeep->retention.partitions_dropped;
        upkeep->allowed_bytes = upkeep->retention.allowed_bytes;
        upkeep->began_full = false;
        upkeep->answered = asked;
        pthread_cond_broadcast(&upkeep->wakeup.changed);
    }
    wakeup_unlock(&upkeep->wakeup);
    return NULL;
}

void upkeep_set_paths(struct upkeep *upkeep, const struct path_list *paths)
{
    wakeup_lock(&upkeep->wakeup);
    upkeep->path_names.length = 0;
    for (size_t i = 0; i < paths->count; i++)
        buffer_printf(&upkeep->path_names, "%s ", paths->items[i].name);
    wakeup_unlock(&upkeep->wakeup);
}

struct upkeep *upkeep_start(struct server *server, struct writer *writer, const struct store_options *options,
                            const struct identity *identity, struct error *err)
{
    struct upkeep *upkeep = must_calloc(1, sizeof *upkeep);
    *upkeep = (struct upkeep){.options = *options,
                              .server = server,
                              .writer = writer,
                              .identity = identity,
                              .database = {.dsn = server_dsn(server), .hurry_ns = &upkeep->hurry_ns},
                              .hurry_ns = INT64_MAX,
                              .wakeup = WAKEUP_INIT,
                              .database_bytes = -1,
                              .allowed_bytes = -1,
                              .first_ns = TIME_NONE,
                              .last_ns = TIME_NONE,
                              .seconds_from_ns = TIME_NONE,
                              .minutes_from_ns = TIME_NONE};
    retention_init(&upkeep->retention, &options->settings->retention, server_disk(server));
    upkeep_set_paths(upkeep, options->paths);
    int failure = pthread_create(&upkeep->thread, NULL, keep_up, upkeep);
    if (!failure) {
        pthread_setname_np(upkeep->thread, "store-upkeep");
        return upkeep;
    }
    error_set(err, "cannot start a thread: %s", strerror(failure));
    buffer_free(&upkeep->path_names);
    free(upkeep);
    return NULL;
}

void upkeep_stop(struct upkeep *upkeep)
{
    if (!upkeep)
        return;
    wakeup_lock(&upkeep->wakeup);
    upkeep->stopping = true;
    upkeep->hurry_ns = 0;
    wakeup_tell_and_unlock(&upkeep->wakeup);
    pthread_join(upkeep->thread, NULL);
    database_close(&upkeep->database);
    buffer_free(&upkeep->path_names);
    free(upkeep);
}

void upkeep_catch_up(struct upkeep *upkeep, bool capture_ended)
{
    wakeup_lock(&upkeep->wakeup);
    uint64_t request = ++upkeep->asked;
    upkeep->capture_ended |= capture_ended;
    pthread_cond_broadcast(&upkeep->wakeup.changed);
    while (upkeep->answered < request)
        wakeup_wait(&upkeep->wakeup);
    wakeup_unlock(&upkeep->wakeup);
}

void upkeep_read_status(struct upkeep *upkeep, struct store_status *status)
{
    wakeup_lock(&upkeep->wakeup);
    status->database_bytes = upkeep->database_bytes;
    status->disk_is_full = upkeep->began_full || disk_is_full(upkeep->retention.disk);
    status->allowed_bytes = upkeep->allowed_bytes;
    if (status->up && upkeep->unreachable.text[0]) {
        status->up = false;
        status->error = upkeep->unreachable;
    }
    status->first_ns = upkeep->first_ns;
    status->last_ns = upkeep->last_ns;
    status->seconds_from_ns = upkeep->seconds_from_ns;
    status->minutes_from_ns = upkeep->minutes_from_ns;
    status->counters.partitions_dropped = upkeep->partitions_dropped;
    wakeup_unlock(&upkeep->wakeup);
}
