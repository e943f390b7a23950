#include "store/server/retention.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/units.h"

/* So that a server which others keep full does not cost all history at once. */
#define BACK_OFF_REST_NS (600 * NS_PER_S)
#define LEAP_NS (60 * NS_PER_S)
#define DOUBT_NS (86400 * NS_PER_S)
#define BETWEEN_DROPS_NS (3 * 3600 * NS_PER_S)

/* The arguments of next_to_drop(). */
struct limits {
    const char *appliance, *ages;
    int64_t size_bytes, spared_bytes;
};

/* Whatever stays must still be covered by the coarser tables, which searches and totals go through. */
void retention_init(struct retention *retention, const struct retention_settings *settings, const struct disk *disk)
{
    *retention = (struct retention){.size_bytes = settings->size, .disk = disk, .allowed_bytes = -1};
    int64_t seconds_ns = max_ns(settings->seconds_ns, settings->journeys_ns);
    int64_t minutes_ns = max_ns(settings->minutes_ns, seconds_ns), hours_ns = max_ns(settings->hours_ns, minutes_ns);
    snprintf(retention->ages, sizeof retention->ages,
             "{\"journeys\": %" PRId64 ", \"seconds\": %" PRId64 ", \"minutes\": %" PRId64 ", \"hours\": %" PRId64 "}",
             settings->journeys_ns / NS_PER_S, seconds_ns / NS_PER_S, minutes_ns / NS_PER_S, hours_ns / NS_PER_S);
}

/* Detached concurrently first: a plain DROP would queue behind a slow query, and ingest behind the DROP. */
static int drop_partition(struct database *database, const PGresult *due, struct error *err)
{
    const char *name = PQgetvalue(due, 0, 0), *parent = PQgetvalue(due, 0, 1);
    bool attached = PQgetvalue(due, 0, 2)[0] == 't', detaching = PQgetvalue(due, 0, 3)[0] == 't';
    char detach[512];
    snprintf(detach, sizeof detach, "ALTER TABLE %s DETACH PARTITION %s %s", parent, name,
             detaching ? "FINALIZE" : "CONCURRENTLY");
    return (attached && database_run(database, PLAIN_STATEMENT(detach), err)) ||
           database_run(database, STATEMENT("SELECT drop_detached($1)", name), err);
}

static int drop_and_cut(struct retention *retention, struct database *database, struct limits limits, struct error *err)
{
    const struct short_text size = format_digits(limits.size_bytes), spared = format_digits(limits.spared_bytes);
    for (bool more = true; more;) {
        PGresult *due = database_query(database,
                                       STATEMENT("SELECT * FROM next_to_drop($1, $2, $3, $4)", limits.appliance,
                                                 limits.ages, size.text, spared.text),
                                       err);
        more = PQntuples(due) > 0;
        int failed = !due || (more && drop_partition(database, due, err));
        PQclear(due);
        if (failed)
            return -1;
        retention->partitions_dropped += more;
    }
    return database_run(database, STATEMENT("CALL cut_large_partitions($1, $2)", limits.appliance, size.text), err);
}

static int keep_within(struct retention *retention, struct database *database, struct limits limits, struct error *err)
{
    static const char lock_not_available[] = "55P03";
    if (database_run(database, PLAIN_STATEMENT("SET lock_timeout = '500ms'"), err))
        return -1;
    /* A partition that a query still reads can wait for the next round. */
    if (drop_and_cut(retention, database, limits, err) && strcmp(database->state, lock_not_available) != 0)
        return -1;
    return database_run(database, PLAIN_STATEMENT("SET lock_timeout = 0"), err);
}

/* -1 on failure. */
static int64_t stored_bytes(struct database *database, const char *appliance, struct error *err)
{
    PGresult *rows = database_query(database, STATEMENT("SELECT stored_bytes($1)", appliance), err);
    int64_t bytes = rows ? strtoll(PQgetvalue(rows, 0, 0), NULL, 10) : -1;
    PQclear(rows);
    return bytes;
}

