#include "analyze/state/live.h"

#include <stdio.h>

#include "analyze/state/lane.h"
#include "analyze/state/messages.h"
#include "base/clock.h"
#include "base/log.h"

enum { INTAKE_BYTES = 16 << 20, LANE_BYTES = 16 << 20, PATIENCE_S = 5 };

struct state_intake {
    struct ring packets; /* each a struct packet and its bytes */
    bool waits;
    _Atomic uint64_t dropped, never_captured;
};

struct live_state {
    struct live_state_options options;
    struct state_intake *intakes;
    struct histories *histories;
    struct lane_clock clock;
    size_t lane_count;
    struct lane lanes[MAX_PROVIDERS];

    /* The decoding thread's */
    pthread_t thread;
    bool running;
    atomic_bool input_ended;
    _Atomic(struct decoder *) next_decoder; /* set after the options that go with it, and cleared once it is in use */
    struct messages *messages;
    struct rolling_history events;
    uint64_t dropped_events;
    bool warned;
    atomic_bool failed; /* set after `failure` */
    struct error failure;
};

static void *reserve(struct ring *ring, size_t length, bool waits, const atomic_bool *give_up)
{
    void *room;
    while (!(room = ring_reserve(ring, length)) && waits && ring_can_hold(ring, length) && !(give_up && *give_up)) {
        ring_publish(ring);
        clock_sleep_ns(200 * NS_PER_US);
    }
    return room;
}

void state_intake_add(struct state_intake *intake, const struct packet *packets, size_t count)
{
    size_t added = 0;
    for (struct packet *copy; added < count; added++) {
        const struct packet *packet = &packets[added];
        if (!(copy = reserve(&intake->packets, sizeof *copy + packet->length, intake->waits, NULL)))
            break;
        *copy = *packet;
        copy->data = memcpy(copy + 1, packet->data, packet->length);
    }
    ring_publish(&intake->packets);
    if (added < count)
        intake->dropped += count - added;
}

void state_intake_count_lost(struct state_intake *intake, uint64_t packets)
{
    if (intake && packets)
        intake->never_captured += packets;
}

static size_t decode_burst(struct live_state *state, struct state_intake *intake)
{
    struct packet packets[SOURCE_BURST];
    size_t count = 0, length;
    for (const struct packet *packet; count < SOURCE_BURST && (packet = ring_read(&intake->packets, &length));)
        packets[count++] = *packet;
    decoder_feed(messages_decoder(state->messages), packets, count);
    ring_release(&intake->packets);
    return count;
}

static void offer(struct live_state *state, struct lane *lane, const struct series_entry *event)
{
    if (lane->failed || !provider_wants(lane->provider, (const char *)event->bytes))
        return;
    int64_t *record = reserve(&lane->events, sizeof *record + event->length, state->options.replay, &lane->failed);
    if (record) {
        *record = event->time_ns;
        memcpy(record + 1, event->bytes, event->length);
        ring_publish(&lane->events);
    } else if (!lane->failed) {
        state->dropped_events++;
        if (!lane->warned)
            log_warning("the state provider %s lags and is missing events, so its state may be wrong", lane->name);
        lane->warned = true;
    }
}

static void keep(struct live_state *state, const struct series_entry *event)
{
    if (state->failed)
        return;
    history_move_to(state->events.generations[0], event->time_ns);
    history_add_event(state->events.generations[0], event->time_ns, event->bytes, event->length);
    if (rolling_check(&state->events, &state->failure)) {
        error_prefix(&state->failure, "the state history keeps no more events");
        state->failed = true;
    }
}

static void note_losses(struct live_state *state)
{
    struct loss_counters losses = messages_losses(state->messages);
    losses.dropped_events = state->dropped_events;
    for (struct state_intake *intake = state->intakes; intake < state->intakes + state->options.intake_count;
         intake++) {
        uint64_t dropped = intake->dropped;
        losses.dropped_packets += dropped + intake->never_captured;
        if (dropped && !state->warned)
            log_warning("decoding for the state providers lags and is missing packets, so the state may be wrong");
        state->warned |= dropped != 0;
    }
    struct history *history = state->events.generations[0];
    history_lock(history);
    history->footer.summary.losses = losses;
    history_unlock(history);
}

static void hand_on(struct live_state *state)
{
    for (struct series_entry event; messages_take(state->messages, &event);) {
        if (state->clock.begin_ns == TIME_NONE)
            state->clock.begin_ns = event.time_ns;
        keep(state, &event);
        for (size_t i = 0; i < state->lane_count; i++)
            offer(state, &state->lanes[i], &event);
    }
    state->clock.settled_ns = messages_settled_ns(state->messages);
    note_losses(state);
}

static void *decode(void *context)
{
    struct live_state *state = context;
    for (bool done = false; !done;) {
        bool ended = state->input_ended;
        struct decoder *next = state->next_decoder;
        size_t count = 0;
        for (size_t i = 0; i < state->options.intake_count; i++)
            count += decode_burst(state, &state->intakes[i]);
        if (!count && next) {
            messages_switch(state->messages, next, state->options.streams, state->options.lateness_ns);
            state->next_decoder = NULL;
        }
        if (!count && !state->options.replay)
            decoder_pass_time(messages_decoder(state->messages), clock_steady_ns());
        hand_on(state);
        done = ended && !count;
        if (!count && !done)
            clock_sleep_ns(NS_PER_MS);
    }
    decoder_finish(messages_decoder(state->messages));
    messages_end(state->messages);
    hand_on(state);
    state->clock.ended = true;
    return NULL;
}

