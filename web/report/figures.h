/* A report's figures, gathered from the database as JSON. docs/report.md describes them. */
#pragma once

#include "base/zone.h"
#include "correlate/stitch/path_settings.h"
#include "store/query/report_parts.h"

enum { USUAL_REPORT_ROWS = 10, MAX_REPORT_ROWS = 100000, DATE_BYTES = sizeof "2026-05-28" - 1 };
#define USUAL_CLOCK_LIMIT_NS (100 * NS_PER_US)

struct report_request {
    const char *appliance; /* NULL: all of them */
    const struct stream_list *streams;
    const struct path_list *paths;
    int64_t from_ns, to_ns;
    int64_t rows, clock_limit_ns;
    int64_t query_limit_ns;
    const struct zone *zone; /* in which the page gives times. NULL: the local one */
    const char *zone_name;
};

/* Sets the period to a day in the request's zone: `today`, `yesterday` or a date. An error lacks its subject. */
int report_read_day(const char *day, struct report_request *request, struct error *err);
int64_t report_start_of_day(int64_t time_ns, const struct zone *zone);

/* With QUERY_DONE the caller has `report` to delete. */
enum query_outcome report_gather(struct store *store, const struct report_request *request, cJSON **report,
                                 struct error *err);

/* These three read the figures. Numbers and instants keep their digits as text, and null reads as 0 or "". */
static inline cJSON *figure(const cJSON *parent, const char *key)
{
    return cJSON_GetObjectItemCaseSensitive(parent, key);
}

static inline const char *figure_text(const cJSON *parent, const char *key)
{
    const cJSON *item = figure(parent, key);
    return item && item->valuestring ? item->valuestring : "";
}

static inline int64_t figure_number(const cJSON *parent, const char *key)
{
    return strtoll(figure_text(parent, key), NULL, 10);
}

#define EACH_FIGURE(item, parent, key) \
    for (const cJSON *(item) = cJSON_GetArrayItem(figure(parent, key), 0); (item); (item) = (item)->next)
