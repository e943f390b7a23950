/* A path's sample laid out for the report, and the tails that are cut from it. */
#pragma once

#include "analyze/tail/sample.h"

/* The journeys that were kept, each standing for itself or, at or below the floor, for `weight` journeys. */
struct population {
    const struct tail_sample *sample;
    size_t count, exact_count, hop_count;
    const int64_t **rows; /* those above the floor come first. Both parts are in the order in which they came */
    int64_t *totals_ns;
    double weight;
    int64_t median_ns, hop_medians_ns[MAX_STEPS];
};

/* Journeys with some trait, in the tail and out of it. */
struct trait_counts {
    double slow, rest;
};

/* How far some slow journeys were above the medians, summed. */
struct excess {
    double total_ns, hops_ns[MAX_STEPS], unattributed_ns;
};

struct tail {
    const struct population *population;
    size_t count, *members; /* their places in the population */
    int64_t threshold_ns, mean_ns;
    bool estimated; /* it reaches below the floor */
    struct trait_counts all;
    struct excess excess;
};

void population_gather(struct population *population, const struct tail_sample *sample);
void population_free(struct population *population);
/* Rank 1 is the slowest. The population must not be empty. */
int64_t population_total_at_rank(const struct population *population, uint64_t rank);
void population_add_excess(const struct population *population, size_t index, struct excess *excess);

static inline double population_weight(const struct population *population, size_t index)
{
    return index < population->exact_count ? 1 : population->weight;
}

/* The journeys whose total is at least `least_ns`. They are looked for in `wider`, if it is not NULL. */
void tail_cut(struct tail *tail, const struct population *population, const struct tail *wider, int64_t least_ns);
void tail_free(struct tail *tail);

enum { LEAST_SLOW_JOURNEYS = 5 }; /* with a trait, for it to be named */

/* How strongly a trait goes with being slow: the log-likelihood ratio, or 0 if the trait should not be named. */
double tail_evidence(const struct tail *tail, struct trait_counts with);
