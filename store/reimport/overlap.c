#include "store/reimport/overlap.h"

#include "base/units.h"
#include "store/values/hop_samples.h"

/* A second's only journey may have been stamped this differently by another device. */
#define LONE_JOURNEY_NS (10 * NS_PER_MS)

/* A capture that fits between stored results shares its first and its last second with them, but no more. */
enum { MOST_SEAMS = 2 };

/* The journeys of a second that are not stored yet. */
struct remainder {
    const range_list *counted, *kept;
    size_t offered, already_kept;
    size_t among_uncompared; /* left uncounted for results whose packets are not known */
    struct chunks chunks;
    struct second_values values;
    struct intervals intervals;
    struct interval interval;
    struct value_histograms hops[MAX_STEPS]; /* with NO_VALUE alone */
};

static void remainder_free(struct remainder *remainder)
{
    if (!remainder)
        return;
    chunks_free(&remainder->chunks);
    second_values_free(&remainder->values);
    for (size_t hop = 0; hop < MAX_STEPS; hop++)
        value_histograms_free(&remainder->hops[hop]);
    free(remainder);
}

void overlap_init(struct overlap *overlap, const struct path_settings *path)
{
    *overlap =
        (struct overlap){path, {"counted", path->name, path->timeout_ns}, {"kept", path->name, path->timeout_ns}};
}

void overlap_free(struct overlap *overlap)
{
    stored_ranges_free(&overlap->counted);
    stored_ranges_free(&overlap->kept);
    remainder_free(overlap->remainder);
}

static void refuse(const struct overlap *overlap, struct lookup *lookup, int64_t time_ns)
{
    if (lookup->failed || lookup->terms.fills || lookup->terms.is_repeat)
        return;
    error_set(&lookup->failure,
              "path %s: '%s' has, or is about to store, other journeys from around %s, and this capture's may be the "
              "same ones. Give --fill to store only the seconds that have none, or another 'name' in the config to "
              "keep both",
              overlap->path->name, lookup->appliance, format_instant(time_ns).text);
    lookup->has_refused = true;
    lookup->failed = true;
}

static void compare_start(struct overlap *overlap, const range_list *ranges, int64_t start_ns)
{
    for (const struct stored_range *range = ranges->items; range < ranges->items + ranges->count; range++) {
        if (range->is_compared)
            continue;
        const int64_t margin_ns = range->since_ns == range->until_ns ? LONE_JOURNEY_NS : 0;
        overlap->is_proven |= range->count && (start_ns == range->since_ns || start_ns == range->until_ns);
        if (!overlap->doubtful_ns && start_ns >= range->since_ns - margin_ns && start_ns <= range->until_ns + margin_ns)
            overlap->doubtful_ns = start_ns;
    }
}

/* Where the two may differ in their stamps, or in how they began, only whole seconds are sure to be apart. */
static const struct stored_range *range_with(const struct overlap *overlap, const struct overlap_terms *terms,
                                             const range_list *ranges, int64_t start_ns)
{
    for (const struct stored_range *range = ranges->items; range < ranges->items + ranges->count; range++)
        if ((start_ns >= range->since_ns && start_ns <= range->until_ns) || terms->is_repeat ||
            (terms->fills && !range->is_compared && !overlap->is_proven))
            return range;
    return NULL;
}

static void count_hops(struct remainder *remainder, const struct journey_batch *batch)
{
    static const uint32_t no_values[HOP_SAMPLES] = {NO_VALUE};
    for (size_t first = 0; first < batch->count; first += HOP_SAMPLES) {
        for (size_t hop = 0; hop < batch->path->step_count; hop++) {
            struct hop_sample samples[HOP_SAMPLES];
            size_t found =
                hop_samples_take(batch, hop, first, min_ns(HOP_SAMPLES, (int64_t)(batch->count - first)), samples);
            value_histograms_make_room(&remainder->hops[hop], NO_VALUE, found);
            value_histograms_add_samples(&remainder->hops[hop], samples, found, no_values);
        }
    }
}

static void keep_the_new(struct overlap *overlap, const struct overlap_terms *terms, struct journey_batch *copy)
{
    struct remainder *remainder = overlap->remainder;
    for (size_t i = 0; i < copy->count; i++) {
        struct journey *journey = &copy->journeys[i];
        const bool is_stored = journey->kept && range_with(overlap, terms, remainder->kept, journey_times(copy, i)[0]);
        remainder->offered += journey->kept;
        remainder->already_kept += is_stored;
        journey->kept &= !is_stored;
    }
    chunks_add(&remainder->chunks, NULL, copy);
}

static void count_the_new(struct overlap *overlap, const struct overlap_terms *terms, struct journey_batch *copy)
{
    struct remainder *remainder = overlap->remainder;
    for (size_t i = 0; i < copy->count; i++) {
        struct journey *journey = &copy->journeys[i];
        const int64_t start_ns = journey_times(copy, i)[0];
        const struct stored_range *range = range_with(overlap, terms, remainder->counted, start_ns);
        if (range) {
            remainder->among_uncompared += !range->is_compared;
            journey->first_own_step = copy->path->step_count; /* which leaves it no hop */
            continue;
        }
        intervals_see_start(&remainder->intervals, start_ns);
        remainder->interval.statuses[journey->status]++;
        remainder->interval.reasons[journey->reason] += journey->reason != REASON_NONE;
    }
    second_values_add(&remainder->values, copy);
    count_hops(remainder, copy);
}

