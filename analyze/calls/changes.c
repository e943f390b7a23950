#include "analyze/calls/changes.h"

#include <math.h>

/* With one run a side, a path must move this much, and this many times as far as the others usually do. */
static const double least_noise = 0.25, noise_factor = 5;
/* Smaller differences in counts are passed over, and so are changes that are a smaller part of the whole. */
static const double count_tolerance = 0.002, smallest_share = 0.001;

struct finder {
    const struct path_table *table;
    struct changes *changes;
    double all_ns;
};

/* A figure of one path in one run. */
typedef struct estimate measure(const struct path_cost *cost);

static struct estimate rate_of(const struct path_cost *cost)
{
    return (struct estimate){cost->rate, cost->rate_error, AMPLE_FREEDOM};
}

static struct estimate instructions_of(const struct path_cost *cost)
{
    return (struct estimate){cost->instructions};
}

static struct estimate self_of(const struct path_cost *cost)
{
    return cost->self;
}

static struct difference compare_times(const struct path_table *table, const struct side_estimates sides[SIDES],
                                       double risk, bool is_fitted)
{
    struct difference time =
        is_fitted ? difference_after_fit(sides, risk, table->leverage) : difference_between(sides, risk);
    /* Each side's runs were brought to one speed, so their spread does not show how well the step between is known. */
    time.margin = hypot(time.margin, table->drift_margin * time.before);
    return time;
}

/* Runs that did not time the path say nothing of its calls. */
static struct difference compare(const struct path_table *table, uint32_t path, measure *figure, double risk)
{
    struct side_estimates sides[SIDES];
    sides[BEFORE].count = sides[AFTER].count = 0;
    for (size_t run = 0; run < table->run_count; run++) {
        const struct path_cost *cost = &path_costs(table, path)[run];
        struct side_estimates *side = &sides[table->runs[run].side];
        if (cost->timed || figure == rate_of)
            side->runs[side->count++] = figure(cost);
    }
    bool is_everywhere = sides[BEFORE].count + sides[AFTER].count == table->run_count;
    return figure == self_of ? compare_times(table, sides, risk, table->is_fitted && is_everywhere)
                             : difference_between(sides, risk);
}

static struct difference scaled(struct difference difference, double factor)
{
    return (struct difference){difference.before * factor, difference.after * factor, difference.margin * factor};
}

static void summarise(struct finder *finder)
{
    const struct path_table *table = finder->table;
    struct side_estimates totals[SIDES] = {0};
    for (size_t run = 0; run < table->run_count; run++) {
        enum side side = table->runs[run].side;
        struct estimate *total = &totals[side].runs[totals[side].count++];
        total->slowness = table->runs[run].speed - 1;
        for (uint32_t path = 1; path < table->paths.nodes.count; path++) {
            const struct path_cost *cost = &path_costs(table, path)[run];
            struct path_summary *summary = &finder->changes->paths[path];
            double rate = cost->rate / (double)table->side_counts[side];
            summary->rates[side] += rate;
            summary->self_ns[side] += table->runs[run].share * cost->rate * cost->self.value;
            summary->instructions[side] += rate * cost->instructions;
            total->value += cost->rate * cost->self.value;
            total->error += cost->rate * cost->self.error; /* paths are slow together */
            total->freedom = cost->self.freedom > total->freedom ? cost->self.freedom : total->freedom;
        }
    }
    finder->changes->total = compare_times(table, totals, COMPARISON_RISK / 2, table->is_fitted);
    finder->all_ns = fmax(finder->changes->total.before, finder->changes->total.after);
}

/* Shared out by weight, so that a thousand small paths do not blunt the test of a large one. */
static double risk_of(const struct finder *finder, uint32_t path)
{
    const struct path_summary *summary = &finder->changes->paths[path];
    double both_ns = finder->changes->total.before + finder->changes->total.after;
    double share = both_ns > 0 ? (summary->self_ns[BEFORE] + summary->self_ns[AFTER]) / both_ns : 1;
    return COMPARISON_RISK / 2 * fmax(share, smallest_share);
}

