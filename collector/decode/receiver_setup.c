/* A receiver's start and end, and the reading of what it has learnt. */
#include <stdlib.h>

#include "collector/decode/receiver_state.h"

static void start_clock(struct receiver *receiver, bool has_wire)
{
    event_time_init(&receiver->time, receiver->options.lateness_ns, has_wire);
    receiver->reception.progress_ns = receiver->next_checkpoint_ns = TIME_NONE;
    receiver->latest_ns = 0;
    for (size_t i = 0; i < receiver->options.streams->count; i++)
        receiver->streams[i].heard.last_ns = 0;
}

static void add_stream(struct receiver *receiver, size_t index, struct selector *selectors)
{
    const struct stream_settings *settings = &receiver->options.streams->items[index];
    struct received_stream *stream = &receiver->streams[index];
    *stream = (struct received_stream){settings, receiver->options.traits[index]};
    stream->segment_spread = stream->traits.spans_connections ? SPREAD_BY_STREAM : SPREAD_BY_FLOW;
    /* Which destinations of plain lines are one channel shows only in what they carry. */
    stream->datagram_spread = settings->is_tap           ? SPREAD_BY_RUN
                              : settings->line_count > 1 ? SPREAD_BY_STREAM
                                                         : stream->segment_spread;
    for (size_t i = 0; i < settings->line_count; i++) {
        const struct selector *selector = &settings->lines[i].selector;
        selectors[receiver->lines.count] = *selector;
        *ARRAY_PUSH(receiver->lines) = (struct received_line){stream,
                                                              settings->offset_ns,
                                                              index,
                                                              i,
                                                              stream->traits.runs_on_tcp ? IPPROTO_TCP : IPPROTO_UDP,
                                                              selector_stamp_format(selector)};
    }
}

struct receiver *receiver_create(const struct receiver_options *options, struct error *err)
{
    const struct stream_list *streams = options->streams;
    struct receiver *receiver = must_calloc(1, sizeof *receiver);
    receiver->options = *options;
    receiver->peeler = peeler_create();
    receiver->streams = must_calloc(streams->count, sizeof *receiver->streams);
    receiver->idle_from_ns = receiver->idle_progress_ns = TIME_NONE;
    for (size_t i = 0; i < MAX_SOURCES; i++) {
        receiver->clocks[i] = (struct source_clock){.error_ns = ERROR_UNKNOWN, .checked_ns = TIME_NONE};
        /* Until a live source gives its own name. An export remembers only the number. */
        snprintf(receiver->clocks[i].name, NAME_BYTES, "source %zu", i);
    }
    struct selector *selectors = must_calloc(streams->count * MAX_LINES, sizeof *selectors);
    bool has_wire = false;
    for (size_t i = 0; i < streams->count; i++) {
        add_stream(receiver, i, selectors);
        has_wire |= !streams->items[i].is_tap;
    }
    receiver->wire_has_capture_time = has_wire;
    for (const struct received_line *line = receiver->lines.items; line < receiver->lines.items + receiver->lines.count;
         line++)
        receiver->wire_has_capture_time &= line->stream->settings->is_tap || (!line->offset_ns && !line->stamps.kind);
    receiver->options.traits = NULL;
    start_clock(receiver, has_wire);
    receiver->classifier = classifier_create(selectors, receiver->lines.count, err);
    free(selectors);
    if (!receiver->classifier) {
        receiver_free(receiver);
        return NULL;
    }
    receiver->flows = classifier_flows(receiver->classifier);
    receiver->stamps = classifier_stamps(receiver->classifier);
    return receiver;
}

void reception_free(struct reception *reception)
{
    free(reception->heard.items);
    free(reception->own_drops.items);
}

void receiver_free(struct receiver *receiver)
{
    if (!receiver)
        return;
    classifier_free(receiver->classifier);
    peeler_free(receiver->peeler);
    reception_free(&receiver->reception);
    free(receiver->unowned.list.items);
    free(receiver->heard_streams.items);
    free(receiver->joined_rests.items);
    free(receiver->lines.items);
    free(receiver->streams);
    free(receiver);
}

