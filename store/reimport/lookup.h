/* What the database has already, for the sink of a capture, which may wait for the answer. */
#pragma once

#include <stdatomic.h>

#include "store/query/pool.h"

/* What comparing its packets has shown about a capture. All zeroes: nothing. */
struct overlap_terms {
    bool is_compared;       /* where its packets overlap those of a stored capture, they are the same */
    int64_t apart_until_ns; /* captures that end by then share no packet with those that will be decoded */
    bool is_repeat;         /* every packet is one of a stored capture */
    bool fills;             /* the user wants only the seconds that have nothing */
};

struct lookup {
    struct pool *pool;
    const char *appliance;
    uint64_t run;
    struct overlap_terms terms;
    int64_t first_second, last_second; /* of all that the name had at the start */
    atomic_bool failed;                /* for good: nothing more may be stored, since it could count twice */
    bool has_refused;                  /* the capture, while the database is well */
    struct error failure;
};

/* Sets the two seconds. */
void lookup_start(struct lookup *lookup);
/* Gives binary rows to PQclear, or NULL once it has failed. */
PGresult *lookup_ask(struct lookup *lookup, const char *sql, const char *const *parameters, size_t count);
