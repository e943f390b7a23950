#include "web/api/shapes.h"

#include <math.h>

#include "base/units.h"

int64_t instant_member(const cJSON *object, const char *key)
{
    const char *text = text_member(object, key);
    int64_t time_ns;
    return text && parse_integer(text, &time_ns) ? time_ns : TIME_NONE;
}

int64_t integer_member(const cJSON *object, const char *key)
{
    const cJSON *item = member(object, key);
    int64_t number = 0;
    if (cJSON_IsRaw(item) && parse_integer(item->valuestring, &number))
        return number;
    return cJSON_IsNumber(item) ? (int64_t)item->valuedouble : 0;
}

void add_maybe_text(cJSON *parent, const char *key, const char *text)
{
    json_add_text(parent, key, text && text[0] ? text : NULL);
}

void add_error_bar(cJSON *parent, const char *key, int64_t error_ns)
{
    json_add_maybe_integer(parent, key, error_ns != ERROR_UNKNOWN, error_ns);
}

void add_counters(cJSON *parent, const char *key, struct counter_set set, const void *counters)
{
    json_add_counters(json_add_object(parent, key), set, counters);
}

void add_latency(cJSON *parent, const char *key, const struct latency_summary *latency)
{
    latency_summary_to_json(json_add_object(parent, key), latency);
}

void add_origin(cJSON *parent, const char *key, const struct origin *origin)
{
    if (!origin) {
        cJSON_AddNullToObject(parent, key);
        return;
    }
    cJSON *json = json_add_object(parent, key);
    json_add_text(json, "clock", origin->clock);
    add_maybe_text(json, "host", origin->host);
    add_maybe_text(json, "process", origin->process);
    add_maybe_text(json, "thread", origin->thread);
    add_maybe_text(json, "build", origin->build);
    cJSON_AddBoolToObject(json, "software", origin->software);
    cJSON_AddBoolToObject(json, "coarse", origin->coarse);
    add_error_bar(json, "error_ns", origin->error_ns);
    json_add_integer(json, "offset_ns", origin->offset_ns);
}

void add_clocks(cJSON *parent, const struct health *health)
{
    cJSON *clocks = cJSON_AddArrayToObject(parent, "clocks");
    for (const struct clock_health *clock = health->clocks; clock < health->clocks + health->clock_count; clock++) {
        cJSON *json = json_add_object(clocks, NULL);
        json_add_text(json, "host", clock->host);
        json_add_maybe_integer(json, "low_ns", clock->has_low, clock->low_ns);
        json_add_maybe_integer(json, "high_ns", clock->has_high, clock->high_ns);
        cJSON_AddBoolToObject(json, "fault", clock->fault);
        json_add_count(json, "faults", clock->faults);
        json_add_integer(json, "correction_ns", clock->correction_ns);
    }
}

struct stream_channels channels_of_stream(const struct health *health, size_t stream)
{
    struct stream_channels found = {0};
    for (size_t high = health->channel_count; found.first < high;) {
        size_t middle = (found.first + high) / 2;
        if (health->channels[middle].stream < stream)
            found.first = middle + 1;
        else
            high = middle;
    }
    for (size_t i = found.first; i < health->channel_count && health->channels[i].stream == stream; i++) {
        found.count++;
        found.stale += health->channels[i].stale;
    }
    return found;
}

struct hop_figures hop_figures_of(const struct tally *tally)
{
    return (struct hop_figures){
        .health = {.latency = tally_summary(tally), .coarse = tally->coarse, .error_ns = tally->error_ns},
        .mean_ns = tally->histogram.count ? tally->histogram.sum_ns / (double)tally->histogram.count : 0,
    };
}

void add_hops(cJSON *parent, const struct path_settings *path, const struct hop_figures *figures, int64_t duration_ns)
{
    size_t total = path->step_count - 1;
    double sum_of_means_ns = 0;
    for (size_t hop = 0; hop < total; hop++)
        sum_of_means_ns += figures[hop].mean_ns;
    cJSON *hops = cJSON_AddArrayToObject(parent, "hops");
    for (size_t hop = 0; hop <= total; hop++) {
        const struct hop_health *health = &figures[hop].health;
        uint64_t count = health->latency.count;
        cJSON *json = hop < total ? json_add_object(hops, NULL) : json_add_object(parent, "total");
        json_add_text(json, "from", path->steps[hop < total ? hop : 0].name);
        json_add_text(json, "to", path->steps[hop < total ? hop + 1 : total].name);
        add_latency(json, "latency", &health->latency);
        json_add_maybe_integer(json, "mean_ns", count, llround(figures[hop].mean_ns));
        if (hop < total && count && sum_of_means_ns > 0)
            cJSON_AddNumberToObject(json, "share", figures[hop].mean_ns / sum_of_means_ns);
        else
            cJSON_AddNullToObject(json, "share");
        cJSON_AddNumberToObject(json, "rate", duration_ns > 0 ? (double)count * NS_PER_S / (double)duration_ns : 0);
        cJSON_AddBoolToObject(json, "coarse", health->coarse);
        cJSON_AddBoolToObject(json, "inferred", path_hop_is_inferred(path, hop));
        add_error_bar(json, "error_ns", health->error_ns);
    }
}
