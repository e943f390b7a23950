#include "correlate/stitch/offset_finder.h"

#include <stdlib.h>

#include "base/memory.h"

#define AGREEMENT_NS (100 * NS_PER_MS)

static uint64_t key_of(size_t which, uint64_t digest)
{
    return (digest * 32 + which) * UINT64_C(0x9E3779B97F4A7C15) | 1;
}

/* The sample with that key, or the unused one where it belongs. */
static struct offset_sample *find(struct offset_samples *samples, uint64_t key)
{
    size_t slot = (key >> 40) % COUNT_OF(samples->slots);
    while (samples->slots[slot].key && samples->slots[slot].key != key)
        slot = (slot + 1) % COUNT_OF(samples->slots);
    return &samples->slots[slot];
}

static bool remember(struct offset_samples *samples, struct offset_sample sample)
{
    if (samples->count == OFFSET_SAMPLES)
        return false;
    struct offset_sample *slot = find(samples, sample.key);
    samples->count += !slot->key;
    if (!slot->key)
        *slot = sample;
    return true;
}

static void vote(struct offset_vote *vote, int64_t offset_ns)
{
    if (!vote->margin)
        vote->offset_ns = offset_ns;
    vote->margin += llabs(offset_ns - vote->offset_ns) <= AGREEMENT_NS ? 1 : -1;
}

void offset_finder_see_given(struct offset_finder *finder, size_t which, uint64_t digest, int64_t time_ns)
{
    uint64_t key = key_of(which, digest);
    remember(&finder->given[which], (struct offset_sample){key, time_ns});
    const struct offset_sample *stray = find(&finder->strays, key);
    if (stray->key)
        vote(&finder->votes[stray->step], stray->time_ns - time_ns);
}

void offset_finder_see_stray(struct offset_finder *finder, size_t which, size_t step, uint64_t digest, int64_t time_ns)
{
    uint64_t key = key_of(which, digest);
    const struct offset_sample *given = find(&finder->given[which], key);
    if (given->key)
        vote(&finder->votes[step], time_ns - given->time_ns);
    else if (remember(&finder->strays, (struct offset_sample){key, time_ns, step}))
        finder->last_stray_ns = time_ns;
}
