/* A frame as a timestamping switch mirrors it: padded, with its FCS, and with a Metamako trailer. */
#pragma once

#include <zlib.h>

#include "base/bytes.h"
#include "base/clock.h"

enum { MIN_FRAME_BYTES = 60, STAMP_BYTES = 16, ORIGINAL_FCS_GOOD = 1 };

/* `frame` has room for MIN_FRAME_BYTES or `length`, whichever is more, and STAMP_BYTES. Returns the new length. */
static inline size_t append_trailer(uint8_t *frame, size_t length, int64_t time_ns)
{
    while (length < MIN_FRAME_BYTES)
        frame[length++] = 0;
    uint8_t *trailer = frame + length;
    store_le32(trailer, crc32(0, frame, length));
    store_be32(trailer + 4, time_ns / NS_PER_S);
    store_be32(trailer + 8, time_ns % NS_PER_S);
    trailer[12] = ORIGINAL_FCS_GOOD;
    store_be16(trailer + 13, 1); /* the switch */
    trailer[15] = 1;             /* its port */
    return length + STAMP_BYTES;
}
