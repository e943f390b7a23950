#include "app/reports/summary_text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "app/reports/table.h"
#include "base/memory.h"
#include "base/units.h"
#include "web/history/channel_trouble.h"

enum { WORST_CHANNELS = 5 };

static void print_and_free(struct buffer *rows, size_t left_columns, const char *indent)
{
    table_print(buffer_text(rows), left_columns, indent);
    buffer_free(rows);
}

/* "3 orphans, 1 late": only what is not 0. */
static void add_count(struct buffer *line, uint64_t count, const char *what)
{
    if (count)
        buffer_printf(line, "%s%" PRIu64 " %s", line->length ? ", " : "", count, what);
}

static void print_counts(struct buffer *line, const char *subject)
{
    if (line->length)
        printf("  %s: %s\n", subject, buffer_text(line));
    buffer_free(line);
}

static void print_stream_trouble(const char *name, const struct stream_health *stream)
{
    struct buffer line = {0};
    add_count(&line, stream->feed.filled_gaps, "gaps filled later");
    add_count(&line, stream->feed.restarts, "restarts");
    add_count(&line, stream->feed.resends, "resends");
    add_count(&line, stream->feed.stale_periods, "stale periods");
    add_count(&line, stream->feed.microbursts, "microbursts");
    add_count(&line, stream->feed.ring_drops, "marks dropped at a full ring");
    add_count(&line, stream->feed.unlisted_channels, "destinations not listed as channels");
    add_count(&line, stream->feed.evicted_channels, "idle destinations forgotten");
    add_count(&line, stream->feed.forgotten_contents, "datagrams or messages forgotten while copies could come");
    add_count(&line, stream->decoding.unknown_types, "messages of unknown type");
    add_count(&line, stream->decoding.tcp_retransmissions, "TCP retransmissions");
    add_count(&line, stream->decoding.tcp_zero_windows, "zero windows");
    add_count(&line, stream->decoding.tcp_resets, "resets");
    add_count(&line, stream->decoding.tcp_mirror_copies, "segments mirrored twice");
    add_count(&line, stream->decoding.tcp_mirror_lost_bytes, "bytes lost by the mirror");
    add_count(&line, stream->decoding.tcp_missing_bytes, "bytes missing");
    add_count(&line, stream->decoding.tcp_skipped_bytes, "bytes skipped");
    print_counts(&line, name);
}

static void print_lines(const struct stream_settings *settings, const struct stream_health *stream)
{
    struct buffer rows = {0};
    buffer_printf(&rows, "%s line\tfirst\twin rate\tgaps\tmissing\tmedian lead\n", settings->name);
    for (size_t i = 0; i < settings->line_count; i++) {
        const struct line_health *line = &stream->lines[i];
        buffer_printf(&rows, "%s\t%" PRIu64 "\t%.1f%%\t%" PRIu64 "\t%" PRIu64 "\t%s\n", settings->lines[i].name,
                      line_counters_to_show(line->counters).first, 100 * line_win_rate(stream, i), line->counters.gaps,
                      line->counters.missing, line->lead.count ? format_duration(line->lead.p50_ns).text : "-");
    }
    putchar('\n');
    print_and_free(&rows, 1, "");
}

static struct channel_trouble trouble_of(const struct channel_health *channel)
{
    uint64_t line_missing = 0;
    for (size_t i = 0; i < MAX_LINES; i++)
        line_missing += channel->lines[i].counters.missing;
    return channel_trouble_of(channel->stale, &channel->counters, line_missing);
}

static int worst_first(const void *first, const void *second)
{
    const struct channel_health *a = *(const struct channel_health *const *)first;
    const struct channel_health *b = *(const struct channel_health *const *)second;
    struct channel_trouble of_a = trouble_of(a), of_b = trouble_of(b);
    return channel_trouble_compare(&of_b, &of_a) ?: strverscmp(a->name, b->name);
}

