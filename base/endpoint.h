/* One end of a flow: an IP address and a port. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* With its terminator. The longest is `[IPv6]:PORT`. */
enum { ENDPOINT_TEXT_BYTES = 56 };

/* Unused bytes are zero, so that it can be hashed and compared whole. */
struct ip_endpoint {
    uint8_t address[16];
    uint16_t address_bytes, port;
};

/* Both write a terminated text, and return its length. */
size_t endpoint_spell_address(const struct ip_endpoint *endpoint, char *text);
/* `10.0.0.1:7700` or `[::1]:7700`. */
size_t endpoint_spell(const struct ip_endpoint *endpoint, char *text);

struct snapshot;
void endpoint_carry(struct ip_endpoint *endpoint, struct snapshot *snapshot);
