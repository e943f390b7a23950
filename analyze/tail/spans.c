#include "analyze/tail/spans.h"

#include "base/array.h"
#include "base/clock.h"

static int by_begin(const void *left, const void *right)
{
    const struct span *a = left, *b = right;
    return (a->begin_ns > b->begin_ns) - (a->begin_ns < b->begin_ns);
}

static void join_neighbours(struct spans *spans)
{
    size_t last = 0;
    for (size_t i = 1; i < spans->count; i++) {
        if (spans->items[i].begin_ns - spans->items[last].end_ns <= spans->bridged_ns)
            spans->items[last].end_ns = max_ns(spans->items[last].end_ns, spans->items[i].end_ns);
        else
            spans->items[++last] = spans->items[i];
    }
    spans->count = last + 1;
}

void spans_settle(struct spans *spans)
{
    if (!spans->count)
        return;
    qsort(spans->items, spans->count, sizeof *spans->items, by_begin);
    join_neighbours(spans);
}

void spans_add(struct spans *spans, int64_t begin_ns, int64_t end_ns)
{
    if (spans->count == spans->limit) {
        spans_settle(spans);
        while (spans->count > spans->limit * 3 / 4) {
            spans->bridged_ns = max_ns(NS_PER_US, spans->bridged_ns + spans->bridged_ns / 4);
            join_neighbours(spans);
        }
    }
    *ARRAY_PUSH(*spans) = (struct span){begin_ns, max_ns(begin_ns, end_ns)};
}

size_t spans_find(const struct spans *spans, int64_t time_ns)
{
    size_t low = 0, high = spans->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (spans->items[middle].end_ns < time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
