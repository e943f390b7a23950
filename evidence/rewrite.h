/* Changes bytes of a captured frame, and the checksums that cover them. */
#pragma once

#include "collector/net/layers.h"

/*
 * The packet's bytes must be the caller's own. `place` lies in them, in a payload or in a fragment's data. Checksums
 * are computed afresh, since an adjusted one could tell of the old bytes. False if nothing differed.
 */
bool frame_rewrite(const struct packet *packet, const uint8_t *place, const uint8_t *bytes, size_t length);

/* Peels only the first `length` bytes. Even if those end too soon, `layers` has the last IP header among them. */
static inline void frame_peel_start(struct peeler *peeler, const struct packet *packet, uint32_t length,
                                    struct layers *layers)
{
    struct packet start = *packet;
    start.wire_length = packet->wire_length > packet->length ? packet->wire_length : packet->length;
    start.length = length;
    layers_peel_slowly(peeler, &start, layers);
}

/* As its header gives it; 0 if the sender left that to its NIC. */
static inline size_t ip_declared_length(const uint8_t *ip)
{
    if (ip[0] >> 4 == 4)
        return load_be16(ip + 2);
    return load_be16(ip + 4) ? IPV6_BYTES + load_be16(ip + 4) : 0;
}
