#include "base/clock.h"
#include "correlate/engine_state.h"

enum {
    BYTES_AS_A_PACKET = 2048,
    EMPTY_ROUND_SIZE = 16, /* the room that it takes all the same, in packets */
    MOST_SPARE_HEALTHS = 2,
};

/* How long an origin keeps its index after the last journey that can have had it. */
#define ORIGIN_MARGIN_NS (10 * NS_PER_S)

static struct round *make_round(const struct engine_options *options, size_t receiver)
{
    struct round *round = must_calloc(1, sizeof *round);
    round->receiver = receiver;
    round->arrivals = must_calloc(options->agent_count, sizeof *round->arrivals);
    round->outputs = must_calloc(options->agent_count, sizeof *round->outputs);
    for (size_t i = 0; i < options->agent_count; i++)
        agent_output_init(&round->outputs[i], options->shard_count);
    return round;
}

/* NULL if all are in use. */
struct round *engine_take_round(struct engine *engine, size_t receiver)
{
    struct pool *pool = &engine->receivers[receiver].rounds;
    const struct round *in_hand = engine->receivers[receiver].round;
    const size_t used = pool_count_used(pool);
    if (used == ENGINE_ROUNDS)
        return NULL;
    struct round *worn = pool_retire(pool, used * ((in_hand ? in_hand->size : 0) + EMPTY_ROUND_SIZE));
    if (UNLIKELY(worn))
        engine_free_round(&engine->options, worn);
    struct round *round = pool->spares.count ? pool->spares.items[--pool->spares.count]
                                             : (*ARRAY_PUSH(pool->made) = make_round(&engine->options, receiver));
    round->pause = NULL;
    round->size = round->sources.count = round->checkpoints.count = 0;
    for (size_t i = 0; i < engine->options.agent_count; i++) {
        round->arrivals[i].list.count = round->arrivals[i].bytes.length = 0;
        agent_output_clear(&round->outputs[i], engine->options.shard_count);
    }
    return round;
}

struct receiver *engine_receiver(struct engine *engine, size_t receiver)
{
    return engine->receivers[receiver].receiver;
}

size_t engine_feed(struct engine *engine, size_t index, const struct packet *packets, size_t count)
{
    struct receiver_stage *stage = &engine->receivers[index];
    struct round *round = stage->round;
    const bool is_shedding = round->size >= ENGINE_FULL_ROUND_SIZE;
    const size_t taken = receiver_take(stage->receiver, packets, count, round->arrivals, is_shedding);
    uint64_t bytes = 0;
    for (size_t i = 0; i < taken; i++)
        bytes += packets[i].length;
    round->size += taken + bytes / BYTES_AS_A_PACKET;
    if (stage->own_agent) {
        struct arrivals *own = &round->arrivals[index];
        agent_take(stage->own_agent, own->list.items, own->list.count, &round->outputs[index]);
        own->list.count = 0;
    }
    struct minor_checkpoint checkpoint;
    if (receiver_pass_minor(stage->receiver, &checkpoint)) {
        *ARRAY_PUSH(round->checkpoints) = checkpoint;
        if (stage->own_agent)
            agent_advance(stage->own_agent, checkpoint.progress_ns, &round->outputs[index]);
    }
    return taken;
}

void engine_report_source(struct engine *engine, size_t receiver, size_t source, const struct source_status *status)
{
    struct round *round = engine->receivers[receiver].round;
    size_t index = 0;
    while (index < round->sources.count && round->sources.items[index].source != source)
        index++;
    *(index < round->sources.count ? &round->sources.items[index] : ARRAY_PUSH(round->sources)) =
        (struct source_report){source, *status};
}

size_t engine_round_size(const struct engine *engine, size_t receiver)
{
    return engine->receivers[receiver].round->size;
}

