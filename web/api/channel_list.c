#include "web/api/channel_list.h"

#include <stdio.h>
#include <string.h>

#define FROM_PERIOD(function) \
    " FROM " function "(appliance => $1, stream => $2, since => to_time($3), until => to_time($4))"
#define COUNTER_COLUMN(name, meaning) ", " #name

/* Both queries begin with the first three columns, and end with their counters. */
enum { COLUMN_APPLIANCE, COLUMN_STREAM, COLUMN_CHANNEL, COLUMN_OWN };
enum { COLUMN_SINCE = COLUMN_OWN, COLUMN_UNTIL, COLUMN_LAST, COLUMN_CHANNEL_COUNTERS };
enum {
    COLUMN_LINE = COLUMN_OWN,
    COLUMN_ADDRESS,
    COLUMN_PACKETS,
    COLUMN_LEADS,
    COLUMN_LEAD_MIN,
    COLUMN_LEAD_MEAN,
    COLUMN_LEAD_MAX,
    COLUMN_LINE_COUNTERS
};

static const char channels_sql[] =
    "SELECT appliance, stream, channel, to_ns(since), to_ns(until), last_ns" CHANNEL_COUNTERS(COUNTER_COLUMN)
        FROM_PERIOD("channel_health");
static const char lines_sql[] =
    "SELECT appliance, stream, channel, line, address, packets, lead_count, lead_min_ns, lead_mean_ns, "
    "lead_max_ns" LINE_COUNTERS(COUNTER_COLUMN) FROM_PERIOD("channel_line_health");

static int64_t number_at(const PGresult *rows, int row, int column)
{
    return strtoll(PQgetvalue(rows, row, column), NULL, 10);
}

/* A line's `first` can fall, so its rise over a short period can be below 0. */
static void add_counters_at(const PGresult *rows, int row, int column, struct counter_set set, void *counters)
{
    for (size_t i = 0; i < set.count; i++)
        ((uint64_t *)counters)[i] += (uint64_t)max_ns(0, number_at(rows, row, column + (int)i));
}

static struct listed_channel named_at(const PGresult *rows, int row)
{
    return (struct listed_channel){PQgetvalue(rows, row, COLUMN_APPLIANCE), PQgetvalue(rows, row, COLUMN_STREAM),
                                   PQgetvalue(rows, row, COLUMN_CHANNEL)};
}

static int compare_names(const void *first, const void *second)
{
    const struct listed_channel *a = first, *b = second;
    return strcmp(a->name, b->name) ?: strcmp(a->stream, b->stream) ?: strcmp(a->appliance, b->appliance);
}

/* Among those that came from the database, which are sorted. */
static struct listed_channel *find_stored(struct channel_list *list, const struct listed_channel *named)
{
    size_t count = list->channel_rows ? (size_t)PQntuples(list->channel_rows) : 0;
    return count ? bsearch(named, list->channels.items, count, sizeof *named, compare_names) : NULL;
}

static struct channel_line_health *line_named(struct listed_channel *channel, const char *name)
{
    for (size_t i = 0; i < channel->lines.count; i++)
        if (strcmp(channel->lines.items[i].name ?: "", name ?: "") == 0)
            return &channel->lines.items[i].health;
    struct listed_line *line = ARRAY_PUSH(channel->lines);
    *line = (struct listed_line){name && name[0] ? name : NULL};
    return &line->health;
}

/* A line has a row for each address that it had. */
static void add_stored_line(struct listed_channel *channel, const PGresult *rows, int row)
{
    struct channel_line_health *line = line_named(channel, PQgetvalue(rows, row, COLUMN_LINE));
    if (!PQgetisnull(rows, row, COLUMN_ADDRESS))
        snprintf(line->address, sizeof line->address, "%s", PQgetvalue(rows, row, COLUMN_ADDRESS));
    line->packets += (uint64_t)number_at(rows, row, COLUMN_PACKETS);
    add_counters_at(rows, row, COLUMN_LINE_COUNTERS, line_counter_set(), &line->counters);
    int64_t leads = number_at(rows, row, COLUMN_LEADS), least_ns = number_at(rows, row, COLUMN_LEAD_MIN);
    int64_t most_ns = number_at(rows, row, COLUMN_LEAD_MAX);
    if (leads <= 0)
        return;
    line->lead_min_ns = line->lead_count ? min_ns(line->lead_min_ns, least_ns) : least_ns;
    line->lead_max_ns = line->lead_count ? max_ns(line->lead_max_ns, most_ns) : most_ns;
    line->lead_sum_ns += leads * number_at(rows, row, COLUMN_LEAD_MEAN);
    line->lead_count += (uint64_t)leads;
}

