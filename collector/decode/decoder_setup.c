#include <stdio.h>
#include <string.h>

#include "collector/decode/decoder_state.h"
#include "collector/decode/tap_codec.h"

static int open_stream(struct decoder *decoder, const struct stream_list *streams, struct selector *selectors,
                       struct error *err)
{
    size_t index = decoder->stream_count;
    const struct stream_settings *settings = &streams->items[index];
    struct codec *codec =
        settings->is_tap ? tap_codec_open(streams, settings, decoder->origins) : codec_open(&settings->codec, err);
    if (!codec)
        return -1;
    struct stream_decoder *stream = &decoder->streams[decoder->stream_count++];
    *stream = (struct stream_decoder){
        decoder, settings, {.codec = codec, .counters = &decoder->totals.streams[index], .stream = index}};
    stream->routes.quick_id = settings->is_tap ? MESSAGE_HAS_NUMERIC_ID : MESSAGE_HAS_SEQ;
    stream->destination_mask = settings->is_tap || settings->has_lines ? 0 : UINT64_MAX;
    decoder_connect_stream(stream);
    decoder->time.has_wire |= !settings->is_tap;
    for (size_t i = 0; i < settings->line_count; i++) {
        selectors[decoder->line_count] = settings->lines[i].selector;
        struct stamp_format stamps = selector_stamp_format(&settings->lines[i].selector);
        decoder->lines[decoder->line_count++] =
            (struct line_decoder){stream, settings->offset_ns, i, index, settings->is_tap, stamps};
    }
    return 0;
}

struct decoder *decoder_create(const struct stream_list *streams, int64_t lateness_ns, struct origin_table *origins,
                               struct error *err)
{
    struct decoder *decoder = must_calloc(1, sizeof *decoder);
    decoder->peeler = peeler_create();
    decoder->tcp = tcp_table_create(&decoder->time.watermark_ns);
    decoder->origins = origins;
    decoder->datagram_messages = must_calloc(MAX_UNIT_MESSAGES, sizeof(struct message));
    decoder->frame_messages = must_calloc(MAX_UNIT_MESSAGES, sizeof(struct message));
    decoder->batch = &decoder->unwanted;
    decoder->tcp_waiting_since_ns = INT64_MAX;
    decoder->open_arrival = SIZE_MAX;
    decoder->idle_from_ns = decoder->idle_progress_ns = TIME_NONE;
    event_time_init(&decoder->time, lateness_ns, false);
    for (size_t i = 0; i < MAX_SOURCES; i++) {
        decoder->clocks[i] = (struct source_clock){.error_ns = ERROR_UNKNOWN, .checked_ns = TIME_NONE};
        /* Until a live source gives its own name. An export remembers only the number. */
        snprintf(decoder->clocks[i].name, NAME_BYTES, "source %zu", i);
    }

    struct selector selectors[MAX_SELECTORS];
    bool failed = false;
    while (decoder->stream_count < streams->count && !failed)
        failed = open_stream(decoder, streams, selectors, err);
    if (failed || !(decoder->classifier = classifier_create(selectors, decoder->line_count, err))) {
        decoder_free(decoder);
        return NULL;
    }
    decoder->stamps = classifier_stamps(decoder->classifier);
    return decoder;
}

void decoder_free(struct decoder *decoder)
{
    if (!decoder)
        return;
    for (struct stream_decoder *stream = decoder->streams; stream < decoder->streams + decoder->stream_count;
         stream++) {
        routes_free(&stream->routes);
        stream->hooks.codec->close(stream->hooks.codec);
    }
    if (decoder->classifier)
        classifier_free(decoder->classifier);
    peeler_free(decoder->peeler);
    tcp_table_free(decoder->tcp);
    event_batch_free(&decoder->unwanted);
    free(decoder->datagram_messages);
    free(decoder->frame_messages);
    free(decoder);
}

void decoder_set_visitor(struct decoder *decoder, unit_visitor *visit, void *context)
{
    decoder->visit = visit;
    decoder->visit_context = context;
}

void decoder_show_earlier_copies(struct decoder *decoder)
{
    decoder->shows_earlier_copies = true;
}

void decoder_read_ahead(struct decoder *decoder)
{
    decoder->read_ahead_bytes = 16384; /* beyond a burst of small packets */
}

struct codec *decoder_codec(const struct decoder *decoder, size_t stream)
{
    return decoder->streams[stream].hooks.codec;
}

uint64_t decoder_flow_of(const struct layers *layers)
{
    return flow_hash(layers, false);
}

const struct decoding_totals *decoder_totals(struct decoder *decoder)
{
    decoder->totals.layers = *peeler_counters(decoder->peeler);
    return &decoder->totals;
}

int64_t decoder_progress_ns(const struct decoder *decoder)
{
    return decoder->time.progress_ns;
}

int decoder_add_step(struct decoder *decoder, size_t path, size_t step, const struct step_match *match,
                     struct error *err)
{
    struct stream_decoder *stream = &decoder->streams[match->stream];
    struct step_matcher *matcher = step_matcher_create(match, stream->hooks.codec, err);
    if (!matcher)
        return -1;
    routes_add(&stream->routes, matcher, path, step);
    return (int)step_matcher_dimensions(matcher);
}

void decoder_switch_batch(struct decoder *decoder, struct event_batch *batch)
{
    const struct incident *drop = &decoder->own_drop;
    int64_t progress_ns = decoder->time.progress_ns;
    /* Soon enough for the journeys that it touched, which wait for their reason only so long. */
    if (drop->count && progress_ns > drop->begin_ns + OWN_DROP_REPORT_NS)
        decoder_report_drop(decoder);
    decoder->batch->progress_ns = progress_ns;
    decoder->batch->progress_is_sure = decoder->time.witnesses[TIME_WITNESSES - 1] != TIME_NONE;
    decoding_totals_copy(&decoder->batch->totals, decoder_totals(decoder), decoder->stream_count);
    decoder->batch = batch ? batch : &decoder->unwanted;
    event_batch_clear(decoder->batch);
}
