#include "correlate/results/path_figures.h"

struct path_figures *path_figures_create(const struct journey_batch *like, struct clocks *clocks, bool wants_groups)
{
    size_t steps = like->path->step_count;
    struct path_figures *figures = must_calloc(1, sizeof *figures + steps * sizeof *figures->hops);
    figures->interval = (struct interval){like->path_index, like->path, like->groups};
    figures->clocks = clocks;
    figures->wants_groups = wants_groups && like->path->dimension_count;
    for (size_t hop = 0; hop < steps; hop++) {
        figures->hops[hop].from = hop + 1 < steps ? hop : 0;
        figures->hops[hop].to = hop + 1 < steps ? hop + 1 : hop;
    }
    return figures;
}

void path_figures_free(struct path_figures *figures)
{
    group_histograms_free(&figures->groups);
    free(figures->rows.list.items);
    free(figures);
}

static __attribute__((noinline)) void learn_pair(struct path_figures *figures, const struct hop_figures *hop,
                                                 uint32_t origins, struct origin_pair *pair)
{
    uint16_t from_index = origins >> 16, to_index = origins & UINT16_MAX;
    const struct origin *from = origin_table_get(figures->clocks->origins, from_index);
    const struct origin *to = origin_table_get(figures->clocks->origins, to_index);
    *pair = (struct origin_pair){origins, true,           from->coarse || to->coarse,
                                 NO_HOST, from->software, origin_hop_error_ns(from, to)};
    figures->habits.processes[hop->from] |= from->software ? process_bit(from) : 0;
    figures->habits.processes[hop->to] |= to->software ? process_bit(to) : 0;

    const struct origin *wire = from->software ? to : from;
    bool is_captured = !figures->interval.path->steps[from->software ? hop->to : hop->from].match.time;
    /* A poll-time stamp is later than its packet, by any amount: it says nothing of a mark that follows. */
    if (from->software == to->software || !is_captured || !wire->clock[0] || from->coarse)
        return;
    pair->host = clocks_host_of(figures->clocks, from->software ? from_index : to_index);
    pair->slack_ns = wire->error_ns == ERROR_UNKNOWN ? 0 : wire->error_ns;
}

static inline const struct origin_pair *find_pair(struct path_figures *figures, struct hop_figures *hop,
                                                  uint32_t origins)
{
    struct origin_pair *pair = &hop->pairs[origins * 0x9E3779B9U >> 26];
    if (UNLIKELY(pair->origins != origins || !pair->known))
        learn_pair(figures, hop, origins, pair);
    return pair;
}

/* The values of one hop that follow each other with the same origins. */
struct stretch {
    uint64_t origins; /* above 32 bits before the first */
    int64_t min_ns, max_ns;
};

static const struct stretch no_stretch = {UINT64_MAX, INT64_MAX, INT64_MIN};

static void bound_clock(struct path_figures *figures, struct hop_figures *hop, const struct stretch *stretch,
                        int64_t second)
{
    const struct origin_pair *pair = find_pair(figures, hop, stretch->origins);
    if (pair->host == NO_HOST)
        return;
    struct offset_bounds *bounds = clocks_bounds(figures->clocks, pair->host, second);
    if (pair->from_mark)
        bounds->low_ns = max_ns(bounds->low_ns, -stretch->min_ns - pair->slack_ns);
    else
        bounds->high_ns = min_ns(bounds->high_ns, stretch->min_ns + pair->slack_ns);
}

void path_figures_bound_clocks(struct path_figures *figures, const struct journey_batch *batch)
{
    const size_t steps = batch->path->step_count;
    for (size_t row = 0; row < batch->count; row++) {
        const int64_t *times = batch->times_ns + row * steps;
        const uint16_t *origins = batch->step_origins + row * steps;
        for (struct hop_figures *hop = figures->hops; hop < figures->hops + steps - 1; hop++) {
            if (times[hop->from] == TIME_NONE || times[hop->to] == TIME_NONE)
                continue;
            struct stretch one = {(uint32_t)origins[hop->from] << 16 | origins[hop->to],
                                  times[hop->to] - times[hop->from]};
            bound_clock(figures, hop, &one, times[0] / NS_PER_S);
        }
    }
}

static void end_stretch(struct path_figures *figures, struct hop_figures *hop, const struct stretch *stretch,
                        int64_t second)
{
    if (stretch->origins == no_stretch.origins)
        return;
    const struct origin_pair *pair = find_pair(figures, hop, stretch->origins);
    hop->coarse |= pair->coarse;
    hop->error_ns = larger_error_ns(hop->error_ns, pair->error_ns);
    hop->now.min_ns = hop->has_range ? min_ns(hop->now.min_ns, stretch->min_ns) : stretch->min_ns;
    hop->now.max_ns = hop->has_range ? max_ns(hop->now.max_ns, stretch->max_ns) : stretch->max_ns;
    hop->has_range = true;
    if (!figures->clocks->any_correction && hop->to == hop->from + 1)
        bound_clock(figures, hop, stretch, second);
}

