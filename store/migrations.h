/* Brings a database's schema up to that of sql/, which is built into the binary. */
#pragma once

#include "store/database.h"

struct sql_file {
    const char *name, *text;
};

/* In order of name, then one without a name. Those whose names start with a number are the migrations. */
extern const struct sql_file sql_files[];

/* Whether the server's version and the database's encoding will do. */
int migrations_check_server(const struct database *database, struct error *err);
/* All of them or none. Refuses a schema that a newer hopstitch made. */
int migrations_apply(struct database *database, struct error *err);
