#include "correlate/results/path_figures.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "correlate/stitch/saved_values.h"

#define NO_PAIR UINT32_MAX

struct path_figures *path_figures_create(size_t path_index, const struct path_settings *path, struct clocks *clocks)
{
    const size_t steps = path->step_count;
    struct path_figures *figures = must_calloc(1, sizeof *figures + steps * sizeof *figures->hops);
    figures->interval = (struct interval){path_index, path};
    figures->clocks = clocks;
    for (size_t i = 0; i < steps; i++) {
        struct hop_figures *hop = &figures->hops[i];
        hop->from = i + 1 < steps ? i : 0;
        hop->to = i + 1 < steps ? i + 1 : i;
        figures->habits.slowest_ns[i] = TIME_NONE;
        for (size_t pair = 0; pair < COUNT_OF(hop->pairs); pair++)
            hop->pairs[pair].origins = NO_PAIR;
    }
    return figures;
}

void path_figures_free(struct path_figures *figures)
{
    for (struct hop_figures *hop = figures->hops; hop < figures->hops + figures->interval.path->step_count; hop++) {
        free(hop->used_pairs.items);
        free(hop->now);
        free(hop->before);
        free(hop->buckets.items);
        free(hop->counts.items);
    }
    free(figures);
}

/* A mark cannot come before the packet that caused it, nor after the one that it caused. */
static void bound_clock(struct path_figures *figures, const struct hop_figures *hop, const struct origin_pair *pair,
                        int64_t second)
{
    const uint16_t from_index = pair->origins >> 16, to_index = pair->origins & UINT16_MAX;
    const struct origin *from = origin_table_get(figures->clocks->origins, from_index);
    const struct origin *to = origin_table_get(figures->clocks->origins, to_index);
    const struct origin *wire = from->software ? to : from;
    const bool is_captured = !figures->interval.path->steps[from->software ? hop->to : hop->from].match.time;
    if (!is_captured && from->software != to->software)
        return;
    if ((from->software || to->software) && strcmp(from->clock, to->clock) != 0 && !from->coarse)
        clocks_see_hop(figures->clocks, from_index, to_index, pair->min_ns, second);
    /* A poll-time stamp is later than its packet, by any amount: it says nothing of a mark that follows. */
    if (from->software == to->software || !wire->clock[0] || from->coarse)
        return;
    struct host_clock *host = clocks_host_of(figures->clocks, from->software ? from_index : to_index, second);
    if (!host)
        return;
    const int64_t slack_ns = wire->error_ns == ERROR_UNKNOWN ? 0 : wire->error_ns;
    struct offset_bounds *bounds = host_clock_bounds(host, second);
    if (from->software)
        bounds->low_ns = max_ns(bounds->low_ns, -pair->min_ns - slack_ns);
    else
        bounds->high_ns = min_ns(bounds->high_ns, pair->min_ns + slack_ns);
}

/* Takes in what follows from the pair's origins. `is_raw`: its values have not been corrected. */
static void settle_pair(struct path_figures *figures, struct hop_figures *hop, const struct origin_pair *pair,
                        int64_t second, bool is_raw)
{
    const struct origin *from = origin_table_get(figures->clocks->origins, pair->origins >> 16);
    const struct origin *to = origin_table_get(figures->clocks->origins, pair->origins & UINT16_MAX);
    const int64_t error_ns = origin_hop_error_ns(from, to);
    figures->habits.processes[hop->from] |=
        from->software ? clocks_process_of(figures->clocks, pair->origins >> 16) : 0;
    figures->habits.processes[hop->to] |=
        to->software ? clocks_process_of(figures->clocks, pair->origins & UINT16_MAX) : 0;
    if (to->software && hop->to == hop->from + 1)
        *(from->software && strcmp(from->host, to->host) == 0 ? &figures->habits.stays : &figures->habits.crosses) |=
            1U << hop->to;
    hop->coarse |= from->coarse || to->coarse;
    hop->error_ns = larger_error_ns(hop->error_ns, error_ns);
    /* Two queues' poll times can be in any order. */
    if (pair->negatives && !from->coarse && !to->coarse && from->clock[0] && strcmp(from->clock, to->clock) == 0)
        hop->negative_on_one_clock += pair->negatives;
    if (is_raw && hop->to == hop->from + 1)
        bound_clock(figures, hop, pair, second);
}

