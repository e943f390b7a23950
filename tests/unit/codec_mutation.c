/* Every codec, on good packets and on seeded damage to them. Buffers are exact, so that ASan sees any overrun. */
#include <stdio.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/memory.h"
#include "collector/protocols/layout_codec.h"
#include "tests/support/unit.h"

enum { ROUNDS = 3000, MAX_FIELDS = 64 };

#ifndef SOURCE_DIR
#define SOURCE_DIR "."
#endif
#define SCHEMA SOURCE_DIR "/tests/protocols/orders.xml"
#define B3_LAYOUT SOURCE_DIR "/examples/layouts/b3-entrypoint.yaml"

struct subject {
    struct codec *codec;
    const struct layout *layout; /* NULL for FIX and raw */
    uint64_t seed, fields_seen;
    size_t field_count;
    int fields[MAX_FIELDS];
};

static struct message messages[MAX_UNIT_MESSAGES], copies[MAX_UNIT_MESSAGES];

static void put_number(uint8_t *data, struct header_number place, uint64_t number, bool big_endian)
{
    number -= place.plus;
    for (size_t i = 0; i < place.size && i < 8; i++)
        data[place.offset + (big_endian ? place.size - 1 - i : i)] = number >> 8 * i;
}

/* Mostly small, so that counts and lengths often fit. */
static uint8_t *append_noise(struct buffer *out, size_t length, uint64_t *seed)
{
    uint8_t *bytes = buffer_extend(out, length);
    for (size_t i = 0; i < length; i++)
        bytes[i] = random_below(seed, 4) ? random_below(seed, 2) * random_below(seed, 4) : random_next(seed);
    return bytes;
}

static void append_message(struct subject *subject, struct buffer *out)
{
    const struct layout *layout = subject->layout;
    const struct framing *framing = &layout->framing;
    const struct message_layout *kind =
        layout->message_count ? layout->messages[random_below(&subject->seed, layout->message_count)] : NULL;
    uint32_t key = kind ? kind->key : 1;
    bool in_soup = framing->has_sides && key >> 8 != SIDE_SESSION;
    size_t prefix = framing->prefix_bytes + in_soup,
           length = kind && kind->length && !layout->has_schema ? kind->length : 120;
    uint8_t *data = append_noise(out, prefix + length, &subject->seed);
    put_number(data, framing->message_length, prefix + length, framing->big_endian);
    put_number(data + prefix, framing->type, key, framing->big_endian && !framing->type_little_endian);
    if (in_soup)
        data[2] = key >> 8 == SIDE_CLIENT ? 'U' : 'S';
    if (layout->has_schema) {
        store_le16(data + prefix, random_below(&subject->seed, 32));
        store_le16(data + prefix + 4, layout->sbe.schema_id);
    }
}

static void append_fix(struct subject *subject, struct buffer *out)
{
    char body[200];
    int length = snprintf(body, sizeof body,
                          "35=%c\00149=A\00156=B\00134=%u\00143=Y\00152=20260528-20:26:40.123\001%s11=X\001%s",
                          "AD84"[random_below(&subject->seed, 4)], (unsigned)random_below(&subject->seed, 99),
                          random_below(&subject->seed, 2) ? "95=3\00196=\001\001\001\001" : "",
                          "73=2\00111=Y\0019000=2\0019001=1\0019001=2\00111=Z\001453=1\001448=P\00155=S\001");
    buffer_printf(out, "8=FIX.4.4\0019=%d\001%s", length, body);
    unsigned sum = 0;
    for (size_t i = 0; i < out->length; i++)
        sum += out->data[i];
    buffer_printf(out, "10=%03u\001", sum % 256);
}

/* Returns how many messages it has. */
static size_t make_unit(struct subject *subject, struct buffer *out)
{
    out->length = 0;
    if (!subject->layout) {
        append_fix(subject, out);
        return 1;
    }
    const struct framing *framing = &subject->layout->framing;
    size_t count = framing->header_bytes ? 1 + random_below(&subject->seed, 4) : 1;
    if (framing->header_bytes)
        append_noise(out, framing->header_bytes, &subject->seed);
    for (size_t i = 0; i < count; i++)
        append_message(subject, out);
    put_number(out->data, framing->magic, framing->magic_value, framing->big_endian);
    put_number(out->data, framing->packet_length, out->length, framing->big_endian);
    put_number(out->data, framing->count, count, framing->big_endian);
    return count;
}

