/*
 * When a memif peer goes away, DPDK's interrupt thread unmaps the rings without asking whether a poll is reading them.
 * Polls are marked here, and that thread is made to wait for them.
 */
#pragma once

#include <stdalign.h>
#include <stdatomic.h>
#include <stddef.h>

struct poll_guard {
    alignas(64) atomic_uint edges; /* odd during a poll */
};

struct poll_guard *poll_guard_of(size_t source, size_t queue);

/* A full fence: either the waiting thread sees this poll, or the poll sees that the port is disconnected. */
static inline void poll_guard_enter(struct poll_guard *guard)
{
    atomic_fetch_add(&guard->edges, 1);
}

static inline void poll_guard_leave(struct poll_guard *guard)
{
    unsigned edges = atomic_load_explicit(&guard->edges, memory_order_relaxed);
    atomic_store_explicit(&guard->edges, edges + 1, memory_order_release);
}
