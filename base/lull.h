/*
 * Says when a burst or a backlog is over, so that its owner can free the room that was made for it. Under a steady load
 * it never does, and so nothing is allocated then. Starts as `{0}`.
 */
#pragma once

#include <stddef.h>

#include "base/array.h"
#include "base/clock.h"

#define LULL_NS (2 * NS_PER_S)

/* For a lull: leaves an ARRAY_OF only the room that its items take. */
#define ARRAY_SHRINK(array)                                                                   \
    do {                                                                                      \
        if (((array).capacity = (array).count)) {                                             \
            (array).items = must_realloc((array).items, (array).capacity, ITEM_BYTES(array)); \
        } else {                                                                              \
            free((array).items);                                                              \
            (array).items = NULL;                                                             \
        }                                                                                     \
    } while (0)

struct lull {
    size_t peak;      /* the highest load since the last lull */
    size_t recent;    /* the highest since `since_ns` */
    int64_t since_ns; /* on the steady clock */
};

/* Call it often, with a load in any unit. True once that has stayed below a quarter of its peak for LULL_NS. */
static inline bool lull_has_come_at(struct lull *lull, size_t load, int64_t now_ns)
{
    lull->recent = load > lull->recent ? load : lull->recent;
    if (now_ns - lull->since_ns < LULL_NS)
        return false;
    const bool has_come = lull->recent < lull->peak / 4;
    *lull = (struct lull){has_come || lull->recent > lull->peak ? lull->recent : lull->peak, load, now_ns};
    return has_come;
}

static inline bool lull_has_come(struct lull *lull, size_t load)
{
    return lull_has_come_at(lull, load, clock_read_ns(CLOCK_MONOTONIC_COARSE));
}
