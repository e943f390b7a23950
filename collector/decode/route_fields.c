#include "collector/decode/route_fields.h"

#include <stdbool.h>
#include <string.h>

enum route_field route_field_find(const char *name)
{
    static const char *const names[ROUTE_FIELDS] = {"stream", "channel",  "src_ip",    "src_port",
                                                    "dst_ip", "dst_port", "connection"};
    enum route_field field = 0;
    while (field < ROUTE_FIELDS && strcmp(names[field], name) != 0)
        field++;
    return field;
}

/* The end with the higher port comes first, which is nearly always the client. */
static size_t spell_connection(const struct message_route *route, char *text)
{
    const struct ip_endpoint *source = &route->source, *destination = &route->destination;
    bool from_first = source->port != destination->port
                          ? source->port > destination->port
                          : memcmp(source->address, destination->address, sizeof source->address) < 0;
    size_t length = endpoint_spell(from_first ? source : destination, text);
    text[length++] = '-';
    return length + endpoint_spell(from_first ? destination : source, text + length);
}

struct value route_field_read(const struct message_route *route, enum route_field field, char scratch[ROUTE_TEXT_BYTES])
{
    switch (field) {
    case ROUTE_STREAM:
        return value_text(route->stream, strlen(route->stream));
    case ROUTE_CHANNEL:
        return route->channel ? value_text(route->channel, strlen(route->channel))
                              : value_text(scratch, endpoint_spell(&route->destination, scratch));
    case ROUTE_SRC_IP:
        return value_text(scratch, endpoint_spell_address(&route->source, scratch));
    case ROUTE_SRC_PORT:
        return value_unsigned(route->source.port);
    case ROUTE_DST_IP:
        return value_text(scratch, endpoint_spell_address(&route->destination, scratch));
    case ROUTE_DST_PORT:
        return value_unsigned(route->destination.port);
    default:
        return value_text(scratch, spell_connection(route, scratch));
    }
}