static __attribute__((noinline)) void begin_pair(struct path_figures *figures, struct hop_figures *hop,
                                                 struct origin_pair *pair, uint32_t origins, int64_t second)
{
    if (pair->origins == NO_PAIR)
        *ARRAY_PUSH(hop->used_pairs) = pair - hop->pairs;
    else
        settle_pair(figures, hop, pair, second, !figures->clocks->any_correction);
    *pair = (struct origin_pair){origins, 0, INT64_MAX};
}

void path_figures_bound_clocks(struct path_figures *figures, const struct journey_batch *batch)
{
    const size_t steps = batch->path->step_count;
    for (size_t row = 0; row < batch->count; row++) {
        const int64_t *times = batch->times_ns + row * steps;
        const uint16_t *origins = batch->step_origins + row * steps;
        for (const struct hop_figures *hop = figures->hops; hop < figures->hops + steps - 1; hop++)
            if (times[hop->from] != TIME_NONE && times[hop->to] != TIME_NONE)
                bound_clock(figures, hop,
                            &(struct origin_pair){(uint32_t)origins[hop->from] << 16 | origins[hop->to], 0,
                                                  times[hop->to] - times[hop->from]},
                            times[0] / NS_PER_S);
    }
}

/* Of the journeys at `rows`, or of the first `count` if that is NULL. */
static inline __attribute__((always_inline)) void add_hop(struct path_figures *figures, struct hop_figures *hop,
                                                          const struct journey_batch *batch, const uint16_t *rows,
                                                          size_t count)
{
    const size_t steps = batch->path->step_count, span = hop->to - hop->from, to = hop->to;
    const int64_t second = batch->times_ns[0] / NS_PER_S, *all_times = batch->times_ns + hop->from;
    const uint16_t *all_origins = batch->step_origins + hop->from;
    const struct journey *journeys = batch->journeys;
    if (!hop->now && count) {
        hop->now = must_calloc(1, sizeof *hop->now);
        hop->before = must_calloc(1, sizeof *hop->before);
    }
    int64_t most_ns = INT64_MIN, least_ns = INT64_MAX, sum_ns = 0; /* a hop is within twice the longest timeout */
    size_t skipped = 0;
    uint64_t *counts = count ? hop->now->counts + HISTOGRAM_TOP_BUCKET : NULL;
    for (size_t i = 0; i < count; i++) {
        const size_t row = rows ? rows[i] : i, at = row * steps;
        if (UNLIKELY((all_times[at] | all_times[at + span]) < 0 || journeys[row].first_own_step > to)) {
            skipped++;
            continue;
        }
        const int64_t latency_ns = all_times[at + span] - all_times[at];
        const uint32_t origins = (uint32_t)all_origins[at] << 16 | all_origins[at + span];
        struct origin_pair *pair = &hop->pairs[origins * 0x9E3779B9U >> (32 - ORIGIN_PAIR_BITS)];
        if (UNLIKELY(pair->origins != origins))
            begin_pair(figures, hop, pair, origins, second);
        if (UNLIKELY(latency_ns < pair->min_ns || latency_ns < 0)) {
            pair->min_ns = min_ns(pair->min_ns, latency_ns);
            pair->negatives += latency_ns < 0;
            least_ns = min_ns(least_ns, latency_ns);
        }
        most_ns = max_ns(most_ns, latency_ns);
        counts[histogram_bucket(latency_ns)]++;
        sum_ns += latency_ns;
    }
    if (count == skipped)
        return;
    for (size_t i = 0; i < hop->used_pairs.count; i++) {
        settle_pair(figures, hop, &hop->pairs[hop->used_pairs.items[i]], second, !figures->clocks->any_correction);
        hop->pairs[hop->used_pairs.items[i]].origins = NO_PAIR;
    }
    hop->used_pairs.count = 0;
    hop->now->min_ns = hop->now->count ? min_ns(hop->now->min_ns, least_ns) : least_ns;
    hop->now->max_ns = hop->now->count ? max_ns(hop->now->max_ns, most_ns) : most_ns;
    hop->now->count += count - skipped;
    hop->now->sum_ns += (double)sum_ns;
}

