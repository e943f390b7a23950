#include "app/runtime/live_agent.h"

enum { POLLS_A_CLOCK_READ = 16 };

#define ROUND_AGE_NS (10 * NS_PER_MS)
#define CROWDED_ROUND_AGE_NS (250 * NS_PER_MS)
/* Well within the default lateness, so that a drop is known before a TCP hole is blamed on the mirror. */
#define SOURCE_CHECK_NS (40 * NS_PER_MS)
/* How far an agent may be ahead of the slowest: several rounds, and well within the default lateness. */
#define LONGEST_LEAD_NS (40 * NS_PER_MS)

void live_agent_add_queue(struct live_agent *agent, const struct live_queue *queue)
{
    merge_add_queue(&agent->merge, queue);
}

static void report_sources(struct live_agent *agent, bool with_drops)
{
    const struct merged_queue *queues = agent->merge.queues.items;
    for (size_t i = 0; i < agent->merge.queues.count;) {
        size_t source = queues[i].queue.index;
        struct source_status sum = queues[i++].status;
        for (; i < agent->merge.queues.count && queues[i].queue.index == source; i++)
            source_status_add(&sum, &queues[i].status);
        if (with_drops)
            receiver_see_source(
                engine_receiver(agent->engine, agent->index), source, &sum,
                (struct source_look){agent->checked_ns, agent->checked_position_ns, engine_progress_ns(agent->engine)});
        engine_report_source(agent->engine, agent->index, source, &sum);
    }
}

static void check_sources(struct live_agent *agent)
{
    struct queue_merge *merge = &agent->merge;
    uint64_t dropped = 0;
    bool any_is_down = false;
    for (struct merged_queue *queue = merge->queues.items; queue < merge->queues.items + merge->queues.count; queue++) {
        struct source_counters own = queue->status.counters;
        queue->queue.source->read_status(queue->queue.source, &queue->status);
        queue->status.counters.packets = own.packets;
        queue->status.counters.bytes = own.bytes;
        dropped += queue->status.counters.dropped - own.dropped;
        any_is_down |= outage_lasts(&queue->status.outage);
    }
    merge_read_clocks(merge);
    agent->checked_ns = merge->now_ns;
    agent->checked_position_ns = merge_position_ns(merge);
    state_intake_count_lost(agent->state, dropped);
    state_intake_pass_time(agent->state, agent->checked_position_ns, any_is_down);
    report_sources(agent, true);
}

/* A backlog goes by faster than the clock, so its own time counts too. Idle time passes only as far as it has come. */
static void check_sources_if_due(struct live_agent *agent)
{
    if (LIKELY(agent->merge.now_ns - agent->checked_ns < SOURCE_CHECK_NS &&
               merge_position_ns(&agent->merge) - agent->checked_position_ns < SOURCE_CHECK_NS))
        return;
    check_sources(agent);
    receiver_pass_time(engine_receiver(agent->engine, agent->index), agent->checked_position_ns);
}

static void show_position(const struct live_agent *agent, int64_t position_ns)
{
    if (agent->positions)
        atomic_store_explicit(&agent->positions->handed_until_ns[agent->index], position_ns, memory_order_release);
}

static void follow_others(struct live_agent *agent)
{
    int64_t slowest_ns = TIME_LIMIT;
    for (size_t i = 0; agent->positions && i < agent->positions->count; i++)
        if (i != agent->index)
            slowest_ns =
                min_ns(slowest_ns, atomic_load_explicit(&agent->positions->handed_until_ns[i], memory_order_acquire));
    agent->allowed_ns = slowest_ns + LONGEST_LEAD_NS;
    /* What they have sent by then comes before what this one may now feed. */
    while (engine_poll_agent(agent->engine, agent->index))
        continue;
}

static void hand_over_if_due(struct live_agent *agent)
{
    const int64_t age_ns = agent->merge.now_ns - agent->handed_ns;
    if (!engine_round_is_due(agent->engine, agent->index) && age_ns < ROUND_AGE_NS)
        return;
    /* Once half the rounds are away, the rest are filled up, and so last much longer. */
    if (engine_rounds_away(agent->engine, agent->index) >= ENGINE_ROUNDS / 2 &&
        engine_round_size(agent->engine, agent->index) < ENGINE_FULL_ROUND_SIZE && age_ns < CROWDED_ROUND_AGE_NS)
        return;
    report_sources(agent, false);
    if (!engine_hand_over(agent->engine, agent->index))
        return;
    agent->handed_ns = agent->merge.now_ns;
    show_position(agent, merge_position_ns(&agent->merge));
}