/* Of the journeys at `rows`, or of the first `count` if that is NULL. */
static inline __attribute__((always_inline)) void add_hop(struct path_figures *figures, size_t index,
                                                          const struct journey_batch *batch, const uint16_t *rows,
                                                          size_t count)
{
    struct hop_figures *hop = &figures->hops[index];
    const size_t steps = batch->path->step_count, from = hop->from, span = hop->to - from, to = hop->to;
    const int64_t second = batch->times_ns[0] / NS_PER_S, *all_times = batch->times_ns + from;
    const uint16_t *all_origins = batch->step_origins + from;
    const struct journey *journeys = batch->journeys;
    uint64_t *counts = hop->now.counts + HISTOGRAM_TOP_BUCKET, last_origins = no_stretch.origins;
    int64_t least_ns = 0, most_ns = 0, sum_ns = 0; /* cannot overflow: a hop is within twice the longest timeout */
    size_t skipped = 0;
    for (size_t i = 0; i < count; i++) {
        const size_t row = rows ? rows[i] : i, at = row * steps;
        if (UNLIKELY((all_times[at] | all_times[at + span]) < 0 || journeys[row].first_own_step > to)) {
            skipped++;
            continue;
        }
        int64_t latency_ns = all_times[at + span] - all_times[at];
        uint32_t origins = (uint32_t)all_origins[at] << 16 | all_origins[at + span];
        if (UNLIKELY(origins != last_origins)) {
            end_stretch(figures, hop, &(struct stretch){last_origins, least_ns, most_ns}, second);
            last_origins = origins;
            least_ns = most_ns = latency_ns;
        }
        least_ns = min_ns(least_ns, latency_ns);
        most_ns = max_ns(most_ns, latency_ns);
        counts[histogram_bucket(latency_ns)]++;
        sum_ns += latency_ns;
    }
    end_stretch(figures, hop, &(struct stretch){last_origins, least_ns, most_ns}, second);
    hop->now.count += count - skipped;
    hop->now.sum_ns += (double)sum_ns;
}

static void add_groups(struct path_figures *figures, const struct journey_batch *batch)
{
    const size_t steps = batch->path->step_count;
    for (size_t row = 0; row < batch->count; row++) {
        const int64_t *times = journey_times(batch, row);
        const uint16_t *origins = batch->step_origins + row * steps;
        for (struct hop_figures *hop = figures->hops; hop < figures->hops + steps; hop++) {
            if (times[hop->from] == TIME_NONE || times[hop->to] == TIME_NONE ||
                batch->journeys[row].first_own_step > hop->to)
                continue;
            const struct origin_pair *pair =
                find_pair(figures, hop, (uint32_t)origins[hop->from] << 16 | origins[hop->to]);
            group_histograms_add(&figures->groups, batch->journeys[row].group, hop - figures->hops,
                                 times[hop->to] - times[hop->from], pair->coarse, pair->error_ns);
        }
    }
}

void path_figures_add(struct path_figures *figures, const struct journey_batch *batch)
{
    const size_t steps = batch->path->step_count, count = batch->count;
    /* Most journeys are often filtered early, so the later hops look only at the others. */
    uint16_t others[JOURNEY_BATCH] = {0};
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
    for (size_t hop = 0; hop < steps; hop++) {
        if (figures->hops[hop].to <= last_filtered_step)
            add_hop(figures, hop, batch, NULL, count);
        else
            add_hop(figures, hop, batch, others, other_count);
    }
    if (figures->wants_groups)
        add_groups(figures, batch);
    figures->has_journeys = true;
}

const struct interval *path_figures_end_second(struct path_figures *figures)
{
    figures->rows.list.count = 0;
    for (size_t i = 0; i < figures->interval.path->step_count; i++) {
        struct hop_figures *hop = &figures->hops[i];
        if (!hop->now.count)
            continue;
        struct interval_hop row = {i, 0, hop->coarse, hop->error_ns,
                                   histogram_pack(&hop->now, hop->buckets, hop->counts)};
        *ARRAY_PUSH(figures->rows.list) = row;
        histogram_merge(&hop->before, &row.histogram);
        histogram_clear(&hop->now);
        hop->ever_coarse |= hop->coarse;
        hop->largest_error_ns = larger_error_ns(hop->largest_error_ns, hop->error_ns);
        hop->coarse = hop->has_range = false;
        hop->error_ns = 0;
    }
    group_histograms_take(&figures->groups, &figures->rows);
    figures->ended = figures->interval;
    figures->ended.hops = figures->rows.list.items;
    figures->ended.hop_count = figures->rows.list.count;
    for (size_t i = 0; i < STATUSES; i++)
        figures->statuses[i] += figures->interval.statuses[i];
    for (size_t i = 0; i < REASONS; i++)
        figures->reasons[i] += figures->interval.reasons[i];
    memset(figures->interval.statuses, 0, sizeof figures->interval.statuses);
    memset(figures->interval.reasons, 0, sizeof figures->interval.reasons);
    figures->has_journeys = false;
    return &figures->ended;
}

const struct path_habits *path_figures_habits(struct path_figures *figures)
{
    for (size_t i = 0; i < figures->interval.path->step_count; i++) {
        const struct hop_figures *hop = &figures->hops[i];
        figures->habits.slowest_ns[i] =
            max_ns(hop->now.count ? hop->now.max_ns : TIME_NONE, hop->before.count ? hop->before.max_ns : TIME_NONE);
    }
    return &figures->habits;
}

void path_figures_read(struct path_figures *figures, struct path_health *health)
{
    for (size_t i = 0; i < STATUSES; i++)
        health->statuses[i] = figures->statuses[i] + figures->interval.statuses[i];
    for (size_t i = 0; i < REASONS; i++)
        health->reasons[i] = figures->reasons[i] + figures->interval.reasons[i];
    for (size_t i = 0; i < figures->interval.path->step_count; i++) {
        struct hop_figures *hop = &figures->hops[i];
        if (hop->summary.count != hop->now.count + hop->before.count)
            hop->summary = latency_summary_of(&hop->now, &hop->before);
        health->hops[i] = (struct hop_health){hop->summary, hop->coarse || hop->ever_coarse,
                                              larger_error_ns(hop->error_ns, hop->largest_error_ns)};
    }
}
