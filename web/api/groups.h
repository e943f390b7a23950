/* The values of one dimension, each with what has been read about it. */
#pragma once

#include "base/array.h"
#include "base/slot_table.h"
#include "web/api/database.h"
#include "web/api/paging.h"
#include "web/history/tally.h"

struct group {
    char *value; /* NULL where the journeys had none */
    struct tally tally, before;
    uint64_t due, lost, unjudged; /* journeys. As they are read, the first two include the third */

    /* Of a league table. */
    struct latency_summary latency;
    double figure; /* what it is ranked by; NAN if it has none */
    bool enough;   /* samples for that */
    size_t place;  /* from 1, or 0 */
};

/* Those that the search finds. Starts with only `paging` set. */
struct groups {
    struct paging paging;
    bool too_many, has_slots;
    struct slot_table slots; /* by a hash of the value */
    ARRAY_OF(struct group) list;
};

/* NULL if there is no such group. */
struct group *groups_find(struct groups *groups, const char *value);
/* NULL if the search leaves it out, or there are too many. */
struct group *groups_add(struct groups *groups, const char *value);
/* Visits the parts of the dimension `reader.by`, with the groups for a context. */
int groups_read(struct request *request, struct scope *scope, struct part_reader reader, struct groups *groups);
int groups_compare_values(const struct group *a, const struct group *b);
void groups_free(struct groups *groups);
