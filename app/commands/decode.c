/* hopstitch decode: every message of a capture, as text or JSON. */
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "app/commands/command.h"
#include "app/runtime/config.h"
#include "base/clock.h"
#include "base/json_text.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"
#include "collector/files/files.h"
#include "correlate/decoder.h"

#define LATENESS_WITHOUT_CONFIG_NS (100 * NS_PER_MS)

struct printer {
    const struct stream_list *streams;
    bool as_json, with_addresses, is_first_field;
    unsigned own_names; /* a bit for each address field whose name the message in hand has taken */
    struct buffer line; /* building a cJSON tree for each of millions takes several times as long */
};

static void add_word(struct buffer *line, const char *word)
{
    buffer_append(line, word, strlen(word));
}

static void add_field(void *context, const char *name, const struct value *value)
{
    struct printer *printer = context;
    char scratch[VALUE_SCRATCH_BYTES];
    size_t length;
    const char *text = value_spell(value, scratch, &length);
    if (printer->as_json) {
        add_word(&printer->line, printer->is_first_field ? "" : ",");
        json_append_string(&printer->line, name, strlen(name));
        add_word(&printer->line, ":");
        json_append_string(&printer->line, text, length);
    } else {
        const char *quote = length && memchr(text, ' ', length) ? "\"" : "";
        add_word(&printer->line, " ");
        text_append_printable(&printer->line, name, strlen(name));
        add_word(&printer->line, *quote ? "=\"" : "=");
        text_append_printable(&printer->line, text, length);
        add_word(&printer->line, quote);
    }
    printer->is_first_field = false;
    printer->own_names |= printer->with_addresses ? 1U << route_field_find(name) : 0;
}

/* A protocol's own field of the same name wins, as in a step. */
static void add_addresses(struct printer *printer, const struct message_route *route)
{
    static const char *const names[] = {"channel", "src_ip", "src_port", "dst_ip", "dst_port", "connection"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const enum route_field field = route_field_find(names[i]);
        char scratch[ROUTE_TEXT_BYTES];
        const struct value value = route_field_read(route, field, scratch);
        if (!(printer->own_names >> field & 1))
            add_field(printer, names[i], &value);
    }
}

static void start_line(struct printer *printer, const struct decoded *decoded, int64_t time_ns, const char *type)
{
    const struct stream_settings *stream = &printer->streams->items[decoded->stream];
    const char *line_name = stream->has_lines ? stream->lines[decoded->line].name : NULL;
    const char *channel = stream->channel_count ? decoded->unit->route->channel : NULL;
    struct buffer *line = &printer->line;
    line->length = 0;
    if (!printer->as_json) {
        buffer_printf(line, "%s %s%s%s%s%s ", time_ns == TIME_NONE ? "(no time)" : format_instant(time_ns).text,
                      stream->name, channel ? "/" : "", channel ? channel : "", line_name ? "/" : "",
                      line_name ? line_name : "");
        text_append_printable(line, type, strlen(type));
        return;
    }
    if (time_ns == TIME_NONE)
        buffer_printf(line, "{\"time\":null,\"stream\":\"%s\",", stream->name);
    else
        buffer_printf(line, "{\"time\":\"%lld\",\"stream\":\"%s\",", (long long)time_ns, stream->name);
    if (channel)
        buffer_printf(line, "\"channel\":\"%s\",", channel);
    if (line_name)
        buffer_printf(line, "\"line\":\"%s\",", line_name);
    buffer_printf(line, "\"packet\":%llu,\"type\":", (unsigned long long)decoded->last_packet + 1);
    json_append_string(&printer->line, type, strlen(type));
    add_word(line, ",\"fields\":{");
}

static void print_unit(void *context, const struct decoded *decoded)
{
    struct printer *printer = context;
    const struct unit *unit = decoded->unit;
    struct codec *codec = decoded->codec;
    bool is_tap = printer->streams->items[decoded->stream].is_tap;
    if (decoded_is_frame_again(decoded))
        return;
    for (const struct message *message = unit->messages; message < unit->messages + unit->count; message++) {
        char type[TYPE_NAME_BYTES];
        codec->type_name(codec, message, type);
        start_line(printer, decoded, is_tap ? message->time_ns : unit->time_ns, type);
        printer->is_first_field = true;
        printer->own_names = 0;
        codec->each_field(codec, message, add_field, printer);
        if (printer->with_addresses && !is_tap)
            add_addresses(printer, unit->route);
        add_word(&printer->line, printer->as_json ? "}}\n" : "\n");
        if (printer->as_json)
            text_write_json(stdout, printer->line.data, printer->line.length);
        else
            fwrite(printer->line.data, 1, printer->line.length, stdout);
    }
}

