#include "base/endpoint.h"

#include <arpa/inet.h>
#include <string.h>

#include "base/snapshot.h"
#include "base/text.h"

size_t endpoint_spell_address(const struct ip_endpoint *endpoint, char *text)
{
    if (endpoint->address_bytes != 4)
        return strlen(inet_ntop(AF_INET6, endpoint->address, text, INET6_ADDRSTRLEN));
    /* inet_ntop goes through sprintf, which is too slow for an ID of every message. */
    size_t length = 0;
    for (size_t i = 0; i < 4; i++) {
        length += text_from_number(text + length, endpoint->address[i]);
        text[length++] = i < 3 ? '.' : '\0';
    }
    return length - 1;
}

size_t endpoint_spell(const struct ip_endpoint *endpoint, char *text)
{
    size_t bracket = endpoint->address_bytes != 4;
    text[0] = '[';
    size_t length = bracket + endpoint_spell_address(endpoint, text + bracket);
    text[length] = ']';
    length += bracket;
    text[length++] = ':';
    length += text_from_number(text + length, endpoint->port);
    text[length] = '\0';
    return length;
}

void endpoint_carry(struct ip_endpoint *endpoint, struct snapshot *snapshot)
{
    if (snapshot->is_loading)
        *endpoint = (struct ip_endpoint){0};
    endpoint->address_bytes = snapshot_bounded(snapshot, endpoint->address_bytes, sizeof endpoint->address);
    snapshot_bytes(snapshot, endpoint->address, endpoint->address_bytes);
    SNAPSHOT(snapshot, endpoint->port);
}
