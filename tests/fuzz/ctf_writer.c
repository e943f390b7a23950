#include "tests/fuzz/ctf_writer.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/json_text.h"

enum { STREAMS = 2, MAX_PACKETS = 12, MAX_DEPTH = 3, PACKET_HEAD_BYTES = 45 };

enum kind { UNSIGNED, SIGNED, ENUMERATION, SINGLE, DOUBLE, STRING, STRUCTURE, ARRAY, SEQUENCE, VARIANT, KINDS };

static const char preamble[] =
    "/* CTF 1.8 */\n"
    "typealias integer { size = 8; align = 8; } := u8; typealias integer { size = 32; align = 8; } := u32;\n"
    "typealias integer { size = 64; align = 8; } := u64;\n"
    "trace { major = 1; minor = 8; byte_order = le; packet.header := struct { u32 magic; }; };\n"
    "env { hostname = \"desk\"; }; clock { name = main; freq = 1000000000; };\n"
    "typealias integer { size = 64; align = 8; map = clock.main.value; } := stamp;\n"
    "stream { event.header := struct { u8 id; stamp timestamp; }; event.context := struct { u8 _vtid; };\n"
    "  packet.context := struct { stamp timestamp_begin; stamp timestamp_end; u64 content_size; u64 packet_size;\n"
    "    u64 events_discarded; u8 cpu_id; }; };\n";

/* Those that the readers look for. The first two hide the contexts' fields. */
enum { VTID, CPU_ID };
static const char *const field_names[] = {"vtid",  "cpu_id", "vpid", "addr",   "call_site", "procname",
                                          "baddr", "memsz",  "path", "is_pic", "build_id",  "pthread_id",
                                          "id",    "link",   "host", "pid",    "process",   "thread"};
static const char *const event_names[] = {"cyg:func_entry",         "cyg:func_exit", "ust_statedump:bin_info",
                                          "ust_statedump:build_id", "ust_lib:load",  "app:mark"};

/* A walk over one type. Each output may be a buffer that nobody reads. */
struct walk {
    struct input_bytes *shape, *values;
    struct buffer *metadata, *bytes, *json;
    int depth;
};

static struct buffer unread;

static void put_number(struct buffer *out, uint64_t number, size_t bytes)
{
    uint64_t little = htole64(number);
    buffer_append(out, &little, bytes);
}

static uint64_t copy_number(struct walk walk, size_t bytes)
{
    uint64_t number = take_number(walk.values, bytes);
    put_number(walk.bytes, number, bytes);
    return number;
}

static void put_integer(struct walk walk, enum kind kind)
{
    int bytes = 1 + (int)(take_number(walk.shape, 1) % 8), spare_bits = 64 - 8 * bytes;
    buffer_printf(walk.metadata, "%sinteger { size = %d; align = 8; signed = %d; }%s",
                  kind == ENUMERATION ? "enum : " : "", 8 * bytes, kind == SIGNED,
                  kind == ENUMERATION ? " { off, on }" : "");
    uint64_t number = copy_number(walk, bytes);
    if (kind == SIGNED)
        buffer_printf(walk.json, "%" PRId64, (int64_t)(number << spare_bits) >> spare_bits);
    else
        buffer_printf(walk.json, "%" PRIu64, number);
}

static void put_real(struct walk walk, bool is_single)
{
    buffer_printf(walk.metadata, "floating_point { exp_dig = %d; mant_dig = %d; align = 8; }", is_single ? 8 : 11,
                  is_single ? 24 : 53);
    union {
        uint64_t bits;
        float single;
        double real;
    } number = {copy_number(walk, is_single ? 4 : 8)};
    json_append_real(walk.json, is_single ? number.single : number.real);
}

static void put_string(struct walk walk)
{
    struct input_bytes text = take_string(walk.values);
    buffer_printf(walk.metadata, "string");
    buffer_append(walk.bytes, text.data, text.length);
    put_number(walk.bytes, 0, 1);
    json_append_string(walk.json, text.data, text.length);
}

/* NOLINTBEGIN(misc-no-recursion): no deeper than MAX_DEPTH */
static uint32_t put_members(struct walk walk);

static void put_type(struct walk walk, enum kind kind)
{
    if (kind == STRUCTURE && ++walk.depth < MAX_DEPTH) {
        buffer_printf(walk.metadata, "struct { ");
        buffer_printf(walk.json, "{");
        put_members(walk);
        buffer_printf(walk.json, "}");
        buffer_printf(walk.metadata, "}");
    } else if (kind == STRING) {
        put_string(walk);
    } else if (kind == SINGLE || kind == DOUBLE) {
        put_real(walk, kind == SINGLE);
    } else {
        put_integer(walk, kind);
    }
}

/* Declares a type once, and gives it `count` values. */
static void put_values(struct walk walk, uint64_t count)
{
    enum kind kind = take_number(walk.shape, 1) % ARRAY;
    const struct input_bytes shape = *walk.shape;
    struct input_bytes no_values = {(const uint8_t *)"", 0};
    put_type((struct walk){walk.shape, &no_values, walk.metadata, &unread, &unread, walk.depth}, kind);
    for (uint64_t i = 0; i < count; i++) {
        struct input_bytes again = shape;
        buffer_append(walk.json, ",", i > 0);
        put_type((struct walk){&again, walk.values, &unread, walk.bytes, walk.json, walk.depth}, kind);
    }
}

/* A sequence's length and a variant's tag are members too. */
static uint64_t put_selector(struct walk walk, const char *name, enum kind kind, uint64_t choices)
{
    uint64_t chosen = take_number(walk.values, 1) % choices;
    buffer_printf(walk.metadata, "%s of_%s; ", kind == VARIANT ? "enum : u8 { one, two }" : "u8", name);
    put_number(walk.bytes, chosen, 1);
    buffer_printf(walk.json, "\"of_%s\":%" PRIu64 ",", name, chosen);
    return chosen;
}

