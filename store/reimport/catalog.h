/*
 * The record of one name's imports and replays: see sql/definitions/captures.sql. Each is compared with those before
 * it, so they are stored one at a time. The turn is an advisory lock, which the server frees however the process ends.
 * For one thread at a time.
 */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "store/database.h"

/* Starts as `{0}`. */
struct catalog {
    struct database database;
    const char *appliance;
    uint64_t run;
    bool is_open;   /* its own capture is recorded, and neither finished nor taken out */
    bool is_repeat; /* for the caller to set: every packet is one of a stored capture */
};

/* The part of one file that a capture read. */
struct capture_file {
    uint64_t capture;
    int number;
    int64_t first_ns, last_ns; /* as the file has them */
    int64_t bias_ns;           /* see app/runtime/file_bias.h */
    uint64_t first_hash;
};

struct stored_capture {
    uint64_t id, follows; /* the one that it continued, or 0 */
    int64_t last_ns;      /* with the bias */
    int64_t silence_ns;   /* the longest between two packets */
    bool has_snapshot;
    bool is_intact;         /* retention has dropped none of its journeys or seconds */
    bool has_our_paths;     /* all of them, by name */
    bool has_only_ours;     /* of paths and streams */
    char changed_path[128]; /* one that it defined otherwise, or empty */
};

/* Starts as `{0}`. */
struct stored_captures {
    ARRAY_OF(struct stored_capture) captures; /* by their ends */
    ARRAY_OF(struct capture_file) files;
    int64_t last_ns; /* of any result of the name, or TIME_NONE */
};

/* JSON objects, as the table `captures` has them. */
struct config_hashes {
    const char *paths, *streams;
};

/* Waits for as long as it takes, but fails once SIGINT or SIGTERM is pending. Both texts must outlive the catalog. */
int catalog_take_turn(struct catalog *catalog, const char *dsn, const char *appliance, struct error *err);
/* With the turn and the schema, before the run's first batch. Takes out any capture that was cut short. */
int catalog_open(struct catalog *catalog, uint64_t run, struct error *err);
/* Once all of the run is committed. Ends the turn. Does nothing unless it is open. */
int catalog_finish(struct catalog *catalog, struct error *err);
/* Takes out its own capture if that is unfinished, as far as the database lets it. */
void catalog_close(struct catalog *catalog);

/* These four need no turn. */

/* The captures that are related to the config and reach past `since_ns`, and the last before them. */
int catalog_list(struct catalog *catalog, const struct config_hashes *config, int64_t since_ns,
                 struct stored_captures *stored, struct error *err);
int catalog_read_samples(struct catalog *catalog, const struct capture_file *file, struct buffer *samples,
                         struct error *err);
int catalog_read_snapshot(struct catalog *catalog, uint64_t capture, struct buffer *packed, struct error *err);
/* Whether the config's paths have journeys in the period whose packets are not known, such as live ones. */
int catalog_has_uncompared(struct catalog *catalog, const struct config_hashes *config, int64_t since_ns,
                           int64_t until_ns, bool *answer, struct error *err);
void stored_captures_free(struct stored_captures *stored);

/*
 * Before the first result. In one transaction, takes out the `replaced` captures and the tail of the one that it
 * `follows`. It sets that to 0 if the tail has to stay, and so cannot be continued. If it `is_blind` to the time in
 * between, only the journeys go on.
 */
int catalog_begin(struct catalog *catalog, const struct config_hashes *config, const uint64_t *replaced, size_t count,
                  uint64_t *follows, bool is_blind, struct error *err);
int catalog_add_file(struct catalog *catalog, const struct capture_file *file, const struct buffer *samples,
                     int64_t silence_ns, struct error *err);
/* Once all of the run so far is committed. What comes later is the tail. */
int catalog_begin_tail(struct catalog *catalog, const struct buffer *snapshot, struct error *err);
