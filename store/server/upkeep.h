/* The thread that rolls histograms up, applies retention and measures what is stored, away from ingest. */
#pragma once

#include "store/ingest/writer.h"
#include "store/store.h"

struct upkeep;

struct upkeep *upkeep_start(struct server *server, struct writer *writer, const struct store_options *options,
                            const struct identity *identity, struct error *err);
/* Takes NULL. */
void upkeep_stop(struct upkeep *upkeep);

/* Those whose first and last seconds it reports. */
void upkeep_set_paths(struct upkeep *upkeep, const struct path_list *paths);
/* Waits for a whole round that begins after the call. For `capture_ended`, see roll_up(). */
void upkeep_catch_up(struct upkeep *upkeep, bool capture_ended);
/* Sets both sizes, `disk_is_full`, the instants and `partitions_dropped`; and clears `up` if it cannot connect. */
void upkeep_read_status(struct upkeep *upkeep, struct store_status *status);
