#include "evidence/masking.h"

#include "base/array.h"
#include "base/buffer.h"
#include "collector/net/fragments.h"
#include "evidence/rewrite.h"
#include "evidence/secrets.h"

enum { TCP_SYN = 2, MAX_HEADER_BYTES = 1024, IPV6_FRAGMENT_BYTES = 8 };

/* A captured packet, or one that was put together from fragments. Those come after their pieces. */
struct item {
    struct packet packet;
    uint16_t vlan; /* of its pieces */
    bool is_exported;
    uint8_t masking;
};

struct piece {
    struct fragment fragment;
    size_t item;
    size_t whole;         /* the item that it is part of; 0 if there is none */
    const uint8_t *place; /* of its data in that item */
};

/* Leaves out where it was captured, so that a mirrored copy belongs to the same flow. Has no padding. */
struct direction {
    uint8_t addresses[32];
    uint16_t source_port, destination_port;
};

struct segment {
    struct direction direction;
    uint32_t seq; /* of its first byte */
    int64_t position;
    size_t item;
    const uint8_t *payload;
    uint32_t length;
    bool is_syn, is_placed;
};

struct masker {
    struct secrets *secrets;
    struct peeler *peeler;
    struct fragment_table *fragments;
    ARRAY_OF(struct item) items;
    ARRAY_OF(struct piece) pieces;
    ARRAY_OF(struct segment) segments;
    struct buffer bytes, masked, unknown; /* of one stretch */
};

/* False unless the item itself holds the whole of its innermost IP packet. */
static bool peel_item(const struct masker *masker, const struct item *item, struct layers *layers)
{
    if (!layers_peel(masker->peeler, &item->packet, layers))
        return false;
    layers->vlan = layers->vlan ? layers->vlan : item->vlan;
    return (uintptr_t)layers->ip - (uintptr_t)item->packet.data < item->packet.length;
}

/* Fragments */

/* The peeler counts a fragment as soon as it has seen all of its headers. */
static const uint8_t *find_fragment_data(struct peeler *peeler, const struct packet *packet, struct layers *layers)
{
    const uint64_t before = peeler_counters(peeler)->fragments;
    for (uint32_t shown = IPV4_BYTES; shown < packet->length && shown < MAX_HEADER_BYTES; shown++) {
        frame_peel_start(peeler, packet, shown, layers);
        if (peeler_counters(peeler)->fragments != before)
            return packet->data + shown;
    }
    return NULL;
}

static struct fragment read_fragment(const struct packet *packet, const struct layers *layers, const uint8_t *data)
{
    const uint8_t *ip = layers->ip, *extension = data - IPV6_FRAGMENT_BYTES;
    const size_t captured = packet->data + packet->length - data, declared = ip_declared_length(ip) - (data - ip);
    const bool is_v4 = layers->address_bytes == 4;
    struct fragment fragment = {.key = {.id = is_v4 ? layers->ip_id : load_be32(extension + 4),
                                        .vlan = layers->vlan,
                                        .interface = packet->interface,
                                        .source = packet->source,
                                        .protocol = is_v4 ? ip[9] : extension[0],
                                        .version = ip[0] >> 4},
                                .header = ip,
                                .data = data,
                                .header_bytes = is_v4 ? data - ip : IPV6_BYTES,
                                .offset = is_v4 ? (load_be16(ip + 6) & 0x1FFF) * 8 : load_be16(extension + 2) & 0xFFF8,
                                .length = declared < captured ? declared : captured,
                                .is_last = declared <= captured && !(is_v4 ? ip[6] & 0x20 : extension[3] & 1),
                                .time_ns = packet->time_ns};
    memcpy(fragment.key.addresses, layers->addresses, 2 * (size_t)layers->address_bytes);
    return fragment;
}

