#include "base/clock.h"
#include "correlate/engine_state.h"

static void number_routes(struct engine *engine)
{
    const struct path_list *paths = engine->options.paths;
    struct routes *routes = &engine->routes;
    routes->first_of_path = must_calloc(paths->count, sizeof *routes->first_of_path);
    for (size_t i = 0; i < paths->count; i++) {
        routes->first_of_path[i] = routes->first_side;
        routes->first_side += paths->items[i].step_count;
        engine->longest_timeout_ns = max_ns(engine->longest_timeout_ns, paths->items[i].timeout_ns);
    }
    routes->first_burst = routes->first_side + engine->options.side_step_count;
    routes->steps = must_calloc(routes->first_side, sizeof *routes->steps);
    routes->layouts = must_calloc(routes->first_burst, sizeof *routes->layouts);
    for (size_t i = 0; i < paths->count; i++)
        for (size_t step = 0; step < paths->items[i].step_count; step++)
            routes->steps[routes->first_of_path[i] + step] = (struct route_step){i, step};
}

/* Returns a bit for each value that any of the step's streams may hold, or -1. */
static int add_step(struct engine *engine, struct agent *agent, uint32_t number, const struct step_match *match,
                    struct error *err)
{
    ARRAY_OF(struct step_matcher *) matchers = {0};
    int known = 0;
    EACH_STREAM(stream, &match->streams) {
        struct step_matcher *matcher = known < 0 ? NULL : agent_add_step(agent, stream, match, err);
        known = matcher ? known | (int)step_matcher_values(*ARRAY_PUSH(matchers) = matcher) : -1;
    }
    const size_t shard_count = engine->options.shard_count;
    const bool is_side = number >= engine->routes.first_side;
    const struct event_route route = {number, is_side ? shard_count : 0, is_side ? 1 : shard_count,
                                      engine->routes.layouts[number] = event_layout_of(match->becomes, known)};
    for (size_t i = 0; i < matchers.count; i++)
        step_matcher_set_route(matchers.items[i], &route);
    free(matchers.items);
    return known;
}

static int add_steps(struct engine *engine, struct agent *agent, struct error *err)
{
    const struct engine_options *options = &engine->options;
    for (size_t index = 0; index < options->paths->count; index++) {
        const struct path_settings *path = &options->paths->items[index];
        int known = 0;
        for (size_t step = 0; step < path->step_count && known >= 0; step++)
            known |= add_step(engine, agent, engine->routes.first_of_path[index] + step, &path->steps[step].match, err);
        if (known < 0)
            return -1;
        for (size_t i = 0; i < path_value_count(path); i++)
            if (!(known >> i & 1))
                return node_error(step_match_value(&path->steps->match, i), err,
                                  "no step's protocol has a field '%.80s'; allowed: FIELD or STEP.FIELD",
                                  path_value_name(path, i));
    }
    for (size_t step = 0; step < options->side_step_count; step++) {
        const struct node *fields = options->side_steps[step]->dimensions;
        int known = add_step(engine, agent, engine->routes.first_side + step, options->side_steps[step], err);
        if (known < 0)
            return -1;
        for (size_t i = 0; i < node_item_count(fields); i++)
            if (!(known >> i & 1))
                return node_error(node_item(fields, i), err, "the stream's protocol has no field '%.80s'",
                                  node_item(fields, i)->text);
    }
    return agent_read_orders(agent, err);
}

static int start_agents(struct engine *engine, struct error *err)
{
    const struct engine_options *options = &engine->options;
    for (size_t i = 0; i < options->agent_count; i++) {
        const struct agent_options agent = {options->streams,
                                            options->lateness_ns,
                                            engine->origins,
                                            i,
                                            options->agent_count,
                                            options->receiver_count,
                                            options->shard_count,
                                            engine->routes.first_burst,
                                            options->second_agent_has_tcp};
        if (!(engine->agents[i].agent = agent_create(&agent, err)) || add_steps(engine, engine->agents[i].agent, err))
            return -1;
    }
    return 0;
}

static int start_receivers(struct engine *engine, struct error *err)
{
    const struct engine_options *options = &engine->options;
    for (size_t i = 0; i < options->receiver_count; i++) {
        struct receiver_stage *stage = &engine->receivers[i];
        stage->own_agent = i < options->agent_count && !options->agents_are_apart ? engine->agents[i].agent : NULL;
        const struct receiver_options receiver = {options->streams,
                                                  agent_traits(engine->agents->agent),
                                                  options->lateness_ns,
                                                  engine->origins,
                                                  options->agent_count,
                                                  stage->own_agent ? i : options->agent_count,
                                                  options->second_agent_has_tcp,
                                                  options->receiver_count == 1 && !options->live};
        if (!(stage->receiver = receiver_create(&receiver, err)))
            return -1;
        queue_init(&stage->rounds.returned, ENGINE_ROUNDS);
        stage->round = engine_take_round(engine, i);
    }
    return 0;
}

