/* The engine in a snapshot. Whatever belongs to a path or a stream is found by its name. */
#include <inttypes.h>
#include <string.h>

#include "correlate/engine_state.h"

static bool has_path(const struct path_list *paths, const struct path_settings *path)
{
    for (size_t i = 0; i < paths->count; i++)
        if (strcmp(paths->items[i].name, path->name) == 0)
            return path_fingerprint(&paths->items[i]) == path_fingerprint(path);
    return false;
}

void engine_plan_pause(struct engine *engine, enum resumption resumption, const struct path_list *next_paths)
{
    const struct path_list *paths = engine->options.paths;
    engine->will_pause = true;
    engine->pause.resumption = resumption;
    for (size_t i = 0; i < paths->count; i++)
        engine->pause.path_ends[i] = next_paths && !has_path(next_paths, &paths->items[i]);
}

/* Returns how many journeys it has open. */
static uint64_t carry_path(struct engine *engine, size_t path, struct snapshot *snapshot)
{
    struct snapshot_section around;
    if (snapshot_begin(snapshot, &around, "stitching")) {
        shards_carry_path(engine->shards, path, snapshot);
        snapshot_end(snapshot, &around);
    }
    if (snapshot_begin(snapshot, &around, "results")) {
        finisher_carry_path(engine->finisher, path, snapshot);
        snapshot_end(snapshot, &around);
    }
    return shards_count_open(engine->shards, path) + finisher_count_held(engine->finisher, path);
}

static void carry_paths(struct engine *engine, struct snapshot *snapshot)
{
    struct snapshot_section around;
    uint64_t open = 0;
    for (size_t i = 0; i < engine->options.paths->count; i++) {
        const struct path_settings *path = &engine->options.paths->items[i];
        if (!engine->pause.path_ends[i] &&
            snapshot_begin(snapshot, &around, "path %s %" PRIx64, path->name, path_fingerprint(path))) {
            open += carry_path(engine, i, snapshot);
            snapshot_end(snapshot, &around);
        }
    }
    if (snapshot_begin(snapshot, &around, "open journeys")) {
        engine->saved_journeys = snapshot_number(snapshot, (int64_t)open);
        engine->abandoned_journeys = engine->saved_journeys - open;
        snapshot_end(snapshot, &around);
    }
}

/* Receivers keep their numbers. One that is new starts afresh. */
static void carry_decoding(struct engine *engine, struct snapshot *snapshot)
{
    struct snapshot_section around;
    for (size_t i = 0; i < engine->options.receiver_count && snapshot_begin(snapshot, &around, "receiver %zu", i);
         i++) {
        receiver_carry(engine->receivers[i].receiver, snapshot);
        snapshot_end(snapshot, &around);
    }
    if (snapshot_begin(snapshot, &around, "merger")) {
        merger_carry(&engine->merger, snapshot);
        atomic_store(&engine->progress_ns, engine->merger.progress_ns);
        snapshot_end(snapshot, &around);
    }
    struct agent *agents[MAX_AGENTS];
    for (size_t i = 0; i < engine->options.agent_count; i++)
        agents[i] = engine->agents[i].agent;
    if (snapshot_begin(snapshot, &around, "agents")) {
        agents_carry(agents, engine->options.agent_count, engine->receivers->receiver, snapshot);
        snapshot_end(snapshot, &around);
    }
}

static void carry_engine(struct engine *engine, struct snapshot *snapshot)
{
    struct snapshot_section whole, around;
    if (!snapshot_begin(snapshot, &whole, "engine"))
        return;
    if (snapshot_begin(snapshot, &around, "origins")) {
        origin_table_carry(engine->origins, snapshot, finisher_watched_ns(engine->finisher));
        snapshot_end(snapshot, &around);
    }
    if (snapshot_begin(snapshot, &around, "losses")) {
        finisher_carry_losses(engine->finisher, snapshot);
        snapshot_end(snapshot, &around);
    }
    /* The next file gives no health before its second is over, so alerts are judged at the same moments. */
    if ((!snapshot->is_loading || snapshot->resumption == RESUME_NEXT_FILE) &&
        snapshot_begin(snapshot, &around, "health")) {
        SNAPSHOT(snapshot, engine->health_second);
        snapshot_end(snapshot, &around);
    }
    carry_decoding(engine, snapshot);
    shards_carry_meters(engine->shards, snapshot);
    finisher_carry_figures(engine->finisher, snapshot);
    carry_paths(engine, snapshot);
    snapshot_end(snapshot, &whole);
}

uint64_t engine_save(struct engine *engine, struct snapshot *snapshot)
{
    carry_engine(engine, snapshot);
    return engine->saved_journeys;
}

int engine_restore(struct engine *engine, struct snapshot *snapshot, struct error *err)
{
    carry_engine(engine, snapshot);
    return snapshot->failed ? error_set(err, "the engine's saved state is damaged") : 0;
}

uint64_t engine_abandoned_journeys(const struct engine *engine)
{
    return engine->abandoned_journeys;
}

const struct health *engine_read_totals(struct engine *engine)
{
    const struct engine_options *options = &engine->options;
    struct health_draft *draft = health_draft_create(options->streams, options->paths, engine->origins);
    *ARRAY_PUSH(engine->healths) = draft;
    draft->health.time_ns = engine->merger.progress_ns == TIME_NONE ? clock_utc_ns() : engine->merger.progress_ns;
    merger_read(&engine->merger, &draft->health);
    for (size_t i = 0; i < options->agent_count; i++)
        agent_read(engine->agents[i].agent, draft);
    for (size_t i = 0; i < options->shard_count; i++)
        shard_read_health(engine->shards[i], draft);
    finisher_complete_health(engine->finisher, draft);
    return &draft->health;
}
