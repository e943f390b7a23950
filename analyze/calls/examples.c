#include "analyze/calls/examples.h"

#include <string.h>

static void copy(struct example *kept, const struct example *invocation)
{
    size_t count = invocation->calls.count;
    struct example_call *calls = must_realloc(kept->calls.items, count, sizeof *calls);
    *kept = *invocation;
    kept->calls.items = memcpy(calls, invocation->calls.items, count * sizeof *calls);
    kept->calls.capacity = count;
}

static void swap(struct example *a, struct example *b)
{
    struct example held = *a;
    *a = *b;
    *b = held;
}

static void keep_if_slow(struct examples *examples, const struct example *invocation)
{
    struct example *slowest = examples->slowest;
    if (examples->slowest_count < SLOWEST_KEPT)
        examples->slowest_count++;
    else if (invocation->total_ns <= slowest[SLOWEST_KEPT - 1].total_ns)
        return;
    size_t at = examples->slowest_count - 1;
    copy(&slowest[at], invocation);
    for (; at && slowest[at].total_ns > slowest[at - 1].total_ns; at--)
        swap(&slowest[at], &slowest[at - 1]);
}

void examples_offer(struct examples *examples, const struct example *invocation)
{
    keep_if_slow(examples, invocation);
    examples->offered++;
    examples->random = examples->random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    uint64_t place = examples->sample_count < SAMPLE_KEPT
                         ? examples->sample_count++
                         : (uint64_t)((unsigned __int128)examples->random * examples->offered >> 64);
    if (place < SAMPLE_KEPT)
        copy(&examples->sample[place], invocation);
}

void examples_choose_typical(struct examples *examples, int64_t median_ns)
{
    struct example *sample = examples->sample;
    for (size_t i = 1; i < examples->sample_count; i++)
        if (llabs(sample[i].total_ns - median_ns) < llabs(sample[0].total_ns - median_ns))
            swap(&sample[0], &sample[i]);
    examples->sample_count = examples->sample_count > 0;
}

void examples_free(struct examples *examples)
{
    for (size_t i = 0; i < SLOWEST_KEPT; i++)
        free(examples->slowest[i].calls.items);
    for (size_t i = 0; i < SAMPLE_KEPT; i++)
        free(examples->sample[i].calls.items);
}
