#include "correlate/feeds/feed.h"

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
