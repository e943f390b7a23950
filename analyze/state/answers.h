/* Queries of histories, answered as JSON text. The caller has begun reading. */
#pragma once

#include "analyze/state/histories.h"

/* A writer that sees `out` pass this stops early, and the caller must then refuse the answer. */
enum { MAX_ANSWER_BYTES = 32 << 20 };

void answer_value(struct buffer *out, const struct hopstitch_value *value);
void answer_info(struct buffer *out, struct histories *histories);
/* {name: value} */
int answer_values(struct buffer *out, struct histories *histories, const struct name_list *names, int64_t time_ns,
                  struct error *err);

/* Events are ordered by these three. */
struct event_place {
    int64_t time_ns;
    uint64_t history, tie; /* the history's number, and the place among its events of that time */
};

struct event_page {
    struct event_place from;
    int64_t end_ns; /* inclusive */
    size_t limit;
    /* Set by answer_events, which gives fewer than `limit` if they are very large. */
    size_t count;
    bool more;
    struct event_place next;
};

/* The events with commas between them. */
int answer_events(struct buffer *out, struct histories *histories, struct event_page *page, struct error *err);

struct interval_query {
    int64_t begin_ns, end_ns;
    int64_t resolution_ns; /* 1 keeps every interval */
};

/* {name: [interval]} */
int answer_intervals(struct buffer *out, struct histories *histories, const struct name_list *names,
                     struct interval_query query, struct error *err);
