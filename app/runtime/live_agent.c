#include "app/runtime/live_agent.h"

#include <stdatomic.h>

#include "base/log.h"

enum {
    CROWDED_BATCH_SIZE = 16 * ENGINE_BATCH_SIZE, /* once half the batches are away: the rest then last much longer */
    POLLS_A_CLOCK_READ = 16,
};

#define BATCH_AGE_NS (10 * NS_PER_MS)
#define CROWDED_BATCH_AGE_NS (250 * NS_PER_MS)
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
            decoder_see_source(engine_decoder(agent->engine, agent->index), source, &sum, clock_steady_ns());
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
    uint64_t all_dropped =
        dropped + (agent->all_dropped ? atomic_fetch_add(agent->all_dropped, dropped) : agent->known_dropped);
    if (all_dropped != agent->known_dropped + dropped)
        decoder_see_others_drop(engine_decoder(agent->engine, agent->index));
    agent->known_dropped = all_dropped;
    report_sources(agent, true);
}

static void hand_over_if_due(struct live_agent *agent, int64_t now_ns)
{
    size_t size = engine_batch_size(agent->engine, agent->index);
    int64_t age_ns = now_ns - agent->handed_ns;
    if (size < ENGINE_BATCH_SIZE && age_ns < BATCH_AGE_NS)
        return;
    bool is_full = size >= CROWDED_BATCH_SIZE;
    if (engine_batches_away(agent->engine, agent->index) >= ENGINE_BATCHES / 2 && !is_full &&
        age_ns < CROWDED_BATCH_AGE_NS)
        return;
    report_sources(agent, false);
    if (engine_hand_over(agent->engine, agent->index))
        agent->handed_ns = now_ns;
    else if (is_full)
        decoder_shed(engine_decoder(agent->engine, agent->index));
}

static size_t poll_queue(struct live_agent *agent, struct polled_queue *polled, struct decoder *decoder)
{
    struct packet packets[SOURCE_BURST];
    struct error err;
    int count = polled->queue.source->receive(polled->queue.source, packets, &err);
    if (UNLIKELY(count == -1 && !polled->failing))
        log_warning("%s", err.text);
    polled->failing = count == -1 || (polled->failing && count <= 0);
    if (count <= 0)
        return 0;
    source_count_packets(&polled->status.counters, packets, count);
    decoder_feed(decoder, packets, count);
    if (agent->state)
        state_intake_add(agent->state, packets, count);
    if (agent->recorder)
        recorder_add(agent->recorder, packets, count, decoder_progress_ns(decoder));
    return count;
}

size_t live_agent_poll(struct live_agent *agent)
{
    struct decoder *decoder = engine_decoder(agent->engine, agent->index);
    if (UNLIKELY(!agent->checked_ns))
        check_sources(agent);
    size_t count = 0;
    for (size_t i = 0; i < agent->queues.count; i++)
        count += poll_queue(agent, &agent->queues.items[i], decoder);
    if (count && ++agent->busy_polls % POLLS_A_CLOCK_READ && agent->checked_ns &&
        engine_batch_size(agent->engine, agent->index) < ENGINE_BATCH_SIZE)
        return count;
    int64_t now_ns = clock_steady_ns();
    if (now_ns - agent->checked_ns >= SOURCE_CHECK_NS) {
        agent->checked_ns = now_ns;
        check_sources(agent);
        decoder_pass_time(decoder, now_ns);
    }
    if (!count && agent->recorder)
        recorder_add(agent->recorder, NULL, 0, decoder_progress_ns(decoder));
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
