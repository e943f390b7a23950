/* The channels of the streams: searched, ranked and paged. */
#include <string.h>

#include "web/api/api.h"
#include "web/api/channel_list.h"
#include "web/api/paging.h"
#include "web/api/shapes.h"

enum { SORT_WORST, SORT_LINE_GAPS, SORT_LINE_MISSING, SORT_LAST, SORT_FIRST_COUNTER };

#define COUNTER_SORT(name, meaning) #name,
static const char *const sorts[] = {"worst", "line_gaps", "line_missing", "last", CHANNEL_COUNTERS(COUNTER_SORT) "name",
                                    NULL};

static int compare_names(const struct listed_channel *a, const struct listed_channel *b)
{
    return strverscmp(a->stream, b->stream) ?: strverscmp(a->name, b->name) ?: strverscmp(a->appliance, b->appliance);
}

static int compare_by(int sort, const struct listed_channel *a, const struct listed_channel *b)
{
    size_t counter = (size_t)sort - SORT_FIRST_COUNTER;
    switch (sort) {
    case SORT_WORST:
        return channel_trouble_compare(&a->trouble, &b->trouble);
    case SORT_LINE_GAPS:
        return COMPARE_NUMBERS(a->line_sums.gaps, b->line_sums.gaps);
    case SORT_LINE_MISSING:
        return COMPARE_NUMBERS(a->line_sums.missing, b->line_sums.missing);
    case SORT_LAST:
        return COMPARE_NUMBERS(a->last_ns, b->last_ns);
    default:
        return counter < channel_counter_set().count
                   ? COMPARE_NUMBERS(counter_value(&a->counters, counter), counter_value(&b->counters, counter))
                   : compare_names(a, b);
    }
}

static int compare_channels(const void *first, const void *second, void *context)
{
    const struct listed_channel *a = *(const struct listed_channel *const *)first;
    const struct listed_channel *b = *(const struct listed_channel *const *)second;
    const struct paging *paging = context;
    return (paging->descending ? compare_by(paging->sort, b, a) : compare_by(paging->sort, a, b))
               ?: compare_names(a, b);
}

static bool is_wanted(const struct paging *paging, const char *name, const struct listed_channel *channel)
{
    bool found = paging_matches(paging, channel->name);
    for (size_t i = 0; !found && i < channel->lines.count; i++)
        found = paging_matches(paging, channel->lines.items[i].health.address);
    return found && (!name || strcmp(name, channel->name) == 0);
}

static void add_line(cJSON *lines, const struct listed_channel *channel, const struct listed_line *line)
{
    cJSON *json = json_add_object(lines, NULL);
    json_add_text(json, "name", line->name);
    add_maybe_text(json, "address", line->health.address);
    json_add_count(json, "packets", line->health.packets);
    add_counters(json, "counters", line_counter_set(), &line->health.counters);
    if (channel->line_sums.first)
        cJSON_AddNumberToObject(json, "win_rate",
                                (double)line->health.counters.first / (double)channel->line_sums.first);
    else
        cJSON_AddNullToObject(json, "win_rate");
    cJSON *lead = json_add_object(json, "lead");
    int64_t count = (int64_t)line->health.lead_count;
    json_add_integer(lead, "count", count);
    json_add_maybe_integer(lead, "min_ns", count, line->health.lead_min_ns);
    json_add_maybe_integer(lead, "mean_ns", count, count ? line->health.lead_sum_ns / count : 0);
    json_add_maybe_integer(lead, "max_ns", count, line->health.lead_max_ns);
}

static void add_channel(cJSON *channels, const struct listed_channel *channel)
{
    cJSON *json = json_add_object(channels, NULL);
    json_add_text(json, "appliance", channel->appliance);
    json_add_text(json, "stream", channel->stream);
    json_add_text(json, "name", channel->name);
    json_add_instant(json, "last", channel->last_ns);
    cJSON_AddBoolToObject(json, "stale", channel->stale);
    add_counters(json, "counters", channel_counter_set(), &channel->counters);
    cJSON *lines = cJSON_AddArrayToObject(json, "lines");
    for (size_t i = 0; i < channel->lines.count; i++)
        add_line(lines, channel, &channel->lines.items[i]);
}

static void add_totals(cJSON *answer, const struct listed_channel *const *channels, size_t count)
{
    struct channel_counters sums = {0};
    struct line_counters line_sums = {0};
    size_t troubled = 0, stale = 0;
    for (size_t i = 0; i < count; i++) {
        counters_add(channel_counter_set(), &sums, &channels[i]->counters);
        counters_add(line_counter_set(), &line_sums, &channels[i]->line_sums);
        troubled += channel_has_trouble(&channels[i]->trouble);
        stale += channels[i]->stale;
    }
    cJSON *totals = json_add_object(answer, "totals");
    json_add_count(totals, "troubled", troubled);
    json_add_count(totals, "stale", stale);
    add_counters(totals, "counters", channel_counter_set(), &sums);
    add_counters(totals, "lines", line_counter_set(), &line_sums);
}

static int add_page(struct request *request, struct paging *paging, const struct channel_list *list)
{
    const char *name = request_parameter(request, "channel");
    const struct listed_channel **wanted = must_calloc(list->channels.count, sizeof(struct listed_channel *));
    size_t count = 0, end;
    for (size_t i = 0; i < list->channels.count; i++)
        if (is_wanted(paging, name, &list->channels.items[i]))
            wanted[count++] = &list->channels.items[i];
    qsort_r(wanted, count, sizeof(struct listed_channel *), compare_channels, paging);
    int result = paging_describe(request, paging, count, request->json, &end);
    if (!result) {
        add_totals(request->json, wanted, count);
        cJSON *channels = cJSON_AddArrayToObject(request->json, "channels");
        for (size_t i = paging->offset; i < end; i++)
            add_channel(channels, wanted[i]);
    }
    free(wanted);
    return result;
}

/* A hub has no streams of its own, and so cannot tell. */
static void add_left_out(struct request *request, const struct stream_settings *stream)
{
    if (request->web->fleet) {
        cJSON_AddNullToObject(request->json, "left_out");
        return;
    }
    const struct health *health = &request_glance(request)->health;
    struct feed_counters sums = {0};
    for (size_t i = 0; i < health->stream_settings->count; i++)
        if (!stream || strcmp(stream->name, health->stream_settings->items[i].name) == 0)
            counters_add(feed_counter_set(), &sums, &health->streams[i].feed);
    cJSON *json = json_add_object(request->json, "left_out");
    json_add_count(json, "unlisted_channels", sums.unlisted_channels);
    json_add_count(json, "evicted_channels", sums.evicted_channels);
}

int api_channels(struct request *request)
{
    struct period period;
    struct paging paging;
    const struct stream_settings *stream;
    if (period_read(request, &period) || stream_read(request, &stream) || paging_read(request, sorts, 50, &paging))
        return -1;
    struct channel_list list;
    int result = channel_list_read(request, stream ? stream->name : NULL, &period, &list);
    if (!result) {
        period_describe(request->json, &period);
        add_left_out(request, stream);
        result = add_page(request, &paging, &list);
    }
    channel_list_free(&list);
    return result;
}
