#include "correlate/engine.h"

#include "base/queue.h"
#include "correlate/feeds/arbiter.h"
#include "correlate/merger.h"
#include "correlate/results/finisher.h"
#include "correlate/stitch/stitcher.h"

/* Besides two for each of its events. A jump in time then closes its journeys over many rounds, in little memory. */
enum { CLOSED_A_ROUND = 8192 };

struct agent {
    struct decoder *decoder;
    struct round *round; /* in hand */
    struct queue sent, returned;
    size_t spare_count, made_count;
    struct round *spares[ENGINE_BATCHES]; /* the last is the warmest */
    struct round *made[ENGINE_BATCHES];
};

struct correlator {
    struct queue done;
    struct stitcher *stitchers[SIDE_PATH + 1]; /* NULL for the paths of others */
    struct event_queue *queues[EVENT_ROUTES];
    struct event_queue no_queue; /* takes nothing */
};

struct engine {
    struct engine_options options;
    struct origin_table *origins;
    struct agent *agents;
    struct correlator *correlators;

    /* The first correlator's. */
    struct arbiter *arbiter;
    struct merger merger;
    size_t next_agent;
    int64_t health_second;
    struct round *last_round; /* goes round after the end of input, until every journey is closed */
    struct queue last_round_returned, spare_healths;

    struct finisher *finisher;
    atomic_bool ended;
};

static int add_steps(struct decoder *decoder, const struct path_list *paths, struct error *err)
{
    for (size_t index = 0; index < paths->count; index++) {
        const struct path_settings *path = &paths->items[index];
        int known = 0;
        for (size_t step = 0; step < path->step_count && known >= 0; step++)
            known |= decoder_add_step(decoder, index, step, &path->steps[step].match, err);
        if (known < 0)
            return -1;
        for (size_t i = 0; i < path->dimension_count; i++)
            if (!(known >> i & 1))
                return node_error(node_item(path->steps[0].match.dimensions, i), err,
                                  "no step's protocol has a field '%.80s'; allowed: FIELD or STEP.FIELD",
                                  path->dimensions[i]);
    }
    return 0;
}

static int add_side_steps(struct decoder *decoder, const struct engine_options *options, struct error *err)
{
    for (size_t step = 0; step < options->side_step_count; step++) {
        const struct node *fields = options->side_steps[step]->dimensions;
        int known = decoder_add_step(decoder, SIDE_PATH, step, options->side_steps[step], err);
        if (known < 0)
            return -1;
        for (size_t i = 0; i < node_item_count(fields); i++)
            if (!(known >> i & 1))
                return node_error(node_item(fields, i), err, "the stream's protocol has no field '%.80s'",
                                  node_item(fields, i)->text);
    }
    return 0;
}

/* NULL if all are away. */
static struct round *take_spare(struct engine *engine, size_t index)
{
    struct agent *agent = &engine->agents[index];
    if (engine_batches_away(engine, index) == ENGINE_BATCHES - 1)
        return NULL;
    struct round *round = agent->spare_count ? agent->spares[--agent->spare_count]
                                             : (agent->made[agent->made_count++] = must_calloc(1, sizeof *round));
    round->agent = index;
    round->sources.count = 0;
    return round;
}

static int start_agent(struct engine *engine, size_t index, struct error *err)
{
    struct agent *agent = &engine->agents[index];
    queue_init(&agent->sent, ENGINE_BATCHES);
    queue_init(&agent->returned, ENGINE_BATCHES);
    agent->decoder = decoder_create(engine->options.streams, engine->options.lateness_ns, engine->origins, err);
    if (!agent->decoder || add_steps(agent->decoder, engine->options.paths, err) ||
        add_side_steps(agent->decoder, &engine->options, err))
        return -1;
    agent->round = take_spare(engine, index);
    decoder_switch_batch(agent->decoder, &agent->round->events);
    return 0;
}

