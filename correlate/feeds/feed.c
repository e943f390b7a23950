#include "correlate/feeds/feed.h"

enum { LISTED_A_SECOND = 200 };

void feed_report(struct feed *feed, struct incident incident)
{
    if (feed->listed_second != feed->context->second)
        memset(feed->listed, 0, sizeof feed->listed);
    feed->listed_second = feed->context->second;
    incident.stream = feed->index;
    if (feed->listed[incident.kind]++ < LISTED_A_SECOND)
        *ARRAY_PUSH(feed->context->findings->incidents) = incident;
    else
        feed->counters.unlisted_incidents++;
}

void feed_measure(struct histogram **histogram, int64_t value_ns)
{
    if (!*histogram)
        *histogram = must_calloc(1, sizeof **histogram);
    histogram_add(*histogram, value_ns);
}

bool feed_dropped_between(const struct feed *feed, int64_t begin_ns, int64_t end_ns)
{
    const struct feed_context *context = feed->context;
    for (size_t i = 0; i < OWN_DROPS_REMEMBERED && i < context->own_drop_count; i++)
        if (context->own_drops[i].begin_ns <= end_ns && begin_ns <= context->own_drops[i].end_ns)
            return true;
    return false;
}
