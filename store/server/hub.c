#include "store/server/hub.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/json.h"
#include "store/server/migrations.h"

#define CONNECT_NS (10 * NS_PER_S)
#define WORK_NS (120 * NS_PER_S)

int hub_connect(struct database *database, const struct server *server, bool create, struct error *err)
{
    *database = (struct database){.dsn = server_dsn(server)};
    database_allow(database, CONNECT_NS);
    if (database_connect(database, "SET search_path = hopstitch_private; SET timezone = UTC; SET jit = off", err))
        return error_prefix(err, "cannot connect to PostgreSQL");
    database_allow(database, WORK_NS);
    if (migrations_apply(database, create ? SCHEMA_NEW_HUB : SCHEMA_HUB, err))
        return error_prefix(err, "cannot use the database as a hub");
    return 0;
}

/* As a JSON object, for the caller to free. The DSN may hold a password, so errors do not repeat it. */
static char *read_dsn(const char *dsn, struct error *err)
{
    PQconninfoOption *options = PQconninfoParse(dsn, NULL);
    if (!options) {
        error_set(err, "the DSN must be like 'host=HOST dbname=NAME user=USER' or postgresql://USER@HOST/NAME");
        return NULL;
    }
    cJSON *settings = cJSON_CreateObject();
    for (const PQconninfoOption *option = options; option->keyword; option++)
        if (option->val)
            json_add_text(settings, option->keyword, option->val);
    char *text = cJSON_PrintUnformatted(settings);
    cJSON_Delete(settings);
    PQconninfoFree(options);
    return text;
}

int hub_add_shard(struct database *database, const char *name, const char *dsn, struct error *err)
{
    char *settings = read_dsn(dsn, err);
    int failed = !settings || database_run(database, STATEMENT("SELECT add_shard($1, $2)", name, settings), err);
    free(settings);
    return failed ? error_prefix(err, "cannot add the shard %s", name) : 0;
}

int hub_remove_shard(struct database *database, const char *name, struct error *err)
{
    return database_run(database, STATEMENT("SELECT remove_shard($1)", name), err);
}
