/* One path's statuses and hop histograms: of the second in hand, and of all before it. */
#pragma once

#include "correlate/clocks/clocks.h"
#include "correlate/results/group_histograms.h"
#include "correlate/results/reasons.h"

enum { ORIGIN_PAIRS = 64 };

/* What follows from the origins at the two ends of a hop. */
struct origin_pair {
    uint32_t origins;
    bool known, coarse;
    int8_t host;      /* whose offset the hop bounds, or NO_HOST */
    bool from_mark;   /* then the bound is a low one */
    int64_t error_ns; /* the hop's */
    int64_t slack_ns; /* the wire clock's own error, by which the bound is widened */
};

struct hop_figures {
    size_t from, to; /* steps */
    struct origin_pair pairs[ORIGIN_PAIRS];
    bool coarse, ever_coarse, has_range; /* `now` has a minimum and a maximum */
    int64_t error_ns, largest_error_ns;
    struct latency_summary summary;
    struct histogram now, before;
    int16_t buckets[HISTOGRAM_BUCKETS];
    uint64_t counts[HISTOGRAM_BUCKETS];
};

struct path_figures {
    struct interval interval; /* the second in hand, while it has any journey */
    struct interval ended;
    bool has_journeys;
    uint64_t statuses[STATUSES], reasons[REASONS]; /* of the seconds before */
    struct path_habits habits;
    struct clocks *clocks;
    struct group_histograms groups;
    bool wants_groups;
    struct interval_hops rows;
    struct hop_figures hops[]; /* then the total */
};

struct path_figures *path_figures_create(const struct journey_batch *like, struct clocks *clocks, bool wants_groups);
void path_figures_free(struct path_figures *figures);

/* Gives the clocks the bounds that the batch's uncorrected hops set. */
void path_figures_bound_clocks(struct path_figures *figures, const struct journey_batch *batch);
/* Adds journeys to the second in hand. */
void path_figures_add(struct path_figures *figures, const struct journey_batch *batch);
/* Ends the second in hand. The result is valid until the next call. */
const struct interval *path_figures_end_second(struct path_figures *figures);
const struct path_habits *path_figures_habits(struct path_figures *figures);
/* Fills in the statuses, reasons and hops. */
void path_figures_read(struct path_figures *figures, struct path_health *health);