static void put_member(struct walk walk, const char *name)
{
    enum kind kind = take_number(walk.shape, 1) % KINDS;
    uint64_t longest = walk.depth ? 2 : 24;
    uint64_t number = kind == ARRAY      ? take_number(walk.shape, 1) % (longest + 1)
                      : kind == VARIANT  ? put_selector(walk, name, kind, 2)
                      : kind == SEQUENCE ? put_selector(walk, name, kind, longest + 1)
                                         : 0;
    buffer_printf(walk.json, "\"%s\":", name);
    if (kind == VARIANT) {
        buffer_printf(walk.metadata, "variant <of_%s> { ", name);
        put_values(walk, number == 0);
        buffer_printf(walk.metadata, " one; ");
        put_values(walk, number == 1);
        buffer_printf(walk.metadata, " two; }");
    } else if (kind == ARRAY || kind == SEQUENCE) {
        buffer_printf(walk.json, "[");
        put_values(walk, number);
        buffer_printf(walk.json, "]");
    } else {
        put_type(walk, kind);
    }
    buffer_printf(walk.metadata, " _%s", name);
    if (kind == ARRAY)
        buffer_printf(walk.metadata, "[%" PRIu64 "]", number);
    if (kind == SEQUENCE)
        buffer_printf(walk.metadata, "[of_%s]", name);
    buffer_printf(walk.metadata, "; ");
}

/* Returns a bit for each name that it used. */
static uint32_t put_members(struct walk walk)
{
    uint32_t used = 0;
    for (uint64_t left = 1 + take_number(walk.shape, 1) % (walk.depth ? 3 : 8); left; left--) {
        size_t name = take_number(walk.shape, 1) % COUNT_OF(field_names);
        if (used >> name & 1)
            continue;
        buffer_append(walk.json, ",", used != 0);
        used |= 1U << name;
        put_member(walk, field_names[name]);
    }
    return used;
}
/* NOLINTEND(misc-no-recursion) */

struct writer {
    struct written_trace written;
    struct buffer metadata, streams[STREAMS];
    uint64_t discarded[STREAMS];
    int64_t time_ns;
};

struct event_class {
    unsigned id, cpu;
    const char *name;
    struct input_bytes shape, values;
};

static void put_event(struct writer *writer, struct event_class *class, struct buffer *metadata, struct buffer *body)
{
    struct buffer *line = &writer->written.events;
    struct input_bytes shape = class->shape;
    struct walk walk = {&shape, &class->values, metadata, body, line};
    writer->time_ns += 1 + (int64_t)take_number(&class->values, 1);
    put_number(body, class->id, 1);
    put_number(body, writer->time_ns, 8);
    uint64_t thread = copy_number(walk, 1);
    buffer_printf(line, "%" PRId64 " %s {", writer->time_ns, class->name);
    uint32_t used = put_members(walk);
    if (!(used >> VTID & 1))
        buffer_printf(line, ",\"vtid\":%" PRIu64, thread);
    if (!(used >> CPU_ID & 1))
        buffer_printf(line, ",\"cpu_id\":%u", class->cpu);
    buffer_printf(line, "}\n");
    writer->written.event_count++;
}

static void put_packet(struct writer *writer, unsigned id, struct input_bytes *input)
{
    struct event_class class = {id, .name = event_names[take_number(input, 1) % COUNT_OF(event_names)]};
    uint64_t plan = take_number(input, 1), discarded = take_number(input, 1);
    class.cpu = plan / 4 % STREAMS;
    class.shape = take_piece(input);
    class.values = take_piece(input);

    struct buffer body = {0}, *stream = &writer->streams[class.cpu];
    int64_t begin_ns = writer->time_ns;
    buffer_printf(&writer->metadata, "event { name = \"%s\"; id = %u; fields := struct { ", class.name, id);
    for (uint64_t i = 0; i <= plan % 4; i++)
        put_event(writer, &class, i ? &unread : &writer->metadata, &body);
    buffer_printf(&writer->metadata, "}; };\n");

    /* What a stream's first packet counts was lost before the trace began. */
    discarded = stream->length ? discarded : 0;
    writer->written.discarded += discarded;
    uint64_t bits = 8 * (PACKET_HEAD_BYTES + body.length);
    const uint64_t context[] = {begin_ns, writer->time_ns, bits, bits, writer->discarded[class.cpu] += discarded};
    put_number(stream, 0xC1FC1FC1, 4);
    for (size_t i = 0; i < COUNT_OF(context); i++)
        put_number(stream, context[i], 8);
    put_number(stream, class.cpu, 1);
    buffer_append(stream, body.data, body.length);
    buffer_free(&body);
}

static void save_and_free(const char *folder, const char *name, struct buffer *bytes)
{
    char path[64];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "we");
    REQUIRE(file && fwrite(buffer_text(bytes), 1, bytes->length, file) == bytes->length && !fclose(file));
    buffer_free(bytes);
}

struct written_trace ctf_write(const char *folder, struct input_bytes input)
{
    struct writer writer = {.time_ns = START_NS};
    buffer_printf(&writer.metadata, "%s", preamble);
    for (unsigned id = 0; id < MAX_PACKETS && (input.length || !id); id++)
        put_packet(&writer, id, &input);
    mkdir(folder, 0700);
    save_and_free(folder, "metadata", &writer.metadata);
    save_and_free(folder, "cpu0", &writer.streams[0]);
    save_and_free(folder, "cpu1", &writer.streams[1]);
    buffer_free(&unread);
    return writer.written;
}