static int open_lane(struct live_state *state, const struct node *name, struct error *err)
{
    struct lane *lane = &state->lanes[state->lane_count++];
    lane->name = provider_is_built_in(name->text) ? must_strdup(name->text) : node_file_path(name);
    lane->clock = &state->clock;
    lane->history = (struct rolling_history){state->histories, state->events.size};
    ring_init(&lane->events, LANE_BYTES);
    struct buffer report = {0};
    struct error cause;
    lane->provider = provider_open(lane->name, &report, &cause);
    fputs(buffer_text(&report), stderr);
    buffer_free(&report);
    if (!lane->provider)
        return node_error(name, err, "%s", cause.text);
    return rolling_open(&lane->history, state->options.folder, err);
}

static int start(struct live_state *state, struct error *err)
{
    const struct live_state_options *options = &state->options;
    const struct node *providers = options->settings->providers;
    state->events =
        (struct rolling_history){state->histories, options->settings->size / (node_item_count(providers) + 1)};
    if (!(state->messages = messages_create(options->streams, options->lateness_ns, err)) ||
        rolling_open(&state->events, options->folder, err))
        return -1;
    state->events.generations[0]->footer.summary.traces = 1;
    state->events.generations[0]->known_ns = INT64_MAX; /* it has no attributes to wait for */
    for (size_t i = 0; i < node_item_count(providers); i++)
        if (open_lane(state, node_item(providers, i), err))
            return -1;
    for (struct lane *lane = state->lanes; lane < state->lanes + state->lane_count; lane++)
        if (!(lane->running = pthread_create(&lane->thread, NULL, lane_run, lane) == 0))
            return error_set(err, "cannot start a thread for the state provider %s", lane->name);
    state->running = pthread_create(&state->thread, NULL, decode, state) == 0;
    return state->running ? 0 : error_set(err, "cannot start the thread that decodes for the state providers");
}

struct live_state *live_state_open(const struct live_state_options *options, struct error *err)
{
    struct live_state *state = must_calloc(1, sizeof *state);
    state->options = *options;
    state->histories = histories_create();
    state->clock.begin_ns = state->clock.settled_ns = TIME_NONE;
    state->intakes = must_calloc(options->intake_count, sizeof *state->intakes);
    for (size_t i = 0; i < options->intake_count; i++) {
        ring_init(&state->intakes[i].packets, INTAKE_BYTES);
        state->intakes[i].waits = options->replay;
    }
    if (start(state, err) == 0)
        return state;
    live_state_close(state);
    return NULL;
}

struct decoder *live_state_prepare(struct live_state *state, const struct stream_list *streams, int64_t lateness_ns,
                                   struct error *err)
{
    return messages_prepare(state->messages, streams, lateness_ns, err);
}

void live_state_follow(struct live_state *state, struct decoder *decoder, const struct stream_list *streams,
                       int64_t lateness_ns)
{
    state->options.streams = streams;
    state->options.lateness_ns = lateness_ns;
    state->next_decoder = decoder;
    while (state->next_decoder)
        clock_sleep_ns(200 * NS_PER_US);
}

static void end_decoding(struct live_state *state)
{
    state->input_ended = true;
    if (state->running)
        pthread_join(state->thread, NULL);
    state->running = false;
}

void live_state_finish(struct live_state *state)
{
    end_decoding(state);
    for (struct lane *lane = state->lanes; lane < state->lanes + state->lane_count; lane++) {
        pthread_join(lane->thread, NULL);
        lane->running = false;
    }
}

/* False if a provider is stuck in a hook. */
static bool stop_lanes(struct live_state *state)
{
    state->clock.hurried = true;
    struct timespec deadline = {time(NULL) + PATIENCE_S};
    bool stopped = true;
    for (struct lane *lane = state->lanes; lane < state->lanes + state->lane_count; lane++) {
        if (lane->running && pthread_timedjoin_np(lane->thread, NULL, &deadline)) {
            log_warning("the state provider %s does not return; leaving without it", lane->name);
            stopped = false;
        }
    }
    return stopped;
}

void live_state_close(struct live_state *state)
{
    if (!state)
        return;
    end_decoding(state);
    if (!stop_lanes(state))
        return; /* its thread still uses all of this */
    for (struct lane *lane = state->lanes; lane < state->lanes + state->lane_count; lane++) {
        provider_close(lane->provider);
        free(lane->events.words);
        free(lane->name);
    }
    for (size_t i = 0; i < state->options.intake_count; i++)
        free(state->intakes[i].packets.words);
    messages_free(state->messages);
    histories_free(state->histories);
    free(state->intakes);
    free(state);
}

struct histories *live_state_histories(const struct live_state *state)
{
    return state ? state->histories : NULL;
}

struct state_intake *live_state_intake(struct live_state *state, size_t index)
{
    return state ? &state->intakes[index] : NULL;
}

const char *live_state_failure(const struct live_state *state, size_t index)
{
    if (index == MAX_PROVIDERS)
        return state->failed ? state->failure.text : NULL;
    return state->lanes[index].failed ? state->lanes[index].failure.text : NULL;
}
