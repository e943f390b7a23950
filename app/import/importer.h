/*
 * Captures into the store, for `import` and `run --replay`: so that nothing counts twice, and so that files which are
 * imported one by one give what they would together.
 *
 * At the end of its files the engine is paused, and its state and the alerts' are kept in the database. A second engine
 * then goes on from that state and ends at once. What it gives is the tail: the journeys that were still open. The
 * import of the next file takes the tail out again, and goes on from the same state.
 */
#pragma once

#include "app/import/plan.h"
#include "app/runtime/replay.h"
#include "store/store.h"

struct importer;

/* Opens the files and the codecs, so that bad input is refused before there is a store. */
struct importer *importer_open(const struct config *config, const struct replay_options *options,
                               const struct import_choices *choices, struct error *err);
/*
 * Gives all results to the sinks, which must pass them to the store and the alerts, and finishes the alerts. The caller
 * then flushes the store. After a failure, closing the store takes out what was stored.
 */
int importer_run(struct importer *importer, struct store *store, struct alerts *alerts, struct error *err);
/* After a failure: the file that was refused for what it holds, or NULL. */
const char *importer_refused_path(const struct importer *importer);
/* How many packets were not decoded, because the capture that it continued has them. */
uint64_t importer_passed_packets(const struct importer *importer);
/* The origin tables that the sinks were shown last until here. Takes NULL. */
void importer_free(struct importer *importer);
