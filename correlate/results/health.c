#include "correlate/results/health.h"

#include <string.h>

#include "base/json.h"
#include "base/memory.h"

void health_init(struct health *health, const struct stream_list *streams, const struct path_list *paths)
{
    *health = (struct health){.time_ns = TIME_NONE,
                              .stream_settings = streams,
                              .path_settings = paths,
                              .streams = must_calloc(streams->count, sizeof *health->streams),
                              .paths = must_calloc(paths->count, sizeof *health->paths),
                              .senders = must_calloc(MAX_SENDERS, sizeof *health->senders),
                              .clocks = must_calloc(MAX_HOSTS, sizeof *health->clocks)};
    for (size_t i = 0; i < streams->count; i++)
        health->streams[i].last_ns = TIME_NONE;
}

void health_free(struct health *health)
{
    free(health->streams);
    free(health->paths);
    free(health->senders);
    free(health->clocks);
    free(health->channels);
}

size_t health_copy_bytes(const struct health *health)
{
    return health->stream_settings->count * sizeof *health->streams +
           health->path_settings->count * sizeof *health->paths + health->sender_count * sizeof *health->senders +
           health->clock_count * sizeof *health->clocks + health->channel_count * sizeof *health->channels;
}

static void *copy_array(uint8_t **room, const void *items, size_t bytes)
{
    *room += bytes;
    return bytes ? memcpy(*room - bytes, items, bytes) : *room;
}

struct health health_copy(const struct health *health, void *room)
{
    struct health copy = *health;
    uint8_t *next = room;
    copy.streams = copy_array(&next, health->streams, health->stream_settings->count * sizeof *health->streams);
    copy.paths = copy_array(&next, health->paths, health->path_settings->count * sizeof *health->paths);
    copy.senders = copy_array(&next, health->senders, health->sender_count * sizeof *health->senders);
    copy.clocks = copy_array(&next, health->clocks, health->clock_count * sizeof *health->clocks);
    copy.channels = copy_array(&next, health->channels, health->channel_count * sizeof *health->channels);
    return copy;
}

struct latency_summary latency_summary_of(const struct histogram *a, const struct histogram *b)
{
    static const uint32_t parts[] = {0, 500000, 900000, 990000, 999000, 1000000};
    uint64_t count = (a ? a->count : 0) + (b ? b->count : 0);
    int64_t ns[COUNT_OF(parts)] = {0};
    if (a && count)
        histogram_quantiles(a, b, parts, COUNT_OF(parts), ns);
    return (struct latency_summary){.count = count,
                                    .min_ns = ns[0],
                                    .p50_ns = ns[1],
                                    .p90_ns = ns[2],
                                    .p99_ns = ns[3],
                                    .p999_ns = ns[4],
                                    .max_ns = ns[5]};
}

void latency_summary_to_json(cJSON *object, const struct latency_summary *latency)
{
    json_add_count(object, "count", latency->count);
    json_add_maybe_integer(object, "min_ns", latency->count, latency->min_ns);
    json_add_maybe_integer(object, "p50_ns", latency->count, latency->p50_ns);
    json_add_maybe_integer(object, "p90_ns", latency->count, latency->p90_ns);
    json_add_maybe_integer(object, "p99_ns", latency->count, latency->p99_ns);
    json_add_maybe_integer(object, "p999_ns", latency->count, latency->p999_ns);
    json_add_maybe_integer(object, "max_ns", latency->count, latency->max_ns);
}

static void add_source(cJSON *object, const struct source_status *source)
{
    json_add_text(object, "name", source->name);
    json_add_text(object, "driver", source->driver);
    json_add_text(object, "timestamps", stamp_kind_name(source->stamp));
    json_add_maybe_integer(object, "error_ns", source->error_ns != ERROR_UNKNOWN, source->error_ns);
    json_add_counters(object, source_counter_set(), &source->counters);
}

double line_win_rate(const struct stream_health *stream, size_t line)
{
    uint64_t all = 0;
    for (size_t i = 0; i < MAX_LINES; i++)
        all += line_counters_to_show(stream->lines[i].counters).first;
    return all ? (double)line_counters_to_show(stream->lines[line].counters).first / (double)all : 0;
}

