/* Which thread ran on each CPU, and what each process had mapped, at any moment. Read-only once built. */
#pragma once

#include "collector/traces/perf/binaries.h"
#include "collector/traces/perf/recording.h"

struct mapping {
    uint64_t start, end, offset;
    struct binary *binary;
};

/*
 * A process's code, for as long as no address changes its meaning. A mapping is therefore visible somewhat before it
 * was made, which spares us from trusting two clocks to agree.
 */
struct space {
    ARRAY_OF(struct mapping) mappings; /* ascending, without overlaps */
    uint32_t number, owner_pid;
};

struct task {
    uint32_t pid, tid;
    size_t number; /* in `tasks` */
    const char *name;
};

struct change {
    int64_t time_ns;
    int64_t holds_from_ns; /* may be earlier */
    void *value;
};

/* What a CPU, process or thread was, from each change on. */
struct timeline {
    uint32_t id;
    ARRAY_OF(struct change) changes;
    int64_t left_ns; /* while building: when a CPU's thread switched out, or 0 */
};

typedef ARRAY_OF(struct timeline) timelines;

struct perf_history {
    timelines cpus;      /* to the `struct task` that ran */
    timelines threads;   /* to a `struct task`: a new one for each birth and each exec */
    timelines processes; /* to a `struct space` */
    ARRAY_OF(void *) tasks;
    ARRAY_OF(void *) spaces;
    size_t copied_mappings;
};

/* Free it even after a failure. It borrows from both. */
int perf_history_build(struct perf_history *history, const struct recording *recording,
                       struct mapped_binaries *binaries, struct error *err);
void perf_history_free(struct perf_history *history);

/* The tasks of a stream. Never empty. */
const struct timeline *perf_history_of_stream(const struct perf_history *history, const struct trace_stream *stream);
/* The index of the change that holds at `time_ns`; before the first, that one. */
size_t timeline_find(const struct timeline *timeline, int64_t time_ns);
/* Never NULL, but it may be empty. */
const struct space *perf_history_space(const struct perf_history *history, uint32_t pid, int64_t time_ns);
const struct mapping *space_find(const struct space *space, uint64_t address);
