/* What the finisher's files share. */
#pragma once

#include "correlate/clocks/tap_watch.h"
#include "correlate/results/finisher.h"
#include "correlate/results/journey_merge.h"
#include "correlate/results/late_journeys.h"
#include "correlate/results/path_figures.h"
#include "correlate/results/stream_figures.h"

struct held_batch {
    struct journey_batch *batch;
    int64_t since_ns;
    size_t explained; /* the rows before this one have their reason, or need none */
};

struct path_finisher {
    struct path_figures *figures;
    struct journey_merge merge; /* its last list has what an engine before this one had not merged */
    ARRAY_OF(struct held_batch) held;
    size_t held_journeys;
    struct late_journeys late;
    int64_t late_second; /* of `settled_ns`, when they were last given */
    int64_t settled_ns;
    /* While its input or clock is ending: the reason of those whose timeout runs past `cut_ns`. Else none. */
    enum journey_reason cut_reason;
    int64_t cut_ns;
    int64_t narrowed_ns; /* when a new config last took away some of what its steps see, or 0 */
    uint64_t kept, doubtful_reasons;
    bool by_second;
    struct histogram *spans; /* of this second's filtered journeys, for KEEP_NOTABLE */
    int64_t slow_ns;
};

struct finisher {
    struct finisher_options options;
    ARRAY_OF(struct results_sink) sinks;
    struct findings findings; /* since the last round that stitched */
    struct known_losses losses;
    uint64_t *stream_hashes; /* for narrowing_carry; NULL until a snapshot needs them */
    int64_t watched_ns;      /* the latest progress of this engine or the one before it, or TIME_NONE */
    bool is_blind;           /* since then: from a restart until the first packet */
    struct stream_figures streams;
    struct clocks clocks;
    struct tap_watch taps;
    int32_t corrections_ns[JOURNEY_BATCH * MAX_STEPS];
    struct path_finisher paths[];
};
