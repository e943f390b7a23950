#include <stdio.h>

#include "base/clock.h"
#include "base/limits.h"
#include "base/memory.h"
#include "base/units.h"
#include "collector/files/capture.h"
#include "collector/files/pcapng.h"

enum { MAX_BLOCK_BYTES = 16 << 20, BINARY_RESOLUTION = 0x80, DEFAULT_RESOLUTION = 6, MAX_DECIMAL_RESOLUTION = 28 };

struct pcapng_interface {
    /* A time in ns is (ticks * multiplier / divisor >> shift) + offset_s. */
    uint64_t multiplier, divisor;
    unsigned shift;
    int64_t offset_s;
    uint64_t dropped;
    uint32_t snap_length;
    struct packet model; /* what all of its packets share */
};

struct body {
    const uint8_t *bytes;
    size_t length;
};

static uint16_t load16(const struct capture *capture, const uint8_t *bytes)
{
    return capture->big_endian ? load_be16(bytes) : load_le16(bytes);
}

static uint32_t load32(const struct capture *capture, const uint8_t *bytes)
{
    return capture_load32(capture->big_endian, bytes);
}

static uint64_t load64(const struct capture *capture, const uint8_t *bytes)
{
    return capture->big_endian ? load_be64(bytes) : load_le64(bytes);
}

/* The value of an option among those from `at` on; empty if there is none. */
static struct body find_option(const struct capture *capture, struct body body, size_t at, enum pcapng_option code)
{
    while (at + 4 <= body.length && load16(capture, body.bytes + at) != PCAPNG_END_OF_OPTIONS) {
        size_t length = load16(capture, body.bytes + at + 2);
        if (load16(capture, body.bytes + at) == code && at + 4 + length <= body.length)
            return (struct body){body.bytes + at + 4, length};
        at += 4 + (length + 3) / 4 * 4;
    }
    return (struct body){body.bytes, 0};
}

/* NULL unless the option is there and has that length. */
static const uint8_t *find_number(const struct capture *capture, struct body body, size_t at, enum pcapng_option code,
                                  size_t length)
{
    struct body value = find_option(capture, body, at, code);
    return value.length == length ? value.bytes : NULL;
}

static void restore_origin(struct body description, struct packet *model)
{
    char text[PCAPNG_ORIGIN_BYTES] = {0}, source[8], interface[8], stamps[16];
    memcpy(text, description.bytes, description.length < sizeof text ? description.length : 0);
    int64_t number;
    if (sscanf(text, PCAPNG_ORIGIN_PREFIX "%7s interface=%7s stamps=%15s", source, interface, stamps) != 3)
        return;
    if (parse_integer(interface, &number) && number >= 0 && number < PCAPNG_MAX_INTERFACES)
        model->interface = number;
    if (parse_integer(source, &number) && number >= 0 && number < MAX_SOURCES) {
        model->source = number;
        model->any_source = false;
    }
    for (enum stamp_kind kind = STAMP_FILE; kind <= STAMP_POLL; kind++) {
        if (strcmp(stamps, stamp_kind_name(kind)) == 0)
            model->stamp = kind;
    }
}

static const char *add_interface(struct capture *capture, struct body body)
{
    enum { OPTIONS_AT = 8 };
    if (body.length < OPTIONS_AT)
        return "an interface block is too short";
    if (capture->interface_count == PCAPNG_MAX_INTERFACES)
        return "a section has more than 4096 interfaces";
    const uint8_t *stated = find_number(capture, body, OPTIONS_AT, PCAPNG_INTERFACE_RESOLUTION, 1);
    const uint8_t *offset = find_number(capture, body, OPTIONS_AT, PCAPNG_INTERFACE_OFFSET, 8);
    unsigned resolution = stated ? *stated : DEFAULT_RESOLUTION;
    struct pcapng_interface interface = {
        .multiplier = NS_PER_S,
        .divisor = 1,
        .offset_s = offset ? (int64_t)load64(capture, offset) : 0,
        .snap_length = load32(capture, body.bytes + 4),
        .model = {.link_type = load16(capture, body.bytes), .interface = capture->interface_count, .any_source = true},
    };
    restore_origin(find_option(capture, body, OPTIONS_AT, PCAPNG_INTERFACE_DESCRIPTION), &interface.model);
    if (resolution & BINARY_RESOLUTION) {
        interface.shift = resolution - BINARY_RESOLUTION;
    } else if (resolution > MAX_DECIMAL_RESOLUTION) {
        return "an interface has an impossible time resolution";
    } else {
        for (unsigned digit = 0; digit < resolution; digit++) {
            if (interface.multiplier > 1)
                interface.multiplier /= 10;
            else
                interface.divisor *= 10;
        }
    }
    capture->interfaces = must_realloc(capture->interfaces, capture->interface_count + 1, sizeof interface);
    capture->interfaces[capture->interface_count++] = interface;
    return NULL;
}

/* Statistics are totals since the capture began, and may come many times. */
static void note_drops(struct capture *capture, struct body body)
{
    enum { OPTIONS_AT = 12 };
    if (body.length < OPTIONS_AT || load32(capture, body.bytes) >= capture->interface_count)
        return;
    struct pcapng_interface *interface = &capture->interfaces[load32(capture, body.bytes)];
    const uint8_t *at_interface = find_number(capture, body, OPTIONS_AT, PCAPNG_STATISTICS_INTERFACE_DROPS, 8);
    const uint8_t *in_system = find_number(capture, body, OPTIONS_AT, PCAPNG_STATISTICS_SYSTEM_DROPS, 8);
    uint64_t dropped =
        (at_interface ? load64(capture, at_interface) : 0) + (in_system ? load64(capture, in_system) : 0);
    if (dropped > interface->dropped) {
        capture->dropped += dropped - interface->dropped;
        interface->dropped = dropped;
    }
}

