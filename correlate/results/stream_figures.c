#include "correlate/results/stream_figures.h"

#include <string.h>

#include "base/clock.h"
#include "collector/decode/stream_map.h"
#include "correlate/feeds/bursts.h"

/*
 * In a second, each line of each channel lists so many of a kind. Once its stream has listed the second number, only
 * the third. So a noisy line hides nothing on another, nor a gap that all lines had.
 */
enum { LISTED_A_LINE = 1000, LISTED_A_STREAM = 10000, LISTED_ALWAYS = 5, MOST_QUOTAS = 1 << 16 };

void stream_figures_init(struct stream_figures *figures, const struct stream_list *streams, int64_t lateness_ns)
{
    *figures = (struct stream_figures){.streams = must_calloc(streams->count, sizeof *figures->streams)};
    staleness_init(&figures->staleness, streams, lateness_ns);
}

void stream_figures_free(struct stream_figures *figures)
{
    for (size_t i = 0; i < figures->staleness.count; i++)
        for (size_t which = 0; which < STREAM_LATENCIES; which++)
            free(figures->streams[i].latencies[which]);
    if (figures->quotas.count)
        slot_table_free(&figures->quota_slots);
    staleness_free(&figures->staleness);
    free(figures->quotas.items);
    free(figures->streams);
}

static int compare(int64_t a, int64_t b)
{
    return (a > b) - (a < b);
}

static int by_time(const void *left, const void *right)
{
    const struct incident *a = left, *b = right;
    return compare(a->end_ns, b->end_ns) ?: compare(a->begin_ns, b->begin_ns) ?: compare(a->stream, b->stream) ?:
           compare(a->kind, b->kind) ?: compare(a->line, b->line) ?: strcmp(a->channel, b->channel) ?:
           compare((int64_t)a->first, (int64_t)b->first) ?: compare((int64_t)a->count, (int64_t)b->count);
}

static void show_summaries(struct stream_figures *figures, incident_visitor *show, void *context)
{
    for (size_t i = 0; i < figures->quotas.count; i++)
        if (figures->quotas.items[i].summary.summarised)
            show(context, &figures->quotas.items[i].summary);
    if (figures->quotas.count)
        slot_table_free(&figures->quota_slots);
    figures->quotas.count = 0;
}

static struct incident_quota *find_quota(struct stream_figures *figures, const struct incident *incident)
{
    const uint64_t seed = (uint64_t)incident->stream << 32 | incident->kind << 16 | incident->line << 1 |
                          (incident->filled_ns != TIME_NONE);
    const uint64_t key = XXH3_64bits_withSeed(incident->channel, strlen(incident->channel), seed);
    if (!figures->quotas.count)
        slot_table_init(&figures->quota_slots, MOST_QUOTAS);
    int slot = slot_table_find(&figures->quota_slots, key);
    if (slot == NO_SLOT) {
        slot = slot_table_claim(&figures->quota_slots, key, &(bool){false});
        *ARRAY_PUSH(figures->quotas) = (struct incident_quota){0, *incident};
    }
    return &figures->quotas.items[slot];
}

static void summarise(struct incident *summary, const struct incident *incident)
{
    if (!summary->summarised) {
        *summary = *incident;
    } else {
        const uint64_t peak = summary->count > incident->count ? summary->count : incident->count;
        summary->begin_ns = min_ns(summary->begin_ns, incident->begin_ns);
        summary->end_ns = max_ns(summary->end_ns, incident->end_ns);
        summary->filled_ns = max_ns(summary->filled_ns, incident->filled_ns);
        summary->count = incident->kind == INCIDENT_MICROBURST ? peak : summary->count + incident->count;
    }
    summary->summarised++;
}

/* False if it went into a summary. */
static bool is_listed(struct stream_figures *figures, const struct incident *incident)
{
    struct incident_quota *quota = find_quota(figures, incident);
    struct stream_totals *stream = &figures->streams[incident->stream];
    stream->listed = stream->listed_second == figures->second ? stream->listed : 0;
    stream->listed_second = figures->second;
    if (quota->listed < (stream->listed < LISTED_A_STREAM ? LISTED_A_LINE : LISTED_ALWAYS)) {
        quota->listed++;
        stream->listed++;
        return true;
    }
    summarise(&quota->summary, incident);
    stream->unlisted_incidents++;
    return false;
}

