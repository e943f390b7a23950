/* Journeys or orders on standard output, in constant memory. */
#pragma once

#include "base/zone.h"
#include "store/database.h"
#include "store/export/cursor.h"
#include "store/query/printing.h"

/* For database_connect. */
#define EXPORT_SETUP \
    "SET search_path = hopstitch; SET timezone = UTC; SET jit = off; SET client_connection_check_interval = '1s'"

struct export_request {
    enum export_kind kind;
    enum print_format format;
    const char *path, *appliance; /* or NULL */
    int64_t from_ns, to_ns;
    const struct zone *zone; /* for messages */
};

/* Refuses a path or appliance that the database does not know. `last_ns` is the last second that has any of the kind.
 */
int export_check(struct database *database, const struct export_request *request, int64_t *last_ns, struct error *err);
/* What the view has now. */
int export_view(struct database *database, const struct export_request *request, struct error *err);

/* Starts with the first three set. It outlasts a connection. */
struct follower {
    const struct export_request *request;
    struct export_cursor cursor;
    bool has_header;

    bool has_started, arrival_is_done;
    bool had_trouble;
    struct error last_trouble;
};

enum { FOLLOWER_CAUGHT_UP = 1 };

/*
 * Prints the next page of rows, with no transaction open meanwhile, so a slow reader holds nothing up. After a failure
 * of the database it may be called again.
 */
int follower_step(struct follower *follower, struct database *database, struct error *err);
/* Says so if imports have rows that are not final yet. */
int follower_note_held(const struct follower *follower, struct database *database, struct error *err);
