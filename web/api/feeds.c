/* Each stream's health since the start. */
#include "web/api/api.h"
#include "web/api/shapes.h"

static void add_peaks(cJSON *stream, const char *key, const struct burst_peak *peaks)
{
    cJSON *list = cJSON_AddArrayToObject(stream, key);
    for (size_t i = 0; i < BURST_WINDOWS; i++) {
        cJSON *json = json_add_object(list, NULL);
        json_add_integer(json, "window_ns", burst_window_ns(i));
        json_add_count(json, "packets", peaks[i].packets);
        json_add_count(json, "messages", peaks[i].messages);
        json_add_count(json, "bits", peaks[i].bits);
    }
}

static void add_lines(cJSON *stream, const struct stream_settings *settings, const struct stream_health *health)
{
    size_t count = settings->has_lines ? settings->line_count : 0;
    uint64_t races = 0;
    for (size_t i = 0; i < count; i++)
        races += health->lines[i].counters.first;
    cJSON *lines = cJSON_AddArrayToObject(stream, "lines");
    for (size_t i = 0; i < count; i++) {
        cJSON *json = json_add_object(lines, NULL);
        json_add_text(json, "name", settings->lines[i].name);
        add_counters(json, "counters", line_counter_set(), &health->lines[i].counters);
        if (races)
            cJSON_AddNumberToObject(json, "win_rate", line_win_rate(health, i));
        else
            cJSON_AddNullToObject(json, "win_rate");
        add_latency(json, "lead", &health->lines[i].lead);
    }
}

int api_feeds(struct request *request)
{
    const struct health *health = &request_glance(request)->health;
    cJSON *streams = cJSON_AddArrayToObject(request->json, "streams");
    for (size_t i = 0; i < health->stream_settings->count; i++) {
        const struct stream_settings *settings = &health->stream_settings->items[i];
        const struct stream_health *stream = &health->streams[i];
        cJSON *json = json_add_object(streams, NULL);
        json_add_text(json, "name", settings->name);
        json_add_text(json, "protocol", protocol_of(settings));
        json_add_instant(json, "last", stream->last_ns);
        cJSON_AddBoolToObject(json, "stale", stream->stale);
        cJSON_AddBoolToObject(json, "coarse", stream->coarse);
        add_counters(json, "feed", feed_counter_set(), &stream->feed);
        add_counters(json, "decoding", stream_counter_set(), &stream->decoding);
        add_latency(json, "time_to_fill", &stream->time_to_fill);
        add_peaks(json, "peaks", stream->peaks);
        add_peaks(json, "recent_peaks", stream->recent_peaks);
        add_lines(json, settings, stream);
        struct stream_channels channels = channels_of_stream(health, i);
        json_add_count(json, "channels", channels.count);
        json_add_count(json, "stale_channels", channels.stale);
    }
    return 0;
}
