/* Numbers for all that agents send to shards: the paths' steps, then the side steps, then the lines' burst meters. */
#pragma once

#include "collector/decode/event.h"
#include "correlate/stitch/path_settings.h"

struct route_step {
    uint16_t path, step;
};

struct routes {
    uint32_t first_side, first_burst;
    uint32_t *first_of_path;
    struct route_step *steps;     /* by route, up to `first_side` */
    struct event_layout *layouts; /* by route, up to `first_burst` */
};
