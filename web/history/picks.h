/* Chooses the journeys of one path that stay in memory: each second's slowest at each hop, and its first incomplete. */
#pragma once

#include "correlate/journey.h"
#include "web/history/shelf.h"

enum { PICKS = 5 };

struct pick {
    int64_t score;
    size_t index;          /* in the batch at hand, while `record` is NULL */
    struct record *record; /* holds a journey_batch of one journey */
};

/* Starts zeroed. For the sink's thread alone. */
struct picks {
    int64_t second;
    struct contest {
        size_t count;
        struct pick best[PICKS]; /* highest score first */
    } contests[MAX_STEPS + 1];   /* the hops, the total, and then lost and partial journeys */
};

void picks_offer(struct picks *picks, const struct journey_batch *batch, struct shelf *shelf);
/* Moves what has been chosen to the shelf, tagged with its path's index. */
void picks_shelve(struct picks *picks, struct shelf *shelf);

/* False if an end was not seen. A hop that siblings share is measured for each of them. */
static inline bool journey_hop_ns(const int64_t *times_ns, size_t step_count, size_t hop, int64_t *latency_ns)
{
    bool total = hop + 1 == step_count;
    int64_t from_ns = times_ns[total ? 0 : hop], to_ns = times_ns[total ? hop : hop + 1];
    if (from_ns == TIME_NONE || to_ns == TIME_NONE)
        return false;
    *latency_ns = to_ns - from_ns;
    return true;
}