void receiver_reach_checkpoint(struct receiver *receiver)
{
    enum { FEW_PACKETS = 256 };
    struct reception *reception = &receiver->reception;
    const int64_t progress_ns = receiver->time.progress_ns;
    receiver->next_checkpoint_ns = (progress_ns / CHECKPOINT_NS + 1) * CHECKPOINT_NS;
    receiver->is_minor = receiver->options.has_minor_checkpoints && !reception->ends_clock &&
                         (!receiver->is_at_checkpoint || receiver->is_minor) &&
                         reception->packets.received - receiver->received_at_major < FEW_PACKETS &&
                         progress_ns / NS_PER_S == reception->progress_ns / NS_PER_S &&
                         !reception->growing_drop.count && !reception->own_drops.count;
    receiver->is_at_checkpoint = true;
    if (receiver->is_minor) {
        receiver->minor_ns = progress_ns;
        return;
    }
    reception->progress_ns = progress_ns;
    receiver->received_at_major = reception->packets.received;
}

bool receiver_pass_minor(struct receiver *receiver, struct minor_checkpoint *checkpoint)
{
    if (!receiver->is_minor)
        return false;
    *checkpoint = (struct minor_checkpoint){receiver->reception.packets.received, receiver->minor_ns};
    receiver->is_minor = receiver->is_at_checkpoint = false;
    return true;
}

bool receiver_is_at_checkpoint(const struct receiver *receiver)
{
    return receiver->is_at_checkpoint;
}

int64_t receiver_progress_ns(const struct receiver *receiver)
{
    return receiver->time.progress_ns;
}

int64_t receiver_likely_time_ns(const struct receiver *receiver)
{
    return receiver->time.progress_ns == TIME_NONE ? event_time_when_idle(&receiver->time) : receiver->time.progress_ns;
}

void receiver_finish(struct receiver *receiver)
{
    /* No second witness will come for the last packet, so it is believed unless it is far off. */
    int64_t last_ns = event_time_latest(&receiver->time)[0], agreed_ns = event_time_when_idle(&receiver->time);
    receiver_advance(receiver, last_ns < agreed_ns + LONG_JUMP_NS ? max_ns(last_ns, agreed_ns) : agreed_ns);
    receiver->reception.progress_ns = receiver->time.progress_ns;
    receiver_report_drop(receiver);
}

void receiver_read(struct receiver *receiver, struct reception *reception)
{
    struct reception *own = &receiver->reception;
    /* Soon enough for the journeys that it touched, which wait for their reason only so long. */
    if (own->ends_clock || own->progress_ns > own->growing_drop.begin_ns + OWN_DROP_REPORT_NS)
        receiver_report_drop(receiver);
    for (size_t i = 0; i < receiver->heard_streams.count; i++) {
        struct received_stream *stream = &receiver->streams[receiver->heard_streams.items[i]];
        *ARRAY_PUSH(own->heard) = stream->heard;
        stream->heard_reach_ns = 0;
    }
    receiver->heard_streams.count = 0;
    receiver->is_at_checkpoint = false;
    own->packets.matched = own->packets.received - receiver->unselected;
    own->packets.clock_steps += own->ends_clock;
    own->progress_is_sure = receiver->time.witnesses[TIME_WITNESSES - 1] != TIME_NONE;
    own->layers = *peeler_counters(receiver->peeler);

    /* The two trade their arrays, so that neither allocates. */
    const struct reception emptied = *reception;
    *reception = *own;
    reception->packets.received -= receiver->uncounted;
    own->heard = emptied.heard;
    own->own_drops = emptied.own_drops;
    own->heard.count = own->own_drops.count = 0;
    if (own->ends_clock)
        start_clock(receiver, receiver->time.has_wire);
    own->ends_clock = false;
}