bool engine_round_is_due(const struct engine *engine, size_t receiver)
{
    const struct receiver_stage *stage = &engine->receivers[receiver];
    return stage->round->size >= ENGINE_ROUND_SIZE || receiver_is_at_checkpoint(stage->receiver);
}

size_t engine_rounds_away(struct engine *engine, size_t receiver)
{
    struct receiver_stage *stage = &engine->receivers[receiver];
    return pool_count_used(&stage->rounds) - (stage->round != NULL);
}

/* Under the lock. NULL unless one is due. */
static struct health_draft *begin_health(struct engine *engine, const struct round *round)
{
    const struct engine_options *options = &engine->options;
    const int64_t time_ns = round->progress_ns == TIME_NONE && options->live ? clock_utc_ns() : round->progress_ns;
    if (!round->ends_input && (options->final_health_only || time_ns == TIME_NONE || round->ends_clock ||
                               time_ns / NS_PER_S == engine->health_second))
        return NULL;
    engine->health_second = time_ns / NS_PER_S;
    struct health_draft *draft =
        engine->spare_healths.count
            ? engine->spare_healths.items[--engine->spare_healths.count]
            : (*ARRAY_PUSH(engine->healths) = health_draft_create(options->streams, options->paths, engine->origins));
    draft->health.time_ns = time_ns;
    merger_read(&engine->merger, &draft->health);
    return draft;
}

static void send_round(struct engine *engine, size_t index, struct round *next)
{
    struct receiver_stage *stage = &engine->receivers[index];
    struct round *round = stage->round;
    receiver_read(stage->receiver, &round->reception);
    round->is_receivers_last = !next;
    /* What would have filled the latest holes and gaps may come just after we have stopped. */
    if (round->pause && !round_hands_on(round))
        round->reception.growing_drop = (struct incident){
            INCIDENT_OWN_DROP, .begin_ns = max_ns(round->reception.progress_ns, 0) - engine->options.lateness_ns,
            .count = 1};
    stage->round = next;

    pthread_mutex_lock(&engine->lock);
    merger_take(&engine->merger, round);
    round->health = begin_health(engine, round);
    if (round->ends_clock) {
        engine->clocks_ending++;
        origin_table_release(engine->origins, TIME_NONE);
    }
    atomic_store_explicit(&engine->progress_ns, engine->merger.progress_ns, memory_order_relaxed);
    const size_t count = atomic_load_explicit(&engine->sent_count, memory_order_relaxed);
    engine->sent[count % engine->sent_room] = round;
    atomic_store_explicit(&engine->sent_count, count + 1, memory_order_release);
    pthread_mutex_unlock(&engine->lock);

    /* Its agent has to pass the checkpoint before it takes any later packet. */
    while (stage->own_agent && atomic_load_explicit(&engine->agents[index].rounds_done, memory_order_relaxed) <= count)
        engine_poll_agent(engine, index);
}

bool engine_hand_over(struct engine *engine, size_t receiver)
{
    struct round *next = engine_take_round(engine, receiver);
    if (next)
        send_round(engine, receiver, next);
    return next;
}

void engine_end_input(struct engine *engine, size_t receiver)
{
    struct receiver_stage *stage = &engine->receivers[receiver];
    stage->round->pause = engine->will_pause ? &engine->pause : NULL;
    if (!round_hands_on(stage->round))
        receiver_finish(stage->receiver);
    send_round(engine, receiver, NULL);
}

static void take_arrivals(struct agent *agent, struct arrivals *arrivals, const struct round *round,
                          struct agent_output *output)
{
    arrivals_find_bytes(arrivals);
    size_t first = 0;
    for (size_t i = 0, end = 0; i < round->checkpoints.count; i++, first = end) {
        while (end < arrivals->list.count && arrivals->list.items[end].packet < round->checkpoints.items[i].packets)
            end++;
        if (end > first)
            agent_take(agent, arrivals->list.items + first, end - first, output);
        agent_advance(agent, round->checkpoints.items[i].progress_ns, output);
    }
    if (first < arrivals->list.count)
        agent_take(agent, arrivals->list.items + first, arrivals->list.count - first, output);
}

