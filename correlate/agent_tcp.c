/* An agent's TCP segments, and the frames and incidents that reassembly makes of them. */
#include "base/clock.h"
#include "correlate/agent_batch.h"
#include "correlate/agent_lookups.h"

static void take_frame(void *context, const struct reassembly *from, const struct tcp_frame *frame)
{
    struct agent_stream *stream = context;
    struct agent *agent = stream->agent;
    const struct arrival *segment = agent->segment;
    const bool timed = frame->showing.time_ns != TIME_LIMIT, is_copy = frame->copy_of_ns != TIME_NONE;
    struct unit *unit = next_unit(agent, stream);
    begin_unit(unit, frame->data, frame->length, timed ? frame->showing.time_ns : TIME_NONE, frame->showing.last_packet,
               from->origin);
    unit->details += segment ? (uint64_t)agent->segment_messages << EVENT_ORDER_SHIFT : 0;
    unit->layers = NULL;
    unit->flow = frame->state;
    unit->route = NULL;
    /* One that has waited behind a hole was on time when it came. */
    unit->watermark_ns = segment && segment->time_ns == unit->time_ns ? segment->watermark_ns : agent->watermark_ns;
    if (stream->reads_routes)
        set_route(agent, unit, &from->source, &from->destination, NULL);
    stream->hooks.codec->split(stream->hooks.codec, unit);
    if (UNLIKELY(stream->hooks.codec->lookups))
        agent_look_up_frame(stream, from, unit, timed && !is_copy);
    const struct copy_verdict verdict = {unit->count, is_copy ? COPY_EARLIER : COPY_NONE, from->line,
                                         frame->copy_of_ns};
    if (UNLIKELY(agent->visit))
        show_unit(agent, stream,
                  (struct decoded){.line = from->line,
                                   .unit = unit,
                                   .first_packet = frame->showing.first_packet,
                                   .last_packet = frame->showing.last_packet,
                                   .flow = from->flow,
                                   .verdicts = &verdict});
    if (UNLIKELY(!timed))
        return;
    const bool is_shed = segment && segment->flags & ARRIVAL_SHED;
    const size_t count = is_copy ? 0 : unit->count;
    size_t fresh = count;
    if (UNLIKELY(is_copy || check_unit(stream->hooks.counters, unit, &verdict) || is_shed))
        fresh = agent_add_by_verdicts(agent, stream, unit, &verdict, is_shed);
    else
        commit_unit(&agent->batch, count);
    stream->hooks.counters->decoded += count;
    *(is_shed ? &stream->feed->counters.shed : &stream->feed->counters.messages) += fresh;
    stream->feed->counters.copies += count - fresh;
    agent->segment_messages += fresh;
    /* Bytes that were held do not last. */
    if (!segment || (uintptr_t)frame->data - (uintptr_t)segment->layers.payload >= segment->layers.payload_length)
        agent_flush(agent);
}

static void take_incident(void *context, struct incident incident)
{
    struct findings *findings = &((const struct agent_stream *)context)->agent->output->findings;
    *ARRAY_PUSH(findings->incidents) = incident;
    if (incident.kind == INCIDENT_MIRROR_LOSS)
        *ARRAY_PUSH(findings->losses) =
            (struct loss){incident.begin_ns, incident.end_ns, UINT64_MAX, REASON_MIRROR_LOSS, incident.stream};
}

static bool dropped_between(void *context, int64_t begin_ns, int64_t end_ns)
{
    return feed_dropped_between(((const struct agent_stream *)context)->feed->context, begin_ns, end_ns);
}

void agent_connect_stream(struct agent_stream *stream)
{
    stream->hooks.context = stream;
    stream->hooks.frame = take_frame;
    stream->hooks.incident = take_incident;
    stream->hooks.dropped_between = dropped_between;
}

uint32_t agent_take_segment(struct agent *agent, struct agent_stream *stream, const struct arrival *arrival)
{
    const struct tcp_segment segment = {
        &stream->hooks,   &arrival->layers, tcp_direction_key(&arrival->layers, arrival->stream, false),
        arrival->time_ns, arrival->packet,  arrival->origin,
        arrival->line};
    agent->segment = arrival;
    agent->segment_messages = 0;
    agent->tcp_waiting_since_ns = tcp_table_feed(agent->tcp, &segment);
    agent->segment = NULL;
    return agent->segment_messages;
}
