/* An agent's start and end, its checkpoints, and the reading of its health. */
#include "base/clock.h"
#include "collector/lookups/lookups.h"
#include "correlate/agent_lookups.h"

void agent_output_init(struct agent_output *output, size_t shard_count)
{
    *output = (struct agent_output){{must_calloc(shard_count + 1, sizeof *output->events.lists)}};
}

void agent_output_clear(struct agent_output *output, size_t shard_count)
{
    for (size_t i = 0; i <= shard_count; i++)
        output->events.lists[i].words.count = 0;
    output->events.text.length = output->orders.length = 0;
    findings_clear(&output->findings);
}

void agent_output_free(struct agent_output *output, size_t shard_count)
{
    for (size_t i = 0; i <= shard_count; i++)
        free(output->events.lists[i].words.items);
    free(output->events.lists);
    buffer_free(&output->events.text);
    buffer_free(&output->orders);
    findings_free(&output->findings);
}

static int open_stream(struct agent *agent, uint32_t first_line, struct error *err)
{
    const struct agent_options *options = &agent->options;
    const size_t index = agent->streams.count;
    const struct stream_settings *settings = &options->streams->items[index];
    struct codec *codec = settings->is_tap ? tap_codec_open(options->streams, settings, options->origins)
                                           : codec_open(&settings->codec, err);
    if (!codec)
        return -1;
    struct agent_stream *stream = ARRAY_PUSH(agent->streams);
    *stream = (struct agent_stream){agent,
                                    &agent->arbiter.feeds[index],
                                    {.codec = codec, .counters = &agent->counters[index], .stream = index},
                                    .has_channels = !settings->is_tap && !codec->per_packet,
                                    .first_arrival = NO_ARRIVAL,
                                    .first_line = first_line};
    agent_connect_stream(stream);
    if (lookups_attach(codec, options->streams, index, stream->hooks.counters, err))
        return -1;
    if (codec->lookups) {
        *ARRAY_PUSH(agent->looking_up) = stream;
        stream->reads_routes = lookups_read_routes(codec->lookups);
    }
    agent->traits[index] = (struct stream_traits){codec->frame != NULL, codec->per_packet, codec->spans_connections};
    for (size_t i = 0; i < settings->channel_count; i++)
        if (channel_agent(&agent->traits[index], index, i, options->agent_count, options->second_agent_has_tcp) ==
            options->index)
            channels_add_named(&agent->arbiter.channels, stream->feed, i);
    return 0;
}

struct agent *agent_create(const struct agent_options *options, struct error *err)
{
    const struct stream_list *streams = options->streams;
    struct agent *agent = must_calloc(1, sizeof *agent);
    agent->options = *options;
    arbiter_init(&agent->arbiter, streams, options->lateness_ns, options->index, options->receiver_count,
                 options->origins);
    agent->watermark_ns = TIME_NONE;
    agent->tcp = tcp_table_create(&agent->watermark_ns);
    agent->tcp_waiting_since_ns = INT64_MAX;
    agent->traits = must_calloc(streams->count, sizeof *agent->traits);
    agent->counters = must_calloc(streams->count, sizeof *agent->counters);
    agent->batch.messages = must_calloc(BATCH_MESSAGES + MAX_UNIT_MESSAGES, sizeof(struct message));
    agent->spare_messages = must_calloc(MAX_UNIT_MESSAGES, sizeof(struct message));
    agent->entries = must_calloc(MAX_UNIT_MESSAGES, sizeof(struct message));
    for (size_t line = 0; line < MAX_LINES; line++)
        agent->burst_ends[line] = agent->bursts[line];
    ARRAY_RESERVE(agent->streams, streams->count); /* the hooks point at them */
    for (uint32_t i = 0, first_line = 0; i < streams->count; first_line += streams->items[i++].line_count) {
        if (open_stream(agent, first_line, err)) {
            agent_free(agent);
            return NULL;
        }
    }
    return agent;
}

void agent_free(struct agent *agent)
{
    if (!agent)
        return;
    for (size_t i = 0; i < agent->streams.count; i++) {
        struct agent_stream *stream = &agent->streams.items[i];
        for (size_t n = 0; n < stream->matchers.count; n++)
            step_matcher_free(stream->matchers.items[n]);
        free(stream->matchers.items);
        reorder_free(&stream->reorder);
        order_reader_free(stream->orders);
        stream->hooks.codec->close(stream->hooks.codec);
    }
    arbiter_free(&agent->arbiter);
    tcp_table_free(agent->tcp);
    free(agent->streams.items);
    free(agent->looking_up.items);
    free(agent->due.items);
    free(agent->traits);
    free(agent->counters);
    free(agent->batch.messages);
    free(agent->spare_messages);
    free(agent->entries);
    free(agent);
}