void stream_figures_list(struct stream_figures *figures, struct incident *incidents, size_t count, int64_t second,
                         incident_visitor *show, void *context)
{
    if (count)
        qsort(incidents, count, sizeof *incidents, by_time);
    for (size_t i = 0; i < count; i++) {
        if (figures->quotas.count == MOST_QUOTAS)
            show_summaries(figures, show, context);
        if (incidents[i].stream == EVERY_STREAM || is_listed(figures, &incidents[i]))
            show(context, &incidents[i]);
    }
    if (second != figures->second)
        show_summaries(figures, show, context);
    figures->second = second;
}

static void add_latencies(struct stream_figures *figures, const struct health_draft *draft)
{
    for (size_t i = 0; i < draft->parts.count; i++) {
        struct latency_part part = draft->parts.items[i];
        struct histogram **sum = &figures->streams[part.stream].latencies[part.which];
        part.histogram.buckets = draft->buckets.items + part.first;
        part.histogram.counts = draft->counts.items + part.first;
        histogram_merge(*sum = *sum ?: must_calloc(1, sizeof **sum), &part.histogram);
    }
}

static struct latency_summary summary_of(struct stream_totals *stream, size_t which)
{
    if (stream->latencies[which] && stream->latencies[which]->count != stream->summaries[which].count)
        stream->summaries[which] = latency_summary_of(stream->latencies[which], NULL);
    return stream->summaries[which];
}

void stream_figures_read(struct stream_figures *figures, struct health_draft *draft)
{
    add_latencies(figures, draft);
    for (size_t i = 0; i < figures->staleness.count; i++) {
        struct stream_totals *stream = &figures->streams[i];
        const struct stream_silence *silence = &figures->staleness.streams[i];
        struct stream_health *health = &draft->health.streams[i];
        health->feed.unlisted_incidents += stream->unlisted_incidents;
        health->feed.stale_periods = silence->periods;
        health->last_ns = silence->last_ns;
        health->stale = silence->stale;
        health->time_to_fill = summary_of(stream, TIME_TO_FILL);
        for (size_t line = 0; line < MAX_LINES; line++)
            health->lines[line].lead = summary_of(stream, line);
        for (size_t window = 0; window < BURST_WINDOWS; window++) {
            burst_peak_raise(&stream->peaks[window], &health->recent_peaks[window]);
            health->peaks[window] = stream->peaks[window];
        }
    }
    health_draft_sort(draft);
}

static void carry_totals(struct stream_totals *stream, struct snapshot *snapshot)
{
    SNAPSHOT(snapshot, stream->listed_second);
    SNAPSHOT(snapshot, stream->listed);
    if (!snapshot_holds(snapshot, RESUME_RELOAD))
        return;
    SNAPSHOT(snapshot, stream->unlisted_incidents);
    for (size_t which = 0; which < STREAM_LATENCIES; which++)
        histogram_carry_if_made(&stream->latencies[which], snapshot);
    for (struct burst_peak *peak = stream->peaks; peak < stream->peaks + BURST_WINDOWS; peak++) {
        SNAPSHOT(snapshot, peak->packets);
        SNAPSHOT(snapshot, peak->messages);
        SNAPSHOT(snapshot, peak->bits);
    }
}

static void carry_quotas(struct stream_figures *figures, const struct stream_map *map, struct snapshot *snapshot)
{
    SNAPSHOT(snapshot, figures->second);
    for (size_t i = 0, count = snapshot_count(snapshot, figures->quotas.count, MOST_QUOTAS); i < count; i++) {
        struct incident_quota quota = snapshot->is_loading ? (struct incident_quota){0} : figures->quotas.items[i];
        quota.summary.stream = stream_map_carry_index(map, snapshot, quota.summary.stream);
        incident_carry(&quota.summary, snapshot);
        SNAPSHOT(snapshot, quota.listed);
        if (snapshot->is_loading && quota.summary.stream != NO_STREAM)
            *find_quota(figures, &quota.summary) = quota;
    }
}

void stream_figures_carry(struct stream_figures *figures, const struct stream_list *streams, struct snapshot *snapshot)
{
    struct snapshot_section all, one;
    struct stream_map map;
    staleness_carry(&figures->staleness, streams, snapshot);
    if (!snapshot_begin(snapshot, &all, "stream figures"))
        return;
    stream_map_carry(&map, streams, snapshot);
    for (size_t i = 0; i < streams->count; i++) {
        if (!stream_section_begin(snapshot, &one, &streams->items[i]))
            continue;
        carry_totals(&figures->streams[i], snapshot);
        snapshot_end(snapshot, &one);
    }
    if (snapshot_begin(snapshot, &one, "quotas")) {
        carry_quotas(figures, &map, snapshot);
        snapshot_end(snapshot, &one);
    }
    snapshot_end(snapshot, &all);
}