static int keep_below_ceiling(struct retention *retention, struct database *database, const char *appliance,
                              struct error *err)
{
    return keep_within(retention, database, (struct limits){appliance, NULL, retention->allowed_bytes, INT64_MAX}, err);
}

/* Data must not go for its age by a clock that has leapt ahead. One that stays there for a day is taken to be right. */
static int watch_clock(struct retention *retention, struct database *database, struct error *err)
{
    const int64_t asked_ns = clock_steady_ns();
    PGresult *rows = database_query(database, PLAIN_STATEMENT("SELECT hopstitch.to_ns(clock_timestamp())"), err);
    if (!rows)
        return -1;
    const int64_t server_ns = strtoll(PQgetvalue(rows, 0, 0), NULL, 10), answered_ns = clock_steady_ns();
    PQclear(rows);
    const bool is_ahead = retention->clock_lead_ns && server_ns - answered_ns > retention->clock_lead_ns + LEAP_NS;
    if (is_ahead && !retention->leapt_ns) {
        retention->leapt_ns = answered_ns;
        log_warning(
            "the database's clock has stepped forward by %s; nothing is dropped for its age until it is set back, or "
            "for a day",
            format_duration((server_ns - asked_ns - retention->clock_lead_ns + NS_PER_S / 2) / NS_PER_S * NS_PER_S)
                .text);
    }
    if (!is_ahead || answered_ns > retention->leapt_ns + DOUBT_NS) {
        retention->clock_lead_ns = server_ns - asked_ns;
        retention->leapt_ns = 0;
    }
    return 0;
}

int retention_apply(struct retention *retention, struct database *database, const char *appliance, struct error *err)
{
    if (watch_clock(retention, database, err))
        return -1;
    const char *ages = retention->leapt_ns ? NULL : retention->ages;
    return keep_within(retention, database, (struct limits){appliance, ages, retention->size_bytes}, err) ||
           (retention->ceiling_ns && keep_below_ceiling(retention, database, appliance, err)) ||
           database_run(database, STATEMENT("SELECT forget_history($1, $2)", appliance, ages), err);
}

/* The disk goes on counting as short from one drop to the next, unless it has been given room. */
static void judge_room(struct retention *retention, int64_t stored, int64_t allowed)
{
    const int64_t now_ns = clock_steady_ns();
    retention->was_over = stored > allowed;
    if (retention->was_over) {
        retention->allowed_bytes = allowed;
        retention->over_ns = now_ns;
    } else if (allowed > retention->allowed_bytes / 4 * 5 + 2 * disk_reserve_bytes(retention->disk) ||
               allowed >= retention->size_bytes || now_ns - retention->over_ns > BETWEEN_DROPS_NS) {
        retention->allowed_bytes = -1;
    }
}

int retention_make_room(struct retention *retention, struct database *database, bool thorough, struct error *err)
{
    const struct disk *disk = retention->disk;
    const int64_t free_bytes = disk_free_bytes(disk);
    if (!thorough && !retention->was_over && free_bytes > retention->seen_free_bytes / 16 * 15)
        return 0;
    const int64_t stored = stored_bytes(database, NULL, err), allowed = disk_allowance(disk, stored);
    if (stored < 0)
        return -1;
    judge_room(retention, stored, allowed);
    /* Minutes and hours are small and hold years, so another program that fills the disk does not cost those. */
    const struct limits limits = {NULL, NULL, allowed, disk->room_bytes / 8};
    if (stored > allowed / 8 && keep_within(retention, database, limits, err))
        return -1;
    retention->seen_free_bytes = disk_free_bytes(disk);
    return 0;
}

int retention_back_off(struct retention *retention, struct database *database, const char *appliance, struct error *err)
{
    if (retention->ceiling_ns && clock_steady_ns() - retention->ceiling_ns < BACK_OFF_REST_NS)
        return 0;
    const int64_t stored = stored_bytes(database, appliance, err);
    if (stored < 0)
        return -1;
    retention->allowed_bytes = stored / 4 * 3;
    retention->ceiling_ns = clock_steady_ns();
    return keep_below_ceiling(retention, database, appliance, err);
}
