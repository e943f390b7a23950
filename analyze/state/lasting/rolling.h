/*
 * A history that keeps to a size, by starting a new generation now and then and forgetting its oldest. With a folder
 * of its own it outlives the process: see folder.h.
 */
#pragma once

#include "analyze/state/histories.h"

struct generation {
    struct history *history;
    uint64_t number;
};

struct rolling_history {
    struct histories *shown_in;
    uint64_t size;
    char *folder;
    bool lasts; /* if not, its files have no names, and the folder only lends its disk */

    /* The writer's */
    struct generation current;
    ARRAY_OF(struct generation) finished; /* oldest first */
    _Atomic int64_t until_ns;             /* all before this is in it; TIME_NONE until this run has begun it */

    /* Saving, which another thread does */
    pthread_mutex_t saving;                      /* also for replacing `current` */
    _Atomic uint64_t end_bytes, first_end_bytes; /* of the current generation's end, as last and first saved */
    uint64_t saved_changes;
    int64_t saved_steady_ns, due_steady_ns;
    bool is_named, is_closed, has_warned;
};

/* For one whose first four members are set. Shows what earlier runs have left there. It must be freed even after a
 * failure. */
int rolling_history_load(struct rolling_history *rolling, struct error *err);
/* Makes `current`, and restores it. */
int rolling_history_open(struct rolling_history *rolling, struct error *err);
/* The histories themselves go with `shown_in`. */
void rolling_history_free(struct rolling_history *rolling);
/* Up to when earlier runs had come, or TIME_NONE. */
int64_t rolling_history_loaded_until_ns(const struct rolling_history *rolling);

/* From the writer. */

/* Sets the attributes that the last run ended with. */
void rolling_history_restore(struct rolling_history *rolling);
/* Once, with the time of this run's first event. */
void rolling_history_begin(struct rolling_history *rolling, int64_t first_ns);
/* Now and then. All before `until_ns` has been written. Fails if the disk has refused a write. */
int rolling_history_check(struct rolling_history *rolling, int64_t until_ns, struct error *err);
/* Saves all so far, and nothing that is written later. */
void rolling_history_close(struct rolling_history *rolling);

/* From another thread, often: saves what a crash would lose, if that is due. */
void rolling_history_save(struct rolling_history *rolling);
