#include "app/runtime/live_capture.h"

#include <stdatomic.h>

#include "app/commands/command.h"
#include "app/runtime/cores.h"
#include "app/runtime/idle.h"
#include "app/runtime/live_agent.h"
#include "base/log.h"

/* libpcap hands packets over in timed blocks, so a source is empty only after it has been quiet for a while. */
#define QUIET_NS (2 * LONGEST_HANDOVER_MS * NS_PER_MS)
#define LONGEST_DRAIN_NS NS_PER_S

struct worker {
    struct live_capture *capture;
    size_t index;
    int core;
    pthread_t thread;
    struct live_agent agent;
    atomic_bool has_turned;
    atomic_bool is_quiet;  /* an agent that is stopping, and has had no packet lately */
    atomic_bool is_paused; /* an agent that uses no engine */
};

struct live_capture {
    struct live_sources sources;
    struct engine *engine;
    struct agent_positions positions;
    atomic_bool stopping, pausing;
    _Atomic int64_t ends_ns; /* while it is stopping: when the input ends, on the steady clock */
    size_t agent_count, correlator_count;
    const int *correlator_cores;
    size_t worker_count;
    struct worker workers[MAX_AGENTS + MAX_SHARDS + 1]; /* the agents first */
};

struct agent_cores {
    size_t count;
    int cores[MAX_AGENTS];
    bool overflowed;
};

static size_t agent_for_core(struct agent_cores *agents, int core)
{
    size_t index = 0;
    while (index < agents->count && agents->cores[index] != core)
        index++;
    if (index == agents->count && index < MAX_AGENTS)
        agents->cores[agents->count++] = core;
    agents->overflowed |= index == MAX_AGENTS;
    return index < MAX_AGENTS ? index : MAX_AGENTS - 1;
}

static struct agent_cores list_agents(const struct config *config)
{
    struct agent_cores agents = {0};
    for (size_t i = 0; i < config->sources.count; i++)
        for (int64_t queue = 0; queue < config->sources.items[i].queues; queue++)
            agent_for_core(&agents, (int)config->sources.items[i].cores[queue]);
    return agents;
}

size_t live_capture_agent_count(const struct config *config)
{
    return list_agents(config).count;
}

void live_capture_warn_of_unused_cores(const struct config *config)
{
    if (list_agents(config).overflowed)
        log_warning("at most %d cores decode, so the queues on further ones share the last of those", MAX_AGENTS);
}

static void end_turn(struct worker *worker, struct idler *idler, size_t work)
{
    if (!atomic_load_explicit(&worker->has_turned, memory_order_relaxed))
        atomic_store_explicit(&worker->has_turned, true, memory_order_relaxed);
    idler_poll_done(idler, work);
}

static void sit_out_reload(struct worker *worker, struct idler *idler)
{
    struct live_capture *capture = worker->capture;
    struct live_agent *agent = &worker->agent;
    live_agent_pause(agent);
    while (!engine_has_ended(agent->engine))
        end_turn(worker, idler, live_agent_hold(agent) + engine_poll_agent(agent->engine, worker->index));
    worker->is_paused = true;
    while (worker->is_paused)
        end_turn(worker, idler, live_agent_hold(agent));
    live_agent_resume(agent, capture->engine);
}

static bool all_are_quiet(const struct live_capture *capture)
{
    for (size_t i = 0; i < capture->agent_count; i++)
        if (!capture->workers[i].is_quiet)
            return false;
    return true;
}

/* All sources end at one time. If one went on after another, it would show orders whose answers go unseen. */
static void drain(struct worker *worker, struct idler *idler)
{
    struct live_capture *capture = worker->capture;
    struct live_agent *agent = &worker->agent;
    for (int64_t busy_ns = clock_steady_ns();;) {
        const int64_t now_ns = clock_steady_ns();
        int64_t ends_ns = agent->merge.ends_ns = capture->ends_ns;
        const size_t count = live_agent_poll(agent);
        if (merge_position_ns(&agent->merge) >= ends_ns + QUIET_NS && !live_agent_is_behind(agent))
            return;
        busy_ns = count || live_agent_is_behind(agent) ? clock_steady_ns() : busy_ns;
        worker->is_quiet = now_ns - busy_ns >= QUIET_NS;
        if (now_ns < ends_ns && all_are_quiet(capture))
            atomic_compare_exchange_strong(&capture->ends_ns, &ends_ns, now_ns);
        idler_poll_done(idler, count);
    }
}

static void *run_agent(void *context)
{
    struct worker *worker = context;
    struct idler idler = {worker->core < 0 ? 50 * NS_PER_US : 0};
    while (!atomic_load_explicit(&worker->capture->stopping, memory_order_relaxed)) {
        if (UNLIKELY(atomic_load_explicit(&worker->capture->pausing, memory_order_acquire)))
            sit_out_reload(worker, &idler);
        end_turn(worker, &idler, live_agent_poll(&worker->agent));
    }
    drain(worker, &idler);
    live_agent_finish(&worker->agent);
    idler = (struct idler){50 * NS_PER_US};
    while (!engine_has_ended(worker->capture->engine))
        idler_poll_done(&idler, engine_poll_agent(worker->capture->engine, worker->index));
    return NULL;
}

/* It never needs to spin: a receiver's rounds outlast a sleep many times over. */
static void *run_shard(void *context)
{
    struct worker *worker = context;
    struct idler idler = {worker->core < 0 ? NS_PER_MS : 100 * NS_PER_US};
    while (!engine_has_ended(worker->capture->engine))
        end_turn(worker, &idler, engine_poll_shard(worker->capture->engine, worker->index));
    return NULL;
}

