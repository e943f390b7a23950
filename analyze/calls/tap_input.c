#include "analyze/calls/tap_input.h"

#include "base/clock.h"
#include "collector/files/files.h"
#include "collector/traces/tap_order.h"
#include "correlate/decoder.h"

#define LATENESS_NS (100 * NS_PER_MS)

struct tap_input {
    struct tap_calls *calls;
    struct tap_order *order;
    uint64_t packet;
    struct origin_table *origins;
    struct decoder *decoder;
    struct stream_list streams;
};

static void read_calls(void *context, const struct tap_datagram *datagram)
{
    struct tap_input *input = context;
    input->packet = datagram->packet;
    tap_calls_take(input->calls, datagram->data, datagram->length);
}

static void take_datagram(void *context, const struct decoded *decoded)
{
    struct tap_input *input = context;
    const struct unit *unit = decoded->unit;
    /* One that the capture cut short shows as lost. */
    if (decoded->verdicts->kind != COPY_NONE || unit->layers->payload_missing)
        return;
    const struct tap_datagram datagram = {unit->session,        unit->first, unit->time_ns,
                                          decoded->last_packet, unit->data,  unit->length};
    if (unit->numbering)
        tap_order_add(input->order, &datagram);
    else
        read_calls(input, &datagram); /* which counts a damaged header */
}

struct tap_input *tap_input_create(const struct trace_request *request, struct trace_facts *facts,
                                   struct tap_call_options options, int64_t lateness_ns, struct error *err)
{
    struct tap_input *input = must_calloc(1, sizeof *input);
    stream_list_of_one(&input->streams, &(struct codec_settings){.protocol = "tap"}, NULL);
    input->origins = origin_table_create();
    input->order = tap_order_create(lateness_ns, read_calls, input);
    if (!(input->calls = tap_calls_create(request, facts, options, err)) ||
        !(input->decoder = decoder_create(&input->streams, lateness_ns, input->origins, err))) {
        tap_input_free(input);
        return NULL;
    }
    decoder_set_visitor(input->decoder, take_datagram, input);
    return input;
}

void tap_input_take(struct tap_input *input, const struct packet *packets, size_t count)
{
    decoder_feed(input->decoder, packets, count);
}

uint64_t tap_input_packet(const struct tap_input *input)
{
    return input->packet;
}

void tap_input_free(struct tap_input *input)
{
    if (!input)
        return;
    tap_order_free(input->order);
    if (input->calls)
        tap_calls_free(input->calls);
    decoder_free(input->decoder);
    origin_table_free(input->origins);
    free(input);
}

int tap_read_calls(const struct trace_request *request, struct trace_facts *facts, struct error *err)
{
    struct tap_input *input = tap_input_create(request, facts, (struct tap_call_options){0}, LATENESS_NS, err);
    struct source *files = input ? files_open(&request->path, 1, &(struct file_options){.progress = true}, err) : NULL;
    int count = -1;
    if (files) {
        struct packet packets[SOURCE_BURST];
        while ((count = files->receive(files, packets, err)) >= 0)
            tap_input_take(input, packets, count);
        files->close(files);
    }
    tap_input_free(input);
    return count == SOURCE_ENDED ? 0 : -1;
}