static void see_values(struct path_figures *figures, const struct journey_batch *batch)
{
    const size_t values = path_value_count(batch->path);
    for (size_t i = 0; i < values; i++)
        for (size_t row = 0; row < batch->count && !(figures->values_seen >> i & 1); row++)
            figures->values_seen |= (unsigned)(batch->values[row * values + i] != TEXT_WORD_NONE) << i;
}

void path_figures_add(struct path_figures *figures, const struct journey_batch *batch)
{
    const size_t steps = batch->path->step_count, count = batch->count;
    /* Most journeys are often filtered early, so the later hops look only at the others. */
    uint16_t others[JOURNEY_BATCH];
    size_t other_count = 0, last_filtered_step = path_last_filtered_step(batch->path);
    for (size_t row = 0; row < count; row++) {
        others[other_count] = row;
        other_count += batch->journeys[row].status != STATUS_FILTERED;
    }
    figures->interval.statuses[STATUS_FILTERED] += count - other_count;
    for (size_t i = 0; i < other_count; i++) {
        const struct journey *journey = &batch->journeys[others[i]];
        figures->interval.statuses[journey->status]++;
        figures->interval.reasons[journey->reason] += journey->reason != REASON_NONE;
    }
    for (struct hop_figures *hop = figures->hops; hop < figures->hops + steps; hop++) {
        if (hop->to <= last_filtered_step)
            add_hop(figures, hop, batch, NULL, count);
        else
            add_hop(figures, hop, batch, others, other_count);
    }
    see_values(figures, batch);
    figures->has_journeys = true;
}

static struct interval_hop end_hop(struct hop_figures *hop, size_t index)
{
    const size_t most = histogram_bucket(hop->now->max_ns) - histogram_bucket(hop->now->min_ns) + 1;
    ARRAY_RESERVE(hop->buckets, most);
    ARRAY_RESERVE(hop->counts, most);
    const struct interval_hop row = {index, hop->coarse, hop->error_ns,
                                     histogram_pack(hop->now, hop->buckets.items, hop->counts.items)};
    histogram_merge(hop->before, &row.histogram);
    histogram_clear(hop->now);
    hop->ever_coarse |= hop->coarse;
    hop->largest_error_ns = larger_error_ns(hop->largest_error_ns, hop->error_ns);
    hop->coarse = false;
    hop->error_ns = 0;
    return row;
}

const struct interval *path_figures_end_second(struct path_figures *figures)
{
    figures->ended = figures->interval;
    figures->ended.hops = figures->rows;
    for (size_t i = 0; i < figures->interval.path->step_count; i++)
        if (figures->hops[i].now && figures->hops[i].now->count)
            figures->rows[figures->ended.hop_count++] = end_hop(&figures->hops[i], i);
    for (size_t i = 0; i < STATUSES; i++)
        figures->statuses[i] += figures->interval.statuses[i];
    for (size_t i = 0; i < REASONS; i++)
        figures->reasons[i] += figures->interval.reasons[i];
    memset(figures->interval.statuses, 0, sizeof figures->interval.statuses);
    memset(figures->interval.reasons, 0, sizeof figures->interval.reasons);
    figures->has_journeys = false;
    return &figures->ended;
}

