/* The batch that is being filled, and the names that its rows refer to. The store's lock guards it. */
#pragma once

#include <cJSON.h>

#include "correlate/stitch/journey.h"
#include "store/ingest/batch.h"

struct run {
    uint64_t id;
    const char *appliance, *mode;
    uint64_t home; /* the data directory that it has locked, or 0 */
    bool from_capture;
    int64_t started_ns;
    int64_t place_ns; /* of `home` */
    bool is_unnamed;  /* so it does not take over from another data directory */
};

struct tally {
    uint64_t journeys, hops;
    int64_t first_ns, last_ns; /* bounds on every journey's start, kept or not; first_ns > last_ns if there was none */
};

struct path_names {
    uint64_t id;
    uint64_t batch;                    /* the last that included it */
    int64_t first_second, last_second; /* in that batch */
};

/* An origin that a batch has included. */
struct origin_name {
    uint64_t serial, id, batch;
};

/* All of one hour. `last` is negative if there are none. */
struct written_seconds {
    int64_t first, last;
};

enum { ORIGIN_NAMES = 4096 };

struct draft {
    struct run run;
    const struct stream_list *streams;
    const struct path_list *paths;
    uint64_t number;
    uint64_t first_of_config; /* the batch that names every path, so that a quiet one is known too */
    struct buffer bytes;
    cJSON *notes;
    struct tally before, so_far;
    int64_t settled_ns;
    int64_t whole_ns;                        /* no journey that started before it is still open; or TIME_NONE */
    int64_t first_packet_ns, last_packet_ns; /* of the run, or 0 */
    uint64_t records;
    size_t record_start;
    struct written_seconds written[TABLES]; /* that the notes do not yet ask partitions for */
    struct path_names *names;
    struct origin_name origins[ORIGIN_NAMES]; /* by the low bits of their serials */
};

void draft_init(struct draft *draft, const struct run *run, const struct stream_list *streams,
                const struct path_list *paths);
/* While the batch has no rows. */
void draft_set_config(struct draft *draft, const struct stream_list *streams, const struct path_list *paths);
void draft_free(struct draft *draft);

uint64_t path_id_of(const cJSON *definition, const char *appliance);

/* Each gives an ID, and puts what it stands for into the batch. */
uint64_t draft_path_id(struct draft *draft, size_t path_index, int64_t second);
uint64_t draft_origin_id(struct draft *draft, const struct origin *origin);

/* Returns where the record's rows go. */
struct buffer *draft_begin_record(struct draft *draft);
/* A name for the record in hand that no other has. */
uint64_t draft_new_part(const struct draft *draft);
/*
 * The same; but from a capture, equal rows and `salt` give an equal name. So journeys that an import brings back are
 * again those that their second's histograms refer to.
 */
uint64_t draft_digest(struct draft *draft, uint64_t salt);
/* Takes all but `rows` and `length` from `record`. */
void draft_end_record(struct draft *draft, struct record record);
/* Deletes what other runs have stored of the stream's channels in that second. */
void draft_replace_channels(struct draft *draft, size_t stream, int64_t second);
/* Counts journeys as offered that need no row. */
void draft_add_already_stored(struct draft *draft, size_t journeys);
/* Takes over `value`, which replaces the run's earlier one. */
void draft_set_run_note(struct draft *draft, const char *key, cJSON *value);

bool draft_is_empty(const struct draft *draft);
/* Hands over the finished bytes, and starts the next batch. */
struct buffer draft_seal(struct draft *draft, bool last);
