/* What a hub knows in place of an engine's reports: how its shards were at the latest survey. Thread-safe. */
#pragma once

#include "base/json.h"
#include "store/store.h"
#include "web/server.h"

struct fleet_status {
    struct store_status store; /* up only if every shard is */
    int64_t end_ns;            /* every appliance that is capturing has stored all before this */
};

struct fleet *fleet_create(void);
/* Takes NULL. */
void fleet_free(struct fleet *fleet);

struct fleet_status fleet_status(const struct web *web);
/* The answer to /live. */
cJSON *fleet_describe_live(const struct web *web);
