/* What the database has already, for the sink of a capture, which may wait for the answer. */
#pragma once

#include <stdatomic.h>

#include "store/query/pool.h"

struct lookup {
    struct pool *pool;
    const char *appliance;
    atomic_bool failed; /* for good: nothing more may be stored, since it could count twice */
    struct error failure;
};

/* Seconds since 1970, both included. None if `first` is above `last`. */
struct second_range {
    int64_t first, last;
};

/* The statement gets the appliance and then the numbers, up to two. Gives binary rows to PQclear, or NULL. */
PGresult *lookup_ask(struct lookup *lookup, const char *sql, const int64_t *numbers, size_t count);
/* For a statement that gives two bigints, or two nulls. */
struct second_range lookup_range(struct lookup *lookup, const char *sql, const int64_t *numbers, size_t count);

static inline bool second_range_has(struct second_range range, int64_t second)
{
    return second >= range.first && second <= range.last;
}
