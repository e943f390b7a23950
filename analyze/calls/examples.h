/* Single invocations of the root, call by call: the slowest few, and a sample from which to take a typical one. */
#pragma once

#include <stdint.h>

#include "base/array.h"

enum { SLOWEST_KEPT = 5, SAMPLE_KEPT = 63, MAX_EXAMPLE_CALLS = 2000 };

struct example_call {
    uint32_t function, depth;
    int64_t offset_ns, total_ns; /* without the probes' cost */
};

struct example {
    int64_t start_ns, total_ns;
    uint32_t pid, tid;
    uint64_t calls_left_out;
    ARRAY_OF(struct example_call) calls; /* in order of entry, the root first */
};

/* Starts as `{0}`. */
struct examples {
    struct example slowest[SLOWEST_KEPT]; /* the slowest first */
    struct example sample[SAMPLE_KEPT];
    size_t slowest_count, sample_count;
    uint64_t offered, random;
};

/* Copies the invocation if it is wanted. */
void examples_offer(struct examples *examples, const struct example *invocation);
/* Cuts the sample down to the one that is nearest to the median. */
void examples_choose_typical(struct examples *examples, int64_t median_ns);
void examples_free(struct examples *examples);
