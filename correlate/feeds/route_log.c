#include "correlate/feeds/route_log.h"

#include <string.h>

#include "base/clock.h"

/* Beyond this a line's route changes too often to be followed, and its oldest spans go. */
enum { MOST_SPANS = 1 << 16 };

static bool same_route(const struct message_route *a, const struct message_route *b)
{
    return a->channel == b->channel && !memcmp(&a->source, &b->source, sizeof a->source) &&
           !memcmp(&a->destination, &b->destination, sizeof a->destination);
}

static void forget_before(struct route_log *log, int64_t before_ns)
{
    const size_t first = log->spans.count > MOST_SPANS ? log->spans.count - MOST_SPANS / 2 : 0;
    size_t kept = 0;
    for (size_t i = first; i < log->spans.count; i++)
        if (log->spans.items[i].last_ns >= before_ns)
            log->spans.items[kept++] = log->spans.items[i];
    log->spans.count = kept;
    ARRAY_RESERVE(log->spans, kept);
}

void route_log_add(struct route_log *log, size_t line, const struct message_route *route, int64_t time_ns,
                   int64_t life_ns)
{
    struct route_line *own = &log->lines[line];
    if (own->latest_ns && !same_route(&own->route, route))
        own->mixed_until_ns = max_ns(own->latest_ns, time_ns) + life_ns;
    const int64_t latest_ns = own->latest_ns;
    own->latest_ns = max_ns(latest_ns, time_ns);
    own->route = *route;
    /* A line whose span is further back than the other lines' begins a new one. */
    enum { LOOKED_AT = 8 };
    for (size_t i = log->spans.count; i && i + LOOKED_AT > log->spans.count; i--) {
        struct route_span *span = &log->spans.items[i - 1];
        if (span->line != line)
            continue;
        /* Among several routes, a span must not grow over another's times. */
        if (!same_route(&span->route, route) ||
            (time_ns <= own->mixed_until_ns && (span->last_ns != latest_ns || time_ns < latest_ns)))
            break;
        span->first_ns = min_ns(span->first_ns, time_ns);
        span->last_ns = max_ns(span->last_ns, time_ns);
        return;
    }
    if (log->spans.count == log->spans.capacity)
        forget_before(log, time_ns - life_ns);
    *ARRAY_PUSH(log->spans) = (struct route_span){*route, time_ns, time_ns, line};
}

const struct message_route *route_log_find(const struct route_log *log, size_t line, int64_t time_ns)
{
    /* A datagram that was read out of order has a span of its own, within another. */
    const struct route_span *found = NULL;
    for (size_t i = log->spans.count; i; i--) {
        const struct route_span *span = &log->spans.items[i - 1];
        if (span->line != line || time_ns < span->first_ns || time_ns > span->last_ns)
            continue;
        if (time_ns == span->first_ns || time_ns == span->last_ns)
            return &span->route;
        found = found ?: span;
    }
    return found ? &found->route : NULL;
}

void route_log_merge(struct route_log *to, const struct route_log *from)
{
    for (size_t line = 0; line < MAX_LINES; line++)
        to->lines[line] = from->lines[line].latest_ns ? from->lines[line] : to->lines[line];
    for (size_t i = 0; i < from->spans.count; i++)
        *ARRAY_PUSH(to->spans) = from->spans.items[i];
}
