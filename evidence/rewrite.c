#include "evidence/rewrite.h"

#include <zlib.h>

#include "base/buffer.h"

enum { FCS_BYTES = 4, MAX_TRAILER_BYTES = 128, GRE_HAS_CHECKSUM = 0x80 };

/* One IP packet of a frame: a tunnel's, or the innermost. Places count from the start of the frame. */
struct level {
    size_t link; /* its Ethernet header, if it has one, starts here or later */
    size_t ip, end, addresses, address_bytes;
    size_t transport; /* 0 in a fragment */
    uint8_t protocol;
    bool is_cut;
};

/* The peeler tells only of the innermost packet, so it is shown ever more of the headers. Outermost first. */
static size_t find_levels(const struct packet *packet, size_t header_bytes, struct level *levels)
{
    struct peeler *peeler = peeler_create();
    size_t count = 0;
    for (size_t shown = IPV4_BYTES; shown <= header_bytes; shown++) {
        struct layers layers;
        frame_peel_start(peeler, packet, shown, &layers);
        if (!layers.ip || layers.addresses < layers.ip)
            continue;
        const size_t ip = layers.ip - packet->data, declared = ip_declared_length(layers.ip);
        if (!count || levels[count - 1].ip != ip) {
            const size_t limit = count ? levels[count - 1].end : packet->length;
            const bool is_cut = declared ? ip + declared > limit : packet->wire_length > packet->length;
            levels[count] = (struct level){.link = count ? levels[count - 1].transport : 0,
                                           .ip = ip,
                                           .end = is_cut || !declared ? limit : ip + declared,
                                           .addresses = layers.addresses - packet->data,
                                           .address_bytes = layers.address_bytes,
                                           .is_cut = is_cut};
            count++;
        }
        if (layers.transport > layers.ip) {
            levels[count - 1].transport = layers.transport - packet->data;
            levels[count - 1].protocol = layers.ip_protocol;
        }
    }
    peeler_free(peeler);
    return count;
}

static uint64_t sum_words(const uint8_t *bytes, size_t length)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < length; i++)
        sum += i % 2 ? bytes[i] : bytes[i] << 8;
    return sum;
}

/* NULL if the transport has none, or its sender gave none. */
static uint8_t *find_checksum(uint8_t *transport, uint8_t protocol)
{
    if (protocol == IPPROTO_TCP)
        return transport + 16;
    if (protocol == IPPROTO_UDP)
        return load_be16(transport + 6) ? transport + 6 : NULL;
    return protocol == IPPROTO_GRE && transport[0] & GRE_HAS_CHECKSUM ? transport + 4 : NULL;
}

static void renew_checksum(uint8_t *frame, const struct level *level)
{
    uint8_t *transport = frame + level->transport, *checksum = find_checksum(transport, level->protocol);
    if (!checksum)
        return;
    store_be16(checksum, 0);
    if (level->is_cut)
        return;
    const size_t length = level->protocol == IPPROTO_UDP ? load_be16(transport + 4) : level->end - level->transport;
    uint64_t sum = sum_words(transport, length);
    if (level->protocol != IPPROTO_GRE)
        sum += sum_words(frame + level->addresses, 2 * level->address_bytes) + level->protocol + length;
    while (sum > UINT16_MAX)
        sum = (sum & UINT16_MAX) + (sum >> 16);
    store_be16(checksum, sum == UINT16_MAX && level->protocol == IPPROTO_UDP ? sum : ~sum);
}

/* Nothing announces an FCS, and a switch's trailer may lie between two. Each is known by having been right. */
static void renew_fcs(uint8_t *frame, const uint8_t *before, size_t length, const struct level *level)
{
    for (size_t start = level->link; start + ETHERNET_BYTES <= level->ip; start++) {
        uint32_t crc = crc32(0, before + start, level->end - start);
        for (size_t at = level->end; at + FCS_BYTES <= length && at < level->end + MAX_TRAILER_BYTES; at++) {
            if (load_le32(before + at) == crc)
                store_le32(frame + at, crc32(0, frame + start, at - start));
            crc = crc32(crc, before + at, 1);
        }
    }
}

bool frame_rewrite(const struct packet *packet, const uint8_t *place, const uint8_t *bytes, size_t length)
{
    if (!length || memcmp(place, bytes, length) == 0)
        return false;
    uint8_t *frame = (uint8_t *)packet->data;
    struct level levels[MAX_TUNNEL_DEPTH + 1];
    size_t count = find_levels(packet, place - frame, levels);
    struct buffer before = {0};
    buffer_append(&before, frame, packet->length);
    memcpy(frame + (place - frame), bytes, length);
    while (count--) {
        if (levels[count].transport)
            renew_checksum(frame, &levels[count]);
        renew_fcs(frame, before.data, packet->length, &levels[count]);
    }
    buffer_free(&before);
    return true;
}
