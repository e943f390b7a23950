#include "correlate/decoder.h"

#include "base/clock.h"
#include "collector/decode/decoding_warnings.h"

/* A visitor may keep an origin's index while its message waits for `lateness`. */
#define ORIGIN_MARGIN_NS (10 * NS_PER_S)

struct decoder {
    struct agent_options options;
    struct receiver *receiver;
    struct agent *agent;
    struct arrivals arrivals;
    struct reception reception;
    struct agent_output output; /* of which only the incidents are read */
    incident_visitor *visit_incident;
    void *incident_context;
};

struct decoder *decoder_create(const struct stream_list *streams, int64_t lateness_ns, struct origin_table *origins,
                               struct error *err)
{
    struct decoder *decoder = must_calloc(1, sizeof *decoder);
    decoder->options = (struct agent_options){streams, lateness_ns, origins, .agent_count = 1, .receiver_count = 1};
    decoder->reception.progress_ns = TIME_NONE;
    agent_output_init(&decoder->output, 0);
    if ((decoder->agent = agent_create(&decoder->options, err)))
        decoder->receiver = receiver_create(
            &(struct receiver_options){streams, agent_traits(decoder->agent), lateness_ns, origins, 1, 0}, err);
    if (decoder->receiver)
        return decoder;
    decoder_free(decoder);
    return NULL;
}

void decoder_free(struct decoder *decoder)
{
    if (!decoder)
        return;
    receiver_free(decoder->receiver);
    agent_free(decoder->agent);
    agent_output_free(&decoder->output, 0);
    reception_free(&decoder->reception);
    free(decoder->arrivals.list.items);
    free(decoder);
}

void decoder_set_visitor(struct decoder *decoder, unit_visitor *visit, void *context)
{
    agent_set_visitor(decoder->agent, visit, context);
}

void decoder_set_incident_visitor(struct decoder *decoder, incident_visitor *visit, void *context)
{
    decoder->visit_incident = visit;
    decoder->incident_context = context;
}

static void show_findings(struct decoder *decoder)
{
    struct findings *findings = &decoder->output.findings;
    for (size_t i = 0; decoder->visit_incident && i < findings->incidents.count; i++)
        decoder->visit_incident(decoder->incident_context, &findings->incidents.items[i]);
    findings_clear(findings);
}

struct codec *decoder_codec(const struct decoder *decoder, size_t stream)
{
    return agent_codec(decoder->agent, stream);
}

static void pass_checkpoint(struct decoder *decoder, bool ends_input)
{
    struct reception *reception = &decoder->reception;
    receiver_read(decoder->receiver, reception);
    agent_see_drops(decoder->agent, 0, reception);
    if (reception->progress_ns != TIME_NONE) {
        agent_advance(decoder->agent, reception->progress_ns, &decoder->output);
        origin_table_release(decoder->options.origins,
                             reception->progress_ns - 2 * decoder->options.lateness_ns - ORIGIN_MARGIN_NS);
    }
    if (reception->ends_clock || ends_input)
        agent_end_clock(decoder->agent, reception->progress_ns, ends_input, &decoder->output);
    if (reception->ends_clock)
        reception->progress_ns = TIME_NONE;
}

void decoder_feed(struct decoder *decoder, const struct packet *packets, size_t count)
{
    for (size_t i = 0; i < count;) {
        decoder->arrivals.list.count = 0;
        i += receiver_take(decoder->receiver, &packets[i], 1, &decoder->arrivals, false);
        agent_take(decoder->agent, decoder->arrivals.list.items, decoder->arrivals.list.count, &decoder->output);
        if (receiver_is_at_checkpoint(decoder->receiver))
            pass_checkpoint(decoder, false);
        show_findings(decoder);
    }
}

void decoder_pass_time(struct decoder *decoder, int64_t steady_ns)
{
    receiver_pass_time(decoder->receiver, steady_ns);
    if (receiver_is_at_checkpoint(decoder->receiver))
        pass_checkpoint(decoder, false);
    show_findings(decoder);
}

void decoder_finish(struct decoder *decoder)
{
    receiver_finish(decoder->receiver);
    pass_checkpoint(decoder, true);
    show_findings(decoder);
}

int64_t decoder_progress_ns(const struct decoder *decoder)
{
    return decoder->reception.progress_ns;
}

void decoder_carry(struct decoder *decoder, struct snapshot *snapshot)
{
    struct snapshot_section around;
    receiver_read(decoder->receiver, &decoder->reception);
    agent_see_drops(decoder->agent, 0, &decoder->reception);
    if (snapshot_begin(snapshot, &around, "receiver")) {
        receiver_carry(decoder->receiver, snapshot);
        snapshot_end(snapshot, &around);
    }
    agents_carry(&decoder->agent, 1, decoder->receiver, snapshot);
    receiver_read(decoder->receiver, &decoder->reception);
}

void decoder_print_warnings(const struct decoder *decoder)
{
    decoding_warnings_print(decoder->options.streams, &decoder->reception.layers, agent_counters(decoder->agent));
}
