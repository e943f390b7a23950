/*
 * cuts CAPTURE JOURNEYS reload|next|restart PART...: correlates a capture in parts, each on a new engine that goes on
 * from the stored snapshot of the one before. A part is SKIPPED,PACKETS,AGENTS,SHARDS,CONFIG; the last takes all that
 * is left, and 0 agents are two, of which the second has TCP. Prints a line of JSON for each incident, and for each
 * part.
 */
#include <inttypes.h>

#include "app/reports/journey_lines.h"
#include "app/runtime/config.h"
#include "base/json.h"
#include "base/log.h"
#include "collector/files/files.h"
#include "correlate/engine.h"

struct part {
    size_t skipped, packets, agents, shards;
    struct config *config;
};

struct cuts {
    struct source *file;
    struct packet packets[SOURCE_BURST];
    int taken, count;
    struct journey_lines lines;
    enum resumption resumption;
    struct buffer packed;
    struct part part; /* in hand */
    const struct health *totals;
    uint64_t digest; /* of the intervals, however they are split into parts */
    struct error *err;
};

static void print_incident(void *context, const struct incident *incident)
{
    const struct stream_list *streams = &((struct cuts *)context)->part.config->streams;
    printf("{\"incident\": [\"%s\", \"%s\", \"%s\", %d, %" PRId64 ", %" PRId64 ", %" PRId64 ", %" PRIu64 ", %" PRIu64
           ", %" PRIu64 "]}\n",
           incident_kind_name(incident->kind),
           incident->stream == EVERY_STREAM ? "" : streams->items[incident->stream].name, incident->channel,
           incident->line, incident->begin_ns, incident->end_ns, incident->filled_ns, incident->first, incident->count,
           incident->summarised);
}

static void digest_interval(void *context, const struct interval *interval)
{
    const uint64_t seed = XXH3_64bits_withSeed(interval->path->name, strlen(interval->path->name), interval->second);
    uint64_t *digest = &((struct cuts *)context)->digest;
    for (size_t i = 0; i < STATUSES; i++)
        *digest += interval->statuses[i] * XXH3_64bits_withSeed(&i, sizeof i, seed);
    for (const struct interval_hop *hop = interval->hops; hop < interval->hops + interval->hop_count; hop++)
        for (size_t i = 0; i < hop->histogram.length; i++)
            *digest += hop->histogram.counts[i] *
                       XXH3_64bits_withSeed(&hop->histogram.buckets[i], sizeof(int16_t), seed + hop->hop);
}

static void keep_totals(void *context, const struct health *health, int64_t settled_ns __attribute__((unused)))
{
    ((struct cuts *)context)->totals = health;
}

/* With no engine, skips them. */
static void feed(struct cuts *cuts, struct engine *engine, size_t count)
{
    while (count && cuts->count >= 0) {
        const size_t more = min_ns(cuts->count - cuts->taken, (int64_t)count);
        if (engine)
            engine_feed_and_drain(engine, cuts->packets + cuts->taken, more);
        count -= more;
        if ((cuts->taken += (int)more) == cuts->count) {
            cuts->count = cuts->file->receive(cuts->file, cuts->packets, cuts->err);
            cuts->taken = 0;
        }
    }
}

static int64_t cpu_ns(void)
{
    return clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
}

static int restore(struct cuts *cuts, struct engine *engine, cJSON *report)
{
    struct snapshot snapshot = {0};
    if (snapshot_unpack(&snapshot, cuts->packed.data, cuts->packed.length, cuts->err))
        return -1;
    snapshot_rewind(&snapshot, cuts->resumption);
    const int64_t began_ns = cpu_ns();
    const int status = engine_restore(engine, &snapshot, cuts->err);
    cJSON_AddNumberToObject(report, "restore_ms", (double)(cpu_ns() - began_ns) / NS_PER_MS);
    snapshot_free(&snapshot);
    return status;
}

static void save(struct cuts *cuts, struct engine *engine, cJSON *report)
{
    struct snapshot snapshot = {0};
    const int64_t began_ns = cpu_ns();
    engine_save(engine, &snapshot);
    cJSON_AddNumberToObject(report, "save_ms", (double)(cpu_ns() - began_ns) / NS_PER_MS);
    cJSON_AddNumberToObject(report, "bytes", (double)snapshot.bytes.length);
    cuts->packed.length = 0;
    snapshot_pack(&snapshot, &cuts->packed);
    snapshot_free(&snapshot);
}

