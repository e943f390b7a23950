/*
 * Providers on a running appliance. Capture threads only copy packets. One thread decodes them again, and each provider
 * has a thread of its own; wherever one lags, what it misses is dropped and counted.
 */
#pragma once

#include "analyze/state/histories.h"
#include "analyze/state/settings.h"
#include "collector/decode/stream_settings.h"
#include "collector/packet.h"

struct live_state_options {
    const struct state_settings *settings;
    const struct stream_list *streams;
    int64_t lateness_ns;
    const char *folder;  /* whose disk holds the history */
    size_t intake_count; /* one for each capture thread */
    bool replay;         /* wait, and never drop; and the history goes with the process */
};

struct decoder;
struct live_state;
struct state_intake;

/* Loads the providers and starts the threads, which inherit the caller's cores and signal mask. */
struct live_state *live_state_open(const struct live_state_options *options, struct error *err);
/* On the same thread, after the last call from any other. Takes NULL. */
void live_state_close(struct live_state *state);

/* For a reload: a decoder of the new streams. Unless it is given to live_state_follow, the caller frees it. */
struct decoder *live_state_prepare(struct live_state *state, const struct stream_list *streams, int64_t lateness_ns,
                                   struct error *err);
/* While no packets are added. Returns once the old streams have had those before. The providers go on as they are. */
void live_state_follow(struct live_state *state, struct decoder *decoder, const struct stream_list *streams,
                       int64_t lateness_ns);

/* Both give NULL for NULL. */
struct histories *live_state_histories(const struct live_state *state);
struct state_intake *live_state_intake(struct live_state *state, size_t index);

/* From the intake's one thread. */
void state_intake_add(struct state_intake *intake, const struct packet *packets, size_t count);
/* Packets that the source dropped. Takes NULL. */
void state_intake_count_lost(struct state_intake *intake, uint64_t packets);
/* Live, often: all packets up to that time of the steady clock have been added. Takes NULL. */
void state_intake_pass_time(struct state_intake *intake, int64_t position_ns, bool a_source_is_down);
/* At the end of a replay: returns once the providers have had everything. */
void live_state_finish(struct live_state *state);

/* Why a provider has stopped, or NULL. The index MAX_PROVIDERS stands for the keeping of events. */
const char *live_state_failure(const struct live_state *state, size_t index);
