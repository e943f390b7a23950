/* The call paths of several runs, lined up by name, with what each cost in each run. */
#pragma once

#include "analyze/calls/estimates.h"
#include "analyze/calls/profile.h"

/* One path in one run. All zeroes if the run never took it. */
struct path_cost {
    double rate;          /* calls for each invocation of the root */
    double rate_error;    /* by chance; 0 if the runs did the same work, or each invocation makes as many */
    double instructions;  /* its own, for each call */
    double probes;        /* see call_tree_probes_within */
    struct estimate self; /* nanoseconds for each call */
    bool timed;
};

struct table_run {
    enum side side;
    double invocations;
    double doubt;    /* the share of its invocations that are incomplete, and so of its rates that is in doubt */
    double speed;    /* how long its usual path takes, against the other runs'. That has been taken out of its costs */
    double share;    /* its weight in its side's times */
    double probe_ns; /* what its probes add to a call, at that speed */
};

enum { MAX_TELLING_PATHS = 101 };

struct path_table {
    struct function_names *names;
    struct call_tree paths; /* only the shape is used */
    size_t run_count, side_counts[SIDES];
    struct table_run runs[SIDES * MAX_RUNS_A_SIDE];
    struct path_cost *costs;             /* run_count for each path */
    uint32_t telling[MAX_TELLING_PATHS]; /* the paths that every run has, and spends 1% or more in */
    size_t telling_count;
    double probe_ns; /* the most that a run's probes added to a call */
    double leverage; /* of the fit */
    bool is_fitted;  /* there were runs enough to see how each path follows the speed */
    bool has_instructions;
    bool same_work;      /* the runs are taken to have had the same input, so their counts are exact */
    bool evenly_changed; /* all paths moved together by more than runs differ, so the drift was left in */
    double drift;        /* the quickest run after against the quickest before, less 1; 0 if it cannot be told */
    double drift_margin; /* of a drift that was left in */
};

struct compared_profiles {
    size_t counts[SIDES];
    const struct profile *runs[SIDES][MAX_RUNS_A_SIDE];
    bool are_periods; /* of live traffic, so they never did the same work */
};

/* Without a root, a whole trace is one invocation. */
void path_table_build(struct path_table *table, const struct compared_profiles *profiles, const char *root);
void path_table_free(struct path_table *table);

static inline struct path_cost *path_costs(const struct path_table *table, uint32_t path)
{
    return &table->costs[path * table->run_count];
}

static inline bool path_table_shows_drift(const struct path_table *table)
{
    return table->side_counts[BEFORE] > 1 && table->side_counts[AFTER] > 1;
}
