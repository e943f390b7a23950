#include "base/address.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

#include "base/units.h"

static bool parse_host(const char *text, size_t length, uint16_t port, union socket_address *address)
{
    char host[INET6_ADDRSTRLEN];
    size_t bracket = length >= 2 && text[0] == '[' && text[length - 1] == ']';
    if (length - 2 * bracket >= sizeof host)
        return false;
    snprintf(host, sizeof host, "%.*s", (int)(length - 2 * bracket), text + bracket);
    if (bracket) {
        address->v6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = htons(port)};
        return inet_pton(AF_INET6, host, &address->v6.sin6_addr) == 1;
    }
    address->v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(port)};
    return inet_pton(AF_INET, host, &address->v4.sin_addr) == 1;
}

static bool parse(const char *text, bool listening, union socket_address *address)
{
    static const char localhost[] = "localhost", loopback[] = "127.0.0.1";
    const char *colon = strrchr(text, ':');
    int64_t port;
    if (!colon || !parse_integer(colon + 1, &port) || port < !listening || port > UINT16_MAX)
        return false;
    size_t length = colon - text;
    if (listening && length == strlen(localhost) && memcmp(text, localhost, length) == 0)
        return parse_host(loopback, strlen(loopback), port, address);
    return parse_host(text, length, port, address);
}

bool socket_address_parse_host(const char *text, union socket_address *address)
{
    return parse_host(text, strlen(text), 0, address);
}

bool socket_address_parse(const char *text, union socket_address *address)
{
    return parse(text, false, address);
}

bool socket_address_parse_listening(const char *text, union socket_address *address)
{
    return parse(text, true, address);
}
