/* What a rule on a path gathers for one subject: the open window's samples and worst journeys, and the trailing
 * baseline. */
#pragma once

#include "analyze/alerts/cohorts.h"
#include "analyze/alerts/rules.h"
#include "correlate/results/interval.h"

/* What is known of the journeys whose interval comes next. */
struct waiting_journeys {
    struct worst_journeys worst;
    uint64_t cut_off[STATUSES]; /* by the capture's end, so nobody knows their fate */
};

/* Starts as all zeroes. */
struct path_window {
    uint64_t samples, lost;
    int64_t min_ns, max_ns;
    ARRAY_OF(int16_t) buckets; /* for a percentile: those in use, ascending, since most values have few samples */
    ARRAY_OF(uint64_t) counts;
    bool coarse;
    struct worst_journeys *worst;

    /* With the rule's `loss_delay_s`, journeys become samples only when their cohort is due. */
    struct cohorts cohorts;
    uint64_t finished; /* in this window, whenever they started */

    ARRAY_OF(int64_t) trail_ns; /* the latest windows' latencies; a ring once it is full */
    size_t trail_next;
    int64_t median_ns;   /* of those */
    int64_t baseline_ns; /* the same, but 0 while there are too few */
};

/* For a rule that takes the whole path: the journeys give only the worst, and their interval the figures. */
void window_note_journeys(struct waiting_journeys *waiting, const struct alert_rule *rule,
                          const struct journey_batch *batch);
void window_add(struct path_window *window, const struct alert_rule *rule, const struct interval *interval,
                const struct waiting_journeys *waiting);

/* For a rule that selects: whether the journey is one of its samples. */
bool window_wants(const struct alert_rule *rule, const struct journey_batch *batch, size_t index);
void window_add_journey(struct path_window *window, const struct alert_rule *rule, const struct journey_batch *batch,
                        size_t index);

void window_add_oldest_cohort(struct path_window *window);

static inline bool window_has_enough(const struct path_window *window, const struct alert_rule *rule)
{
    return window->samples >= (uint64_t)rule->min_samples;
}

/* The percentile or maximum. The window must have samples. */
int64_t window_latency_ns(const struct path_window *window, const struct alert_rule *rule);
/* In the rule's unit. False with too few samples, or no baseline yet. */
bool window_value(const struct path_window *window, const struct alert_rule *rule, int64_t *value);
/* Adds the window to the baseline, and empties it. */
void window_next(struct path_window *window, const struct alert_rule *rule);
/* All but the cohorts. Loads into an empty one. */
void window_snapshot(struct path_window *window, struct snapshot *snapshot);
void window_free(struct path_window *window);