struct codec *agent_codec(const struct agent *agent, size_t stream)
{
    return agent->streams.items[stream].hooks.codec;
}

const struct stream_traits *agent_traits(const struct agent *agent)
{
    return agent->traits;
}

const struct stream_counters *agent_counters(const struct agent *agent)
{
    return agent->counters;
}

struct step_matcher *agent_add_step(struct agent *agent, size_t index, const struct step_match *match,
                                    struct error *err)
{
    struct agent_stream *stream = &agent->streams.items[index];
    struct step_matcher *matcher =
        step_matcher_create(match, stream->feed->settings, stream->hooks.codec, agent->options.origins, err);
    if (matcher) {
        *ARRAY_PUSH(stream->matchers) = matcher;
        stream->reads_routes |= step_matcher_reads_routes(matcher);
    }
    return matcher;
}

int agent_read_orders(struct agent *agent, struct error *err)
{
    for (size_t i = 0; i < agent->streams.count; i++) {
        struct agent_stream *stream = &agent->streams.items[i];
        const struct stream_settings *settings = stream->feed->settings;
        if (settings->has_orders && !(stream->orders = order_reader_create(settings, i, stream->hooks.codec, err)))
            return -1;
        stream->reads_routes |= settings->has_orders;
    }
    return 0;
}

void agent_set_visitor(struct agent *agent, unit_visitor *visit, void *context)
{
    agent->visit = visit;
    agent->visit_context = context;
    for (size_t i = 0; i < agent->streams.count; i++)
        agent->streams.items[i].reads_routes = true;
}

void agent_see_drops(struct agent *agent, size_t receiver, const struct reception *reception)
{
    arbiter_see_drops(&agent->arbiter, receiver, reception);
}

void agent_advance(struct agent *agent, int64_t progress_ns, struct agent_output *output)
{
    agent_use_output(agent, output);
    const int64_t watermark_ns = progress_ns - agent->options.lateness_ns;
    if (agent->tcp_waiting_since_ns < watermark_ns)
        agent->tcp_waiting_since_ns = tcp_table_release(agent->tcp, watermark_ns);
    agent_give_up_gaps(agent, watermark_ns);
    agent->watermark_ns = watermark_ns;
    arbiter_advance(&agent->arbiter, progress_ns);
}

void agent_end_clock(struct agent *agent, int64_t progress_ns, bool ends_input, struct agent_output *output)
{
    agent_use_output(agent, output);
    if (ends_input)
        tcp_table_finish(agent->tcp);
    agent->tcp_waiting_since_ns = ends_input ? INT64_MAX : tcp_table_release(agent->tcp, INT64_MAX);
    agent_give_up_gaps(agent, INT64_MAX);
    arbiter_end_clock(&agent->arbiter, progress_ns);
    if (!ends_input) {
        agent->watermark_ns = TIME_NONE;
        feed_context_set_start(&agent->arbiter.context, TIME_NONE);
    }
}

void agent_read(struct agent *agent, struct health_draft *draft)
{
    struct arbiter *arbiter = &agent->arbiter;
    struct health *health = &draft->health;
    for (size_t i = 0; i < agent->streams.count; i++) {
        struct feed *feed = &arbiter->feeds[i];
        struct stream_health *sum = &health->streams[i];
        counters_add(stream_counter_set(), &sum->decoding, &agent->counters[i]);
        counters_add(feed_counter_set(), &sum->feed, &feed->counters);
        sum->coarse |= agent->streams.items[i].coarse;
        for (size_t line = 0; line < feed->settings->line_count; line++) {
            counters_add(line_counter_set(), &sum->lines[line].counters, &feed->lines[line]);
            health_draft_take_latencies(draft, i, line, feed->leads[line]);
        }
        health_draft_take_latencies(draft, i, TIME_TO_FILL, feed->time_to_fill);
    }
    const size_t channel_count = channels_read(&arbiter->channels, health->time_ns, NULL);
    channels_read(&arbiter->channels, health->time_ns, health_draft_add_channels(draft, channel_count));
    for (size_t i = 0; i < arbiter->senders.all.count; i++)
        *ARRAY_PUSH(draft->senders) =
            senders_read(&arbiter->senders.all.items[i], &arbiter->sequences, health->time_ns);
}
