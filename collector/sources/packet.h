/* One captured frame, from any source. */
#pragma once

#include <stdint.h>

/* What a time is worth. */
enum stamp_kind {
    STAMP_FILE,     /* whatever the capture file recorded */
    STAMP_HARDWARE, /* the NIC's clock */
    STAMP_KERNEL,   /* the kernel's, on receipt */
    STAMP_POLL,     /* when the appliance polled: coarse */
};

struct packet {
    const uint8_t *data;
    int64_t time_ns; /* TIME_NONE if the file recorded none */
    uint32_t length, wire_length;
    uint16_t link_type; /* a pcap LINKTYPE_ number */
    uint16_t interface; /* in a pcapng section; otherwise 0 */
    uint8_t source;     /* index in the config's sources; 0 for files */
    uint8_t stamp;      /* enum stamp_kind */
};

static inline const char *stamp_kind_name(enum stamp_kind kind)
{
    static const char *const names[] = {"file", "hardware", "kernel", "coarse"};
    return names[kind];
}