static void start_correlators(struct engine *engine)
{
    const struct engine_options *options = &engine->options;
    size_t most_rounds = options->agent_count * ENGINE_BATCHES + 1;
    for (size_t i = 0; i < options->correlator_count; i++) {
        queue_init(&engine->correlators[i].done, most_rounds);
        for (size_t route = 0; route < EVENT_ROUTES; route++)
            engine->correlators[i].queues[route] = &engine->correlators[i].no_queue;
    }
    queue_init(&engine->spare_healths, most_rounds);
    queue_init(&engine->last_round_returned, 1);
    const struct journey_batch *likes[MAX_PATHS];
    for (size_t i = 0, turn = 0; i < options->paths->count; i++) {
        struct stitcher *stitcher = stitcher_create(i, &options->paths->items[i], options->streams, engine->origins);
        for (size_t step = 0; step < stitcher->path->step_count; step++)
            engine->correlators[turn].queues[event_route(i, step)] = &stitcher->steps[step].queue;
        engine->correlators[turn++].stitchers[i] = stitcher;
        turn = turn == options->correlator_count ? 0 : turn;
        likes[i] = &stitcher->open.like;
    }
    engine->arbiter = arbiter_create(options->streams, options->lateness_ns);
    merger_init(&engine->merger, options->agent_count, options->streams->count);
    engine->health_second = INT64_MIN;
    engine->finisher = finisher_create(likes, options->paths->count, options->streams, engine->origins, options->sinks,
                                       options->sink_count);
}

struct engine *engine_create(const struct engine_options *options, struct error *err)
{
    struct engine *engine = must_calloc(1, sizeof *engine);
    engine->options = *options;
    engine->options.agent_count = options->agent_count ? options->agent_count : 1;
    engine->options.correlator_count = options->correlator_count ? options->correlator_count : 1;
    engine->origins = origin_table_create();
    engine->agents = must_calloc(engine->options.agent_count, sizeof *engine->agents);
    engine->correlators = must_calloc(engine->options.correlator_count, sizeof *engine->correlators);
    start_correlators(engine);
    for (size_t i = 0; i < engine->options.agent_count; i++) {
        if (start_agent(engine, i, err)) {
            engine_free(engine);
            return NULL;
        }
    }
    return engine;
}

void engine_free(struct engine *engine)
{
    if (!engine)
        return;
    for (struct agent *agent = engine->agents; agent < engine->agents + engine->options.agent_count; agent++) {
        decoder_free(agent->decoder);
        for (size_t i = 0; i < agent->made_count; i++)
            round_free(agent->made[i]);
        queue_free(&agent->sent);
        queue_free(&agent->returned);
    }
    for (size_t i = 0; i < engine->options.correlator_count; i++) {
        for (size_t path = 0; path < MAX_PATHS; path++)
            stitcher_free(engine->correlators[i].stitchers[path]);
        queue_free(&engine->correlators[i].done);
    }
    if (engine->last_round)
        round_free(engine->last_round);
    for (struct health *health; (health = queue_pop(&engine->spare_healths)); free(health))
        health_free(health);
    queue_free(&engine->spare_healths);
    queue_free(&engine->last_round_returned);
    finisher_free(engine->finisher);
    arbiter_free(engine->arbiter);
    origin_table_free(engine->origins);
    free(engine->merger.agents);
    free(engine->correlators);
    free(engine->agents);
    free(engine);
}

struct decoder *engine_decoder(struct engine *engine, size_t agent)
{
    return engine->agents[agent].decoder;
}

void engine_report_source(struct engine *engine, size_t agent, size_t source, const struct source_status *status)
{
    struct round *round = engine->agents[agent].round;
    size_t index = 0;
    while (index < round->sources.count && round->sources.items[index].source != source)
        index++;
    *(index < round->sources.count ? &round->sources.items[index] : ARRAY_PUSH(round->sources)) =
        (struct source_report){source, *status};
}

