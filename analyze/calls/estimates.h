/* Measurements with their errors, and confidence intervals for the difference between two sides. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "analyze/calls/batches.h"
#include "base/error.h"

/* All the intervals of one comparison hold together, but for this chance. */
#define COMPARISON_RISK 0.01

enum side { BEFORE, AFTER, SIDES };
enum { MAX_RUNS_A_SIDE = 64, AMPLE_FREEDOM = 60 /* more hardly moves Student's t, and takes longer */ };

/* One run's value, and its standard error within that run. */
struct estimate {
    double value, error;
    int freedom;     /* 0: nothing is known of the error */
    double slowness; /* the share by which its run was slower than the quickest. It is as much less sure */
};

struct side_estimates {
    size_t count;
    struct estimate runs[MAX_RUNS_A_SIDE];
};

struct difference {
    double before, after;
    double margin; /* of after - before */
};

/* How large a change has to be to decide a verdict. One of the two is 0. */
struct threshold {
    double share, ns;
};

/* From values in order of time, which may run in streaks. It sorts them, and trims a share from each end. */
struct estimate estimate_from_series(double *values, size_t count, double trimmed_share);
/* The cost of one call. Rare interruptions are trimmed, but a cost that comes back in most batches counts. */
struct estimate estimate_from_batches(const struct batches *batches);
/* With several runs on both sides, from the spread between runs. Otherwise only from the errors within them. */
struct difference difference_between(const struct side_estimates sides[SIDES], double risk);
/* The same, of values that were corrected by a line fitted to them. `leverage` is the variance which that adds. */
struct difference difference_after_fit(const struct side_estimates sides[SIDES], double risk, double leverage);
/* These sort the values. 0 if there are none. */
double median_of(double *values, size_t count);
double lower_median_of(double *values, size_t count);

/* `2%` or `50ns`. */
int threshold_read(const char *text, struct threshold *threshold, struct error *err);
/* "regression", "improvement" or "unchanged". */
const char *threshold_verdict(struct threshold threshold, double before_ns, double delta_ns);

static inline double weight_of_run(double slowness)
{
    return 1 / ((1 + slowness) * (1 + slowness));
}

static inline double difference_delta(struct difference difference)
{
    return difference.after - difference.before;
}

static inline bool difference_is_real(struct difference difference)
{
    return __builtin_fabs(difference_delta(difference)) > difference.margin + 1e-9 * difference.before;
}
