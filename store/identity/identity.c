#include "store/identity/identity.h"

#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/units.h"
#include "store/identity/renaming.h"

#define PAUSE_NS (100 * NS_PER_MS)
/* By then the keepalives of writing_setup have ended the session of a host that vanished. */
#define LONGEST_DOUBT_NS (40 * NS_PER_S)

enum { ADMITTED_NAME, ADMITTED_IS_OTHER, ADMITTED_NEW_HOME, ADMITTED_HOLDERS_BATCH };

struct identity {
    const char *wanted;
    uint64_t run;
    struct home home;
    bool is_live, has_looked_up;
    atomic_bool is_confirmed, is_new_clone;
    const char *_Atomic name;
    ARRAY_OF(char *) names; /* all that it has had, which other threads may still hold */
};

struct identity *identity_create(const char *wanted, uint64_t run, struct home home, bool is_live)
{
    struct identity *identity = must_calloc(1, sizeof *identity);
    *identity = (struct identity){wanted, run, home, is_live, .name = wanted};
    return identity;
}

void identity_free(struct identity *identity)
{
    if (!identity)
        return;
    if (identity->is_live) /* again, in case the disk was full at the start */
        data_dir_set_home(&identity->home, identity->home.id);
    for (size_t i = 0; i < identity->names.count; i++)
        free(identity->names.items[i]);
    free(identity->names.items);
    free(identity);
}

const char *identity_name(const struct identity *identity)
{
    return identity->name;
}

bool identity_is_confirmed(const struct identity *identity)
{
    return identity->is_confirmed;
}

bool identity_is_new_clone(const struct identity *identity)
{
    return identity->is_new_clone;
}

static void take_name(struct identity *identity, const char *name)
{
    if (strcmp(name, identity->name) == 0)
        return;
    identity->name = *ARRAY_PUSH(identity->names) = must_strdup(name);
    log_note("the name '%s' is another appliance's, so this one is '%s'", identity->wanted, name);
}

int identity_announce(struct identity *identity, struct database *database, struct error *err)
{
    if (identity->is_live &&
        database_run(database, STATEMENT("SELECT show_life($1)", format_digits(identity->run).text), err))
        return -1;
    if (identity->has_looked_up)
        return 0;
    PGresult *rows = database_query(
        database, STATEMENT("SELECT name_of($1, $2)", identity->wanted, format_digits(identity->home.id).text), err);
    if (!rows)
        return -1;
    take_name(identity, PQgetvalue(rows, 0, 0));
    PQclear(rows);
    identity->has_looked_up = true;
    identity->is_confirmed = !identity->is_live;
    return 0;
}

static PGresult *ask_until_answered(const struct identity *identity, struct database *database, const char *notes,
                                    struct error *err)
{
    int64_t seen_batch = INT64_MAX, sure_ns = clock_steady_ns() + LONGEST_DOUBT_NS;
    for (;; clock_sleep_ns(PAUSE_NS)) {
        PGresult *rows =
            database_query(database,
                           STATEMENT("SELECT * FROM admit($1, $2, $3, $4, $5)", notes,
                                     format_digits(identity->run).text, format_digits(identity->home.id).text,
                                     format_digits(identity->home.place_ns).text, format_digits(seen_batch).text),
                           err);
        if (!rows || !PQgetisnull(rows, 0, ADMITTED_NAME))
            return rows;
        seen_batch = clock_steady_ns() > sure_ns ? -1 : strtoll(PQgetvalue(rows, 0, ADMITTED_HOLDERS_BATCH), NULL, 10);
        PQclear(rows);
    }
}

int identity_admit(struct identity *identity, struct database *database, const struct buffer *batch,
                   struct buffer *renamed, struct error *err)
{
    struct batch_header header;
    batch_read_header(batch->data, batch->length, &header);
    PGresult *rows = ask_until_answered(identity, database, batch_notes(batch, &header), err);
    if (!rows)
        return -1;
    const char *name = PQgetvalue(rows, 0, ADMITTED_NAME);
    uint64_t new_home = strtoull(PQgetvalue(rows, 0, ADMITTED_NEW_HOME), NULL, 10);
    if (new_home && new_home != identity->home.id)
        data_dir_set_home(&identity->home, new_home);
    if (new_home == identity->run)
        identity->is_new_clone = true;
    if (header.run == identity->run) {
        take_name(identity, name);
        identity->is_confirmed = true;
    }
    if (PQgetvalue(rows, 0, ADMITTED_IS_OTHER)[0] == 't')
        *renamed = batch_renamed(batch, header, name);
    PQclear(rows);
    return 0;
}
