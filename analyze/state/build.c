#include "analyze/state/build.h"

#include "analyze/state/messages.h"
#include "analyze/state/packing.h"
#include "base/clock.h"
#include "collector/files/files.h"
#include "collector/files/progress.h"
#include "collector/traces/ctf.h"

enum { EVENTS_PER_CHECK = 4096, KNOWN_TYPES = 509 };

/* Each of the two inputs is one event ahead. One that has ended has the time INT64_MAX. */
struct build {
    const struct build_options *options;
    struct build_result *result;
    struct provider *provider;
    struct history *history;
    struct progress progress;
    struct missed missed;

    struct ctf_reader *traces;
    struct trace_event traced;
    uint64_t discards; /* of any kind, so far */
    struct buffer packed;
    struct known_type {
        const char *name;
        bool wanted;
    } known_types[KNOWN_TYPES];

    struct source *captures;
    bool captures_ended;
    struct messages *messages;
    struct series_entry message;
    struct field_list fields;
};

/* A packet tells of discards when it is opened, which is no later than they were. */
static void note_discards(struct build *build, int64_t time_ns)
{
    const struct ctf_losses lost = ctf_losses(build->traces);
    const uint64_t discards = lost.discarded_events + lost.discarded_packets + lost.uncounted_gaps;
    if (discards != build->discards)
        missed_add(&build->missed, (struct missed_span){MISSED_DISCARDED, time_ns, time_ns});
    build->discards = discards;
}

static int next_traced(struct build *build, struct error *err)
{
    const int64_t last_ns = build->traced.time_ns;
    int status = build->traces ? ctf_next(build->traces, &build->traced, err) : 0;
    if (build->traces)
        note_discards(build, last_ns ?: build->traced.time_ns);
    if (status == 0)
        build->traced.time_ns = INT64_MAX;
    return status < 0 ? -1 : 0;
}

static int next_message(struct build *build, struct error *err)
{
    build->message.time_ns = INT64_MAX;
    while (build->captures && !messages_take(build->messages, &build->message) && !build->captures_ended) {
        struct packet packets[SOURCE_BURST];
        int count = build->captures->receive(build->captures, packets, err);
        if (count == -1)
            return -1;
        if (count == SOURCE_ENDED) {
            decoder_finish(messages_decoder(build->messages));
            messages_end(build->messages);
            build->captures_ended = true;
        } else {
            decoder_feed(messages_decoder(build->messages), packets, count);
        }
    }
    return 0;
}

static int provider_failed(struct build *build, const struct trace_event *event, struct error *err)
{
    provider_explain(build->provider, event, &build->result->report, err);
    return error_prefix(err, "the provider %s failed", build->options->provider);
}

/* Matching globs is slow, and a trace's types can be known again by their addresses. */
static bool is_wanted(struct build *build, const struct trace_event *event)
{
    if (!build->provider->types || event != &build->traced)
        return provider_wants(build->provider, event->type);
    struct known_type *known = &build->known_types[(uintptr_t)event->type % KNOWN_TYPES];
    if (known->name != event->type)
        *known = (struct known_type){event->type, provider_wants(build->provider, event->type)};
    return known->wanted;
}

static int take_event(struct build *build, const struct trace_event *event, const uint8_t *packed, size_t length,
                      struct error *err)
{
    struct provider *provider = build->provider;
    history_move_to(build->history, event->time_ns);
    history_add_event(build->history, event->time_ns, packed, length);
    if (is_wanted(build, event) && provider->event(provider, event))
        return provider_failed(build, event, err);
    if (build->history->footer.summary.events % EVENTS_PER_CHECK)
        return 0;
    if (!build->captures)
        progress_show_share(&build->progress, ctf_share_read(build->traces), build->history->footer.summary.events,
                            "events");
    return blocks_check(&build->history->blocks, err);
}

static int take_next(struct build *build, struct error *err)
{
    if (build->traced.time_ns <= build->message.time_ns) {
        build->packed.length = 0;
        pack_event(&build->packed, &build->traced);
        return take_event(build, &build->traced, build->packed.data, build->packed.length, err)
                   ?: next_traced(build, err);
    }
    struct trace_event event = {build->message.time_ns};
    unpack_event(build->message.bytes, build->message.length, &build->fields, &event);
    return take_event(build, &event, build->message.bytes, build->message.length, err) ?: next_message(build, err);
}

static int run_provider(struct build *build, struct error *err)
{
    struct provider *provider = build->provider;
    provider->history = build->history;
    if (provider->init(provider))
        return provider_failed(build, NULL, err);
    int status = next_traced(build, err) ?: next_message(build, err);
    while (status == 0 && min_ns(build->traced.time_ns, build->message.time_ns) != INT64_MAX)
        status = take_next(build, err);
    if (status == 0 && provider->fini(provider))
        return provider_failed(build, NULL, err);
    return status;
}

static void note_losses(struct build *build)
{
    struct history_summary *summary = &build->history->footer.summary;
    summary->traces = build->options->capture_count;
    if (build->traces) {
        struct ctf_losses lost = ctf_losses(build->traces);
        summary->traces += ctf_trace_count(build->traces);
        summary->losses = (struct loss_counters){lost.discarded_events, lost.discarded_packets, lost.uncounted_gaps,
                                                 lost.moved_events};
    }
    if (build->captures) {
        struct source_status status;
        build->captures->read_status(build->captures, &status);
        struct loss_counters lost = messages_losses(build->messages);
        lost.dropped_packets = status.counters.dropped;
        if (lost.dropped_packets) /* a capture does not say when */
            missed_add(&build->missed, (struct missed_span){MISSED_OWN_DROP, summary->begin_ns, summary->end_ns});
        counters_add(loss_counter_set(), &summary->losses, &lost);
        decoder_print_warnings(messages_decoder(build->messages));
    }
}

static int open_parts(struct build *build, struct error *err)
{
    const struct build_options *options = build->options;
    struct file_options files = {.bias_ns = options->biases_ns, .progress = true};
    if (options->trace_count && !(build->traces = ctf_open(options->traces, options->trace_count, err)))
        return -1;
    if (options->capture_count &&
        (!(build->messages = messages_create(options->streams, options->lateness_ns, &build->missed, err)) ||
         !(build->captures = files_open(options->captures, options->capture_count, &files, err))))
        return -1;
    if (!(build->history = history_create(options->output, false, err)))
        return -1;
    return (build->provider = provider_open(options->provider, &build->result->report, err)) ? 0 : -1;
}

static void close_parts(struct build *build)
{
    provider_close(build->provider);
    history_free(build->history);
    ctf_close(build->traces);
    if (build->captures)
        build->captures->close(build->captures);
    messages_free(build->messages);
    buffer_free(&build->packed);
    free(build->fields.fields.items);
}

int history_build(const struct build_options *options, struct build_result *result, struct error *err)
{
    struct build build = {options, result, .missed = {PTHREAD_MUTEX_INITIALIZER}};
    int status = open_parts(&build, err);
    if (status == 0) {
        progress_start(&build.progress, true);
        provider_enter(build.provider);
        status = run_provider(&build, err);
        provider_leave(build.provider);
        progress_erase(&build.progress);
    }
    if (status == 0) {
        note_losses(&build);
        status = history_publish(build.history, &build.missed, err);
        missed_describe(&build.missed, INT64_MAX, &result->missed);
        result->summary = build.history->footer.summary;
        result->attributes = build.history->footer.attribute_count;
        result->bytes = build.history->blocks.length;
    }
    close_parts(&build);
    return status;
}