static void add_channel_row(struct buffer *rows, const struct stream_settings *stream,
                            const struct channel_health *channel)
{
    const struct channel_counters *counters = &channel->counters;
    text_append_printable(rows, channel->name, strlen(channel->name));
    buffer_printf(rows, "\t%s\t%" PRIu64 "\t%" PRIu64 "\t%" PRIu64 "\t%" PRIu64 "\t%" PRIu64 "\t%" PRIu64,
                  channel->stale            ? "stale"
                  : !counters->packets      ? "never heard"
                  : counters->stale_periods ? "was stale"
                                            : "heard",
                  counters->messages, counters->gaps, counters->missing, counters->own_missing, counters->filled_gaps,
                  counters->restarts);
    for (size_t i = 0; stream->has_lines && i < stream->line_count; i++)
        buffer_printf(rows, "\t%" PRIu64, channel->lines[i].counters.missing);
    buffer_printf(rows, "\n");
}

static void print_channels(const struct stream_settings *stream, const struct channel_health *channels, size_t count)
{
    const struct channel_health **troubled = must_calloc(count, sizeof(struct channel_health *));
    size_t found = 0;
    for (size_t i = 0; i < count; i++) {
        struct channel_trouble trouble = trouble_of(&channels[i]);
        if (channel_has_trouble(&trouble))
            troubled[found++] = &channels[i];
    }
    qsort(troubled, found, sizeof(struct channel_health *), worst_first);
    printf("\n%s: %zu channels, %zu with trouble", stream->name, count, found);
    if (found > WORST_CHANNELS)
        printf("; these are the worst %d, and --json has them all", WORST_CHANNELS);
    putchar('\n');
    struct buffer rows = {0};
    buffer_printf(&rows, "channel\tstate\tmessages\tgaps\tmissing\tdropped here\tfilled gaps\trestarts");
    for (size_t i = 0; stream->has_lines && i < stream->line_count; i++)
        buffer_printf(&rows, "\tmissing on %s", stream->lines[i].name);
    buffer_printf(&rows, "\n");
    for (size_t i = 0; i < found && i < WORST_CHANNELS; i++)
        add_channel_row(&rows, stream, troubled[i]);
    if (found)
        table_print(buffer_text(&rows), 2, "  ");
    buffer_free(&rows);
    free(troubled);
}

void print_streams(const struct health *health)
{
    const struct stream_list *streams = health->stream_settings;
    struct buffer rows = {0};
    buffer_printf(&rows, "stream\tpackets\tmessages\tcopies\tgaps\tmissing\tpeak Mbit/s in 10us\t100us\t1ms\n");
    for (size_t i = 0; i < streams->count; i++) {
        const struct stream_health *stream = &health->streams[i];
        buffer_printf(&rows, "%s\t%" PRIu64 "\t%" PRIu64 "\t%" PRIu64 "\t%" PRIu64 "\t%" PRIu64, streams->items[i].name,
                      stream->decoding.packets, stream->feed.messages, stream->feed.copies, stream->feed.gaps,
                      stream->feed.missing);
        for (size_t window = 0; window < BURST_WINDOWS; window++)
            if (stream->peaks[window].packets)
                buffer_printf(&rows, "\t%.1f",
                              1e3 * (double)stream->peaks[window].bits / (double)burst_window_ns(window));
            else
                buffer_printf(&rows, "\t-");
        buffer_printf(&rows, "\n");
    }
    print_and_free(&rows, 1, "");
    for (size_t i = 0; i < streams->count; i++)
        print_stream_trouble(streams->items[i].name, &health->streams[i]);
    struct buffer line = {0};
    add_count(&line, health->packets.unmatched, "packets");
    add_count(&line, health->layers.not_ip, "frames that are not IP");
    add_count(&line, health->layers.short_header + health->layers.bad_header, "malformed packets");
    print_counts(&line, "in no stream");
    for (size_t i = 0, next = 0; i < streams->count; i++) {
        if (streams->items[i].has_lines)
            print_lines(&streams->items[i], &health->streams[i]);
        size_t first = next;
        while (next < health->channel_count && health->channels[next].stream == i)
            next++;
        if (next - first > 1) /* a single channel's figures are its stream's */
            print_channels(&streams->items[i], &health->channels[first], next - first);
    }
}

