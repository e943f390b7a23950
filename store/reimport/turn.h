/*
 * A capture is compared with what is stored already, so the captures of one name are stored one at a time. The turn is
 * an advisory lock on a connection of its own, which the server frees however the process ends.
 */
#pragma once

#include "store/database.h"

/* Starts as `{0}`. */
struct turn {
    struct database database;
    const char *appliance;
    char *since; /* by the server's clock; NULL unless it has the turn */
};

/* Waits for as long as it takes, but fails once SIGINT or SIGTERM is pending. Both texts must outlive the turn. */
int turn_take(struct turn *turn, const char *dsn, const char *appliance, struct error *err);
/* Once all of `run` is committed. Warns if another capture was stored meanwhile. Does nothing without the turn. */
void turn_end(struct turn *turn, uint64_t run);
/* Without that look, and also after a failure to take it. */
void turn_free(struct turn *turn);
