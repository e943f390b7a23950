/* Two sides' journeys compared hop by hop: captures, periods or builds. */
#pragma once

#include "analyze/calls/durations.h"
#include "analyze/calls/estimates.h"
#include "base/json.h"
#include "correlate/stitch/path_settings.h"

enum { MAX_SECTIONS = 32 };

/* One hop's latencies in one run, as a few histograms in order of time. Starts as `{0}`. */
struct hop_series {
    struct durations sections[MAX_SECTIONS];
    size_t count;
    uint64_t size; /* a section is full with this many */
};

/* The section that the next latencies belong in. */
struct durations *hop_series_next(struct hop_series *series);
void hop_series_free(struct hop_series *series);

/* One path. A run has a series for each of its hops, and the total last. */
struct compared_path {
    const struct path_settings *path;
    size_t counts[SIDES];
    const struct hop_series *runs[SIDES][MAX_RUNS_A_SIDE];
};

cJSON *diff_hops(const struct compared_path *paths, size_t path_count, struct threshold threshold);
