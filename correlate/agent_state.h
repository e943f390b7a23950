/* What the agent's files share: agent.c is its packet path. */
#pragma once

#include "collector/orders/order_reader.h"
#include "collector/tcp/tcp.h"
#include "correlate/agent.h"
#include "correlate/feeds/arbiter.h"
#include "correlate/feeds/bursts.h"
#include "correlate/feeds/reorder.h"

enum { BATCH_UNITS = 256, BATCH_MESSAGES = 768, NO_ARRIVAL = UINT16_MAX };

struct agent_stream {
    struct agent *agent;
    struct feed *feed;
    struct reassembly_hooks hooks; /* with its codec, counters and index */
    ARRAY_OF(struct step_matcher *) matchers;
    struct order_reader *orders; /* or NULL */
    bool reads_routes, coarse;
    bool has_channels;      /* unlike a tap, or raw packets */
    uint16_t first_arrival; /* of those being grouped, or NO_ARRIVAL */
    uint32_t first_line;    /* among those of all streams */
    struct reorder reorder; /* for look-ups that learn */
};

/* One stream's messages that are no copies, waiting to be matched together. */
struct message_batch {
    struct agent_stream *stream;
    size_t unit_count, count;
    struct message *messages; /* room for BATCH_MESSAGES and one more unit's */
    struct unit units[BATCH_UNITS];
    struct message_route routes[BATCH_UNITS];
};

struct agent {
    struct agent_options options;
    struct arbiter arbiter;
    struct tcp_table *tcp;
    int64_t watermark_ns; /* at the latest checkpoint */
    int64_t tcp_waiting_since_ns;
    struct agent_output *output;
    unit_visitor *visit;
    void *visit_context;

    /* While a TCP segment is being taken. */
    const struct arrival *segment;
    uint32_t segment_messages;

    struct stream_traits *traits;
    struct stream_counters *counters;
    ARRAY_OF(struct agent_stream) streams;
    ARRAY_OF(struct agent_stream *) looking_up; /* those with look-ups, or with datagrams kept for them */
    kept_units due;
    struct message *spare_messages, *entries; /* room for a unit's each */
    struct burst_entry *burst_ends[MAX_LINES];
    struct burst_entry bursts[MAX_LINES][BATCH_UNITS]; /* of the stream in hand */
    struct message_batch batch;
};

/* Points a stream's reassembly hooks at the packet path. */
void agent_connect_stream(struct agent_stream *stream);
/* Returns how many messages it completed. */
uint32_t agent_take_segment(struct agent *agent, struct agent_stream *stream, const struct arrival *arrival);

static inline void agent_use_output(struct agent *agent, struct agent_output *output)
{
    agent->output = output;
    agent->arbiter.context.findings = &output->findings;
    output->events.entries = agent->entries;
}
