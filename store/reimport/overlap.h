/*
 * Of one path's journeys from a capture, what the database does not have yet. Digests know only rows that are equal,
 * so where captures overlap in part, the journeys themselves are compared. For the sink's thread alone.
 */
#pragma once

#include "store/ingest/intervals.h"
#include "store/reimport/stored_second.h"

struct remainder;

/* Starts as `{0}`. */
struct overlap {
    struct stored_second stored;
    bool in_second, shares;      /* the latter: something has been found to be stored already */
    struct remainder *remainder; /* of a second that has stored journeys */
    bool told_of_differing, told_of_strangers, told_of_unkept;
};

/* `paths` is from stored_second_ask_paths. */
void overlap_init(struct overlap *overlap, const PGresult *paths, uint64_t path_id);
void overlap_free(struct overlap *overlap);

/* Journeys of one second. False if it has none stored, and they can go on as they are. May wait for the database. */
bool overlap_hold(struct overlap *overlap, struct lookup *lookup, const struct journey_batch *batch);
/*
 * In place of intervals_add, and with the same arguments. Adds what is new of the second to one batch, so that no
 * journey is ever stored and not counted. Returns how many of the held journeys were to be kept, stored already or not.
 */
size_t overlap_end_second(struct overlap *overlap, struct draft *draft, uint64_t part, const struct interval *interval,
                          struct second_values *values, const struct chunks *chunks);