static int64_t slowest_ns(const struct histogram *histogram)
{
    return histogram && histogram->count ? histogram->max_ns : TIME_NONE;
}

const struct path_habits *path_figures_habits(struct path_figures *figures)
{
    for (size_t i = 0; i < figures->interval.path->step_count; i++)
        figures->habits.slowest_ns[i] =
            max_ns(figures->habits.slowest_ns[i],
                   max_ns(slowest_ns(figures->hops[i].now), slowest_ns(figures->hops[i].before)));
    return &figures->habits;
}

void path_figures_read(struct path_figures *figures, struct path_health *health)
{
    for (size_t i = 0; i < STATUSES; i++)
        health->statuses[i] = figures->statuses[i] + figures->interval.statuses[i];
    for (size_t i = 0; i < REASONS; i++)
        health->reasons[i] = figures->reasons[i] + figures->interval.reasons[i];
    health->values_seen = figures->values_seen;
    for (size_t i = 0; i < figures->interval.path->step_count; i++) {
        struct hop_figures *hop = &figures->hops[i];
        if (hop->now && hop->summary.count != hop->now->count + hop->before->count)
            hop->summary = latency_summary_of(hop->now, hop->before);
        health->hops[i] =
            (struct hop_health){hop->summary, hop->coarse || hop->ever_coarse,
                                larger_error_ns(hop->error_ns, hop->largest_error_ns), hop->negative_on_one_clock};
    }
}

static void carry_hop_totals(struct hop_figures *hop, struct snapshot *snapshot)
{
    SNAPSHOT(snapshot, hop->coarse);
    SNAPSHOT(snapshot, hop->ever_coarse);
    SNAPSHOT(snapshot, hop->error_ns);
    SNAPSHOT(snapshot, hop->largest_error_ns);
    SNAPSHOT(snapshot, hop->negative_on_one_clock);
    histogram_carry_if_made(&hop->now, snapshot);
    if (hop->now)
        histogram_carry(hop->before = hop->before ?: must_calloc(1, sizeof *hop->before), snapshot);
}

void path_figures_carry(struct path_figures *figures, struct snapshot *snapshot)
{
    const size_t steps = figures->interval.path->step_count;
    struct snapshot_section around;
    path_figures_habits(figures);
    if (snapshot_begin(snapshot, &around, "habits")) {
        for (size_t i = 0; i < steps; i++) {
            SNAPSHOT(snapshot, figures->habits.processes[i]);
            snapshot_time_or(snapshot, &figures->habits.slowest_ns[i], TIME_NONE);
            figures->habits.slowest_ns[i] = min_ns(figures->habits.slowest_ns[i], TIME_LIMIT / 4);
        }
        SNAPSHOT(snapshot, figures->habits.stays);
        SNAPSHOT(snapshot, figures->habits.crosses);
        snapshot_end(snapshot, &around);
    }
    if (!snapshot_holds(snapshot, RESUME_RELOAD) || !snapshot_begin(snapshot, &around, "totals"))
        return;
    const struct saved_values values = saved_values_carry(figures->interval.path, snapshot);
    const uint64_t seen = snapshot_number(snapshot, figures->values_seen);
    for (size_t i = 0; i < values.count; i++)
        figures->values_seen |= values.places[i] < 0 ? 0 : (seen >> i & 1) << values.places[i];
    /* Where no sink wants intervals, the second in hand never ends. */
    for (size_t i = 0; i < STATUSES; i++) {
        SNAPSHOT(snapshot, figures->statuses[i]);
        SNAPSHOT(snapshot, figures->interval.statuses[i]);
    }
    for (size_t i = 0; i < REASONS; i++) {
        SNAPSHOT(snapshot, figures->reasons[i]);
        SNAPSHOT(snapshot, figures->interval.reasons[i]);
    }
    for (size_t i = 0; i < steps; i++)
        carry_hop_totals(&figures->hops[i], snapshot);
    snapshot_end(snapshot, &around);
}
