#include "analyze/discover/stream_text.h"

#include <inttypes.h>
#include <string.h>

enum { MAX_LEFT_OUT_SHOWN = 10 };

static const char *const stamp_names[] = {SWITCH_STAMP_NAMES};

static bool is_protocol(const struct planned_stream *stream, const char *protocol)
{
    return strcmp(stream->candidate->protocol, protocol) == 0;
}

static void write_filter(struct buffer *out, const struct service *service)
{
    char address[ENDPOINT_TEXT_BYTES];
    endpoint_spell_address(&service->endpoint, address);
    if (service->is_tcp)
        buffer_printf(out, "tcp port %u and host %s", service->endpoint.port, address);
    else
        buffer_printf(out, "udp dst port %u and dst host %s", service->endpoint.port, address);
}

static void write_filters(struct buffer *out, const found_channel_list *picked)
{
    bool several = picked->count > 1;
    buffer_printf(out, "    filter: \"");
    for (size_t i = 0; i < picked->count; i++) {
        buffer_printf(out, "%s%s", i ? "\n      or " : "", several ? "(" : "");
        write_filter(out, picked->items[i].lines[0]);
        buffer_printf(out, "%s", several ? ")" : "");
    }
    buffer_printf(out, "\"\n");
}

/* It is named for its first line, so that it has the same name in the next capture. */
static void write_channel(struct buffer *out, const struct found_channel *channel)
{
    char text[ENDPOINT_TEXT_BYTES];
    endpoint_spell_address(&channel->lines[0]->endpoint, text);
    for (char *colon = text; (colon = strchr(colon, ':'));)
        *colon = '.';
    buffer_printf(out, "      - {name: \"%s-%u\"", text, channel->lines[0]->endpoint.port);
    for (size_t line = 0; line < channel->line_count; line++) {
        endpoint_spell(&channel->lines[line]->endpoint, text);
        buffer_printf(out, ", %c: \"%s\"", (char)('a' + line), text);
    }
    buffer_printf(out, "}%s\n", channel->lines[0]->samples.kept.count ? "" : " # no message to pair it by");
}

static void write_stamp(struct buffer *out, const struct service *service)
{
    if (service->stamp)
        buffer_printf(out, "    timestamps: %s # found in %u of %u packets looked at\n", stamp_names[service->stamp],
                      service->stamps[service->stamp], service->judged);
}

static void write_stamps(struct buffer *out, const struct planned_stream *stream)
{
    bool differ = false;
    for (size_t line = 1; line < stream->line_count; line++)
        differ |= stream->stamps[line] != stream->stamps[0];
    if (!differ) {
        write_stamp(out, stream->channels.items[0].lines[0]);
        return;
    }
    buffer_printf(out, "    lines: # they are stamped in different ways\n");
    for (size_t line = 0; line < stream->line_count; line++)
        if (stream->stamps[line])
            buffer_printf(out, "      - {name: %c, timestamps: %s}\n", (char)('a' + line),
                          stamp_names[stream->stamps[line]]);
}

static void write_stream(struct buffer *out, const struct planned_stream *stream)
{
    const found_channel_list *channels = &stream->channels;
    uint64_t packets = 0;
    for (size_t i = 0; i < channels->count; i++)
        for (size_t line = 0; line < channels->items[i].line_count; line++)
            packets += channels->items[i].lines[line]->packets;
    buffer_printf(out, "  - name: %s # %" PRIu64 " packets\n    protocol: %s\n", stream->name, packets,
                  stream->candidate->protocol);
    if (is_protocol(stream, "mdp3") || is_protocol(stream, "ilink3") || is_protocol(stream, "sbe"))
        buffer_printf(out, "    # schema: FILE.xml # the venue's SBE schema gives every field of every message\n");
    write_stamps(out, stream);
    if (stream->tai_evidence)
        buffer_printf(out, "    offset: -37s # TAI, not UTC: %s\n", stream->tai_evidence);
    if (!stream->has_channels) {
        write_filters(out, channels);
        return;
    }
    buffer_printf(out, "    channels:%s\n",
                  stream->line_count > 1 ? " # the lines of each carry the same messages" : "");
    for (size_t i = 0; i < channels->count; i++)
        write_channel(out, &channels->items[i]);
}

static const char *reason_left_out(const struct service *service)
{
    if (service->candidate)
        return "no room for another stream";
    if (service->encrypted * 2 > service->judged)
        return "encrypted; capture it before or after TLS";
    return service->judged ? "protocol unknown" : "no payload";
}

static int compare_busiest_first(const void *one, const void *other)
{
    const struct service *a = *(const struct service *const *)one, *b = *(const struct service *const *)other;
    return a->packets != b->packets ? (a->packets < b->packets) - (a->packets > b->packets) : (a > b) - (a < b);
}

static void write_left_out(const struct stream_plan *plan, struct buffer *out)
{
    const struct service **left = must_calloc(plan->survey->services.count + 1, sizeof(void *));
    size_t count = 0;
    for (size_t i = 0; i < plan->survey->services.count; i++)
        if (!plan->is_planned[i])
            left[count++] = &plan->survey->services.items[i];
    qsort(left, count, sizeof(void *), compare_busiest_first);
    if (count)
        buffer_printf(out, "\n# Left out. `protocol: raw` times any packet, and a `layout` file describes a "
                           "protocol of your own.\n");
    for (size_t i = 0; i < count && i < MAX_LEFT_OUT_SHOWN; i++) {
        buffer_printf(out, "#   ");
        write_filter(out, left[i]);
        buffer_printf(out, ": %" PRIu64 " packets, %s\n", left[i]->packets, reason_left_out(left[i]));
    }
    if (count > MAX_LEFT_OUT_SHOWN)
        buffer_printf(out, "#   and %zu more\n", count - MAX_LEFT_OUT_SHOWN);
    free(left);
}

void stream_text_write(const struct stream_plan *plan, struct buffer *out)
{
    buffer_printf(out, "streams:\n");
    for (size_t i = 0; i < plan->streams.count; i++)
        write_stream(out, &plan->streams.items[i]);
    if (!plan->streams.count) {
        buffer_printf(
            out, "  - name: traffic\n    protocol: raw # no protocol was recognised, so this takes every IP packet\n");
        write_stamp(out, &plan->survey->any);
    }
    write_left_out(plan, out);
}

void stream_text_write_names(const struct stream_plan *plan, const struct candidate *candidate, struct buffer *out)
{
    struct buffer names = {0};
    size_t count = 0;
    for (size_t i = 0; i < plan->streams.count; i++)
        if (plan->streams.items[i].candidate == candidate)
            buffer_printf(&names, "%s%s", count++ ? ", " : "", plan->streams.items[i].name);
    buffer_printf(out, count > 1 ? "[%s]" : "%s", buffer_text(&names));
    buffer_free(&names);
}
