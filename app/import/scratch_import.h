/* Captures in a database that lasts only while a command reads it, so that it need not know captures from the rest. */
#pragma once

#include <signal.h>

#include "app/runtime/config.h"

/* Starts as `{0}`. */
struct scratch_import {
    char *folder;
    struct server *server;
    sigset_t old_mask;
};

/* Points the config's store at the database. Histograms and health are stored, but no journeys. */
int scratch_import_begin(struct scratch_import *scratch, struct config *config, const char *const *paths, size_t count,
                         struct error *err);
/* Deletes it, even after a failure. Only then does a signal to stop take effect. */
void scratch_import_end(struct scratch_import *scratch);
