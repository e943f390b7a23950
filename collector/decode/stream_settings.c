#include "collector/decode/stream_settings.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/origin.h"
#include "collector/decode/channel_settings.h"
#include "collector/lookups/lookup_settings.h"
#include "collector/traces/ctf_source.h"

#define DAY_NS (86400 * NS_PER_S)

enum { DEFAULT_MICROBURST_MBPS = 1000 };

/* The keys of a stream, of which a line takes those up to `protocol`. */
struct stream_keys {
    struct stream_settings stream;
    struct selector selector;
    const char *source, *order_parent;
    const struct node *lines, *channels;
};

#define AT(member) offsetof(struct stream_keys, member)
#define NARROWING_KEYS                                                                                        \
    {"name", SETTING_NAME, AT(stream.name), .required = true}, {"filter", SETTING_TEXT, AT(selector.filter)}, \
        {"source", SETTING_NAME, AT(source)},                                                                 \
        {"interface", SETTING_INTEGER, AT(selector.interface), .max = UINT16_MAX},                            \
        {"vlan", SETTING_INTEGER, AT(selector.vlan), .max = 4095},                                            \
        {"switch_device", SETTING_INTEGER, AT(selector.switch_device), .max = UINT16_MAX},                    \
        {"switch_port", SETTING_INTEGER, AT(selector.switch_port), .max = UINT16_MAX},                        \
        {"timestamps", SETTING_CHOICE, AT(selector.timestamps), .choices = stamp_names},                      \
        {"trailer_fcs", SETTING_CHOICE, AT(selector.trailer_fcs), .choices = fcs_names},                      \
    {                                                                                                         \
        "erspan_tick_ps", SETTING_INTEGER, AT(selector.erspan_tick_ps), .min = 1, .max = INT64_C(1000000000)  \
    }

static const char *const stamp_names[] = {SWITCH_STAMP_NAMES, NULL};
static const char *const fcs_names[] = {TRAILER_FCS_NAMES, NULL};

static const struct setting line_table[] = {NARROWING_KEYS, {NULL}};

static const struct setting stream_table[] = {
    NARROWING_KEYS,
    {"protocol", SETTING_TEXT, AT(stream.codec.protocol)},
    {"schema", SETTING_TEXT, AT(stream.codec.schema)},
    {"layout", SETTING_TEXT, AT(stream.codec.layout)},
    {"timezone", SETTING_TEXT, AT(stream.codec.timezone)},
    {"orders", SETTING_BOOLEAN, AT(stream.has_orders)},
    {"order_parent", SETTING_TEXT, AT(order_parent)},
    {"lines", SETTING_LIST, AT(lines), .min = 1, .max = MAX_LINES},
    {"channels", SETTING_LIST, AT(channels), .min = 1, .max = MAX_CHANNELS},
    {"offset", SETTING_DURATION, AT(stream.offset_ns), .min = -36500 * DAY_NS, .max = 36500 * DAY_NS},
    {"clock", SETTING_NAME, AT(stream.clock)},
    {"clock_error", SETTING_DURATION, AT(stream.clock_error_ns), .max = 60 * NS_PER_S},
    {"stale_after", SETTING_DURATION, AT(stream.stale_after_ns), .max = 7 * DAY_NS},
    {"microburst_mbps", SETTING_INTEGER, AT(stream.microburst_mbps), .max = 1000000},
    {NULL},
};

static const struct setting host_table[] = {
    {"name", SETTING_TEXT, offsetof(struct host_settings, name), .required = true},
    {"offset", SETTING_DURATION, offsetof(struct host_settings, offset_ns), .min = -DAY_NS, .max = DAY_NS},
    {"correct", SETTING_BOOLEAN, offsetof(struct host_settings, correct)},
    {NULL},
};

static struct stream_keys default_keys(void)
{
    return (struct stream_keys){
        .stream = {.clock_error_ns = ERROR_UNKNOWN,
                   .stale_after_ns = 60 * NS_PER_S,
                   .microburst_mbps = DEFAULT_MICROBURST_MBPS},
        .selector = {.source = SELECT_ANY,
                     .interface = SELECT_ANY,
                     .vlan = SELECT_ANY,
                     .switch_device = SELECT_ANY,
                     .switch_port = SELECT_ANY},
    };
}

static bool names_tap(const char *protocol)
{
    return protocol && strcasecmp(protocol, "tap") == 0;
}

static char *both_filters(const char *outer, const char *inner)
{
    if (!outer || !inner || outer == inner)
        return inner ? must_strdup(inner) : NULL;
    struct buffer both = {0};
    buffer_printf(&both, "(%s) and (%s)", outer, inner);
    return (char *)buffer_text(&both);
}

