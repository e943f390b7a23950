#include "store/reimport/lookup.h"

#include "base/clock.h"
#include "store/ingest/rows.h"

#define PATIENCE_NS (20 * NS_PER_S)
#define QUERY_NS (60 * NS_PER_S)
#define PAUSE_NS (100 * NS_PER_MS)

PGresult *lookup_ask(struct lookup *lookup, const char *sql, const char *const *parameters, size_t count)
{
    PGresult *rows = NULL;
    for (int64_t give_up_ns = clock_steady_ns() + PATIENCE_NS; !lookup->failed; clock_sleep_ns(PAUSE_NS)) {
        enum query_outcome outcome =
            pool_query(lookup->pool, &(struct query){sql, count, parameters, QUERY_NS, true}, &rows, &lookup->failure);
        if (outcome == QUERY_DONE)
            break;
        if (outcome == QUERY_FAILED || clock_steady_ns() > give_up_ns) {
            error_prefix(&lookup->failure, "cannot see what is stored already");
            lookup->failed = true;
        }
    }
    return rows;
}

void lookup_start(struct lookup *lookup)
{
    PGresult *rows = lookup_ask(lookup, "SELECT * FROM hopstitch_private.stored_period($1)", &lookup->appliance, 1);
    const bool has_any = PQntuples(rows) && !PQgetisnull(rows, 0, 0);
    lookup->first_second = has_any ? field_bigint(rows, 0, 0) : 0;
    lookup->last_second = has_any ? field_bigint(rows, 0, 1) : -1;
    PQclear(rows);
}
