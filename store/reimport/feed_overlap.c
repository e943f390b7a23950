#include "store/reimport/feed_overlap.h"

#include <string.h>

#include "store/ingest/rows.h"

/* A quiet path may take this long to show a journey that is stored already. */
enum { WAIT_S = 300, MOST_WAITING_BYTES = 64 << 20 };

static const char ever_sql[] = "SELECT extract(epoch FROM min(time))::bigint, extract(epoch FROM max(time))::bigint"
                               " FROM hopstitch_private.feed_seconds WHERE appliance = $1";
static const char next_sql[] =
    "SELECT extract(epoch FROM time)::bigint, stream, counters::text, lines::text FROM hopstitch_private.feed_seconds"
    " WHERE appliance = $1 AND time = (SELECT min(time) FROM hopstitch_private.feed_seconds"
    "                                  WHERE appliance = $1 AND time >= to_timestamp($2::bigint))";

enum { SECOND, STREAM, COUNTERS, LINES };

void feed_overlap_init(struct feed_overlap *overlap, struct lookup *lookup, const struct stream_list *streams)
{
    overlap->settings = streams;
    overlap->streams = must_calloc(streams->count + 1, sizeof *overlap->streams);
    overlap->ever = lookup_range(lookup, ever_sql, NULL, 0);
    overlap->seen = (struct second_range){0, -1};
}

void feed_overlap_free(struct feed_overlap *overlap)
{
    for (size_t i = 0; i < overlap->waiting.count; i++)
        buffer_free(&overlap->waiting.items[i].row.channels);
    for (size_t i = 0; overlap->streams && i < overlap->settings->count; i++)
        buffer_free(&overlap->streams[i].passed_channels);
    free(overlap->waiting.items);
    free(overlap->streams);
}

static void read_next_second(struct feed_overlap *overlap, struct lookup *lookup, int64_t from_second)
{
    PGresult *rows = lookup_ask(lookup, next_sql, &from_second, 1);
    overlap->seen = (struct second_range){from_second, PQntuples(rows) ? field_bigint(rows, 0, SECOND) : INT64_MAX};
    for (size_t i = 0; i < overlap->settings->count; i++) {
        struct stream_overlap *stream = &overlap->streams[i];
        stream->has_stored = false;
        stream->stored = (struct feed_changes){0};
        for (int row = 0; row < PQntuples(rows); row++) {
            if (strcmp(overlap->settings->items[i].name, PQgetvalue(rows, row, STREAM)) != 0)
                continue;
            stream->has_stored = true;
            feed_changes_read(&stream->stored, PQgetvalue(rows, row, COUNTERS), PQgetvalue(rows, row, LINES));
        }
    }
    PQclear(rows);
}

bool feed_overlap_hold(struct feed_overlap *overlap, struct lookup *lookup, const struct feed_row *row)
{
    if (!second_range_has(overlap->ever, row->second))
        return false;
    if (!second_range_has(overlap->seen, row->second))
        read_next_second(overlap, lookup, row->second);
    if (row->second != overlap->seen.last || !overlap->streams[row->stream].has_stored)
        return false;
    struct feed_changes *stored = &overlap->streams[row->stream].stored;
    *ARRAY_PUSH(overlap->waiting) = (struct waiting_row){*row, *stored};
    overlap->waiting_bytes += row->channels.length;
    *stored = feed_changes_less(stored, &row->changes); /* a capture's last second comes in two rows */
    return true;
}

static void add_excess(struct stream_overlap *stream, struct draft *draft, struct waiting_row *waiting)
{
    struct feed_row *row = &waiting->row;
    if (stream->passed_second == row->second && stream->passed_channels.length)
        buffer_append(&row->channels, stream->passed_channels.data, stream->passed_channels.length);
    buffer_free(&stream->passed_channels);
    feed_row_add_excess(draft, row, &waiting->stored);
    stream->passed_second = row->second;
    stream->passed_channels = row->channels;
}

void feed_overlap_release(struct feed_overlap *overlap, struct draft *draft, bool shares, int64_t settled_ns)
{
    size_t done = 0;
    for (; done < overlap->waiting.count; done++) {
        struct waiting_row *waiting = &overlap->waiting.items[done];
        if (!shares && waiting->row.second + WAIT_S >= settled_ns / NS_PER_S &&
            overlap->waiting_bytes <= MOST_WAITING_BYTES)
            break;
        overlap->waiting_bytes -= waiting->row.channels.length;
        if (shares)
            add_excess(&overlap->streams[waiting->row.stream], draft, waiting);
        else
            feed_row_add(draft, &waiting->row);
    }
    ARRAY_REMOVE(overlap->waiting, 0, done);
}
