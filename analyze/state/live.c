#include "analyze/state/live.h"

#include <stdio.h>

#include "analyze/state/lane.h"
#include "analyze/state/lasting/rolling_set.h"
#include "analyze/state/messages.h"
#include "base/clock.h"
#include "base/log.h"

enum { INTAKE_BYTES = 16 << 20, LANE_BYTES = 16 << 20, CATCHING_UP_S = 2, PATIENCE_S = 5 };

struct waiting_packet {
    struct packet packet;
    int64_t position_ns; /* its intake's, when it was added */
};

struct state_intake {
    struct ring packets; /* each a struct waiting_packet and its bytes */
    bool waits;
    _Atomic uint64_t dropped, never_captured, outages;
    _Atomic int64_t position_ns;
    int64_t decoded_position_ns; /* the decoding thread's */
};

struct live_state {
    struct live_state_options options;
    struct state_intake *intakes;
    struct histories *histories;
    struct rolling_set kept;
    struct lane_clock clock;
    size_t lane_count;
    struct lane lanes[MAX_PROVIDERS];

    /* The decoding thread's */
    pthread_t thread;
    bool running;
    atomic_bool input_ended;
    _Atomic(struct decoder *) next_decoder; /* set after the options that go with it, and cleared once it is in use */
    struct messages *messages;
    struct rolling_history *events;
    uint64_t dropped_events, noted_drops;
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
    for (struct waiting_packet *copy; added < count; added++) {
        const struct packet *packet = &packets[added];
        if (!(copy = reserve(&intake->packets, sizeof *copy + packet->length, intake->waits, NULL)))
            break;
        *copy = (struct waiting_packet){*packet, atomic_load_explicit(&intake->position_ns, memory_order_relaxed)};
        copy->packet.data = memcpy(copy + 1, packet->data, packet->length);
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

void state_intake_pass_time(struct state_intake *intake, int64_t position_ns, bool a_source_is_down)
{
    if (!intake)
        return;
    intake->outages += a_source_is_down;
    intake->position_ns = position_ns;
}

/* Of those with packets, the one furthest behind, so that backlogs are decoded in order of time. */
static struct state_intake *next_intake(struct live_state *state)
{
    struct state_intake *next = NULL;
    for (struct state_intake *intake = state->intakes; intake < state->intakes + state->options.intake_count; intake++)
        if (!ring_is_empty(&intake->packets) && (!next || intake->decoded_position_ns < next->decoded_position_ns))
            next = intake;
    return next;
}

static int64_t slowest_position_ns(const struct live_state *state)
{
    int64_t position_ns = INT64_MAX;
    for (size_t i = 0; i < state->options.intake_count; i++)
        position_ns = min_ns(position_ns, state->intakes[i].position_ns);
    return position_ns;
}

static size_t decode_burst(struct live_state *state, struct state_intake *intake)
{
    struct packet packets[SOURCE_BURST];
    size_t count = 0, length;
    for (const struct waiting_packet *next; count < SOURCE_BURST && (next = ring_read(&intake->packets, &length));) {
        packets[count++] = next->packet;
        intake->decoded_position_ns = next->position_ns;
    }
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
        missed_add(&state->histories->missed, (struct missed_span){MISSED_PROVIDER_LAG, event->time_ns});
        if (!lane->warned)
            log_warning("the state provider %s lags and is missing events, so its state may be wrong", lane->name);
        lane->warned = true;
    }
}

static void check_events(struct live_state *state, int64_t until_ns)
{
    if (!state->failed && rolling_history_check(state->events, until_ns, &state->failure)) {
        error_prefix(&state->failure, "the state history keeps no more events");
        state->failed = true;
    }
}

static void keep(struct live_state *state, const struct series_entry *event)
{
    if (state->failed)
        return;
    const int64_t time_ns = messages_settled_ns(state->messages); /* the event's own, unless the clock was set back */
    history_move_to(state->events->current.history, time_ns);
    history_add_event(state->events->current.history, time_ns, event->bytes, event->length);
    check_events(state, time_ns);
}

/* Live, what was dropped is newer than what the providers have had. A capture does not say when it was. */
static void note_own_drops(struct live_state *state, uint64_t drops)
{
    if (drops == state->noted_drops || state->clock.begin_ns == TIME_NONE)
        return;
    const int64_t settled_ns = state->clock.settled_ns;
    const int64_t begin_ns = state->options.replay || settled_ns == TIME_NONE ? state->clock.begin_ns : settled_ns;
    missed_add(&state->histories->missed,
               (struct missed_span){MISSED_OWN_DROP, begin_ns, decoder_progress_ns(messages_decoder(state->messages))});
    state->noted_drops = drops;
}

static void note_losses(struct live_state *state)
{
    struct loss_counters losses = messages_losses(state->messages);
    losses.dropped_events = state->dropped_events;
    uint64_t outages = 0;
    for (struct state_intake *intake = state->intakes; intake < state->intakes + state->options.intake_count;
         intake++) {
        uint64_t dropped = intake->dropped;
        losses.dropped_packets += dropped + intake->never_captured;
        outages += intake->outages;
        if (dropped && !state->warned)
            log_warning("decoding for the state providers lags and is missing packets, so the state may be wrong");
        state->warned |= dropped != 0;
    }
    note_own_drops(state, losses.dropped_packets + outages);
    struct history *history = state->events->current.history;
    history_lock(history);
    history->footer.summary.losses = losses;
    history_unlock(history);
}

static void begin(struct live_state *state, int64_t first_ns)
{
    struct missed *missed = &state->histories->missed;
    missed_end(missed, first_ns);
    /* The clock has gone back since the last run. */
    if (rolling_history_loaded_until_ns(state->events) > first_ns)
        missed_add(missed, (struct missed_span){MISSED_NOT_RUNNING, first_ns});
    rolling_history_begin(state->events, first_ns);
    state->histories->run_began_ns = state->clock.begin_ns = first_ns;
}

static void hand_on(struct live_state *state)
{
    for (struct series_entry event; messages_take(state->messages, &event);) {
        if (state->clock.begin_ns == TIME_NONE)
            begin(state, event.time_ns);
        keep(state, &event);
        for (size_t i = 0; i < state->lane_count; i++)
            offer(state, &state->lanes[i], &event);
    }
    note_losses(state);
    state->clock.settled_ns = messages_settled_ns(state->messages);
    check_events(state, state->clock.settled_ns);
}

static void *decode(void *context)
{
    struct live_state *state = context;
    for (bool done = false; !done;) {
        bool ended = state->input_ended;
        struct decoder *next = state->next_decoder;
        const int64_t position_ns = slowest_position_ns(state);
        struct state_intake *intake = next_intake(state);
        const size_t count = intake ? decode_burst(state, intake) : 0;
        if (!count && next) {
            messages_switch(state->messages, next, state->options.streams, state->options.lateness_ns);
            state->next_decoder = NULL;
        }
        if (!count && !state->options.replay)
            decoder_pass_time(messages_decoder(state->messages), position_ns);
        hand_on(state);
        done = ended && !count;
        if (!count && !done)
            clock_sleep_ns(NS_PER_MS);
    }
    decoder_finish(messages_decoder(state->messages));
    messages_end(state->messages);
    hand_on(state);
    state->clock.ended = true;
    check_events(state, state->clock.settled_ns + 1);
    rolling_history_close(state->events);
    return NULL;
}

static int open_lane(struct live_state *state, const struct node *name, struct error *err)
{
    struct lane *lane = &state->lanes[state->lane_count++];
    lane->name = provider_is_built_in(name->text) ? must_strdup(name->text) : node_file_path(name);
    lane->clock = &state->clock;
    lane->history = &state->kept.all[state->lane_count];
    ring_init(&lane->events, LANE_BYTES);
    struct buffer report = {0};
    struct error cause;
    lane->provider = provider_open(lane->name, &report, &cause);
    fputs(buffer_text(&report), stderr);
    buffer_free(&report);
    return lane->provider ? 0 : node_error(name, err, "%s", cause.text);
}

static int start(struct live_state *state, struct error *err)
{
    const struct live_state_options *options = &state->options;
    const struct node *providers = options->settings->providers;
    for (size_t i = 0; i < node_item_count(providers); i++)
        if (open_lane(state, node_item(providers, i), err))
            return -1;
    if (!(state->messages = messages_create(options->streams, options->lateness_ns, &state->histories->missed, err)) ||
        rolling_set_open(&state->kept, state->histories, options->settings, options->folder, !options->replay, err))
        return -1;
    state->events = state->kept.all;
    state->events->current.history->footer.summary.traces = 1;
    state->events->current.history->known_ns = INT64_MAX; /* it has no attributes to wait for */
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

/* Returns whether all have ended. */
static bool await_lanes(struct live_state *state, int seconds)
{
    const int64_t until_ns = clock_steady_ns() + seconds * NS_PER_S;
    bool ended = true;
    for (struct lane *lane = state->lanes; lane < state->lanes + state->lane_count; lane++) {
        while (lane->running && (lane->running = pthread_tryjoin_np(lane->thread, NULL)) &&
               clock_steady_ns() < until_ns)
            clock_sleep_ns(NS_PER_MS);
        ended &= !lane->running;
    }
    return ended;
}

/* False if a provider is stuck in a hook. */
static bool stop_lanes(struct live_state *state)
{
    await_lanes(state, state->clock.ended && !state->options.replay ? CATCHING_UP_S : 0);
    state->clock.hurried = true;
    const bool stopped = await_lanes(state, PATIENCE_S);
    for (const struct lane *lane = state->lanes; lane < state->lanes + state->lane_count; lane++)
        if (lane->running)
            log_warning("the state provider %s does not return; leaving without it", lane->name);
    return stopped;
}

void live_state_close(struct live_state *state)
{
    if (!state)
        return;
    end_decoding(state);
    const bool stopped = stop_lanes(state);
    rolling_set_stop(&state->kept);
    if (!stopped)
        return; /* its thread still uses all of this */
    for (struct lane *lane = state->lanes; lane < state->lanes + state->lane_count; lane++) {
        provider_close(lane->provider);
        free(lane->events.words);
        free(lane->name);
    }
    for (size_t i = 0; i < state->options.intake_count; i++)
        free(state->intakes[i].packets.words);
    messages_free(state->messages);
    rolling_set_free(&state->kept);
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
