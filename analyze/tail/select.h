/* Order statistics, and the random numbers that they and the sample use. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* SplitMix64. Draws are numbered, so that the same input gives the same report. */
static inline uint64_t random_draw(uint64_t number)
{
    uint64_t mixed = number * UINT64_C(0x9E3779B97F4A7C15);
    mixed = (mixed ^ mixed >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    mixed = (mixed ^ mixed >> 27) * UINT64_C(0x94D049BB133111EB);
    return mixed ^ mixed >> 31;
}

/* The value that sorting would put at `index`. Reorders `values`, which must all be below INT64_MAX. */
int64_t select_in_order(int64_t *values, size_t count, size_t index);
