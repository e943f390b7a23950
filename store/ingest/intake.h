/* Turns results and alerts into sealed batches for the spool. Thread-safe. */
#pragma once

#include "correlate/results/config_change.h"
#include "store/ingest/draft.h"
#include "store/ingest/spool.h"
#include "store/reimport/lookup.h"

struct intake;

struct intake *intake_create(const struct run *run, const struct store_options *options, struct spool *spool);
/* For a capture, before any result: from then on, the sink leaves out what the database has, and may wait to ask it. */
int intake_look_back(struct intake *intake, struct pool *pool, struct error *err);
/* These four are for a capture, between calls of the sink: see store/store.h. */
void intake_set_terms(struct intake *intake, const struct overlap_terms *terms);
void intake_set_pausing(struct intake *intake, bool is_pausing);
void intake_snapshot(struct intake *intake, struct snapshot *snapshot);
/* Fails the sink if the capture may be the same as stored results, and nothing has shown that it is. */
void intake_end_capture(struct intake *intake);
/* Whether the sink has refused the capture or given up asking, and so drops what comes. Sets `why`. */
bool intake_has_failed(const struct intake *intake, struct error *why);
bool intake_has_refused(const struct intake *intake);
/* Takes NULL. */
void intake_free(struct intake *intake);

struct results_sink intake_sink(struct intake *intake);
struct alert_listener intake_alert_listener(struct intake *intake);
/* Not for a capture. */
void intake_follow(struct intake *intake, const struct config_change *change);
void intake_carry_orders(struct intake *intake, struct snapshot *snapshot);
void intake_note_gap(struct intake *intake, const struct gap *gap);

enum seal {
    SEAL_FINISHED, /* leaves open the chunks that could still grow */
    SEAL_ALL,      /* with a capture, not while the sink is being called */
    SEAL_LAST,     /* also ends the run */
};

/* Gives the spool what has come, if anything has. Returns the number of the latest batch. */
uint64_t intake_seal(struct intake *intake, enum seal seal);
/* Sets `offered`. */
void intake_read_counters(struct intake *intake, struct store_counters *counters);
