#include "collector/net/layers.h"

#include "collector/net/fragments.h"

enum ether_type {
    ETHER_IPV4 = 0x0800,
    ETHER_ERSPAN_3 = 0x22EB,
    ETHER_BRIDGED = 0x6558,
    ETHER_VLAN = 0x8100,
    ETHER_IPV6 = 0x86DD,
    ETHER_MPLS = 0x8847,
    ETHER_MPLS_MULTICAST = 0x8848,
    ETHER_SERVICE_VLAN = 0x88A8,
    ETHER_ERSPAN = 0x88BE,
    ETHER_OLD_SERVICE_VLAN = 0x9100,
    ETHER_ARISTA = 0xD28B,
};

/* What the cursor is at, or how the walk ended. */
enum layer {
    AT_ETHERNET,
    AT_IP, /* of either version */
    AT_IPV4,
    AT_IPV6,
    AT_TRANSPORT,
    PEELED,
    NOT_IP,
    UNKNOWN_LINK_TYPE,
    SHORT_HEADER,
    BAD_HEADER,
    TUNNEL_TOO_DEEP,
    INCOMPLETE,
};

enum { VLAN_MASK = 0x0FFF };

struct peeler {
    struct layer_counters counters;
    struct wrapping wrapping;
    struct fragment_table *fragments; /* made when first needed */
};

struct walk {
    struct peeler *peeler;
    const struct packet *packet;
    struct layers *layers;
    const uint8_t *at, *end;
    size_t missing; /* bytes of the current layer that lie beyond `end` */
    unsigned depth;
    bool is_reassembled; /* the cursor is at a packet that came in fragments */
};

struct peeler *peeler_create(void)
{
    return must_calloc(1, sizeof(struct peeler));
}

void peeler_free(struct peeler *peeler)
{
    if (peeler)
        fragment_table_free(peeler->fragments);
    free(peeler);
}

void peeler_carry(struct peeler *peeler, struct snapshot *snapshot)
{
    snapshot_totals(snapshot, layer_counter_set(), &peeler->counters);
    if (snapshot_number(snapshot, peeler->fragments != NULL))
        fragment_table_carry(peeler->fragments = peeler->fragments ?: fragment_table_create(), snapshot);
}

const struct layer_counters *peeler_counters(const struct peeler *peeler)
{
    return &peeler->counters;
}

static size_t left(const struct walk *walk)
{
    return walk->end - walk->at;
}

/* Steps over a header and returns it, or NULL if the packet ends first. */
static const uint8_t *take(struct walk *walk, size_t bytes)
{
    if (left(walk) < bytes)
        return NULL;
    walk->at += bytes;
    return walk->at - bytes;
}

static enum layer peel_labels(struct walk *walk)
{
    for (const uint8_t *label = take(walk, 4); label; label = take(walk, 4)) {
        if (label[2] & 1)
            return AT_IP;
    }
    return SHORT_HEADER;
}

static enum layer peel_tags(struct walk *walk, uint16_t type)
{
    for (;; type = load_be16(walk->at - 2)) {
        const uint8_t *tag;
        switch (type) {
        case ETHER_IPV4:
            return AT_IPV4;
        case ETHER_IPV6:
            return AT_IPV6;
        case ETHER_MPLS:
        case ETHER_MPLS_MULTICAST:
            return peel_labels(walk);
        case ETHER_VLAN:
        case ETHER_SERVICE_VLAN:
        case ETHER_OLD_SERVICE_VLAN:
            tag = take(walk, 4);
            if (!tag)
                return SHORT_HEADER;
            walk->layers->vlan = load_be16(tag) & VLAN_MASK;
            break;
        case ETHER_ARISTA:
            tag = take(walk, 4);
            if (tag && (load_be16(tag) != 1 || (tag[3] >> 4 != 1 && tag[3] >> 4 != 2)))
                return NOT_IP;
            if (!tag || !take(walk, tag[3] >> 4 == 1 ? 10 : 8))
                return SHORT_HEADER;
            walk->peeler->wrapping.arista = tag;
            break;
        default:
            return NOT_IP;
        }
    }
}

static enum layer peel_link_header(struct walk *walk, size_t bytes, size_t type_at)
{
    const uint8_t *header = take(walk, bytes);
    return header ? peel_tags(walk, load_be16(header + type_at)) : SHORT_HEADER;
}