static void start_shards(struct engine *engine)
{
    const struct engine_options *options = &engine->options;
    for (size_t i = 0; i < options->shard_count; i++) {
        engine->shards[i] =
            shard_create(&(struct shard_options){options->streams, options->paths, &engine->routes, engine->origins,
                                                 options->lateness_ns, i, options->shard_count, options->agent_count});
        queue_init(&engine->shard_stages[i].outputs.returned, SHARD_OUTPUTS);
        queue_init(&engine->shard_stages[i].sent, SHARD_OUTPUTS);
    }
    engine->finisher = finisher_create(&(struct finisher_options){
        options->streams, options->paths, &engine->routes, engine->origins, options->lateness_ns, options->agent_count,
        options->shard_count, options->sinks, options->sink_count});
}

struct engine *engine_create(const struct engine_options *given, struct error *err)
{
    struct engine *engine = must_calloc(1, sizeof *engine);
    struct engine_options *options = &engine->options;
    *options = *given;
    options->receiver_count = options->receiver_count ?: 1;
    options->agent_count = options->agent_count ?: 1;
    options->shard_count = options->shard_count ?: 1;
    engine->origins = origin_table_create();
    engine->receivers = must_calloc(options->receiver_count, sizeof *engine->receivers);
    engine->agents = must_calloc(options->agent_count, sizeof *engine->agents);
    engine->shard_stages = must_calloc(options->shard_count, sizeof *engine->shard_stages);
    engine->shards = must_calloc(options->shard_count, sizeof(void *));
    pthread_mutex_init(&engine->lock, NULL);
    merger_init(&engine->merger, options->receiver_count);
    engine->health_second = TIME_NONE;
    atomic_init(&engine->progress_ns, TIME_NONE);
    engine->sent_room = options->receiver_count * ENGINE_ROUNDS;
    engine->sent = must_calloc(engine->sent_room, sizeof(void *));
    number_routes(engine);
    if (start_agents(engine, err) || start_receivers(engine, err)) {
        engine_free(engine);
        return NULL;
    }
    start_shards(engine);
    return engine;
}

void engine_free_round(const struct engine_options *options, struct round *round)
{
    for (size_t i = 0; i < options->agent_count; i++) {
        free(round->arrivals[i].list.items);
        buffer_free(&round->arrivals[i].bytes);
        agent_output_free(&round->outputs[i], options->shard_count);
    }
    reception_free(&round->reception);
    free(round->sources.items);
    free(round->checkpoints.items);
    free(round->arrivals);
    free(round->outputs);
    free(round);
}

void engine_free(struct engine *engine)
{
    if (!engine)
        return;
    const struct engine_options *options = &engine->options;
    for (struct receiver_stage *stage = engine->receivers; stage < engine->receivers + options->receiver_count;
         stage++) {
        receiver_free(stage->receiver);
        for (size_t i = 0; i < stage->rounds.made.count; i++)
            engine_free_round(options, stage->rounds.made.items[i]);
        pool_free(&stage->rounds);
    }
    for (size_t i = 0; i < options->agent_count; i++)
        agent_free(engine->agents[i].agent);
    for (size_t index = 0; index < options->shard_count; index++) {
        struct shard_stage *stage = &engine->shard_stages[index];
        shard_free(engine->shards[index]);
        for (size_t i = 0; i < stage->outputs.made.count; i++)
            shard_output_free(stage->outputs.made.items[i], options->paths->count);
        pool_free(&stage->outputs);
        queue_free(&stage->sent);
    }
    for (size_t i = 0; i < engine->healths.count; i++)
        health_draft_free(engine->healths.items[i]);
    finisher_free(engine->finisher);
    origin_table_free(engine->origins);
    pthread_mutex_destroy(&engine->lock);
    free(engine->healths.items);
    free(engine->spare_healths.items);
    free(engine->merger.receivers);
    free(engine->routes.first_of_path);
    free(engine->routes.steps);
    free(engine->routes.layouts);
    free(engine->sent);
    free(engine->shards);
    free(engine->shard_stages);
    free(engine->agents);
    free(engine->receivers);
    free(engine);
}
