/*
 * The ring file, version 1: the memory that one run of a process shares with hoptapd, in the host's byte order.
 *
 *     header | point table | ring 0 | ring 1 | ...        a ring is: control | slots | spill
 *
 * The process locks the file (flock) through its mapping, so the lock ends exactly when the run does. A forwarder
 * locks the directory. To the forwarder everything in the file is untrusted.
 */
#pragma once

#include <stdalign.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "tap/datagram.h"
#include "tap/hoptap.h"

#define RING_MAGIC UINT64_C(0x474E495250415448) /* "HTAPRING" */
#define RING_SUFFIX ".ring"

enum {
    RING_VERSION = 1,
    RING_ALIGNMENT = 65536, /* the largest page size */
    RING_LINE = 128,        /* neighbouring cache lines are fetched in pairs */
    RING_TABLE_AT = 4096,
    RING_FIRST_AT = 262144,
    RING_TABLE_BYTES = RING_FIRST_AT - RING_TABLE_AT,
    RING_POINT_UNIT = 8, /* a point's number times this is its place in the table; 0 is no point */
    RING_SLOTS_AT = 4096,
    RING_SLOT_BYTES = sizeof(struct hoptap_slot_),
    RING_BODY_AT = offsetof(struct hoptap_slot_, body),
    RING_MAX_RECORD_BYTES = 1024,
    RING_MAX_BODY_BYTES = RING_MAX_RECORD_BYTES - RING_BODY_AT,
    RING_MIN_SLOTS = 64,
    RING_MAX_SLOTS = 1 << 24,
    RING_MAX_RINGS = 1024,
    RING_NAME_BYTES = 64,
    RING_THREAD_NAME_BYTES = 16,
};

enum ring_counter { RING_COUNTER_TSC, RING_COUNTER_MONOTONIC, RING_COUNTERS };

struct ring_file_header {
    uint64_t magic; /* stored last */
    uint32_t version;
    uint32_t counter; /* enum ring_counter */
    uint64_t run;
    uint32_t pid;
    uint32_t slots; /* in each ring: a power of two */
    char process[RING_NAME_BYTES], build[RING_NAME_BYTES];
    uint32_t ring_count;       /* stored after the new ring is ready */
    uint32_t table_bytes;      /* in use */
    uint64_t ringless_dropped; /* by threads that could get no ring, or whose ring was claimed */

    /* The forwarder's, kept here so that the next forwarder can carry on. */
    uint64_t next_sequence;

    uint64_t probe_milliticks; /* what an enter or a leave costs the program; 0 until there has been one */

    /* These two are 0 from an older library. */
    uint64_t ringless_checked_ticks; /* the forwarder has seen the ringless drops before this; at first, the start */
    uint32_t failure;                /* in tap/ringless.h's segment: the errno of the program that made it */
};

/*
 * An entry of the point table is a u16 length, then the body of a datagram's point record from its name on, or of a
 * module record. An enter or leave with TAP_SCOPE_ADDRESS has a module for its `point`; the body is the function's
 * address and the one that it returns to.
 */

struct ring_owner {
    uint32_t tid;
    char name[RING_THREAD_NAME_BYTES];
};

struct ring_control {
    /* The thread's. Positions count slots and never wrap. */
    alignas(RING_LINE) uint64_t head;
    uint64_t dropped; /* by all of its owners so far */

    /* The forwarder's, once the first owner is filled in. They describe the ring as of `tail`. */
    alignas(RING_LINE) uint64_t tail;
    alignas(RING_LINE) struct ring_owner owner;
    uint64_t dropped_seen;  /* how much of `dropped` has been put down to an owner */
    uint64_t owner_dropped; /* with the records that the forwarder had to refuse */
    int64_t last_time_ns;
};

/* Programs carry their own copy of the library, so a change to any of these needs a new RING_VERSION. */
_Static_assert(offsetof(struct ring_file_header, next_sequence) == 176, "the header's layout is fixed");
_Static_assert(offsetof(struct ring_control, last_time_ns) == 296, "the control block's layout is fixed");
_Static_assert(RING_SLOT_BYTES == 32 && RING_BODY_AT == 16, "the slot's layout is fixed");

/*
 * A record fills whole slots and is contiguous: one that starts near the end runs on into the spill area. Its kind and
 * flags are the datagram's, and so is a mark's body from the ID on. TAP_RECORD_THREAD says where drops or a change of
 * owner fall among the marks: `point` is the tid, `ticks` is `dropped` at that moment, and the body is the name.
 */
enum { RING_THREAD_NEW_OWNER = 1 };

struct ring_record {
    uint32_t point;
    uint8_t kind, flags;
    uint16_t body_bytes;
};

static inline uint64_t ring_record_pack(struct ring_record record)
{
    return record.point | (uint64_t)record.kind << 32 | (uint64_t)record.flags << 40 |
           (uint64_t)record.body_bytes << 48;
}

static inline struct ring_record ring_record_unpack(uint64_t header)
{
    return (struct ring_record){(uint32_t)header, (uint8_t)(header >> 32), (uint8_t)(header >> 40), header >> 48};
}

static inline uint32_t ring_record_slots(size_t body_bytes)
{
    return (RING_BODY_AT + body_bytes + RING_SLOT_BYTES - 1) / RING_SLOT_BYTES;
}

static inline bool ring_slots_valid(uint64_t slots)
{
    return slots >= RING_MIN_SLOTS && slots <= RING_MAX_SLOTS && (slots & (slots - 1)) == 0;
}

static inline size_t ring_bytes(uint32_t slots)
{
    size_t used = RING_SLOTS_AT + (size_t)slots * RING_SLOT_BYTES + RING_MAX_RECORD_BYTES;
    return (used + RING_ALIGNMENT - 1) / RING_ALIGNMENT * RING_ALIGNMENT;
}

static inline uint64_t ring_offset(uint32_t slots, uint32_t index)
{
    return RING_FIRST_AT + (uint64_t)index * ring_bytes(slots);
}

static inline struct hoptap_slot_ *ring_slots(struct ring_control *control)
{
    return (struct hoptap_slot_ *)((char *)control + RING_SLOTS_AT);
}
