/* The pcapng writer against the reader, and the reader against damaged files. */
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "collector/files/capture.h"
#include "collector/files/files.h"
#include "collector/files/pcapng_writer.h"
#include "tests/support/unit.h"

enum { PACKETS = 100, MAX_LENGTH = 40 };

static const uint8_t content[PACKETS + MAX_LENGTH] = "the bytes of a frame, of which each packet takes its own stretch";

static struct packet packet_number(size_t number)
{
    uint64_t seed = number;
    enum stamp_kind stamp = random_below(&seed, STAMP_POLL + 1);
    uint32_t length = 1 + random_below(&seed, MAX_LENGTH);
    return (struct packet){
        .data = content + number,
        .time_ns = number % 10 == 9 ? TIME_NONE : 1800000000 * NS_PER_S + (int64_t)number,
        .length = length,
        .wire_length = length + number % 3,
        .link_type = number % 2 ? LINK_RAW : LINK_ETHERNET,
        .interface = number % 4 < 2 ? 5 : 0,
        .source = stamp == STAMP_FILE ? 0 : stamp + 1,
        .stamp = stamp,
        .any_source = stamp == STAMP_FILE,
    };
}

static struct buffer make_pcapng(void)
{
    struct buffer file = {0};
    struct error err;
    struct pcapng_writer *writer = pcapng_writer_open_buffer(&file, "a comment");
    for (size_t i = 0; i < PACKETS; i++) {
        struct packet packet = packet_number(i);
        assert_int_equal(pcapng_writer_add(writer, &packet, i % 5 ? NULL : "note", &err), 0);
    }
    assert_int_equal(pcapng_writer_close(writer, &err), 0);
    return file;
}

static struct buffer make_pcap(void)
{
    struct buffer file = {0};
    buffer_append(&file, (uint32_t[]){0xA1B23C4D, 0x00040002, 0, 0, UINT16_MAX, LINK_ETHERNET}, 24);
    for (uint32_t i = 0; i < PACKETS; i++) {
        struct packet packet = packet_number(i);
        buffer_append(&file, (uint32_t[]){1800000000, i, packet.length, packet.wire_length}, 16);
        buffer_append(&file, packet.data, packet.length);
    }
    return file;
}

static struct buffer make_zstd(void)
{
    struct buffer plain = make_pcapng(), file = {0};
    file.length = ZSTD_compress(buffer_extend(&file, plain.length), plain.length, plain.data, plain.length, 1);
    buffer_free(&plain);
    return file;
}

static struct buffer make_gzip(void)
{
    struct buffer plain = make_pcap(), file = {0};
    z_stream stream = {.next_in = plain.data,
                       .avail_in = plain.length,
                       .next_out = buffer_extend(&file, plain.length),
                       .avail_out = plain.length};
    deflateInit2(&stream, 1, Z_DEFLATED, 16 + MAX_WBITS, 8, Z_DEFAULT_STRATEGY);
    assert_int_equal(deflate(&stream, Z_FINISH), Z_STREAM_END);
    file.length = stream.total_out;
    deflateEnd(&stream);
    buffer_free(&plain);
    return file;
}

static struct source *open_bytes(const uint8_t *bytes, size_t length)
{
    int descriptor = memfd_create("capture", 0);
    assert_int_equal(write(descriptor, bytes, length), length);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    struct error err;
    struct source *source = files_open((const char *[]){path}, 1, &(struct file_options){.quiet = true}, &err);
    close(descriptor);
    return source;
}

/* Returns how many packets the source gave before its end. */
static size_t read_all(struct source *source, void (*check)(const struct packet *, size_t))
{
    struct packet packets[SOURCE_BURST];
    struct error err;
    size_t total = 0;
    int count;
    while ((count = source->receive(source, packets, &err)) >= 0) {
        for (int i = 0; i < count; i++)
            check(&packets[i], total++);
    }
    assert_int_equal(count, SOURCE_ENDED);
    source->close(source);
    return total;
}

