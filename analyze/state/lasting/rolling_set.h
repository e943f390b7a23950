/*
 * The rolling histories of a run: that of the events, and one for each provider, which is known by its file's name.
 * If they last, each has a folder in DATA_DIR/state, and a thread saves them against a crash.
 */
#pragma once

#include "analyze/state/lasting/rolling.h"
#include "analyze/state/settings.h"

struct rolling_set {
    struct rolling_history all[1 + MAX_PROVIDERS]; /* the events' first */
    size_t count;
    pthread_t thread;
    bool running;
    atomic_bool stopping;
};

/* Fills a zeroed struct, which must be stopped and freed even after a failure. */
int rolling_set_open(struct rolling_set *set, struct histories *histories, const struct state_settings *settings,
                     const char *data_dir, bool lasts, struct error *err);
void rolling_set_stop(struct rolling_set *set);
void rolling_set_free(struct rolling_set *set);
