/* The stretches of time that one kind of incident covered, in bounded memory. Starts as `{0}`. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { MAX_SPANS = 1 << 16 };

struct span {
    int64_t begin_ns, end_ns; /* both included */
};

struct spans {
    struct span *items;
    size_t count;
    int64_t bridged_ns; /* to stay in bounds, pauses up to this long have been taken as part of an incident */
};

void spans_add(struct spans *spans, int64_t begin_ns, int64_t end_ns);
/* Sorts and joins them. To be called between the last spans_add and spans_touch. */
void spans_settle(struct spans *spans);
bool spans_touch(const struct spans *spans, int64_t begin_ns, int64_t end_ns);
