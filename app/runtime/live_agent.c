#include "app/runtime/live_agent.h"

#include "base/log.h"

enum { POLLS_A_CLOCK_READ = 16 };

#define ROUND_AGE_NS (10 * NS_PER_MS)
#define CROWDED_ROUND_AGE_NS (250 * NS_PER_MS)
/* Well within the default lateness, so that a drop is known before a TCP hole is blamed on the mirror. */
#define SOURCE_CHECK_NS (40 * NS_PER_MS)

void live_agent_add_queue(struct live_agent *agent, const struct live_queue *queue)
{
    *ARRAY_PUSH(agent->queues) = (struct polled_queue){*queue};
}

static void report_sources(struct live_agent *agent, bool with_drops)
{
    const struct polled_queue *queues = agent->queues.items;
    for (size_t i = 0; i < agent->queues.count;) {
        size_t source = queues[i].queue.index;
        struct source_status sum = queues[i++].status;
        for (; i < agent->queues.count && queues[i].queue.index == source; i++)
            counters_add(source_counter_set(), &sum.counters, &queues[i].status.counters);
        if (with_drops)
            receiver_see_source(engine_receiver(agent->engine, agent->index), source, &sum, clock_steady_ns(),
                                engine_progress_ns(agent->engine));
        engine_report_source(agent->engine, agent->index, source, &sum);
    }
}

static void check_sources(struct live_agent *agent)
{
    uint64_t dropped = 0;
    for (struct polled_queue *polled = agent->queues.items; polled < agent->queues.items + agent->queues.count;
         polled++) {
        struct source_counters own = polled->status.counters;
        polled->queue.source->read_status(polled->queue.source, &polled->status);
        polled->status.counters.packets = own.packets;
        polled->status.counters.bytes = own.bytes;
        dropped += polled->status.counters.dropped - own.dropped;
    }
    state_intake_count_lost(agent->state, dropped);
    report_sources(agent, true);
}

static void hand_over_if_due(struct live_agent *agent, int64_t now_ns)
{
    const int64_t age_ns = now_ns - agent->handed_ns;
    if (!engine_round_is_due(agent->engine, agent->index) && age_ns < ROUND_AGE_NS)
        return;
    /* Once half the rounds are away, the rest are filled up, and so last much longer. */
    if (engine_rounds_away(agent->engine, agent->index) >= ENGINE_ROUNDS / 2 &&
        engine_round_size(agent->engine, agent->index) < ENGINE_FULL_ROUND_SIZE && age_ns < CROWDED_ROUND_AGE_NS)
        return;
    report_sources(agent, false);
    if (engine_hand_over(agent->engine, agent->index))
        agent->handed_ns = now_ns;
}

static size_t poll_queue(struct live_agent *agent, struct polled_queue *polled)
{
    struct packet packets[SOURCE_BURST];
    struct error err;
    int count = polled->queue.source->receive(polled->queue.source, packets, &err);
    if (UNLIKELY(count == -1 && !polled->failing))
        log_warning("%s", err.text);
    polled->failing = count == -1 || (polled->failing && count <= 0);
    if (count <= 0)
        return 0;
    for (size_t at = 0, taken; at < (size_t)count; at += taken) {
        taken = engine_feed(agent->engine, agent->index, packets + at, count - at);
        source_count_packets(&polled->status.counters, packets + at, taken);
        if (engine_round_is_due(agent->engine, agent->index))
            hand_over_if_due(agent, clock_steady_ns());
    }
    if (agent->state)
        state_intake_add(agent->state, packets, count);
    if (agent->recorder)
        recorder_add(agent->recorder, packets, count,
                     receiver_progress_ns(engine_receiver(agent->engine, agent->index)));
    return count;
}

size_t live_agent_poll(struct live_agent *agent)
{
    struct receiver *receiver = engine_receiver(agent->engine, agent->index);
    if (UNLIKELY(!agent->checked_ns))
        check_sources(agent);
    size_t count = 0;
    for (size_t i = 0; i < agent->queues.count; i++)
        count += poll_queue(agent, &agent->queues.items[i]);
    engine_poll_agent(agent->engine, agent->index);
    if (count && ++agent->busy_polls % POLLS_A_CLOCK_READ && agent->checked_ns)
        return count;
    int64_t now_ns = clock_steady_ns();
    if (now_ns - agent->checked_ns >= SOURCE_CHECK_NS) {
        agent->checked_ns = now_ns;
        check_sources(agent);
        receiver_pass_time(receiver, now_ns);
    }
    if (!count && agent->recorder)
        recorder_add(agent->recorder, NULL, 0, receiver_progress_ns(receiver));
    hand_over_if_due(agent, now_ns);
    return count;
}

void live_agent_finish(struct live_agent *agent)
{
    check_sources(agent);
    if (agent->recorder)
        recorder_finish(agent->recorder);
    engine_end_input(agent->engine, agent->index);
    free(agent->queues.items);
    agent->queues.items = NULL;
}