static void check_bytes(const struct packet *packet, size_t number)
{
    assert_int_equal(packet->length, packet_number(number).length);
    assert_memory_equal(packet->data, content + number, packet->length);
}

static void check_all(const struct packet *packet, size_t number)
{
    struct packet written = packet_number(number);
    check_bytes(packet, number);
    assert_memory_equal(&packet->time_ns, &written.time_ns,
                        offsetof(struct packet, any_source) + 1 - offsetof(struct packet, time_ns));
}

static void check_sane(const struct packet *packet, size_t number __attribute__((unused)))
{
    assert_true(packet->time_ns == TIME_NONE || (packet->time_ns >= 0 && packet->time_ns < TIME_LIMIT));
    assert_true(packet->length <= packet->wire_length && packet->source < 16 && packet->stamp <= STAMP_POLL);
    volatile uint8_t last __attribute__((unused)) = packet->length ? packet->data[packet->length - 1] : 0;
}

static struct buffer (*const makers[])(void) = {make_pcapng, make_pcap, make_gzip, make_zstd};

TEST(what_is_written_reads_back_the_same)
{
    struct buffer file = make_pcapng();
    assert_int_equal(read_all(open_bytes(file.data, file.length), check_all), PACKETS);
    buffer_free(&file);
}

TEST(a_file_cut_anywhere_gives_only_whole_packets_and_never_fewer_than_a_shorter_one)
{
    for (size_t kind = 0; kind < COUNT_OF(makers); kind++) {
        struct buffer file = makers[kind]();
        size_t earlier = 0;
        for (size_t length = file.length % 7; length <= file.length; length += 7) {
            struct source *source = open_bytes(file.data, length);
            size_t count = source ? read_all(source, check_bytes) : 0;
            assert_in_range(count, earlier, PACKETS);
            earlier = count;
        }
        assert_int_equal(earlier, PACKETS);
        buffer_free(&file);
    }
}

static void damage(struct buffer *file, uint64_t *seed)
{
    for (size_t changes = 1 + random_below(seed, 4); changes; changes--) {
        size_t at = random_below(seed, random_below(seed, 2) ? 256 : file->length);
        file->data[at] = random_below(seed, 2) ? random_next(seed) : random_below(seed, 8);
    }
}

TEST(a_damaged_file_is_refused_or_read_to_an_end)
{
    uint64_t seed = 1;
    size_t cut_short = 0;
    for (size_t i = 0; i < 2000; i++) {
        struct buffer file = makers[i % COUNT_OF(makers)]();
        damage(&file, &seed);
        struct source *source = open_bytes(file.data, file.length);
        cut_short += source && read_all(source, check_sane) < PACKETS;
        buffer_free(&file);
    }
    assert_in_range(cut_short, 200, 1800);
}

/* A mapping or a buffer has slack after the file; this window has none, so the sanitizer sees any read beyond it. */
TEST(the_pcapng_parser_stays_inside_its_window)
{
    uint64_t seed = 2;
    for (size_t i = 0; i < 5000; i++) {
        struct buffer file = make_pcapng();
        damage(&file, &seed);
        size_t length = 1 + random_below(&seed, i % 2 ? 300 : file.length);
        uint8_t *window = memcpy(must_calloc(length, 1), file.data, length);
        struct capture capture = {.input = {.next = window, .end = window + length, .descriptor = -1}};
        for (struct packet packet; pcapng_parse(&capture, &packet, 1);)
            assert_true(packet.data > window && packet.data + packet.length <= window + length);
        assert_true(capture.damage || capture.wanted > input_available(&capture.input));
        capture_close(&capture);
        free(window);
        buffer_free(&file);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_written_reads_back_the_same),
        cmocka_unit_test(a_file_cut_anywhere_gives_only_whole_packets_and_never_fewer_than_a_shorter_one),
        cmocka_unit_test(a_damaged_file_is_refused_or_read_to_an_end),
        cmocka_unit_test(the_pcapng_parser_stays_inside_its_window),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