static void add_stream(cJSON *object, const struct stream_settings *settings, const struct stream_health *stream)
{
    json_add_text(object, "name", settings->name);
    json_add_counters(object, feed_counter_set(), &stream->feed);
    json_add_counters(object, stream_counter_set(), &stream->decoding);
    cJSON_AddBoolToObject(object, "stale", stream->stale);
    cJSON_AddBoolToObject(object, "coarse", stream->coarse);
    latency_summary_to_json(json_add_object(object, "time_to_fill"), &stream->time_to_fill);
    cJSON *peaks = cJSON_AddArrayToObject(object, "peaks");
    for (size_t i = 0; i < BURST_WINDOWS && stream->peaks[i].packets; i++) {
        cJSON *peak = json_add_object(peaks, NULL);
        json_add_integer(peak, "window_ns", burst_window_ns(i));
        json_add_count(peak, "packets", stream->peaks[i].packets);
        json_add_count(peak, "messages", stream->peaks[i].messages);
        json_add_count(peak, "bits", stream->peaks[i].bits);
    }
    cJSON *lines = settings->has_lines ? cJSON_AddArrayToObject(object, "lines") : NULL;
    for (size_t i = 0; lines && i < settings->line_count; i++) {
        cJSON *line = json_add_object(lines, NULL);
        json_add_text(line, "name", settings->lines[i].name);
        const struct line_counters counters = line_counters_to_show(stream->lines[i].counters);
        json_add_counters(line, line_counter_set(), &counters);
        cJSON_AddNumberToObject(line, "win_rate", line_win_rate(stream, i));
        latency_summary_to_json(json_add_object(line, "lead"), &stream->lines[i].lead);
    }
}

static void add_channel_line(cJSON *object, const char *name, const struct channel_line_health *line)
{
    int64_t leads = (int64_t)line->lead_count;
    json_add_text(object, "name", name);
    json_add_text(object, "address", line->address[0] ? line->address : NULL);
    json_add_count(object, "packets", line->packets);
    const struct line_counters counters = line_counters_to_show(line->counters);
    json_add_counters(object, line_counter_set(), &counters);
    cJSON *lead = json_add_object(object, "lead");
    json_add_integer(lead, "count", leads);
    json_add_maybe_integer(lead, "min_ns", leads, line->lead_min_ns);
    json_add_maybe_integer(lead, "mean_ns", leads, leads ? line->lead_sum_ns / leads : 0);
    json_add_maybe_integer(lead, "max_ns", leads, line->lead_max_ns);
}

static void add_channel(cJSON *object, const struct stream_settings *stream, const struct channel_health *channel)
{
    json_add_text(object, "name", channel->name);
    json_add_counters(object, channel_counter_set(), &channel->counters);
    cJSON_AddBoolToObject(object, "stale", channel->stale);
    json_add_instant(object, "last", channel->last_ns);
    cJSON *lines = cJSON_AddArrayToObject(object, "lines");
    for (size_t i = 0; i < stream->line_count; i++)
        add_channel_line(json_add_object(lines, NULL), stream->has_lines ? stream->lines[i].name : NULL,
                         &channel->lines[i]);
}

static void add_streams(cJSON *list, const struct health *health)
{
    for (size_t i = 0, next = 0; i < health->stream_settings->count; i++) {
        const struct stream_settings *settings = &health->stream_settings->items[i];
        cJSON *stream = json_add_object(list, NULL);
        add_stream(stream, settings, &health->streams[i]);
        cJSON *channels = cJSON_AddArrayToObject(stream, "channels");
        for (; next < health->channel_count && health->channels[next].stream == i; next++)
            add_channel(json_add_object(channels, NULL), settings, &health->channels[next]);
    }
}

void step_matches_to_json(cJSON *object, const struct step_settings *settings, const struct step_health *step)
{
    const bool is_inferred = step_is_inferred(settings);
    json_add_maybe_integer(object, "matched", is_inferred, (int64_t)step->matched);
    json_add_maybe_integer(object, "unmatched", is_inferred, (int64_t)step->unmatched);
    if (is_inferred && step->matched + step->unmatched)
        cJSON_AddNumberToObject(object, "unmatched_share", step_unmatched_share(step));
    else
        cJSON_AddNullToObject(object, "unmatched_share");
}

