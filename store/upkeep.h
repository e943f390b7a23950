/* The thread that rolls histograms up, applies retention and measures what is stored, away from ingest. */
#pragma once

#include "store/store.h"

struct upkeep;

struct upkeep *upkeep_start(const char *dsn, const struct store_options *options, struct error *err);
/* Takes NULL. */
void upkeep_stop(struct upkeep *upkeep);

/* Waits for a whole round that begins after the call. With `everything`, unfinished minutes and hours are rolled up. */
void upkeep_catch_up(struct upkeep *upkeep, bool everything);
/* Sets `database_bytes`, `first_ns`, `last_ns` and `partitions_dropped`. */
void upkeep_read_status(struct upkeep *upkeep, struct store_status *status);
