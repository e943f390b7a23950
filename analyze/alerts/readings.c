#include "analyze/alerts/readings.h"

#include <stdio.h>
#include <string.h>

#include "base/incident.h"

_Static_assert(MAX_SOURCES + MAX_STREAMS + MAX_PATHS <= MAX_READINGS && MAX_HOSTS < +MAX_READINGS, "room for all");

struct readings {
    struct reading *items;
    size_t count;
};

/* The reading for `first`, or for `first/second`. */
static struct reading *reading_for(struct readings *readings, const char *first, const char *second)
{
    struct reading fresh = {.heard_ns = TIME_NONE};
    snprintf(fresh.subject, SUBJECT_BYTES, "%s%s%s", first, second ? "/" : "", second ? second : "");
    for (size_t i = 0; i < readings->count; i++)
        if (strcmp(readings->items[i].subject, fresh.subject) == 0)
            return &readings->items[i];
    readings->items[readings->count] = fresh;
    return &readings->items[readings->count++];
}

static uint64_t stream_total(const struct alert_rule *rule, const struct stream_health *stream)
{
    const struct line_counters *line = rule->line == EVERY_LINE ? NULL : &stream->lines[rule->line].counters;
    if (rule->metric == METRIC_GAPS)
        return line ? line->gaps : stream->feed.gaps;
    if (rule->metric == METRIC_MISSING)
        return line ? line->missing : stream->feed.missing;
    return stream->feed.microbursts;
}

static void read_streams(const struct alert_rule *rule, const struct health *health, struct readings *readings)
{
    for (size_t i = 0; i < health->stream_settings->count; i++) {
        const struct stream_settings *stream = &health->stream_settings->items[i];
        if (!(rule->streams >> i & 1))
            continue;
        struct reading *reading =
            reading_for(readings, stream->name, rule->line == EVERY_LINE ? NULL : stream->lines[rule->line].name);
        reading->total = stream_total(rule, &health->streams[i]);
        reading->heard_ns = health->streams[i].last_ns;
        reading->limit_ns = stream->stale_after_ns;
    }
}

static void read_drops(const struct health *health, struct readings *readings)
{
    for (size_t i = 0; i < health->source_count; i++)
        reading_for(readings, "source", health->sources[i].name)->total += health->sources[i].counters.dropped;
    for (size_t i = 0; i < health->stream_settings->count; i++)
        reading_for(readings, "stream", health->stream_settings->items[i].name)->total = health->streams[i].feed.shed;
    for (size_t i = 0; i < health->path_settings->count; i++) {
        const struct path_counters *path = &health->paths[i].counters;
        reading_for(readings, "path", health->path_settings->items[i].name)->total = path->evicted + path->closed_early;
    }
}

static bool matches(const char *wanted, const char *name)
{
    return !wanted[0] || strcmp(wanted, name) == 0;
}

static void read_clocks(const struct alert_rule *rule, const struct health *health, struct readings *readings)
{
    for (const struct clock_health *clock = health->clocks; clock < health->clocks + health->clock_count; clock++) {
        if (!matches(rule->host, clock->host))
            continue;
        struct reading *reading = reading_for(readings, clock->host, NULL);
        reading->total = clock->faults;
        reading->faulty = clock->fault;
    }
}

/* Runs of one process count as one sender, so a restart ends its alert. */
static void read_senders(const struct alert_rule *rule, const struct health *health, struct readings *readings)
{
    bool required = rule->host[0] && rule->process[0]; /* missed even if it never spoke, or has exited */
    if (required)
        reading_for(readings, rule->host, rule->process)->limit_ns = rule->above;
    for (size_t i = 0; i < health->sender_count; i++) {
        const struct sender_health *sender = &health->senders[i];
        if (!matches(rule->host, sender->host) || !matches(rule->process, sender->process))
            continue;
        struct reading *reading = reading_for(readings, sender->host, sender->process);
        if (sender->last_heard_ns < reading->heard_ns)
            continue;
        reading->heard_ns = sender->last_heard_ns;
        reading->pause = (struct period){sender->paused_ns, sender->resumed_ns};
        reading->exited = sender->ended && !required;
        reading->limit_ns = rule->above;
    }
}

size_t readings_take(const struct alert_rule *rule, const struct health *health, struct reading out[MAX_READINGS])
{
    struct readings readings = {out, 0};
    if (rule->metric == METRIC_DROPS)
        read_drops(health, &readings);
    else if (rule->metric == METRIC_CLOCK_FAULT)
        read_clocks(rule, health, &readings);
    else if (rule->metric == METRIC_SILENT_SENDER)
        read_senders(rule, health, &readings);
    else
        read_streams(rule, health, &readings);
    return readings.count;
}