static size_t feed_run(struct live_agent *agent, const struct packet_run *run)
{
    struct receiver *receiver = engine_receiver(agent->engine, agent->index);
    const size_t taken = engine_feed(agent->engine, agent->index, run->packets, run->count);
    source_count_packets(&run->from->status.counters, run->packets, taken);
    if (agent->state)
        state_intake_add(agent->state, run->packets, taken);
    if (agent->recorder)
        recorder_add(agent->recorder, run->packets, taken, receiver_likely_time_ns(receiver));
    merge_take(&agent->merge, run, taken);
    if (UNLIKELY(run->waited_ns))
        merge_place(&agent->merge, run->from, receiver_latest_ns(receiver));
    return taken;
}

/* With no round to put them in, packets wait where they are. They are shed only to keep a small ring moving. */
static bool has_room(const struct live_agent *agent)
{
    return engine_round_size(agent->engine, agent->index) < ENGINE_FULL_ROUND_SIZE || agent->merge.is_ending ||
           merge_is_full(&agent->merge);
}

static size_t feed(struct live_agent *agent, int64_t until_ns, size_t most)
{
    struct receiver *receiver = engine_receiver(agent->engine, agent->index);
    size_t count = 0;
    for (struct packet_run run; count < most && merge_next(&agent->merge, until_ns, &run) && has_room(agent);) {
        receiver_expect_stale_stamps(receiver, agent->merge.stalled_bursts, run.waited_ns);
        count += feed_run(agent, &run);
        receiver_expect_stale_stamps(receiver, agent->merge.stalled_bursts, 0);
        if (engine_round_is_due(agent->engine, agent->index))
            hand_over_if_due(agent);
    }
    return count;
}

size_t live_agent_poll(struct live_agent *agent)
{
    struct queue_merge *merge = &agent->merge;
    if (UNLIKELY(!agent->checked_ns))
        check_sources(agent);
    const size_t received = merge_receive(merge);
    check_sources_if_due(agent);
    if (UNLIKELY(merge->now_ns + MERGE_SLACK_NS > agent->allowed_ns))
        follow_others(agent);
    /* Nothing goes far past the last check, so that a drop is known before what came after it is judged. */
    const int64_t until_ns = min_ns(agent->allowed_ns, agent->checked_position_ns + SOURCE_CHECK_NS + MERGE_SLACK_NS);
    const size_t fed = feed(agent, until_ns, merge->queues.count * 2 * SOURCE_BURST);
    engine_poll_agent(agent->engine, agent->index);
    const size_t count = received > fed ? received : fed;
    if (count && ++agent->busy_polls % POLLS_A_CLOCK_READ)
        return count;
    merge->now_ns = clock_steady_ns();
    if (!count && agent->recorder)
        recorder_add(agent->recorder, NULL, 0, receiver_likely_time_ns(engine_receiver(agent->engine, agent->index)));
    hand_over_if_due(agent);
    return count;
}

bool live_agent_is_behind(const struct live_agent *agent)
{
    return merge_has_packets(&agent->merge);
}

void live_agent_finish(struct live_agent *agent)
{
    check_sources(agent);
    agent->merge.is_ending = true;
    feed(agent, INT64_MAX, SIZE_MAX);
    report_sources(agent, false);
    if (agent->recorder)
        recorder_finish(agent->recorder);
    engine_end_input(agent->engine, agent->index);
    show_position(agent, TIME_LIMIT);
    merge_free(&agent->merge);
}

void live_agent_pause(struct live_agent *agent)
{
    check_sources(agent);
    engine_end_input(agent->engine, agent->index);
}

size_t live_agent_hold(struct live_agent *agent)
{
    return merge_hold(&agent->merge);
}

void live_agent_resume(struct live_agent *agent, struct engine *engine)
{
    agent->engine = engine;
    check_sources(agent);
}
