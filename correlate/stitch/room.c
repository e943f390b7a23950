/* What a stitcher holds, and the freeing of what a burst has left behind. */
#include "correlate/stitch/stitcher.h"

static size_t count_records(const struct stitcher *stitcher)
{
    size_t count = 0;
    for (size_t i = 0; i < stitcher->path->step_count; i++)
        count += stitcher->steps[i].queue.count + ring_count(&stitcher->steps[i].parked);
    for (size_t i = 1; i < stitcher->joined_parts; i++)
        count += stitcher->stubs[i].queue.count + ring_count(&stitcher->stubs[i].part.ring);
    return count + ring_count(&stitcher->open.parts[0].ring);
}

size_t stitcher_fit_room(struct stitcher *stitcher)
{
    const size_t load = count_records(stitcher);
    if (LIKELY(!lull_has_come(&stitcher->lull, load)))
        return load;
    for (size_t i = 0; i < stitcher->path->step_count; i++) {
        event_queue_shrink(&stitcher->steps[i].queue);
        ring_shrink(&stitcher->steps[i].parked);
        if (step_is_inferred(&stitcher->path->steps[i]))
            ring_shrink(&stitcher->steps[i].latest.ids);
    }
    for (size_t i = 1; i < stitcher->joined_parts; i++) {
        event_queue_shrink(&stitcher->stubs[i].queue);
        ring_shrink(&stitcher->stubs[i].part.ring);
    }
    for (size_t i = 0; i < stitcher->path->id_count; i++)
        ring_shrink(&stitcher->open.parts[i].ring);
    ARRAY_SHRINK(stitcher->open.due.entries);
    ARRAY_SHRINK(stitcher->retried);
    return load;
}
