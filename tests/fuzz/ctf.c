/*
 * What we make of CTF events. libbabeltrace2 parses the files, and its faults on damaged ones are not ours to find. So
 * it is given only sound traces, whose types and values the input chooses, and they must be read as they were written.
 */
#include "collector/traces/ctf.h"

#include <inttypes.h>

#include "analyze/calls/input.h"
#include "base/json_text.h"
#include "collector/decode/tap_codec.h"
#include "collector/net/layers.h"
#include "collector/traces/ctf_source.h"
#include "tests/fuzz/ctf_writer.h"

static const char *const folder = "trace";

static void append_value(struct buffer *out, const struct trace_field *field)
{
    char scratch[VALUE_SCRATCH_BYTES];
    size_t length;
    const char *text = value_spell(&field->value, scratch, &length);
    if (field->value.kind == VALUE_REAL)
        json_append_real(out, field->value.real);
    else if (field->value.kind == VALUE_TEXT && !field->nested)
        json_append_string(out, text, length);
    else
        buffer_append(out, text, length);
}

static void read_as_events(struct written_trace *written)
{
    struct error err;
    struct buffer lines = {0};
    struct ctf_reader *reader = ctf_open(&folder, 1, &err);
    REQUIRE(reader);
    int status;
    for (struct trace_event event; (status = ctf_next(reader, &event, &err)) > 0;) {
        buffer_printf(&lines, "%" PRId64 " %s {", event.time_ns, event.type);
        for (size_t i = 0; i < event.field_count; i++) {
            buffer_printf(&lines, "%s\"%s\":", i ? "," : "", event.fields[i].name);
            append_value(&lines, &event.fields[i]);
        }
        buffer_printf(&lines, "}\n");
    }
    REQUIRE(status == 0 && strcmp(buffer_text(&lines), buffer_text(&written->events)) == 0);
    REQUIRE(ctf_losses(reader).discarded_events == written->discarded);
    ctf_close(reader);
    buffer_free(&lines);
}

static void require_one_mark(const struct packet *packet)
{
    static const struct stream_list streams = {.count = 1, .items = {{.name = "app"}}};
    static struct message messages[MAX_UNIT_MESSAGES];
    static struct codec *codec;
    static struct peeler *peeler;
    if (!codec) {
        codec = tap_codec_open(&streams, &streams.items[0], origin_table_create());
        peeler = peeler_create();
    }
    struct layers layers;
    REQUIRE(layers_peel(peeler, packet, &layers));
    struct unit unit = {layers.payload, layers.payload_length, packet->time_ns, &layers, .messages = messages};
    codec->split(codec, &unit);
    REQUIRE(!unit.malformed && unit.count == 1 && messages[0].time_ns == packet->time_ns);
}

static void read_as_marks(const struct written_trace *written)
{
    struct error err;
    struct source *source = ctf_source_open(&folder, 1, NULL, 0, &err);
    REQUIRE(source);
    struct packet packets[SOURCE_BURST];
    uint64_t marks = 0;
    for (int count; (count = source->receive(source, packets, &err)) >= 0; marks += count)
        for (int i = 0; i < count; i++)
            require_one_mark(&packets[i]);
    REQUIRE(marks == written->event_count);
    source->close(source);
}

void fuzz_ctf(struct input_bytes input)
{
    struct error err;
    struct written_trace written = ctf_write(folder, input);
    read_as_events(&written);
    read_as_marks(&written);
    struct profile *calls = input_read(folder, &(struct input_options){.sysroot = ".", .cores = 1}, &err);
    if (calls)
        profile_free(calls);
    buffer_free(&written.events);
}
