#include "web/api/incidents.h"

#include <string.h>

#include "base/memory.h"
#include "web/api/api.h"
#include "web/api/shapes.h"

#define FROM_INCIDENTS                                                                                  \
    "FROM incidents WHERE " OF_APPLIANCE " AND time <= to_time($3) AND end_ns >= $2 AND begin_ns < $3 " \
    "AND ($4 = '' OR stream IS NULL OR stream = ANY (string_to_array($4, ' '))) "                       \
    "AND ($5::text IS NULL OR kind = $5) AND ($6::text IS NULL OR coalesce(line, '') = $6) "            \
    "AND ($7::text IS NULL OR coalesce(channel, '') = $7)"

static const struct stream_settings *stream_of(const struct stream_list *streams, const struct incident *incident)
{
    return incident->stream < streams->count ? &streams->items[incident->stream] : NULL;
}

/* Empty if it is not of one line. */
static const char *line_of(const struct stream_list *streams, const struct incident *incident)
{
    const struct stream_settings *stream = stream_of(streams, incident);
    return stream && stream->has_lines && incident->line < stream->line_count ? stream->lines[incident->line].name : "";
}

static void add_incident(cJSON *incidents, const struct stream_list *streams, const struct incident *incident)
{
    const struct stream_settings *stream = stream_of(streams, incident);
    char first[DECIMAL_BYTES];
    cJSON *json = json_add_object(incidents, NULL);
    json_add_text(json, "kind", incident_kind_name(incident->kind));
    json_add_text(json, "stream", stream ? stream->name : NULL);
    add_maybe_text(json, "line", line_of(streams, incident));
    json_add_instant(json, "begin", incident->begin_ns);
    json_add_instant(json, "end", incident->end_ns);
    json_add_instant(json, "filled", incident->filled_ns);
    json_add_bytes(json, "first", first, text_from_number(first, incident->first));
    json_add_count(json, "count", incident->count);
    add_maybe_text(json, "channel", incident->channel);
    json_add_count(json, "incidents", incident->summarised ?: 1);
}

static bool allows(const char *wanted, const char *text)
{
    return !wanted || strcmp(wanted, text) == 0;
}

static bool passes(const struct incident_filter *filter, const struct stream_list *streams,
                   const struct incident *incident)
{
    return allows(filter->kind, incident_kind_name(incident->kind)) && allows(filter->channel, incident->channel) &&
           allows(filter->line, line_of(streams, incident)) &&
           (!filter->streams || incident->stream == EVERY_STREAM || stream_set_has(filter->streams, incident->stream));
}

/* Returns how many incidents all that pass stand for. */
static uint64_t read_memory(struct web *web, const struct incident_filter *filter, cJSON *incidents)
{
    struct loan loan = shelf_borrow(recent_shelf(web->recent, SHELF_INCIDENTS), 0, filter->from_ns, filter->to_ns);
    uint64_t total = 0;
    for (int64_t i = (int64_t)loan.count - 1, rows = 0; i >= 0; i--) {
        const struct incident *incident = (const struct incident *)loan.records[i]->payload;
        if (!passes(filter, web->content.streams, incident))
            continue;
        total += incident->summarised ?: 1;
        if (rows++ < filter->limit)
            add_incident(incidents, web->content.streams, incident);
    }
    loan_return(&loan);
    return total;
}

/* Only a list that is cut short needs a query for its total. */
static int count_stored(struct request *request, const char *const *parameters, size_t count, bool cut,
                        const cJSON *incidents, uint64_t *total)
{
    *total = 0;
    for (const cJSON *incident = incidents->child; incident; incident = incident->next)
        *total += (uint64_t)integer_member(incident, "incidents");
    PGresult *rows = NULL;
    int result = cut ? database_rows(request, "SELECT sum(incidents) " FROM_INCIDENTS, parameters, count, &rows) : 0;
    if (cut && !result)
        *total = strtoull(PQgetvalue(rows, 0, 0), NULL, 10);
    PQclear(rows);
    return result;
}

int incidents_read(struct request *request, const struct incident_filter *filter, cJSON *incidents, uint64_t *total)
{
    static const char sql[] =
        "SELECT json_build_object('kind', kind, 'stream', stream, 'line', line, 'begin', begin_ns::text, "
        "'end', end_ns::text, 'filled', filled_ns::text, 'first', first::text, 'count', count, 'channel', channel, "
        "'incidents', incidents) "
        "FROM (SELECT * " FROM_INCIDENTS " ORDER BY time DESC, begin_ns DESC LIMIT $8) AS newest";
    const struct stream_list *streams = request->web->content.streams;
    struct buffer names = {0};
    for (size_t i = 0; filter->streams && i < streams->count; i++)
        if (stream_set_has(filter->streams, i))
            buffer_printf(&names, "%s ", streams->items[i].name);
    struct digits from = digits_of(filter->from_ns), to = digits_of(filter->to_ns), rows = digits_of(filter->limit);
    const char *parameters[] = {from.text,       to.text,  buffer_text(&names), filter->kind, filter->line,
                                filter->channel, rows.text};
    int result = database_items(request, sql, parameters, COUNT_OF(parameters), incidents)
                     ?: count_stored(request, parameters, COUNT_OF(parameters) - 1,
                                     cJSON_GetArraySize(incidents) == filter->limit, incidents, total);
    buffer_free(&names);
    if (result == DATABASE_AWAY) {
        while (incidents->child)
            cJSON_DeleteItemFromArray(incidents, 0);
        *total = read_memory(request->web, filter, incidents);
    }
    return result;
}

int api_incidents(struct request *request)
{
    const char *kinds[INCIDENT_KINDS + 1] = {0};
    for (int kind = 0; kind < INCIDENT_KINDS; kind++)
        kinds[kind] = incident_kind_name(kind);
    struct period period;
    const struct stream_settings *stream;
    int64_t limit;
    int kind = -1;
    if (period_read(request, &period) || limit_read(request, &limit) || request_choice(request, "kind", kinds, &kind) ||
        stream_read(request, &stream))
        return -1;
    struct stream_set chosen = {0};
    if (stream)
        stream_set_add(&chosen, (size_t)(stream - request->web->content.streams->items));
    struct incident_filter filter = {
        .from_ns = period.from_ns,
        .to_ns = period.to_ns,
        .streams = stream ? &chosen : NULL,
        .kind = kind < 0 ? NULL : kinds[kind],
        .line = request_parameter(request, "line"),
        .channel = request_parameter(request, "channel"),
        .limit = limit + 1,
    };
    cJSON *incidents = cJSON_CreateArray();
    uint64_t total = 0;
    if (reply_list(request, "incidents", incidents, limit, incidents_read(request, &filter, incidents, &total)))
        return -1;
    json_add_count(request->json, "total", total);
    return 0;
}
