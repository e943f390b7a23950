#include "correlate/agent_batch.h"

void agent_flush(struct agent *agent)
{
    struct message_batch *batch = &agent->batch;
    for (size_t i = 0; batch->count && i < batch->stream->matchers.count; i++)
        step_matcher_run(batch->stream->matchers.items[i], batch->messages, batch->count, &agent->output->events);
    if (batch->count && batch->stream->orders)
        order_reader_run(batch->stream->orders, batch->messages, batch->count, &agent->output->orders);
    batch->count = batch->unit_count = 0;
}

bool agent_count_faults(struct stream_counters *counters, const struct unit *unit, const struct copy_verdict *verdict)
{
    counters->malformed_short += unit->malformed == MALFORMED_SHORT;
    counters->malformed_header += unit->malformed == MALFORMED_HEADER;
    counters->malformed_length += unit->malformed == MALFORMED_LENGTH;
    counters->malformed_checksum += unit->malformed == MALFORMED_CHECKSUM;
    for (const struct message *message = unit->messages; message < unit->messages + unit->count; message++) {
        verdict += verdict->end == (size_t)(message - unit->messages);
        counters->unknown_types += message->flags & MESSAGE_UNKNOWN_TYPE && verdict->kind == COPY_NONE;
        counters->fix_evicted_sessions += !!(message->flags & MESSAGE_EVICTED_SESSION);
        counters->fix_unjudged_resends += !!(message->flags & MESSAGE_UNJUDGED_RESEND);
    }
    return unit->message_flags & MESSAGE_RESENT;
}

void agent_add_messages(struct agent *agent, struct agent_stream *stream, const struct unit *from, size_t first,
                        size_t end, uint16_t flags)
{
    struct unit *unit = next_unit(agent, stream);
    struct message *messages = unit->messages;
    *unit = *from;
    unit->messages = messages;
    unit->details += ((uint64_t)first << EVENT_ORDER_SHIFT) + flags;
    if (from->route)
        keep_route(agent, unit, from->route);
    size_t count = 0;
    for (const struct message *message = from->messages + first; message < from->messages + end; message++) {
        messages[count] = *message;
        messages[count].unit = unit;
        count += !(message->flags & MESSAGE_RESENT);
    }
    commit_unit(&agent->batch, count);
}

/* The events that the original gave are made again, to take them back, and then with the earlier time. */
static void replace_messages(struct agent *agent, struct agent_stream *stream, const struct unit *copy, size_t first,
                             const struct copy_verdict *verdict)
{
    if (!can_replace(agent, copy->time_ns, copy->watermark_ns))
        return;
    struct unit original = *copy;
    make_original(&original, verdict->original_channel, verdict->original_line, verdict->original_ns);
    agent_add_messages(agent, stream, &original, first, verdict->end, EVENT_RETRACTED);
    agent_add_messages(agent, stream, copy, first, verdict->end, EVENT_REPLACING);
}

size_t agent_add_by_verdicts(struct agent *agent, struct agent_stream *stream, const struct unit *next,
                             const struct copy_verdict *verdicts, bool is_shed)
{
    struct unit unit = *next;
    const struct message_route route = unit.route ? *unit.route : (struct message_route){0};
    unit.route = unit.route ? &route : NULL;
    unit.messages = memcpy(agent->spare_messages, unit.messages, unit.count * sizeof *unit.messages);
    size_t fresh = 0;
    for (size_t first = 0; first < unit.count; first = verdicts++->end) {
        for (size_t i = first; verdicts->kind == COPY_NONE && i < verdicts->end; i++)
            fresh += !(unit.messages[i].flags & MESSAGE_RESENT);
        if (verdicts->kind == COPY_NONE && !is_shed)
            agent_add_messages(agent, stream, &unit, first, verdicts->end, 0);
        else if (verdicts->kind == COPY_EARLIER && !is_shed)
            replace_messages(agent, stream, &unit, first, verdicts);
    }
    return fresh;
}