/* The address family is in the capturing host's byte order, and each BSD has its own number for IPv6. */
static enum layer peel_loopback(struct walk *walk)
{
    const uint8_t *header = take(walk, 4);
    if (!header)
        return SHORT_HEADER;
    uint32_t family = header[0] ? load_le32(header) : load_be32(header);
    if (family == 2)
        return AT_IPV4;
    return family == 10 || family == 23 || family == 24 || family == 28 || family == 30 ? AT_IPV6 : NOT_IP;
}

static enum layer peel_link(struct walk *walk)
{
    switch (walk->packet->link_type) {
    case LINK_ETHERNET:
        return AT_ETHERNET;
    case LINK_COOKED:
        return peel_link_header(walk, 16, 14);
    case LINK_COOKED_2:
        return peel_link_header(walk, 20, 0);
    case LINK_BSD_LOOPBACK:
    case LINK_OPENBSD_LOOPBACK:
        return peel_loopback(walk);
    case LINK_RAW:
    case LINK_RAW_LINUX:
    case LINK_RAW_OPENBSD:
    case LINK_IPV4:
    case LINK_IPV6:
        return AT_IP;
    default:
        return UNKNOWN_LINK_TYPE;
    }
}

static enum layer find_ip_version(const struct walk *walk)
{
    if (!left(walk))
        return SHORT_HEADER;
    unsigned version = walk->at[0] >> 4;
    return version == 4 ? AT_IPV4 : version == 6 ? AT_IPV6 : NOT_IP;
}

/* Ends the walk's view where the IP packet at the cursor ends. False if its frame was never that long. */
static bool enter_ip(struct walk *walk, size_t length)
{
    size_t captured = length < left(walk) ? length : left(walk);
    /* A switch may cut what it tunnels, and not every kind of tunnel can say so. */
    if (!walk->depth && length > left(walk) + walk->missing)
        return false;
    struct wrapping *wrapping = &walk->peeler->wrapping;
    if (walk->is_reassembled) {
        walk->is_reassembled = false;
    } else if (walk->depth) {
        wrapping->inner_end = walk->end;
        wrapping->inner_trailer_bytes = left(walk) - captured;
    } else {
        wrapping->trailer_bytes = left(walk) - captured;
    }
    walk->end = walk->at + captured;
    walk->missing = length - captured;
    walk->layers->ip = walk->at;
    walk->layers->ip_length = captured;
    return true;
}

/* The cursor is at the fragment's data. */
static enum layer reassemble(struct walk *walk, struct fragment *fragment)
{
    const struct layers *layers = walk->layers;
    if (walk->missing)
        return INCOMPLETE;
    memcpy(fragment->key.addresses, layers->addresses, 2 * (size_t)layers->address_bytes);
    fragment->key.vlan = layers->vlan;
    fragment->key.interface = walk->packet->interface;
    fragment->key.source = walk->packet->source;
    fragment->key.tunnel_depth = walk->depth;
    fragment->header = layers->ip;
    fragment->data = walk->at;
    fragment->length = left(walk);
    fragment->time_ns = walk->packet->time_ns;
    if (!fragment_is_possible(fragment))
        return BAD_HEADER;

    if (!walk->peeler->fragments)
        walk->peeler->fragments = fragment_table_create();
    size_t length;
    const uint8_t *whole = fragment_table_add(walk->peeler->fragments, fragment, &length);
    if (!whole)
        return INCOMPLETE;
    walk->at = whole;
    walk->end = whole + length;
    walk->is_reassembled = true;
    return AT_IP;
}

static enum layer peel_ipv4(struct walk *walk)
{
    const uint8_t *ip = walk->at;
    if (left(walk) < IPV4_BYTES)
        return SHORT_HEADER;
    size_t header_bytes = (size_t)(ip[0] & 0x0F) * 4, length = load_be16(ip + 2);
    /* A sender that leaves segmentation to its NIC may leave the length to it too. */
    if (!length && ip[9] == IPPROTO_TCP)
        length = left(walk) + walk->missing;
    if (ip[0] >> 4 != 4 || header_bytes < IPV4_BYTES || length < header_bytes || !enter_ip(walk, length))
        return BAD_HEADER;
    if (!take(walk, header_bytes))
        return SHORT_HEADER;

    struct layers *layers = walk->layers;
    layers->addresses = ip + 12;
    layers->address_bytes = 4;
    layers->ip_id = load_be16(ip + 4);
    layers->ttl = ip[8];
    layers->ip_protocol = ip[9];
    uint32_t offset = (load_be16(ip + 6) & 0x1FFF) * 8;
    bool has_more = ip[6] & 0x20;
    if (!offset && !has_more)
        return AT_TRANSPORT;
    struct fragment fragment = {.key = {.id = layers->ip_id, .protocol = ip[9], .version = 4},
                                .header_bytes = header_bytes,
                                .offset = offset,
                                .is_last = !has_more};
    return reassemble(walk, &fragment);
}

