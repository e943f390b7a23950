#include "web/api/incidents.h"

#include <string.h>

#include "base/memory.h"
#include "web/api/api.h"
#include "web/api/shapes.h"

static void add_incident(cJSON *incidents, const struct stream_list *streams, const struct incident *incident)
{
    const struct stream_settings *stream = incident->stream < streams->count ? &streams->items[incident->stream] : NULL;
    bool on_line = stream && stream->has_lines && incident->line < stream->line_count;
    char first[DECIMAL_BYTES];
    cJSON *json = json_add_object(incidents, NULL);
    json_add_text(json, "kind", incident_kind_name(incident->kind));
    json_add_text(json, "stream", stream ? stream->name : NULL);
    json_add_text(json, "line", on_line ? stream->lines[incident->line].name : NULL);
    json_add_instant(json, "begin", incident->begin_ns);
    json_add_instant(json, "end", incident->end_ns);
    json_add_instant(json, "filled", incident->filled_ns);
    json_add_bytes(json, "first", first, text_from_number(first, incident->first));
    json_add_count(json, "count", incident->count);
}

static void read_memory(struct web *web, const struct incident_filter *filter, cJSON *incidents)
{
    struct loan loan = shelf_borrow(recent_shelf(web->recent, SHELF_INCIDENTS), 0, filter->from_ns, filter->to_ns);
    for (int64_t i = (int64_t)loan.count - 1, added = 0; i >= 0 && added < filter->limit; i--) {
        const struct incident *incident = (const struct incident *)loan.records[i]->payload;
        if (filter->kind && strcmp(filter->kind, incident_kind_name(incident->kind)) != 0)
            continue;
        if (filter->streams && incident->stream != EVERY_STREAM && !stream_set_has(filter->streams, incident->stream))
            continue;
        add_incident(incidents, web->content.streams, incident);
        added++;
    }
    loan_return(&loan);
}

int incidents_read(struct request *request, const struct incident_filter *filter, cJSON *incidents)
{
    static const char sql[] =
        "SELECT json_build_object('kind', kind, 'stream', stream, 'line', line, 'begin', begin_ns::text, "
        "'end', end_ns::text, 'filled', filled_ns::text, 'first', first::text, 'count', count) "
        "FROM (SELECT * FROM incidents WHERE " OF_APPLIANCE
        " AND time <= to_time($3) AND end_ns >= $2 AND begin_ns < $3 "
        "AND ($4 = '' OR stream IS NULL OR stream = ANY (string_to_array($4, ' '))) "
        "AND ($5::text IS NULL OR kind = $5) ORDER BY time DESC, begin_ns DESC LIMIT $6) AS newest";
    const struct stream_list *streams = request->web->content.streams;
    struct buffer names = {0};
    for (size_t i = 0; i < streams->count; i++)
        if (filter->streams && stream_set_has(filter->streams, i))
            buffer_printf(&names, "%s ", streams->items[i].name);
    struct digits from = digits_of(filter->from_ns), to = digits_of(filter->to_ns), rows = digits_of(filter->limit);
    const char *parameters[] = {from.text, to.text, buffer_text(&names), filter->kind, rows.text};
    int result = database_items(request, sql, parameters, COUNT_OF(parameters), incidents);
    buffer_free(&names);
    if (result == DATABASE_AWAY)
        read_memory(request->web, filter, incidents);
    return result;
}

int api_incidents(struct request *request)
{
    const struct stream_list *streams = request->web->content.streams;
    const char *kinds[INCIDENT_KINDS + 1] = {0}, *names[MAX_STREAMS + 1] = {0};
    for (int kind = 0; kind < INCIDENT_KINDS; kind++)
        kinds[kind] = incident_kind_name(kind);
    for (size_t i = 0; i < streams->count; i++)
        names[i] = streams->items[i].name;
    struct period period;
    int64_t limit;
    int kind = -1, stream = -1;
    if (period_read(request, &period) || limit_read(request, &limit) || request_choice(request, "kind", kinds, &kind) ||
        request_choice(request, "stream", names, &stream))
        return -1;
    struct stream_set chosen = {0};
    if (stream >= 0)
        stream_set_add(&chosen, (size_t)stream);
    struct incident_filter filter = {
        .from_ns = period.from_ns,
        .to_ns = period.to_ns,
        .streams = stream < 0 ? NULL : &chosen,
        .kind = kind < 0 ? NULL : kinds[kind],
        .limit = limit + 1,
    };
    cJSON *incidents = cJSON_CreateArray();
    return reply_list(request, "incidents", incidents, limit, incidents_read(request, &filter, incidents));
}
