/* Threads that decode slices, in the order in which they were handed in. The caller helps while it waits. */
#pragma once

#include "collector/traces/perf/flow.h"

struct job {
    struct slice slice;
    struct job *next_waiting; /* the crew's */
    bool done;                /* the crew's */
    struct job *next;         /* the caller's */
};

struct crew;

struct crew *crew_start(size_t helpers, const struct pt_setup *setup, const struct perf_history *history,
                        struct mapped_binaries *binaries);
void crew_submit(struct crew *crew, struct job *job);
void crew_await(struct crew *crew, const struct job *job);
/* Every job has been awaited. */
void crew_stop(struct crew *crew);
