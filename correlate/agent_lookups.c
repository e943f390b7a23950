#include "correlate/agent_lookups.h"

#include "collector/lookups/key.h"
#include "collector/lookups/lookups.h"
#include "correlate/agent_batch.h"

void agent_look_up_frame(struct agent_stream *stream, const struct reassembly *from, struct unit *unit, bool is_fresh)
{
    struct lookups *lookups = stream->hooks.codec->lookups;
    const uint64_t connection =
        XXH3_64bits(&from->source, sizeof from->source) + XXH3_64bits(&from->destination, sizeof from->destination);
    lookups_begin_unit(lookups, unit, connection);
    lookups_take(lookups, unit, 0, is_fresh ? unit->count : 0);
}

static uint64_t scope_of_name(const char *channel, uint64_t session)
{
    return XXH3_64bits_withSeed(channel, strlen(channel), session);
}

/* That of the channel which is named after this line's destination. */
static uint64_t scope_of_line(const struct channel *channel, size_t line, uint64_t session)
{
    char name[ENDPOINT_TEXT_BYTES];
    endpoint_spell(&channel->destinations[line], name);
    return scope_of_name(name, session);
}

static uint64_t scope_of(const struct channel *channel, uint64_t session)
{
    return channel->is_settled || !channel->line_bits
               ? scope_of_name(channel->name, session)
               : scope_of_line(channel, __builtin_ctz(channel->line_bits), session);
}

static void pass_on(struct agent *agent, struct agent_stream *stream, struct kept_unit *kept)
{
    struct unit *unit = &kept->unit;
    struct lookups *lookups = stream->hooks.codec->lookups; /* a reload may have removed them */
    if (lookups) {
        lookups_begin_unit(lookups, unit, unit->scope);
        lookups_take(lookups, unit, 0, kept->verdict.kind == COPY_NONE ? unit->count : 0);
    }
    if (agent->visit)
        show_unit(agent, stream,
                  (struct decoded){.line = kept->line,
                                   .unit = unit,
                                   .first_packet = kept->packet,
                                   .last_packet = kept->packet,
                                   .flow = kept->flow,
                                   .verdicts = &kept->verdict});
    unit->details += (uint64_t)kept->first_index << EVENT_ORDER_SHIFT;
    if (kept->is_shed || kept->verdict.kind == COPY_LATER)
        return;
    if (kept->verdict.kind == COPY_EARLIER) {
        struct unit original = *unit;
        original.time_ns = kept->verdict.original_ns;
        original.route = &kept->original_route.route;
        agent_add_messages(agent, stream, &original, 0, unit->count, EVENT_RETRACTED);
    }
    agent_add_messages(agent, stream, unit, 0, unit->count, kept->verdict.kind == COPY_EARLIER ? EVENT_REPLACING : 0);
}

static void pass_on_due(struct agent *agent, struct agent_stream *stream)
{
    for (size_t i = 0; i < agent->due.count; i++)
        pass_on(agent, stream, agent->due.items[i]);
    if (agent->due.count)
        agent_flush(agent);
    while (agent->due.count)
        free(agent->due.items[--agent->due.count]);
}

/* Returns how many of its messages are no copies. */
static size_t keep(struct agent *agent, struct agent_stream *stream, const struct datagram *datagram,
                   struct reordered_sequence *sequence)
{
    const struct arrival *arrival = datagram->arrival;
    const struct unit *unit = datagram->unit;
    const struct message_route route = {layers_endpoint(&arrival->layers, false),
                                        layers_endpoint(&arrival->layers, true), stream->feed->settings->name,
                                        *datagram->channel->name ? datagram->channel->name : NULL};
    const struct copy_verdict *verdict = agent->arbiter.verdicts.items;
    size_t fresh = 0;
    for (size_t first = 0; first < unit->count; first = verdict++->end) {
        fresh += verdict->kind == COPY_NONE ? verdict->end - first : 0;
        struct kept_unit details = {*unit,
                                    *verdict,
                                    {route},
                                    {route},
                                    arrival->packet,
                                    flow_hash(&arrival->layers, false),
                                    .line = arrival->line,
                                    .is_shed = arrival->flags & ARRIVAL_SHED};
        if (verdict->kind == COPY_EARLIER) {
            struct unit original = *unit;
            make_original(&original, verdict->original_channel, verdict->original_line, verdict->original_ns);
            details.original_route.route = original.route ? *original.route : route;
            details.is_shed |= !can_replace(agent, unit->time_ns, unit->watermark_ns);
        }
        if (verdict->end > first && (verdict->kind != COPY_LATER || agent->visit))
            reorder_keep(&stream->reorder, sequence, &details, first);
    }
    return fresh;
}

