/* The thread that writes the recorders' chunks and deletes the oldest files. */
#pragma once

#include <pthread.h>

#include "evidence/archive.h"
#include "evidence/recorder.h"

struct rolling {
    struct archive *archive;
    struct recorder *recorders;
    size_t recorder_count;
    _Atomic uint64_t written, dropped_disk, write_failures;
    _Atomic int64_t newest_ns; /* the event time that this run's chunks have reached */
    _Atomic int64_t spared_ns; /* in a replay, files that reach this far stay until it moves: pins need them */
    _Atomic int64_t doomed_ns; /* how far the file reaches that a replay waits to delete, or TIME_NONE */
    atomic_bool failing, stopping;

    /* The thread's own. */
    pthread_t thread;
    struct archive_writer writer;
    int64_t limit_bytes, file_bytes, warned_ns;
    uint64_t next_serial;
    atomic_bool skew_is_zero;
    bool waits;
};

int rolling_start(struct rolling *rolling, struct archive *archive, const struct evidence_options *options,
                  int64_t limit_bytes, struct error *err);
/* Writes all that the recorders have, and ends the thread. */
void rolling_stop(struct rolling *rolling);
void rolling_free(struct rolling *rolling);

/* True while nothing more will be written until a pin has been made. */
static inline bool rolling_is_held(const struct rolling *rolling)
{
    return rolling->doomed_ns >= rolling->spared_ns;
}

/* From any thread. Waits a few seconds for the packets up to `until_ns` to leave memory. False if they did not. */
bool rolling_catch_up(struct rolling *rolling, int64_t until_ns, bool for_pin);
