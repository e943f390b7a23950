/* Seeded properties of peeling and selecting, over frames put together from random layers. */
#include <pcap/pcap.h>

#include "base/clock.h"
#include "collector/net/fragments.h"
#include "collector/net/selector.h"
#include "tests/support/unit.h"

enum { ROOM = 2048, PAYLOAD_AT = 1024 };

/* Built from the inside out. */
struct frame {
    uint64_t *seed;
    size_t start, end, payload_length;
    uint16_t type, destination_port; /* `type` is the EtherType of what it is so far */
    uint8_t bytes[ROOM];
};

static size_t pick(const struct frame *frame, size_t count)
{
    return random_below(frame->seed, count);
}

static uint8_t *prepend(struct frame *frame, size_t length)
{
    frame->start -= length;
    return memset(frame->bytes + frame->start, 0, length);
}

static void add_ip(struct frame *frame, uint8_t protocol)
{
    if (pick(frame, 4)) {
        size_t words = pick(frame, 8) ? 5 : 7;
        uint8_t *ip = prepend(frame, 4 * words);
        ip[0] = 0x40 | words;
        store_be16(ip + 2, frame->end - frame->start);
        store_be16(ip + 4, pick(frame, 4));
        store_be16(ip + 8, (63 + pick(frame, 2)) << 8 | protocol);
        store_be32(ip + 12, 0x0A000001 + pick(frame, 3));
        store_be32(ip + 16, 0xE9000001 + pick(frame, 3));
        frame->type = 0x0800;
        return;
    }
    if (!pick(frame, 3)) {
        prepend(frame, 8)[0] = protocol;
        protocol = IPPROTO_DSTOPTS;
    }
    uint8_t *ip = prepend(frame, 40);
    ip[0] = 0x60;
    store_be16(ip + 4, frame->end - frame->start - 40);
    ip[6] = protocol;
    frame->type = 0x86DD;
}

static void add_transport(struct frame *frame, bool is_udp, uint16_t port)
{
    size_t length = is_udp ? 8 : 20 + 4 * pick(frame, 4);
    uint8_t *header = prepend(frame, length);
    store_be32(header, (5000 + pick(frame, 3)) << 16 | port);
    if (is_udp)
        store_be16(header + 4, frame->end - frame->start);
    else
        store_be16(header + 12, length / 4 << 12 | pick(frame, 4));
    add_ip(frame, is_udp ? IPPROTO_UDP : IPPROTO_TCP);
}

static void add_ethernet(struct frame *frame)
{
    store_be16(prepend(frame, 2), frame->type);
    for (size_t tags = pick(frame, 2) ? 0 : pick(frame, 4); tags; tags--)
        store_be32(prepend(frame, 4), (tags % 2 ? 0x81000000 : 0x88A80000) | (10 + pick(frame, 2)));
    if (!pick(frame, 8))
        store_be64(prepend(frame, 14), 0xD28B000101100000 | 0x6B49);
    prepend(frame, 12);
    frame->end += pick(frame, 2) ? pick(frame, 24) : 0;
}

static void add_tunnel(struct frame *frame)
{
    size_t kind = pick(frame, 6);
    if (kind > 1)
        add_ethernet(frame);
    if (kind == 0) {
        add_ip(frame, frame->type == 0x0800 ? IPPROTO_IPIP : IPPROTO_IPV6);
    } else if (kind == 2) {
        prepend(frame, 8)[0] = 0x08;
        add_transport(frame, true, VXLAN_PORT);
    } else {
        if (kind == 1)
            store_be32(prepend(frame, 12), 0xA0000000 | frame->type); /* with a checksum and a key */
        else if (kind == 3)
            store_be32(prepend(frame, 4), 0x88BE);
        else
            store_be32(prepend(frame, kind == 4 ? 16 : 20), kind == 4 ? 0x100088BE : 0x100022EB);
        add_ip(frame, IPPROTO_GRE);
    }
}

