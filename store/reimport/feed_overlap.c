#include "store/reimport/feed_overlap.h"

#include "store/database.h"
#include "store/ingest/rows.h"

void feed_overlap_init(struct feed_overlap *overlap, const struct stream_list *streams)
{
    *overlap = (struct feed_overlap){
        streams->count, must_calloc(streams->count + 1, sizeof *overlap->streams), {"incidents", ""}, {"clocks", ""}};
    for (size_t i = 0; i < streams->count; i++)
        overlap->streams[i] = (struct stream_overlap){{"feed", streams->items[i].name},
                                                      {"incidents", streams->items[i].name},
                                                      {"orders", streams->items[i].name},
                                                      -1};
}

void feed_overlap_free(struct feed_overlap *overlap)
{
    for (size_t i = 0; i < overlap->stream_count; i++) {
        stored_ranges_free(&overlap->streams[i].seconds);
        stored_ranges_free(&overlap->streams[i].incidents);
        stored_ranges_free(&overlap->streams[i].orders);
        buffer_free(&overlap->streams[i].passed_channels);
    }
    free(overlap->streams);
    stored_ranges_free(&overlap->any_incidents);
    stored_ranges_free(&overlap->clocks);
}

static bool has_second(struct stored_ranges *stored, struct lookup *lookup, int64_t second)
{
    return stored_ranges_find(stored, lookup, second)->count > 0;
}

static void read_edge(struct stream_overlap *stream, struct lookup *lookup, int64_t second)
{
    static const char sql[] = "SELECT counters::text, lines::text FROM hopstitch_private.feed_seconds"
                              " WHERE appliance = $1 AND stream = $2 AND time = to_timestamp($3::bigint)"
                              " AND abs(capture) IS DISTINCT FROM $4";
    const struct short_text time = format_digits(second), run = format_digits((int64_t)lookup->run);
    PGresult *rows =
        lookup_ask(lookup, sql, (const char *[]){lookup->appliance, stream->seconds.subject, time.text, run.text}, 4);
    stream->edge_second = second;
    stream->stored = (struct feed_changes){0};
    buffer_free(&stream->passed_channels);
    for (int row = 0; row < PQntuples(rows); row++)
        feed_changes_read(&stream->stored, PQgetvalue(rows, row, 0), PQgetvalue(rows, row, 1));
    PQclear(rows);
}

/* Within the stored seconds, an excess would only be packets that another clock put in the neighbouring second. */
enum feed_verdict feed_overlap_judge(struct feed_overlap *overlap, struct lookup *lookup, const struct feed_row *row)
{
    struct stream_overlap *stream = &overlap->streams[row->stream];
    const range_list *ranges = stored_ranges_find(&stream->seconds, lookup, row->second);
    if (!ranges->count)
        return FEED_ROW_NEW;
    const bool is_awaited = ranges->items[0].until_ns - ranges->items[0].since_ns >= NS_PER_S;
    if (lookup->terms.is_repeat || lookup->terms.fills || is_awaited ||
        (has_second(&stream->seconds, lookup, row->second - 1) &&
         has_second(&stream->seconds, lookup, row->second + 1)))
        return FEED_ROW_STORED;
    if (stream->edge_second != row->second)
        read_edge(stream, lookup, row->second);
    return FEED_ROW_AT_EDGE;
}

void feed_overlap_add_excess(struct feed_overlap *overlap, struct draft *draft, struct feed_row *row)
{
    struct stream_overlap *stream = &overlap->streams[row->stream];
    if (stream->passed_channels.length)
        buffer_append(&row->channels, stream->passed_channels.data, stream->passed_channels.length);
    buffer_free(&stream->passed_channels);
    feed_row_add_excess(draft, row, &stream->stored);
    /* A capture's last second comes in several rows. */
    stream->stored = feed_changes_less(&stream->stored, &row->changes);
    stream->passed_channels = row->channels;
}

bool feed_overlap_has_incident(struct feed_overlap *overlap, struct lookup *lookup, const struct incident *incident)
{
    struct stored_ranges *stored =
        incident->stream == EVERY_STREAM ? &overlap->any_incidents : &overlap->streams[incident->stream].incidents;
    return has_second(stored, lookup, stored_second_of(incident->begin_ns));
}

bool feed_overlap_has_clocks(struct feed_overlap *overlap, struct lookup *lookup, int64_t time_ns)
{
    return has_second(&overlap->clocks, lookup, stored_second_of(time_ns));
}

/* Where the stored results begin or end within a second, the orders outside them are new. */
bool feed_overlap_has_order(struct feed_overlap *overlap, struct lookup *lookup, const char *stream_name,
                            int64_t first_ns, bool was_sent)
{
    struct stream_overlap *stream = overlap->streams;
    while (stream < overlap->streams + overlap->stream_count && strcmp(stream->orders.subject, stream_name) != 0)
        stream++;
    const int64_t second = stored_second_of(first_ns);
    if (stream == overlap->streams + overlap->stream_count || !has_second(&stream->orders, lookup, second))
        return false;
    if (lookup->terms.fills || !was_sent ||
        (has_second(&stream->orders, lookup, second - 1) && has_second(&stream->orders, lookup, second + 1)))
        return true;
    const range_list *ranges = stored_ranges_find(&stream->orders, lookup, second);
    for (size_t i = 0; i < ranges->count; i++)
        if (ranges->items[i].since_ns <= first_ns && first_ns <= ranges->items[i].until_ns)
            return true;
    return false;
}
