#include "analyze/calls/engine.h"

#include "base/clock.h"
#include "base/slot_table.h"

/* With more, a thread that has been quiet is finished early. */
enum { MAX_OPEN_THREADS = 4096 };

struct call_engine {
    struct stack_context context;
    struct slot_table threads;
    struct call_stack *stacks[MAX_OPEN_THREADS];
};

struct call_engine *call_engine_create(struct profile *profile, struct call_watcher watcher)
{
    struct call_engine *engine = must_calloc(1, sizeof *engine);
    engine->context.profile = profile;
    engine->context.watcher = watcher;
    profile->totals.first_ns = TIME_LIMIT;
    slot_table_init(&engine->threads, MAX_OPEN_THREADS);
    return engine;
}

static void take_events(void *context, const struct traced_thread *thread, const struct call_event *events,
                        size_t count)
{
    struct call_engine *engine = context;
    int slot = slot_table_find(&engine->threads, thread->key);
    if (!count || (slot == NO_SLOT && count == 1 && (events->kind == CALL_GAP || events->kind == CALL_END)))
        return;
    if (slot == NO_SLOT) {
        bool reused;
        slot = slot_table_claim(&engine->threads, thread->key, &reused);
        call_stack_finish(engine->stacks[slot]);
        engine->stacks[slot] = call_stack_create(&engine->context, thread);
        if (engine->context.watcher.thread)
            engine->context.watcher.thread(engine->context.watcher.context, thread, events->time_ns);
    }
    call_stack_follow(engine->stacks[slot], events, count, thread->probe_ps);
}

struct call_sink call_engine_sink(struct call_engine *engine)
{
    return (struct call_sink){take_events, engine};
}

static void choose_typical(struct profile *profile)
{
    struct call_tree rooted = profile_rooted_tree(profile, profile->root);
    struct durations invocations = {0};
    EACH_CHILD(child, &rooted, rooted.top)
        durations_merge(&invocations, &rooted.nodes.items[child].durations);
    examples_choose_typical(&profile->examples, durations_quantile(&invocations, MEDIAN));
    durations_free(&invocations);
    call_tree_free(&rooted);
}

void call_engine_finish(struct call_engine *engine)
{
    struct profile *profile = engine->context.profile;
    for (size_t i = 0; i < MAX_OPEN_THREADS; i++)
        call_stack_finish(engine->stacks[i]);
    profile->totals.first_ns = min_ns(profile->totals.first_ns, profile->totals.last_ns);
    profile->totals.simultaneous_events = (int64_t)engine->context.step.short_intervals[0];
    if (!profile->facts.resolution_ns)
        profile->facts.resolution_ns = clock_step_ns(&engine->context.step);
    if (profile->root)
        choose_typical(profile);
    slot_table_free(&engine->threads);
    free(engine->context.is_root.items);
    free(engine);
}
