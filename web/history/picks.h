/* Chooses the journeys of one path that stay in memory: each second's slowest at each hop, and its first incomplete. */
#pragma once

#include "correlate/stitch/journey.h"
#include "web/history/shelf.h"

enum { PICKS = 5 };

/* It points at nothing of the engine's, whose origins give their indexes to others in time. */
struct picked_journey {
    struct journey_batch one;             /* of one journey, with neither `origins` nor `step_origins` */
    int8_t field_places[MAX_PATH_FIELDS]; /* of each field among those of `one`, or -1 if a reload added it */
    struct origin origins[];              /* for each step that was seen */
};

/* As journey_value_text, which after a reload is right only for the dimensions. */
const char *picked_value_text(const struct picked_journey *picked, size_t which, size_t *length);
/* After a reload has given it a new path in place of `old`. */
void picked_follow_fields(struct picked_journey *picked, const struct path_settings *old);

static inline const struct picked_journey *picked_journey_of(const struct record *record)
{
    return (const struct picked_journey *)record->payload;
}

struct pick {
    int64_t score;
    size_t index;          /* in the batch at hand, while `record` is NULL */
    struct record *record; /* holds a picked_journey */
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

/* False if an end was not seen, or if the hop was given with an earlier sibling. */
static inline bool journey_hop_ns(const struct journey_batch *batch, size_t index, size_t hop, int64_t *latency_ns)
{
    const int64_t *times_ns = journey_times(batch, index);
    bool total = hop + 1 == batch->path->step_count;
    size_t from = total ? 0 : hop, to = total ? hop : hop + 1;
    if (times_ns[to] == TIME_NONE || times_ns[from] == TIME_NONE || to < batch->journeys[index].first_own_step)
        return false;
    *latency_ns = times_ns[to] - times_ns[from];
    return true;
}
