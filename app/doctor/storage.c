#include <errno.h>
#include <libgen.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "app/doctor/checks.h"
#include "base/units.h"
#include "store/server/migrations.h"
#include "store/server/server.h"

#define CONNECT_NS (5 * NS_PER_S)
#define LEAST_FREE_BYTES INT64_C(1000000000)

static int64_t most_bytes(const struct config *config)
{
    return config->store.spool_size + (config->evidence.enabled ? config->evidence.size : 0) +
           (config->store.dsn ? 0 : config->store.retention.size);
}

static void check_room(const struct config *config, const struct statfs *disk, struct checkup *checkup)
{
    int64_t free_bytes = (int64_t)(disk->f_bavail * disk->f_frsize), wanted_bytes = most_bytes(config);
    /* What hopstitch already holds counts towards its limits, so only the whole disk's size is sure to be too small. */
    int64_t disk_bytes = (int64_t)(disk->f_blocks * disk->f_frsize);
    enum grade grade = free_bytes >= wanted_bytes      ? GRADE_OK
                       : free_bytes < LEAST_FREE_BYTES ? GRADE_FAULT
                                                       : GRADE_WARNING;
    checkup_note(checkup, grade, "%s has %s free of %s, and the config lets it grow to %s", config->store.data_dir,
                 format_size(free_bytes).text, format_size(disk_bytes).text, format_size(wanted_bytes).text);
    if (grade != GRADE_OK)
        checkup_advise(checkup, "unless it already holds the difference, old data will go early; make room or lower "
                                "store.retention.size, store.spool_size and evidence.size");
}

void check_disk(const struct patient *patient, struct checkup *checkup)
{
    const char *data_dir = patient->config->store.data_dir;
    char path[PATH_MAX], *nearest = path;
    snprintf(path, sizeof path, "%s", data_dir);
    while (access(nearest, F_OK) && errno == ENOENT && strcmp(nearest, ".") != 0)
        nearest = dirname(nearest);
    struct statfs disk;
    if (access(nearest, W_OK | X_OK) || statfs(nearest, &disk)) {
        checkup_note(checkup, GRADE_FAULT, "cannot write to %s: %m", nearest);
        checkup_advise(checkup, "run this as the appliance's user, or choose another store.data_dir");
        return;
    }
    check_room(patient->config, &disk, checkup);
    if (disk.f_type == TMPFS_MAGIC) {
        checkup_note(checkup, GRADE_WARNING, "%s is in memory, and a reboot empties it", data_dir);
        checkup_advise(checkup, "set store.data_dir to a folder on a disk");
    }
}

/* One that has been set up needs no more rights than it has. */
static const char rights_sql[] =
    "SELECT NOT pg_is_in_recovery(), to_regnamespace('hopstitch_private') IS NOT NULL"
    " OR has_database_privilege(current_database(), 'CREATE'), quote_ident(current_database()),"
    " quote_ident(current_user)";

static void judge_rights(const PGresult *rights, int version, struct checkup *checkup)
{
    const char *name = PQgetvalue(rights, 0, 2), *user = PQgetvalue(rights, 0, 3);
    if (PQgetvalue(rights, 0, 0)[0] != 't') {
        checkup_note(checkup, GRADE_FAULT, "the server is a standby, which cannot be written to");
        checkup_advise(checkup, "name the primary in store.dsn");
    } else if (PQgetvalue(rights, 0, 1)[0] != 't') {
        checkup_note(checkup, GRADE_FAULT, "%s may not create schemas in the database %s", user, name);
        checkup_advise(checkup, "GRANT CREATE ON DATABASE %s TO %s", name, user);
    } else {
        checkup_note(checkup, GRADE_OK, "PostgreSQL %d answers, and %s may use the database %s", version, user, name);
    }
}

static void check_named_database(const char *dsn, struct checkup *checkup)
{
    struct database database = {.dsn = dsn};
    struct error err;
    PGresult *rights = NULL;
    database_allow(&database, CONNECT_NS);
    if (database_connect(&database, "SET default_transaction_read_only = on", &err) ||
        !(rights = database_query(&database, PLAIN_STATEMENT(rights_sql), &err))) {
        checkup_note(checkup, GRADE_FAULT, "cannot reach PostgreSQL: %s", err.text);
        checkup_advise(checkup, "start the server, or correct store.dsn; without that key, hopstitch runs its own");
    } else if (migrations_check_server(&database, &err)) {
        checkup_note(checkup, GRADE_FAULT, "cannot use the database: %s", err.text);
        checkup_advise(checkup, "name another in store.dsn; without that key, hopstitch runs its own");
    } else {
        judge_rights(rights, PQserverVersion(database.connection) / 10000, checkup);
    }
    PQclear(rights);
    database_close(&database);
}

void check_database(const struct patient *patient, struct checkup *checkup)
{
    const struct store_settings *store = &patient->config->store;
    char initdb[PATH_MAX];
    struct error err;
    if (store->dsn) {
        check_named_database(store->dsn, checkup);
    } else if (server_find_initdb(store->data_dir, initdb, &err)) {
        checkup_note(checkup, GRADE_FAULT, "%s", err.text);
        checkup_advise(checkup, "install that package with apt, or name a server in store.dsn");
    } else {
        checkup_note(checkup, GRADE_OK, "the private PostgreSQL can run, from %s", dirname(initdb));
    }
}
