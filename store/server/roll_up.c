#include "store/server/roll_up.h"

#include <stdio.h>

#include "store/values/value_sums.h"

/* Past either, what has been summed so far is written. Rows add up, so that costs only room in the database. */
enum { MOST_VALUES = 1 << 20, MOST_ENTRIES = 4 << 20 };

enum { DUE_PATH, DUE_SECOND, DUE_STEPS, DUE_DIMENSIONS };
enum { MADE_PART, MADE_FROM_PARTS };

struct level {
    const char *span, *source, *target;
};

/* One dimension of one path, in one minute or hour. */
struct summing {
    struct database *database;
    const struct level *level;
    size_t step_count;
    struct value_rows rows;
    struct dimension_values sums;
};

#define IN_PERIOD                                                            \
    " appliance = $1 AND path_id = $2 AND time >= to_timestamp($3::bigint) " \
    "AND time < to_timestamp($3::bigint + 60 * $4::integer)"
#define TO_BE_SUMMED IN_PERIOD " AND grouped AND part = ANY ($5::bigint[]) AND dimension = $6"

static int write_hop(struct summing *summing, size_t hop, struct error *err)
{
    struct buffer rows = {0};
    value_rows_write(&summing->rows, hop, &summing->sums.table, &summing->sums.hops[hop], &rows);
    value_histograms_free(&summing->sums.hops[hop]);
    int failed =
        rows.length && (database_copy_begin(summing->database, summing->level->target, VALUE_ROW_COLUMNS, err) ||
                        database_copy_rows(summing->database, rows.data, rows.length, err) ||
                        database_copy_end(summing->database, err));
    buffer_free(&rows);
    return failed;
}

static int write_hops_before(struct summing *summing, size_t end, struct error *err)
{
    for (size_t hop = 0; hop < end; hop++)
        if (summing->sums.hops[hop].totals.count && write_hop(summing, hop, err))
            return -1;
    return 0;
}

static int keep_within_limits(struct summing *summing, struct error *err)
{
    size_t entries = 0;
    for (size_t hop = 0; hop <= OUTCOMES_HOP; hop++)
        entries += summing->sums.hops[hop].merged;
    if (entries <= MOST_ENTRIES && summing->sums.table.places.count <= MOST_VALUES)
        return 0;
    int failed = write_hops_before(summing, OUTCOMES_HOP + 1, err);
    value_table_free(&summing->sums.table);
    return failed;
}

static int take_chunk(struct summing *summing, const PGresult *rows, int row, struct error *err)
{
    value_sums_add_chunk(&summing->sums, summing->step_count, summing->rows.dimension, rows, row);
    return keep_within_limits(summing, err);
}

/* They come in order of their hops, with the outcomes last. */
static int take_row(struct summing *summing, const PGresult *rows, int row, struct error *err)
{
    value_sums_add_row(&summing->sums, rows, row);
    return write_hops_before(summing, value_sums_hop_of(rows, row), err) || keep_within_limits(summing, err);
}

/* The statement declares the cursor `source`. */
static int take_all(struct summing *summing, const struct statement *statement,
                    int (*take)(struct summing *, const PGresult *, int, struct error *), struct error *err)
{
    int failed = database_run(summing->database, statement, err);
    for (bool more = true; more && !failed;) {
        PGresult *rows = database_query(summing->database, PLAIN_STATEMENT("FETCH 64 FROM source"), err);
        failed = !rows;
        more = PQntuples(rows) == 64;
        for (int row = 0; row < PQntuples(rows) && !failed; row++)
            failed = take(summing, rows, row, err);
        PQclear(rows);
    }
    return failed || database_run(summing->database, PLAIN_STATEMENT("CLOSE source"), err);
}