/* Pairing keeps the channel that is settled, or else that of the earlier line. */
static void note_likely_pairs(const struct agent *agent, struct reorder *reorder, const struct datagram *datagram)
{
    const struct channel *own = datagram->channel;
    const uint64_t session = datagram->unit->session;
    for (size_t i = 0; i < agent->arbiter.verdicts.count; i++) {
        const struct copy_verdict *verdict = &agent->arbiter.verdicts.items[i];
        const struct channel *other = verdict->kind == COPY_NONE ? NULL : channel_resolve(verdict->original_channel);
        if (!channel_can_pair(own, other) || (own->is_settled && other->is_settled))
            continue;
        const bool own_stays = own->is_settled != other->is_settled
                                   ? own->is_settled
                                   : __builtin_ctz(own->line_bits) < __builtin_ctz(other->line_bits);
        reorder_find(reorder, scope_of(own_stays ? other : own, session))->likely_scope =
            scope_of(own_stays ? own : other, session);
    }
}

/* NULL if the datagram need not wait, nor pass others that do. */
static struct reordered_sequence *find_queue(struct agent *agent, struct agent_stream *stream,
                                             const struct datagram *datagram)
{
    const struct unit *unit = datagram->unit;
    const struct channel *channel = datagram->channel;
    struct reorder *reorder = &stream->reorder;
    for (size_t line = 0; UNLIKELY(reorder->waiting.count) && stream->feed->pairs && line < MAX_LINES; line++)
        if (channel->line_bits >> line & 1)
            reorder_merge(reorder, unit->scope, scope_of_line(channel, line, unit->session));
    if (UNLIKELY(channel->is_pairing))
        note_likely_pairs(agent, reorder, datagram);
    struct reordered_sequence *sequence = reorder_find(reorder, unit->scope);
    if (channel->is_settled)
        sequence->likely_scope = 0;
    /* A slower line may yet bring what came before the first datagram. Until lines are paired, so may any other. */
    if (UNLIKELY(!sequence->next) && channel->is_settled)
        sequence->next = stream->feed->settings->line_count > 1 ? 1 : (int64_t)unit->first;
    if (UNLIKELY(sequence->kept.entries.count || (int64_t)unit->first > sequence->next))
        return sequence;
    if (agent->arbiter.verdicts.items[agent->arbiter.verdicts.count - 1].kind == COPY_NONE)
        sequence->next = unit_end_number(unit);
    return NULL;
}

void agent_look_up_untimed(const struct agent_stream *stream, struct unit *unit)
{
    if (stream->hooks.codec->lookups)
        lookups_begin_unit(stream->hooks.codec->lookups, unit, 0);
}

bool agent_look_up_datagram(struct agent *agent, struct agent_stream *stream, const struct datagram *datagram,
                            size_t *fresh)
{
    struct lookups *lookups = datagram->codec->lookups;
    struct unit *unit = datagram->unit;
    const bool learns = lookups_learn(lookups);
    lookups_begin_unit(lookups, unit, learns ? scope_of(datagram->channel, unit->session) : 0);
    struct reordered_sequence *sequence =
        learns && unit->numbering && unit->count ? find_queue(agent, stream, datagram) : NULL;
    if (UNLIKELY(sequence)) {
        *fresh = keep(agent, stream, datagram, sequence);
        reorder_take_due(&stream->reorder, sequence, &agent->due);
        pass_on_due(agent, stream);
        return true;
    }
    const struct copy_verdict *verdict = agent->arbiter.verdicts.items;
    for (size_t first = 0; first < unit->count; first = verdict++->end)
        if (verdict->kind == COPY_NONE)
            lookups_take(lookups, unit, first, verdict->end);
    return false;
}

void agent_give_up_gaps(struct agent *agent, int64_t before_ns)
{
    for (size_t i = 0; i < agent->looking_up.count; i++) {
        struct agent_stream *stream = agent->looking_up.items[i];
        reorder_give_up(&stream->reorder, before_ns, &agent->due);
        pass_on_due(agent, stream);
        /* A copy can be stamped up to `lateness` before its original, and still be in time. */
        if (stream->hooks.codec->lookups)
            lookups_forget_answers(stream->hooks.codec->lookups,
                                   before_ns == INT64_MAX ? before_ns : before_ns - agent->options.lateness_ns);
    }
}

void agent_carry_lookups(struct agent *agent, size_t index, struct snapshot *snapshot)
{
    struct agent_stream *stream = &agent->streams.items[index];
    struct codec *codec = stream->hooks.codec;
    if (codec->lookups)
        lookups_carry(codec->lookups, snapshot);
    struct snapshot_section around;
    if ((!snapshot->is_loading && !stream->reorder.waiting.count && !codec->lookups) ||
        !snapshot_begin(snapshot, &around, "reorder"))
        return;
    reorder_carry(&stream->reorder, stream->feed->settings, codec, agent->spare_messages, snapshot);
    snapshot_end(snapshot, &around);
    if (snapshot->is_loading && !codec->lookups)
        *ARRAY_PUSH(agent->looking_up) = stream;
}
