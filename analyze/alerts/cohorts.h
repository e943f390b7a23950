/*
 * For a `lost` rule on a path whose complete journeys come at once, and whose lost ones only at the timeout. The two
 * meet here, by the second in which they started, so that a share is always of journeys that started together.
 */
#pragma once

#include "analyze/alerts/alert.h"
#include "base/array.h"
#include "base/snapshot.h"

struct cohort {
    int64_t second;
    uint64_t samples, lost;
    struct worst_journeys *worst; /* NULL while none is lost */
};

/* Starts as all zeroes. */
struct cohorts {
    ARRAY_OF(struct cohort) list; /* by their second. Those before `first` have been removed */
    size_t first;
    int64_t from_second;    /* of earlier seconds, too little is known for a share */
    int64_t refused_second; /* the latest that found no room. Up to it, a new cohort might lack its complete journeys */
};

void cohorts_add(struct cohorts *cohorts, int64_t second, uint64_t samples, uint64_t lost,
                 const struct worst_journeys *worst);
bool cohorts_have(const struct cohorts *cohorts, int64_t second);

static inline size_t cohorts_count(const struct cohorts *cohorts)
{
    return cohorts->list.count - cohorts->first;
}

/* NULL if there is none. */
const struct cohort *cohorts_oldest(const struct cohorts *cohorts);
void cohorts_remove_oldest(struct cohorts *cohorts);
/* Forgets all before `second`, and takes no more of them. */
void cohorts_begin_at(struct cohorts *cohorts, int64_t second);
/* Loads into empty ones. */
void cohorts_snapshot(struct cohorts *cohorts, struct snapshot *snapshot);
void cohorts_free(struct cohorts *cohorts);
