/*
 * Of one path's journeys from a capture, what the database does not have yet. Digests know only rows that are equal,
 * so where captures overlap in part, the journeys themselves are compared. For the sink's thread alone.
 */
#pragma once

#include "correlate/results/group_histograms.h"
#include "store/ingest/intervals.h"
#include "store/reimport/stored_second.h"

/* Starts as `{0}`. */
struct overlap {
    struct stored_second stored;
    bool in_second, shares; /* the latter: something has been found to be stored already */
    size_t shared, shared_kept, differing;
    struct journey_batch held; /* the rest of the second's journeys */
    struct group_histograms histograms;
    struct interval_hops hops;
    struct interval rest;
    bool told_of_differing, told_of_strangers, told_of_unkept;
};

/* What is to be stored of a second, in one batch, so that no journey is ever stored and not counted. */
struct remainder {
    const struct journey_batch *journeys; /* NULL if none was held back */
    const struct interval *interval;
    size_t already_stored;
};

void overlap_init(struct overlap *overlap, struct lookup *lookup, uint64_t path_id);
void overlap_free(struct overlap *overlap);

/* Journeys of one second. False if it has none stored, and they can go on as they are. May wait for the database. */
bool overlap_hold(struct overlap *overlap, struct lookup *lookup, const struct journey_batch *batch);
/* The result is valid until the next journeys. */
struct remainder overlap_end_second(struct overlap *overlap, const struct interval *interval,
                                    struct interval_name name);
