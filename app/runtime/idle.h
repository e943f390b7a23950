/* What a polling thread does when it has found no work. */
#pragma once

#include <sched.h>

#include "base/clock.h"

struct idler {
    int64_t sleep_ns; /* 0 for a thread with a core of its own, which only spins */
    unsigned spins;   /* before it sleeps */
    unsigned idle_polls;
};

static inline void idler_poll_done(struct idler *idler, bool had_work)
{
    if (had_work) {
        idler->idle_polls = 0;
    } else if (idler->sleep_ns && idler->idle_polls >= idler->spins) {
        clock_sleep_ns(idler->sleep_ns);
    } else {
        idler->idle_polls++;
#ifdef __x86_64__
        __builtin_ia32_pause();
#endif
    }
}
