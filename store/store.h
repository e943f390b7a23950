/* Results into PostgreSQL, exactly once, on threads of its own. */
#pragma once

#include "analyze/alerts/alerts.h"
#include "correlate/results/results.h"
#include "store/settings.h"

/* offered + recovered = stored + already_stored + dropped + waiting. */
#define STORE_COUNTERS(X)                                                                 \
    X(offered, "Journeys handed over for storing")                                        \
    X(recovered, "Journeys that an earlier run left in the spool")                        \
    X(stored, "Journeys committed to the database")                                       \
    X(already_stored, "Journeys not stored again, because the database had them")         \
    X(dropped, "Journeys dropped at a full or damaged spool, or refused by the database") \
    X(hops_stored, "Hops of the journeys committed")                                      \
    X(batches_stored, "Batches committed")                                                \
    X(batches_dropped, "Batches dropped, with their journeys and histograms")             \
    X(batches_damaged, "Spool files that failed their checksum")                          \
    X(failures, "Attempts to store a batch that failed")                                  \
    X(spool_failures, "Writes to the spool that the disk refused")                        \
    X(partitions_dropped, "Partitions dropped by retention")
DECLARE_COUNTERS(store, STORE_COUNTERS)

struct store_status {
    bool up;
    struct error error; /* why not */
    bool dropping;      /* a batch was dropped in the last ten seconds */
    bool disk_is_full;  /* the private server's, or all but */
    uint64_t waiting;   /* journeys in memory or in the spool */
    int64_t spool_bytes, spool_limit_bytes;
    int64_t database_bytes;    /* this appliance's partitions, lately; -1 until known */
    int64_t allowed_bytes;     /* what a short disk leaves room for, while old data goes for that; otherwise -1 */
    int64_t first_ns, last_ns; /* the first and last seconds that its paths have stored, lately; or TIME_NONE */
    /* Live: before these instants, retention has dropped the histograms of seconds, and of minutes; or TIME_NONE. */
    int64_t seconds_from_ns, minutes_from_ns;
    struct store_counters counters;
};

enum store_mode {
    STORE_LIVE,   /* the sink never waits; what the database cannot take yet goes to the spool */
    STORE_REPLAY, /* the sink waits for the database, and what was stored before is not stored again */
    STORE_IMPORT, /* as a replay, but with no retention, and it may share the data directory with a collector */
};

/* What it points to must outlive the store. */
struct store_options {
    const struct store_settings *settings;
    const char *name; /* the appliance's */
    enum store_mode mode;
    const struct stream_list *streams;
    const struct path_list *paths;
    bool is_unnamed;        /* `name` is only the default */
    bool applies_retention; /* even with STORE_IMPORT */
};

struct catalog;
struct config_change;
struct overlap_terms;
struct store;

/*
 * Makes and locks the data directory, starts the private server if there is no DSN, connects and migrates. Threads and
 * the server inherit the caller's cores, so call it before pinning. A replay or import first waits until no other of
 * its name is being stored. A live store opens even if the database is away.
 */
struct store *store_open(const struct store_options *options, struct error *err);
/* For reading a hub, which must exist. Only store_query, store_read_histograms and store_close take the result. */
struct store *store_open_hub(const struct store_settings *settings, struct error *err);
/* The same for any database, which it neither changes nor upgrades. */
struct store *store_open_reader(const struct store_settings *settings, struct error *err);
/*
 * After the last call from every other thread. Stores everything, stops the private server and frees the store. With
 * the database down, a live store leaves the rest in the spool and says so. -1 if something is neither stored nor
 * spooled. Takes NULL.
 */
int store_close(struct store *store, struct error *err);

struct results_sink store_sink(struct store *store);
struct alert_listener store_alert_listener(struct store *store);
/* For a live store, between calls of the sink. The run goes on. */
void store_follow(struct store *store, const struct config_change *change);
/* Saves the orders that it follows, after a last health; or loads them, before any result. */
void store_carry_orders(struct store *store, struct snapshot *snapshot);

/*
 * Between calls of the sink. Waits until all that was given so far is committed. -1 if the database stays away. For a
 * replay or import it marks the capture's end, and lets the next one begin.
 */
int store_flush(struct store *store, struct error *err);

/* These are for a replay or import, between calls of the sink. app/import/importer.h puts them together. */

struct catalog *store_catalog(struct store *store);
/* Before any result. */
void store_set_terms(struct store *store, const struct overlap_terms *terms);
/* Saves or loads which second the feed health has come to. */
void store_snapshot(struct store *store, struct snapshot *snapshot);
/* The next health is a pause's, and not a second's own. */
void store_expect_pause(struct store *store);
/* After the pause. Keeps the packed snapshot for the next file, which will replace all that is given from here on. */
int store_begin_tail(struct store *store, const struct buffer *snapshot, struct error *err);
/* Closing the store will take out all that the capture has stored. */
void store_give_up(struct store *store);
/* From any thread: something has been lost or refused, so that reading on is useless. */
bool store_has_failed(struct store *store);
/* It was the capture that was refused, so trying again would not help. */
bool store_has_refused(struct store *store);

/* The rest may be called from any thread. */

/* What it stores under: `name`, unless a namesake has that. It lasts until the store is closed, but may change. */
const char *store_name(const struct store *store);
/* Whether the data directory has just been found to be a copy, so that what its last run left is another's. */
bool store_is_new_clone(const struct store *store);

/* A time in which the appliance was blind, in whole or in part. */
struct gap {
    const char *cause;        /* such as source_down */
    const char *subject;      /* such as the source's name, or NULL */
    int64_t begin_ns, end_ns; /* TIME_NONE: a begin that is not known, or an end that has not come */
    uint64_t journeys, hops;  /* that were lost in it; 0 if that is not known */
};

/*
 * Gives it a row in `gaps`, and never waits. A later call with the same cause, subject and begin replaces the row's
 * end and counts. One that is still open ends with the run.
 */
void store_note_gap(struct store *store, const struct gap *gap);
void store_read_status(struct store *store, struct store_status *status);
/* Raises or clears the conditions `database_down`, `spool_full` and `disk_low`. Call it about once a second. */
void store_report_conditions(struct store *store, struct alerts *alerts, int64_t now_ns);
