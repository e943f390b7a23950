#include "collector/files/capture.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "collector/files/pcapng.h"

enum { PCAP_HEADER_BYTES = 24, PCAP_LINK_TYPE_AT = 20, MAX_PCAP_PACKET_BYTES = 1 << 20 };

static const struct pcap_variant {
    uint32_t magic, record_header_bytes, ns_per_fraction;
} pcap_variants[] = {
    {0xA1B2C3D4, 16, 1000}, {0xA1B23C4D, 16, 1}, {0xA1B2CD34, 24, 1000}, /* from old patched tcpdumps */
};

static inline __attribute__((always_inline)) size_t parse_pcap(struct capture *capture, struct packet *packets,
                                                               size_t room, bool big_endian)
{
    const uint8_t *record = capture->input.next, *end = capture->input.end;
    const size_t header_bytes = capture->record_header_bytes;
    const int64_t ns_per_fraction = capture->ns_per_fraction;
    const uint16_t link_type = capture->link_type;
    size_t count = 0;
    for (; count < room; count++) {
        if (UNLIKELY((size_t)(end - record) < header_bytes)) {
            capture->wanted = header_bytes;
            break;
        }
        uint32_t length = capture_load32(big_endian, record + 8), wire_length = capture_load32(big_endian, record + 12);
        /* All zeroes are the unwritten end of a file, and no packet. */
        if (UNLIKELY(length > MAX_PCAP_PACKET_BYTES || (!(length | wire_length) && !load_le64(record)))) {
            capture->damage = "a packet has an impossible length";
            break;
        }
        if (UNLIKELY((size_t)(end - record) < header_bytes + length)) {
            capture->wanted = header_bytes + length;
            break;
        }
        capture_prefetch(record);
        packets[count] = (struct packet){
            .data = record + header_bytes,
            .time_ns = capture_load32(big_endian, record) * NS_PER_S +
                       capture_load32(big_endian, record + 4) * ns_per_fraction,
            .length = length,
            .wire_length = wire_length > length ? wire_length : length,
            .link_type = link_type,
            .any_source = true,
        };
        record += header_bytes + length;
    }
    if (count) {
        capture->last_record = packets[count - 1].data - header_bytes;
        capture->last_record_end = record;
    }
    capture->input.next = record;
    return count;
}

static size_t parse_little_endian_pcap(struct capture *capture, struct packet *packets, size_t room)
{
    return parse_pcap(capture, packets, room, false);
}

static size_t parse_big_endian_pcap(struct capture *capture, struct packet *packets, size_t room)
{
    return parse_pcap(capture, packets, room, true);
}

static bool start_pcap(struct capture *capture)
{
    const uint8_t *header = capture->input.next;
    for (const struct pcap_variant *it = pcap_variants; it < pcap_variants + COUNT_OF(pcap_variants); it++) {
        if (load_le32(header) != it->magic && load_be32(header) != it->magic)
            continue;
        capture->big_endian = load_be32(header) == it->magic;
        capture->parse = capture->big_endian ? parse_big_endian_pcap : parse_little_endian_pcap;
        capture->record_header_bytes = it->record_header_bytes;
        capture->ns_per_fraction = it->ns_per_fraction;
        capture->link_type = capture_load32(capture->big_endian, header + PCAP_LINK_TYPE_AT) & UINT16_MAX;
        capture->input.next += PCAP_HEADER_BYTES;
        return true;
    }
    return false;
}

static bool start_pcapng(struct capture *capture)
{
    const uint8_t *header = capture->input.next;
    capture->parse = pcapng_parse;
    return load_le32(header) == PCAPNG_SECTION &&
           (load_le32(header + 8) == PCAPNG_BYTE_ORDER_MARK || load_be32(header + 8) == PCAPNG_BYTE_ORDER_MARK);
}

static int refuse(const struct input *input, struct error *err)
{
    static const struct {
        const char *magic, *program;
    } packers[] = {{"\xFD\x37zXZ", "xz"}, {"BZh", "bzip2"}, {"\x04\x22\x4D\x18", "lz4"}};
    size_t length = input_available(input);
    if (!length)
        return error_set(err, "is empty, not a pcap or pcapng capture");
    for (size_t i = 0; i < COUNT_OF(packers); i++) {
        size_t magic_length = strlen(packers[i].magic);
        if (length >= magic_length && memcmp(input->next, packers[i].magic, magic_length) == 0)
            return error_set(err, "is compressed with %s; pipe `%s -dc` into the capture `-`", packers[i].program,
                             packers[i].program);
    }
    return error_set(err, "is not a pcap or pcapng capture");
}

int capture_open(struct capture *capture, const char *path, struct error *err)
{
    *capture = (struct capture){0};
    if (input_open(&capture->input, path, err) < 0)
        return -1;
    int status = input_need(&capture->input, PCAP_HEADER_BYTES, err);
    if (status > 0 && (start_pcap(capture) || start_pcapng(capture)))
        return 0;
    if (status >= 0)
        refuse(&capture->input, err);
    capture_close(capture);
    return -1;
}

void capture_close(struct capture *capture)
{
    input_close(&capture->input);
    free(capture->interfaces);
    capture->interfaces = NULL;
}

int capture_read(struct capture *capture, struct packet *packets, size_t room, struct error *err)
{
    /* Any fault shows again once that packet has been taken. */
    if (capture->held_back)
        input_need(&capture->input, capture->held_back, err);
    capture->held_back = 0;
    for (;;) {
        size_t count = capture->parse(capture, packets, room);
        if (count)
            return (int)count;
        if (capture->damage)
            return error_set(err, "%s", capture->damage);
        int status = input_need(&capture->input, capture->wanted, err);
        if (status == 0 && input_available(&capture->input))
            return error_set(err, "its last record is truncated");
        if (status <= 0)
            return status;
    }
}

int64_t capture_peek_time(struct capture *capture)
{
    struct packet packet;
    if (!capture->parse(capture, &packet, 1))
        return TIME_NONE;
    capture->input.next = capture->last_record;
    return packet.time_ns;
}

bool capture_hold_back(struct capture *capture)
{
    if (capture_peek_time(capture) != TIME_NONE || capture->damage || capture->input.next != capture->last_record_end)
        return false;
    capture->held_back = capture->last_record_end - capture->last_record + capture->wanted;
    capture->input.next = capture->last_record;
    return true;
}