static int sum_dimension(struct summing *summing, const char *path_id, const char *second, const char *parts,
                         struct error *err)
{
    static const char chunks_sql[] =
        "DECLARE source BINARY NO SCROLL CURSOR FOR SELECT " SUMMED_CHUNK_COLUMNS " FROM chunks WHERE" IN_PERIOD
        " AND part IN (SELECT unnest(chunk_parts) FROM second_histograms WHERE" TO_BE_SUMMED " AND hop = 0)";
    char rows_sql[1024], dimension[24];
    snprintf(rows_sql, sizeof rows_sql,
             "DECLARE source BINARY NO SCROLL CURSOR FOR SELECT " SUMMED_VALUE_COLUMNS " FROM %s WHERE" TO_BE_SUMMED
             " AND hop <> 0 ORDER BY hop < 0, hop",
             summing->level->source);
    snprintf(dimension, sizeof dimension, "%zu", summing->rows.dimension + 1);
    const char *parameters[] = {summing->rows.appliance, path_id, second, summing->level->span, parts, dimension};
    bool of_seconds = strcmp(summing->level->span, "1") == 0;
    int failed = (of_seconds && take_all(summing, &(struct statement){chunks_sql, COUNT_OF(parameters), parameters},
                                         take_chunk, err)) ||
                 take_all(summing, &(struct statement){rows_sql, COUNT_OF(parameters), parameters}, take_row, err) ||
                 write_hops_before(summing, OUTCOMES_HOP + 1, err);
    for (size_t hop = 0; hop <= OUTCOMES_HOP; hop++)
        value_histograms_free(&summing->sums.hops[hop]);
    value_table_free(&summing->sums.table);
    return failed;
}

static int64_t number_at(const PGresult *rows, int row, int column)
{
    return strtoll(PQgetvalue(rows, row, column), NULL, 10);
}

static int roll_up_one(struct database *database, const struct level *level, const char *appliance, const PGresult *due,
                       int row, struct error *err)
{
    const char *path_id = PQgetvalue(due, row, DUE_PATH), *second = PQgetvalue(due, row, DUE_SECOND);
    if (database_run(
            database,
            STATEMENT("SELECT ensure_partition($1, $2, to_timestamp($3::bigint))", level->target, appliance, second),
            err) ||
        database_run(database,
                     PLAIN_STATEMENT("BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL cursor_tuple_fraction = 1"), err))
        return -1;
    PGresult *made = database_query(
        database,
        STATEMENT("SELECT * FROM roll_up_one($1, $2, to_timestamp($3::bigint))", path_id, level->span, second), err);
    int failed = !made;
    size_t dimensions = failed || PQgetisnull(made, 0, MADE_FROM_PARTS) ? 0 : number_at(due, row, DUE_DIMENSIONS);
    for (size_t i = 0; i < dimensions && !failed; i++) {
        struct value_rows rows = {number_at(due, row, DUE_SECOND), number_at(due, row, DUE_PATH),
                                  number_at(made, 0, MADE_PART), appliance, i};
        struct summing summing = {database, level, number_at(due, row, DUE_STEPS), rows};
        failed = sum_dimension(&summing, path_id, second, PQgetvalue(made, 0, MADE_FROM_PARTS), err);
    }
    PQclear(made);
    return failed || database_run(database, PLAIN_STATEMENT("COMMIT"), err);
}

int roll_up(struct database *database, const char *appliance, bool capture_ended, struct error *err)
{
    static const struct level levels[] = {{"1", "second_histograms", "minute_histograms"},
                                          {"60", "minute_histograms", "hour_histograms"}};
    int failed = 0;
    for (const struct level *level = levels; level < levels + COUNT_OF(levels) && !failed; level++) {
        PGresult *due = database_query(
            database,
            STATEMENT("SELECT * FROM due_roll_ups($1, $2, $3)", appliance, level->span, capture_ended ? "t" : "f"),
            err);
        failed = !due;
        for (int row = 0; row < PQntuples(due) && !failed; row++)
            failed = roll_up_one(database, level, appliance, due, row, err);
        PQclear(due);
    }
    return failed ? -1 : 0;
}