static void add_hop_row(struct buffer *rows, const struct hop_health *hop)
{
    const struct latency_summary *latency = &hop->latency;
    const int64_t values_ns[] = {latency->min_ns, latency->p50_ns, latency->p99_ns, latency->p999_ns, latency->max_ns};
    buffer_printf(rows, "\t%" PRIu64, latency->count);
    for (size_t i = 0; i < COUNT_OF(values_ns); i++)
        buffer_printf(rows, "\t%s", latency->count ? format_duration(values_ns[i]).text : "-");
    if (!latency->count || hop->coarse || hop->error_ns == ERROR_UNKNOWN || !hop->error_ns)
        buffer_printf(rows, "\t%s\n",
                      !latency->count ? "-"
                      : hop->coarse   ? "coarse"
                      : hop->error_ns ? "unknown"
                                      : "one clock");
    else
        buffer_printf(rows, "\t+/-%s\n", format_duration(hop->error_ns).text);
}

static void print_inference(const struct path_settings *path, size_t index, const struct step_health *step)
{
    printf("  inferred: each %s is tied to the last %s with its ID", path->steps[index].name,
           path->steps[path_giver_of(path, index)].name);
    if (step->matched + step->unmatched)
        printf("; %" PRIu64 " of %" PRIu64 " (%.3g%%) matched nothing", step->unmatched,
               step->matched + step->unmatched, 100 * step_unmatched_share(step));
    putchar('\n');
}

void print_path(const struct health *health, size_t index)
{
    const struct path_settings *settings = &health->path_settings->items[index];
    const struct path_health *path = &health->paths[index];
    printf("\n%s:", settings->name);
    for (int status = 0; status < STATUSES; status++)
        printf("%s %" PRIu64 " %s", status ? "," : "", path->statuses[status], journey_status_name(status));
    putchar('\n');
    struct buffer rows = {0}, line = {0};
    buffer_printf(&rows, "hop\tcount\tmin\tp50\tp99\tp99.9\tmax\terror\n");
    for (size_t i = 0; i < settings->step_count; i++) {
        if (i + 1 < settings->step_count)
            buffer_printf(&rows, "%s -> %s", settings->steps[i].name, settings->steps[i + 1].name);
        else
            buffer_printf(&rows, "total");
        if (path_hop_is_inferred(settings, i))
            buffer_printf(&rows, " (inferred)");
        add_hop_row(&rows, &path->hops[i]);
    }
    print_and_free(&rows, 1, "  ");
    for (size_t i = 0; i < settings->step_count; i++)
        if (step_is_inferred(&settings->steps[i]))
            print_inference(settings, i, &path->steps[i]);
    for (int reason = REASON_NONE + 1; reason < REASONS; reason++)
        add_count(&line, path->reasons[reason], journey_reason_name(reason));
    print_counts(&line, "lost or partial because of");
    add_count(&line, path->counters.orphans, "orphans");
    add_count(&line, path->counters.duplicates, "duplicates");
    add_count(&line, path->counters.late, "late");
    add_count(&line, path->counters.evicted, "evicted");
    print_counts(&line, "events in no journey");
}

void print_clocks(const struct health *health)
{
    if (!health->clock_count)
        return;
    struct buffer rows = {0};
    buffer_printf(&rows, "host\toffset from\tto\tcorrection\tclock\n");
    for (const struct clock_health *clock = health->clocks; clock < health->clocks + health->clock_count; clock++) {
        text_append_printable(&rows, clock->host, strlen(clock->host));
        buffer_printf(&rows, "\t%s\t%s\t%s\t%s\n", clock->has_low ? format_duration(clock->low_ns).text : "-",
                      clock->has_high ? format_duration(clock->high_ns).text : "-",
                      clock->correction_ns ? format_duration(clock->correction_ns).text : "-",
                      clock->fault    ? "FAULT"
                      : clock->faults ? "had a fault"
                                      : "plausible");
    }
    putchar('\n');
    print_and_free(&rows, 1, "");
}