static void damage(struct buffer *bytes, uint64_t *seed)
{
    for (uint64_t faults = 1 + random_below(seed, 3); faults && bytes->length; faults--) {
        size_t at = random_below(seed, random_below(seed, 2) && bytes->length > 48 ? 48 : bytes->length);
        uint64_t kind = random_below(seed, 5);
        if (kind == 0)
            bytes->length = at;
        else if (kind == 1)
            append_noise(bytes, 1 + random_below(seed, 20), seed);
        else
            bytes->data[at] = kind == 2   ? random_next(seed)
                              : kind == 3 ? -random_below(seed, 2)
                                          : bytes->data[at] ^ 1U << random_below(seed, 8);
    }
}

static void touch(struct subject *subject, const struct value *value)
{
    char scratch[VALUE_SCRATCH_BYTES];
    size_t length;
    const volatile char *text = value_spell(value, scratch, &length);
    for (size_t i = 0; i < length; i++)
        (void)text[i];
    subject->fields_seen++;
}

static void touch_and_want(void *context, const char *name, const struct value *value)
{
    struct subject *subject = context;
    touch(subject, value);
    if (subject->field_count == MAX_FIELDS || subject->fields_seen % 7)
        return;
    struct error err;
    int code = subject->codec->want_field(subject->codec, name, &err);
    if (code >= 0)
        subject->fields[subject->field_count++] = code;
}

static void touch_entries(struct subject *subject, const struct message *message)
{
    struct codec *codec = subject->codec;
    if (!codec->entries || !subject->field_count)
        return;
    int repeating = subject->fields[random_below(&subject->seed, subject->field_count)];
    for (size_t entry = codec->entries(codec, message, repeating, copies); entry--;) {
        struct value value;
        assert_true(codec->field(codec, &copies[entry], repeating, &value));
        if (codec->field(codec, &copies[entry], subject->fields[entry * 7 % subject->field_count], &value))
            touch(subject, &value);
    }
}

static struct unit decode(struct subject *subject, const uint8_t *bytes, size_t length, bool on_tcp)
{
    static const uint8_t addresses[8];
    static struct codec_flow flow;
    struct codec *codec = subject->codec;
    uint8_t *data = memcpy(must_realloc(NULL, length ? length : 1, 1), bytes, length);
    struct layers layers = {
        .addresses = addresses, .address_bytes = 4, .transport = data, .payload = data, .payload_length = length};
    struct unit unit = {data, length, NS_PER_S, on_tcp ? NULL : &layers, on_tcp ? &flow : NULL, .messages = messages};
    codec->split(codec, &unit);
    for (const struct message *message = messages; message < messages + unit.count; message++) {
        assert_true(message->data >= data && message->data + message->length <= data + length);
        char type[TYPE_NAME_BYTES];
        struct value value;
        int64_t time_ns;
        for (size_t i = 0; i < subject->field_count; i++) {
            if (codec->field(codec, message, subject->fields[i], &value))
                touch(subject, &value);
            codec->time_field(codec, message, subject->fields[i], NS_PER_S, &time_ns);
        }
        touch_entries(subject, message);
        codec->type_name(codec, message, type);
        codec->each_field(codec, message, touch_and_want, subject);
    }
    free(data);
    return unit;
}

static int frame_exactly(struct codec *codec, const uint8_t *bytes, size_t length, bool searching)
{
    uint8_t *data = memcpy(must_realloc(NULL, length, 1), bytes, length);
    int result = codec->frame(codec, data, length, searching);
    free(data);
    return result;
}

static void check_good_unit(struct subject *subject, const struct buffer *bytes, size_t count)
{
    struct codec *codec = subject->codec;
    struct unit unit = decode(subject, bytes->data, bytes->length, false);
    assert_int_equal(unit.malformed, WELL_FORMED);
    assert_int_equal(unit.count, count);
    assert_false(messages[0].flags & MESSAGE_UNKNOWN_TYPE);
    for (int searching = 0; codec->frame && searching <= 1; searching++) {
        assert_int_equal(frame_exactly(codec, bytes->data, bytes->length, searching), bytes->length);
        size_t cut = 1 + random_below(&subject->seed, bytes->length - 1);
        assert_int_equal(frame_exactly(codec, bytes->data, cut, searching), FRAME_NEEDS_MORE);
    }
}

