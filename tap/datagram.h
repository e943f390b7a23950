/*
 * The tap datagram: UDP, little-endian, unaligned. docs/tap.md describes it in full.
 * `text` is a u8 length and that many bytes. Readers skip unknown kinds and surplus bytes.
 */
#pragma once

#include <stdint.h>

#define TAP_MAGIC "HTAP"
#define TAP_CLOCK_ERROR_UNKNOWN UINT32_MAX

enum {
    TAP_VERSION = 1,
    TAP_DEFAULT_PORT = 7700,
    TAP_DEFAULT_DATAGRAM_BYTES = 1472,
    TAP_MAX_DATAGRAM_BYTES = 65507,
    TAP_MAX_TEXT_BYTES = 255,
};

/* Offsets in the datagram's header. */
enum {
    TAP_MAGIC_BYTES = 4,
    TAP_VERSION_AT = 4,       /* u16 */
    TAP_HEADER_LENGTH_AT = 6, /* u16: where the first record starts */
    TAP_RUN_AT = 8,           /* u64: random, one for each run of a process */
    TAP_SEQUENCE_AT = 16,     /* u64: counts the run's datagrams from 0 */
    TAP_HEADER_BYTES = 24,
};

/* Offsets in a record's header. */
enum {
    TAP_RECORD_KIND_AT = 0,   /* u8 */
    TAP_RECORD_FLAGS_AT = 1,  /* u8 */
    TAP_RECORD_LENGTH_AT = 2, /* u16, of the whole record */
    TAP_RECORD_HEADER_BYTES = 4,
};

enum tap_record_kind {
    TAP_RECORD_PADDING = 0,
    TAP_RECORD_SENDER =
        1, /* u32 pid, u32 clock error in ns, text host, text process, text build, maybe u64 UTC ns when sent */
    TAP_RECORD_POINT = 2, /* u32 number, text name, u8 field count, then for each: u8 type, text name */
    /*
     * u32 tid, u64 events dropped so far, text name; maybe u32 ps that a scope record costs, and maybe then the two
     * u64 UTC ns between which the latest drops fell
     */
    TAP_RECORD_THREAD = 3,
    TAP_RECORD_MARK = 4,   /* u32 point, u64 UTC ns, id, link if flagged, the point's fields */
    TAP_RECORD_ENTER = 5,  /* u32 point or u64 address, u64 UTC ns, maybe the u64 address that it returns to */
    TAP_RECORD_LEAVE = 6,  /* u32 point or u64 address, u64 UTC ns */
    TAP_RECORD_MODULE = 7, /* u64 start, u64 size, u64 file offset, text build ID, u16 length and path */
};

/*
 * Flags of a sender: its marks are timed with clock_gettime, not the TSC; the process has ended; its marks are packets
 * that another appliance stamped at poll time; its threads' names are those of clocks, as with any forwarded packets.
 */
enum { TAP_SENDER_SYSTEM_COUNTER = 1, TAP_SENDER_ENDED = 2, TAP_SENDER_COARSE = 4, TAP_SENDER_CLOCK_THREADS = 8 };

/* Flags of a mark. An id or link is a u64 unless it is flagged as text. */
enum { TAP_MARK_TEXT_ID = 1, TAP_MARK_HAS_LINK = 2, TAP_MARK_TEXT_LINK = 4 };

/* Flags of enter and leave: a function and no point; time that the tap took for itself, and no part of the program. */
enum { TAP_SCOPE_ADDRESS = 1, TAP_SCOPE_OVERHEAD = 2 };

enum tap_field_type { TAP_FIELD_I64 = 1, TAP_FIELD_U64 = 2, TAP_FIELD_F64 = 3, TAP_FIELD_TEXT = 4 };
