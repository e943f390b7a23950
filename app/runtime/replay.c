#include "app/runtime/replay.h"

#include <pthread.h>

#include "app/runtime/cores.h"
#include "app/runtime/idle.h"
#include "app/runtime/inputs.h"
#include "correlate/results/warnings.h"

struct replay {
    struct replay_options options;
    struct source *source;
    struct results_sink *sinks;
    struct engine_options engine_options;
    struct engine *engine, *paused_engine;
    const struct health *totals; /* the last, which nothing reuses */
    bool threaded;
    bool continues; /* another capture, so what it lacks is not worth a warning */
    _Atomic bool has_read_all;
    struct idler idler;
    int status;
    struct error failure;
};

static void keep_totals(void *context, const struct health *health, int64_t settled_ns __attribute__((unused)))
{
    struct replay *replay = context;
    replay->totals = health;
}

static bool has_two_cores(void)
{
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 && CPU_COUNT(&allowed) > 1;
}

struct replay *replay_open(const struct config *config, const struct replay_options *options, struct error *err)
{
    struct replay *replay = must_calloc(1, sizeof *replay);
    *replay = (struct replay){*options, .threaded = options->cores ? options->cores > 1 : has_two_cores()};
    struct results_sink *sinks = replay->sinks = must_calloc(options->sink_count + 1, sizeof *sinks);
    for (size_t i = 0; i < options->sink_count; i++)
        sinks[i] = options->sinks[i];
    sinks[options->sink_count] = (struct results_sink){.context = replay, .health = keep_totals};
    struct engine_options engine = config_engine_options(config);
    engine.sinks = sinks;
    engine.sink_count = options->sink_count + 1;
    engine.final_health_only = options->final_health_only;
    engine.agent_count = replay->threaded ? 2 : 1;
    engine.second_agent_has_tcp = replay->threaded;
    replay->engine_options = engine;
    replay->engine = engine_create(&engine, err);
    if (replay->engine)
        replay->source = inputs_open(config, options->paths, options->path_count, options->sieve, err);
    if (replay->source)
        return replay;
    replay_free(replay);
    return NULL;
}

void replay_free(struct replay *replay)
{
    if (!replay)
        return;
    if (replay->source)
        replay->source->close(replay->source);
    engine_free(replay->engine);
    engine_free(replay->paused_engine);
    free(replay->sinks);
    free(replay);
}

static void report_source(struct replay *replay)
{
    struct source_status status;
    replay->source->read_status(replay->source, &status);
    engine_report_source(replay->engine, 0, 0, &status);
}

static void hand_over(struct replay *replay)
{
    /* More would only push each other out of the cache. */
    enum { MOST_AWAY = 16 };
    report_source(replay);
    for (bool has_room = false; !has_room; idler_poll_done(&replay->idler, has_room))
        has_room = engine_rounds_away(replay->engine, 0) < MOST_AWAY;
    engine_hand_over(replay->engine, 0);
    if (!replay->threaded)
        engine_drain(replay->engine);
}

/* A burst of a quiet link may span minutes, so it is shown in the pieces that the engine takes, before their results.
 */
static void decode(struct replay *replay, const struct packet *packets, size_t count)
{
    const struct replay_options *options = &replay->options;
    for (size_t taken; count; packets += taken, count -= taken) {
        /* No checkpoint cuts the first burst until the time is known. */
        const bool is_first =
            options->packets_decoded && receiver_likely_time_ns(engine_receiver(replay->engine, 0)) == TIME_NONE;
        taken = engine_feed(replay->engine, 0, packets, is_first ? 1 : count);
        if (options->packets_decoded && taken)
            options->packets_decoded(options->context, packets, taken,
                                     receiver_likely_time_ns(engine_receiver(replay->engine, 0)));
        if (engine_round_is_due(replay->engine, 0))
            hand_over(replay);
    }
}

static void *read_captures(void *context)
{
    struct replay *replay = context;
    const struct replay_options *options = &replay->options;
    const struct receiver *receiver = engine_receiver(replay->engine, 0);
    memory_prefer_huge_pages();
    struct packet packets[SOURCE_BURST];
    int count = 0;
    while (!(options->stop && *options->stop) &&
           (count = replay->source->receive(replay->source, packets, &replay->failure)) >= 0) {
        decode(replay, packets, count);
        if (options->state)
            state_intake_add(live_state_intake(options->state, 0), packets, count);
    }
    replay->status = count == -1 ? -1 : 0;
    if (options->state) {
        struct source_status source;
        replay->source->read_status(replay->source, &source);
        state_intake_count_lost(live_state_intake(options->state, 0), source.counters.dropped);
        live_state_finish(options->state);
    }
    if (options->packets_decoded)
        options->packets_decoded(options->context, packets, 0, receiver_likely_time_ns(receiver));
    replay->has_read_all = true;
    return NULL;
}

/* With two cores, one reads and decodes datagrams. The other has TCP, which takes most work for each byte, and
 * stitches. */
int replay_read(struct replay *replay, struct error *err)
{
    struct idler idler = replay->idler = (struct idler){50 * NS_PER_US, 2000};
    pthread_t reader;
    if (!replay->threaded) {
        read_captures(replay);
    } else if (thread_start(&reader, "read", -1, read_captures, replay, err) == 0) {
        memory_prefer_huge_pages();
        while (!replay->has_read_all) {
            bool busy = engine_poll_agent(replay->engine, 1);
            busy |= engine_poll_shard(replay->engine, 0);
            idler_poll_done(&idler, engine_poll_results(replay->engine) || busy);
        }
        pthread_join(reader, NULL);
    } else {
        return -1;
    }
    engine_drain(replay->engine);
    *err = replay->failure;
    return replay->status;
}

int replay_restore(struct replay *replay, struct snapshot *snapshot, struct error *err)
{
    replay->continues = true;
    return engine_restore(replay->engine, snapshot, err);
}

void replay_pause(struct replay *replay, struct snapshot *snapshot)
{
    report_source(replay);
    engine_plan_pause(replay->engine, RESUME_NEXT_FILE, NULL);
    engine_end_input(replay->engine, 0);
    engine_drain(replay->engine);
    engine_save(replay->engine, snapshot);
}

int replay_go_on(struct replay *replay, struct snapshot *snapshot, struct error *err)
{
    replay->paused_engine = replay->engine;
    snapshot_rewind(snapshot, RESUME_RELOAD);
    replay->engine = engine_create(&replay->engine_options, err);
    return replay->engine ? engine_restore(replay->engine, snapshot, err) : -1;
}

void replay_end(struct replay *replay)
{
    report_source(replay);
    engine_end_input(replay->engine, 0);
    engine_drain(replay->engine);
    if (!replay->options.is_quiet)
        warnings_print(replay->options.warnings ?: &(struct warnings){0}, replay->totals, !replay->continues);
}

int replay_run(struct replay *replay, struct error *err)
{
    const int status = replay_read(replay, err);
    replay_end(replay);
    return status;
}

const struct health *replay_totals(const struct replay *replay)
{
    return replay->totals;
}
