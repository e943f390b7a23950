/* The pieces of JSON that several answers share. web/openapi.yaml has a schema for each. */
#pragma once

#include "base/json.h"
#include "web/history/tally.h"

static inline cJSON *member(const cJSON *object, const char *key)
{
    return cJSON_GetObjectItemCaseSensitive(object, key);
}

/* Of the array under `key`. NULL if there is none. */
static inline cJSON *first_item(const cJSON *object, const char *key)
{
    return cJSON_GetArrayItem(member(object, key), 0);
}

/* NULL unless it is a string. */
static inline const char *text_member(const cJSON *object, const char *key)
{
    return cJSON_GetStringValue(member(object, key));
}

/* TIME_NONE unless it is an instant. */
int64_t instant_member(const cJSON *object, const char *key);
/* Whether it was parsed or added by json_add_integer. 0 if it is neither. */
int64_t integer_member(const cJSON *object, const char *key);

/* Null for empty text. */
void add_maybe_text(cJSON *parent, const char *key, const char *text);
void add_error_bar(cJSON *parent, const char *key, int64_t error_ns);
void add_counters(cJSON *parent, const char *key, struct counter_set set, const void *counters);
void add_latency(cJSON *parent, const char *key, const struct latency_summary *latency);
/* NULL gives null. */
void add_origin(cJSON *parent, const char *key, const struct origin *origin);
void add_clocks(cJSON *parent, const struct health *health);

static inline const char *protocol_of(const struct stream_settings *stream)
{
    return stream->codec.protocol ? stream->codec.protocol : "layout";
}

/* One stream's part of a health's channels. */
struct stream_channels {
    size_t first, count, stale;
};

struct stream_channels channels_of_stream(const struct health *health, size_t stream);

struct hop_figures {
    struct hop_health health;
    double mean_ns;
};

struct hop_figures hop_figures_of(const struct tally *tally);
/* `hops` and `total`, from figures for each hop and then the total. Rates are over `duration_ns`. */
void add_hops(cJSON *parent, const struct path_settings *path, const struct hop_figures *figures, int64_t duration_ns);
