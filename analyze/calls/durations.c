#include "analyze/calls/durations.h"

#include "base/clock.h"

static struct duration_bucket *find_slot(const struct durations *durations, int bucket)
{
    /* Buckets in use lie close together, so an odd stride leaves a crowd sooner than the next slot would. */
    uint32_t stride = (uint32_t)bucket * 0x9E3779B1U >> 16 | 1;
    for (uint32_t at = (uint32_t)bucket;; at += stride) {
        struct duration_bucket *slot = &durations->slots[at & (durations->slot_count - 1)];
        if (!slot->count || slot->bucket == bucket)
            return slot;
    }
}

static void grow(struct durations *durations)
{
    struct durations old = *durations;
    durations->slot_count = old.slot_count ? 2 * old.slot_count : 2;
    durations->slots = must_calloc(durations->slot_count, sizeof *durations->slots);
    for (uint32_t i = 0; i < old.slot_count; i++)
        if (old.slots[i].count)
            *find_slot(durations, old.slots[i].bucket) = old.slots[i];
    free(old.slots);
}

void durations_add_to_bucket(struct durations *durations, int bucket, uint64_t count)
{
    if (2 * durations->used >= durations->slot_count)
        grow(durations);
    struct duration_bucket *slot = find_slot(durations, bucket);
    durations->used += !slot->count;
    slot->bucket = bucket;
    slot->count += count;
}

static void widen(struct durations *durations, uint64_t count, int64_t least_ns, int64_t most_ns)
{
    if (!count)
        return;
    durations->min_ns = durations->count ? min_ns(durations->min_ns, least_ns) : least_ns;
    durations->max_ns = durations->count ? max_ns(durations->max_ns, most_ns) : most_ns;
    durations->count += count;
}

void durations_add_slowly(struct durations *durations, int64_t duration_ns)
{
    widen(durations, 1, duration_ns, duration_ns);
    durations_add_to_bucket(durations, histogram_bucket(duration_ns), 1);
}

void durations_merge(struct durations *durations, const struct durations *part)
{
    widen(durations, part->count, part->min_ns, part->max_ns);
    for (uint32_t i = 0; i < part->slot_count; i++)
        if (part->slots[i].count)
            durations_add_to_bucket(durations, part->slots[i].bucket, part->slots[i].count);
}

void durations_merge_sparse(struct durations *durations, const struct sparse_histogram *part)
{
    widen(durations, part->count, part->min_ns, part->max_ns);
    for (size_t i = 0; i < part->length; i++)
        durations_add_to_bucket(durations, part->buckets[i], part->counts[i]);
}

static uint64_t count_up_to(const struct durations *durations, int bucket)
{
    uint64_t count = 0;
    for (uint32_t i = 0; i < durations->slot_count; i++)
        count += durations->slots[i].bucket <= bucket ? (uint64_t)durations->slots[i].count : 0;
    return count;
}

int64_t durations_quantile(const struct durations *durations, uint32_t parts_per_million)
{
    uint64_t rank = (uint64_t)(((unsigned __int128)durations->count * parts_per_million + 999999) / 1000000);
    if (rank <= 1)
        return durations->min_ns;
    if (rank >= durations->count)
        return durations->max_ns;
    int low = histogram_bucket(durations->min_ns), high = histogram_bucket(durations->max_ns);
    while (low < high) {
        int middle = low + (high - low) / 2;
        if (count_up_to(durations, middle) >= rank)
            high = middle;
        else
            low = middle + 1;
    }
    return max_ns(durations->min_ns, min_ns(durations->max_ns, histogram_bucket_middle(low)));
}

void durations_free(struct durations *durations)
{
    free(durations->slots);
    *durations = (struct durations){0};
}
