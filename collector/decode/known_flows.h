/* What a decoder has learnt of the flows that it saw lately, so that their next packets can skip most of the work. */
#pragma once

#include "collector/net/layers.h"

enum { KNOWN_FLOW_BITS = 9 };

/* Raw bytes: all of a plain frame's headers that a flow's packets share, and where it was captured. */
struct flow_key {
    uint64_t addresses, ports_and_flags, tag_and_version, place;
};

enum flow_kind {
    FLOW_UNKNOWN,
    FLOW_MATCHED,  /* only `matches` is known */
    FLOW_SKIMMED,  /* datagrams of one line, whose codec can skim them */
    FLOW_SEGMENTS, /* TCP of one line */
};

struct known_flow {
    struct flow_key key;
    uint64_t matches;
    struct line_decoder *line;
    uint64_t table_key; /* of its sequence, less the session; or of its TCP direction */
    uint16_t origin;
    uint8_t kind, arrival_flags;
};

/* Starts zeroed. A flow takes the place of any other with the same hash. */
struct known_flows {
    struct known_flow places[1 << KNOWN_FLOW_BITS];
};

/* Sets the key and returns where an IP header would be, or NULL if the frame is too short to be of any flow. */
static inline const uint8_t *flow_key_read(const struct packet *packet, struct flow_key *key)
{
    _Static_assert(offsetof(struct packet, link_type) + sizeof key->place == sizeof *packet, "its last members");
    if (UNLIKELY(packet->length < ETHERNET_BYTES + VLAN_TAG_BYTES + IPV4_BYTES + UDP_BYTES))
        return NULL;
    const uint8_t *ip = packet->data + ETHERNET_BYTES;
    key->tag_and_version = load_le32(ip - 2);
    if (load_be16(ip - 2) == 0x8100) {
        key->tag_and_version = load_le64(ip - 2);
        ip += VLAN_TAG_BYTES;
    }
    key->addresses = load_le64(ip + 12);
    key->ports_and_flags = (uint64_t)load_le32(ip + IPV4_BYTES) << 32 | load_le32(ip + 6);
    key->place = load_le64(&packet->link_type);
    return ip;
}

static inline struct known_flow *known_flows_place(struct known_flows *flows, const struct flow_key *key)
{
    uint64_t mixed = key->addresses + 5 * key->ports_and_flags + key->tag_and_version + key->place;
    return &flows->places[mixed * UINT64_C(0x9E3779B97F4A7C15) >> (64 - KNOWN_FLOW_BITS)];
}

static inline bool flow_key_equals(const struct flow_key *a, const struct flow_key *b)
{
    return a->addresses == b->addresses && a->ports_and_flags == b->ports_and_flags &&
           a->tag_and_version == b->tag_and_version && a->place == b->place;
}
