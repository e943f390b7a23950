/* A hub's database, which holds nothing but the way to its shards. docs/fleet.md describes it. */
#pragma once

#include "store/database.h"
#include "store/server/server.h"

/*
 * Connects, with hopstitch_private as the search path, and brings the schema up to date. With `create`, an empty
 * database becomes a hub. The caller closes `database` either way.
 */
int hub_connect(struct database *database, const struct server *server, bool create, struct error *err);

/* `dsn` is how the hub's server reaches the shard. One of that name is replaced. */
int hub_add_shard(struct database *database, const char *name, const char *dsn, struct error *err);
int hub_remove_shard(struct database *database, const char *name, struct error *err);
