#include "correlate/merger.h"

void merger_init(struct merger *merger, size_t agent_count, size_t stream_count)
{
    *merger =
        (struct merger){agent_count, stream_count, 0, TIME_NONE, must_calloc(agent_count, sizeof *merger->agents)};
    for (size_t i = 0; i < agent_count; i++)
        merger->agents[i].progress_ns = TIME_NONE;
}

/* The slowest agent's. One that has seen only a packet or two counts only while no other knows better. */
static int64_t agreed_progress_ns(const struct merger *merger)
{
    int64_t slowest_ns[2] = {INT64_MAX, INT64_MAX}, latest_ns = TIME_NONE;
    for (const struct agent_view *agent = merger->agents; agent < merger->agents + merger->agent_count; agent++) {
        if (agent->has_stepped && !agent->has_ended)
            return TIME_NONE;
        if (agent->progress_ns != TIME_NONE && !agent->has_ended)
            slowest_ns[agent->is_sure] = min_ns(slowest_ns[agent->is_sure], agent->progress_ns);
        latest_ns = max_ns(latest_ns, agent->progress_ns);
    }
    int64_t progress_ns = slowest_ns[true] == INT64_MAX ? slowest_ns[false] : slowest_ns[true];
    return merger->ended_count == merger->agent_count ? latest_ns : progress_ns == INT64_MAX ? TIME_NONE : progress_ns;
}

void merger_take(struct merger *merger, const struct round *round)
{
    struct agent_view *agent = &merger->agents[round->agent];
    if (round->events.clock_stepped)
        merger->progress_ns = TIME_NONE;
    agent->progress_ns = round->events.progress_ns;
    agent->is_sure = round->events.progress_is_sure;
    agent->has_stepped = (agent->has_stepped || round->events.clock_stepped) && agent->progress_ns == TIME_NONE;
    agent->has_ended = round->is_agents_last;
    merger->ended_count += round->is_agents_last;
    decoding_totals_copy(&agent->totals, &round->events.totals, merger->stream_count);
    for (size_t i = 0; i < round->sources.count; i++) {
        agent->sources[round->sources.items[i].source] = round->sources.items[i].status;
        agent->has_source[round->sources.items[i].source] = true;
    }
    merger->progress_ns = max_ns(merger->progress_ns, agreed_progress_ns(merger));
}

static void read_source(const struct merger *merger, size_t index, struct health *health)
{
    struct source_status *sum = &health->sources[index];
    bool first = true;
    for (const struct agent_view *agent = merger->agents; agent < merger->agents + merger->agent_count; agent++) {
        if (!agent->has_source[index])
            continue;
        if (first)
            *sum = agent->sources[index];
        else
            counters_add(source_counter_set(), &sum->counters, &agent->sources[index].counters);
        first = false;
        health->source_count = index + 1;
    }
}

void merger_read(const struct merger *merger, struct health *health)
{
    health->source_count = 0;
    for (size_t i = 0; i < MAX_SOURCES; i++)
        read_source(merger, i, health);
    health->packets = (struct packet_counters){0};
    health->layers = (struct layer_counters){0};
    for (const struct agent_view *agent = merger->agents; agent < merger->agents + merger->agent_count; agent++) {
        counters_add(packet_counter_set(), &health->packets, &agent->totals.packets);
        counters_add(layer_counter_set(), &health->layers, &agent->totals.layers);
        for (size_t i = 0; i < merger->stream_count; i++) {
            counters_add(stream_counter_set(), &health->streams[i].decoding, &agent->totals.streams[i]);
            health->streams[i].feed.copies += agent->totals.resent[i];
            health->streams[i].feed.shed += agent->totals.shed[i];
        }
    }
}
