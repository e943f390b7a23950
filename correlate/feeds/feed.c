#include "correlate/feeds/feed.h"

#include "base/clock.h"

#include <string.h>

void channel_report(const struct channel *channel, struct incident incident)
{
    incident.stream = channel->feed->index;
    memcpy(incident.channel, channel->name, sizeof incident.channel);
    *ARRAY_PUSH(channel->feed->context->findings->incidents) = incident;
}

bool feed_dropped_between(const struct feed_context *context, int64_t begin_ns, int64_t end_ns)
{
    for (size_t i = 0; i < context->receiver_count; i++)
        if (context->dropping_since_ns[i] <= end_ns)
            return true;
    for (size_t i = 0; i < OWN_DROPS_REMEMBERED && i < context->own_drop_count; i++)
        if (context->own_drops[i].begin_ns <= end_ns && begin_ns <= context->own_drops[i].end_ns)
            return true;
    return false;
}

void channel_hear_out_of_step(struct channel *channel, int64_t time_ns)
{
    const int64_t last_ns = channel->last_ns;
    if (last_ns != TIME_NONE && time_ns > last_ns) {
        channel->paused_ns = last_ns;
        channel->resumed_ns = time_ns;
    } else if (last_ns != TIME_NONE && last_ns - time_ns > channel->feed->context->lateness_ns) {
        /* The last time was a wild one. */
        channel->paused_ns = channel->resumed_ns = 0;
    } else {
        time_ns = max_ns(time_ns, last_ns);
    }
    channel->last_ns = time_ns;
}