/* `node` is the line's, or the stream's own if the line has none. */
static int read_line(const struct node *root, const struct node *node, const struct stream_keys *of_stream,
                     struct line_settings *line, struct error *err)
{
    struct stream_keys keys = *of_stream;
    const bool is_own_line = node != of_stream->stream.codec.node;
    if (is_own_line && settings_read(node, line_table, &keys, err))
        return -1;
    if (keys.source) {
        const struct node *reference = node_get(node, "source");
        reference = reference ? reference : node_get(of_stream->stream.codec.node, "source");
        if ((keys.selector.source = settings_find_named(node_get(root, "sources"), reference, err)) < 0)
            return -1;
    }
    bool by_switch = keys.selector.switch_device != SELECT_ANY || keys.selector.switch_port != SELECT_ANY;
    if (by_switch && keys.selector.timestamps == SWITCH_STAMP_NONE)
        return node_error(node, err, "switch_device and switch_port are read from a switch's stamp: set `timestamps`");
    const struct node *filter = node_get(node, "filter");
    keys.selector.node = filter ? filter : node;
    keys.selector.filter = both_filters(of_stream->selector.filter, keys.selector.filter);
    *line = (struct line_settings){is_own_line ? keys.stream.name : NULL, keys.selector};
    return 0;
}

/* A stream with `channels` has the lines a to d, as far as they use them. An entry of `lines` narrows one. */
static int read_channel_lines(const struct node *root, const struct stream_keys *keys, struct stream_settings *stream,
                              struct error *err)
{
    if (stream->is_tap)
        return node_error(keys->channels, err, "a tap has no channels: each run of a program is a sequence of its own");
    if (channel_settings_read(keys->channels, stream, err))
        return -1;
    const struct node *nodes[MAX_LINES] = {0};
    for (size_t i = 0; i < node_item_count(keys->lines); i++) {
        const struct node *line = node_item(keys->lines, i), *name = node_get(line, "name");
        size_t index = 0;
        while (name && index < stream->line_count && strcmp(name->text ?: "", channel_line_name(index)) != 0)
            index++;
        if (!name || index == stream->line_count)
            return node_error(name ?: line, err, "with 'channels', a line's name must be one that they use: %s%s",
                              stream->line_count > 1 ? "a to " : "", channel_line_name(stream->line_count - 1));
        nodes[index] = line;
    }
    for (size_t i = 0; i < stream->line_count; i++) {
        struct line_settings *line = &stream->lines[i];
        if (read_line(root, nodes[i] ?: stream->codec.node, keys, line, err))
            return -1;
        line->name = channel_line_name(i);
        channel_settings_select(stream, i, &line->selector);
    }
    return 0;
}

/* 0 for no file, or one that cannot be read, which opening the codec then reports. */
static uint64_t file_fingerprint(const char *path)
{
    struct stat status;
    FILE *file = path && stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "re") : NULL;
    uint64_t hash = 0;
    if (!file)
        return hash;
    uint8_t block[4096];
    for (size_t length = sizeof block; length == sizeof block;) {
        length = fread(block, 1, sizeof block, file);
        hash = XXH3_64bits_withSeed(block, length, hash);
    }
    fclose(file);
    return hash;
}

static uint64_t mix(uint64_t hash, uint64_t more)
{
    return XXH3_64bits_withSeed(&more, sizeof more, hash);
}

/* Of a stream or a line. */
static uint64_t mix_names_and_stamps(uint64_t hash, const struct node *node)
{
    static const char *const keys[] = {"name", "timestamps", "trailer_fcs", "erspan_tick_ps"};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        hash = mix(hash, node_fingerprint(node_get(node, keys[i])));
    return hash;
}

/* Keys that only choose packets are left out: a filter that gains a port says nothing new of the old ports' traffic. */
static uint64_t stream_fingerprint(const struct stream_settings *stream, const struct stream_keys *keys)
{
    uint64_t hash = mix_names_and_stamps(keys->channels != NULL, stream->codec.node);
    for (size_t i = 0; i < node_item_count(keys->lines); i++)
        hash = mix_names_and_stamps(hash, node_item(keys->lines, i));
    hash = mix(mix(hash, node_fingerprint(node_get(stream->codec.node, "protocol"))), stream->offset_ns);
    return mix(mix(hash, file_fingerprint(stream->codec.layout)), file_fingerprint(stream->codec.schema));
}

