/* The demo's processes: the appliance, and the trading system that it watches. */
#pragma once

#include "app/runtime/child.h"

enum demo_part { DEMO_APPLIANCE, DEMO_MIRROR, DEMO_FORWARDER, DEMO_VENUE, DEMO_TRADER, DEMO_PUBLISHER, DEMO_PARTS };

struct demo {
    const char *listen, *data_dir; /* each may be NULL */
    int64_t stall_period_ns;

    bool simulated;
    char scratch[PATH_MAX], rings[PATH_MAX];
    char *own_data_dir, *config, *socket, *capture;
    struct child parts[DEMO_PARTS]; /* in the order of starting */
};

/* Leaves this process in the demo's network namespace. Call demo_stop whether or not it fails. */
int demo_start(struct demo *demo, struct error *err);
/* Fails if a part has ended by itself. */
int demo_check(struct demo *demo, struct error *err);
/* Stops the parts so that all that is in flight is stored, and removes the demo's own files. */
int demo_stop(struct demo *demo, struct error *err);
