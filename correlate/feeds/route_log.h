/* The routes by which a channel's messages came lately, so that their events can be made again and taken back. */
#pragma once

#include "base/array.h"
#include "base/limits.h"
#include "collector/decode/route_fields.h"

/* A line's datagrams from one time to another, which all had one route. */
struct route_span {
    struct message_route route;
    int64_t first_ns, last_ns;
    uint8_t line;
};

struct route_line {
    struct message_route route; /* of its last datagram */
    int64_t latest_ns;
    int64_t mixed_until_ns; /* it has had several routes lately */
};

/* Starts as `{0}`. */
struct route_log {
    ARRAY_OF(struct route_span) spans;
    struct route_line lines[MAX_LINES];
};

/* Forgets what is more than `life_ns` before `time_ns`. */
void route_log_add(struct route_log *log, size_t line, const struct message_route *route, int64_t time_ns,
                   int64_t life_ns);
/* NULL if the line brought nothing at that time. */
const struct message_route *route_log_find(const struct route_log *log, size_t line, int64_t time_ns);
void route_log_merge(struct route_log *to, const struct route_log *from);
