/* An IP address and a port, as people write them. No name is ever looked up. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>

union socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* `10.0.0.1` or `[::1]`. The port is 0. */
bool socket_address_parse_host(const char *text, union socket_address *address);
/* `10.0.0.1:7700` or `[::1]:7700`. */
bool socket_address_parse(const char *text, union socket_address *address);
/* The same, and also `localhost:8642`, and port 0 for any that is free. */
bool socket_address_parse_listening(const char *text, union socket_address *address);

static inline bool socket_address_is_group(const union socket_address *address)
{
    return address->any.sa_family == AF_INET ? IN_MULTICAST(ntohl(address->v4.sin_addr.s_addr))
                                             : IN6_IS_ADDR_MULTICAST(&address->v6.sin6_addr);
}

static inline bool socket_address_is_loopback(const union socket_address *address)
{
    return address->any.sa_family == AF_INET ? ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET
                                             : IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
}