size_t engine_batch_size(const struct engine *engine, size_t agent)
{
    const struct event_batch *batch = &engine->agents[agent].round->events;
    return batch->arrivals.count + batch->slots.count + batch->incidents.count;
}

size_t engine_batches_away(struct engine *engine, size_t index)
{
    struct agent *agent = &engine->agents[index];
    for (struct round *round; (round = queue_pop(&agent->returned));)
        agent->spares[agent->spare_count++] = round;
    return agent->made_count - agent->spare_count - (agent->round != NULL);
}

bool engine_hand_over(struct engine *engine, size_t index)
{
    struct agent *agent = &engine->agents[index];
    struct round *next = take_spare(engine, index);
    if (!next)
        return false;
    decoder_switch_batch(agent->decoder, &next->events);
    queue_push(&agent->sent, agent->round);
    agent->round = next;
    return true;
}

void engine_end_input(struct engine *engine, size_t index)
{
    struct agent *agent = &engine->agents[index];
    decoder_finish(agent->decoder);
    decoder_switch_batch(agent->decoder, NULL);
    agent->round->is_agents_last = true;
    queue_push(&agent->sent, agent->round);
    agent->round = NULL;
}

static void begin_health(struct engine *engine, struct round *round, int64_t time_ns)
{
    struct health *health = queue_pop(&engine->spare_healths);
    if (!health)
        health_init(health = must_calloc(1, sizeof *health), engine->options.streams, engine->options.paths);
    round->health = health;
    health->time_ns = time_ns;
    health->stream_settings = engine->options.streams;
    health->path_settings = engine->options.paths;
    health->origins = engine->origins;
    arbiter_read(engine->arbiter, health);
    merger_read(&engine->merger, health);
}

static void arbitrate(struct engine *engine, struct round *round)
{
    round->findings.incidents.count = round->findings.losses.count = round->findings.retimings.count = 0;
    merger_take(&engine->merger, round);
    round->progress_ns = engine->merger.progress_ns;
    arbiter_take(engine->arbiter, &round->events, round->progress_ns, &round->findings);
    int64_t time_ns = round->progress_ns == TIME_NONE && engine->options.live ? clock_utc_ns() : round->progress_ns;
    if (engine->options.final_health_only || time_ns == TIME_NONE || time_ns / NS_PER_S == engine->health_second)
        return;
    engine->health_second = time_ns / NS_PER_S;
    begin_health(engine, round, time_ns);
}

static struct round *take_last_round(struct engine *engine)
{
    if (engine->last_round)
        return queue_pop(&engine->last_round_returned);
    struct round *round = engine->last_round = must_calloc(1, sizeof *round);
    round->progress_ns = INT64_MAX;
    arbiter_finish(engine->arbiter, &round->findings);
    int64_t time_ns = engine->merger.progress_ns;
    begin_health(engine, round, time_ns == TIME_NONE && engine->options.live ? clock_utc_ns() : time_ns);
    return round;
}

static struct round *take_from_agents(struct engine *engine)
{
    size_t count = engine->options.agent_count;
    if (engine->merger.ended_count == count)
        return take_last_round(engine);
    for (size_t tried = 0; tried < count; tried++) {
        struct round *round = queue_pop(&engine->agents[engine->next_agent++ % count].sent);
        if (round) {
            arbitrate(engine, round);
            return round;
        }
    }
    return NULL;
}