static void start_frame(struct frame *frame, uint64_t *seed)
{
    frame->seed = seed;
    frame->start = PAYLOAD_AT;
    frame->payload_length = pick(frame, 200);
    frame->end = PAYLOAD_AT + frame->payload_length;
    frame->destination_port = 6000 + pick(frame, 3);
    for (size_t at = PAYLOAD_AT; at < PAYLOAD_AT + 384; at += 8)
        store_le64(frame->bytes + at, random_next(seed));
}

static struct packet make_packet(struct frame *frame, uint64_t *seed, size_t tunnels)
{
    start_frame(frame, seed);
    add_transport(frame, pick(frame, 2), frame->destination_port);
    while (tunnels--)
        add_tunnel(frame);
    add_ethernet(frame);
    uint32_t length = frame->end - frame->start;
    return (struct packet){.data = frame->bytes + frame->start,
                           .time_ns = 1800000000 * NS_PER_S,
                           .length = length,
                           .wire_length = length,
                           .link_type = LINK_ETHERNET};
}

/* Limit: tunnels around */
TEST(the_payload_comes_out_of_any_layers_up_to_the_depth_limit)
{
    struct peeler *peeler = peeler_create();
    uint64_t seed = 1, too_deep = 0;
    for (int i = 0; i < 20000; i++) {
        struct frame frame;
        struct layers layers;
        size_t tunnels = i % (MAX_TUNNEL_DEPTH + 2);
        struct packet packet = make_packet(&frame, &seed, tunnels);
        assert_int_equal(layers_peel(peeler, &packet, &layers), tunnels <= MAX_TUNNEL_DEPTH);
        too_deep += tunnels > MAX_TUNNEL_DEPTH;
        if (tunnels > MAX_TUNNEL_DEPTH)
            continue;
        assert_ptr_equal(layers.payload, frame.bytes + PAYLOAD_AT);
        assert_int_equal(layers.payload_length, frame.payload_length);
        assert_int_equal(layers.payload_missing, 0);
        assert_int_equal(layers.destination_port, frame.destination_port);

        size_t kept = pick(&frame, frame.payload_length + 1);
        packet.length = PAYLOAD_AT + kept - frame.start;
        assert_true(layers_peel(peeler, &packet, &layers));
        assert_int_equal(layers.payload_length, kept);
        assert_int_equal(layers.payload_missing, frame.payload_length - kept);
    }
    assert_int_equal(peeler_counters(peeler)->tunnel_too_deep, too_deep);
    peeler_free(peeler);
}

/* The copy has the packet's exact size, so that the sanitizer sees any read beyond it. */
static uint8_t *damage(struct packet *packet, uint64_t *seed)
{
    static const uint16_t links[] = {LINK_BSD_LOOPBACK, LINK_RAW, LINK_COOKED, LINK_COOKED_2, 999};
    static const uint8_t values[] = {0, 1, 4, 6, 8, 17, 0x20, 44, 47, 0x45, 0x60, 0xFF};
    if (!random_below(seed, 4))
        packet->length = 1 + random_below(seed, packet->length);
    if (!random_below(seed, 16))
        packet->link_type = links[random_below(seed, COUNT_OF(links))];
    uint8_t *copy = memcpy(must_calloc(packet->length, 1), packet->data, packet->length);
    for (size_t changes = random_below(seed, 5); changes; changes--)
        copy[random_below(seed, packet->length)] =
            random_below(seed, 2) ? values[random_below(seed, COUNT_OF(values))] : random_next(seed);
    packet->data = copy;
    packet->time_ns = random_below(seed, 16) ? packet->time_ns : (int64_t)random_below(seed, TIME_LIMIT);
    packet->time_ns = random_below(seed, 64) ? packet->time_ns : TIME_NONE;
    return copy;
}

static void check_quick_path(const struct packet *packet, const struct layers *slow, bool is_peeled)
{
    struct layers quick;
    if (!layers_peel_quickly(packet, &quick))
        return;
    assert_true(is_peeled);
    quick.wrapping = slow->wrapping;
    assert_memory_equal(&quick, slow, offsetof(struct layers, ttl) + 1);
}