static enum layer peel_ipv6_extensions(struct walk *walk, bool was_reassembled)
{
    for (uint8_t *next = &walk->layers->ip_protocol;;) {
        if (*next != IPPROTO_HOPOPTS && *next != IPPROTO_ROUTING && *next != IPPROTO_DSTOPTS && *next != IPPROTO_AH &&
            *next != IPPROTO_FRAGMENT)
            return AT_TRANSPORT;
        const uint8_t *header = take(walk, 8);
        if (!header)
            return SHORT_HEADER;
        if (*next == IPPROTO_FRAGMENT) {
            struct fragment fragment = {.key = {.id = load_be32(header + 4), .protocol = header[0], .version = 6},
                                        .header_bytes = IPV6_BYTES,
                                        .offset = load_be16(header + 2) & 0xFFF8,
                                        .is_last = !(header[3] & 1)};
            return was_reassembled ? BAD_HEADER : reassemble(walk, &fragment);
        }
        if (!take(walk, (size_t)header[1] * (*next == IPPROTO_AH ? 4 : 8)))
            return SHORT_HEADER;
        *next = header[0];
    }
}

static enum layer peel_ipv6(struct walk *walk)
{
    const uint8_t *ip = walk->at;
    bool was_reassembled = walk->is_reassembled;
    if (left(walk) < IPV6_BYTES)
        return SHORT_HEADER;
    size_t length = IPV6_BYTES + load_be16(ip + 4);
    if (length == IPV6_BYTES && ip[6] == IPPROTO_TCP)
        length = left(walk) + walk->missing;
    if (ip[0] >> 4 != 6 || !enter_ip(walk, length))
        return BAD_HEADER;
    walk->at += IPV6_BYTES;

    struct layers *layers = walk->layers;
    layers->addresses = ip + 8;
    layers->address_bytes = 16;
    layers->ip_id = 0;
    layers->ip_protocol = ip[6];
    layers->ttl = ip[7];
    return peel_ipv6_extensions(walk, was_reassembled);
}

static enum layer enter_tunnel(struct walk *walk, enum layer inner)
{
    if (inner > PEELED)
        return inner;
    return ++walk->depth > MAX_TUNNEL_DEPTH ? TUNNEL_TOO_DEEP : inner;
}

static enum layer peel_erspan(struct walk *walk, bool is_type_3)
{
    enum { FRAME_ETHERNET = 0, FRAME_IP = 2 };
    const uint8_t *header = take(walk, is_type_3 ? 12 : 8);
    if (!header || (is_type_3 && header[11] & 1 && !take(walk, 8)))
        return SHORT_HEADER;
    if (load_be16(header) & VLAN_MASK)
        walk->layers->vlan = load_be16(header) & VLAN_MASK;
    if (!is_type_3)
        return AT_ETHERNET;

    const struct layers *outer = walk->layers;
    walk->peeler->wrapping.erspan = header;
    walk->peeler->wrapping.erspan_sender = outer->address_bytes == 4
                                               ? load_be32(outer->addresses)
                                               : load_be64(outer->addresses) ^ load_le64(outer->addresses + 8);
    unsigned frame_type = header[10] >> 2 & 0x1F;
    return frame_type == FRAME_ETHERNET ? AT_ETHERNET : frame_type == FRAME_IP ? AT_IP : NOT_IP;
}

/* The cursor is at the payload. */
static enum layer finish(const struct walk *walk)
{
    walk->layers->payload = walk->at;
    walk->layers->payload_length = left(walk);
    walk->layers->payload_missing = walk->missing;
    return PEELED;
}

static enum layer peel_gre(struct walk *walk)
{
    enum { CHECKSUM = 0x8000, ROUTING = 0x4000, KEY = 0x2000, SEQUENCE = 0x1000, REVISION = 0x0007 };
    if (left(walk) < 4)
        return SHORT_HEADER;
    uint16_t flags = load_be16(walk->at), type = load_be16(walk->at + 2);
    bool is_known = type == ETHER_IPV4 || type == ETHER_IPV6 || type == ETHER_BRIDGED || type == ETHER_MPLS ||
                    type == ETHER_ERSPAN || type == ETHER_ERSPAN_3;
    if (flags & (ROUTING | REVISION) || !is_known)
        return finish(walk);
    if (!take(walk, 4 + 4 * (size_t)__builtin_popcount(flags & (CHECKSUM | KEY | SEQUENCE))))
        return SHORT_HEADER;
    /* ERSPAN I has no header, and differs from II only in lacking GRE's sequence number. */
    if (type == ETHER_BRIDGED || (type == ETHER_ERSPAN && !(flags & SEQUENCE)))
        return enter_tunnel(walk, AT_ETHERNET);
    if (type == ETHER_ERSPAN || type == ETHER_ERSPAN_3)
        return enter_tunnel(walk, peel_erspan(walk, type == ETHER_ERSPAN_3));
    return enter_tunnel(walk, peel_tags(walk, type));
}

