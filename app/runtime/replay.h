/* Capture files through the engine, from start to end. */
#pragma once

#include "analyze/state/live.h"
#include "app/runtime/config.h"
#include "correlate/results/results.h"

struct file_sieve;
struct warnings;

struct replay_options {
    const char *const *paths;
    size_t path_count;
    const struct results_sink *sinks; /* called in this order, all on the caller's thread */
    size_t sink_count;
    size_t cores;           /* 0: as many as help */
    bool final_health_only; /* no sink needs one for each second */
    /* May be NULL. Sees packets once they have been decoded, on the reading thread, and a count of 0 at the end. */
    void (*packets_decoded)(void *context, const struct packet *packets, size_t count, int64_t progress_ns);
    void *context;
    struct live_state *state;  /* may be NULL. It gets every packet, and has finished before the last result */
    const _Atomic bool *stop;  /* may be NULL. Once set, the input counts as ended */
    struct file_sieve *sieve;  /* may be NULL */
    struct warnings *warnings; /* may be NULL. Those that have been printed already */
    bool is_quiet;             /* it prints none */
};

struct replay;

/* Opens the files and the codecs, so that bad input is refused before any result. */
struct replay *replay_open(const struct config *config, const struct replay_options *options, struct error *err);
/* Prints the warnings that the input deserves. The sinks' last `health` has the totals. */
int replay_run(struct replay *replay, struct error *err);

/* In place of replay_run, for a capture that continues another, or may be continued. In this order; only the second and
 * the last are needed. */

int replay_restore(struct replay *replay, struct snapshot *snapshot, struct error *err);
int replay_read(struct replay *replay, struct error *err);
/* Adds the engine's state to the snapshot. The sinks get exactly one health. */
void replay_pause(struct replay *replay, struct snapshot *snapshot);
/* After the pause, with the same snapshot: the totals go on. */
int replay_go_on(struct replay *replay, struct snapshot *snapshot, struct error *err);
void replay_end(struct replay *replay);

/* After the end. Valid until replay_free. */
const struct health *replay_totals(const struct replay *replay);
/* The origin table that the sinks were shown lasts until here. Takes NULL. */
void replay_free(struct replay *replay);