static int read_stream(const struct node *root, const struct node *node, struct stream_settings *stream,
                       struct error *err)
{
    struct stream_keys keys = default_keys();
    keys.stream.codec.node = node;
    if (settings_read(node, stream_table, &keys, err) || settings_check_unique_names(keys.lines, err))
        return -1;
    if (!keys.stream.codec.protocol && !keys.stream.codec.layout)
        return node_error(node, err, "the key 'protocol' is required, unless a 'layout' is given");
    if (keys.order_parent && !keys.stream.has_orders)
        return node_error(node_get(node, "order_parent"), err, "needs 'orders: true'");
    keys.stream.is_ctf = keys.stream.codec.protocol && strcasecmp(keys.stream.codec.protocol, "ctf") == 0;
    if (keys.stream.is_ctf && (keys.selector.filter || keys.lines || keys.channels))
        return node_error(node, err, "a stream of CTF events takes no filter, no lines and no channels");
    keys.selector.filter = keys.stream.is_ctf ? CTF_FILTER : keys.selector.filter;
    keys.stream.microburst_mbps = keys.stream.is_ctf ? 0 : keys.stream.microburst_mbps;
    *stream = keys.stream;
    stream->codec.schema = keys.stream.codec.schema ? node_file_path(node_get(node, "schema")) : NULL;
    stream->codec.layout = keys.stream.codec.layout ? node_file_path(node_get(node, "layout")) : NULL;
    stream->is_tap = stream->is_ctf || names_tap(stream->codec.protocol);
    stream->has_lines = keys.lines || keys.channels;
    stream->fingerprint = stream_fingerprint(stream, &keys);
    if (keys.channels)
        return read_channel_lines(root, &keys, stream, err);
    size_t count = keys.lines ? keys.lines->count : 1;
    for (; stream->line_count < count; stream->line_count++) {
        const struct node *line = keys.lines ? node_item(keys.lines, stream->line_count) : node;
        if (read_line(root, line, &keys, &stream->lines[stream->line_count], err))
            return -1;
    }
    return 0;
}

static int read_hosts(const struct node *list, struct stream_list *streams, struct error *err)
{
    if (node_item_count(list) > MAX_HOSTS)
        return node_error(list, err, "must have at most %d entries", MAX_HOSTS);
    for (; streams->host_count < node_item_count(list); streams->host_count++) {
        streams->hosts[streams->host_count] = (struct host_settings){0};
        if (settings_read(node_item(list, streams->host_count), host_table, &streams->hosts[streams->host_count], err))
            return -1;
    }
    return settings_check_unique_names(list, err);
}

int stream_list_read(const struct node *root, struct stream_list *streams, struct error *err)
{
    streams->count = streams->host_count = 0;
    streams->lookups = NULL;
    const struct node *list = node_get(root, "streams");
    if (node_item_count(list) < 1 || node_item_count(list) > MAX_STREAMS)
        return node_error(list ? list : root, err, "must have 1 to %d streams", MAX_STREAMS);
    for (size_t i = 0; i < node_item_count(list); i++) {
        struct stream_settings *stream = &streams->items[streams->count++];
        *stream = (struct stream_settings){0};
        if (read_stream(root, node_item(list, i), stream, err))
            return -1;
    }
    if (settings_check_unique_names(list, err) || read_hosts(node_get(root, "hosts"), streams, err))
        return -1;
    return (streams->lookups = lookup_list_read(root, err)) ? 0 : -1;
}

void stream_list_of_one(struct stream_list *streams, const struct codec_settings *codec, const char *filter)
{
    struct stream_keys keys = default_keys();
    keys.selector.filter = filter;
    keys.stream.name = codec->protocol ? codec->protocol : "layout";
    keys.stream.codec = *codec;
    keys.stream.is_tap = names_tap(codec->protocol);
    keys.stream.lines[keys.stream.line_count++].selector = keys.selector;
    streams->count = streams->host_count = 0;
    streams->lookups = NULL;
    streams->items[streams->count++] = keys.stream;
}

void stream_list_free(struct stream_list *streams)
{
    for (struct stream_settings *stream = streams->items; stream < streams->items + streams->count; stream++) {
        free((char *)stream->codec.schema);
        free((char *)stream->codec.layout);
        for (size_t i = 0; i < stream->line_count; i++) {
            free((char *)stream->lines[i].selector.filter);
            free((void *)stream->lines[i].selector.channels);
        }
        free(stream->channels);
    }
    lookup_list_free(streams->lookups);
    streams->lookups = NULL;
    streams->count = 0;
}