static int feed_files(struct decoder *decoder, const struct command_line *line, struct error *err)
{
    struct source *files = files_open((const char *const *)line->operands, line->operand_count, NULL, err);
    if (!files)
        return -1;
    struct packet packets[SOURCE_BURST];
    int count;
    while ((count = files->receive(files, packets, err)) >= 0 && !ferror(stdout))
        decoder_feed(decoder, packets, count);
    decoder_finish(decoder);
    files->close(files);
    if (fflush(stdout) || ferror(stdout))
        return error_set(err, "cannot write the messages: %m");
    return count == SOURCE_ENDED ? 0 : -1;
}

static int decode(const struct command_line *line, const struct stream_list *streams, int64_t lateness_ns,
                  struct printer printer, struct error *err)
{
    printer.streams = streams;
    struct origin_table *origins = origin_table_create();
    struct decoder *decoder = decoder_create(streams, lateness_ns, origins, err);
    int result = -1;
    if (decoder) {
        decoder_set_visitor(decoder, print_unit, &printer);
        result = feed_files(decoder, line, err);
        if (!result)
            decoder_print_warnings(decoder);
        decoder_free(decoder);
    }
    origin_table_free(origins);
    buffer_free(&printer.line);
    return result;
}

static int find_stamp(const char *name)
{
    static const char *const names[] = {SWITCH_STAMP_NAMES};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcasecmp(names[i], name) == 0)
            return (int)i;
    return -1;
}

int command_decode(int argc, char **argv)
{
    struct codec_settings codec = {0};
    const char *config_path = NULL, *filter = NULL, *timestamps = NULL;
    struct printer printer = {0};
    const struct command_option options[] = {
        {"config", 'c', "FILE", "decode the streams of this config", .value = &config_path},
        {"protocol", 0, "NAME", "or take all traffic for this protocol, such as fix or itch50",
         .value = &codec.protocol},
        {"layout", 0, "FILE", "a layout file: alone, or laid over the protocol's", .value = &codec.layout},
        {"schema", 0, "XML", "the schema of an SBE protocol", .value = &codec.schema},
        {"filter", 0, "BPF", "only the packets that this libpcap filter takes", .value = &filter},
        {"timestamps", 0, "KIND", "source, metamako, exablaze, arista or erspan", .value = &timestamps},
        {"addresses", 0, NULL, "also each wire message's channel, addresses, ports and connection",
         .flag = &printer.with_addresses},
        {"json", 0, NULL, "a JSON object on each line", .flag = &printer.as_json},
        {0},
    };
    struct command_line line = {.usage = "decode CAPTURE... (-c CONFIG | --protocol NAME | --layout FILE) [OPTION...]",
                                .description =
                                    "Prints every message with its time, type and fields. Passwords are masked.",
                                .options = options};
    command_line_read(&line, argc, argv);
    int stamp = find_stamp(timestamps ? timestamps : "source");
    if (!line.operand_count)
        return command_misused(&line, "name a capture file, or - for standard input");
    if (config_path && (codec.protocol || codec.layout || codec.schema || filter || timestamps))
        return command_misused(
            &line, "with -c, the config's streams say what to decode; only --addresses and --json can be added");
    if (!config_path && !codec.protocol && !codec.layout)
        return command_misused(&line,
                               "give -c, --protocol or --layout; `hopstitch discover` finds a capture's protocols");
    if (stamp < 0)
        return command_misused(&line, "--timestamps must be source, metamako, exablaze, arista or erspan");

    struct error err;
    int result;
    if (config_path) {
        struct config *config = config_load(config_path, &err);
        if (!config)
            return command_failed(&err);
        result = decode(&line, &config->streams, config->lateness_ns, printer, &err);
        config_free(config);
    } else {
        static struct stream_list streams;
        stream_list_of_one(&streams, &codec, filter);
        streams.items[0].lines[0].selector.timestamps = stamp;
        result = decode(&line, &streams, LATENESS_WITHOUT_CONFIG_NS, printer, &err);
    }
    return result ? command_failed(&err) : EXIT_FINE;
}
