#include "store/ingest/commit.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"

/* The digests that were new, ascending. */
struct claims {
    int64_t *digests;
    size_t count;
};

static int compare_digests(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

static PGresult *send_claims(struct database *database, const struct loan *loan, struct error *err)
{
    struct buffer digests = {0}, seconds = {0}, are_chunks = {0};
    struct record record;
    for (size_t position = 0; batch_next_record(&loan->bytes, &loan->header, &position, &record);) {
        const char *comma = digests.length ? "," : "";
        buffer_printf(&digests, "%s%" PRId64, comma, (int64_t)record.digest);
        buffer_printf(&seconds, "%s%" PRId64, comma, record.second);
        buffer_printf(&are_chunks, "%s%d", comma, record.table == TABLE_CHUNKS);
    }
    PGresult *rows = database_query(
        database,
        STATEMENT("SELECT d FROM claim($1, string_to_array($2, ',')::bigint[], string_to_array($3, ',')::bigint[],"
                  "                    string_to_array($4, ',')::boolean[]) d ORDER BY d",
                  batch_notes(&loan->bytes, &loan->header), buffer_text(&digests), buffer_text(&seconds),
                  buffer_text(&are_chunks)),
        err);
    buffer_free(&digests);
    buffer_free(&seconds);
    buffer_free(&are_chunks);
    return rows;
}

static int claim(struct database *database, const struct loan *loan, struct claims *claims, struct error *err)
{
    PGresult *rows = send_claims(database, loan, err);
    if (!rows)
        return -1;
    claims->count = PQntuples(rows);
    claims->digests = must_calloc(claims->count + 1, sizeof *claims->digests);
    for (size_t i = 0; i < claims->count; i++)
        claims->digests[i] = strtoll(PQgetvalue(rows, (int)i, 0), NULL, 10);
    PQclear(rows);
    return 0;
}

static int copy_table(struct database *database, const struct loan *loan, enum table table, const struct claims *claims,
                      struct receipt *receipt, struct error *err)
{
    bool begun = false;
    struct record record;
    for (size_t position = 0; batch_next_record(&loan->bytes, &loan->header, &position, &record);) {
        if (record.table != table || (claims->digests && !bsearch(&record.digest, claims->digests, claims->count,
                                                                  sizeof *claims->digests, compare_digests)))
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
    struct claims claims = {0};
    int failed = loan->header.from_capture && claim(database, loan, &claims, err);
    for (enum table table = 0; table < TABLES && !failed; table++)
        failed = copy_table(database, loan, table, &claims, receipt, err);
    free(claims.digests);
    if (failed)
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
