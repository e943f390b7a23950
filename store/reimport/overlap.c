#include "store/reimport/overlap.h"

#include <string.h>

#include "base/log.h"
#include "base/units.h"
#include "store/values/hop_samples.h"

/* The journeys of a second that are not stored yet, and the hops that are theirs alone. */
struct remainder {
    size_t shared, shared_kept, differing, kept;
    struct chunks chunks;
    struct second_values values;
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

void overlap_init(struct overlap *overlap, const PGresult *paths, uint64_t path_id)
{
    stored_second_init(&overlap->stored, paths, path_id);
}

void overlap_free(struct overlap *overlap)
{
    stored_second_free(&overlap->stored);
    remainder_free(overlap->remainder);
}

static void warn_once(bool *told, const struct path_settings *path, int64_t time_ns, const char *trouble)
{
    if (!*told)
        log_warning("path %s, first at %s: %s", path->name, format_instant(time_ns).text, trouble);
    *told = true;
}

struct likeness {
    size_t common_steps; /* from the first, alike in time and ID */
    bool has_all;        /* the stored journey has every step that ours has */
};

static struct likeness compare(const struct path_settings *path, const int64_t *times_ns, const int64_t *ids,
                               const int64_t *stored_values)
{
    const int64_t *stored_ids = stored_values + path->step_count;
    struct likeness likeness = {0, true};
    for (size_t step = 0; step < path->step_count; step++) {
        size_t which = path->id_at_step[step];
        bool seen = times_ns[step] != TIME_NONE;
        bool alike = times_ns[step] == stored_values[step] && (!seen || ids[which] == stored_ids[which]);
        likeness.common_steps += alike && likeness.common_steps == step;
        likeness.has_all &= alike || !seen;
    }
    return likeness;
}

static struct stored_journey *first_from(const struct stored_second *stored, int64_t start_ns)
{
    size_t low = 0, high = stored->journeys.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (stored->journeys.items[middle].start_ns < start_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return stored->journeys.items + low;
}

/* Each stored journey stands for one of ours. `common_steps` are those whose hops some stored journey has given. */
static struct likeness find_stored(struct stored_second *stored, const struct journey_batch *batch, size_t index)
{
    const int64_t *times_ns = journey_times(batch, index);
    int64_t ids[MAX_STEPS];
    for (size_t which = 0; which < batch->path->id_count; which++)
        ids[which] = stored_second_fingerprint(stored, batch, index, which);
    struct likeness best = {0};
    struct stored_journey *end = stored->journeys.items + stored->journeys.count;
    for (struct stored_journey *other = first_from(stored, times_ns[0]); other < end && other->start_ns == times_ns[0];
         other++) {
        struct likeness likeness = compare(batch->path, times_ns, ids, stored->values.items + other->values_at);
        if (likeness.has_all && !other->matched) {
            other->matched = true;
            return likeness;
        }
        if (!likeness.has_all && !other->first_own_step && likeness.common_steps > best.common_steps)
            best.common_steps = likeness.common_steps;
    }
    return best;
}

static bool is_amid(const struct stored_second *stored, int64_t start_ns)
{
    return start_ns > stored->journeys.items[0].start_ns &&
           start_ns < stored->journeys.items[stored->journeys.count - 1].start_ns;
}

/* Returns the journey as it is to be stored and counted. One that is stored already has no step of its own. */
static struct journey sift(struct overlap *overlap, const struct journey_batch *batch, size_t index)
{
    struct remainder *remainder = overlap->remainder;
    struct stored_second *stored = &overlap->stored;
    struct journey journey = batch->journeys[index];
    int64_t start_ns = journey_times(batch, index)[0];
    struct likeness likeness = find_stored(stored, batch, index);
    if (likeness.has_all) {
        remainder->shared++;
        remainder->shared_kept += journey.kept;
        return (struct journey){.first_own_step = batch->path->step_count};
    }
    if (likeness.common_steps > journey.first_own_step) {
        journey.first_own_step = likeness.common_steps;
        remainder->differing++;
        warn_once(&overlap->told_of_differing, batch->path, start_ns,
                  "a stored journey was cut short, or went otherwise than in this capture. Both forms are stored, and "
                  "the hops that they share count once");
    } else if (!likeness.common_steps && stored->counted <= stored->journeys.count && is_amid(stored, start_ns)) {
        warn_once(&overlap->told_of_strangers, batch->path, start_ns,
                  "this period now has journeys from more than one capture or config. Any that differ only in their "
                  "timestamps count twice; to keep them apart, give each config its own 'name'");
    }
    remainder->interval.statuses[journey.status]++;
    remainder->interval.reasons[journey.reason] += journey.reason != REASON_NONE;
    return journey;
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

bool overlap_hold(struct overlap *overlap, struct lookup *lookup, const struct journey_batch *batch)
{
    if (!overlap->in_second) {
        stored_second_read(&overlap->stored, lookup, batch->path, journey_times(batch, 0)[0] / NS_PER_S);
        overlap->in_second = true;
        overlap->remainder = overlap->stored.journeys.count ? must_calloc(1, sizeof *overlap->remainder) : NULL;
    }
    struct remainder *remainder = overlap->remainder;
    if (!remainder)
        return false;
    struct journey_batch sifted = *batch;
    sifted.journeys = must_calloc(batch->count, sizeof *sifted.journeys);
    for (size_t index = 0; index < batch->count; index++)
        sifted.journeys[index] = sift(overlap, batch, index);
    remainder->kept += chunks_add(&remainder->chunks, NULL, &sifted);
    second_values_add(&remainder->values, &sifted);
    count_hops(remainder, &sifted);
    free(sifted.journeys);
    overlap->shares |= remainder->shared > 0;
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

static void add_remainder(struct remainder *remainder, struct draft *draft, uint64_t part, const struct interval *whole)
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
    remainder->values.journeys -= remainder->values.journeys ? remainder->shared : 0;
    intervals_add(draft, part, &rest, &remainder->values, &remainder->chunks);
    for (size_t i = 0; i < rest.hop_count; i++) {
        free((void *)hops[i].histogram.buckets);
        free((void *)hops[i].histogram.counts);
    }
}

static bool has_part(const struct stored_second *stored, uint64_t part)
{
    for (size_t i = 0; i < stored->parts.count; i++)
        if (stored->parts.items[i] == part)
            return true;
    return false;
}

static bool counts_only_remainder(struct overlap *overlap, const struct interval *whole)
{
    const struct stored_second *stored = &overlap->stored;
    if (stored->counted > stored->journeys.count) {
        warn_once(&overlap->told_of_unkept, whole->path, whole->second * NS_PER_S,
                  "another capture or config has counted journeys in this second that are not stored, and so cannot be "
                  "compared. Any that this capture has too count twice in that second's histograms");
        return false;
    }
    /* A run that was cut short leaves journeys that no histogram counts, and those may be all that we found. */
    size_t uncounted = stored->journeys.count - stored->counted;
    const struct remainder *remainder = overlap->remainder;
    return remainder && stored->counted && remainder->shared + remainder->differing > uncounted;
}

size_t overlap_end_second(struct overlap *overlap, struct draft *draft, uint64_t part, const struct interval *interval,
                          struct second_values *values, const struct chunks *chunks)
{
    struct remainder *remainder = overlap->remainder;
    size_t held = remainder ? remainder->kept + remainder->shared_kept : 0;
    if (remainder) {
        draft_add_already_stored(draft, remainder->shared_kept);
        chunks_close(&remainder->chunks, draft, INT64_MAX);
    }
    if (has_part(&overlap->stored, part)) {
        overlap->shares = true;
        intervals_add(draft, part, &(struct interval){.second = interval->second}, values, chunks);
    } else if (counts_only_remainder(overlap, interval)) {
        add_remainder(remainder, draft, part, interval);
    } else {
        intervals_add(draft, part, interval, values, chunks);
    }
    remainder_free(remainder);
    overlap->remainder = NULL;
    overlap->in_second = false;
    return held;
}
