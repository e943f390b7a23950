/* The latencies of one hop that a batch of journeys adds to histograms. */
#pragma once

#include "correlate/stitch/journey.h"

enum { HOP_SAMPLES = 256 };

struct hop_sample {
    uint32_t row; /* counted from `first` */
    bool coarse;
    int64_t latency_ns, error_ns;
};

/* Of up to HOP_SAMPLES journeys from `first` on: those that have the hop, and as their own. Returns how many. */
size_t hop_samples_take(const struct journey_batch *batch, size_t hop, size_t first, size_t count,
                        struct hop_sample *samples);