static double measure_noise(const struct path_table *table)
{
    double shifts[MAX_TELLING_PATHS];
    for (size_t i = 0; i < table->telling_count; i++) {
        struct difference self = compare(table, table->telling[i], self_of, COMPARISON_RISK);
        double probes_ns = path_costs(table, table->telling[i])->probes * table->probe_ns;
        shifts[i] = fabs(difference_delta(self)) / (fmin(self.before, self.after) + probes_ns);
    }
    /* Of two paths, one may be the change. Of more, the middle one set the speed, so it shows nothing. */
    double usual = lower_median_of(shifts, table->telling_count);
    usual = table->telling_count > 2 ? shifts[table->telling_count / 2] : usual;
    return fmax(least_noise, table->telling_count > 1 ? noise_factor * usual : 0);
}

static bool nearly_equal(double a, double b, double tolerance)
{
    return fabs(a - b) <= tolerance * fmax(a, b);
}

/* Whether the path is called more or less often only because its parent is. */
static bool follows_parent(const struct path_summary *path, const struct path_summary *parent)
{
    return parent->count_change && nearly_equal(path->rates[BEFORE] * parent->rates[AFTER],
                                                path->rates[AFTER] * parent->rates[BEFORE], count_tolerance);
}

/*
 * A processor does some work while it reads its clock, so a call that measures less than the probes' cost took
 * anything up to that cost. Between two runs of one path this cancels out; for calls that only one side has, it cannot.
 */
static void price_hidden_work(struct finder *finder, struct path_summary *summary, double call_ns,
                              struct difference *cost)
{
    struct changes *changes = finder->changes;
    double extra_calls = summary->rates[AFTER] - summary->rates[BEFORE];
    double hidden_ns = fabs(extra_calls) * fmax(finder->table->probe_ns - call_ns, 0) / 2;
    summary->self_ns[extra_calls > 0 ? AFTER : BEFORE] += hidden_ns;
    *(extra_calls > 0 ? &cost->after : &cost->before) += hidden_ns;
    *(extra_calls > 0 ? &changes->total.after : &changes->total.before) += hidden_ns;
    cost->margin += hidden_ns;
    changes->total.margin += hidden_ns;
    changes->has_hidden_work |= hidden_ns > 0;
}

static void find_count_change(struct finder *finder, uint32_t path, struct difference self)
{
    const struct path_table *table = finder->table;
    struct changes *changes = finder->changes;
    struct path_summary *summary = &changes->paths[path],
                        *parent = &changes->paths[table->paths.nodes.items[path].parent];
    double tolerance = count_tolerance;
    for (size_t run = 0; run < table->run_count; run++)
        tolerance = fmax(tolerance, fmin(table->runs[run].doubt, 0.5));
    if (nearly_equal(summary->rates[BEFORE], summary->rates[AFTER], tolerance))
        return;
    struct difference rate = compare(table, path, rate_of, risk_of(finder, path));
    bool more = rate.after > rate.before;
    if (follows_parent(summary, parent)) {
        summary->count_change = parent->count_change;
    } else {
        enum cause cause =
            more ? (rate.before > 0 ? EXTRA_CALLS : NEW_CALLS) : (rate.after > 0 ? FEWER_CALLS : REMOVED_CALLS);
        *ARRAY_PUSH(changes->list) = (struct change){path, cause, difference_is_real(rate)};
        summary->count_change = (uint32_t)changes->list.count;
    }
    /* The calls that differ are priced on the side that has them. */
    struct difference cost = scaled(rate, more ? self.after : self.before);
    cost.margin += fabs(difference_delta(rate)) * self.margin;
    struct change *change = &changes->list.items[summary->count_change - 1];
    if (change->real)
        price_hidden_work(finder, summary, more ? self.after : self.before, &cost);
    change->cost.before += cost.before;
    change->cost.after += cost.after;
    change->cost.margin += cost.margin;
    summary->real_delta_ns += change->real ? difference_delta(cost) : 0;
    summary->margin_ns += cost.margin;
}

