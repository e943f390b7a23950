/* The fields that every wire message has, unless its protocol has one of the same name: how it came. */
#pragma once

#include "base/endpoint.h"
#include "base/value.h"

struct message_route {
    struct ip_endpoint source, destination;
    const char *stream;
    const char *channel; /* NULL if it has no name but its destination */
};

enum route_field {
    ROUTE_STREAM,
    ROUTE_CHANNEL,
    ROUTE_SRC_IP,
    ROUTE_SRC_PORT,
    ROUTE_DST_IP,
    ROUTE_DST_PORT,
    ROUTE_CONNECTION,
    ROUTE_FIELDS
};

enum { ROUTE_TEXT_BYTES = 2 * ENDPOINT_TEXT_BYTES };

/* ROUTE_FIELDS if there is none of that name. */
enum route_field route_field_find(const char *name);
/* Text may be in `scratch`. */
struct value route_field_read(const struct message_route *route, enum route_field field,
                              char scratch[ROUTE_TEXT_BYTES]);