static void read_every_stamp(struct stamp_reader *stamps, const struct packet *packet, const struct layers *layers)
{
    struct stamp_reading reading;
    for (enum switch_stamp kind = SWITCH_STAMP_METAMAKO; kind <= SWITCH_STAMP_ERSPAN; kind++) {
        if (stamp_read(stamps, &(struct stamp_format){.kind = kind}, packet, layers, &reading))
            assert_in_range(reading.time_ns, 0, TIME_LIMIT - 1);
    }
    stamp_detect(packet, layers, &reading);
}

TEST(a_damaged_frame_is_peeled_within_its_bytes_or_counted_once)
{
    struct peeler *peeler = peeler_create();
    struct stamp_reader *stamps = stamp_reader_create();
    uint64_t seed = 2, refused = 0, counted = 0;
    for (int i = 0; i < 200000; i++) {
        struct frame frame;
        struct layers layers;
        struct packet packet = make_packet(&frame, &seed, i % 2 ? 0 : i % 3);
        uint8_t *copy = damage(&packet, &seed);
        bool is_peeled = layers_peel_slowly(peeler, &packet, &layers);
        check_quick_path(&packet, &layers, is_peeled);
        refused += !is_peeled;
        if (is_peeled) {
            assert_true(layers.payload > layers.ip &&
                        layers.payload + layers.payload_length <= layers.ip + layers.ip_length);
            memcpy(frame.bytes, layers.ip, layers.ip_length);
            read_every_stamp(stamps, &packet, &layers);
        }
        free(copy);
    }
    for (size_t i = 0; i < layer_counter_set().count; i++)
        counted += counter_value(peeler_counters(peeler), i);
    assert_int_equal(counted, refused);
    assert_in_range(refused, 10000, 100000);
    stamp_reader_free(stamps);
    peeler_free(peeler);
}

static void check_against_libpcap(const char *filter, uint64_t seed)
{
    struct error err;
    struct bpf_program program;
    pcap_t *pcap = pcap_open_dead(DLT_RAW, UINT16_MAX);
    assert_int_equal(pcap_compile(pcap, &program, filter, 1, PCAP_NETMASK_UNKNOWN), 0);
    struct selector selectors[] = {
        {.filter = filter, SELECT_ANY, SELECT_ANY, SELECT_ANY, SELECT_ANY, SELECT_ANY},
        {.filter = filter, .source = 1, .interface = 0, .vlan = 10, SELECT_ANY, SELECT_ANY},
    };
    struct classifier *classifier = classifier_create(selectors, 2, &err);
    struct peeler *peeler = peeler_create();
    size_t matches = 0;
    for (int i = 0; i < 10000; i++) {
        struct frame frame;
        struct layers layers;
        struct packet packet = make_packet(&frame, &seed, i % 2);
        packet.source = pick(&frame, 2);
        packet.any_source = !pick(&frame, 4);
        packet.interface = pick(&frame, 2);
        assert_true(layers_peel(peeler, &packet, &layers));
        bool passes = bpf_filter(program.bf_insns, layers.ip, layers.ip_length, layers.ip_length);
        bool is_in_place = (packet.source == 1 || packet.any_source) && !packet.interface && layers.vlan == 10;
        struct selector_matches taken = classifier_match(classifier, &packet, &layers);
        assert_int_equal(taken.count, passes ? 1 + is_in_place : 0);
        for (size_t n = 0; n < taken.count; n++)
            assert_int_equal(taken.items[n].selector, n);
        matches += passes;
    }
    assert_in_range(matches, 1, 9999);
    peeler_free(peeler);
    classifier_free(classifier);
    pcap_freecode(&program);
    pcap_close(pcap);
}

