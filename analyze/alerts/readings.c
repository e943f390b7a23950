#include "analyze/alerts/readings.h"

#include <stdio.h>
#include <string.h>

#include "base/incident.h"

/* A new reading for `first`, or for `first/second`. */
static struct reading *add_reading(reading_list *readings, const char *first, const char *second)
{
    struct reading *reading = ARRAY_PUSH(*readings);
    *reading = (struct reading){.heard_ns = TIME_NONE};
    snprintf(reading->subject, SUBJECT_BYTES, "%s%s%s", first, second ? "/" : "", second ? second : "");
    return reading;
}

static uint64_t stream_total(const struct alert_rule *rule, const struct stream_health *stream)
{
    bool on_line = rule->line != EVERY_LINE;
    if (rule->metric == METRIC_GAPS)
        return on_line ? stream->lines[rule->line].counters.gaps : stream->feed.gaps;
    if (rule->metric == METRIC_MISSING)
        return on_line ? stream->lines[rule->line].counters.missing : stream->feed.missing;
    return stream->feed.microbursts;
}

static void read_streams(const struct alert_rule *rule, const struct health *health, reading_list *readings)
{
    EACH_STREAM(i, &rule->streams) {
        const struct stream_settings *stream = &health->stream_settings->items[i];
        struct reading *reading =
            add_reading(readings, stream->name, rule->line == EVERY_LINE ? NULL : stream->lines[rule->line].name);
        reading->stream = i;
        reading->total = stream_total(rule, &health->streams[i]);
        reading->heard_ns = health->streams[i].last_ns;
        reading->limit_ns = stream->stale_after_ns;
    }
}

/* Sources that share a name are one subject. */
static void read_source_drops(const struct source_status *source, reading_list *readings)
{
    struct reading *added = add_reading(readings, "source", source->name), *first = readings->items;
    while (strcmp(first->subject, added->subject) != 0)
        first++;
    first->total += source->counters.dropped;
    readings->count -= first != added;
}

static void read_drops(const struct health *health, reading_list *readings)
{
    for (size_t i = 0; i < health->source_count; i++)
        read_source_drops(&health->sources[i], readings);
    add_reading(readings, "decoding", NULL)->total = health->packets.shed_packets;
    for (size_t i = 0; i < health->stream_settings->count; i++) {
        const struct feed_counters *feed = &health->streams[i].feed;
        add_reading(readings, "stream", health->stream_settings->items[i].name)->total =
            feed->shed + feed->forgotten_contents;
    }
    for (size_t i = 0; i < health->path_settings->count; i++) {
        const struct path_counters *path = &health->paths[i].counters;
        add_reading(readings, "path", health->path_settings->items[i].name)->total =
            path->evicted + path->closed_early + path->missed;
    }
}

static bool matches(const char *wanted, const char *name)
{
    return !wanted[0] || strcmp(wanted, name) == 0;
}

static void read_clocks(const struct alert_rule *rule, const struct health *health, reading_list *readings)
{
    for (const struct clock_health *clock = health->clocks; clock < health->clocks + health->clock_count; clock++) {
        if (!matches(rule->host, clock->host))
            continue;
        struct reading *reading = add_reading(readings, clock->host, NULL);
        reading->total = clock->faults;
        reading->faulty = clock->fault;
    }
}

static int compare_processes(const struct sender_health *a, const struct sender_health *b)
{
    return strcmp(a->host, b->host) ?: strcmp(a->process, b->process);
}

/* By process, and then the run that was heard last comes first. */
static int compare_runs(const void *first, const void *second)
{
    const struct sender_health *a = *(const struct sender_health *const *)first;
    const struct sender_health *b = *(const struct sender_health *const *)second;
    return compare_processes(a, b)
               ?: (a->last_heard_ns < b->last_heard_ns) - (a->last_heard_ns > b->last_heard_ns) ?: (a < b) - (a > b);
}

/* Runs of one process count as one sender, so a restart ends its alert. */
static void read_senders(const struct alert_rule *rule, const struct health *health, reading_list *readings)
{
    bool required = rule->host[0] && rule->process[0]; /* missed even if it never spoke, or has exited */
    const struct sender_health **runs = must_calloc(health->sender_count, sizeof(struct sender_health *));
    size_t count = 0;
    for (size_t i = 0; i < health->sender_count; i++)
        if (matches(rule->host, health->senders[i].host) && matches(rule->process, health->senders[i].process))
            runs[count++] = &health->senders[i];
    qsort(runs, count, sizeof(struct sender_health *), compare_runs);
    for (size_t i = 0; i < count; i++) {
        if (i && compare_processes(runs[i - 1], runs[i]) == 0)
            continue;
        struct reading *reading = add_reading(readings, runs[i]->host, runs[i]->process);
        reading->heard_ns = runs[i]->last_heard_ns;
        reading->pause = (struct period){runs[i]->paused_ns, runs[i]->resumed_ns};
        reading->exited = runs[i]->ended && !required;
        reading->limit_ns = rule->above;
    }
    if (required && !count)
        add_reading(readings, rule->host, rule->process)->limit_ns = rule->above;
    free(runs);
}

void readings_take(const struct alert_rule *rule, const struct health *health, reading_list *readings)
{
    readings->count = 0;
    if (rule->metric == METRIC_DROPS)
        read_drops(health, readings);
    else if (rule->metric == METRIC_CLOCK_FAULT)
        read_clocks(rule, health, readings);
    else if (rule->metric == METRIC_SILENT_SENDER)
        read_senders(rule, health, readings);
    else
        read_streams(rule, health, readings);
}