static void try_damaged_stream(struct subject *subject, const struct buffer *bytes)
{
    for (size_t at = 0; subject->codec->frame && at < bytes->length && at < 24; at++) {
        int length = frame_exactly(subject->codec, bytes->data + at, bytes->length - at, at > 0);
        assert_true(length <= (int)(bytes->length - at));
        if (length > 0)
            decode(subject, bytes->data + at, length, true);
    }
}

static void try_codec(const struct codec_settings *settings, bool has_layout)
{
    struct error err = {""};
    struct subject subject = {.codec = codec_open(settings, &err), .seed = 7};
    assert_string_equal(err.text, "");
    subject.layout = has_layout ? &((struct layout_codec *)subject.codec)->layout : NULL;
    struct buffer bytes = {0};
    for (int round = 0; round < ROUNDS; round++) {
        size_t count = make_unit(&subject, &bytes);
        check_good_unit(&subject, &bytes, count);
        damage(&bytes, &subject.seed);
        decode(&subject, bytes.data, bytes.length, false);
        try_damaged_stream(&subject, &bytes);
    }
    buffer_free(&bytes);
    subject.codec->close(subject.codec);
}

TEST(shipped_layouts_survive_damage)
{
    for (const struct shipped_layout *shipped = shipped_layouts; shipped->name; shipped++)
        try_codec(&(struct codec_settings){.protocol = shipped->name}, true);
}

TEST(schemas_and_described_framings_survive_damage)
{
    try_codec(&(struct codec_settings){.protocol = "mdp3", .schema = SCHEMA}, true);
    try_codec(&(struct codec_settings){.protocol = "sbe", .schema = SCHEMA}, true);
    try_codec(&(struct codec_settings){.layout = B3_LAYOUT}, true);
    try_codec(&(struct codec_settings){.layout = B3_LAYOUT, .schema = SCHEMA}, true);
}

TEST(fix_and_raw_survive_damage)
{
    try_codec(&(struct codec_settings){.protocol = "fix"}, false);
    try_codec(&(struct codec_settings){.protocol = "raw"}, false);
}

/* The damaged file either fails with its name, or gives a codec that is safe on any bytes. */
static void try_damaged_file(const char *original, bool is_schema)
{
    static char text[8192];
    FILE *file = fopen(original, "re");
    assert_non_null(file);
    size_t length = fread(text, 1, sizeof text, file), loaded = 0;
    fclose(file);
    char path[] = "/tmp/hopstitch-test-XXXXXX";
    int fd = mkstemp(path);
    uint64_t seed = 11;
    for (int round = 0; round < 600; round++) {
        size_t at = random_below(&seed, length);
        while (round % 2 && at < length - 1 && (text[at] < '0' || text[at] > '9'))
            at++;
        assert_int_equal(pwrite(fd, text, length, 0), length);
        assert_int_equal(pwrite(fd, &"0123456789- x"[random_below(&seed, 13)], 1, at), 1);
        struct error err;
        struct codec_settings settings = {.protocol = is_schema ? "mdp3" : NULL,
                                          .schema = is_schema ? path : NULL,
                                          .layout = is_schema ? NULL : path};
        struct subject subject = {.codec = codec_open(&settings, &err), .seed = round};
        if (!subject.codec) {
            assert_memory_equal(err.text, path, strlen(path));
            continue;
        }
        loaded++;
        subject.layout = &((struct layout_codec *)subject.codec)->layout;
        struct buffer bytes = {0};
        for (int unit = 0; unit < 10; unit++) {
            make_unit(&subject, &bytes);
            decode(&subject, bytes.data, bytes.length, false);
            try_damaged_stream(&subject, &bytes);
        }
        buffer_free(&bytes);
        subject.codec->close(subject.codec);
    }
    close(fd);
    unlink(path);
    assert_in_range(loaded, 1, 599);
}

TEST(damaged_layouts_and_schemas_fail_cleanly)
{
    try_damaged_file(B3_LAYOUT, false);
    try_damaged_file(SCHEMA, true);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shipped_layouts_survive_damage),
        cmocka_unit_test(schemas_and_described_framings_survive_damage),
        cmocka_unit_test(fix_and_raw_survive_damage),
        cmocka_unit_test(damaged_layouts_and_schemas_fail_cleanly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