static void take_stored(struct channel_list *list, struct period *period)
{
    const PGresult *rows = list->channel_rows;
    for (int row = 0; row < PQntuples(rows); row++) {
        struct listed_channel *channel = ARRAY_PUSH(list->channels);
        *channel = named_at(rows, row);
        channel->last_ns = PQgetisnull(rows, row, COLUMN_LAST) ? TIME_NONE : number_at(rows, row, COLUMN_LAST);
        add_counters_at(rows, row, COLUMN_CHANNEL_COUNTERS, channel_counter_set(), &channel->counters);
        period->from_ns = min_ns(period->from_ns, number_at(rows, row, COLUMN_SINCE));
        period->to_ns = max_ns(period->to_ns, number_at(rows, row, COLUMN_UNTIL));
    }
    if (list->channels.count)
        qsort(list->channels.items, list->channels.count, sizeof *list->channels.items, compare_names);
    for (int row = 0; row < PQntuples(list->line_rows); row++) {
        struct listed_channel named = named_at(list->line_rows, row), *channel = find_stored(list, &named);
        if (channel)
            add_stored_line(channel, list->line_rows, row);
    }
}

/* A channel that was silent for all of a period has no stored row, and is the one that most needs to be seen. */
static void take_known(struct channel_list *list, const char *appliance, const struct stream_settings *stream,
                       const struct channel_health *known, bool with_figures)
{
    struct listed_channel named = {appliance, stream->name, known->name, .last_ns = TIME_NONE};
    struct listed_channel *channel = find_stored(list, &named);
    if (channel) {
        channel->stale = known->stale;
        return;
    }
    *(channel = ARRAY_PUSH(list->channels)) = named;
    channel->stale = known->stale;
    if (with_figures) {
        channel->last_ns = known->last_ns;
        channel->counters = known->counters;
    }
    for (size_t i = 0; i < stream->line_count; i++) {
        const struct channel_line_health *known_line = &known->lines[i];
        if (!known_line->address[0] && !known_line->counters.missing)
            continue;
        struct channel_line_health *line = line_named(channel, stream->has_lines ? stream->lines[i].name : NULL);
        if (with_figures)
            *line = *known_line;
        else
            memcpy(line->address, known_line->address, sizeof line->address);
    }
}

static int read_stored(struct request *request, const char *stream, const struct period *period,
                       struct channel_list *list)
{
    struct digits from = digits_of(period->from_ns), to = digits_of(period->to_ns);
    const char *parameters[] = {stream, from.text, to.text};
    int result = database_rows(request, channels_sql, parameters, COUNT_OF(parameters), &list->channel_rows)
                     ?: database_rows(request, lines_sql, parameters, COUNT_OF(parameters), &list->line_rows);
    if (result) {
        PQclear(list->channel_rows);
        list->channel_rows = NULL;
    }
    return result;
}

static struct period since_the_start(const struct web *web, const struct glance *glance)
{
    int64_t to_ns = end_of_data_ns(web, glance);
    /* A report covers the second before it. */
    int64_t from_ns = glance->began_ns > NS_PER_S ? min_ns(glance->began_ns, to_ns) - NS_PER_S : to_ns - NS_PER_S;
    struct period period = {from_ns, to_ns, .from_memory = true};
    period_widen(&period, NS_PER_S);
    return period;
}

int channel_list_read(struct request *request, const char *stream, struct period *period, struct channel_list *list)
{
    *list = (struct channel_list){0};
    period_widen(period, NS_PER_S);
    int result = read_stored(request, stream, period, list);
    if (result < 0)
        return -1;
    const struct glance *glance = request_glance(request);
    if (result == DATABASE_AWAY)
        *period = since_the_start(request->web, glance);
    else
        take_stored(list, period);
    for (size_t i = 0; i < glance->health.channel_count; i++) {
        const struct channel_health *known = &glance->health.channels[i];
        const struct stream_settings *settings = &glance->health.stream_settings->items[known->stream];
        if (!stream || strcmp(stream, settings->name) == 0)
            take_known(list, appliance_name(request->web), settings, known, period->from_memory);
    }
    for (size_t i = 0; i < list->channels.count; i++) {
        struct listed_channel *channel = &list->channels.items[i];
        for (size_t line = 0; line < channel->lines.count; line++)
            counters_add(line_counter_set(), &channel->line_sums, &channel->lines.items[line].health.counters);
        channel->trouble = channel_trouble_of(channel->stale, &channel->counters, channel->line_sums.missing);
    }
    return 0;
}

void channel_list_free(struct channel_list *list)
{
    for (size_t i = 0; i < list->channels.count; i++)
        free(list->channels.items[i].lines.items);
    free(list->channels.items);
    PQclear(list->channel_rows);
    PQclear(list->line_rows);
}
