/* Opens the config's sources: DPDK ports, libpcap interfaces and UDP sockets. */
#pragma once

#include "collector/live/settings.h"
#include "collector/source.h"

/* What one thread polls. Both directions of a connection come from the same queue. */
struct live_queue {
    struct source *source;
    size_t index;            /* in the config's sources, as in its packets */
    size_t queue;            /* of that source. Its counters are the sum over its queues */
    int core;                /* where the config wants it polled, or -1 */
    int64_t watched_from_ns; /* on the steady clock: when all the sources were open; or 0 */
};

struct live_sources {
    size_t count;
    struct live_queue queues[MAX_SOURCES * MAX_QUEUES];
};

/*
 * Once in a process, as DPDK starts only once. Leaves the calling thread's affinity as it was. No `receive` blocks.
 * `list` must outlive the sources. On failure nothing stays open.
 */
int live_sources_open(const struct source_list *list, struct live_sources *live, struct error *err);
/* Closes every queue's source, after all polling has stopped. */
void live_sources_close(struct live_sources *live);