static enum layer finish_with_ports(const struct walk *walk)
{
    walk->layers->source_port = load_be16(walk->layers->transport);
    walk->layers->destination_port = load_be16(walk->layers->transport + 2);
    return finish(walk);
}

static enum layer peel_udp(struct walk *walk)
{
    enum { VXLAN_BYTES = 8, VXLAN_HAS_NETWORK_ID = 0x08 };
    const uint8_t *header = take(walk, UDP_BYTES);
    if (!header)
        return SHORT_HEADER;
    size_t length = load_be16(header + 4);
    if (length < UDP_BYTES || length - UDP_BYTES > left(walk) + walk->missing)
        return BAD_HEADER;
    length -= UDP_BYTES;
    if (length < left(walk))
        walk->end = walk->at + length;
    walk->missing = length - left(walk);

    if (load_be16(header + 2) == VXLAN_PORT && left(walk) >= VXLAN_BYTES && walk->at[0] & VXLAN_HAS_NETWORK_ID &&
        !walk->at[VXLAN_BYTES - 1]) {
        walk->at += VXLAN_BYTES;
        return enter_tunnel(walk, AT_ETHERNET);
    }
    return finish_with_ports(walk);
}

static enum layer peel_tcp(struct walk *walk)
{
    if (left(walk) < TCP_BYTES)
        return SHORT_HEADER;
    size_t header_bytes = (size_t)(walk->at[12] >> 4) * 4;
    if (header_bytes < TCP_BYTES || header_bytes > left(walk) + walk->missing)
        return BAD_HEADER;
    /* A snap length that cuts the options still leaves the sequence numbers, and the segment's length. */
    if (!take(walk, header_bytes)) {
        walk->missing -= header_bytes - left(walk);
        walk->at = walk->end;
    }
    return finish_with_ports(walk);
}

static enum layer peel_transport(struct walk *walk)
{
    walk->layers->transport = walk->at;
    switch (walk->layers->ip_protocol) {
    case IPPROTO_UDP:
        return peel_udp(walk);
    case IPPROTO_TCP:
        return peel_tcp(walk);
    case IPPROTO_GRE:
        return peel_gre(walk);
    case IPPROTO_IPIP:
        return enter_tunnel(walk, AT_IPV4);
    case IPPROTO_IPV6:
        return enter_tunnel(walk, AT_IPV6);
    default:
        return finish(walk);
    }
}

bool layers_peel_slowly(struct peeler *peeler, const struct packet *packet, struct layers *layers)
{
    peeler->wrapping = (struct wrapping){0};
    *layers = (struct layers){.wrapping = &peeler->wrapping};
    struct walk walk = {
        .peeler = peeler,
        .packet = packet,
        .layers = layers,
        .at = packet->data,
        .end = packet->data + packet->length,
        .missing = packet->wire_length > packet->length ? packet->wire_length - packet->length : 0,
    };
    for (enum layer layer = peel_link(&walk);;) {
        switch (layer) {
        case AT_ETHERNET:
            layer = peel_link_header(&walk, 14, 12);
            break;
        case AT_IP:
            layer = find_ip_version(&walk);
            break;
        case AT_IPV4:
            layer = peel_ipv4(&walk);
            break;
        case AT_IPV6:
            layer = peel_ipv6(&walk);
            break;
        case AT_TRANSPORT:
            layer = peel_transport(&walk);
            break;
        case PEELED:
            return true;
        default:
            peeler->counters.not_ip += layer == NOT_IP;
            peeler->counters.unknown_link_type += layer == UNKNOWN_LINK_TYPE;
            peeler->counters.short_header += layer == SHORT_HEADER;
            peeler->counters.bad_header += layer == BAD_HEADER;
            peeler->counters.tunnel_too_deep += layer == TUNNEL_TOO_DEEP;
            peeler->counters.fragments += layer == INCOMPLETE;
            return false;
        }
    }
}
