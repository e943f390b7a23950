/* Builds a run's datagrams, each of which declares the sender, threads and points that it uses. */
#pragma once

#include <endian.h>
#include <string.h>

#include "tap/forwarder/clocks.h"
#include "tap/forwarder/output.h"
#include "tap/forwarder/run.h"

enum { POINT_NUMBERS = RING_TABLE_BYTES / RING_POINT_UNIT };

struct encoder {
    struct output *output;
    const struct clocks *clocks;
    char host[RING_NAME_BYTES + 1];
    uint8_t *start, *at, *end; /* of the open datagram; all NULL if there is none */
    int64_t error_ns;          /* of the calibration, the worst among its marks */
    uint64_t steps;            /* of the clock, before its marks */
    uint64_t serial;           /* differs for each datagram */
    uint64_t declared_in[POINT_NUMBERS];
};

/* Sends the open datagram, if there is one, and opens the run's next. `flags` are the sender record's. */
void encoder_begin(struct encoder *encoder, const struct run *run, uint8_t flags);
/* Straight after encoder_begin. It lets the appliance tell a clock that is behind from marks that waited. */
void encoder_add_sending_time(struct encoder *encoder);
void encoder_finish(struct encoder *encoder);

/* These return false, and add nothing, if the record does not fit the open datagram. */
bool encoder_add_thread(struct encoder *encoder, const struct run *run, const struct ring_owner *owner,
                        uint64_t dropped);
/* `declaration` is the entry in the table of a point, or else of a module. */
bool encoder_declare(struct encoder *encoder, bool is_point, uint32_t number, const uint8_t *declaration,
                     size_t length);

static inline uint8_t *put_u32(uint8_t *at, uint32_t value)
{
    value = htole32(value);
    return mempcpy(at, &value, sizeof value);
}

static inline uint8_t *put_u64(uint8_t *at, uint64_t value)
{
    value = htole64(value);
    return mempcpy(at, &value, sizeof value);
}

static inline uint8_t *put_record_header(uint8_t *at, enum tap_record_kind kind, uint8_t flags, uint32_t length)
{
    return put_u32(at, kind | flags << 8 | length << 16);
}
