/* A frame with its tags and tunnels taken off. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <xxhash.h>

#include "base/bytes.h"
#include "base/counters.h"
#include "base/endpoint.h"
#include "base/memory.h"
#include "base/snapshot.h"
#include "collector/packet.h"

enum { MAX_TUNNEL_DEPTH = 4, VXLAN_PORT = 4789 };

/* Where a switch may have left a time, in all that lay around the innermost IP packet. */
struct wrapping {
    const uint8_t *arista;        /* the innermost Arista header, after its EtherType; or NULL */
    const uint8_t *erspan;        /* the innermost ERSPAN III header, with its sub-header; or NULL */
    uint64_t erspan_sender;       /* tells the addresses that send ERSPAN apart */
    const uint8_t *inner_end;     /* of the innermost tunnelled frame */
    uint32_t inner_trailer_bytes; /* after the IP packet in that frame; 0 with no tunnel */
    uint32_t trailer_bytes;       /* after the outermost IP packet */
};

/* The innermost IP packet. Its pointers are valid until the next layers_peel. */
struct layers {
    const uint8_t *ip;
    const uint8_t *addresses; /* source, then destination, `address_bytes` each */
    const uint8_t *transport; /* the UDP or TCP header, else whatever follows the IP headers */
    const uint8_t *payload;
    const struct wrapping *wrapping;    /* NULL if there was only Ethernet */
    uint32_t ip_length, payload_length; /* as captured, without padding or trailers */
    uint32_t payload_missing;           /* bytes that the capture's snap length cut off */
    uint16_t source_port, destination_port;
    uint16_t vlan;  /* the innermost tag, or else the VLAN in an ERSPAN header, or 0 */
    uint16_t ip_id; /* 0 for IPv6 */
    uint8_t address_bytes, ip_protocol, ttl;
};

static inline struct ip_endpoint layers_endpoint(const struct layers *layers, bool is_destination)
{
    struct ip_endpoint endpoint = {.address_bytes = layers->address_bytes,
                                   .port = is_destination ? layers->destination_port : layers->source_port};
    const uint8_t *address = layers->addresses + (is_destination ? layers->address_bytes : 0);
    if (layers->address_bytes == 4)
        memcpy(endpoint.address, address, 4);
    else
        memcpy(endpoint.address, address, sizeof endpoint.address);
    return endpoint;
}

/* The reverse: as much of a packet as tells its flow. It lasts as long as `addresses`. */
static inline struct layers layers_of_flow(const struct ip_endpoint *source, const struct ip_endpoint *destination,
                                           uint8_t ip_protocol, uint8_t addresses[32])
{
    const uint8_t bytes = destination->address_bytes == 4 ? 4 : 16;
    memcpy(addresses, source->address, bytes);
    memcpy(addresses + bytes, destination->address, bytes);
    return (struct layers){.addresses = addresses,
                           .source_port = source->port,
                           .destination_port = destination->port,
                           .address_bytes = bytes,
                           .ip_protocol = ip_protocol};
}

/* Unique for IPv4, and a hash for IPv6. */
static inline uint64_t layers_destination_key(const struct layers *layers)
{
    const uint8_t *address = layers->addresses + layers->address_bytes;
    if (LIKELY(layers->address_bytes == 4))
        return (uint64_t)load_le32(address) << 16 | layers->destination_port;
    return XXH3_64bits_withSeed(address, 16, layers->destination_port);
}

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
/* Loads into a new one. */
void peeler_carry(struct peeler *peeler, struct snapshot *snapshot);

/* What layers_peel does, for any packet. */
bool layers_peel_slowly(struct peeler *peeler, const struct packet *packet, struct layers *layers);

/* True for the usual frame alone: Ethernet, at most one tag, and a whole, plain IPv4 packet of UDP or TCP. */
static inline __attribute__((always_inline)) bool layers_peel_quickly(const struct packet *packet,
                                                                      struct layers *layers)
{
    if (UNLIKELY(packet->link_type != LINK_ETHERNET || packet->length < ETHERNET_BYTES + VLAN_TAG_BYTES + IPV4_BYTES))
        return false;
    const uint8_t *ip = packet->data + ETHERNET_BYTES;
    uint32_t room = packet->length - ETHERNET_BYTES;
    uint16_t vlan = 0;
    if (load_be16(ip - 2) == 0x8100) {
        vlan = load_be16(ip) & 0x0FFF;
        ip += VLAN_TAG_BYTES;
        room -= VLAN_TAG_BYTES;
    }
    /* The EtherType of IPv4, version 4 with no options, and no fragment. */
    uint32_t length = load_be16(ip + 2);
    if (UNLIKELY((load_be32(ip - 2) & 0xFFFFFF00) != 0x08004500 || load_be16(ip + 6) & 0x3FFF || length > room ||
                 length < IPV4_BYTES + UDP_BYTES))
        return false;

    const uint8_t *transport = ip + IPV4_BYTES;
    uint32_t header_bytes = UDP_BYTES;
    if (ip[9] == IPPROTO_UDP) {
        if (UNLIKELY(load_be16(transport + 4) != length - IPV4_BYTES || load_be16(transport + 2) == VXLAN_PORT))
            return false;
    } else {
        if (UNLIKELY(ip[9] != IPPROTO_TCP || length < IPV4_BYTES + TCP_BYTES))
            return false;
        header_bytes = (transport[12] >> 4) * 4;
        if (UNLIKELY(header_bytes < TCP_BYTES || header_bytes > length - IPV4_BYTES))
            return false;
    }
    /* Member by member, since a whole structure would be zeroed first. */
    const uint32_t ports = load_be32(transport);
    const uint16_t ip_id = load_be16(ip + 4);
    const uint8_t protocol = ip[9], ttl = ip[8];
    layers->ip = ip;
    layers->addresses = ip + 12;
    layers->transport = transport;
    layers->payload = transport + header_bytes;
    layers->wrapping = NULL;
    layers->ip_length = length;
    layers->payload_length = length - IPV4_BYTES - header_bytes;
    layers->payload_missing = 0;
    layers->source_port = ports >> 16;
    layers->destination_port = ports;
    layers->vlan = vlan;
    layers->ip_id = ip_id;
    layers->address_bytes = 4;
    layers->ip_protocol = protocol;
    layers->ttl = ttl;
    return true;
}

/* False if the packet gives no IP packet, or none yet. */
static inline bool layers_peel(struct peeler *peeler, const struct packet *packet, struct layers *layers)
{
    return LIKELY(layers_peel_quickly(packet, layers)) || layers_peel_slowly(peeler, packet, layers);
}
