/*
 * spread CONFIG CAPTURE AGENTS SHARDS stepped|threads [JOURNEYS]: correlates a capture on that many agents and shards,
 * all on one thread or each on its own. Prints the summary, with a digest of the incidents and the intervals.
 */
#include <inttypes.h>
#include <pthread.h>
#include <xxhash.h>

#include "app/reports/journey_lines.h"
#include "app/runtime/config.h"
#include "base/log.h"
#include "collector/files/files.h"
#include "correlate/engine.h"

#define NAP_NS (20 * NS_PER_US)

struct spread {
    struct engine *engine;
    size_t agent_count, shard_count;
    bool is_stepped;
    const struct health *totals;
    uint64_t digest; /* whatever the order of its parts */
};

static void digest_incident(void *context, const struct incident *incident)
{
    const int64_t words[] = {incident->kind,   incident->stream,         incident->line,     incident->begin_ns,
                             incident->end_ns, (int64_t)incident->count, incident->filled_ns};
    ((struct spread *)context)->digest += XXH3_64bits(words, sizeof words);
}

static void digest_interval(void *context, const struct interval *interval)
{
    uint64_t digest = XXH3_64bits_withSeed(interval->statuses, sizeof interval->statuses, interval->path_index);
    for (const struct interval_hop *hop = interval->hops; hop < interval->hops + interval->hop_count; hop++)
        digest = XXH3_64bits_withSeed(hop->histogram.counts, hop->histogram.length * sizeof(uint64_t), digest);
    ((struct spread *)context)->digest += digest;
}

static void keep_totals(void *context, const struct health *health, int64_t settled_ns __attribute__((unused)))
{
    ((struct spread *)context)->totals = health;
}

/* Eight of each stage have a function to themselves, so that a profiler can tell their work apart. */
#define EACH_STAGE(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7)
#define DEFINE_STAGE(name, call)                                                          \
    static __attribute__((noinline)) void stage_##name(struct engine *engine, bool *busy) \
    {                                                                                     \
        *busy |= (call);                                                                  \
    }
#define DEFINE_STAGES(n) \
    DEFINE_STAGE(agent_##n, engine_poll_agent(engine, n)) DEFINE_STAGE(shard_##n, engine_poll_shard(engine, n))
#define NAME_STAGES(n) {stage_agent_##n, stage_shard_##n},
EACH_STAGE(DEFINE_STAGES)
DEFINE_STAGE(results, engine_poll_results(engine))

static void step(const struct spread *spread)
{
    static void (*const stages[][2])(struct engine *, bool *) = {EACH_STAGE(NAME_STAGES)};
    for (bool busy = spread->agent_count <= COUNT_OF(stages) && spread->shard_count <= COUNT_OF(stages); busy;) {
        busy = false;
        for (size_t i = 0; i < spread->agent_count; i++)
            stages[i][0](spread->engine, &busy);
        for (size_t i = 0; i < spread->shard_count; i++)
            stages[i][1](spread->engine, &busy);
        stage_results(spread->engine, &busy);
    }
    engine_drain(spread->engine);
}

static __attribute__((noinline)) void stage_receiver(struct engine *engine, const struct packet *packets, size_t count,
                                                     size_t *taken)
{
    *taken += engine_feed(engine, 0, packets + *taken, count - *taken);
}

static int feed_file(const struct spread *spread, struct source *file, struct error *err)
{
    struct packet packets[SOURCE_BURST];
    int count;
    while ((count = file->receive(file, packets, err)) >= 0) {
        for (size_t taken = 0; taken < (size_t)count;) {
            stage_receiver(spread->engine, packets, count, &taken);
            if (!engine_round_is_due(spread->engine, 0))
                continue;
            while (!engine_hand_over(spread->engine, 0))
                clock_sleep_ns(NAP_NS);
            if (spread->is_stepped)
                step(spread);
        }
    }
    engine_end_input(spread->engine, 0);
    return count == SOURCE_ENDED ? 0 : -1;
}

struct worker {
    const struct spread *spread;
    size_t index; /* the agents, then the shards, then the results */
    pthread_t thread;
};

static void *run_worker(void *context)
{
    const struct worker *worker = context;
    struct engine *engine = worker->spread->engine;
    const size_t index = worker->index, agents = worker->spread->agent_count;
    while (!engine_has_ended(engine))
        if (!(index < agents                                 ? engine_poll_agent(engine, index)
              : index < agents + worker->spread->shard_count ? engine_poll_shard(engine, index - agents)
                                                             : engine_poll_results(engine)))
            clock_sleep_ns(NAP_NS);
    return NULL;
}

static int run(const struct spread *spread, struct source *file, struct error *err)
{
    struct worker workers[MAX_AGENTS + MAX_SHARDS + 1];
    const size_t count = spread->is_stepped ? 0 : spread->agent_count + spread->shard_count + 1;
    for (size_t i = 0; i < count; i++) {
        workers[i] = (struct worker){spread, i};
        if (pthread_create(&workers[i].thread, NULL, run_worker, &workers[i]))
            abort();
    }
    const int status = feed_file(spread, file, err);
    if (spread->is_stepped)
        step(spread);
    for (size_t i = 0; i < count; i++)
        pthread_join(workers[i].thread, NULL);
    return status;
}

static void print_summary(const struct spread *spread)
{
    cJSON *summary = health_to_json(spread->totals);
    char digest[DECIMAL_BYTES + 1];
    snprintf(digest, sizeof digest, "%" PRIx64, spread->digest);
    cJSON_AddStringToObject(summary, "digest", digest);
    char *text = cJSON_PrintUnformatted(summary);
    puts(text);
    free(text);
    cJSON_Delete(summary);
}

int main(int argc, char **argv)
{
    static struct spread spread;
    static struct journey_lines lines;
    struct error err = {"usage: spread CONFIG CAPTURE AGENTS SHARDS stepped|threads [JOURNEYS]"};
    const struct config *config = argc == 6 || argc == 7 ? config_load(argv[1], &err) : NULL;
    struct source *file = config ? files_open((const char *[]){argv[2]}, 1, NULL, &err) : NULL;
    if (file && (argc == 6 || journey_lines_open(&lines, argv[6], &err) == 0)) {
        struct engine_options options = config_engine_options(config);
        const struct results_sink sinks[] = {{&spread, NULL, digest_interval, digest_incident, keep_totals},
                                             journey_lines_sink(&lines)};
        options.sinks = sinks;
        options.sink_count = argc - 5;
        options.agents_are_apart = true;
        options.agent_count = spread.agent_count = strtoul(argv[3], NULL, 10);
        options.shard_count = spread.shard_count = strtoul(argv[4], NULL, 10);
        spread.is_stepped = strcmp(argv[5], "stepped") == 0;
        spread.engine = engine_create(&options, &err);
    }
    if (!file || !spread.engine || run(&spread, file, &err) || journey_lines_close(&lines, &err)) {
        log_note("%s", err.text);
        return 2;
    }
    print_summary(&spread);
    return 0;
}