bool engine_poll_agent(struct engine *engine, size_t index)
{
    struct agent_stage *stage = &engine->agents[index];
    const size_t done = atomic_load_explicit(&stage->rounds_done, memory_order_relaxed);
    if (done == atomic_load_explicit(&engine->sent_count, memory_order_acquire))
        return false;
    struct round *round = engine->sent[done % engine->sent_room];
    struct agent_output *output = &round->outputs[index];
    if (stage->agent != engine->receivers[round->receiver].own_agent)
        take_arrivals(stage->agent, &round->arrivals[index], round, output);
    agent_see_drops(stage->agent, round->receiver, &round->reception);
    if (round->advances)
        agent_advance(stage->agent, round->progress_ns, output);
    if (round_is_final(round))
        agent_end_clock(stage->agent, round->progress_ns, round->ends_input, output);
    if (round->health) {
        pthread_mutex_lock(&round->health->lock);
        agent_read(stage->agent, round->health);
        pthread_mutex_unlock(&round->health->lock);
    }
    atomic_store_explicit(&stage->rounds_done, done + 1, memory_order_release);
    return true;
}

/* False if the pass cannot start yet. Every shard comes to the same kind for it. */
static bool choose_pass(struct engine *engine, const struct shard_stage *stage, size_t pass, enum pass_kind *kind)
{
    bool needs_more = false;
    for (size_t i = 0; i < engine->options.shard_count; i++) {
        if (atomic_load_explicit(&engine->shard_stages[i].passes_done, memory_order_acquire) < pass)
            return false;
        needs_more |= engine->shard_stages[i].needs_more[(pass + 1) % 2];
    }
    *kind = needs_more ? PASS_FURTHER : stage->epilogue_is_due ? PASS_EPILOGUE : PASS_FIRST;
    for (size_t i = 0; *kind == PASS_FIRST && i < engine->options.agent_count; i++)
        if (atomic_load_explicit(&engine->agents[i].rounds_done, memory_order_acquire) <= stage->rounds_begun)
            return false;
    return true;
}

bool engine_poll_shard(struct engine *engine, size_t index)
{
    struct shard_stage *stage = &engine->shard_stages[index];
    const size_t pass = atomic_load_explicit(&stage->passes_done, memory_order_relaxed);
    enum pass_kind kind;
    struct pool *pool = &stage->outputs;
    if (!choose_pass(engine, stage, pass, &kind) || pool_count_used(pool) == SHARD_OUTPUTS)
        return false;
    if (kind == PASS_FIRST)
        stage->round = engine->sent[stage->rounds_begun++ % engine->sent_room];
    stage->epilogue_is_due = kind != PASS_EPILOGUE && round_has_epilogue(stage->round);
    struct shard_output *worn = pool_retire(pool, shard_load(engine->shards[index]));
    if (UNLIKELY(worn))
        shard_output_free(worn, engine->options.paths->count);
    struct shard_output *output = pool->spares.count
                                      ? pool->spares.items[--pool->spares.count]
                                      : (*ARRAY_PUSH(pool->made) = shard_output_create(engine->options.paths->count));
    output->round = stage->round;
    output->kind = kind;
    shard_run_pass(engine->shards[index], engine->shards, output);
    stage->needs_more[pass % 2] = output->needs_more;
    queue_push(&stage->sent, output);
    atomic_store_explicit(&stage->passes_done, pass + 1, memory_order_release);
    return true;
}

/* Under the lock. A backlog has one on its way for each of its seconds. Returns it if it is not kept. */
static struct health_draft *recycle_health(struct engine *engine, struct health_draft *draft)
{
    if (engine->spare_healths.count < MOST_SPARE_HEALTHS || !engine->options.live) {
        *ARRAY_PUSH(engine->spare_healths) = draft;
        return NULL;
    }
    size_t index = 0;
    while (engine->healths.items[index] != draft)
        index++;
    ARRAY_REMOVE(engine->healths, index, 1);
    return draft;
}