/* One part's share of `first` may be below 0, which its summary does not show. */
static void digest_firsts(struct cuts *cuts)
{
    const struct health *health = cuts->totals;
    for (size_t line = 0; line < MAX_LINES; line++) {
        for (size_t i = 0; i < health->stream_settings->count; i++)
            cuts->digest += health->streams[i].lines[line].counters.first * (line + 1);
        for (const struct channel_health *channel = health->channels;
             channel < health->channels + health->channel_count; channel++)
            if (health->stream_settings->items[channel->stream].channels)
                cuts->digest += channel->lines[line].counters.first *
                                XXH3_64bits_withSeed(channel->name, strlen(channel->name), line);
    }
}

static void print_report(const struct cuts *cuts, cJSON *report)
{
    char digest[DECIMAL_BYTES + 1];
    snprintf(digest, sizeof digest, "%" PRIx64, cuts->digest);
    cJSON_AddStringToObject(report, "digest", digest);
    cJSON_AddItemToObject(report, "summary", health_to_json(cuts->totals));
    char *text = cJSON_PrintUnformatted(report);
    puts(text);
    free(text);
}

static int run_part(struct cuts *cuts, const struct part *next)
{
    const struct part *part = &cuts->part;
    const struct results_sink sinks[] = {{cuts, NULL, digest_interval, print_incident, keep_totals},
                                         journey_lines_sink(&cuts->lines)};
    struct engine_options options = config_engine_options(part->config);
    options.sinks = sinks;
    options.sink_count = COUNT_OF(sinks);
    options.agent_count = part->agents ?: 2;
    options.second_agent_has_tcp = !part->agents;
    options.shard_count = part->shards;
    struct engine *engine = engine_create(&options, cuts->err);
    cJSON *report = cJSON_CreateObject();
    const int status = !engine ? -1 : cuts->packed.length ? restore(cuts, engine, report) : 0;
    if (!status) {
        feed(cuts, NULL, part->skipped);
        feed(cuts, engine, next ? part->packets : INT64_MAX);
        if (next)
            engine_plan_pause(engine, cuts->resumption, &next->config->paths);
        engine_end_input(engine, 0);
        engine_drain(engine);
        if (next)
            save(cuts, engine, report);
        if (!next || cuts->resumption != RESUME_RELOAD)
            digest_firsts(cuts);
        print_report(cuts, report);
    }
    cJSON_Delete(report);
    engine_free(engine);
    return status;
}

static int read_part(char *text, struct part *part, struct error *err)
{
    size_t *const numbers[] = {&part->skipped, &part->packets, &part->agents, &part->shards};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        *numbers[i] = strtoul(text, &text, 10);
        if (*text++ != ',')
            return -1;
    }
    return (part->config = config_load(text, err)) ? 0 : -1;
}

static int run(struct cuts *cuts, char **words)
{
    if (!(cuts->file = files_open((const char *[]){words[0]}, 1, NULL, cuts->err)) ||
        journey_lines_open(&cuts->lines, words[1], cuts->err) || read_part(words[3], &cuts->part, cuts->err))
        return -1;
    cuts->resumption = strcmp(words[2], "reload") == 0 ? RESUME_RELOAD
                       : strcmp(words[2], "next") == 0 ? RESUME_NEXT_FILE
                                                       : RESUME_RESTART;
    for (words += 4; cuts->part.config; words++) {
        struct part next = {0};
        if ((*words && read_part(*words, &next, cuts->err)) || run_part(cuts, *words ? &next : NULL))
            return -1;
        config_free(cuts->part.config);
        cuts->part = next;
    }
    return journey_lines_close(&cuts->lines, cuts->err);
}

int main(int argc, char **argv)
{
    struct error err = {"usage: cuts CAPTURE JOURNEYS reload|next|restart PART..."};
    struct cuts cuts = {.err = &err};
    if (argc > 4 && run(&cuts, argv + 1) == 0)
        return 0;
    log_note("%s", err.text);
    return 2;
}
