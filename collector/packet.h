/* One captured frame, from any source. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* What a time is worth. */
enum stamp_kind {
    STAMP_FILE,     /* whatever the capture file recorded */
    STAMP_HARDWARE, /* the NIC's clock */
    STAMP_KERNEL,   /* the kernel's, on receipt */
    STAMP_POLL,     /* when the appliance polled: coarse */
};

/* The pcap LINKTYPE_ numbers that can be read. */
enum link_type {
    LINK_BSD_LOOPBACK = 0,
    LINK_ETHERNET = 1,
    LINK_RAW_LINUX = 12, /* two systems' own numbers for raw IP, which leak into files */
    LINK_RAW_OPENBSD = 14,
    LINK_RAW = 101,
    LINK_OPENBSD_LOOPBACK = 108,
    LINK_COOKED = 113,
    LINK_IPV4 = 228,
    LINK_IPV6 = 229,
    LINK_COOKED_2 = 276,
};

/* Headers without options. */
enum { ETHERNET_BYTES = 14, VLAN_TAG_BYTES = 4, IPV4_BYTES = 20, IPV6_BYTES = 40, UDP_BYTES = 8, TCP_BYTES = 20 };

struct packet {
    const uint8_t *data;
    int64_t time_ns; /* TIME_NONE if the file recorded none */
    uint32_t length, wire_length;
    uint16_t link_type; /* a pcap LINKTYPE_ number */
    uint16_t interface; /* in a pcapng section; otherwise 0 */
    uint8_t source;     /* below MAX_SOURCES: its index in the config that captured it */
    uint8_t stamp;      /* enum stamp_kind */
    bool any_source;    /* from a file that does not say which source: it stands in for all of them */
    uint8_t zero;       /* leaves no padding, so that all from `link_type` on can be compared as one word */
};

static inline const char *stamp_kind_name(enum stamp_kind kind)
{
    static const char *const names[] = {"file", "hardware", "kernel", "coarse"};
    return names[kind];
}