/* Takes the slots from `first` up to a clock step or the end, and returns where it stopped. */
static __attribute__((noinline)) size_t add_events(const struct correlator *correlator, const struct round *round,
                                                   size_t first)
{
    const union event_slot *slots = round->events.slots.items;
    const uint8_t *text = round->events.text.data;
    const union event_slot *next = slots + first;
    for (const union event_slot *end = slots + round->events.slots.count; next < end; next++) {
        const struct event *event = &next->event;
        if (LIKELY(!event->flags && event_queue_append(correlator->queues[event->route], event)))
            continue;
        struct stitcher *stitcher = correlator->stitchers[event_path(event)];
        if (event->flags & EVENT_CLOCK_STEP)
            break;
        if (stitcher && !(event->flags & EVENT_COPY))
            stitcher_add(stitcher, next, text);
        next += event_slots(event) - 1;
    }
    size_t slot = next - slots;
    for (size_t i = 0; i < round->findings.retimings.count; i++) {
        const struct retiming *retiming = &round->findings.retimings.items[i];
        const struct event *copy = &slots[retiming->slot].event;
        if (retiming->slot >= first && retiming->slot < slot && correlator->stitchers[event_path(copy)])
            stitcher_retime(correlator->stitchers[event_path(copy)], copy, text, retiming->from_ns);
    }
    return slot;
}

static void stitch(const struct engine *engine, const struct correlator *correlator, struct round *round)
{
    const size_t path_count = engine->options.paths->count, slot_count = round->events.slots.count;
    for (size_t slot = 0; (slot = add_events(correlator, round, slot)) < slot_count; slot++)
        for (size_t i = 0; i < path_count; i++)
            if (correlator->stitchers[i])
                stitcher_start_afresh(correlator->stitchers[i], &round->finished[i], &round->findings);
    bool is_open_ended = round->progress_ns == TIME_NONE || round->progress_ns == INT64_MAX;
    int64_t watermark_ns = round->progress_ns - (is_open_ended ? 0 : engine->options.lateness_ns);
    for (size_t i = 0; i < path_count; i++) {
        struct stitcher *stitcher = correlator->stitchers[i];
        if (!stitcher)
            continue;
        stitcher_advance(stitcher, watermark_ns, CLOSED_A_ROUND + 2 * slot_count, &round->finished[i],
                         &round->findings);
        round->settled_ns[i] = stitcher_settled_ns(stitcher);
        if (round->health)
            stitcher_read(stitcher, &round->health->paths[i]);
    }
}

bool engine_poll_correlator(struct engine *engine, size_t index)
{
    struct round *round = index ? queue_pop(&engine->correlators[index - 1].done) : take_from_agents(engine);
    if (!round)
        return false;
    stitch(engine, &engine->correlators[index], round);
    queue_push(&engine->correlators[index].done, round);
    return true;
}

bool engine_poll_results(struct engine *engine)
{
    struct round *round = queue_pop(&engine->correlators[engine->options.correlator_count - 1].done);
    if (!round)
        return false;
    if (engine->options.side_step_count)
        finisher_give_side_events(engine->finisher, &round->events, &round->findings);
    finisher_take_findings(engine->finisher, &round->findings);
    bool is_last = round->progress_ns == INT64_MAX, all_closed = true;
    for (size_t i = 0; i < engine->options.paths->count; i++) {
        finisher_take(engine->finisher, i, &round->finished[i], round->settled_ns[i], round->progress_ns);
        all_closed &= round->settled_ns[i] == INT64_MAX;
    }
    if (is_last && !all_closed) {
        round->findings.incidents.count = round->findings.losses.count = 0;
        return queue_push(&engine->last_round_returned, round);
    }
    if (round->health) {
        finisher_give_health(engine->finisher, round->health);
        queue_push(&engine->spare_healths, round->health);
        round->health = NULL;
    }
    if (is_last)
        atomic_store(&engine->ended, true);
    else
        queue_push(&engine->agents[round->agent].returned, round);
    return true;
}

void engine_drain(struct engine *engine)
{
    for (bool busy = true; busy;) {
        busy = false;
        for (size_t i = 0; i < engine->options.correlator_count; i++)
            busy |= engine_poll_correlator(engine, i);
        busy |= engine_poll_results(engine);
    }
}

bool engine_has_ended(const struct engine *engine)
{
    return atomic_load(&engine->ended);
}
