/*
 * Of one path's journeys from a capture, those that start outside all that the name has stored. So none counts twice.
 * Where nothing shows that the others are the stored ones, the capture is refused. For the sink's thread alone.
 */
#pragma once

#include "store/ingest/intervals.h"
#include "store/reimport/stored_ranges.h"

struct remainder;

/* Starts as `{0}`. */
struct overlap {
    const struct path_settings *path;
    /* Retention and crashes leave histograms without their journeys, and journeys without their histograms. */
    struct stored_ranges counted, kept;
    bool in_second;
    struct remainder *remainder; /* of a second that has anything stored */

    /* Of results whose packets are not known, such as a live appliance's. */
    bool is_proven;        /* they agree with ours to the nanosecond */
    int64_t doubtful_ns;   /* our first journey among them, or 0 */
    size_t shared_seconds; /* that both have journeys in */
    int64_t last_shared_second;
};

void overlap_init(struct overlap *overlap, const struct path_settings *path);
void overlap_free(struct overlap *overlap);

/* Journeys of one second. False if it has nothing stored, and they can go on as they are. May wait for the database. */
bool overlap_hold(struct overlap *overlap, struct lookup *lookup, const struct journey_batch *batch);
/*
 * At each interval. If its journeys were held, adds what is new of it to the draft, sets `kept` to how many were to be
 * kept, stored already or not, and returns true.
 */
bool overlap_end_second(struct overlap *overlap, struct lookup *lookup, struct draft *draft,
                        const struct interval *interval, uint64_t *kept);
/* After the last interval. */
void overlap_finish(const struct overlap *overlap, struct lookup *lookup);
