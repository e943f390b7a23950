#include "evidence/skew.h"

/* More than a live decoder's time trails by. */
#define USUAL_LAG_NS (500 * NS_PER_MS)

bool skew_is_zero(const struct stream_list *streams)
{
    for (size_t i = 0; i < streams->count; i++)
        if (streams->items[i].offset_ns)
            return false;
    for (size_t i = 0; i < streams->host_count; i++)
        if (streams->hosts[i].offset_ns)
            return false;
    return true;
}

/* Where the decoder's time was unknown, `events` is empty or a copy of `packets`. Where it stood still, it is stale. */
static bool knows_event_time(const struct extent *extent)
{
    return (uint64_t)extent->events.end_ns < TIME_LIMIT && extent->events.begin_ns < extent->events.end_ns &&
           (extent->events.begin_ns != extent->packets.begin_ns || extent->events.end_ns != extent->packets.end_ns);
}

/* An extent that shows one of the possible skews is judged by that alone, and any other by them all. */
struct trial {
    const struct extent *extent;
    struct window events;
    bool shows_one, meets_by_shown, meets_by_any;
};

static void try_skew(struct trial *trial, int64_t skew_ns)
{
    const struct extent *extent = trial->extent;
    bool meets = windows_overlap((struct window){trial->events.begin_ns - skew_ns, trial->events.end_ns - skew_ns},
                                 extent->packets);
    bool shown =
        knows_event_time(extent) && windows_overlap(window_around(extent->events.end_ns - skew_ns, USUAL_LAG_NS),
                                                    window_around(extent->packets.end_ns, 0));
    trial->shows_one |= shown;
    trial->meets_by_shown |= meets && shown;
    trial->meets_by_any |= meets;
}

bool extent_may_have_events(const struct extent *extent, struct window events, const struct stream_list *streams)
{
    if (window_is_empty(events))
        return false;
    if (windows_overlap(events, extent->events))
        return true;
    struct trial trial = {extent, events};
    try_skew(&trial, 0);
    for (const struct stream_settings *stream = streams->items; stream < streams->items + streams->count; stream++) {
        try_skew(&trial, stream->offset_ns);
        for (size_t host = 0; stream->is_tap && host < streams->host_count; host++)
            try_skew(&trial, stream->offset_ns + streams->hosts[host].offset_ns);
    }
    return trial.shows_one ? trial.meets_by_shown : trial.meets_by_any;
}
