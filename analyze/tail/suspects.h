/*
 * The dimension values that could be named: those that enough of a tail's journeys have. Only they are counted over the
 * whole population, so the work does not grow with the number of values.
 */
#pragma once

#include "analyze/tail/population.h"
#include "base/slot_table.h"

enum { MOST_NAMED_VALUES = 10 };

struct suspect {
    size_t dimension;
    char *value;     /* spelled as JSON and SQL have it */
    double journeys; /* of the whole population */
    /* Against the tail that was last judged: */
    struct trait_counts counts;
    double slow_in_core, evidence;
    struct excess excess;
};

struct suspects {
    const struct population *population;
    struct slot_table slots[MAX_DIMENSIONS]; /* into each dimension's items */
    struct suspect *items[MAX_DIMENSIONS];
};

/* Every tail that is judged later must lie within `widest`. */
void suspects_find(struct suspects *suspects, const struct tail *widest);
void suspects_free(struct suspects *suspects);
/* Gives those that are over-represented, strongest first, and returns how many. They hold until the next call. */
size_t suspects_judge(struct suspects *suspects, const struct tail *tail,
                      const struct suspect *named[MOST_NAMED_VALUES]);
