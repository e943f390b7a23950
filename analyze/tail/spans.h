/* The stretches of time that one kind of incident covered, in bounded memory. Starts with only its limit set. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct span {
    int64_t begin_ns, end_ns; /* both included */
};

struct spans {
    size_t limit;
    struct span *items;
    size_t count, capacity;
    int64_t bridged_ns; /* to stay in bounds, pauses up to this long have been taken as part of an incident */
};

void spans_add(struct spans *spans, int64_t begin_ns, int64_t end_ns);
/* Sorts and joins them. To be called between the last spans_add and spans_touch. */
void spans_settle(struct spans *spans);
/* The index of the first that ends at or after that time, or their count. */
size_t spans_find(const struct spans *spans, int64_t time_ns);

/* `*place` starts as 0 and is kept between calls, so that periods asked about in order seldom need a search. */
static inline bool spans_touch(const struct spans *spans, size_t *place, int64_t begin_ns, int64_t end_ns)
{
    if ((*place < spans->count && spans->items[*place].end_ns < begin_ns) ||
        (*place && spans->items[*place - 1].end_ns >= begin_ns))
        *place = spans_find(spans, begin_ns);
    return *place < spans->count && spans->items[*place].begin_ns <= end_ns;
}
