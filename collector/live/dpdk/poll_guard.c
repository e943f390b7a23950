#include "collector/live/dpdk/poll_guard.h"

#include <dlfcn.h>
#include <rte_interrupts.h>

#include "base/clock.h"
#include "base/memory.h"
#include "collector/live/settings.h"

static struct poll_guard guards[MAX_SOURCES * MAX_QUEUES];

struct poll_guard *poll_guard_of(size_t source, size_t queue)
{
    return &guards[source * MAX_QUEUES + queue];
}

static void wait_for_polls(void)
{
    for (size_t i = 0; i < COUNT_OF(guards); i++) {
        unsigned edges = atomic_fetch_add(&guards[i].edges, 0);
        while (edges % 2 && atomic_load(&guards[i].edges) == edges)
            clock_sleep_ns(10 * NS_PER_US);
    }
}

/*
 * Stands in front of DPDK's function of this name. The driver offers no callback, but it calls this after marking the
 * port as disconnected and before unmapping.
 */
int rte_intr_callback_unregister(const struct rte_intr_handle *handle, rte_intr_callback_fn callback, void *argument)
{
    __typeof__(rte_intr_callback_unregister) *original = dlsym(RTLD_NEXT, __func__);
    wait_for_polls();
    return original(handle, callback, argument);
}
