#include "web/report/verdict.h"

#include "base/json.h"
#include "web/report/figures.h"

enum { WHOLE = 1000000 };

/* How many samples broke the limit is known only within bounds. */
struct breaches {
    uint64_t samples, at_least, at_most;
};

static struct breaches count_slower(const struct sparse_histogram *histogram, int64_t limit_ns)
{
    struct breaches slower = {histogram->count};
    if (!histogram->count || histogram->max_ns <= limit_ns)
        return slower;
    if (histogram->min_ns > limit_ns)
        return (struct breaches){histogram->count, histogram->count, histogram->count};
    const int last_within = histogram_bucket(limit_ns), first_beyond = histogram_bucket(limit_ns + 1);
    for (size_t i = 0; i < histogram->length; i++) {
        slower.at_least += histogram->buckets[i] > last_within ? histogram->counts[i] : 0;
        slower.at_most += histogram->buckets[i] >= first_beyond ? histogram->counts[i] : 0;
    }
    /* The extremes are exact. */
    slower.at_least = slower.at_least ?: 1;
    slower.at_most -= slower.at_most == histogram->count;
    return slower;
}

static uint64_t count_negative(const struct sparse_histogram *histogram)
{
    uint64_t count = 0;
    for (size_t i = 0; i < histogram->length && histogram->buckets[i] < 0; i++)
        count += histogram->counts[i];
    return count;
}

static uint64_t spared(const struct objective *objective, uint64_t samples)
{
    return (uint64_t)((unsigned __int128)samples * objective->spared_millionths / WHOLE);
}

/* A few samples can miss an objective, if no others up to `min_samples` could have saved it. */
static const char *judge(const struct objective *objective, struct breaches breaches)
{
    const uint64_t needed = objective->min_samples;
    if (!breaches.samples)
        return "no_data";
    if (breaches.at_least > spared(objective, breaches.samples > needed ? breaches.samples : needed))
        return "missed";
    if (breaches.samples < needed)
        return "too_few";
    return breaches.at_most <= spared(objective, breaches.samples) ? "met" : "uncertain";
}

static struct breaches describe_lost(cJSON *json, const struct objective *objective, const cJSON *journeys)
{
    const struct breaches lost = {figure_number(journeys, "judged"), figure_number(journeys, "lost_at_least"),
                                  figure_number(journeys, "lost_at_most")};
    cJSON_AddNumberToObject(json, "limit_share", (double)objective->spared_millionths / WHOLE);
    cJSON_AddItemToObject(json, "share",
                          lost.samples ? cJSON_CreateNumber((double)lost.at_most / (double)lost.samples)
                                       : cJSON_CreateNull());
    return lost;
}

static struct breaches describe_latency(cJSON *json, const struct objective *objective, const struct tally *hop)
{
    const struct sparse_histogram *histogram = &hop->histogram;
    const int64_t value_ns = !histogram->count || objective->metric == OBJECTIVE_MAX
                                 ? histogram->max_ns
                                 : sparse_histogram_quantile(histogram, WHOLE - objective->spared_millionths);
    struct breaches slower = count_slower(histogram, objective->limit_ns);
    const uint64_t negative = count_negative(histogram);
    /* A negative latency was not measured, so it may have been slow. */
    slower.at_most += negative;
    json_add_integer(json, "limit_ns", objective->limit_ns);
    json_add_maybe_integer(json, "value_ns", histogram->count, value_ns);
    json_add_maybe_integer(json, "error_ns", histogram->count && hop->error_ns != ERROR_UNKNOWN, hop->error_ns);
    cJSON_AddBoolToObject(json, "coarse", hop->coarse);
    json_add_count(json, "negative", negative);
    return slower;
}

void verdict_describe(cJSON *json, const struct objective *objective, const struct tally *hop, const cJSON *journeys)
{
    json_add_text(json, "metric", objective->metric_name);
    const struct breaches breaches = objective->metric == OBJECTIVE_LOST ? describe_lost(json, objective, journeys)
                                                                         : describe_latency(json, objective, hop);
    json_add_count(json, "samples", breaches.samples);
    json_add_integer(json, "min_samples", objective->min_samples);
    json_add_count(json, "breaches_at_least", breaches.at_least);
    json_add_count(json, "breaches_at_most", breaches.at_most);
    json_add_text(json, "verdict", judge(objective, breaches));
}
