/* All agents in one snapshot, from which any number of them can go on. */
#include "correlate/agent_lookups.h"
#include "correlate/feeds/arbiter_carry.h"

struct carrying {
    struct agent *const *agents;
    size_t count;
    const struct receiver *receiver;
    struct snapshot *snapshot;
    struct stream_map streams;
};

/* Health adds the agents' totals up, so it does not matter which gets them. */
static void carry_totals(const struct carrying *carrying, size_t index)
{
    struct snapshot *snapshot = carrying->snapshot;
    for (size_t i = 0, count = snapshot_count(snapshot, carrying->count, MAX_AGENTS); i < count; i++) {
        struct agent_stream *stream = &carrying->agents[i % carrying->count]->streams.items[index];
        snapshot_totals(snapshot, stream_counter_set(), stream->hooks.counters);
        snapshot_totals(snapshot, feed_counter_set(), &stream->feed->counters);
        for (size_t line = 0; line < MAX_LINES; line++)
            snapshot_totals(snapshot, line_counter_set(), &stream->feed->lines[line]);
        stream->coarse |= snapshot_number(snapshot, stream->coarse);
    }
}

static void carry_codecs(const struct carrying *carrying, size_t stream)
{
    struct snapshot *snapshot = carrying->snapshot;
    const size_t start = snapshot->at;
    struct snapshot_section item;
    for (size_t i = 0; i < carrying->count && !snapshot->failed; i++) {
        struct codec *codec = agent_codec(carrying->agents[i], stream);
        if (!codec->carry || (codec->spans_connections && i != receiver_agent_of(carrying->receiver, stream, true, 0)))
            continue;
        snapshot->at = start;
        /* A codec saves one item, and loads them all unless it is its stream's only one. */
        for (bool wants_more = true; wants_more && snapshot_begin_item(snapshot, &item);
             snapshot_end(snapshot, &item)) {
            codec->carry(codec, snapshot);
            wants_more = snapshot->is_loading && !codec->spans_connections;
        }
    }
}

static void carry_lookups(const struct carrying *carrying, size_t stream)
{
    agent_carry_lookups(carrying->agents[receiver_agent_of(carrying->receiver, stream, true, 0)], stream,
                        carrying->snapshot);
}

static void carry_streams(const struct carrying *carrying, const char *name,
                          void (*carry)(const struct carrying *, size_t stream))
{
    const struct stream_list *streams = carrying->agents[0]->options.streams;
    struct snapshot_section all, one;
    if (!snapshot_begin(carrying->snapshot, &all, "%s", name))
        return;
    for (size_t i = 0; i < streams->count; i++) {
        if (!stream_section_begin(carrying->snapshot, &one, &streams->items[i]))
            continue;
        carry(carrying, i);
        snapshot_end(carrying->snapshot, &one);
    }
    snapshot_end(carrying->snapshot, &all);
}

/* `saved` is NULL for loading. */
static void carry_direction(const struct carrying *carrying, const struct reassembly *saved)
{
    struct snapshot *snapshot = carrying->snapshot;
    struct ip_endpoint ends[2] = {0};
    if (saved) {
        ends[0] = saved->source;
        ends[1] = saved->destination;
    }
    const size_t stream = stream_map_carry_index(&carrying->streams, snapshot, saved ? saved->hooks->stream : 0);
    endpoint_carry(&ends[0], snapshot);
    endpoint_carry(&ends[1], snapshot);
    if (stream == NO_STREAM || !carrying->agents[0]->traits[stream].runs_on_tcp)
        return;
    uint8_t addresses[2 * sizeof ends->address];
    const struct layers layers = layers_of_flow(&ends[0], &ends[1], IPPROTO_TCP, addresses);
    struct agent *agent =
        carrying->agents[receiver_agent_of(carrying->receiver, stream, true, agent_share(connection_key(&layers)))];
    const struct tcp_segment segment = {&agent->streams.items[stream].hooks, &layers,
                                        tcp_direction_key(&layers, stream, false)};
    agent->tcp_waiting_since_ns = tcp_table_carry(agent->tcp, &segment, snapshot);
}

static void carry_connections(const struct carrying *carrying)
{
    struct snapshot *snapshot = carrying->snapshot;
    struct snapshot_section list, item;
    if (!snapshot_begin(snapshot, &list, "connections"))
        return;
    for (size_t agent = 0; !snapshot->is_loading && agent < carrying->count; agent++) {
        const struct tcp_table *table = carrying->agents[agent]->tcp;
        for (size_t i = 0; i < tcp_table_count(table); i++) {
            snapshot_begin_item(snapshot, &item);
            carry_direction(carrying, tcp_table_at(table, i));
            snapshot_end(snapshot, &item);
        }
    }
    for (; snapshot->is_loading && snapshot_begin_item(snapshot, &item); snapshot_end(snapshot, &item))
        carry_direction(carrying, NULL);
    snapshot_end(snapshot, &list);
}

static void carry_watermark(const struct carrying *carrying)
{
    struct snapshot_section around;
    if (!snapshot_begin(carrying->snapshot, &around, "watermark"))
        return;
    snapshot_time_or(carrying->snapshot, &carrying->agents[0]->watermark_ns, TIME_NONE);
    for (size_t i = 1; i < carrying->count; i++)
        carrying->agents[i]->watermark_ns = carrying->agents[0]->watermark_ns;
    snapshot_end(carrying->snapshot, &around);
}

void agents_carry(struct agent *const *agents, size_t count, const struct receiver *receiver, struct snapshot *snapshot)
{
    struct carrying carrying = {agents, count, receiver, snapshot};
    stream_map_carry(&carrying.streams, agents[0]->options.streams, snapshot);
    if (snapshot_holds(snapshot, RESUME_RELOAD))
        carry_streams(&carrying, "totals", carry_totals);
    carry_streams(&carrying, "codecs", carry_codecs);
    carry_streams(&carrying, "lookups", carry_lookups);
    /* After a blind time, connections are joined in mid-stream, so that what was missed is no hole. */
    if (snapshot_holds(snapshot, RESUME_NEXT_FILE)) {
        carry_watermark(&carrying);
        carry_connections(&carrying);
    }
    struct arbiter *arbiters[MAX_AGENTS];
    for (size_t i = 0; i < count; i++)
        arbiters[i] = &agents[i]->arbiter;
    arbiters_carry(arbiters, count, receiver, &carrying.streams, snapshot);
}