static void begin_second(struct overlap *overlap, struct lookup *lookup, int64_t second)
{
    const range_list *counted = stored_ranges_find(&overlap->counted, lookup, second);
    const range_list *kept = stored_ranges_find(&overlap->kept, lookup, second);
    overlap->in_second = true;
    if (!counted->count && !kept->count)
        return;
    overlap->remainder = must_calloc(1, sizeof *overlap->remainder);
    overlap->remainder->counted = counted;
    overlap->remainder->kept = kept;
}

bool overlap_hold(struct overlap *overlap, struct lookup *lookup, const struct journey_batch *batch)
{
    if (!overlap->in_second)
        begin_second(overlap, lookup, journey_times(batch, 0)[0] / NS_PER_S);
    if (!overlap->remainder)
        return false;
    for (size_t i = 0; i < batch->count && !overlap->is_proven; i++) {
        compare_start(overlap, overlap->remainder->counted, journey_times(batch, i)[0]);
        compare_start(overlap, overlap->remainder->kept, journey_times(batch, i)[0]);
    }
    struct journey_batch copy = *batch;
    copy.journeys = must_calloc(batch->count, sizeof *copy.journeys);
    memcpy(copy.journeys, batch->journeys, batch->count * sizeof *copy.journeys);
    keep_the_new(overlap, &lookup->terms, &copy);
    count_the_new(overlap, &lookup->terms, &copy);
    free(copy.journeys);
    return true;
}

/* Its buckets and counts are the caller's to free. */
static struct interval_hop sum_up_hop(struct value_histograms *histograms, size_t hop)
{
    value_histograms_merge(histograms);
    const struct value_totals *totals = &histograms->totals.items[NO_VALUE];
    int64_t *wide = must_calloc(totals->entries, sizeof *wide), *counts = must_calloc(totals->entries, sizeof *counts);
    int16_t *buckets = must_calloc(totals->entries, sizeof *buckets);
    size_t length = value_histograms_read(histograms, NO_VALUE, wide, counts);
    for (size_t i = 0; i < length; i++)
        buckets[i] = (int16_t)wide[i];
    free(wide);
    return (struct interval_hop){.hop = hop,
                                 .coarse = totals->coarse,
                                 .error_ns = totals->error_ns,
                                 .histogram = {totals->count, totals->min_ns, totals->max_ns, totals->sum_ns, length,
                                               buckets, (uint64_t *)counts}};
}

static void add_remainder(struct remainder *remainder, struct draft *draft, const struct interval *whole)
{
    struct interval_hop hops[MAX_STEPS];
    struct interval rest = remainder->interval;
    rest.path_index = whole->path_index;
    rest.path = whole->path;
    rest.second = whole->second;
    rest.hops = hops;
    for (size_t hop = 0; hop < whole->path->step_count; hop++)
        if (remainder->hops[hop].entries.count)
            hops[rest.hop_count++] = sum_up_hop(&remainder->hops[hop], hop);
    draft_add_already_stored(draft, remainder->already_kept);
    chunks_close(&remainder->chunks, draft, INT64_MAX);
    intervals_add(&remainder->intervals, draft, &rest, &remainder->values, &(struct chunks){0});
    for (size_t i = 0; i < rest.hop_count; i++) {
        free((void *)hops[i].histogram.buckets);
        free((void *)hops[i].histogram.counts);
    }
}

static void compare_second(struct overlap *overlap, struct lookup *lookup, const struct interval *interval)
{
    const range_list *ranges = overlap->remainder->counted;
    const bool has_first_hop = interval->hop_count && interval->hops[0].hop == 0;
    bool is_shared = false;
    uint64_t stored = 0;
    for (const struct stored_range *range = ranges->items; range < ranges->items + ranges->count; range++) {
        if (range->is_compared)
            continue;
        is_shared |= range->until_ns - range->since_ns < NS_PER_S;
        stored += range->count;
        /* A range that fills its second says nothing of any journey's start, so only the latencies can agree. */
        overlap->is_proven |= range->until_ns - range->since_ns == NS_PER_S - 1 && has_first_hop &&
                              range->first_hop_ns != 0 && range->first_hop_ns == interval->hops[0].histogram.sum_ns;
    }
    if (is_shared && interval->second != overlap->last_shared_second) {
        overlap->shared_seconds++;
        overlap->last_shared_second = interval->second;
    }
    if (overlap->remainder->among_uncompared > stored || (overlap->shared_seconds > MOST_SEAMS && !overlap->is_proven))
        refuse(overlap, lookup, interval->second * NS_PER_S);
}

bool overlap_end_second(struct overlap *overlap, struct lookup *lookup, struct draft *draft,
                        const struct interval *interval, uint64_t *kept)
{
    overlap->in_second = false;
    if (!overlap->remainder)
        return false;
    compare_second(overlap, lookup, interval);
    add_remainder(overlap->remainder, draft, interval);
    *kept = overlap->remainder->offered;
    remainder_free(overlap->remainder);
    overlap->remainder = NULL;
    return true;
}

void overlap_finish(const struct overlap *overlap, struct lookup *lookup)
{
    if (overlap->doubtful_ns && !overlap->is_proven)
        refuse(overlap, lookup, overlap->doubtful_ns);
}