static void *run_results(void *context)
{
    struct worker *worker = context;
    struct idler idler = {NS_PER_MS};
    while (!engine_has_ended(worker->capture->engine))
        end_turn(worker, &idler, engine_poll_results(worker->capture->engine));
    return NULL;
}

/* Like memory, threads are few and fixed: a machine that cannot give them ends the process. */
static void start_worker(struct live_capture *capture, const char *name, size_t index, int core, void *(*run)(void *))
{
    struct worker *worker = &capture->workers[capture->worker_count++];
    *worker = (struct worker){capture, index, core, .agent = worker->agent};
    struct error err;
    if (thread_start(&worker->thread, name, core, run, worker, &err))
        exit(command_failed(&err));
}

/* They end with their engine. */
static void start_later_stages(struct live_capture *capture)
{
    capture->worker_count = capture->agent_count;
    for (size_t i = 0; i == 0 || i < capture->correlator_count; i++)
        start_worker(capture, "correlate", i, capture->correlator_count ? capture->correlator_cores[i] : -1, run_shard);
    start_worker(capture, "results", 0, -1, run_results);
}

struct engine *live_capture_create_engine(const struct live_capture *capture, const struct config *config,
                                          const struct results_sink *sinks, size_t sink_count, struct error *err)
{
    struct engine_options options = config_engine_options(config);
    options.sinks = sinks;
    options.sink_count = sink_count;
    options.receiver_count = options.agent_count = capture->agent_count;
    options.shard_count = capture->correlator_count;
    options.live = true;
    config_add_forwarding(config, &options);
    return engine_create(&options, err);
}

struct live_capture *live_capture_start(const struct config *config, const struct results_sink *sinks,
                                        size_t sink_count, struct evidence *evidence, struct live_state *state,
                                        struct snapshot *snapshot, struct error *err)
{
    struct live_capture *capture = must_calloc(1, sizeof *capture);
    struct agent_cores agents = list_agents(config);
    capture->agent_count = agents.count;
    capture->correlator_count = config->correlator_count;
    capture->correlator_cores = config->correlator_cores;
    capture->engine = live_capture_create_engine(capture, config, sinks, sink_count, err);
    if (capture->engine && engine_restore(capture->engine, snapshot, err)) {
        engine_free(capture->engine);
        capture->engine = live_capture_create_engine(capture, config, sinks, sink_count, err);
    }
    if (!capture->engine || live_sources_open(&config->sources, &capture->sources, err)) {
        live_capture_free(capture);
        return NULL;
    }
    capture->positions.count = agents.count;
    for (size_t i = 0; i < agents.count; i++)
        capture->workers[i].agent =
            (struct live_agent){capture->engine, i, evidence ? evidence_recorder(evidence, i) : NULL,
                                live_state_intake(state, i), &capture->positions};
    for (const struct live_queue *queue = capture->sources.queues;
         queue < capture->sources.queues + capture->sources.count; queue++)
        live_agent_add_queue(&capture->workers[agent_for_core(&agents, queue->core)].agent, queue);
    for (size_t i = 0; i < agents.count; i++)
        start_worker(capture, "capture", i, agents.cores[i], run_agent);
    start_later_stages(capture);
    return capture;
}

struct engine *live_capture_engine(const struct live_capture *capture)
{
    return capture->engine;
}

struct engine *live_capture_pause(struct live_capture *capture, struct engine *next, const struct path_list *next_paths)
{
    struct engine *old = capture->engine;
    engine_plan_pause(old, RESUME_RELOAD, next_paths);
    capture->pausing = true;
    for (size_t i = capture->agent_count; i < capture->worker_count; i++)
        pthread_join(capture->workers[i].thread, NULL);
    for (size_t i = 0; i < capture->agent_count; i++)
        while (!capture->workers[i].is_paused)
            clock_sleep_ns(50 * NS_PER_US);
    capture->pausing = false;
    struct snapshot snapshot = {0};
    struct error err;
    engine_save(old, &snapshot);
    snapshot_rewind(&snapshot, RESUME_RELOAD);
    /* Only a fault of our own can damage what was saved a moment ago. To go on without it would blame others. */
    if (engine_restore(next, &snapshot, &err))
        exit(command_failed(&err));
    snapshot_free(&snapshot);
    capture->engine = next;
    return old;
}

void live_capture_resume(struct live_capture *capture)
{
    start_later_stages(capture);
    for (size_t i = 0; i < capture->agent_count; i++)
        capture->workers[i].is_paused = false;
}

bool live_capture_is_turning(struct live_capture *capture)
{
    for (size_t i = 0; i < capture->worker_count; i++)
        if (!capture->workers[i].has_turned)
            return false;
    for (size_t i = 0; i < capture->worker_count; i++)
        capture->workers[i].has_turned = false;
    return true;
}

void live_capture_stop(struct live_capture *capture)
{
    if (!capture)
        return;
    engine_plan_pause(capture->engine, RESUME_RESTART, NULL);
    capture->ends_ns = clock_steady_ns() + LONGEST_DRAIN_NS;
    atomic_store(&capture->stopping, true);
    for (size_t i = 0; i < capture->worker_count; i++)
        pthread_join(capture->workers[i].thread, NULL);
    live_sources_close(&capture->sources);
}

void live_capture_free(struct live_capture *capture)
{
    if (capture)
        engine_free(capture->engine);
    free(capture);
}