static int64_t time_of(const struct pcapng_interface *interface, uint64_t ticks)
{
    if (UNLIKELY(interface->divisor > 1))
        ticks /= interface->divisor;
    __int128 time_ns = (__int128)ticks * interface->multiplier;
    if (UNLIKELY(interface->shift || interface->offset_s))
        time_ns = (time_ns >> interface->shift) + (__int128)interface->offset_s * NS_PER_S;
    return time_ns >= 0 && time_ns < TIME_LIMIT ? (int64_t)time_ns : TIME_NONE;
}

static const char *take_packet(const struct capture *capture, uint32_t type, struct body body, struct packet *packet)
{
    if (body.length < PCAPNG_PACKET_HEADER_BYTES)
        return "a packet block is too short";
    uint32_t index = type == PCAPNG_PACKET ? load32(capture, body.bytes) : load16(capture, body.bytes);
    uint32_t length = load32(capture, body.bytes + 12), wire_length = load32(capture, body.bytes + 16);
    if (index >= capture->interface_count)
        return "a packet names an interface that was not described";
    if (length > body.length - PCAPNG_PACKET_HEADER_BYTES)
        return "a packet is longer than its block";
    const struct pcapng_interface *interface = &capture->interfaces[index];
    *packet = interface->model;
    packet->data = body.bytes + PCAPNG_PACKET_HEADER_BYTES;
    packet->time_ns =
        time_of(interface, (uint64_t)load32(capture, body.bytes + 4) << 32 | load32(capture, body.bytes + 8));
    packet->length = length;
    packet->wire_length = wire_length > length ? wire_length : length;
    return NULL;
}

static const char *take_simple_packet(const struct capture *capture, struct body body, struct packet *packet)
{
    if (body.length < 4)
        return "a packet block is too short";
    if (!capture->interface_count)
        return "a packet names an interface that was not described";
    uint32_t wire_length = load32(capture, body.bytes), snap_length = capture->interfaces[0].snap_length;
    uint32_t length = snap_length && snap_length < wire_length ? snap_length : wire_length;
    *packet = capture->interfaces[0].model;
    packet->data = body.bytes + 4;
    packet->time_ns = TIME_NONE;
    packet->length = length < body.length - 4 ? length : body.length - 4;
    packet->wire_length = wire_length;
    return NULL;
}

static const char *start_section(struct capture *capture, struct body body)
{
    if (body.length < 16 || load32(capture, body.bytes) != PCAPNG_BYTE_ORDER_MARK)
        return "a section header is damaged";
    if (load16(capture, body.bytes + 4) != 1)
        return "a section is of a pcapng version other than 1";
    capture->interface_count = 0;
    return NULL;
}

/* False, with `wanted` or `damage` set, unless the window starts with a whole block. */
static bool find_body(struct capture *capture, struct body *body)
{
    const uint8_t *block = capture->input.next;
    size_t available = input_available(&capture->input);
    if (available < PCAPNG_FRAMING_BYTES) {
        capture->wanted = PCAPNG_FRAMING_BYTES;
        return false;
    }
    if (load_le32(block) == PCAPNG_SECTION)
        capture->big_endian = load_be32(block + 8) == PCAPNG_BYTE_ORDER_MARK;
    uint32_t length = load32(capture, block + 4);
    if (length < PCAPNG_FRAMING_BYTES || length % 4 || length > MAX_BLOCK_BYTES) {
        capture->damage = "a block has an impossible length";
        return false;
    }
    if (available < length) {
        capture->wanted = length;
        return false;
    }
    if (load32(capture, block + length - 4) != length) {
        capture->damage = "a block's two lengths differ";
        return false;
    }
    *body = (struct body){block + 8, length - PCAPNG_FRAMING_BYTES};
    return true;
}

size_t pcapng_parse(struct capture *capture, struct packet *packets, size_t room)
{
    size_t count = 0;
    struct body body;
    while (count < room && !capture->damage && find_body(capture, &body)) {
        const uint8_t *block = capture->input.next;
        uint32_t type = load32(capture, block);
        capture_prefetch(block);
        if (LIKELY(type == PCAPNG_PACKET) || type == PCAPNG_OLD_PACKET || type == PCAPNG_SIMPLE_PACKET) {
            capture->damage = type == PCAPNG_SIMPLE_PACKET ? take_simple_packet(capture, body, &packets[count])
                                                           : take_packet(capture, type, body, &packets[count]);
            capture->last_record = block;
            capture->last_record_end = block + body.length + PCAPNG_FRAMING_BYTES;
            count += !capture->damage;
        } else if (type == PCAPNG_INTERFACE) {
            capture->damage = add_interface(capture, body);
        } else if (type == PCAPNG_SECTION) {
            capture->damage = start_section(capture, body);
        } else if (type == PCAPNG_STATISTICS) {
            note_drops(capture, body);
        }
        capture->input.next += body.length + PCAPNG_FRAMING_BYTES;
    }
    return count;
}