TEST(remembered_verdicts_are_libpcaps_own)
{
    static const char *const filters[] = {
        "udp dst port 6000",
        "tcp port 5001 or udp portrange 6001-6002",
        "src host 10.0.0.2 and not dst net 233.0.0.2/31",
        "ip6",
        "ip[8] = 63",
        "ip[4:2] = 3",
        "udp[8] < 100",
        "greater 150",
        "tcp[tcpflags] & tcp-syn != 0",
        "udp[0:2] + 1000 = udp[2:2]",
        "ip[ip[9] + 2] & 1 = 1",
    };
    for (size_t i = 0; i < COUNT_OF(filters); i++)
        check_against_libpcap(filters[i], i);
}

static bool feed_fragment(struct peeler *peeler, const uint8_t *whole, size_t length, size_t offset, uint16_t id,
                          int64_t time_ns, struct layers *layers)
{
    uint8_t ip[20 + 16] = {0x45, [9] = IPPROTO_UDP};
    size_t size = length - offset < 16 ? length - offset : 16;
    store_be16(ip + 2, 20 + size);
    store_be16(ip + 4, id);
    store_be16(ip + 6, (offset + size < length) << 13 | offset / 8);
    memcpy(ip + 20, whole + offset, size);
    struct packet packet = {ip, time_ns, 20 + size, 20 + size, .link_type = LINK_RAW};
    return layers_peel(peeler, &packet, layers);
}

static size_t make_datagram(struct frame *frame, uint64_t *seed)
{
    start_frame(frame, seed);
    size_t length = 17 + frame->payload_length;
    store_be16(frame->bytes + PAYLOAD_AT + 2, 6000);
    store_be16(frame->bytes + PAYLOAD_AT + 4, length);
    return length;
}

TEST(fragments_in_any_order_and_repeated_make_their_packet_with_the_last_missing_one)
{
    struct peeler *peeler = peeler_create();
    uint64_t seed = 3;
    for (int id = 0; id < 4 * MAX_FRAGMENTED_PACKETS; id++) {
        struct frame frame;
        struct layers layers;
        size_t length = make_datagram(&frame, &seed), count = (length + 15) / 16;
        const uint8_t *whole = frame.bytes + PAYLOAD_AT;
        assert_false(feed_fragment(peeler, whole, length, 0, id | 0x8000, id, &layers)); /* never completed */
        for (uint32_t missing = (1U << count) - 1; missing;) {
            size_t piece = pick(&frame, count);
            missing &= ~(1U << piece);
            assert_int_equal(feed_fragment(peeler, whole, length, 16 * piece, id, id, &layers), !missing);
        }
        assert_int_equal(layers.payload_length, length - 8);
        assert_memory_equal(layers.payload, whole + 8, length - 8);
    }
    peeler_free(peeler);
}

TEST(an_old_fragment_does_not_join_a_packet_that_reuses_its_id)
{
    struct peeler *peeler = peeler_create();
    struct layers layers;
    uint8_t old[32] = {[5] = 32, [8] = 'a'}, new[32] = {[5] = 32, [8] = 'b'};
    assert_false(feed_fragment(peeler, old, 32, 0, 7, 0, &layers));
    assert_false(feed_fragment(peeler, new, 32, 16, 7, 2 * FRAGMENT_TIMEOUT_NS, &layers));
    assert_true(feed_fragment(peeler, new, 32, 0, 7, 2 * FRAGMENT_TIMEOUT_NS, &layers));
    assert_int_equal(layers.payload[0], 'b');
    peeler_free(peeler);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_payload_comes_out_of_any_layers_up_to_the_depth_limit),
        cmocka_unit_test(a_damaged_frame_is_peeled_within_its_bytes_or_counted_once),
        cmocka_unit_test(remembered_verdicts_are_libpcaps_own),
        cmocka_unit_test(fragments_in_any_order_and_repeated_make_their_packet_with_the_last_missing_one),
        cmocka_unit_test(an_old_fragment_does_not_join_a_packet_that_reuses_its_id),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
