/* Sums the histograms of seconds into minutes, and those into hours. */
#pragma once

#include "store/database.h"

/*
 * Each minute and hour that is over or has gone quiet; with `capture_ended`, long unfinished ones too. Each is its own
 * transaction, so that ingest never waits for long. After a failure, the connection must be closed.
 */
int roll_up(struct database *database, const char *appliance, bool capture_ended, struct error *err);
