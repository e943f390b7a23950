/* One live provider, with its own thread, queue of events and rolling history. */
#pragma once

#include "analyze/state/lasting/rolling.h"
#include "analyze/state/provider.h"
#include "analyze/state/ring.h"

/* What the decoding thread tells every lane. */
struct lane_clock {
    _Atomic int64_t begin_ns;   /* of the first event, or TIME_NONE */
    _Atomic int64_t settled_ns; /* every event before it has been queued */
    atomic_bool ended;          /* so has every other */
    atomic_bool hurried;        /* the appliance is stopping: leave what is queued */
};

struct lane {
    char *name; /* as provider_open takes it */
    const struct lane_clock *clock;
    struct provider *provider;
    struct rolling_history *history;
    struct ring events; /* each an int64_t time and a packed event */
    pthread_t thread;
    bool running, warned;
    atomic_bool failed; /* set after `failure` */
    struct error failure;
};

/* The lane's thread. It ends with the input, or when the provider fails. */
void *lane_run(void *lane);
