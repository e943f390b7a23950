/* Turns results and alerts into sealed batches for the spool. Thread-safe. */
#pragma once

#include "store/draft.h"
#include "store/spool.h"

struct intake;

struct intake *intake_create(const struct run *run, const struct store_options *options, struct spool *spool);
/* Takes NULL. */
void intake_free(struct intake *intake);

struct results_sink intake_sink(struct intake *intake);
struct alert_listener intake_alert_listener(struct intake *intake);

enum seal {
    SEAL_FINISHED, /* leaves open the chunks that could still grow */
    SEAL_ALL,
    SEAL_LAST, /* also ends the run */
};

/* Gives the spool what has come, if anything has. Returns the number of the latest batch. */
uint64_t intake_seal(struct intake *intake, enum seal seal);
/* Sets `offered`. */
void intake_read_counters(struct intake *intake, struct store_counters *counters);
