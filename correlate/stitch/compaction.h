/*
 * Makes room in rings whose tail is held by a journey that stays open for long, while complete ones pile up behind it.
 * The entries that stay are moved towards the head, so those after the last that goes keep their numbers.
 */
#pragma once

#include "correlate/stitch/open_journeys.h"

/*
 * Forgets the oldest journeys that have been given, until no more than `most` are left if that can be. Both return the
 * latest time at which one that has gone got its ID, or 0.
 */
int64_t compact_journeys(struct open_journeys *open, uint64_t most);
/* Removes the `count` oldest stubs that have matched all of `steps`. */
int64_t compact_stubs(struct path_part *stubs, uint16_t steps, uint64_t count);
