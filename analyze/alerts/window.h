/* What a rule on a path gathers: the open window's samples and worst journeys, and the trailing baseline. */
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
    int64_t max_ns;
    struct histogram *histogram; /* for a percentile */
    bool coarse;
    struct worst_journeys worst;

    struct waiting_journeys waiting;

    /* With the rule's `loss_delay_s`, journeys become samples only when their cohort is due. */
    struct cohorts cohorts;
    uint64_t finished; /* in this window, whenever they started */

    int64_t *trail_ns; /* a ring of the latest windows' latencies */
    size_t trail_count;
    int64_t baseline_ns; /* their median; 0 while there are too few */
};

void window_note_journeys(struct path_window *window, const struct alert_rule *rule, const struct journey_batch *batch);
void window_add(struct path_window *window, const struct alert_rule *rule, const struct interval *interval);
void window_add_oldest_cohort(struct path_window *window);
/* For a second outside the active hours. */
void window_skip(struct path_window *window);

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
void window_free(struct path_window *window);