static void add_hop(cJSON *object, const struct path_settings *path, size_t from, size_t to,
                    const struct hop_health *hop)
{
    json_add_text(object, "from", path->steps[from].name);
    json_add_text(object, "to", path->steps[to].name);
    latency_summary_to_json(object, &hop->latency);
    json_add_maybe_integer(object, "error_ns", hop->latency.count && hop->error_ns != ERROR_UNKNOWN, hop->error_ns);
    cJSON_AddBoolToObject(object, "coarse", hop->coarse);
    cJSON_AddBoolToObject(object, "inferred", path_span_is_inferred(path, from, to));
}

static void add_path(cJSON *object, const struct path_settings *settings, const struct path_health *path)
{
    json_add_text(object, "name", settings->name);
    cJSON *journeys = json_add_object(object, "journeys"), *reasons = json_add_object(object, "reasons");
    for (int status = 0; status < STATUSES; status++)
        json_add_count(journeys, journey_status_name(status), path->statuses[status]);
    for (int reason = REASON_NONE + 1; reason < REASONS; reason++)
        json_add_count(reasons, journey_reason_name(reason), path->reasons[reason]);
    json_add_counters(object, path_counter_set(), &path->counters);
    json_add_count(object, "waiting", path->waiting);
    json_add_count(object, "open", path->open);
    cJSON *steps = cJSON_AddArrayToObject(object, "steps"), *hops = cJSON_AddArrayToObject(object, "hops");
    size_t last = settings->step_count - 1;
    for (size_t i = 0; i <= last; i++) {
        cJSON *step = json_add_object(steps, NULL);
        json_add_text(step, "name", settings->steps[i].name);
        json_add_count(step, "events", path->steps[i].events);
        step_matches_to_json(step, &settings->steps[i], &path->steps[i]);
        if (i < last)
            add_hop(json_add_object(hops, NULL), settings, i, i + 1, &path->hops[i]);
    }
    add_hop(json_add_object(object, "total"), settings, 0, last, &path->hops[last]);
}

static void add_sender(cJSON *object, const struct health *health, const struct sender_health *sender)
{
    json_add_text(object, "host", sender->host);
    json_add_text(object, "process", sender->process);
    json_add_text(object, "build", sender->build);
    json_add_count(object, "pid", sender->pid);
    json_add_text(object, "stream", health->stream_settings->items[sender->stream].name);
    json_add_text(object, "counter", sender->system_counter ? "clock_gettime" : "hardware");
    json_add_maybe_integer(object, "clock_error_ns", sender->clock_error_ns != ERROR_UNKNOWN, sender->clock_error_ns);
    cJSON_AddBoolToObject(object, "ended", sender->ended);
    json_add_count(object, "datagrams", sender->datagrams);
    json_add_count(object, "marks", sender->marks);
    json_add_count(object, "ring_drops", sender->ring_drops);
    json_add_count(object, "lost_datagrams", sender->lost_datagrams);
}

static void add_clock(cJSON *object, const struct clock_health *clock)
{
    json_add_text(object, "host", clock->host);
    json_add_maybe_integer(object, "low_ns", clock->has_low, clock->low_ns);
    json_add_maybe_integer(object, "high_ns", clock->has_high, clock->high_ns);
    cJSON_AddBoolToObject(object, "fault", clock->fault);
    json_add_count(object, "faults", clock->faults);
    json_add_integer(object, "correction_ns", clock->correction_ns);
}

cJSON *health_to_json(const struct health *health)
{
    cJSON *root = cJSON_CreateObject();
    json_add_instant(root, "time", health->time_ns);
    cJSON *list = cJSON_AddArrayToObject(root, "sources");
    for (size_t i = 0; i < health->source_count; i++)
        add_source(json_add_object(list, NULL), &health->sources[i]);
    json_add_counters(json_add_counters(json_add_object(root, "packets"), packet_counter_set(), &health->packets),
                      layer_counter_set(), &health->layers);
    add_streams(cJSON_AddArrayToObject(root, "streams"), health);
    list = cJSON_AddArrayToObject(root, "paths");
    for (size_t i = 0; i < health->path_settings->count; i++)
        add_path(json_add_object(list, NULL), &health->path_settings->items[i], &health->paths[i]);
    list = cJSON_AddArrayToObject(root, "senders");
    for (size_t i = 0; i < health->sender_count; i++)
        add_sender(json_add_object(list, NULL), health, &health->senders[i]);
    list = cJSON_AddArrayToObject(root, "clocks");
    for (size_t i = 0; i < health->clock_count; i++)
        add_clock(json_add_object(list, NULL), &health->clocks[i]);
    return root;
}
