#include "store/reimport/feed_overlap.h"

#include <string.h>

#include "store/ingest/rows.h"

/* A quiet path may take this long to show a journey that is stored already. */
enum { WAIT_S = 300 };

static const char ever_sql[] = "SELECT extract(epoch FROM min(time))::bigint, extract(epoch FROM max(time))::bigint"
                               " FROM hopstitch_private.feed_seconds WHERE appliance = $1";
static const char next_sql[] =
    "SELECT extract(epoch FROM time)::bigint, stream, counters::text, lines::text FROM hopstitch_private.feed_seconds"
    " WHERE appliance = $1 AND time = (SELECT min(time) FROM hopstitch_private.feed_seconds"
    "                                  WHERE appliance = $1 AND time >= to_timestamp($2::bigint))";

enum { SECOND, STREAM, COUNTERS, LINES };

void feed_overlap_init(struct feed_overlap *overlap, struct lookup *lookup)
{
    overlap->ever = lookup_range(lookup, ever_sql, NULL, 0);
    overlap->seen = (struct second_range){0, -1};
}

void feed_overlap_free(struct feed_overlap *overlap)
{
    free(overlap->waiting.items);
}

static void read_next_second(struct feed_overlap *overlap, struct lookup *lookup, const struct stream_list *streams,
                             int64_t from_second)
{
    memset(overlap->has_stored, 0, sizeof overlap->has_stored);
    memset(overlap->stored, 0, sizeof overlap->stored);
    PGresult *rows = lookup_ask(lookup, next_sql, &from_second, 1);
    overlap->seen = (struct second_range){from_second, PQntuples(rows) ? field_bigint(rows, 0, SECOND) : INT64_MAX};
    for (int row = 0; row < PQntuples(rows); row++) {
        for (size_t i = 0; i < streams->count; i++) {
            if (strcmp(streams->items[i].name, PQgetvalue(rows, row, STREAM)) != 0)
                continue;
            overlap->has_stored[i] = true;
            feed_changes_read(&overlap->stored[i], PQgetvalue(rows, row, COUNTERS), PQgetvalue(rows, row, LINES));
        }
    }
    PQclear(rows);
}

bool feed_overlap_hold(struct feed_overlap *overlap, struct lookup *lookup, const struct stream_list *streams,
                       const struct feed_row *row)
{
    if (!second_range_has(overlap->ever, row->second))
        return false;
    if (!second_range_has(overlap->seen, row->second))
        read_next_second(overlap, lookup, streams, row->second);
    if (row->second != overlap->seen.last || !overlap->has_stored[row->stream])
        return false;
    struct feed_changes *stored = &overlap->stored[row->stream];
    *ARRAY_PUSH(overlap->waiting) = (struct waiting_row){*row, *stored};
    *stored = feed_changes_less(stored, &row->changes); /* a capture's last second comes in two rows */
    return true;
}

void feed_overlap_release(struct feed_overlap *overlap, struct draft *draft, bool shares, int64_t settled_ns)
{
    size_t done = 0;
    for (; done < overlap->waiting.count; done++) {
        const struct waiting_row *waiting = &overlap->waiting.items[done];
        if (shares)
            feed_row_add_excess(draft, &waiting->row, &waiting->stored);
        else if (waiting->row.second + WAIT_S < settled_ns / NS_PER_S)
            feed_row_add(draft, &waiting->row);
        else
            break;
    }
    ARRAY_REMOVE(overlap->waiting, 0, done);
}