/* Makes an item of what the latest piece has completed. */
static void add_whole(struct masker *masker, const uint8_t *ip, size_t length)
{
    enum { MAX_PIECES_APART = 1024 };
    const struct piece *last = &masker->pieces.items[masker->pieces.count - 1];
    struct item whole = {masker->items.items[last->item].packet, last->fragment.key.vlan};
    whole.packet.data = memcpy(must_calloc(length, 1), ip, length);
    whole.packet.length = whole.packet.wire_length = length;
    whole.packet.link_type = LINK_RAW;
    const size_t header_bytes = ip[0] >> 4 == 4 ? (ip[0] & 0x0F) * 4 : IPV6_BYTES;
    for (size_t i = masker->pieces.count; i-- && masker->pieces.count - i < MAX_PIECES_APART;) {
        struct piece *piece = &masker->pieces.items[i];
        const struct fragment *fragment = &piece->fragment;
        const size_t at = header_bytes + fragment->offset;
        if (memcmp(&fragment->key, &last->fragment.key, sizeof fragment->key) != 0)
            continue;
        if (piece->whole || at + fragment->length > length || memcmp(ip + at, fragment->data, fragment->length) != 0)
            continue;
        piece->whole = masker->items.count;
        piece->place = whole.packet.data + at;
        whole.is_exported |= masker->items.items[piece->item].is_exported;
    }
    *ARRAY_PUSH(masker->items) = whole;
}

static void add_if_fragment(struct masker *masker, size_t index)
{
    const struct item *item = &masker->items.items[index];
    struct layers layers;
    const uint8_t *data = find_fragment_data(masker->peeler, &item->packet, &layers);
    if (!data)
        return;
    layers.vlan = layers.vlan ? layers.vlan : item->vlan;
    const struct fragment fragment = read_fragment(&item->packet, &layers, data);
    *ARRAY_PUSH(masker->pieces) = (struct piece){fragment, index};
    size_t length;
    const uint8_t *whole =
        fragment_is_possible(&fragment) ? fragment_table_add(masker->fragments, &fragment, &length) : NULL;
    if (whole)
        add_whole(masker, whole, length);
}

/* Latest first, since a piece may itself have been put together. */
static void mask_pieces(struct masker *masker)
{
    for (size_t i = masker->pieces.count; i--;) {
        const struct piece *piece = &masker->pieces.items[i];
        struct item *item = &masker->items.items[piece->item];
        const size_t length = piece->fragment.length;
        masker->masked.length = 0;
        const uint8_t *bytes =
            piece->whole ? piece->place : memset(buffer_extend(&masker->masked, length), MASK_BYTE, length);
        if (item->is_exported && frame_rewrite(&item->packet, piece->fragment.data, bytes, length))
            item->masking |= piece->whole ? masker->items.items[piece->whole].masking : MASKED_UNKNOWN;
    }
}

/* Payloads */

static void mask_stretch(struct masker *masker, bool over_tcp, bool follows_syn)
{
    const size_t length = masker->bytes.length;
    masker->masked.length = masker->unknown.length = 0;
    uint8_t *masked = memcpy(buffer_extend(&masker->masked, length), buffer_text(&masker->bytes), length);
    secrets_mask(masker->secrets, &(struct stretch){masker->bytes.data, length, over_tcp, follows_syn, masked,
                                                    buffer_extend(&masker->unknown, length)});
}

/* The payload lies at `at` in the stretch. */
static void put_back(struct masker *masker, size_t index, const uint8_t *payload, size_t length, size_t at)
{
    struct item *item = &masker->items.items[index];
    if (item->is_exported && frame_rewrite(&item->packet, payload, masker->masked.data + at, length))
        item->masking |= memchr(masker->unknown.data + at, 1, length) ? MASKED_UNKNOWN : MASKED_SECRET;
}

static void mask_datagram(struct masker *masker, size_t index, const struct layers *layers)
{
    secrets_begin_flow(masker->secrets);
    secrets_add_packet(masker->secrets, &masker->items.items[index].packet, layers);
    masker->bytes.length = 0;
    buffer_append(&masker->bytes, layers->payload, layers->payload_length);
    /* So that a message which the snap length cut is still found. */
    memset(buffer_extend(&masker->bytes, layers->payload_missing), 0, layers->payload_missing);
    mask_stretch(masker, false, false);
    put_back(masker, index, layers->payload, layers->payload_length, 0);
}

static void add_segment(struct masker *masker, size_t index, const struct layers *layers)
{
    const bool is_syn = layers->transport[13] & TCP_SYN;
    if (!layers->payload_length && !is_syn)
        return;
    struct segment *segment = ARRAY_PUSH(masker->segments);
    *segment = (struct segment){.direction = {{0}, layers->source_port, layers->destination_port},
                                .seq = load_be32(layers->transport + 4) + is_syn,
                                .item = index,
                                .payload = layers->payload,
                                .length = layers->payload_length,
                                .is_syn = is_syn};
    memcpy(segment->direction.addresses, layers->addresses, 2 * (size_t)layers->address_bytes);
}

