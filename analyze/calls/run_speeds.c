#include "analyze/calls/run_speeds.h"

#include <math.h>

/* A run's speed is told from paths that each hold this share of the time, if there are enough of them. */
static const double telling_share = 0.01, probes_tolerance = 0.02;
enum { FEWEST_TELLING_PATHS = 3, FEWEST_RUNS_TO_FIT = 8 };

/* The cost that a path usually has, or 0 if some run lacks it. */
static double usual_cost(const struct path_table *table, uint32_t path, double *usual_rate)
{
    const struct path_cost *costs = path_costs(table, path);
    double logs = 0;
    *usual_rate = INFINITY;
    for (size_t run = 0; run < table->run_count; run++) {
        if (costs[run].self.value <= 0)
            return *usual_rate = 0;
        logs += log(costs[run].self.value);
        *usual_rate = fmin(*usual_rate, costs[run].rate);
    }
    return exp(logs / (double)table->run_count);
}

/* A path that makes more calls holds more probes, which would pass for a slower machine. */
static bool holds_equal_probes(const struct path_table *table, uint32_t path)
{
    const struct path_cost *costs = path_costs(table, path);
    for (size_t run = 1; run < table->run_count; run++)
        if (fabs(costs[run].probes - costs[0].probes) * table->runs[run].probe_ns >
            probes_tolerance * costs[0].self.value)
            return false;
    return true;
}

/* With the probes left in, even an empty function tells the speed, and a badly measured probe cannot mislead. */
static void find_telling_paths(struct path_table *table)
{
    double all_ns = 0, rate;
    for (uint32_t path = 1; path < table->paths.nodes.count; path++) {
        double cost_ns = usual_cost(table, path, &rate);
        all_ns += cost_ns * rate;
    }
    for (uint32_t path = 1; path < table->paths.nodes.count; path++) {
        double cost_ns = usual_cost(table, path, &rate);
        if (cost_ns > 0 && cost_ns * rate >= telling_share * all_ns && holds_equal_probes(table, path))
            table->telling[table->telling_count++] = path;
    }
}

static double measure_speed(const struct path_table *table, size_t run)
{
    double ratios[MAX_TELLING_PATHS], rate;
    for (size_t i = 0; i < table->telling_count; i++)
        ratios[i] = path_costs(table, table->telling[i])[run].self.value / usual_cost(table, table->telling[i], &rate);
    return median_of(ratios, table->telling_count);
}

/* Noise only adds time, so a side's quickest run is the one to go by. */
static void find_speeds(struct path_table *table)
{
    struct side_estimates sides[SIDES] = {0};
    double quickest[SIDES] = {INFINITY, INFINITY};
    for (struct table_run *run = table->runs; run < table->runs + table->run_count; run++) {
        run->speed = measure_speed(table, (size_t)(run - table->runs));
        sides[run->side].runs[sides[run->side].count++].value = run->speed;
        quickest[run->side] = fmin(quickest[run->side], run->speed);
    }
    struct difference speed = difference_between(sides, COMPARISON_RISK / 2);
    table->drift = quickest[AFTER] / quickest[BEFORE] - 1;
    table->evenly_changed = path_table_shows_drift(table) && difference_is_real(speed);
    table->drift_margin = table->evenly_changed ? speed.margin / speed.before : 0;
    if (!table->evenly_changed && path_table_shows_drift(table))
        quickest[BEFORE] = fmin(quickest[BEFORE], quickest[AFTER]);
    for (struct table_run *run = table->runs; run < table->runs + table->run_count; run++)
        run->speed /= quickest[table->evenly_changed ? run->side : BEFORE];
}

static void share_out_weights(struct path_table *table)
{
    double weights[SIDES] = {0};
    for (struct table_run *run = table->runs; run < table->runs + table->run_count; run++)
        weights[run->side] += weight_of_run(run->speed - 1);
    for (struct table_run *run = table->runs; run < table->runs + table->run_count; run++)
        run->share = weight_of_run(run->speed - 1) / weights[run->side];
}

/* How much slower each run is than its side, as logarithms: what a path's cost is fitted against. */
struct slownesses {
    double runs[SIDES * MAX_RUNS_A_SIDE]; /* times the run's weight */
    double squares;
};

static void measure_slownesses(struct path_table *table, struct slownesses *slownesses)
{
    double means[SIDES] = {0};
    for (struct table_run *run = table->runs; run < table->runs + table->run_count; run++)
        means[run->side] += run->share * log(run->speed);
    for (size_t i = 0; i < table->run_count; i++) {
        double excess = log(table->runs[i].speed) - means[table->runs[i].side];
        slownesses->runs[i] = weight_of_run(table->runs[i].speed - 1) * excess;
        slownesses->squares += slownesses->runs[i] * excess;
    }
    table->is_fitted =
        table->run_count >= FEWEST_RUNS_TO_FIT && path_table_shows_drift(table) && slownesses->squares > 1e-12;
    table->leverage = table->is_fitted ? pow(means[AFTER] - means[BEFORE], 2) / slownesses->squares : 0;
}

/*
 * A neighbour on the same core hardly slows a loop that waits for its own results, and halves the speed of another. So
 * the power of the run's speed that a path follows is fitted, within the sides, where the code is the same.
 */
static double sensitivity_of(const struct path_table *table, const struct slownesses *slownesses, uint32_t path)
{
    double products = 0, rate;
    if (!table->is_fitted || usual_cost(table, path, &rate) == 0)
        return 1;
    for (size_t run = 0; run < table->run_count; run++)
        products += slownesses->runs[run] * log(path_costs(table, path)[run].self.value);
    return products / slownesses->squares;
}

/*
 * A run measures its probes in a moment, which may have been a disturbed one. So all the runs are given the middle of
 * their measurements, unless those show that the two sides' probes differ.
 */
static void settle_probes(struct path_table *table)
{
    struct side_estimates sides[SIDES] = {0};
    double costs_ns[COUNT_OF(table->runs)];
    for (size_t i = 0; i < table->run_count; i++) {
        struct table_run *run = &table->runs[i];
        costs_ns[i] = sides[run->side].runs[sides[run->side].count++].value = run->probe_ns /= run->speed;
    }
    double middle_ns = lower_median_of(costs_ns, table->run_count);
    bool differ = costs_ns[0] == 0 ||
                  (path_table_shows_drift(table) && difference_is_real(difference_between(sides, COMPARISON_RISK)));
    for (struct table_run *run = table->runs; run < table->runs + table->run_count; run++) {
        run->probe_ns = differ ? run->probe_ns : middle_ns;
        table->probe_ns = fmax(table->probe_ns, run->probe_ns);
    }
}

static void correct_costs(struct path_table *table, uint32_t path, double sensitivity)
{
    struct path_cost *costs = path_costs(table, path);
    for (size_t i = 0; i < table->run_count; i++) {
        const struct table_run *run = &table->runs[i];
        double factor = pow(run->speed, sensitivity);
        costs[i].self.value = fmax(costs[i].self.value / factor - costs[i].probes * run->probe_ns, 0);
        costs[i].self.error /= factor;
        costs[i].self.slowness = run->speed - 1;
    }
}

void run_speeds_take_out(struct path_table *table)
{
    find_telling_paths(table);
    if (table->telling_count >= FEWEST_TELLING_PATHS)
        find_speeds(table);
    share_out_weights(table);
    settle_probes(table);
    struct slownesses slownesses = {0};
    measure_slownesses(table, &slownesses);
    for (uint32_t path = 1; path < table->paths.nodes.count; path++)
        correct_costs(table, path, sensitivity_of(table, &slownesses, path));
}
