/* Brings a database's schema up to that of sql/, which is built into the binary. */
#pragma once

#include "store/database.h"

struct sql_file {
    const char *folder, *name, *text;
};

/*
 * In the order of their use, then one without a name. Migrations have names that start with a number, and run once. The
 * others run at every upgrade, but those of the folder `hub` only on a hub.
 */
extern const struct sql_file sql_files[];

/* Whether the server's version and the database's encoding will do. */
int migrations_check_server(const struct database *database, struct error *err);

enum schema_kind {
    SCHEMA_STORE,
    SCHEMA_HUB,
    SCHEMA_NEW_HUB, /* a hub, or a database that holds nothing and becomes one */
};

/* All of them or none. Refuses a schema of the other kind, and one that a newer hopstitch made. */
int migrations_apply(struct database *database, enum schema_kind kind, struct error *err);