static int compare_segments(const void *first, const void *second)
{
    const struct segment *a = first, *b = second;
    const int order = memcmp(&a->direction, &b->direction, sizeof a->direction);
    if (order)
        return order;
    if (a->position != b->position)
        return a->position < b->position ? -1 : 1;
    return (a->item > b->item) - (a->item < b->item);
}

/* Masks the first segment with those that follow it without a hole, and returns how many it looked at. */
static size_t mask_adjoining(struct masker *masker, struct segment *segments, size_t count)
{
    struct buffer *bytes = &masker->bytes;
    size_t end = 0;
    for (bytes->length = 0; end < count && segments[end].position - segments->position <= (int64_t)bytes->length;) {
        struct segment *segment = &segments[end++];
        const size_t at = segment->position - segments->position;
        const size_t shared = bytes->length - at < segment->length ? bytes->length - at : segment->length;
        segment->is_placed = !shared || memcmp(bytes->data + at, segment->payload, shared) == 0;
        if (segment->is_placed)
            buffer_append(bytes, segment->payload + shared, segment->length - shared);
    }
    mask_stretch(masker, true, segments->is_syn);
    for (const struct segment *segment = segments; segment < segments + end; segment++)
        if (segment->is_placed)
            put_back(masker, segment->item, segment->payload, segment->length, segment->position - segments->position);
    return end;
}

static void mask_direction(struct masker *masker, struct segment *segments, size_t count)
{
    bool is_exported = false;
    for (size_t i = 0; i < count; i++)
        is_exported |= masker->items.items[segments[i].item].is_exported;
    if (!is_exported)
        return;
    secrets_begin_flow(masker->secrets);
    for (struct segment *segment = segments; segment < segments + count; segment++) {
        const struct item *item = &masker->items.items[segment->item];
        struct layers layers;
        if (peel_item(masker, item, &layers))
            secrets_add_packet(masker->secrets, &item->packet, &layers);
        segment->position = (int32_t)(segment->seq - segments->seq);
    }
    qsort(segments, count, sizeof *segments, compare_segments);
    for (size_t i = 0; i < count;)
        i += mask_adjoining(masker, segments + i, count - i);
    /* These have other bytes than an earlier segment had for the same numbers. */
    for (size_t i = 0; i < count; i++)
        if (!segments[i].is_placed)
            mask_adjoining(masker, segments + i, 1);
}

static void mask_segments(struct masker *masker)
{
    struct segment *segments = masker->segments.items;
    const size_t count = masker->segments.count;
    if (count)
        qsort(segments, count, sizeof *segments, compare_segments);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && !memcmp(&segments[first].direction, &segments[end].direction, sizeof(struct direction)))
            end++;
        mask_direction(masker, segments + first, end - first);
    }
}

int mask_packets(const struct stream_list *streams, const struct packet *packets, const uint32_t *roles, size_t count,
                 uint8_t *maskings, struct error *err)
{
    struct masker masker = {.secrets = secrets_open(streams, err)};
    if (!masker.secrets)
        return -1;
    masker.peeler = peeler_create();
    masker.fragments = fragment_table_create();
    for (size_t i = 0; i < count; i++)
        *ARRAY_PUSH(masker.items) = (struct item){packets[i], .is_exported = roles[i] != 0};
    for (size_t i = 0; i < masker.items.count; i++) {
        struct layers layers;
        if (!peel_item(&masker, &masker.items.items[i], &layers))
            add_if_fragment(&masker, i);
        else if (layers.ip_protocol == IPPROTO_TCP)
            add_segment(&masker, i, &layers);
        else if (layers.ip_protocol == IPPROTO_UDP && masker.items.items[i].is_exported)
            mask_datagram(&masker, i, &layers);
    }
    mask_segments(&masker);
    mask_pieces(&masker);
    for (size_t i = 0; i < masker.items.count; i++)
        if (i < count)
            maskings[i] = masker.items.items[i].masking;
        else
            free((void *)masker.items.items[i].packet.data);
    free(masker.items.items);
    free(masker.pieces.items);
    free(masker.segments.items);
    buffer_free(&masker.bytes);
    buffer_free(&masker.masked);
    buffer_free(&masker.unknown);
    fragment_table_free(masker.fragments);
    peeler_free(masker.peeler);
    secrets_close(masker.secrets);
    return 0;
}
