/* One path's open journeys, as trees of legs, and the closing of them. */
#pragma once

#include "correlate/stitch/finished.h"
#include "correlate/stitch/legs.h"

struct open_journeys {
    const struct path_settings *path;
    struct group_table *groups;
    struct id_pool ids;
    struct legs parts[MAX_STEPS + 1];  /* one for each of the path's id_count */
    uint64_t branches;                 /* journeys that fan-out has added to the open ones */
    uint32_t all_steps, filtered_ends; /* a bit for each step; for those that a filtered journey ends at */
    struct journey_batch like;
};

void open_journeys_init(struct open_journeys *open, size_t path_index, const struct path_settings *path,
                        const struct origin_table *origins);
void open_journeys_free(struct open_journeys *open);

static inline uint64_t open_journeys_count(const struct open_journeys *open)
{
    return legs_count(&open->parts[0]) + open->branches;
}

/* The start of the oldest, or INT64_MAX. */
static inline int64_t open_journeys_oldest_ns(const struct open_journeys *open)
{
    const struct legs *first = &open->parts[0];
    return legs_count(first) ? legs_at(first, first->tail)->times_ns[0] : INT64_MAX;
}

/* Closes, oldest first, up to `most` of those that started before `before_ns`, with their branches. Returns how many.
 */
size_t open_journeys_close(struct open_journeys *open, int64_t before_ns, size_t most, enum journey_reason reason,
                           struct finished *finished);
