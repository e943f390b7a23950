#include "store/ingest/commit.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static int copy_table(struct database *database, const struct loan *loan, enum table table, struct receipt *receipt,
                      struct error *err)
{
    bool begun = false;
    struct record record;
    for (size_t position = 0; batch_next_record(&loan->bytes, &loan->header, &position, &record);) {
        if (record.table != table)
            continue;
        if ((!begun && database_copy_begin(database, table_name(table), table_columns(table), err)) ||
            database_copy_rows(database, record.rows, record.length, err))
            return -1;
        begun = true;
        receipt->journeys += record.journeys;
        receipt->hops += record.hops;
    }
    return begun ? database_copy_end(database, err) : 0;
}

static int copy_records(struct database *database, const struct loan *loan, struct receipt *receipt, struct error *err)
{
    for (enum table table = 0; table < TABLES; table++)
        if (copy_table(database, loan, table, receipt, err))
            return -1;
    char sql[128];
    snprintf(sql, sizeof sql, "SELECT end_batch(%" PRIu64 ", %" PRIu64 ", %" PRIu64 ", $1)", loan->header.run,
             receipt->journeys, receipt->hops);
    const char *notes = loan->header.from_capture ? batch_notes(&loan->bytes, &loan->header) : NULL;
    return database_run(database, STATEMENT(sql, notes), err);
}

/* Bad data would fail for ever and hold up all that follows. 23514 is only a partition that has just been dropped. */
static bool is_hopeless(const char *state)
{
    return strncmp(state, "22", 2) == 0 || strncmp(state, "54", 2) == 0 ||
           (strncmp(state, "23", 2) == 0 && strcmp(state, "23514") != 0 && strcmp(state, "23505") != 0);
}

static enum fate attempt(struct database *database, const struct loan *loan, struct receipt *receipt, struct error *err)
{
    const char *notes = batch_notes(&loan->bytes, &loan->header);
    if (database_run(database, STATEMENT("SELECT prepare_batch($1)", notes), err) ||
        database_run(database, PLAIN_STATEMENT("BEGIN ISOLATION LEVEL READ COMMITTED"), err))
        return FATE_FAILED;
    PGresult *begun = database_query(database, STATEMENT("SELECT begin_batch($1, $2)", notes, loan->drop_cause), err);
    if (!begun)
        return FATE_FAILED;
    bool is_new = PQgetvalue(begun, 0, 0)[0] == 't';
    PQclear(begun);
    if (!is_new)
        return database_run(database, PLAIN_STATEMENT("ROLLBACK"), err) ? FATE_FAILED : FATE_KNOWN;
    if (copy_records(database, loan, receipt, err))
        return FATE_FAILED;
    return database_run(database, PLAIN_STATEMENT("COMMIT"), err) ? FATE_IN_DOUBT : FATE_STORED;
}

static enum fate attempt_live(struct database *database, struct identity *identity, const struct loan *loan,
                              struct receipt *receipt, struct error *err)
{
    struct loan renamed = {.drop_cause = loan->drop_cause};
    if (identity_admit(identity, database, &loan->bytes, &renamed.bytes, err))
        return FATE_FAILED;
    if (!renamed.bytes.length)
        return attempt(database, loan, receipt, err);
    batch_read_header(renamed.bytes.data, renamed.bytes.length, &renamed.header);
    enum fate fate = attempt(database, &renamed, receipt, err);
    buffer_free(&renamed.bytes);
    return fate;
}

struct receipt commit_batch(struct database *database, struct identity *identity, const struct loan *loan,
                            struct error *err)
{
    struct receipt receipt = {0};
    receipt.fate = loan->header.from_capture ? attempt(database, loan, &receipt, err)
                                             : attempt_live(database, identity, loan, &receipt, err);
    if (receipt.fate == FATE_FAILED && is_hopeless(database->state))
        receipt.fate = FATE_REFUSED;
    if (receipt.fate != FATE_STORED && receipt.fate != FATE_KNOWN)
        database_close(database);
    return receipt;
}
