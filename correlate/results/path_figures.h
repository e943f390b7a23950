/* One path's statuses and hop histograms: of the second in hand, and of all before it. */
#pragma once

#include "base/array.h"
#include "correlate/clocks/clocks.h"
#include "correlate/results/interval.h"
#include "correlate/results/reasons.h"

enum { ORIGIN_PAIR_BITS = 8 };

/* The values of one hop, lately, that have the same origins at its two ends. */
struct origin_pair {
    uint32_t origins; /* the first above the second; or NO_PAIR */
    uint32_t negatives;
    int64_t min_ns;
};

struct hop_figures {
    size_t from, to; /* steps */
    bool coarse, ever_coarse;
    int64_t error_ns, largest_error_ns;
    uint64_t negative_on_one_clock;
    struct latency_summary summary;
    ARRAY_OF(uint8_t) used_pairs;
    struct origin_pair pairs[1 << ORIGIN_PAIR_BITS];
    struct histogram *now, *before; /* NULL until there is a value */
    ARRAY_OF(int16_t) buckets;
    ARRAY_OF(uint64_t) counts;
};

struct path_figures {
    struct interval interval; /* the second in hand, while it has any journey */
    struct interval ended;
    bool has_journeys;
    unsigned values_seen;
    uint64_t statuses[STATUSES], reasons[REASONS]; /* of the seconds before */
    struct path_habits habits;
    struct clocks *clocks;
    struct interval_hop rows[MAX_STEPS];
    struct hop_figures hops[]; /* then the total */
};

struct path_figures *path_figures_create(size_t path_index, const struct path_settings *path, struct clocks *clocks);
void path_figures_free(struct path_figures *figures);
/* Gives the clocks the bounds that the batch's uncorrected hops set. */
void path_figures_bound_clocks(struct path_figures *figures, const struct journey_batch *batch);
/* Adds journeys to the second in hand. */
void path_figures_add(struct path_figures *figures, const struct journey_batch *batch);
/* Ends the second in hand. The result is valid until the next call. */
const struct interval *path_figures_end_second(struct path_figures *figures);
const struct path_habits *path_figures_habits(struct path_figures *figures);
/* Fills in the statuses, reasons, dimensions and hops. */
void path_figures_read(struct path_figures *figures, struct path_health *health);
/* The habits and the totals, once any interval has been given. Takes sections of its own. Loads into new figures. */
void path_figures_carry(struct path_figures *figures, struct snapshot *snapshot);
