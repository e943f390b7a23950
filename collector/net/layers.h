/* A frame with its tags and tunnels taken off. */
#pragma once

#include <stdbool.h>

#include "base/counters.h"
#include "collector/sources/packet.h"

/* The innermost IP packet. Its pointers are valid until the next layers_peel. */
struct layers {
    const uint8_t *ip;
    const uint8_t *addresses; /* source, then destination, `address_bytes` each */
    const uint8_t *transport; /* the UDP or TCP header, else whatever follows the IP headers */
    const uint8_t *payload;
    uint32_t ip_length, payload_length; /* as captured, without padding or trailers */
    uint32_t payload_missing;           /* bytes that the capture's snap length cut off */
    uint16_t source_port, destination_port;
    uint16_t vlan;  /* the innermost tag, or 0 */
    uint16_t ip_id; /* 0 for IPv6 */
    uint8_t address_bytes, ip_protocol, ttl;
};

/* Every packet that layers_peel turns down is counted in exactly one of these. */
#define LAYER_COUNTERS(X)                                             \
    X(not_ip, "Frames that carry no IP packet")                       \
    X(unknown_link_type, "Frames of a link type that cannot be read") \
    X(short_header, "Packets that end inside a header")               \
    X(bad_header, "Packets with an impossible header")                \
    X(tunnel_too_deep, "Packets inside too many tunnels")             \
    X(fragments, "IP fragments that did not complete their packet")
DECLARE_COUNTERS(layer, LAYER_COUNTERS)

/* The counters and the fragment table of one decoding thread. */
struct peeler;

struct peeler *peeler_create(void);
void peeler_free(struct peeler *peeler);
const struct layer_counters *peeler_counters(const struct peeler *peeler);

/* False if the packet gives no IP packet, or none yet. */
bool layers_peel(struct peeler *peeler, const struct packet *packet, struct layers *layers);
