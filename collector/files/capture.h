/* The packets of one pcap or pcapng file. */
#pragma once

#include "base/bytes.h"
#include "base/memory.h"
#include "collector/files/input.h"
#include "collector/packet.h"

struct pcapng_interface;

struct capture {
    struct input input;
    /* Takes whole records from the window without moving it. If it takes none, it sets `wanted` or `damage`. */
    size_t (*parse)(struct capture *capture, struct packet *packets, size_t room);
    size_t wanted;                                /* the bytes that the next record needs */
    const char *damage;                           /* why the next record cannot be read */
    const uint8_t *last_record, *last_record_end; /* the last packet's */
    size_t held_back;                             /* the bytes that the next read needs, after capture_hold_back */
    bool big_endian;
    uint64_t dropped; /* by the capturing program, as far as the file says */

    uint32_t record_header_bytes, ns_per_fraction; /* pcap */
    uint16_t link_type;

    struct pcapng_interface *interfaces; /* pcapng: the current section's */
    size_t interface_count;
};

/* Errors do not name the file. */
int capture_open(struct capture *capture, const char *path, struct error *err);
void capture_close(struct capture *capture);
/* Returns how many packets, valid until the next read; 0 at the end; or -1 where the file is cut short or damaged. */
int capture_read(struct capture *capture, struct packet *packets, size_t room, struct error *err);
/* The time of the packet that the next read starts with, or TIME_NONE if that is not yet in the window. */
int64_t capture_peek_time(struct capture *capture);
/* Where the window ends after the last packet read, leaves that for the next read, which then has the next one too. */
bool capture_hold_back(struct capture *capture);

/* For the two parsers. */

size_t pcapng_parse(struct capture *capture, struct packet *packets, size_t room);

static inline uint32_t capture_load32(bool big_endian, const uint8_t *bytes)
{
    return big_endian ? load_be32(bytes) : load_le32(bytes);
}

/* Each record's place depends on the one before, so without this the parser would wait for memory at every packet. */
static inline void capture_prefetch(const uint8_t *record)
{
    enum { AHEAD = 4096 };
    __builtin_prefetch(record + AHEAD);
    __builtin_prefetch(record + AHEAD + CACHE_LINE);
    __builtin_prefetch(record + AHEAD + 2 * CACHE_LINE);
}
