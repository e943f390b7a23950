/* The numbers of the pcapng format, for its reader and its writer. */
#pragma once

enum pcapng_block {
    PCAPNG_INTERFACE = 1,
    PCAPNG_OLD_PACKET = 2,
    PCAPNG_SIMPLE_PACKET = 3,
    PCAPNG_STATISTICS = 5,
    PCAPNG_PACKET = 6,
    PCAPNG_SECTION = 0x0A0D0D0A,
};

enum pcapng_option {
    PCAPNG_END_OF_OPTIONS = 0,
    PCAPNG_COMMENT = 1,
    PCAPNG_SECTION_PROGRAM = 4,
    PCAPNG_INTERFACE_DESCRIPTION = 3,
    PCAPNG_INTERFACE_RESOLUTION = 9,
    PCAPNG_INTERFACE_OFFSET = 14,
    PCAPNG_STATISTICS_INTERFACE_DROPS = 5,
    PCAPNG_STATISTICS_SYSTEM_DROPS = 7,
};

enum {
    PCAPNG_BYTE_ORDER_MARK = 0x1A2B3C4D,
    PCAPNG_FRAMING_BYTES = 12, /* type and length before a block's body, and the length again after it */
    PCAPNG_PACKET_HEADER_BYTES = 20,
    PCAPNG_MAX_INTERFACES = 4096,
};

/*
 * The description of an interface that we wrote, from which a packet gets its origin back: the format's version, the
 * source (or `any`), the interface number and the kind of timestamp, as in "hopstitch/1 source=2 interface=0
 * stamps=coarse".
 */
#define PCAPNG_ORIGIN_PREFIX "hopstitch/1 source="
enum { PCAPNG_ORIGIN_BYTES = 80 };
