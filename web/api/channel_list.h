/* The channels' figures for a period, from the database; or else since the start, from memory. */
#pragma once

#include "base/array.h"
#include "web/api/database.h"
#include "web/history/channel_trouble.h"

struct listed_line {
    const char *name; /* NULL where the stream has no lines */
    struct channel_line_health health;
};

struct listed_channel {
    const char *appliance, *stream, *name;
    bool stale;      /* now, whatever the period */
    int64_t last_ns; /* or TIME_NONE */
    struct channel_counters counters;
    ARRAY_OF(struct listed_line) lines;
    /* Of all its lines together: */
    struct line_counters line_sums;
    struct channel_trouble trouble;
};

/* Its texts last as long as it and the request do. */
struct channel_list {
    ARRAY_OF(struct listed_channel) channels;
    PGresult *channel_rows, *line_rows;
};

/* `stream` may be NULL. `period` becomes what the figures cover. The list is to be freed even after a refusal. */
int channel_list_read(struct request *request, const char *stream, struct period *period, struct channel_list *list);
void channel_list_free(struct channel_list *list);