static void end_round(struct engine *engine, struct round *round)
{
    if (round->health)
        finisher_give_health(engine->finisher, round->health);
    if (round->ends_input) {
        atomic_store(&engine->ended, true);
        return;
    }
    if (round->health)
        health_draft_clear(round->health);
    struct health_draft *surplus = NULL;
    if (round_has_epilogue(round)) {
        pthread_mutex_lock(&engine->lock);
        if (round->health)
            surplus = recycle_health(engine, round->health);
        engine->clocks_ending -= round->ends_clock;
        pthread_mutex_unlock(&engine->lock);
    }
    if (surplus)
        health_draft_free(surplus);
    queue_push(&engine->receivers[round->receiver].rounds.returned, round);
}

/* An event is within a timeout of its journey's start, or else waits for up to three to become an orphan. */
static void release_origins(struct engine *engine, const struct round *round)
{
    const int64_t settled_ns = min_ns(finisher_settled_ns(engine->finisher), round->progress_ns);
    if (settled_ns / NS_PER_S == engine->released_second)
        return;
    engine->released_second = settled_ns / NS_PER_S;
    pthread_mutex_lock(&engine->lock);
    if (!engine->clocks_ending)
        origin_table_release(engine->origins, settled_ns - 3 * engine->longest_timeout_ns -
                                                  engine->options.lateness_ns - ORIGIN_MARGIN_NS);
    pthread_mutex_unlock(&engine->lock);
}

bool engine_poll_results(struct engine *engine)
{
    const size_t shard_count = engine->options.shard_count;
    for (; engine->pass_count < shard_count; engine->pass_count++)
        if (!(engine->pass[engine->pass_count] = queue_pop(&engine->shard_stages[engine->pass_count].sent)))
            return false;
    struct round *round = engine->pass[0]->round;
    const enum pass_kind kind = engine->pass[0]->kind;
    if (kind == PASS_FIRST)
        finisher_take_round(engine->finisher, round);
    bool needs_more = false;
    for (size_t i = 0; i < shard_count; i++)
        needs_more |= engine->pass[i]->needs_more;
    if (kind != PASS_EPILOGUE && round_stitches(round))
        finisher_take_pass(engine->finisher, engine->pass, !needs_more);
    if (!needs_more && round->advances)
        release_origins(engine, round);
    for (size_t i = 0; i < shard_count; i++)
        queue_push(&engine->shard_stages[i].outputs.returned, engine->pass[i]);
    engine->pass_count = 0;
    if (kind == PASS_EPILOGUE || (!needs_more && !round_has_epilogue(round)))
        end_round(engine, round);
    return true;
}

void engine_drain(struct engine *engine)
{
    for (bool busy = true; busy;) {
        busy = false;
        for (size_t i = 0; i < engine->options.agent_count; i++)
            busy |= engine_poll_agent(engine, i);
        for (size_t i = 0; i < engine->options.shard_count; i++)
            busy |= engine_poll_shard(engine, i);
        busy |= engine_poll_results(engine);
    }
}

void engine_feed_and_drain(struct engine *engine, const struct packet *packets, size_t count)
{
    for (size_t taken = 0; taken < count;) {
        taken += engine_feed(engine, 0, packets + taken, count - taken);
        if (engine_round_is_due(engine, 0) && engine_hand_over(engine, 0))
            engine_drain(engine);
    }
}

int64_t engine_progress_ns(const struct engine *engine)
{
    return atomic_load_explicit(&engine->progress_ns, memory_order_relaxed);
}

bool engine_has_ended(const struct engine *engine)
{
    return atomic_load(&engine->ended);
}
