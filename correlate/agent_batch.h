/* An agent's batch of messages that are no copies: how units get into it, whole or by their verdicts. */
#pragma once

#include "base/clock.h"
#include "correlate/agent_state.h"

enum { PACKET_ORDER_SHIFT = EVENT_ORDER_SHIFT + 8 };

/* Runs the steps over the batch, and empties it. */
void agent_flush(struct agent *agent);
/* Counts what is wrong with a unit that has been split. Returns whether any of its messages is resent. */
bool agent_count_faults(struct stream_counters *counters, const struct unit *unit, const struct copy_verdict *verdict);
/* Adds the messages [first, end) of a unit that is not in the batch, but for resent ones. `flags` are event_flags. */
void agent_add_messages(struct agent *agent, struct agent_stream *stream, const struct unit *from, size_t first,
                        size_t end, uint16_t flags);
/* For the batch's next unit, when not all of it is simply new. Returns how many of its messages are no copies. */
size_t agent_add_by_verdicts(struct agent *agent, struct agent_stream *stream, const struct unit *next,
                             const struct copy_verdict *verdicts, bool is_shed);

/* The batch's next unit, whose messages go to the batch's end. It is not in the batch until commit_unit. */
static inline struct unit *next_unit(struct agent *agent, struct agent_stream *stream)
{
    struct message_batch *batch = &agent->batch;
    if (UNLIKELY(batch->stream != stream || batch->unit_count == BATCH_UNITS || batch->count >= BATCH_MESSAGES)) {
        agent_flush(agent);
        batch->stream = stream;
    }
    struct unit *unit = &batch->units[batch->unit_count];
    unit->messages = batch->messages + batch->count;
    return unit;
}

static inline void commit_unit(struct message_batch *batch, size_t count)
{
    batch->unit_count++;
    batch->count += count;
}

static inline void begin_unit(struct unit *unit, const uint8_t *data, uint32_t length, int64_t time_ns, uint64_t packet,
                              uint16_t origin)
{
    unit->data = data;
    unit->length = length;
    unit->time_ns = time_ns;
    unit->details = packet << PACKET_ORDER_SHIFT | (uint64_t)origin << EVENT_ORIGIN_SHIFT;
    unit->count = 0;
    unit->numbering = NUMBERING_NONE;
    unit->session = unit->first = 0;
    unit->malformed = WELL_FORMED;
    unit->message_flags = 0;
}

/* For one of the batch's units. */
static inline void keep_route(struct agent *agent, struct unit *unit, const struct message_route *route)
{
    unit->route = memmove(&agent->batch.routes[unit - agent->batch.units], route, sizeof *route);
}

static inline void set_route(struct agent *agent, struct unit *unit, const struct ip_endpoint *source,
                             const struct ip_endpoint *destination, const struct channel *channel)
{
    keep_route(agent, unit,
               &(struct message_route){*source, *destination, agent->batch.stream->feed->settings->name,
                                       channel && *channel->name ? channel->name : NULL});
}

static inline bool check_unit(struct stream_counters *counters, const struct unit *unit,
                              const struct copy_verdict *verdicts)
{
    return UNLIKELY(unit->malformed || unit->message_flags) && agent_count_faults(counters, unit, verdicts);
}

/* An earlier copy that would itself be late leaves its original's events as they are. */
static inline bool can_replace(const struct agent *agent, int64_t time_ns, int64_t watermark_ns)
{
    return time_ns >= max_ns(watermark_ns, agent->watermark_ns);
}

/* Gives a copy its original's time and route. `channel` is NULL on TCP. */
static inline void make_original(struct unit *unit, const struct channel *channel, size_t line, int64_t time_ns)
{
    unit->time_ns = time_ns;
    const struct message_route *route = unit->route && channel ? route_log_find(&channel->routes, line, time_ns) : NULL;
    if (route)
        unit->route = route;
}

static inline void show_unit(const struct agent *agent, const struct agent_stream *stream, struct decoded decoded)
{
    decoded.stream = stream->hooks.stream;
    decoded.codec = stream->hooks.codec;
    agent->visit(agent->visit_context, &decoded);
}