static bool instructions_explain(const struct finder *finder, uint32_t path, bool slower)
{
    if (!finder->table->has_instructions)
        return false;
    struct difference instructions = compare(finder->table, path, instructions_of, risk_of(finder, path));
    return difference_is_real(instructions) &&
           !nearly_equal(instructions.before, instructions.after, count_tolerance) &&
           slower == (instructions.after > instructions.before);
}

static bool timed_on_both_sides(const struct path_table *table, uint32_t path)
{
    bool timed[SIDES] = {false};
    for (size_t run = 0; run < table->run_count; run++)
        timed[table->runs[run].side] |= path_costs(table, path)[run].timed;
    return timed[BEFORE] && timed[AFTER];
}

/* What the probes cost is itself uncertain from run to run, and one is taken out of each stretch of a path's own time.
 */
static double single_run_noise_ns(const struct finder *finder, uint32_t path, struct difference cost)
{
    const struct path_summary *paths = finder->changes->paths;
    if (path_table_shows_drift(finder->table))
        return 0;
    double stretches = fmax(paths[path].rates[BEFORE], paths[path].rates[AFTER]);
    EACH_CHILD(child, &finder->table->paths, path)
        stretches += fmax(paths[child].rates[BEFORE], paths[child].rates[AFTER]);
    double probes_ns = stretches * finder->table->probe_ns / 2;
    return finder->changes->noise * (fmin(cost.before, cost.after) + probes_ns) + probes_ns;
}

static void find_time_change(struct finder *finder, uint32_t path, struct difference self)
{
    if (!timed_on_both_sides(finder->table, path))
        return;
    struct path_summary *summary = &finder->changes->paths[path];
    struct change change = {path, .cost = scaled(self, fmin(summary->rates[BEFORE], summary->rates[AFTER]))};
    double noise_ns = single_run_noise_ns(finder, path, change.cost);
    summary->margin_ns += change.cost.margin + noise_ns;
    if (fabs(difference_delta(change.cost)) <= smallest_share * finder->all_ns)
        return;
    bool slower = self.after > self.before;
    if (instructions_explain(finder, path, slower)) {
        change.cause = slower ? MORE_INSTRUCTIONS : FEWER_INSTRUCTIONS;
        change.real = true;
    } else {
        change.cause = slower ? SLOWER : FASTER;
        change.cost.margin += noise_ns;
        /* It must also show in the times as they were measured, or it is only the others that moved. */
        double drift = finder->table->evenly_changed ? 0 : finder->table->drift;
        change.real = difference_is_real(change.cost) && slower == (self.after * (1 + drift) > self.before);
    }
    *ARRAY_PUSH(finder->changes->list) = change;
    summary->real_delta_ns += change.real ? difference_delta(change.cost) : 0;
}

static int largest_first(const void *a, const void *b)
{
    const struct change *first = a, *second = b;
    double excess = fabs(difference_delta(second->cost)) - fabs(difference_delta(first->cost));
    return excess != 0 ? (excess > 0 ? 1 : -1) : (first->path > second->path) - (first->path < second->path);
}

void changes_find(struct changes *changes, const struct path_table *table)
{
    *changes = (struct changes){.paths = must_calloc(table->paths.nodes.count, sizeof *changes->paths)};
    struct finder finder = {table, changes};
    summarise(&finder);
    changes->noise = path_table_shows_drift(table) ? 0 : measure_noise(table);
    for (uint32_t path = 1; path < table->paths.nodes.count; path++) {
        struct difference self = compare(table, path, self_of, risk_of(&finder, path));
        find_count_change(&finder, path, self);
        find_time_change(&finder, path, self);
        changes->verdict_ns += changes->paths[path].real_delta_ns;
    }
    if (changes->list.count)
        qsort(changes->list.items, changes->list.count, sizeof *changes->list.items, largest_first);
    changes->total.margin += changes->noise * fmin(changes->total.before, changes->total.after);
    if (path_table_shows_drift(table) && difference_is_real(changes->total))
        changes->verdict_ns = difference_delta(changes->total);
}

void changes_free(struct changes *changes)
{
    free(changes->list.items);
    free(changes->paths);
}
