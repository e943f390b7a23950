#include "correlate/stitch/offset_finder.h"

#include <stdlib.h>

#define AGREEMENT_NS (100 * NS_PER_MS)

void offset_finder_init(struct offset_finder *finder, const struct path_settings *path)
{
    *finder = (struct offset_finder){path->id_count, must_calloc(path->id_count, sizeof *finder->given)};
}

static void free_samples(struct offset_samples *samples)
{
    slot_table_free(&samples->slots);
    free(samples->all.items);
}

void offset_finder_free(struct offset_finder *finder)
{
    for (size_t i = 0; i < finder->id_count; i++)
        free_samples(&finder->given[i]);
    free_samples(&finder->strays);
    free(finder->given);
}

static uint64_t sample_key(size_t which, uint64_t key)
{
    return key * UINT64_C(0xBF58476D1CE4E5B9) + which;
}

/* NULL if there is none. */
static const struct offset_sample *find(struct offset_samples *samples, uint64_t key)
{
    int slot = samples->all.count ? slot_table_find(&samples->slots, key) : NO_SLOT;
    return slot == NO_SLOT ? NULL : &samples->all.items[slot];
}

/* False if there is no more room. */
static bool remember(struct offset_samples *samples, uint64_t key, struct offset_sample sample)
{
    if (samples->all.count == OFFSET_SAMPLES)
        return false;
    if (!samples->all.count)
        slot_table_init(&samples->slots, OFFSET_SAMPLES);
    if (!find(samples, key)) {
        slot_table_claim(&samples->slots, key, &(bool){false});
        *ARRAY_PUSH(samples->all) = sample;
    }
    return true;
}

static void vote(struct offset_vote *vote, int64_t offset_ns)
{
    if (!vote->margin)
        vote->offset_ns = offset_ns;
    vote->margin += llabs(offset_ns - vote->offset_ns) <= AGREEMENT_NS ? 1 : -1;
}

void offset_finder_see_given(struct offset_finder *finder, size_t which, uint64_t key, int64_t time_ns)
{
    remember(&finder->given[which], sample_key(which, key), (struct offset_sample){time_ns});
    const struct offset_sample *stray = find(&finder->strays, sample_key(which, key));
    if (stray)
        vote(&finder->votes[stray->step], stray->time_ns - time_ns);
}

void offset_finder_see_stray(struct offset_finder *finder, size_t which, size_t step, uint64_t key, int64_t time_ns)
{
    const struct offset_sample *given = find(&finder->given[which], sample_key(which, key));
    if (given)
        vote(&finder->votes[step], time_ns - given->time_ns);
    else if (remember(&finder->strays, sample_key(which, key), (struct offset_sample){time_ns, step}))
        finder->last_stray_ns = time_ns;
}
