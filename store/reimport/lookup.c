#include "store/reimport/lookup.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/units.h"
#include "store/ingest/rows.h"

#define PATIENCE_NS (20 * NS_PER_S)
#define QUERY_NS (60 * NS_PER_S)
#define PAUSE_NS (100 * NS_PER_MS)

enum { MOST_NUMBERS = 2 };

PGresult *lookup_ask(struct lookup *lookup, const char *sql, const int64_t *numbers, size_t count)
{
    struct short_text texts[MOST_NUMBERS];
    const char *parameters[1 + MOST_NUMBERS] = {lookup->appliance};
    for (size_t i = 0; i < count; i++) {
        snprintf(texts[i].text, sizeof texts[i].text, "%" PRId64, numbers[i]);
        parameters[1 + i] = texts[i].text;
    }
    PGresult *rows = NULL;
    for (int64_t give_up_ns = clock_steady_ns() + PATIENCE_NS; !lookup->failed; clock_sleep_ns(PAUSE_NS)) {
        enum query_outcome outcome = pool_query(
            lookup->pool, &(struct query){sql, 1 + count, parameters, QUERY_NS, true}, &rows, &lookup->failure);
        if (outcome == QUERY_DONE)
            break;
        if (outcome == QUERY_FAILED || clock_steady_ns() > give_up_ns) {
            error_prefix(&lookup->failure, "cannot see what is stored already");
            lookup->failed = true;
        }
    }
    return rows;
}

struct second_range lookup_range(struct lookup *lookup, const char *sql, const int64_t *numbers, size_t count)
{
    struct second_range range = {0, -1};
    PGresult *rows = lookup_ask(lookup, sql, numbers, count);
    if (PQntuples(rows) && !PQgetisnull(rows, 0, 0))
        range = (struct second_range){field_bigint(rows, 0, 0), field_bigint(rows, 0, 1)};
    PQclear(rows);
    return range;
}
