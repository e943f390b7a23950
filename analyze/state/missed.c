#include "analyze/state/missed.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/units.h"

static const char *const cause_names[MISSED_CAUSES] = {
    "several",     "not_running",   "own_drop",          "late_events", "provider_lag",   "feed_gap",
    "mirror_loss", "tap_ring_full", "tap_datagram_lost", "discarded",   "damaged_history"};

static void remove_spans(struct missed_spans *spans, size_t at, size_t count)
{
    spans->count -= count;
    memmove(spans->items + at, spans->items + at + count, (spans->count - at) * sizeof *spans->items);
}

static void fold_oldest(struct missed_spans *spans, size_t most)
{
    if (spans->count <= most)
        return;
    struct missed_span *first = spans->items;
    for (size_t i = 1; i <= spans->count - most; i++) {
        first->cause = first->cause == first[i].cause ? first->cause : MISSED_SEVERAL;
        first->end_ns = max_ns(first->end_ns, first[i].end_ns);
    }
    remove_spans(spans, 1, spans->count - most);
}

static bool adjoin(const struct missed_span *a, const struct missed_span *b)
{
    return a->cause == b->cause && a->begin_ns - NS_PER_S <= b->end_ns && b->begin_ns - NS_PER_S <= a->end_ns;
}

void missed_add(struct missed *missed, struct missed_span span)
{
    struct missed_spans *spans = &missed->spans;
    span.begin_ns = max_ns(span.begin_ns, 0);
    span.end_ns = max_ns(span.end_ns, span.begin_ns);
    pthread_mutex_lock(&missed->lock);
    size_t at = spans->count;
    while (at && !adjoin(&spans->items[at - 1], &span))
        at--;
    if (at--) {
        span.begin_ns = min_ns(span.begin_ns, spans->items[at].begin_ns);
        span.end_ns = max_ns(span.end_ns, spans->items[at].end_ns);
        remove_spans(spans, at, 1);
    }
    for (at = spans->count++; at && spans->items[at - 1].begin_ns > span.begin_ns; at--)
        spans->items[at] = spans->items[at - 1];
    spans->items[at] = span;
    fold_oldest(spans, MAX_MISSED_SPANS);
    missed->changes++;
    pthread_mutex_unlock(&missed->lock);
}

void missed_end(struct missed *missed, int64_t end_ns)
{
    pthread_mutex_lock(&missed->lock);
    for (struct missed_span *span = missed->spans.items; span < missed->spans.items + missed->spans.count; span++)
        if (span->end_ns == INT64_MAX)
            span->end_ns = max_ns(span->begin_ns, end_ns);
    pthread_mutex_unlock(&missed->lock);
}

void missed_read(struct missed *missed, int64_t time_ns, size_t most, struct missed_spans *spans)
{
    pthread_mutex_lock(&missed->lock);
    spans->count = 0;
    for (; spans->count < missed->spans.count && missed->spans.items[spans->count].begin_ns <= time_ns; spans->count++)
        spans->items[spans->count] = missed->spans.items[spans->count];
    pthread_mutex_unlock(&missed->lock);
    fold_oldest(spans, most);
}

bool missed_write_json(struct missed *missed, int64_t time_ns, size_t most, struct buffer *out)
{
    struct missed_spans spans;
    missed_read(missed, time_ns, most, &spans);
    for (const struct missed_span *span = spans.items; span < spans.items + spans.count; span++) {
        buffer_printf(out, "%c{\"cause\":\"%s\",\"begin\":\"%" PRId64 "\",\"end\":", span == spans.items ? '[' : ',',
                      cause_names[span->cause], span->begin_ns);
        if (span->end_ns == INT64_MAX)
            buffer_printf(out, "null}");
        else
            buffer_printf(out, "\"%" PRId64 "\"}", span->end_ns);
    }
    buffer_append(out, "]", spans.count > 0);
    return spans.count;
}

bool missed_describe(struct missed *missed, int64_t time_ns, struct buffer *out)
{
    struct missed_spans spans;
    missed_read(missed, time_ns, MAX_MISSED_SPANS, &spans);
    if (!spans.count)
        return false;
    const struct missed_span *last = &spans.items[spans.count - 1];
    buffer_printf(out, "events were missed from %s (%s)%s", format_instant(last->begin_ns).text,
                  cause_names[last->cause], spans.count > 1 ? " and earlier" : "");
    return true;
}
